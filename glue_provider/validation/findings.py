"""What the validator can find. Codes are stable: scripts name them."""

from typing import NamedTuple, Optional

PROFILES = ("schema", "glue", "egi")  # each includes the one before
ERROR, WARNING, INFO = "error", "warning", "info"


class Code(NamedTuple):
    profile: str
    severity: str
    meaning: str


CODES = {
    "unreadable": Code("schema", ERROR, "The input is empty, binary or over a limit, or a search failed"),
    "ldif-syntax": Code("schema", ERROR, "A line or record is not LDIF"),
    "url-value": Code("schema", ERROR, "A value is given as `name:< url`, which is never fetched"),
    "bad-dn": Code("schema", ERROR, "A DN is malformed, has a part that is too long, or uses an unknown attribute"),
    "duplicate-dn": Code("schema", ERROR, "One input has two entries of the same DN"),
    "rdn-mismatch": Code("schema", ERROR, "An entry's ID is not the one in its DN"),
    "unknown-class": Code("schema", ERROR, "The schema has no such object class"),
    "class-structure": Code("schema", ERROR, "There is no structural class, more than one, or a stray abstract class"),
    "unknown-attribute": Code("schema", ERROR, "The schema has no such attribute"),
    "renamed-attribute": Code("schema", ERROR, "A load attribute has its old `LoadXMin` name"),
    "refused-attribute": Code("schema", ERROR, "The attribute is one of the proposals that GLUE refused"),
    "operational-attribute": Code("schema", ERROR, "Only the server may set this attribute"),
    "attribute-not-allowed": Code("schema", ERROR, "None of the entry's classes allows this attribute"),
    "missing-attribute": Code("schema", ERROR, "One of the entry's classes requires this attribute"),
    "multiple-values": Code("schema", ERROR, "An attribute that takes one value has more"),
    "duplicate-value": Code("schema", ERROR, "A value is repeated, by the attribute's own rule for case"),
    "value-syntax": Code("schema", ERROR, "A value is not the integer, boolean, time, ASCII or UTF-8 that is due"),
    "dn-in-value": Code("schema", ERROR, "A value holds `dn:`, where BDII cuts the entry"),
    "add-on-schema": Code("schema", INFO, "The `MinX` load names need the add-on schema in each BDII"),
    "negative-policy": Code("glue", ERROR, "A GLUE 1 policy other than Priority is below -1"),
    "negative-number": Code("glue", ERROR, "A count, size or time is negative; in GLUE 2 that includes -1"),
    "missing-url": Code("glue", ERROR, "An entity with a global ID has no GlueInformationServiceURL"),
    "bad-url": Code("glue", ERROR, "GlueInformationServiceURL is not an RFC 2255 URL"),
    "bad-enumeration": Code("glue", ERROR, "A value is not in its attribute's closed list"),
    "bad-format": Code("glue", WARNING, "A key, rule, capability, date or number does not have its form"),
    "stray-space": Code("glue", WARNING, "An ID or key has a space or control character where it misleads"),
    "rdn-missing": Code("glue", WARNING, "The ID is only in the DN"),
    "wrong-sum": Code("glue", WARNING, "A total is not the sum, or the product, of its parts"),
    "above-total": Code("glue", ERROR, "A free or used amount is above its total"),
    "estimate-above-worst": Code("glue", ERROR, "The estimated wait is above the worst"),
    "limit-order": Code("glue", WARNING, "A default is above its maximum, or below its minimum"),
    "over-limit": Code("glue", INFO, "More jobs run than the limit allows"),
    "placeholder": Code("glue", WARNING, "A value such as 444444 shows that the real one is not known"),
    "undefined-value": Code("glue", INFO, "A value is `UNDEFINEDVALUE`, or nines in place of a figure"),
    "no-access-rule": Code("glue", INFO, "A CE or view admits no VO"),
    "expired": Code("glue", ERROR, "CreationTime plus Validity has passed"),
    "future-time": Code("glue", ERROR, "CreationTime is more than 120 s ahead"),
    "dangling-key": Code(
        "glue", ERROR, "A key names no entry of the right class in the inputs, or a chunk key is not the parent's"
    ),
    "missing-parent": Code("glue", ERROR, "An entry's parent is not in the inputs"),
    "duplicate-id": Code("glue", ERROR, "Two entries have the same global ID"),
    "domain-mismatch": Code("glue", ERROR, "A service names another domain than the one that it is under"),
    "egi-missing-attribute": Code("egi", WARNING, "EGI requires this attribute"),
    "egi-recommended": Code("egi", INFO, "EGI recommends this attribute"),
    "egi-missing-entity": Code("egi", ERROR, "A policy, manager, environment, location or contact is missing"),
    "egi-value": Code("egi", WARNING, "A value is not one that EGI lists or allows"),
    "egi-inconsistent": Code("egi", WARNING, "Two limits or sizes contradict each other"),
    "egi-share": Code("egi", ERROR, "A `Share=` is malformed or repeated, or the shares exceed 100"),
    "egi-implausible": Code("egi", INFO, "A figure is far outside the usual range"),
    "egi-stale": Code("egi", WARNING, "An entry is over two years old, or has Validity and no CreationTime"),
}
UNIGNORABLE = "unreadable"  # what was not read cannot be called valid


class Problem(NamedTuple):
    """A finding that has no place yet."""

    code: str
    message: str
    attribute: Optional[str] = None
    position: Optional[int] = None  # among the entry's lines; None for the entry as a whole


class Place(NamedTuple):
    file: str
    line: Optional[int]  # None in a server's answer
    dn: Optional[str]


class Finding(NamedTuple):
    code: str
    severity: str
    file: str
    line: Optional[int]
    dn: Optional[str]
    attribute: Optional[str]
    message: str

    @classmethod
    def at(cls, place: Place, problem: Problem) -> "Finding":
        return cls(problem.code, CODES[problem.code].severity, *place, problem.attribute, problem.message)

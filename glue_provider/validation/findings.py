"""What the validator can find. Codes are stable: scripts name them."""

from typing import NamedTuple, Optional

PROFILES = ("schema", "glue", "egi")  # each includes the one before
ERROR, WARNING, INFO = "error", "warning", "info"


class Code(NamedTuple):
    profile: str
    severity: str
    meaning: str


CODES = {
    "unreadable": Code("schema", ERROR, "The input is empty, binary or too large, or a search failed"),
    "ldif-syntax": Code("schema", ERROR, "A line or record is not valid LDIF"),
    "url-value": Code("schema", ERROR, "A value is given as `name:< url`, which is never fetched"),
    "bad-dn": Code("schema", ERROR, "A DN is malformed, has a part that is too long, or uses an unknown attribute"),
    "duplicate-dn": Code("schema", ERROR, "Two entries have the same DN, in one input or in two files"),
    "rdn-mismatch": Code("schema", ERROR, "An entry's ID differs from the ID in its DN"),
    "unknown-class": Code("schema", ERROR, "The schema has no such object class"),
    "class-structure": Code("schema", ERROR, "An entry has no structural class, several, or an unused abstract class"),
    "unknown-attribute": Code("schema", ERROR, "The schema has no such attribute"),
    "renamed-attribute": Code("schema", ERROR, "A load attribute has its old `LoadXMin` name"),
    "refused-attribute": Code("schema", ERROR, "The attribute was proposed for GLUE, but not accepted"),
    "operational-attribute": Code("schema", ERROR, "Only the server may set this attribute"),
    "attribute-not-allowed": Code("schema", ERROR, "None of the entry's classes allows this attribute"),
    "missing-attribute": Code("schema", ERROR, "One of the entry's classes requires this attribute"),
    "multiple-values": Code("schema", ERROR, "An attribute that takes one value has several"),
    "duplicate-value": Code("schema", ERROR, "A value is repeated (most GLUE 1 attributes ignore case)"),
    "value-syntax": Code("schema", ERROR, "A value has the wrong type: integer, boolean, time, ASCII or UTF-8"),
    "dn-in-value": Code("schema", ERROR, "A value contains `dn:`, which BDII takes for the start of an entry"),
    "dn-in-comment": Code("schema", ERROR, "A comment contains `dn:`, which BDII takes for the start of an entry"),
    "dn-spelling": Code("schema", ERROR, "An entry starts with `DN:` or `dn :`, which BDII does not recognise"),
    "add-on-schema": Code("schema", INFO, "The `MinX` load names need the add-on schema in each BDII"),
    "negative-policy": Code("glue", ERROR, "A GLUE 1 policy other than Priority is below -1"),
    "negative-number": Code("glue", ERROR, "A count, size or time is negative; GLUE 2 does not allow -1 either"),
    "missing-url": Code("glue", ERROR, "An entry with a global ID has no GlueInformationServiceURL"),
    "bad-url": Code("glue", ERROR, "GlueInformationServiceURL is not an LDAP URL (RFC 2255)"),
    "bad-enumeration": Code("glue", ERROR, "A value is not one of those that GLUE allows for the attribute"),
    "bad-format": Code("glue", WARNING, "A key, rule, capability, date or number has the wrong format"),
    "stray-space": Code("glue", WARNING, "An ID or key contains a misplaced space or a control character"),
    "rdn-missing": Code("glue", WARNING, "The ID is in the DN, but not among the attributes"),
    "wrong-sum": Code("glue", WARNING, "A total is not the sum, or the product, of its parts"),
    "above-total": Code("glue", ERROR, "A free or used amount is larger than its total"),
    "estimate-above-worst": Code("glue", ERROR, "The estimated waiting time is longer than the worst one"),
    "limit-order": Code("glue", WARNING, "A default is above its maximum, or below its minimum"),
    "over-limit": Code("glue", INFO, "More jobs are running than the limit allows"),
    "placeholder": Code("glue", WARNING, "A value such as 444444 shows that the provider does not know the real one"),
    "undefined-value": Code("glue", INFO, "A value is `UNDEFINEDVALUE`, or a placeholder such as 999999999"),
    "no-access-rule": Code("glue", INFO, "No VO has access to a CE or view"),
    "expired": Code("glue", ERROR, "The entry is older than its Validity"),
    "future-time": Code("glue", ERROR, "CreationTime is more than 120 seconds in the future"),
    "dangling-key": Code("glue", ERROR, "A key points to a missing or wrong entry"),
    "missing-parent": Code("glue", ERROR, "An entry's parent is not in the inputs"),
    "duplicate-id": Code("glue", ERROR, "Two entries have the same global ID"),
    "domain-mismatch": Code("glue", ERROR, "A service names one domain in its key, and another in its DN"),
    "egi-missing-attribute": Code("egi", WARNING, "EGI requires this attribute"),
    "egi-recommended": Code("egi", INFO, "EGI recommends this attribute"),
    "egi-missing-entity": Code("egi", ERROR, "A policy, manager, environment, location or contact is missing"),
    "egi-value": Code("egi", WARNING, "EGI does not allow a value, or a field inside it such as `Cores=`"),
    "egi-inconsistent": Code("egi", WARNING, "Two limits, sizes, benchmarks, names or times contradict each other"),
    "egi-share": Code("egi", ERROR, "A `Share=` is malformed or repeated, or the shares add up to more than 100"),
    "egi-implausible": Code("egi", INFO, "A number is far outside the usual range"),
    "egi-stale": Code("egi", WARNING, "An entry is more than two years old, or has Validity but no CreationTime"),
}
UNIGNORABLE = "unreadable"  # what was not read cannot be called valid


class Problem(NamedTuple):
    """A finding that has no place yet."""

    code: str
    message: str
    attribute: Optional[str] = None
    position: Optional[int] = None  # among the entry's lines; None for the entry as a whole


class Location(NamedTuple):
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
    def at(cls, place: Location, problem: Problem) -> "Finding":
        return cls(problem.code, CODES[problem.code].severity, *place, problem.attribute, problem.message)

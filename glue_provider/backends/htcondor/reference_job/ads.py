"""The ad of a reference job. It has `undefined` for an attribute that the job is known not to have."""

from collections.abc import Mapping

from glue_provider.backends.htcondor.commands.ads import ClassAd
from glue_provider.backends.htcondor.commands.expressions import STRING, literal, quoted
from glue_provider.backends.htcondor.nodes import DISK
from glue_provider.backends.htcondor.reference_job.size import ATTRIBUTES
from glue_provider.model import Amounts

UNDEFINED = "undefined"
GROUP = "accountinggroup"
# These name the user. An ad gets them only just before it is matched, since it stands for all the users of a VO.
PERSONAL = frozenset({"owner", "user", "acctgroupuser"})

_VANILLA_UNIVERSE = "5"


def written_ad(asks: Amounts, group: str) -> ClassAd:
    """Of a job that has no Requirements of its own."""
    ad = {"jobuniverse": _VANILLA_UNIVERSE}
    for resource, attribute in ATTRIBUTES.items():
        asked = asks[resource] * 1024 if resource == DISK else asks[resource]
        ad[attribute.lower()] = str(asked) if asked else UNDEFINED
    return {**ad, GROUP: quoted(group), "acctgroup": quoted(group)} if group else ad


def is_written(ad: ClassAd) -> bool:
    """A real job always has Requirements."""
    return "requirements" not in ad


def configured_ad(job_attributes: Mapping[str, str]) -> ClassAd:
    return {name.lower(): literal(value) for name, value in job_attributes.items()}


def with_owner(ad: ClassAd, user: str, domain: str) -> ClassAd:
    """What the ad already says of its user stays."""
    if not user or "owner" in ad:
        return ad
    group = submitter_in(ad)
    in_group = {GROUP: quoted(f"{group}.{user}")} if group else {}
    of_user = {"owner": quoted(user), "user": quoted(f"{user}@{domain}")}
    return {**of_user, "acctgroupuser": quoted(user) if group else UNDEFINED, **ad, **in_group}


def submitter_in(ad: ClassAd) -> str:
    """The name by which the negotiator finds the job's accounting group. Empty if the job names none."""
    strings = (STRING.fullmatch(ad.get(name, "")) for name in (GROUP, "acctgroup"))
    return next((string[1] for string in strings if string), "")

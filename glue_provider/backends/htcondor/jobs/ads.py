"""Fetching the ads of the idle jobs' samples and of the slots, for the matcher."""

import re
from collections.abc import Mapping, Sequence

from glue_provider.backends.htcondor.commands import queries
from glue_provider.backends.htcondor.commands.ads import ClassAd, names_in, read_ad
from glue_provider.backends.htcondor.commands.matcher import JOB_ATTRIBUTES, SLOT_ATTRIBUTES
from glue_provider.backends.htcondor.commands.rows import cells_of
from glue_provider.backends.htcondor.jobs.idle import CondorJob, JobSample
from glue_provider.backends.htcondor.nodes import DISK, CondorSlot
from glue_provider.model import CPUS, GPUS, MEMORY, Amounts
from glue_provider.runner import RunPrivately

_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_LONGEST_AD = 30_000  # characters
_MOST_NAME_CHARACTERS = 40_000  # they become one argument of a command
_SIZE_PREFIX = "totalslot"


def printed_job_ads(
    samples: Mapping[JobSample, CondorJob], slots: Sequence[CondorSlot], run: RunPrivately
) -> dict[JobSample, str]:
    needed_by_slots = {name for slot in slots for name in slot.start.needs if _NAME.fullmatch(name)}
    query = queries.job_ads((sample.id for sample in samples), (*JOB_ATTRIBUTES, *needed_by_slots))
    wanted, printed = set(samples), {}
    for line in run(*query.argv).lines():
        *name, ad = line.split("\t")
        if tuple(name) in wanted:
            printed[JobSample(*name)] = ad if len(ad) <= _LONGEST_AD else ""
    return printed


def usable_ads(printed: Mapping[JobSample, str]) -> tuple[dict[JobSample, ClassAd], frozenset[str]]:
    """Return the ads, and the names in them. Where there are too many names, the longest ads are left out."""
    ads: dict[JobSample, ClassAd] = {}
    names: set[str] = set()
    characters = 0
    for sample in sorted(printed, key=lambda each: len(printed[each])):
        try:
            ad = read_ad(printed[sample])
        except ValueError:
            continue
        new_names = names_in(ad).all - names
        more = sum(len(f"'{name}', ") for name in new_names)
        if characters + more <= _MOST_NAME_CHARACTERS:
            ads[sample] = ad
            names |= new_names
            characters += more
    return ads, frozenset(names)


def read_slot_ads(slots: Sequence[CondorSlot], names: frozenset[str], run: RunPrivately) -> dict[int, ClassAd]:
    """By position in the listing."""
    numbers = {slot.name: number for number, slot in enumerate(slots)}
    requested = (name.removeprefix("request") for name in names if name.startswith("request"))
    query = queries.slot_ads((*SLOT_ATTRIBUTES, *names, *(_SIZE_PREFIX + name for name in requested)))
    ads = {}
    for line in run(*query.argv).lines():
        row = cells_of(line, query.columns)
        if row["Name"] in numbers:
            ads[numbers[row["Name"]]] = read_ad(row["ad"])
    if any(slot.idle_cpus and number not in ads for number, slot in enumerate(slots)):
        raise ValueError("a slot with room has just left the pool")
    return ads


def emptied(slot: CondorSlot, ad: ClassAd) -> ClassAd:
    """As it would be with no job. A resource such as Cpus, or one of the site's own, has its size in TotalSlotCpus."""
    sizes = {name: ad[_SIZE_PREFIX + name] for name in ad if _SIZE_PREFIX + name in ad}
    return with_left(slot.rough_size, {**ad, **sizes})


def with_left(left: Amounts, ad: ClassAd) -> ClassAd:
    """The listing is a moment older than the ad, and it is the listing's room that we count."""
    amounts = {"cpus": left[CPUS], "memory": left[MEMORY], "gpus": left[GPUS], "disk": left[DISK] * 1024}
    return {**ad, **{name: str(value) for name, value in amounts.items() if name in ad}}

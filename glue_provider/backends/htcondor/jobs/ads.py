"""Fetching the ads of the idle jobs' samples and of the slots, for the matcher."""

from collections.abc import Mapping, Sequence

from glue_provider.backends.htcondor.commands import queries
from glue_provider.backends.htcondor.commands.ads import ClassAd, as_text, names_in, read_ad
from glue_provider.backends.htcondor.commands.matcher import JOB_ATTRIBUTES, SLOT_ATTRIBUTES, JobKey
from glue_provider.backends.htcondor.commands.rows import cells_of
from glue_provider.backends.htcondor.jobs.idle import CondorJob, JobSample
from glue_provider.backends.htcondor.nodes import DISK, CondorSlot
from glue_provider.model import CPUS, GPUS, MEMORY, Amounts
from glue_provider.runner import RunPrivately

_LONGEST_AD = 30_000  # characters
_MOST_NAME_CHARACTERS = 40_000  # they become one argument of a command
_SIZE_PREFIX = "totalslot"
_WITHOUT_JOBS = {"numdynamicslots": "0", "memoryusage": "undefined"}


def read_job_ads(
    samples: Mapping[JobSample, CondorJob], slots: Sequence[CondorSlot], run: RunPrivately
) -> dict[JobSample, ClassAd]:
    """An ad that we cannot read is empty."""
    needed_by_slots = {name for slot in slots for name in slot.start.job_attributes}
    query = queries.job_ads((sample.id for sample in samples), (*JOB_ATTRIBUTES, *needed_by_slots))
    wanted = set(samples)
    ads: dict[JobSample, ClassAd] = {}
    for line in run(*query.argv).lines():
        *name, printed = line.split("\t")
        if tuple(name) in wanted:
            ads[JobSample(*name)] = job_ad_in(printed)
    return ads


def job_ad_in(printed: str) -> ClassAd:
    """Empty if it is too long, or if we cannot read it."""
    try:
        return read_ad(printed) if len(printed) <= _LONGEST_AD else {}
    except ValueError:
        return {}


def with_few_names(ads: Mapping[JobKey, ClassAd]) -> tuple[dict[JobKey, ClassAd], frozenset[str]]:
    """Return the ads that are not empty, and the names in them. If those are too many, long ads are left out."""
    kept: dict[JobKey, ClassAd] = {}
    names: set[str] = set()
    characters = 0
    for key in sorted(ads, key=lambda each: len(as_text(ads[each]))):
        new_names = names_in(ads[key]).all - names
        more = sum(len(f"'{name}', ") for name in new_names)
        if ads[key] and characters + more <= _MOST_NAME_CHARACTERS:
            kept[key] = ads[key]
            names |= new_names
            characters += more
    return kept, frozenset(names)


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
    return ads


def emptied(slot: CondorSlot, ad: ClassAd) -> ClassAd:
    """As it would be with no job. A resource such as Cpus, or one of the site's own, has its size in TotalSlotCpus."""
    sizes = {name: ad[_SIZE_PREFIX + name] for name in ad if _SIZE_PREFIX + name in ad}
    of_its_jobs = {name: value for name, value in _WITHOUT_JOBS.items() if name in ad}
    return with_left(slot.rough_size, {**ad, **sizes, **of_its_jobs})


def with_left(left: Amounts, ad: ClassAd) -> ClassAd:
    """The listing is a moment older than the ad, and it is the listing's room that we count."""
    amounts = {"cpus": left[CPUS], "memory": left[MEMORY], "gpus": left[GPUS], "disk": left[DISK] * 1024}
    return {**ad, **{name: str(value) for name, value in amounts.items() if name in ad}}

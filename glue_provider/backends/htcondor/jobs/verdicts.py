"""What the matcher says of the samples of the idle jobs.

Their ads hold what users have typed. So the verdicts are written as rows of numbers, and a recording has only those.
"""

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from functools import cache, partial
from typing import NamedTuple, Optional

from glue_provider.backends.htcondor.commands import queries
from glue_provider.backends.htcondor.commands.ads import ClassAd, names_in, only
from glue_provider.backends.htcondor.commands.matcher import Matcher, Matches
from glue_provider.backends.htcondor.commands.rows import amount, cells_of, number, required_amount, text
from glue_provider.backends.htcondor.jobs.ads import emptied, read_job_ads, read_slot_ads, with_few_names, with_left
from glue_provider.backends.htcondor.jobs.idle import CondorJob, JobSample
from glue_provider.backends.htcondor.limits.concurrency import ConcurrencyLimits
from glue_provider.backends.htcondor.nodes import DISK, CondorSlot
from glue_provider.backends.shared.notices import Notices
from glue_provider.common.notices import Notice
from glue_provider.model import CPUS, GPUS, MEMORY
from glue_provider.runner import Output, Runner, RunPrivately

_RESOURCES = (CPUS, MEMORY, GPUS, DISK)
_COLUMNS = (*JobSample._fields, "outlook", "limits", "most jobs", *_RESOURCES, "slots")
# In place of an outlook.
_FAILED = "failed"
_ASSUMED = "assumed"
_LOSS = "are taken to match every slot that has room for them"

_FIRST_SLOTS = 20

LimitsInUse = tuple[tuple[int, float], ...]  # the number of each concurrency limit, and how much one job uses of it


class Outlook(str, Enum):
    NOW = "now"  # it matches a slot that has room
    LATER = "later"  # it can match when other jobs have ended
    NEVER = "never"
    UNREADABLE = "unreadable"  # we cannot give its ad to the matcher


class RequestOnSlots(NamedTuple):
    asks: tuple[Optional[int], ...]  # CPUs, memory, GPUs and disk; None if HTCondor gave no number
    slots: tuple[int, ...]  # by their position in the listing
    is_assumed: bool  # only the negotiator can tell whether it matches them

    @property
    def amounts(self) -> dict[str, Optional[int]]:
        return dict(zip(_RESOURCES, self.asks))


class MatchVerdict(NamedTuple):
    outlook: Outlook
    requests: tuple[RequestOnSlots, ...] = ()  # where it matches now
    limits: LimitsInUse = ()
    most_jobs: Optional[int] = None  # that those let start


def ask_for_verdicts(
    samples: Mapping[JobSample, CondorJob],
    slots: Sequence[CondorSlot],
    limits: ConcurrencyLimits,
    runner: Runner,
    notices: Notices,
) -> dict[Optional[JobSample], MatchVerdict]:
    """A sample has none if the matcher failed, or if the job is no longer idle."""
    if not samples:
        return {}
    output = runner.derive(queries.VERDICTS, partial(_rows, samples, slots, limits))
    return notices.attempt(output, f"idle jobs {_LOSS}", _read_verdicts, len(slots), notices) or {}


def _read_verdicts(output: Output, slots: int, notices: list[Notice]) -> dict[Optional[JobSample], MatchVerdict]:
    verdicts: dict[Optional[JobSample], MatchVerdict] = {}
    has_failures = False
    numbers_in = cache(lambda cell: tuple(map(int, cell.split())))  # many jobs match the same slots
    for line in output.lines():
        row = cells_of(line, _COLUMNS)
        has_failures |= row["outlook"] in (_FAILED, Outlook.UNREADABLE)
        if row["outlook"] == _FAILED:
            continue
        is_assumed = row["outlook"] == _ASSUMED
        sample = JobSample(row["user"], row["schedd"], row["id"])
        requests = verdicts[sample].requests if sample in verdicts else ()
        if numbers := numbers_in(row["slots"]):
            if not 0 <= min(numbers) <= max(numbers) < slots:
                raise ValueError("it names a slot that is not listed")
            requests += (RequestOnSlots(tuple(amount(row[resource]) for resource in _RESOURCES), numbers, is_assumed),)
        verdicts[sample] = MatchVerdict(
            Outlook.NOW if is_assumed else Outlook(row["outlook"]),
            requests,
            tuple(map(_limit_in, text(row["limits"]).split())),
            amount(row["most jobs"]),
        )
    if has_failures:
        notices.append(Notice("jobs-not-matched", f"HTCondor could not evaluate some idle jobs, so they {_LOSS}"))
    return verdicts


def _limit_in(word: str) -> tuple[int, float]:
    which, _, each = word.partition(":")
    return required_amount(which), number(each) or 1


def _rows(
    samples: Mapping[JobSample, CondorJob], slots: Sequence[CondorSlot], limits: ConcurrencyLimits, run: RunPrivately
) -> Iterator[str]:
    ads = read_job_ads(samples, slots, run)
    jobs, names = with_few_names(ads)
    slot_ads = read_slot_ads(slots, names, run)
    if any(slot.idle_cpus and number not in slot_ads for number, slot in enumerate(slots)):
        raise ValueError("a slot with room has just left the pool")

    matcher: Matcher[JobSample] = Matcher(run)
    with_room = {
        number: with_left(slots[number].rough_left, ad) for number, ad in slot_ads.items() if slots[number].idle_cpus
    }
    matches = matcher.match(jobs, with_room, _slots_to_try(jobs, samples, slots))
    unmatched = {sample: jobs[sample] for sample, found in matches.items() if not found}
    hopeless = _hopeless(unmatched, {number: emptied(slots[number], ad) for number, ad in slot_ads.items()}, matcher)

    for sample in ads:
        if matches.get(sample):
            yield from _rows_of_matches(sample, matches[sample], limits, run)
        elif sample not in jobs:
            yield _row(*sample, Outlook.UNREADABLE.value, *[None] * 6, "")
        else:
            outlook = Outlook.NEVER if sample in hopeless else Outlook.LATER
            yield _row(*sample, outlook.value if sample in matches else _FAILED, *[None] * 6, "")


def _slots_to_try(
    ads: Mapping[JobSample, ClassAd], samples: Mapping[JobSample, CondorJob], slots: Sequence[CondorSlot]
) -> dict[JobSample, frozenset[int]]:
    """On a busy pool, most idle jobs are too large for most of the room. Those pairs need no evaluation."""
    with_room = [(number, slot.left) for number, slot in enumerate(slots) if slot.idle_cpus]
    shared: dict[frozenset[int], frozenset[int]] = {}

    @cache
    def large_enough(cpus: int, memory: int) -> frozenset[int]:
        found = frozenset(number for number, left in with_room if left[CPUS] >= cpus and left[MEMORY] >= memory)
        return shared.setdefault(found, found)

    def adapts_to_the_slot(ad: ClassAd) -> bool:
        return not names_in(only(("requestcpus", "requestmemory"), ad)).all.isdisjoint({"cpus", "memory"})

    fixed = (sample for sample, ad in ads.items() if not adapts_to_the_slot(ad))
    return {sample: large_enough(samples[sample].cpus, samples[sample].memory) for sample in fixed}


def _rows_of_matches(
    sample: JobSample, matches: Matches, limits: ConcurrencyLimits, run: RunPrivately
) -> Iterator[str]:
    on_slots = [limits.on_job([asks.concurrency_limits], run) or [] for asks in matches]
    allowed = [min((each.jobs_in(each.size - each.used) for each in own), default=None) for own in on_slots]
    most_jobs = None if None in allowed else sum(filter(None, allowed))
    which = " ".join(sorted({f"{each.number}:{each.each:f}" for own in on_slots for each in own}))
    for asks, numbers in matches.items():
        request = (asks.cpus, asks.memory, asks.gpus, asks.disk)
        outlook = _ASSUMED if asks.is_assumed else Outlook.NOW.value
        yield _row(*sample, outlook, which, most_jobs, *request, " ".join(map(str, sorted(numbers))))


def _row(*cells: object) -> str:
    return "\t".join("undefined" if cell is None else str(cell) for cell in cells)


def _hopeless(
    jobs: Mapping[JobSample, ClassAd], empty_slots: Mapping[int, ClassAd], matcher: Matcher[JobSample]
) -> set[JobSample]:
    """Those that would match no slot even if no job ran."""
    # We cannot give a slot its busy GPUs back, so a job that chooses among them keeps its hope.
    jobs = {sample: ad for sample, ad in jobs.items() if "availablegpus" not in names_in(ad).all}
    # Most jobs match one of a few slots, which saves trying them on all.
    some = dict(list(empty_slots.items())[:: max(len(empty_slots) // _FIRST_SLOTS, 1)])
    for slots in [empty_slots] if len(some) == len(empty_slots) else [some, empty_slots]:
        if jobs:
            jobs = {sample: jobs[sample] for sample, found in matcher.match(jobs, slots).items() if not found}
    return set(jobs)

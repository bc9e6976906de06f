"""What HTCondor says of the ads of the reference jobs. As for idle jobs, a recording has only rows of numbers."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple, Optional

from glue_provider.backends.htcondor.commands import queries
from glue_provider.backends.htcondor.commands.ads import ClassAd, names_in
from glue_provider.backends.htcondor.commands.matcher import JobAsks, Matcher
from glue_provider.backends.htcondor.commands.rows import amount, required_amount
from glue_provider.backends.htcondor.jobs.ads import read_slot_ads, with_few_names
from glue_provider.backends.htcondor.jobs.running import QueueAndVo
from glue_provider.backends.htcondor.limits.concurrency import ConcurrencyLimits, LimitOnJob
from glue_provider.backends.htcondor.reference_job.ads import UNDEFINED
from glue_provider.backends.htcondor.reference_job.candidates import AdToMatch
from glue_provider.backends.htcondor.reference_job.copies import Acceptance, accepted_copies
from glue_provider.backends.htcondor.reference_job.places import SlotRooms
from glue_provider.backends.htcondor.settings.pool import CondorPool
from glue_provider.backends.shared.notices import Notices
from glue_provider.common.notices import Notice
from glue_provider.runner import Output, Runner, RunPrivately

# A row has the name of an ad, one of these words, and the cells that belong to it.
_JOB = "job"  # whether it matches all that it could on empty slots, and whether its limits are known
_SLOTS = "slots"
_LIMIT = "limit"
_FAILED = "failed"
_LOSS = "free slots are unknown for usual jobs, and where START depends on the job"


class AdMatches(NamedTuple):
    slots: tuple[tuple[Acceptance, tuple[int, ...]], ...] = ()  # with their positions in the listing
    limits: Optional[tuple[LimitOnJob, ...]] = ()  # None if the negotiator did not give them
    may_match_later: bool = False  # on slots that are not among these


def ask_for_matches(
    candidates: Mapping[QueueAndVo, AdToMatch],
    pool: CondorPool,
    limits: ConcurrencyLimits,
    runner: Runner,
    notices: Notices,
) -> dict[str, AdMatches]:
    """By the name of the ad. One that HTCondor could not evaluate is left out."""
    output = runner.derive(queries.REFERENCE_MATCHES, partial(_rows, candidates, pool, limits))
    return notices.attempt(output, _LOSS, _read, len(pool.slots), notices) or {}


def _read(output: Output, slots: int, notices: list[Notice]) -> dict[str, AdMatches]:
    found: dict[str, AdMatches] = {}
    failed = set()
    for line in output.lines():
        name, what, *cells = line.split("\t")
        if what == _FAILED:
            failed.update(cells)
        elif what == _JOB:
            knows_limits, may_match_later = (cell == "True" for cell in cells)
            found[name] = AdMatches((), () if knows_limits else None, may_match_later)
        elif what == _LIMIT:
            number, setting, size, used, each = cells
            limit = LimitOnJob(required_amount(number), setting, *map(_positive, (size, used, each)))
            found[name] = found[name]._replace(limits=(*(found[name].limits or ()), limit))
        else:
            cpus, memory, gpus, disk, is_assumed, most, positions = cells
            asks = JobAsks(amount(cpus), amount(memory), amount(gpus), amount(disk), "", is_assumed == "True")
            numbers = tuple(map(int, positions.split()))
            if not 0 <= min(numbers) <= max(numbers) < slots:
                raise ValueError("it names a slot that is not listed")
            found[name] = found[name]._replace(slots=(*found[name].slots, (Acceptance(asks, amount(most)), numbers)))
    if failed:
        whose = ", ".join(vo or "other users" for vo in sorted(failed))
        problem = f"HTCondor could not match the reference job of {whose}, so some free slots are unknown"
        notices.append(Notice("jobs-not-matched", problem, "if this goes on for a usual job, set vos.NAME.job"))
    return found


def _positive(cell: str) -> float:
    required_amount(cell)
    return float(cell)


def _rows(
    candidates: Mapping[QueueAndVo, AdToMatch], pool: CondorPool, limits: ConcurrencyLimits, run: RunPrivately
) -> Iterator[str]:
    vo_by_name = {each.name: key.vo for key, each in reversed(list(candidates.items()))}
    jobs, names = with_few_names({each.name: _for_matching(each.ad) for each in candidates.values() if each.ad})
    slots = {number: (pool.slots[number], ad) for number, ad in read_slot_ads(pool.slots, names, run).items()}
    matcher = Matcher[str](run, vo_of=vo_by_name.__getitem__)
    found = accepted_copies(jobs, slots, SlotRooms(pool.parameters).room_for, matcher)
    for name, vo in vo_by_name.items():
        if name not in found:
            yield _row(name, _FAILED, vo)
            continue
        alike = defaultdict(list)
        for number, acceptance in sorted(found[name].items()):
            alike[acceptance].append(number)
        own_limits = limits.on_job({each.asks.concurrency_limits for each in alike}, run)
        # We cannot give a slot its busy GPUs back.
        yield _row(name, _JOB, own_limits is not None, "availablegpus" in names_in(jobs[name]).all)
        for limit in own_limits or ():
            yield _row(name, _LIMIT, limit.number, limit.setting, *(f"{each:f}" for each in limit[2:]))
        for (asks, most), numbers in alike.items():
            yield _row(name, _SLOTS, *asks[:4], asks.is_assumed, most, " ".join(map(str, numbers)))


def _for_matching(ad: ClassAd) -> ClassAd:
    """An attribute that the job does not have must not hide the slot's."""
    return {"requirements": "true", **{name: value for name, value in ad.items() if value != UNDEFINED}}


def _row(*cells: object) -> str:
    return "\t".join(map(str, cells))

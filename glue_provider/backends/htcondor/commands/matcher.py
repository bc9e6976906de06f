"""Which slots does a job match, and what does it ask for there? HTCondor evaluates that, and asks no daemon for it.

None of its tools prints the matches of many jobs: `condor_q -analyze` cuts its lists short, and `condor_status` ignores
`-target`. So we put each job ad and slot ad side by side in one ad, each as the other's TARGET. `condor_status` reads
these pairs from its input, and prints a row for each.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Generic, NamedTuple, Optional, TypeVar

from glue_provider.backends.htcondor.commands.ads import ClassAd, as_text, names_in, only
from glue_provider.backends.htcondor.commands.expressions import is_true, safe_text
from glue_provider.backends.htcondor.commands.queries import AdQuery
from glue_provider.backends.htcondor.commands.rows import Cells, amount, cells_of, text
from glue_provider.common.errors import SchedulerError
from glue_provider.runner import RunPrivately

JobKey = TypeVar("JobKey", bound=Hashable)

# Each ad that the matcher gets must have these, and all that they or the other side refer to.
JOB_ATTRIBUTES = (
    "requirements",
    "requestcpus",
    "requestmemory",
    "requestgpus",
    "requestdisk",
    "concurrencylimits",
    "target",
)
SLOT_ATTRIBUTES = ("requirements",)

_QUERY = AdQuery(
    ("condor_status", "-ads:new", "-"),
    {
        "pair": "_pair",
        "job accepts": is_true("_job.Requirements"),
        "slot accepts": is_true("_slot.Requirements"),
        "cpus": "ceiling(_job.RequestCpus ?: 1)",
        "memory": "ceiling(_job.RequestMemory)",
        "gpus": "ceiling(_job.RequestGPUs ?: 0)",
        "disk": "ceiling(_job.RequestDisk)",
        "limits": safe_text("_job.ConcurrencyLimits"),
    },
)
# Only the negotiator has its user maps and the submitter's figures. eval() and TARGET["Name"] can use attributes that
# we do not see. The last names are other ways to reach an ad, which differ in our pairs.
_ONLY_FOR_THE_NEGOTIATOR = re.compile(
    r"submitt[eo]r\w+|usermap|userhome|eval|random|target|my|other|self|parent|root|toplevel|_job|_slot|_pair"
)
# These choose among a slot's GPUs. They evaluate a job's expression inside the slot, and the slot's list in the job.
_MIX_SCOPES = frozenset({"countmatches", "evalineachcontext"})
# HTCondor reads about 30 million characters in a second.
_CHARACTERS_AT_ONCE = 20_000_000
_MOST_CHARACTERS = 150_000_000
_MOST_CHARACTERS_OF_A_VO = 60_000_000


class JobAsks(NamedTuple):
    """On one slot. None is an expression that gives no number."""

    cpus: Optional[int]
    memory: Optional[int]
    gpus: Optional[int]
    disk: Optional[int]  # in MB
    concurrency_limits: str  # as the user typed them
    is_assumed: bool = False  # only the negotiator can tell whether the job matches


Matches = Mapping[JobAsks, Sequence[int]]  # the numbers of the slots that one job matches, both ways


class _MatchSide(NamedTuple):
    """A job or a slot, with only the attributes that matter."""

    text: str
    defined: frozenset[str]
    from_the_other: frozenset[str]  # the bare names that it does not define
    mixes_scopes: bool
    is_assumed: bool  # to accept everything


@dataclass(frozen=True, eq=False)
class _JobOnSlots:
    job: _MatchSide
    owner: str  # a VO or a user, whose other jobs may fail together with this one
    slots: Mapping[_MatchSide, Sequence[int]]  # those that are alike to this job are evaluated once

    @property
    def characters(self) -> int:
        return sum(len(self.job.text) + len(slot.text) for slot in self.slots)


class Matcher(Generic[JobKey]):
    """Its work is bounded over all calls, whatever the ads are."""

    def __init__(self, run: RunPrivately, vo_of: Optional[Callable[[JobKey], str]] = None) -> None:
        """With `vo_of`, each VO has a bound of its own, which no other VO's jobs can use up."""
        self._run = run
        self._vo_of = vo_of
        self._spent: Counter[str] = Counter()  # characters, by VO

    def match(
        self,
        jobs: Mapping[JobKey, ClassAd],
        slots: Mapping[int, ClassAd],
        only_on: Optional[Mapping[JobKey, frozenset[int]]] = None,
    ) -> dict[JobKey, Matches]:
        """`only_on` can name the slots to try for a job. A job that HTCondor could not evaluate in time is left out."""
        if not jobs:
            return {}
        slot_attributes = frozenset().union(*slots.values())
        used_by_slots = frozenset().union(*(names_in(slot).all for slot in slots.values()))

        @cache
        def slot_side(number: int, names: frozenset[str]) -> _MatchSide:
            return _side(only((*SLOT_ATTRIBUTES, *names), slots[number]))

        @cache
        def slots_alike_in(names: frozenset[str], numbers: Optional[frozenset[int]]) -> Mapping[_MatchSide, list[int]]:
            alike = defaultdict(list)
            for number in slots if numbers is None else numbers.intersection(slots):
                alike[slot_side(number, names)].append(number)
            return alike

        tasks: dict[JobKey, _JobOnSlots] = {}
        shared: dict[Hashable, _JobOnSlots] = {}
        for key, whole in jobs.items():
            job = only((*JOB_ATTRIBUTES, *used_by_slots), whole)
            side, numbers = _side(job), only_on.get(key) if only_on else None
            alike = slots_alike_in(names_in(job).all & slot_attributes, numbers)
            vo = self._vo_of(key) if self._vo_of else ""
            owner = vo if self._vo_of else whole.get("owner", "")
            tasks[key] = shared.setdefault((side, numbers, vo), _JobOnSlots(side, owner, alike))
        found: dict[_JobOnSlots, Matches] = {}
        for batch in self._batches(shared.values()):
            found.update(self._evaluate_apart(batch))
        return {key: found[task] for key, task in tasks.items() if task in found}

    def _batches(self, tasks: Iterable[_JobOnSlots]) -> Iterator[list[_JobOnSlots]]:
        """The smallest come first, so that one large job does not crowd out the others."""
        batch: list[_JobOnSlots] = []
        size = 0
        for characters, task in sorted(((task.characters, task) for task in tasks), key=lambda each: each[0]):
            vo, most = (task.owner, _MOST_CHARACTERS_OF_A_VO) if self._vo_of else ("", _MOST_CHARACTERS)
            if self._spent[vo] + characters > most:
                continue
            if batch and size + characters > _CHARACTERS_AT_ONCE:
                yield batch
                batch, size = [], 0
            batch.append(task)
            size += characters
            self._spent[vo] += characters
        if batch:
            yield batch

    def _evaluate_apart(self, batch: Sequence[_JobOnSlots]) -> dict[_JobOnSlots, Matches]:
        """An expression that never ends, or that crashes the tool, costs only the verdicts on its owner's jobs."""
        try:
            return self._evaluate(batch)
        except (SchedulerError, ValueError):
            by_owner = defaultdict(list)
            for task in batch:
                by_owner[task.owner].append(task)
        if len(by_owner) == 1:
            return {}
        return {job: matches for own in by_owner.values() for job, matches in self._evaluate_apart(own).items()}

    def _evaluate(self, batch: Sequence[_JobOnSlots]) -> dict[_JobOnSlots, Matches]:
        pairs = [(task, slot) for task in batch for slot in task.slots]
        found: dict[_JobOnSlots, dict[JobAsks, list[int]]] = {task: {} for task in batch}
        if not pairs:
            return dict(found)
        ads = (_pair(number, task.job, slot) for number, (task, slot) in enumerate(pairs))
        unanswered = {str(number): pair for number, pair in enumerate(pairs)}
        for line in self._run(*_QUERY.argv, stdin=ads).lines():
            row = cells_of(line, _QUERY.columns)
            if row["pair"] not in unanswered:
                raise ValueError("a row is for no pair")
            task, slot = unanswered.pop(row["pair"])
            if row["job accepts"] == row["slot accepts"] == "true":
                found[task].setdefault(
                    _asks(row)._replace(is_assumed=task.job.is_assumed or slot.is_assumed), []
                ).extend(task.slots[slot])
        if unanswered:  # condor_status stops at an ad that it cannot read, and does not say so
            raise ValueError("a pair has no row")
        return dict(found)


def _side(ad: ClassAd) -> _MatchSide:
    names = names_in(ad)
    is_assumed = any(map(_ONLY_FOR_THE_NEGOTIATOR.fullmatch, (*names.all, *ad)))
    if is_assumed:
        ad = {**ad, "requirements": "true"}
    defined, from_the_other = _shared(frozenset(ad)), _shared(names.bare.difference(ad))
    return _MatchSide(as_text(ad), defined, from_the_other, not names.all.isdisjoint(_MIX_SCOPES), is_assumed)


@lru_cache(maxsize=256)
def _shared(names: frozenset[str]) -> frozenset[str]:
    """Thousands of slots have the same names, and need only one copy of them."""
    return names


def _pair(number: int, job: _MatchSide, slot: _MatchSide) -> str:
    return f"[_pair = {number}; _job = {_facing(job, slot, '_slot')}; _slot = {_facing(slot, job, '_job')}]\n"


def _facing(own: _MatchSide, other: _MatchSide, other_name: str) -> str:
    """In a match, HTCondor looks in the other ad for a bare name that an ad does not have. Here we have to say so."""
    names = other.defined - own.defined if own.mixes_scopes or other.mixes_scopes else own.from_the_other
    links = "".join(f"{name} = TARGET.{name}; " for name in names & other.defined)
    return f"[TARGET = .{other_name}; {links}{own.text}]"


def _asks(row: Cells) -> JobAsks:
    kilobytes = amount(row["disk"])
    disk = None if kilobytes is None else math.ceil(kilobytes / 1024)
    return JobAsks(amount(row["cpus"]), amount(row["memory"]), amount(row["gpus"]), disk, text(row["limits"]))

"""Adding up squeue's rows. This runs once for every job, so it looks up all that it can and builds little."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Optional

from glue_provider.backends.slurm import gres
from glue_provider.backends.slurm.arrays import Throttles, array_size
from glue_provider.backends.slurm.job_forms import Form
from glue_provider.backends.slurm.job_owners import Folding, PersonalUse, PersonReader
from glue_provider.backends.slurm.job_rows import Row
from glue_provider.backends.slurm.reasons import STATES, situation, waits_for_budget
from glue_provider.backends.tally import Counter, Counters
from glue_provider.model import JobKind, JobState, Obstacle, Owner
from glue_provider.runner import Runner

# A site with thousands of users has nearly as many kinds of job as jobs. Past this many kinds, jobs are tallied by
# VO and no longer by user. Recent jobs, which tell most about waiting times, have as many kinds again.
MOST_KINDS = 2500
_RECENT_SECONDS = 3600
_MOST_SORTS = 10_000  # reasons are free text

_USUAL_CPUS = {str(number): number for number in range(257)}  # five times as quick as int()

_SortKey = tuple[str, str, str, bool]  # the state and partitions, the QOS, the reason, and whether there is a priority


class Wanted(NamedTuple):
    """What to keep of the listing, besides the tallies."""

    details: bool
    allocations: bool
    caps_nodes: bool
    gpu_partitions: frozenset[str]
    capped_partitions: frozenset[str]  # those that a cap on each user or account tells apart
    folding: Optional[Folding]  # None to keep every user's own tallies


class Allocation(NamedTuple):
    """Where a job that has started is."""

    user: str
    account: str
    qos: str
    partition: str
    is_running: bool
    nodes: str
    cpus: int


@dataclass
class _Sort:
    """Jobs that differ only in their owner and their figures."""

    queues: tuple[str, ...]
    capped_queues: tuple[str, ...]
    state: JobState
    qos: str
    reason: str
    obstacle: Obstacle
    has_started: bool
    is_running: bool
    may_have_gpus: bool
    can_fold: bool
    people: dict[str, PersonalUse]  # by the columns that name them
    own: dict[PersonalUse, Counter]
    folded: dict[Owner, Counter]  # by stand-in


class Listing:
    def __init__(self, form: Form, runner: Runner, wanted: Wanted, note_odd: Callable[[str], None]) -> None:
        self.counters = Counters(runner.now)
        self.throttles = Throttles()
        lists_nodes = "%N" in form.columns
        self.allocations: Optional[dict[Allocation, int]] = {} if wanted.allocations and lists_nodes else None
        self.unknown_states: dict[str, str] = {}  # with a job that has it
        self.is_folded = False
        self._separator = form.separator
        # Without the jobs' nodes, only the tallies show who has no jobs, and so uses nothing of a cap on nodes.
        self._wanted = wanted._replace(folding=None) if wanted.caps_nodes and not lists_nodes else wanted
        self._person_reader = PersonReader(form, runner.people, self._wanted.folding)
        self._note_odd = note_odd
        self._recent = runner.now - _RECENT_SECONDS
        self._folds_until = -math.inf  # jobs of up to this time are tallied by VO
        self._sorts: dict[_SortKey, _Sort] = {}
        self._people: dict[tuple[str, tuple[str, ...]], dict[str, PersonalUse]] = {}

    def add(self, rows: Iterable[Row]) -> None:
        details = self._wanted.details
        for row in rows:
            (
                job, _, state_and_queues, names, qos, cpus_text, node_count, submitted_text, started, priority,
                nodes, gpu_columns, reason, further_lines,
            ) = row  # fmt: skip
            jobs = self._array_size(job) if "[" in job else 1
            if further_lines:
                jobs += further_lines.count("\n")
            key = (state_and_queues, qos, reason, priority != "0")
            sort = self._sorts.get(key) or self._new_sort(key, job)
            if sort is None or not jobs:
                continue
            cpus, submitted = _USUAL_CPUS.get(cpus_text) or int(cpus_text), int(submitted_text)

            person = sort.people.get(names)
            if person is None:
                person = sort.people[names] = self._person_reader.person(names, sort.qos, sort.capped_queues)
            person.jobs += jobs
            if sort.has_started:
                person.started_jobs += jobs
                person.started_cpus += jobs * cpus
                if self.allocations is not None:
                    where = Allocation(person.user, person.account, qos, sort.queues[0], sort.is_running, nodes, cpus)
                    self.allocations[where] = self.allocations.get(where, 0) + jobs

            start = int(started) if sort.is_running and started.isdecimal() else None
            if sort.can_fold and (start or submitted) <= self._folds_until:
                counter = sort.folded.get(person.stand_in) or self._new_folded(sort, person.stand_in)
            else:
                counter = sort.own.get(person) or self._new_own(sort, person)
            counter.jobs += jobs
            counter.cpus += jobs * cpus
            if sort.may_have_gpus:
                counter.add_gpus(jobs, _gpus(gpu_columns, self._separator, node_count))
            if details:
                counter.add_priority(int(priority))
                self.throttles.add(job, person.user, sort.is_running)
            if details and not sort.is_running:
                counter.add_waiting_since(submitted, jobs)
            elif not counter.first_submitted < submitted < counter.last_submitted:  # most jobs would change nothing
                counter.add_times(submitted, start)

    def personal_use(self) -> list[PersonalUse]:
        return [person for people in self._people.values() for person in people.values()]

    def _array_size(self, job: str) -> int:
        try:
            return array_size(job)
        except ValueError:
            self._note_odd(job)
            return 0

    def _new_sort(self, key: _SortKey, job: str) -> Optional[_Sort]:
        """None for jobs that have ended."""
        state_and_queues, qos, reason, has_priority = key
        state_name, partitions = state_and_queues.split(self._separator)
        if state_name not in STATES:
            self.unknown_states.setdefault(state_name, job)
        found = situation(state_name, reason, has_priority)
        if found is None:
            return None
        queues = tuple(dict.fromkeys(partitions.split(",")))
        capped_queues = tuple(queue for queue in queues if queue in self._wanted.capped_partitions)
        if len(self._sorts) > _MOST_SORTS:
            self._sorts.clear()
        sort = self._sorts[key] = _Sort(
            queues=queues,
            capped_queues=capped_queues,
            state=found.state,
            qos=qos,
            reason=found.reason,
            obstacle=found.obstacle,
            has_started=found.state in (JobState.RUNNING, JobState.SUSPENDED),
            is_running=found.state is JobState.RUNNING,
            may_have_gpus=not self._wanted.gpu_partitions.isdisjoint(queues),
            can_fold=self._wanted.folding is not None and not waits_for_budget(found.reason),
            people=self._people.setdefault((qos, capped_queues), {}),
            own={},
            folded={},
        )
        return sort

    def _new_own(self, sort: _Sort, person: PersonalUse) -> Counter:
        kind = JobKind(sort.queues, person.owner, sort.state, sort.qos, sort.reason, sort.obstacle)
        counter = sort.own[person] = self.counters[kind]
        if len(self.counters) >= MOST_KINDS:
            self._folds_until = self._recent if len(self.counters) < 2 * MOST_KINDS else math.inf
        return counter

    def _new_folded(self, sort: _Sort, stand_in: Owner) -> Counter:
        self.is_folded = True
        kind = JobKind(sort.queues, stand_in, sort.state, sort.qos, "", sort.obstacle)
        counter = sort.folded[stand_in] = self.counters[kind]
        return counter


@lru_cache(maxsize=1024)
def _gpus(columns: str, separator: str, node_count: str) -> Optional[int]:
    """None if the listing has no columns for them."""
    if not columns:
        return None
    # The first column has GPUs only if AccountingStorageTRES names them. The others have the request.
    allocated, per_job, per_node, per_task, tasks = columns.split(separator)
    in_all = gres.gpus_of_job(allocated) or gres.gpus_of_job(per_job)
    on_nodes = gres.gpus_of_job(per_node) * _leading_number(node_count)
    return in_all or on_nodes or gres.gpus_of_job(per_task) * _leading_number(tasks)


def _leading_number(text: str) -> int:
    """A waiting job can ask for a range, such as 2-4 nodes."""
    first = text.partition("-")[0]
    return int(first) if first.isdecimal() else 1

"""Adding up the jobs that squeue lists."""

from collections import Counter
from collections.abc import Collection
from functools import cache, lru_cache, partial

from glue_provider.backends.shared.odd_rows import OddRows, odd_row_notice
from glue_provider.backends.shared.tally import Tallies
from glue_provider.backends.shared.units import count
from glue_provider.backends.slurm.commands import scontrol, squeue
from glue_provider.backends.slurm.commands.squeue import SqueueRow
from glue_provider.backends.slurm.jobs.arrays import Throttles, number_of_jobs
from glue_provider.backends.slurm.jobs.cells import gpus_of, threads_of
from glue_provider.backends.slurm.jobs.running import SlurmRunningRequests
from glue_provider.backends.slurm.jobs.states import STATES, status_of
from glue_provider.backends.slurm.reference_job.occupancy import Allocation
from glue_provider.backends.slurm.rivals.waiting import SlurmWaitingJobs
from glue_provider.common.notices import Notice
from glue_provider.common.text import excerpt
from glue_provider.model import JobKind, JobState, Owner
from glue_provider.runner import Output, Runner
from glue_provider.runner.people import People


class SlurmJobs:
    def __init__(
        self, runner: Runner, gpu_partitions: Collection[str], waiting: SlurmWaitingJobs, running: SlurmRunningRequests
    ) -> None:
        self.tallies = Tallies(runner.now)
        self.allocations: Counter[Allocation] = Counter()
        self.gpus_by_node: Counter[str] = Counter()  # of the running jobs that have one node
        self.throttles = Throttles()
        self._waiting = waiting
        self._running = running
        self._runner = runner
        self._gpu_partitions = frozenset(gpu_partitions)
        self._owner = cache(partial(_owner, runner.people))
        self._unknown_states: dict[str, str] = {}  # each with a job that has it

    def read(self, output: Output, notices: list[Notice]) -> None:
        odd_rows, is_a_listing = OddRows(output), False
        for row in squeue.rows(output, self._runner.secret, odd_rows):
            is_a_listing = True
            try:
                self._add(row)
            except ValueError as error:
                odd_rows.add(row.JobArrayID, str(error))
        odd_rows.report(notices, some_were_read=is_a_listing)
        for state, job in self._unknown_states.items():
            message = f"job {excerpt(job)} has the unknown state {excerpt(state)}; such jobs are left out of the counts"
            notices.append(odd_row_notice(message))

    def _add(self, row: SqueueRow) -> None:
        jobs, cpus = number_of_jobs(row.JobArrayID), count(row.NumCPUs)
        submitted, priority = count(row.SubmitTime), count(row.PriorityLong)
        if row.State not in STATES:
            self._unknown_states.setdefault(row.State, row.JobArrayID)
        status = status_of(row.State, row.Reason, has_priority=priority > 0)
        if status is None:
            return
        queues = _partitions(row.Partition)
        owner = self._owner(row.UserName, row.GroupID, row.Account)
        is_running = status.state is JobState.RUNNING

        tally = self.tallies[JobKind(queues, owner, status.state, row.QOS.lower(), status.reason, status.obstacle)]
        gpus = 0 if self._gpu_partitions.isdisjoint(queues) else gpus_of(row)
        tally.add(jobs, cpus, gpus)
        tally.add_times(submitted, scontrol.timestamp(row.StartTime) if is_running else None, jobs)
        tally.add_priority(priority)
        self.throttles.add(row.JobArrayID, owner.user, is_running)
        if is_running and gpus and row.NumNodes == "1":
            self.gpus_by_node[row.NodeList] += gpus
        if is_running or status.state is JobState.SUSPENDED:
            self.allocations[Allocation(tally.kind, row.NodeList, cpus, threads_of(row))] += jobs
            self._waiting.ends.add(row, cpus)
            self._running.add(row, owner)
        elif status.state is JobState.WAITING:
            self._waiting.add(row, queues, owner, status, jobs)


def _owner(people: People, user: str, group: str, account: str) -> Owner:
    return Owner(user, people.group_name(group), "" if account == "(null)" else account.lower())


@lru_cache(maxsize=1024)
def _partitions(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(text.split(",")))

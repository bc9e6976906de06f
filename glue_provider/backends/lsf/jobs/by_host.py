"""Where started jobs are, for the limits that hold on each host."""

from collections import Counter, defaultdict
from collections.abc import Container

from glue_provider.backends.lsf.jobs.rows import slots_by_host
from glue_provider.backends.shared.tally import Tallies
from glue_provider.model import JobKind, JobTally


class JobsByHost:
    def __init__(self, hosts: Container[str], now: float) -> None:
        self.slots_of_queue: dict[str, Counter[str]] = defaultdict(Counter)  # then by host
        self.located_slots: Counter[str] = Counter()  # by queue: those that are not shown under a host group's name
        self.suspended_slots: dict[str, Counter[str]] = defaultdict(Counter)  # SSUSP, by host and then by queue
        self._hosts = hosts
        self._tallies: dict[str, Tallies] = defaultdict(lambda: Tallies(now))

    def add(self, kind: JobKind, status: str, exec_hosts: str, jobs: int) -> None:
        """With `jobs` of -1, it takes a job away again."""
        [queue] = kind.queues
        for host, slots in slots_by_host(exec_hosts).items():
            if host in self._hosts or host.startswith("lost_and_f"):  # the name can be cut
                self.located_slots[queue] += slots * jobs
            if host not in self._hosts:
                continue
            self._tallies[host][kind].add(jobs, slots)
            self.slots_of_queue[queue][host] += slots * jobs
            if status == "SSUSP":
                self.suspended_slots[host][queue] += slots * jobs

    def tallies_on(self, host: str) -> tuple[JobTally, ...]:
        """Each job counts with the slots that it has on this host."""
        return self._tallies[host].results()

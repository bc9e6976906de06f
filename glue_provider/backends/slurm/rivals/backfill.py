"""SchedulerParameters, and which new jobs backfill reaches."""

import math
import sys
from collections import Counter
from collections.abc import Iterator, Mapping

from glue_provider.backends.slurm.queues.partitions import Partition
from glue_provider.backends.slurm.settings import SlurmConf
from glue_provider.model import JOBS, Cap, Counted, Measure, Owner, Scope

_DEFAULTS = {
    "bf_interval": 30,
    "bf_max_job_array_resv": 20,
    "bf_max_job_test": 500,
    "bf_resolution": 60,
    "bf_window": 1440,
    "sched_interval": 60,
}
_JOBS_TESTED_BEFORE_21_08 = 100
_LIMITS_ON_A_USER = ("bf_max_job_user", "bf_max_job_assoc", "bf_max_job_user_part")


class BackfillWork:
    """What one partition's waiting jobs cost backfill in each cycle, at most."""

    def __init__(self) -> None:
        self.tests_by_owner: Counter[Owner] = Counter()
        self.first_tests = 0  # one for each job or array
        self.further_tests = 0  # an array's next task is tested if the one before it got a plan
        self.shortest_task = math.inf  # seconds, of those arrays
        self.moments: set[float] = set()  # at which the plans that squeue shows begin or end
        self.unshown_plans = 0  # besides those of further tasks


class Backfill:
    def __init__(self, conf: SlurmConf) -> None:
        words = conf.words("SchedulerParameters")
        pairs = (word.partition("=") for word in words)
        given = {name: int(value) for name, _, value in pairs if value.isascii() and value.isdigit()}
        older = {"bf_max_job_test": _JOBS_TESTED_BEFORE_21_08} if conf.release < (21, 8) else {}
        self._values = {**_DEFAULTS, **older, **given}
        self._qos_outranks_tier = conf.get("PreemptType") == "preempt/qos"
        self.is_on = not conf.keeps_order and "bf_interval=-1" not in words
        self.stops_at_limits = "assoc_limit_stop" in words  # a job at its own limit holds up the others
        self.most_tests = self._values["bf_max_job_test"]
        self._tests_in_each_partition = self._smallest("bf_max_job_part")
        self.tasks_tested = self._values["bf_max_job_array_resv"]  # of each array
        self.tests_for_each_owner = self._smallest(*_LIMITS_ON_A_USER)
        self.plans_in_each_partition = self._smallest("bf_max_job_part", "bf_job_part_count_reserve")
        self.least_age_for_a_plan = self._values.get("bf_min_age_reserve", 0)
        self.window = self._values["bf_window"] * 60  # it books nothing later than this
        self.resolution = max(self._values["bf_resolution"], 1)
        self.cycle = self._values["bf_interval" if self.is_on else "sched_interval"]
        # It rounds its times, and a new job starts only in the next cycle.
        self.margin = 2 * self.resolution + self.cycle

    def goes_first(self, waits_in: Partition, other: Partition) -> bool:
        """Whether a job that waits in one partition can come before a new job of the other."""
        return waits_in.priority >= other.priority or self._qos_outranks_tier

    def stops_before_new_jobs(self, work: BackfillWork) -> bool:
        """Whether the jobs of one partition alone use up its tests."""
        return not self.is_on or min(work.first_tests, self._tests_in_each_partition) >= self.most_tests

    def unreached(self, nodes_of: Mapping[Partition, int], work: Mapping[str, BackfillWork]) -> frozenset[str]:
        """The partitions in which it would not get as far as a new job. It takes those of higher tiers first."""
        tests: Counter[Partition] = Counter()
        rows: Counter[Partition] = Counter()  # its table has one for each moment at which a plan begins or ends
        for partition, nodes in nodes_of.items():
            if own := work.get(partition.name):
                # Plans take whole nodes, so only a few fit into the window.
                further = min(own.further_tests, nodes * int(self.window / max(own.shortest_task, 1) + 1))
                tests[partition] = min(own.first_tests + further, self._tests_in_each_partition)
                rows[partition] = len(own.moments) + 2 * (own.unshown_plans + further)
        names = set()
        for partition in nodes_of:
            ahead = [other for other in nodes_of if self.goes_first(other, partition)]
            table_size = 1 + min(sum(rows[other] for other in ahead), self.window // self.resolution)
            if (
                not self.is_on
                or sum(tests[other] for other in ahead) >= self.most_tests
                or table_size > self._values.get("bf_node_space_size", self.most_tests)
                or tests[partition] >= self._tests_in_each_partition
            ):
                names.add(partition.name)
        return frozenset(names)

    def caps_in(self, partition: str, work: Mapping[str, BackfillWork]) -> Iterator[Cap]:
        """Where only backfill starts jobs, a user whose waiting jobs use up its tests starts none."""
        for setting in filter(self._values.get, _LIMITS_ON_A_USER):
            by_user: Counter[str] = Counter()
            for name, own in work.items():
                if name == partition or setting != "bf_max_job_user_part":
                    for owner, tests in own.tests_by_owner.items():
                        by_user[owner.user] += tests
            measure, limit = Measure(Counted.WAITING, JOBS), self._values[setting]
            yield Cap(
                Scope.USER, measure, limit, "SchedulerParameters", setting, frozenset({partition}), used_by=by_user
            )

    def _smallest(self, *settings: str) -> int:
        """Of those that are set. 0 means no limit."""
        return min(filter(None, map(self._values.get, settings)), default=sys.maxsize)

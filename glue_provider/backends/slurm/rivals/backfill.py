"""SchedulerParameters, and which new jobs backfill reaches."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from glue_provider.backends.slurm.queues.partitions import Partition
from glue_provider.backends.slurm.settings import SlurmConf
from glue_provider.model import JOBS, Cap, Counted, Measure, Scope

_DEFAULTS = {
    "bf_interval": 30,
    "bf_max_job_array_resv": 20,
    "bf_max_job_test": 500,
    "bf_resolution": 60,
    "bf_window": 1440,
    "sched_interval": 60,
}
_JOBS_TESTED_BEFORE_21_08 = 100


class BackfillWork:
    """What one partition's waiting jobs cost backfill in each cycle."""

    def __init__(self) -> None:
        self.tests: Counter[str] = Counter()  # by user
        self.moments: set[float] = set()  # at which the plans that squeue shows begin or end
        self.hidden_plans = 0

    @property
    def table_rows(self) -> int:
        """Backfill has a table with a row for each moment at which a plan begins or ends."""
        return len(self.moments) + 2 * self.hidden_plans


class Backfill:
    def __init__(self, conf: SlurmConf) -> None:
        words = conf.words("SchedulerParameters")
        pairs = (word.partition("=") for word in words)
        given = {name: int(value) for name, _, value in pairs if value.isascii() and value.isdigit()}
        older = {"bf_max_job_test": _JOBS_TESTED_BEFORE_21_08} if conf.release < (21, 8) else {}
        self._values = {**_DEFAULTS, **older, **given}
        self.is_on = not conf.keeps_order and "bf_interval=-1" not in words
        self.stops_at_limits = "assoc_limit_stop" in words  # a job at its own limit holds up the others
        self._qos_outranks_tier = conf.get("PreemptType") == "preempt/qos"
        self.tasks_tested = self._values["bf_max_job_array_resv"]  # of each array
        self.window = self._values["bf_window"] * 60  # it books nothing later than this
        self.resolution = max(self._values["bf_resolution"], 1)
        self.cycle = self._values["bf_interval" if self.is_on else "sched_interval"]
        # It rounds its times, and a new job starts only in the next cycle.
        self.margin = 2 * self.resolution + self.cycle

    def unreached(self, partitions: Sequence[Partition], work: Mapping[str, BackfillWork]) -> frozenset[str]:
        """The partitions in which it would not get as far as a new job. It takes those of higher tiers first."""
        most_tests = self._values["bf_max_job_test"]
        most_rows = self._values.get("bf_node_space_size", most_tests)
        tests = Counter({name: sum(each.tests.values()) for name, each in work.items()})
        names = set()
        for partition in partitions:
            ahead = [each.name for each in partitions if each.name in work and self.goes_first(each, partition)]
            rows = 1 + min(sum(work[name].table_rows for name in ahead), self.window // self.resolution)
            is_past_all = sum(tests[name] for name in ahead) >= most_tests or rows > most_rows
            is_past_own = 0 < self._values.get("bf_max_job_part", 0) <= tests[partition.name]
            if not self.is_on or is_past_all or is_past_own:
                names.add(partition.name)
        return frozenset(names)

    def goes_first(self, waits_in: Partition, other: Partition) -> bool:
        """Whether a job that waits in one partition can come before a new job of the other."""
        return waits_in.priority >= other.priority or self._qos_outranks_tier

    def caps_in(self, partition: str, work: Mapping[str, BackfillWork]) -> Iterator[Cap]:
        """Where only backfill starts jobs, a user whose waiting jobs use up its tests starts none."""
        for setting in ("bf_max_job_user", "bf_max_job_assoc", "bf_max_job_user_part"):
            if limit := self._values.get(setting):
                by_user: Counter[str] = Counter()
                for name, each in work.items():
                    if name == partition or setting != "bf_max_job_user_part":
                        by_user.update(each.tests)
                measure, queues = Measure(Counted.WAITING, JOBS), frozenset({partition})
                yield Cap(Scope.USER, measure, limit, "SchedulerParameters", setting, queues, used_by=by_user)

"""Small Slurm sites, drawn from a seed, that are nearly full and on which jobs wait."""

import random
from dataclasses import dataclass, field
from typing import Optional

from tests.slurm.sites import MEMBERS, QUEUE
from tests.support.slurm import nodes

_USERS = [user for users in MEMBERS.values() for user in users]
_SLOW_CYCLE = 5  # seconds: long enough to submit jobs and read the site between two cycles


@dataclass
class BusySite:
    """Jobs are users with options. `running` are started at once, and `burst` is submitted just after a cycle."""

    seed: int
    cycle: int
    vo: str  # the one that is judged
    settings: list = field(default_factory=list)
    records: list = field(default_factory=list)
    running: list = field(default_factory=list)
    backlog: list = field(default_factory=list)
    changes: list = field(default_factory=list)
    burst: list = field(default_factory=list)
    reference_job: dict = field(default_factory=dict)
    usual_job: Optional[str] = None  # the options of the jobs that the VO starts first
    plugin: str = ""  # job_submit.lua

    def __str__(self):
        parts = {"running": self.running, "backlog": self.backlog, "burst": self.burst}
        jobs = [f"{part}, {user}: {options}" for part, jobs in parts.items() for user, options in dict.fromkeys(jobs)]
        lines = [*self.settings, *self.records, *jobs, *self.changes, f"job of {self.vo}: {self.reference_job}"]
        lines += [f"usual job: {self.usual_job}", self.plugin]
        return "\n".join([f"seed {self.seed}", *filter(None, lines)])


def draw_busy_site(seed):
    return _Draw(seed).site


class _Draw:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.choice = self.random.choice
        has_burst = self.chance(0.25)
        self.site = BusySite(seed, _SLOW_CYCLE if has_burst else 1, self.choice(["atlas", "cms"]))
        self.cpus = {}  # by node
        self.tiers = {QUEUE: 2, "other": self.choice([1, 2, 2, 3]), "short": self.choice([1, 2, 3])}
        self.draw_scheduler(has_burst)
        self.draw_nodes()
        self.draw_partitions()
        self.draw_accounts()
        self.draw_running_jobs()
        for _ in range(self.choice([0, 1, 1, 1, 2, 2, 2, 3, 3, 4])):
            self.site.backlog += self.draw_group(list(self.tiers))
        for _ in range(self.choice([0, 0, 1, 2])):
            self.site.backlog += self.draw_jobs_that_are_not_due()
        if has_burst:  # the jobs of a lower tier would start first only because the judge is slow to submit its own
            self.site.burst = self.draw_group([name for name, tier in self.tiers.items() if tier >= 2], is_new=True)
        self.draw_changes()
        self.draw_reference_job()

    def chance(self, probability):
        return self.random.random() < probability

    def sometimes(self, probability, *choices):
        return self.choice(choices) if self.chance(probability) else ""

    def draw_scheduler(self, has_burst):
        cycle = self.site.cycle
        parameters = [
            f"bf_interval={cycle},sched_interval={cycle}",
            f"defer,batch_sched_delay={cycle}" if has_burst else "batch_sched_delay=0",
            self.sometimes(0.6, "bf_window=4320", "bf_window=10080,bf_resolution=300"),
            self.sometimes(0.15, "bf_max_job_test=8"),
            self.sometimes(0.15, "bf_max_job_user=5", "bf_max_job_part=8"),
            self.sometimes(0.5, "bf_continue"),
        ]
        self.site.settings += [
            self.sometimes(0.15, "SchedulerType=sched/builtin"),
            f"SchedulerParameters={','.join(filter(None, parameters))}",
            f"SelectTypeParameters={self.choice(['CR_Core_Memory', 'CR_Core_Memory', 'CR_CPU_Memory', 'CR_Core'])}",
            f"DefMemPerCPU={self.choice([1000, 2000])}",
            "AccountingStorageEnforce=associations,limits,qos,nojobs\nGresTypes=gpu\nAccountingStorageTRES=gres/gpu",
            "PriorityType=priority/multifactor\nPriorityWeightAge=1000\nPriorityWeightQOS=1000",
        ]

    def draw_nodes(self):
        threads = self.choice([1, 1, 2])
        kinds = [("wn", self.random.randint(3, 6), 16, "Feature=el9")]
        if self.chance(0.5):
            kinds.append(("xl", 2, 32, "Feature=el9,big Gres=gpu:2"))
        for network, (prefix, number, cpus, extras) in enumerate(kinds, 1):
            memory = cpus * self.choice([2500, 4000])
            keys = f"Sockets=2 CoresPerSocket={cpus // 2 // threads} ThreadsPerCore={threads} RealMemory={memory}"
            self.site.settings.append(nodes(prefix, number, f"{keys} {extras}", network).strip())
            self.cpus.update({f"{prefix}{n + 1:02}": cpus for n in range(number)})

    def draw_partitions(self):
        names = list(self.cpus)
        self.nodes = {
            QUEUE: self.choice([names, names, names[:-1]]),
            "other": self.choice([names, names[1:], names[-2:]]),
            "short": self.choice([names, names[:2]]),
        }
        default_time = self.choice(["20", "3:00:00", "20:00:00", "2-0"])
        times = {QUEUE: f"DefaultTime={default_time} MaxTime=3-0", "other": "MaxTime=3-0", "short": "MaxTime=120"}
        for name, tier in self.tiers.items():
            keys = f"Nodes={','.join(self.nodes[name])} PriorityTier={tier} {times[name]}"
            self.site.settings.append(f"PartitionName={name} {keys}")
        self.site.settings.append("PartitionName=setup Nodes=ALL")

    def draw_accounts(self):
        usual, urgent = f"u{self.site.seed}", f"h{self.site.seed}"
        self.site.records += [f"add qos {usual} Priority=10", f"add qos {urgent} Priority=100"]
        for account, users in MEMBERS.items():
            qos = urgent if self.chance(0.1) else usual
            limit = self.sometimes(0.25, "GrpJobs=6", "GrpJobs=12", "GrpTRES=cpu=40", "MaxJobs=5")
            self.site.records.append(f"add account {account} QOS={qos} DefaultQOS={qos} {limit}")
            self.site.records += [f"add user {user} Account={account}" for user in users]

    def draw_running_jobs(self):
        """Those of a local user, so that the VOs' limits do not keep the nodes from filling."""
        for node, cpus in self.cpus.items():
            used = cpus - self.choice([0, 0, 2, 2, 4, 4, 6, 6, 10, cpus])
            first = self.choice([used, min(used, 8), min(used, 2)])
            for size in filter(None, (first, used - first)):
                hours = self.choice([1, 2, 4, 7, 12, 30])
                self.site.running.append(("root", f"-psetup -w{node} -c{size} --mem-per-cpu=2000 -t{hours}:00:00"))

    def draw_group(self, partitions, is_new=False):
        """Jobs of one user. Those that fit start, and the others wait."""
        partition = self.choice([QUEUE, *partitions])
        time = "-t60" if partition == "short" else self.choice(["-t30", "-t6:00:00", "-t1-0", "-t2-0"])
        few, many = self.random.randint(1, 3), self.random.randint(4, 12)
        shapes = [
            ("-N1 -n8", self.choice([few, many])),
            ("-c8 --mem=20000", self.choice([few, many])),
            ("-c12", few),
            (f"-c8 --array=1-{self.choice([2, 6, 30, '12%2'])}", 1),
            (self.choice(["-N2 --exclusive", "-N2 --ntasks-per-node=12", "-n24", "--exclusive"]), 1),
            (self.choice(["-c1", "-c2", "-c2 --mem=12000", "-c4"]), self.choice([few, many])),
            (f"-c12 -w{self.choice(self.nodes[partition])}", 1),
        ]
        if is_new:
            shapes += [(self.choice(["-c1", "-c2", "-c4"]), few)] * 4
        if "xl01" in self.nodes[partition]:
            shapes += [("-c16 -Cbig", few), ("-c4 --gres=gpu:2", many)]
        shape, number = self.choice(shapes)
        if partition == QUEUE and "other" in partitions and "-w" not in shape and self.chance(0.2):
            partition = f"{QUEUE},other"
        return [(self.choice(_USERS), f"-p{partition} {time} {shape}")] * number

    def draw_jobs_that_are_not_due(self):
        cause = self.choice(["--hold", "--begin=now+3days", "--dependency=afterok:1"])
        return [(self.choice(_USERS), f"-p{QUEUE} -t1-0 -c{self.choice([1, 8])} {cause}")] * self.random.randint(1, 4)

    def draw_changes(self):
        if self.chance(0.1):
            self.site.changes.append("update PartitionName=other State=DOWN")
        if self.chance(0.15):
            self.site.changes.append(f"update NodeName={self.choice(list(self.cpus))} State=DRAIN Reason=test")
        if self.chance(0.1):
            where = f"Nodes={self.choice(list(self.cpus))} Users=root Flags=IGNORE_JOBS,MAINT"
            self.site.changes.append(f"create reservation StartTime=now+10hours Duration=600 {where}")

    def draw_reference_job(self):
        for key, values in {"cpus": [2, 4, 8], "memory_mb": [2000, 5000]}.items():
            if self.chance(0.2):
                self.site.reference_job[key] = self.choice(values)

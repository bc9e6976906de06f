"""Small Slurm sites, drawn from a seed. Each combines a few of the settings that decide how many jobs start."""

import random
from dataclasses import dataclass, field

from tests.support.slurm import nodes

# Users that every Debian has. The VO and its account have the same name.
MEMBERS = {"atlas": ["games", "lp"], "cms": ["man"], "ops": ["mail"]}
QUEUE = "grid"

_SHARING = ["CR_CPU", "CR_Core", "CR_CPU_Memory", "CR_Core_Memory"] * 3 + [
    "CR_Socket",
    "CR_Socket_Memory",
    "CR_Core_Memory,CR_ONE_TASK_PER_CORE",
]
_OVERSUBSCRIBE = [f"OverSubscribe={mode}" for mode in ("EXCLUSIVE", "FORCE:1", "FORCE:2", "FORCE:3", "YES")]
_TOTALS = {"cpu": (3, 20), "mem": (3000, 20000), "node": (1, 3), "billing": (3, 30), "gres/gpu": (0, 3)}
_SIZES = {"cpu": (1, 4), "mem": (500, 9000), "billing": (1, 6), "gres/gpu": (0, 2)}
_BUDGETS = {"cpu": (0, 2000), "billing": (0, 3000), "mem": (10000, 2000000)}
_ASSOCIATION_LIMITS = {
    "GrpJobs": (0, 9),
    "GrpSubmitJobs": (1, 9),
    "MaxJobs": (1, 6),
    "MaxSubmitJobs": (1, 6),
    "MaxWall": (20, 300),
    "GrpWall": (20, 900),
    "GrpTRES": _TOTALS,
    "GrpTRESMins": _BUDGETS,
    "GrpTRESRunMins": _BUDGETS,
    "MaxTRES": _SIZES,
    "MaxTRESPerNode": _SIZES,
    "MaxTRESMins": {"cpu": (20, 400)},
}
_QOS_LIMITS = {
    **_ASSOCIATION_LIMITS,
    "MaxJobsPerAccount": (1, 8),
    "MaxSubmitJobsPerAccount": (1, 8),
    "MaxTRESPerUser": _TOTALS,
    "MaxTRESPerAccount": _TOTALS,
    "MinTRES": {"cpu": (1, 3), "gres/gpu": (1, 1), "mem": (500, 3000)},
}
_QOS_FLAGS = ["DenyOnLimit", "OverPartQOS", "PartitionTimeLimit", "UsageFactorSafe", "NoDecay", "NoReserve"]


@dataclass
class Site:
    """`records` are lines for sacctmgr, and `changes` for scontrol. `jobs` are users with options for salloc."""

    seed: int
    settings: list = field(default_factory=list)
    records: list = field(default_factory=list)
    jobs: list = field(default_factory=list)
    changes: list = field(default_factory=list)
    reference_job: dict = field(default_factory=dict)
    judged: list = field(default_factory=list)  # VOs, in turn; None stands for the CE
    usual_jobs: dict = field(default_factory=dict)  # by VO: the options of the jobs that it starts first
    plugin: str = ""  # job_submit.lua

    def __str__(self):
        jobs = [f"{user}: salloc {' '.join(options)}" for user, options in self.jobs]
        lines = [*self.settings, *self.records, *jobs, *self.changes, f"job: {self.reference_job}"]
        lines += [*(f"usual job of {vo}: {options}" for vo, options in self.usual_jobs.items()), self.plugin]
        return "\n".join([f"seed {self.seed}", *filter(None, lines)])


def draw_site(seed):
    return SiteDraw(seed).site


class SiteDraw:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.site = Site(seed)
        self.has_gpus = self.chance(0.25)
        self.is_magnetic = self.chance(0.06)
        self.node_names = []
        self.draw_cluster()
        self.draw_nodes()
        self.draw_partitions()
        self.draw_accounts()
        self.draw_jobs()
        self.draw_changes()
        self.draw_reference_job()
        self.site.judged = self.random.choice([["atlas", "cms"], ["cms", "atlas"], ["cms", None], [None]])
        if self.is_magnetic:
            self.site.judged = [self.random.choice(["atlas", "cms"])]

    def chance(self, probability):
        return self.random.random() < probability

    def sometimes(self, probability, *choices):
        return self.random.choice(choices) if self.chance(probability) else ""

    def draw_cluster(self):
        self.site.settings += [
            f"SelectTypeParameters={self.random.choice(_SHARING)}",
            "AccountingStorageEnforce=associations,limits,qos,nojobs" + self.sometimes(0.5, ",safe"),
            "GresTypes=gpu\nAccountingStorageTRES=gres/gpu\nPriorityType=priority/multifactor\nRebootProgram=/bin/true",
            self.sometimes(0.8, "DefMemPerCPU=1000", "DefMemPerCPU=1500", "DefMemPerNode=2000"),
            self.sometimes(0.2, "EnforcePartLimits=ALL"),
            self.sometimes(0.1, "PriorityFlags=MAX_TRES"),
            self.sometimes(0.08, "PreemptType=preempt/qos\nPreemptMode=REQUEUE", "MaxMemPerCPU=4000"),
        ]

    def draw_nodes(self):
        for network, prefix in enumerate(["wn", "xl"][: self.random.choice([1, 1, 2])], 1):
            sockets, cores, threads = (self.random.choice(sizes) for sizes in ([1, 2], [2, 3, 4], [1, 2]))
            keys = [
                f"Sockets={sockets} CoresPerSocket={cores} ThreadsPerCore={threads}",
                f"RealMemory={self.random.choice([6000, 12000, 32000])}",
                self.sometimes(0.15, f"CPUs={sockets * cores}"),
                self.sometimes(0.1, "MemSpecLimit=1500"),
                self.sometimes(0.3, "Weight=5", "Weight=9"),
                self.sometimes(0.8 * self.has_gpus, "Gres=gpu:2", "Gres=gpu:4"),
            ]
            number = self.random.randint(2, 3)
            self.site.settings.append(nodes(prefix, number, " ".join(keys), network).strip())
            self.node_names += [f"{prefix}{n + 1:02}" for n in range(number)]

    def draw_partitions(self):
        # With DefMemPerGPU as the only default, salloc's first try needs an empty node. A batch job does not.
        per_gpu = "DefMemPerGPU=2500" if any("DefMem" in line for line in self.site.settings) else ""
        keys = [
            self.sometimes(0.8, "MaxTime=120", "MaxTime=600"),
            self.sometimes(0.6, "DefaultTime=30", "DefaultTime=100"),
            self.sometimes(0.15, "MaxCPUsPerNode=3", "MaxCPUsPerNode=4", "MaxCPUsPerNode=6"),
            self.sometimes(0.25, *_OVERSUBSCRIBE),
            self.sometimes(0.04, "SelectTypeParameters=CR_Core", "SelectTypeParameters=CR_Socket_Memory"),
            self.sometimes(0.15, "DefMemPerCPU=700", "DefMemPerNode=3000"),
            self.sometimes(0.1, "MaxMemPerCPU=2000", "MaxMemPerNode=5000"),
            self.sometimes(0.2, "TRESBillingWeights=CPU=2", "TRESBillingWeights=CPU=1,Mem=1G,GRES/gpu=3"),
            self.sometimes(0.3 * self.has_gpus, "DefCpuPerGPU=2", per_gpu),
            self.sometimes(0.1, "LLN=YES"),
            self.sometimes(0.03, "ExclusiveUser=YES"),
            self.sometimes(0.6, f"QOS=p{self.site.seed}"),
        ]
        self.site.settings += [
            f"PartitionName={QUEUE} Nodes=ALL {' '.join(filter(None, keys))}",
            f"PartitionName=other Default=YES Nodes=ALL MaxTime=200 {self.sometimes(0.15, *_OVERSUBSCRIBE)}",
        ]

    def draw_accounts(self):
        partition_qos, job_qos = f"p{self.site.seed}", f"j{self.site.seed}"
        holders = {name: {} for name in (partition_qos, job_qos, "lhc", "atlas", "cms", "games", "man")}
        for _ in range(self.random.choice([0, 1, 1, 2, 2, 3, 4])):
            holder = self.random.choice([partition_qos, job_qos, *holders])
            limits = _QOS_LIMITS if holder in (partition_qos, job_qos) else _ASSOCIATION_LIMITS
            name = self.random.choice([*limits, "GrpTRES", "GrpTRES"])
            # In a magnetic reservation only batch jobs start, and those that wait would use such a limit up.
            if not (self.is_magnetic and "Submit" in name):
                holders[holder][name] = self.draw_value(limits[name])
        for qos in (partition_qos, job_qos):
            if self.chance(0.3):
                holders[qos]["Flags"] = ",".join(self.random.sample(_QOS_FLAGS, 2))
            if self.chance(0.12):
                holders[qos]["LimitFactor"] = self.random.choice([0.5, 2])
            if self.chance(0.08):
                holders[qos]["UsageFactor"] = self.random.choice([0, 0.5, 2])
        if self.chance(0.02):
            holders[job_qos]["Flags"] = "RequiresReservation"
        keys = {holder: " ".join(f"{k}={v}" for k, v in limits.items()) for holder, limits in holders.items()}
        self.site.records += [f"add qos {qos} {keys[qos]}" for qos in (partition_qos, job_qos)]
        self.site.records += [
            f"add account lhc QOS={job_qos} DefaultQOS={job_qos} {keys['lhc']}",
            f"add account atlas Parent=lhc {keys['atlas']}",
            f"add account cms Parent=lhc {keys['cms']}",
            "add account ops",
        ]
        for account, users in MEMBERS.items():
            self.site.records += [f"add user {user} Account={account} {keys.get(user, '')}" for user in users]
        if self.chance(0.1):
            partition = self.random.choice([QUEUE, "other"])
            self.site.records.append(f"add user lp Account=atlas Partition={partition} MaxJobs=2")

    def draw_value(self, bounds):
        if isinstance(bounds, tuple):
            return self.random.randint(*bounds)
        resource = self.random.choice([name for name in bounds if self.has_gpus or name != "gres/gpu"])
        return f"{resource}={self.random.randint(*bounds[resource])}"

    def draw_jobs(self):
        for _ in range(self.random.choice([0, 1, 2, 3])):
            options = [
                f"-p{self.random.choice([QUEUE, QUEUE, 'other'])}",
                f"-c{self.random.randint(1, 3)}",
                self.sometimes(0.7, "--mem=1000", "--mem-per-cpu=800"),
                self.sometimes(0.7, "-t15", "-t60"),
                self.sometimes(0.5 * self.has_gpus, "--gres=gpu:1"),
            ]
            user = self.random.choice([user for users in MEMBERS.values() for user in users])
            self.site.jobs.append((user, [option for option in options if option]))

    def draw_changes(self):
        reserve = "create reservation Flags=IGNORE_JOBS"
        node = self.random.choice(self.node_names)
        if self.is_magnetic:
            size = self.random.choice([f"Nodes={node}", f"Nodes={','.join(self.node_names)}"])
            minutes = self.random.choice([45, 5000])
            self.site.changes.append(f"{reserve},MAGNETIC StartTime=now Duration={minutes} Accounts=cms {size}")
        elif self.chance(0.25):
            start = self.random.choice(["now", "now+50minutes", "now+5hours"])
            size = self.random.choice([f"Nodes={node}", f"Nodes={node}", f"Nodes={node} CoreCnt=1"])
            flags = self.sometimes(0.3 * ("CoreCnt" not in size), ",MAINT")
            self.site.changes.append(f"{reserve}{flags} StartTime={start} Duration=600 Users=root {size}")
        if self.chance(0.1):
            self.site.changes.append(f"update NodeName={self.random.choice(self.node_names)} State=DRAIN Reason=test")
        if self.chance(0.1):
            # An idle node would begin to reboot at any moment, so it gets a job first.
            self.site.jobs.insert(0, ("mail", ["-pother", "-w", "wn01", "--mem=500"]))
            self.site.changes.append("reboot wn01")

    def draw_reference_job(self):
        choices = {"cpus": [2, 3, 4], "memory_mb": [500, 2500, 7000], "wall_minutes": [10, 150]}
        for key, values in choices.items():
            if self.chance(0.15):
                self.site.reference_job[key] = self.random.choice(values)
        if self.chance(0.7 * self.has_gpus):
            self.site.reference_job["gpus"] = self.random.choice([1, 1, 2])

"""Slurm sites, drawn from a seed, whose VOs run varied jobs. Many have a submit plugin that changes those jobs."""

import random

from tests.slurm.busy_sites import draw_busy_site
from tests.slurm.sites import MEMBERS, QUEUE, SiteDraw
from tests.support.slurm import nodes

_SIZES = [
    "", "", "-c1", "-c2", "-c3", "-c4", "-c8", "-N1 -n8", "-n8 --ntasks-per-node=8", "-N1 -n2 -c2",
    "-N2 --ntasks-per-node=2", "-c2 --hint=nomultithread", "-N1 -n4 --ntasks-per-core=1",
]  # fmt: skip
_MEMORY = ["", "", "--mem=2000", "--mem=7000", "--mem-per-cpu=1000", "--mem-per-cpu=2500"]
_TIMES = ["", "-t20", "-t60", "-t100"]
PLUGIN = """function slurm_job_submit(job, partitions, uid)
  if job.partition == "grid" and uid ~= 0 then {} end
  return slurm.SUCCESS
end
function slurm_job_modify() return slurm.SUCCESS end
"""
_CHANGES = [
    "job.min_mem_per_node = 5000",
    "job.time_limit = 45",
    "job.features = 'el9'",
    "job.exc_nodes = 'wn01'",
    "job.comment = 'seen'",
]


def draw_usual_site(seed):
    """Nothing waits. It has the settings and limits of the small sites, and room for ten jobs of each VO and more."""
    return _Draw(seed).site


def draw_busy_usual_site(seed):
    """The VO's usual jobs run on further nodes, which are then drained."""
    site, choice = draw_busy_site(seed), random.Random(-seed).choice
    site.reference_job = {}
    extras = choice(["", "", "", "-Cel9", "-Lsolver"])
    site.usual_job = f"{choice(_SIZES[:9])} {choice(_MEMORY)} {choice(['', '-t20', '-t6:00:00', '-t1-0'])} {extras}"
    site.plugin = choice(["", PLUGIN.format(choice(_CHANGES))])
    site.settings = [line.replace(f"={QUEUE} Nodes=", f"={QUEUE} Nodes=first01,") for line in site.settings]
    first = nodes("first", 1, "CPUs=96 RealMemory=300000 Feature=el9 Weight=0", network=3)
    site.settings.insert(0, f"{first}Licenses=solver:{choice([13, 16, 40])}")
    for limit, raised in (("GrpJobs=6", "GrpJobs=17"), ("GrpJobs=12", "GrpJobs=23"), ("MaxJobs=5", "MaxJobs=16")):
        site.records = [line.replace(limit, raised) for line in site.records]
    return site


class _Draw(SiteDraw):
    def draw_cluster(self):
        super().draw_cluster()
        self.is_magnetic = False
        self.has_gpus = self.chance(0.4)
        settings = "GresTypes=gpu,scratch\nAccountingStorageTRES=gres/gpu,license/solver"
        self.site.settings += [settings, f"Licenses=solver:{self.random.randint(25, 70)}"]
        if self.chance(0.5):
            self.site.plugin = PLUGIN.format(self.random.choice(_CHANGES))

    def draw_nodes(self):
        for network, prefix in enumerate(["wn", "xl"], 1):
            cores, threads = self.random.choice([6, 8, 12, 16]), self.random.choice([1, 2])
            gpus = self.random.choice(["gpu:8", "gpu:a100:4,gpu:t4:4"] if prefix == "wn" else ["", "gpu:6"])
            scratch = f"scratch:{self.random.choice([100, 400])}"
            keys = [
                f"Sockets=2 CoresPerSocket={cores} ThreadsPerCore={threads}",
                f"RealMemory={self.random.choice([64000, 96000, 192000])}",
                f"Feature={'el9,intel' if prefix == 'wn' else self.random.choice(['el9,amd', 'el8,amd'])}",
                f"Gres={','.join(filter(None, [self.has_gpus and gpus, scratch]))}",
                self.sometimes(0.3, "Weight=5", "Weight=9"),
            ]
            number = self.random.randint(4, 6)
            self.site.settings.append(nodes(prefix, number, " ".join(keys), network).strip())
            self.node_names += [f"{prefix}{n + 1:02}" for n in range(number)]

    def draw_partitions(self):
        super().draw_partitions()
        self.site.settings = [line.replace("MaxCPUsPerNode=", "MaxCPUsPerNode=1") for line in self.site.settings]

    def draw_value(self, bounds):
        """Large enough for the usual jobs to start, mostly."""
        name, equals, number = str(super().draw_value(bounds)).rpartition("=")
        return f"{name}{equals}{int(number) * 8 + 11}"

    def draw_accounts(self):
        super().draw_accounts()
        qos, usual_qos = f"n{self.site.seed}", f"j{self.site.seed}"
        limit = self.random.choice(["GrpJobs=19", "MaxJobsPU=15", "GrpTRES=cpu=130", "GrpTRES=license/solver=14"])
        self.site.records = [line.replace("MinTRES", "MaxTRES") for line in self.site.records]
        self.site.records += [
            f"add qos {qos} {limit}",
            f"modify account where name=lhc set QOS={usual_qos},{qos}",
            f"add account pilots QOS={usual_qos},{qos} DefaultQOS={usual_qos} GrpJobs={self.random.randint(12, 40)}",
            f"add user {MEMBERS['atlas'][0]} Account=pilots",
        ]

    def draw_reference_job(self):
        for vo in ("atlas", "cms"):
            options = [self.random.choice(choices) for choices in (_SIZES, _MEMORY, _TIMES)]
            options += [
                self.sometimes(0.6 * self.has_gpus, "--gres=gpu:1", "--gpus=1", "--gres=gpu:a100:1"),
                self.sometimes(0.25, "-Cel9", "-Cel9&intel", "-Cintel|amd", "-Cel9&(intel|amd)", "-xwn02"),
                self.sometimes(0.15, "-Lsolver", "-Lsolver:2"),
                self.sometimes(0.25, f"--qos=n{self.site.seed}"),
                self.sometimes(0.2 * (vo == "atlas"), "-Apilots"),
            ]
            if "gpu" not in " ".join(options):
                options.append(self.sometimes(0.1, "--gres=scratch:20"))
            self.site.usual_jobs[vo] = " ".join(options)

"""Drawn HTCondor pools, for the judge."""

import random
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.support.htcondor import USERS, on_host, partitionable, static

_STARTS = [
    "false",
    f'TARGET.Owner == "{USERS["cms"]}"',
    f'Owner =!= "{USERS["atlas"]}"',
    f'!regexp("^{USERS["cms"][:2]}", TARGET.User)',
    "TARGET.RequestCpus >= 2",
    "RequestMemory <= 1024",
    "TARGET.RequestGPUs > 0",
    "isUndefined(RequestGPUs) && MY.TotalMemory > 0",
]
_RULES = [
    "MAX_JOBS_RUNNING = {most_running}",
    "JOB_DEFAULT_REQUESTMEMORY = 1500",
    "JOB_DEFAULT_REQUESTCPUS = 2",
    "MODIFY_REQUEST_EXPR_REQUESTMEMORY = quantize(RequestMemory, {{1024}})",
    "MODIFY_REQUEST_EXPR_REQUESTCPUS = quantize(RequestCpus, {{2}})",
    "CONSUMPTION_POLICY = true\nCONSUMPTION_MEMORY = quantize(target.RequestMemory, {{512}})",
]
_REFERENCE_JOBS = [{}, {}, {"cpus": 2}, {"memory_mb": 2000}, {"cpus": 3, "memory_mb": 700}, {"gpus": 1}]
# A draining node lets its jobs finish. A real node has HasJobDeferral from its starter.
_BUSY_SETTINGS = "MAXJOBRETIREMENTTIME = 86400\nHasJobDeferral = true\nSTARTD_ATTRS = HasJobDeferral\n"
_USUAL_REQUIREMENTS = [
    [],
    ['+Flavour = "long"'],
    ["requirements = TARGET.HasEL9"],
    ['+Avoid = "wn1.example.org"', "requirements = Machine != Avoid", '+Flavour = "short"'],
]
_PICKY_STARTS = [
    'TARGET.Flavour =?= "long"',
    'Flavour =!= "short" && NumJobStarts == 0',
    "PartitionableSlot =!= true || NumDynamicSlots < 3",
    'regexp("^group_own", TARGET.AccountingGroup ?: "")',
]
_TRANSFORM_RULES = [
    'SET Requirements ($(MY.Requirements)) && TARGET.Machine != "wn0.example.org"',
    "SET RequestDisk 2000000",
    'SET Flavour "long"',
    "SET RequestMemory ($(MY.RequestMemory)) + 100",
]
_TRANSFORM = """
JOB_TRANSFORM_NAMES = pilots
JOB_TRANSFORM_pilots @=end
REQUIREMENTS Owner == "{user}"
{rules}
@end
SUBMIT_REQUIREMENT_NAMES = small
SUBMIT_REQUIREMENT_small = (RequestGPUs ?: 0) < 5
"""
_GROUPS = """
GROUP_NAMES = group_own, group_own.prod, group_other
GROUP_QUOTA_group_own = {quota}
GROUP_QUOTA_group_own.prod = 2
GROUP_QUOTA_group_other = 2
GROUP_ACCEPT_SURPLUS = true
GROUP_ACCEPT_SURPLUS_group_own = {surplus}
CLAIM_PARTITIONABLE_LEFTOVERS = {leftovers}
"""
_QUEUES = {"condor": {}, "el9": {"slots": "HasEL9 =?= true", "jobs": "WantEL9 =?= true"}}


class Jobs(NamedTuple):
    vo: str
    lines: tuple[str, ...]  # of the submit file
    count: int
    schedd: str = "ce1"


@dataclass
class Site:
    startds: dict[str, str]
    settings: str
    reference_job: dict[str, int]
    vo: str  # which is judged
    earlier: list[Jobs]  # they get their chance to start
    keeps_backlog: bool = False  # those of `earlier` that do not start have waited for an hour
    schedds: tuple[str, ...] = ("ce1",)
    queues: dict[str, dict[str, str]] = field(default_factory=dict)
    queue: str = "condor"  # which is judged
    ceilings: dict[str, int] = field(default_factory=dict)  # by VO
    groups: dict[str, str] = field(default_factory=dict)  # the accounting group of a VO's jobs
    shut_out: str = ""  # a VO whose jobs the negotiator ignores, by a setting that only it has
    # What has happened since the last negotiation cycle.
    ended: float = 0  # this share of the running jobs
    fresh: list[Jobs] = field(default_factory=list)
    drained: str = ""
    by_defrag: bool = False
    usual: list[Jobs] = field(default_factory=list)  # the judged VO's, which start first; new jobs are like the last
    is_remembered: bool = False  # none of those runs any more


def idle_site(seed):
    """Few jobs run, and none waits."""
    chance = random.Random(seed)
    startds = {f"wn{number}": _small_startd(chance) for number in range(chance.randint(2, 3))}
    rules = "\n".join(chance.sample(_RULES, chance.randint(0, 2))).format(most_running=chance.randint(2, 5))
    job, vo = chance.choice(_REFERENCE_JOBS), chance.choice(["atlas", "cms"])
    earlier = Jobs("ops", (f"request_memory = {chance.choice([128, 1024, 2048])}",), chance.randint(1, 3))
    return _with_usual_job(Site(startds, rules, job, vo, [earlier]), seed)


def _small_startd(chance):
    memory = chance.choice([2048, 4096, 6016, 8192])
    if chance.random() < 0.3:
        slots = static(chance.randint(1, 3), memory, cpus_each=chance.choice([1, 2]))
    else:
        slots = partitionable(chance.randint(2, 6), memory, gpus=chance.choice([0, 0, 2]))
    return slots + (f"START = {chance.choice(_STARTS)}" if chance.random() < 0.4 else "")


def busy_site(seed):
    chance = random.Random(seed)
    startds = {f"wn{number}": _worker(chance, number) for number in range(chance.randint(3, 4))}
    rules = [*chance.sample(_RULES, chance.choice([0, 0, 1])), f"DB_LIMIT = {chance.randint(1, 3)}"]
    site = Site(
        startds,
        "\n".join([*rules, _BUSY_SETTINGS]).format(most_running=chance.randint(8, 14)),
        reference_job=chance.choice([{}, {"memory_mb": 2000}, {"memory_mb": 2000}, {"cpus": 2}, {"cpus": 4}]),
        vo=chance.choice(["atlas", "cms", "lhcb"]),
        earlier=[],
        keeps_backlog=True,
        schedds=("ce1", "ce2")[: chance.randint(1, 2)],
        ended=chance.choice([0, 0.2, 0.4, 0.6]),
    )
    if chance.random() < 0.5:
        site.queues, site.queue = _QUEUES, chance.choice(list(_QUEUES))
    if chance.random() < 0.25:
        site.groups = {"atlas": f"group_{USERS['atlas']}"}
        quota = chance.choice([f"_{{}} = {chance.randint(2, 8)}", "_DYNAMIC_{} = 0.22"]).format(site.groups["atlas"])
        site.settings += f"GROUP_NAMES = {site.groups['atlas']}\nGROUP_QUOTA{quota}\n"
    if chance.random() < 0.25:
        site.ceilings = {chance.choice(["cms", "ops"]): chance.randint(1, 6)}
    if (site.groups or site.ceilings) and chance.random() < 0.5:
        site.settings += "CLAIM_PARTITIONABLE_LEFTOVERS = false\n"
    if chance.random() < 0.3:
        site.drained, site.by_defrag = "wn0", chance.random() < 0.5
    site.earlier = [_pilots(chance, site) for _ in range(chance.randint(1, 3))]
    site.earlier += [_special_jobs(chance, site) for _ in range(chance.randint(1, 3))]
    site.fresh = [chance.choice([_pilots, _special_jobs])(chance, site) for _ in range(chance.choice([0, 1, 1, 2]))]
    if chance.random() < 0.08:
        site.shut_out = site.vo
        site.earlier.append(Jobs(site.vo, request_lines(site.reference_job), 1))
    return _with_usual_job(site, seed)


def _with_usual_job(site, seed):
    """Three sites in four get one, and a node on which all those jobs can run."""
    chance = random.Random(f"usual {seed}")
    if site.shut_out or chance.random() < 0.25:
        return site
    cpus, memory, count = chance.choice([1, 1, 2, 4]), chance.choice([900, 2000, 3000]), chance.randint(10, 12)
    gpus = int(chance.random() < 0.15)
    lines, rules = [f"request_cpus = {cpus}", *["request_gpus = 1"] * gpus], []
    if site.queue == "el9":
        lines += ["+WantEL9 = true", "requirements = HasEL9"]
    elif not site.queues:
        lines += chance.choice(_USUAL_REQUIREMENTS)
    running_cpus = count * (max(cpus, 2) if "quantize(RequestCpus" in site.settings else cpus)
    spare = chance.choice([0, 3, 8, 12])
    site.startds["big"] = partitionable(running_cpus + spare, count * 6144, gpus * (count + chance.randint(0, 4)))
    site.startds["big"] += "HasEL9 = true\nSTARTD_ATTRS = $(STARTD_ATTRS) HasEL9\n"
    if chance.random() < 0.4:
        site.startds["picky"] = partitionable(8, 16384) + f"START = {chance.choice(_PICKY_STARTS)}"

    if chance.random() < 0.3:
        each = chance.choice([1, 1, 2])
        site.settings += f"\nLICENCE_LIMIT = {count * each + chance.randint(0, 7)}\n"
        if chance.random() < 0.5:
            lines.append(f"concurrency_limits = licence:{each}")
        else:
            rules.append(f'SET ConcurrencyLimits "licence:{each}"')
        others = Jobs("ops", ("concurrency_limits = licence",), chance.randint(1, 2))
        (site.fresh if site.keeps_backlog and chance.random() < 0.5 else site.earlier).append(others)
    if not site.groups and chance.random() < 0.35:
        site.settings += _groups(chance, running_cpus)
        site.groups = {"ops": "group_other"}
        rules.append('EVALSET AccountingGroup strcat("group_own.prod.", Owner)')
    elif site.vo in site.groups:
        site.settings += f"GROUP_QUOTA_{site.groups[site.vo]} = {running_cpus + chance.randint(0, 8)}\n"
    rules += chance.sample(_TRANSFORM_RULES, chance.randint(1, 2))
    site.settings += _TRANSFORM.format(user=USERS[site.vo], rules="\n".join(rules))
    site.settings = re.sub(r"(?<=MAX_JOBS_RUNNING = )\d+", lambda most: str(int(most[0]) + count), site.settings)
    if site.vo in site.ceilings:
        site.ceilings[site.vo] += running_cpus

    sizes = [(memory + 1000, 1), (memory // 2, 3), (memory, count - 4)]  # nine in ten do not exceed the last
    request = chance.choice(["{}", "ifThenElse(MemoryUsage =!= undefined, MemoryUsage, {})"])
    site.usual = [Jobs(site.vo, (*lines, f"request_memory = {request.format(mb)}"), jobs) for mb, jobs in sizes]
    site.earlier = [jobs._replace(count=min(jobs.count, 2)) if jobs.vo == site.vo else jobs for jobs in site.earlier]
    site.is_remembered = chance.random() < 0.2
    return site


def _groups(chance, running_cpus):
    """The judged VO is in group_own.prod. Quotas that add up to more than the pool would be scaled down."""
    accepts_surplus = chance.random() < 0.6
    quota = running_cpus // 2 if accepts_surplus else running_cpus + chance.randint(0, 6)
    return _GROUPS.format(quota=quota, surplus=accepts_surplus, leftovers=chance.random() < 0.5)


def request_lines(job):
    keys = {"cpus": "request_cpus", "memory_mb": "request_memory", "gpus": "request_gpus"}
    return tuple(f"{keys[key]} = {amount}" for key, amount in job.items())


def _worker(chance, number):
    if number and chance.random() < 0.2:
        slots = static(chance.randint(2, 4), 12288, cpus_each=chance.choice([1, 2]))
    else:
        cpus = chance.choice([6, 8, 12])
        slots = partitionable(cpus, cpus * chance.choice([2048, 2048, 3072]), gpus=chance.choice([0, 0, 0, 2]))
    if number == 1 or chance.random() < 0.4:
        slots += "HasEL9 = true\nSTARTD_ATTRS = $(STARTD_ATTRS) HasEL9\n"
    return slots + (f"START = {chance.choice(_STARTS[1:])}" if number and chance.random() < 0.2 else "")


def _pilots(chance, site):
    cpus = chance.choice([1, 1, 2, 4, 4, 8])
    lines = (f"request_cpus = {cpus}", f"request_memory = {cpus * chance.choice([1000, 2000, 2000, 3000])}")
    if chance.random() < 0.25:
        lines += ("+WantEL9 = true", "requirements = HasEL9")
    return Jobs(chance.choice(list(USERS)), lines, chance.choice([1, 2, 3, 4, 6, 8]), chance.choice(site.schedds))


def _special_jobs(chance, site):
    kinds = [
        ('requirements = OpSysAndVer == "SL6"',),
        ("requirements = TARGET.HasMatlab",),
        (on_host(chance.choice(list(site.startds))), "request_cpus = 2"),
        ("hold = true",),
        ("deferral_time = time() + 86400",),
        ("concurrency_limits = db",),
        ("concurrency_limits = db", "request_cpus = 2"),
        ("request_gpus = 1", "request_memory = 4000"),
        ("request_memory = 200000",),
        ("request_cpus = 4", "max_idle = 1"),
        ("request_cpus = ifThenElse(isUndefined(TotalCpus), 1, int(TotalCpus) / 2)",),
    ]
    return Jobs(chance.choice(list(USERS)), chance.choice(kinds), chance.randint(2, 5), chance.choice(site.schedds))

"""Random OpenPBS sites for the judge. A seed always gives the same site."""

import random
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from tests.support.openpbs import HOSTS, LICENCE, MEMBERS, NODE_RESOURCES

VOS = ("atlas", "cms", "lhcb")
_RESOURCES = f'resources: "ncpus, mem, arch, host, vnode, aoe, eoe, {", ".join(NODE_RESOURCES)}, {LICENCE}"'
_MOST_HOSTS = 6


class Job(NamedTuple):
    user: str
    options: tuple[str, ...]


@dataclass
class Site:
    seed: int
    hosts: list[tuple[int, int]]  # CPUs and gigabytes
    queues: list[str]
    queue: str  # the one that is judged
    vo: str
    sched_config: list[str] = field(default_factory=lambda: [_RESOURCES])
    settings: list[str] = field(default_factory=list)  # for qmgr
    hook: str = "import pbs\npbs.event().accept()\n"
    pilots: list[Job] = field(default_factory=list)  # the VOs' usual jobs, which come first
    usual: tuple[str, ...] = ()  # the options of the judged VO's, besides the queue
    jobs: list[Job] = field(default_factory=list)  # most of them start
    backlog: list[Job] = field(default_factory=list)
    ending: float = 0  # the share of the running jobs that end once the backlog is there
    urgent: list[Job] = field(default_factory=list)  # they come after that, and suspend others or go first
    # What happens after the scheduler's last cycle
    late_settings: list[str] = field(default_factory=list)
    late_jobs: list[Job] = field(default_factory=list)
    late_ending: float = 0
    late_hold: Optional[int] = None  # which of the waiting jobs is put on hold


def draw_site(seed, busy=True, hosts=None, taken=0):
    """`hosts` has the CPUs of each, in place of those that the seed gives. Pilots will take `taken` CPUs."""
    draw = random.Random(seed)
    sizes = draw.choice([[8], [16], [8, 16], [8, 12, 16]])
    cpus = [draw.choice(sizes) for _ in range(draw.randint(3, _MOST_HOSTS))]
    cpus = hosts or cpus
    queues = ["grid", *draw.sample(["short", "mcore", "prod", "mpi"], draw.randint(1, 3))]
    judged = draw.choice(["grid", *(name for name in queues if name != "mpi")])
    site = Site(seed, [(each, each * draw.choice([2, 2, 4])) for each in cpus], queues, judged, draw.choice(VOS))
    _draw_queues(site, draw)
    _draw_limits(site, draw)
    _draw_policy(site, draw)
    load = (draw.uniform(0.55, 1) if busy else draw.uniform(0, 0.6)) - taken / sum(cpus)
    while load > 0:
        job, size = _job(site, draw, is_running=True)
        site.jobs.append(job)
        load -= size / sum(cpus)
    if busy and draw.random() < 0.92:
        _draw_backlog(site, draw)
        _draw_late_changes(site, draw)
    return site


def _draw_queues(site, draw):
    hours = {"grid": draw.choice([12, 24, 48]), "short": 1, "mcore": 24, "prod": 24, "mpi": 12}
    memory = draw.random() < 0.5
    for name in site.queues:
        settings = ["queue_type=Execution", "enabled=True", "started=True"]
        settings.append(f"resources_default.walltime={hours[name]}:00:00")
        settings.append(f"Priority={0 if name == 'grid' else draw.choice([0, 0, 50, 100, -10])}")
        if name == "mcore":
            settings.append("resources_default.ncpus=8")
        if memory:
            settings.append(f"default_chunk.mem={16 if name == 'mcore' else 2}gb")
        site.settings.append(f"create queue {name} {','.join(settings)}")
    hosts = HOSTS[: len(site.hosts)]
    layout = draw.choice(["shared", "shared", "overlapping", "overlapping", "own"])
    if layout == "own":
        site.settings += [f"set node {host} queue={site.queues[-1]}" for host in hosts[len(hosts) // 2 + 1 :]]
    elif layout == "overlapping":
        for name in site.queues:
            site.settings.append(f"set queue {name} default_chunk.Qlist={name}")
            for host in draw.sample(hosts, draw.randint(2, len(hosts))):
                site.settings.append(f"set node {host} resources_available.Qlist+={name}")


def _draw_limits(site, draw):
    for chance, holder, limit in (
        (0.25, f"queue {draw.choice(site.queues)}", f"max_run+='[u:PBS_GENERIC={draw.randint(2, 6)}]'"),
        (0.15, f"queue {draw.choice(site.queues)}", f"max_run+='[o:PBS_ALL={draw.randint(4, 20)}]'"),
        (0.2, "server", f"max_run_res.ncpus+='[g:{draw.choice(VOS)}={draw.randint(10, 30)}]'"),
    ):
        if draw.random() < chance:
            site.settings.append(f"set {holder} {limit}")


def _draw_policy(site, draw):
    policy = draw.choices(["stock", "backfill", "no backfill", "none in one queue"], [30, 50, 8, 12])[0]
    if policy != "stock":
        site.sched_config.append("strict_ordering: True ALL")
    if policy == "no backfill":
        site.settings.append("set server backfill_depth=0")
    elif depth := draw.choice([None, None, 2, 5, 20]):
        site.settings.append(f"set server backfill_depth={depth}")
    if policy == "none in one queue":
        site.settings.append(f"set queue {draw.choice(site.queues)} backfill_depth=0")
    elif policy == "backfill" and draw.random() < 0.2:
        site.settings.append(f"set queue {draw.choice(site.queues)} backfill_depth={draw.randint(1, 3)}")
    order = draw.choices(["stock", "one list", "fair share", "widest first", "round robin"], [55, 15, 15, 10, 5])[0]
    site.sched_config += {
        "stock": [],
        "one list": ["by_queue: False ALL"],
        "fair share": ["by_queue: False ALL", "fair_share: True ALL", "unknown_shares: 10"],
        "widest first": ['job_sort_key: "ncpus HIGH" ALL'],
        "round robin": ["round_robin: True ALL"],
    }[order]
    if draw.random() < 0.2:
        site.sched_config.append('node_sort_key: "ncpus HIGH unused" ALL')


def _job(site, draw, is_running=False, queue=None):
    """With its CPUs. A running job asks for the time that it would have left at a real site."""
    queue = queue or draw.choice(site.queues)
    user = draw.choice(MEMBERS["local" if queue == "mpi" else draw.choice(VOS)])
    chunks, cpus = 1, 8 if queue == "mcore" else draw.choice([1, 1, 1, 2, 4] if is_running else [1, 2, 4, 8, 8, 8])
    options = [f"-q{queue}"]
    if queue == "mpi":
        chunks, cpus = draw.randint(1 if is_running else 2, 3), draw.choice([2, 4] if is_running else [4, 8, 8])
        options += draw.choice([[], [], ["-lplace=scatter"], [] if is_running else ["-lplace=scatter:excl"]])
    memory = f":mem={cpus * draw.choice([1, 2, 3])}gb" if draw.random() < 0.3 else ""
    options.append(f"-lselect={chunks}:ncpus={cpus}{memory}")
    if is_running or draw.random() < 0.5:
        options.append(f"-lwalltime={draw.randint(10, 55 if queue == 'short' else 1800)}:00")
    return Job(user, tuple(options)), chunks * cpus


def _draw_backlog(site, draw):
    for _ in range(draw.randint(1, 5)):
        job, _ = _job(site, draw)
        form = draw.choices(["several", "array", "held", "deferred"], [65, 20, 10, 5])[0]
        more = {"array": [f"-J1-{draw.randint(2, 12)}"], "held": ["-h"], "deferred": ["-a203601010000"]}.get(form, [])
        site.backlog += [job._replace(options=(*job.options, *more))] * (1 if form == "array" else draw.randint(1, 6))
    site.ending = draw.choice([0, 0.1, 0.2, 0.3])
    if draw.random() < 0.2:
        site.settings.append("create queue express queue_type=Execution,enabled=True,started=True,Priority=200")
        select = f"-lselect=1:ncpus={draw.choice([2, 4, 6])}:host={draw.choice(HOSTS[:2])}"
        site.urgent += [Job("ops001", ("-qexpress", select, "-lwalltime=2:00:00"))] * draw.randint(1, 2)
    if draw.random() < 0.25:
        site.urgent.append(_job(site, draw)[0])


def _draw_late_changes(site, draw):
    change = draw.choices(["none", "node", "jobs come", "jobs end", "queue stops", "hold"], [55, 12, 10, 10, 7, 6])[0]
    others = [name for name in site.queues if name != site.queue]
    if change == "node":
        host = draw.choice(HOSTS[: len(site.hosts)])
        site.settings.append(f"set node {host} state=offline")
        site.late_settings.append(f"set node {host} state-=offline")
    elif change == "jobs come":
        site.late_jobs += [_job(site, draw)[0]] * draw.randint(1, 4)
    elif change == "jobs end":
        site.late_ending = 0.2
    elif change == "queue stops":
        site.late_settings.append(f"set queue {draw.choice(others)} started=False")
    elif change == "hold":
        site.late_hold = draw.randint(0, 1)

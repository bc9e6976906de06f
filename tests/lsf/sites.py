"""Small LSF sites, drawn at random for the judge."""

import random
from dataclasses import dataclass, field

from tests.lsf.live import MEMBERS
from tests.lsf.usual_jobs import ONE_HOST, draw_usual_job


@dataclass
class DrawnSite:
    seed: int
    is_idle: bool
    hosts: dict = field(default_factory=dict)  # with their slots
    with_ssd: list = field(default_factory=list)
    with_el9: list = field(default_factory=list)  # as the value of the resource `os`
    gpus: dict = field(default_factory=dict)  # by host
    licences: int = 0
    accept_interval: int = 0  # in cycles
    queues: dict = field(default_factory=dict)  # with their settings
    user_slots: dict = field(default_factory=dict)  # MAX_JOBS of users and groups
    fails_for_vo: bool = False  # the judged queue's PRE_EXEC fails for the judged VO, which no command shows
    usual_jobs: dict = field(default_factory=dict)  # by VO, in the judged queue; they start before all others
    # Each job is its user and bsub's options. There is a cycle after the first jobs, and another after the backlog.
    first_jobs: list = field(default_factory=list)
    backlog: list = field(default_factory=list)
    # What happens after the last cycle, just before the site is published.
    share_that_ends: float = 0
    new_jobs: list = field(default_factory=list)
    closed_hosts: list = field(default_factory=list)
    queue: str = "grid"
    vo: str = "atlas"
    reference_job: dict = field(default_factory=dict)

    @property
    def has_accept_interval(self):
        return any(queue.get("JOB_ACCEPT_INTERVAL", self.accept_interval) for queue in self.queues.values())


def draw_site(seed, idle=False):
    """On an idle site, jobs run but none waits."""
    dice = random.Random(seed)
    site = DrawnSite(seed, idle, licences=dice.randint(4, 12))
    site.hosts = {f"wn0{number}": dice.choice([4, 8, 8, 12, 16]) for number in range(1, dice.randint(3, 5) + 1)}
    site.with_ssd = dice.sample(list(site.hosts), dice.randint(1, 2))
    site.accept_interval = dice.choice([0, 0, 0, 0, 0, 1])
    _draw_queues(dice, site)
    if dice.random() < 0.3:
        site.user_slots[dice.choice(["default", "cms001", "cmsgrp", "atlasgrp"])] = dice.randint(4, 16)
    if dice.random() < 0.15:
        site.closed_hosts = [dice.choice(list(site.hosts))]
    site.queue = dice.choice(["grid", "grid", *site.queues, *({"short"} & site.queues.keys())])
    site.vo = dice.choice(["atlas", "atlas", "cms"])
    site.reference_job = dice.choice([{}, {}, {}, {}, {"cpus": 2}, {"cpus": 4}, {"memory_mb": 3000}])

    slots = sum(site.hosts.values())
    if dice.random() < 0.75:
        _draw_usual_jobs(dice, site)
    site.first_jobs = _draw_jobs(dice, site, slots * dice.uniform(*(0, 0.6) if idle else (0.4, 0.9)))
    if idle:
        return site
    if dice.random() < 0.85:
        site.backlog = _draw_backlog(dice, site)
    site.share_that_ends = dice.choice([0, 0.2, 0.4, 0.6])
    if dice.random() < 0.6 or not site.backlog:
        site.new_jobs = _draw_jobs(dice, site, slots * dice.uniform(0.05, 0.35))
    if dice.random() < 0.06 and site.vo not in site.usual_jobs:
        _break_for_vo(site)
    return site


def _draw_usual_jobs(dice, site):
    site.reference_job = {}
    vos = dice.choice([[site.vo]] * 5 + [[site.vo, "lhcb"], ["lhcb"]])
    site.usual_jobs = {vo: draw_usual_job(dice, site, site.queue) for vo in vos}
    for name in site.user_slots:
        site.user_slots[name] += max(job.running * job.slots for job in site.usual_jobs.values())


def _break_for_vo(site):
    """The VO has noticed: one of its ordinary jobs has been waiting since the first cycle."""
    site.fails_for_vo = True
    site.queues[site.queue]["PRE_EXEC"] = f"test $(id -gn) != {site.vo}"
    site.first_jobs.insert(0, (MEMBERS[site.vo][0], ["-q", site.queue]))


def _draw_queues(dice, site):
    site.queues["grid"] = {"PRIORITY": 40, "RUNLIMIT": 2880}
    if dice.random() < 0.7:
        site.queues["prod"] = {"PRIORITY": dice.choice([20, 40, 60, 60]), "RUNLIMIT": 1440}
    if dice.random() < 0.5:
        site.queues["wide"] = {"PRIORITY": dice.choice([30, 70, 70]), "SLOT_RESERVE": "MAX_RESERVE_TIME[1000]"}
    if dice.random() < (0.8 if "wide" in site.queues else 0.2):
        site.queues["short"] = {"PRIORITY": dice.choice([10, 10, 50, 80]), "RUNLIMIT": 30, "BACKFILL": "Y"}
    for name, queue in site.queues.items():
        if dice.random() < 0.3:
            queue["HOSTS"] = " ".join(sorted(dice.sample(list(site.hosts), dice.randint(2, len(site.hosts)))))
        if dice.random() < 0.3:
            queue[dice.choice(["QJOB_LIMIT", "UJOB_LIMIT", "HJOB_LIMIT"])] = dice.choice([4, 6, 8, 12, 20])
        if dice.random() < 0.25:
            queue["RES_REQ"] = dice.choice([ONE_HOST, ONE_HOST, "rusage[mem=4000]", "rusage[lic=1]", "select[ssd]"])
        if name != "wide" and dice.random() < 0.15:
            queue["FAIRSHARE"] = "USER_SHARES[[default,1]]"
        if name == "prod" and dice.random() < 0.3:
            queue["EXCLUSIVE"] = "Y"
        if dice.random() < 0.04:
            queue["JOB_ACCEPT_INTERVAL"] = 1 - site.accept_interval


def _draw_jobs(dice, site, slots):
    """Of mixed sizes, with about that many slots."""
    jobs = []
    while slots > 0:
        queue = dice.choice(["grid", *site.queues])
        size, tasks = dice.choice([1, 1, 1, 1, 2, 4, 8]), dice.choice([1, 1, 1, 3])
        options = ["-q", queue, "-n", str(size), *_draw_needs(dice, site, queue, size)]
        if queue != "short" and dice.random() < 0.8:
            options += ["-W", str(dice.choice([15, 120, 300, 600, 1200]))]
        if tasks > 1:
            options += ["-J", f"pilot[1-{tasks}]"]
        jobs.append((_draw_user(dice), options))
        slots -= size * tasks
    return jobs


def _draw_needs(dice, site, queue, size):
    needs = [ONE_HOST] if size > 1 and dice.random() < 0.7 else []
    if dice.random() < 0.25:
        needs.append(dice.choice(["rusage[mem=1000]", "rusage[mem=3500]", "rusage[lic=1]", "select[ssd]"]))
    options = ["-R", " ".join(sorted(needs))] if needs else []
    if dice.random() < 0.07:
        options += ["-m", dice.choice(list(site.hosts))]
    if "EXCLUSIVE" in site.queues[queue] and dice.random() < 0.3:
        options.append("-x")
    return options


def _draw_backlog(dice, site):
    slots, jobs = sum(site.hosts.values()), []
    if "wide" in site.queues:
        for _ in range(dice.randint(1, 2)):
            shape = dice.choice([[], [], ["-R", ONE_HOST], ["-R", "span[ptile=4]"]])
            size = 8 if ONE_HOST in shape else 4 * dice.randint(2, max(slots // 5, 2))
            jobs.append((_draw_user(dice), ["-q", "wide", "-n", str(size), "-W", "600", *shape]))
    for _ in range(dice.randint(1, 3)):
        many = ["-q", dice.choice(list(site.queues)), "-J", f"pilot[1-{dice.randint(2, 12)}]"]
        kinds = [
            [*many, "-n", "8", "-R", ONE_HOST],
            [*many, "-n", "8", "-R", ONE_HOST],
            [*many, "-n", "4", "-R", ONE_HOST],
            many,
            [*many[:3], "throttled[1-20]%2"],
            [*many, *dice.choice([["-H"], ["-w", "done(1)"], ["-R", "select[maxmem>900000]"]])],
        ]
        jobs.append((_draw_user(dice), dice.choice(kinds)))
    return jobs + _draw_jobs(dice, site, slots * dice.choice([0, 0, 0.2, 0.6]))


def _draw_user(dice):
    return dice.choice(MEMBERS[dice.choice(["atlas", "cms", "cms", "lhcb"])])

"""Random OpenPBS sites on which the VOs run real jobs, and a hook changes those. A seed always gives the same site."""

import random
from dataclasses import dataclass, field

from tests.pbs.sites import VOS, Job, draw_site
from tests.support.openpbs import HOSTS, LICENCE, MEMBERS

SUBMITTED_AS, NAME = "new", "pilot"  # the hook renames each such job, which shows that it has run
_SHARE_WITHOUT = 0.2
_HOOK = """import pbs
event = pbs.event()
job, changes = event.job, {changes!r}
if str(job.Job_Name) == {submitted_as!r}:
    for resource, value in changes[event.requestor[:-3]].items():
        if resource == "in each chunk":
            chunks = str(job.Resource_List["select"]).split("+")
            job.Resource_List["select"] = pbs.select("+".join(chunk + value for chunk in chunks))
        elif resource == "project":
            job.project = value
        else:
            job.Resource_List[resource] = pbs.place(value) if resource == "place" else value
    job.Job_Name = {name!r}
event.accept()
"""


@dataclass
class _Pilot:
    chunks: list[tuple[int, int]]  # their number, and the CPUs of each
    megabytes_per_cpu: int  # 0 leaves it to the queue
    minutes: int  # likewise
    asked: dict = field(default_factory=dict)  # its further wishes
    by_hook: dict = field(default_factory=dict)

    @property
    def cpus(self):
        return sum(number * cpus for number, cpus in self.chunks)

    @property
    def wishes(self):
        return {**self.asked, **self.by_hook}

    def options(self, scale=1):
        """`scale` changes its memory and wall time."""
        asked = dict(self.asked)
        more, project = asked.pop("in each chunk", ""), asked.pop("project", "")
        memory = round(self.megabytes_per_cpu * scale)
        chunks = (f"{n}:ncpus={cpus}{f':mem={cpus * memory}mb' if memory else ''}{more}" for n, cpus in self.chunks)
        asked["select"] = "+".join(chunks)
        if self.minutes:
            asked["walltime"] = f"{round(self.minutes * scale)}:00"
        return (
            f"-N{SUBMITTED_AS}",
            *(f"-l{name}={value}" for name, value in asked.items()),
            *([f"-P{project}"] if project else []),
        )


def draw_site_with_pilots(seed, busy):
    draw = random.Random(f"pilots {seed}")
    if draw.random() < _SHARE_WITHOUT:
        return draw_site(seed, busy)
    own, other = _pilot(draw, is_judged=True), _pilot(draw, is_judged=False)
    if "excl" in own.wishes.get("place", ""):
        hosts = [draw.choice([4, 4, 8]) for _ in HOSTS]
    else:
        hosts = [max(own.cpus, 2) * draw.choice([4, 6, 8]) + draw.choice([0, 0, 2]) for _ in range(draw.randint(5, 6))]
    numbers = draw.randint(10, 13), draw.choice([0, 3, 10, 12])
    is_exclusive = len(hosts) == len(HOSTS)
    taken = numbers[0] * (6 if is_exclusive else own.cpus) + numbers[1] * other.cpus
    site = draw_site(seed, busy, hosts, 1.3 * taken)  # they use more than their share of the memory
    if is_exclusive:  # ten jobs need most of the hosts
        site.settings = [each for each in site.settings if "Qlist" not in each and " queue=" not in each]
    other_vo = draw.choice([vo for vo in VOS if vo != site.vo])
    _keep_other_jobs_out(site, other_vo)
    _offer_resources(site, draw, own)
    other_queue = draw.choice(site.queues)
    if draw.random() < 0.2:
        _add_route(site)
    site.hook = _HOOK.format(
        submitted_as=SUBMITTED_AS, name=NAME, changes={site.vo: own.by_hook, other_vo: other.by_hook}
    )
    site.usual = own.options()
    for vo, queue, pilot, number in (
        (site.vo, site.queue, own, numbers[0]),
        (other_vo, other_queue, other, numbers[1]),
    ):
        scales = [1.25, 0.5, 0.8, *[1] * 10][:number]
        site.pilots += [Job(MEMBERS[vo][n % 3], (f"-q{queue}", *pilot.options(each))) for n, each in enumerate(scales)]
        if busy:
            more = [Job(draw.choice(MEMBERS[vo]), (f"-q{queue}", *pilot.options()))] * draw.randint(1, 4)
            draw.choice([[], [], site.backlog, site.late_jobs]).extend(more)
    return site


def _pilot(draw, is_judged):
    shapes = {
        "one": ([(1, draw.choice([1, 1, 2, 4, 8] if is_judged else [1, 2]))], None),
        "free": ([(draw.randint(2, 3), draw.choice([1, 2]))], "free"),
        "scatter": ([(2, draw.choice([1, 2]))], "scatter"),
        "pack": (draw.choice([[(2, 2)], [(1, 2), (2, 1)]]), "pack"),
        "mixed": ([(1, 2), (1, 1)], None),
        "excl": ([(draw.choice([1, 2]), 2)], "excl"),
    }
    chunks, place = shapes[draw.choices(list(shapes), [55, 10, 10, 8, 5, 12 if is_judged else 0])[0]]
    pilot = _Pilot(chunks, draw.choice([0, 1000, 2000, 2500, 3000]), draw.choice([0, 30, 45, 600, 1400]))
    in_chunks = [":ngpus=1", ":scratch=10gb", ":ib=True", ":ib=False", ":os=el9", ":mpiprocs=1"]
    more = "".join(
        draw.sample(in_chunks[:3] + in_chunks[4:], draw.choice([0, 0, 1, 1, 2])) or draw.choice([[], in_chunks[3:4]])
    )
    if not pilot.megabytes_per_cpu and draw.random() < 0.5:
        more += f":mem={draw.choice([3, 5])}gb"
    wishes = {
        "place": place,
        "in each chunk": more,
        LICENCE: draw.choice([0, 0, 0, 1, 2]),
        "project": draw.choice(["", "", "higgs", "typed"]),
    }
    for name, value in wishes.items():
        if value:
            draw.choice([pilot.asked, pilot.by_hook])[name] = value
    return pilot


def _keep_other_jobs_out(site, other_vo):
    """Of the judged queue, if they are the judged VO's. They could outnumber its pilots."""
    for jobs in (site.jobs, site.backlog, site.urgent, site.late_jobs):
        for position, job in enumerate(jobs):
            if job.user in MEMBERS[site.vo] and job.options[0] == f"-q{site.queue}":
                jobs[position] = job._replace(user=other_vo + job.user[-3:])


def _offer_resources(site, draw, pilot):
    """Mostly enough for a dozen of the judged VO's jobs, and a few more."""
    chunks = sum(number for number, _ in pilot.chunks)
    for host in HOSTS[: len(site.hosts)]:
        offers = {"ngpus": chunks * draw.randint(3, 6), "scratch": f"{chunks * draw.randint(35, 70)}gb"}
        offers["os"] = draw.choices(["el9", "el7"], [85, 15])[0]
        offers["ib"] = (draw.random() < 0.85) != ("ib=False" in pilot.wishes.get("in each chunk", ""))
        site.settings += [f"set node {host} resources_available.{name}={value}" for name, value in offers.items()]
    licences = max(pilot.wishes.get(LICENCE, 0), 1) * draw.randint(14, 30)
    site.settings.append(
        f"set {draw.choice(['server', 'server', f'queue {site.queue}'])} resources_available.{LICENCE}={licences}"
    )
    if draw.random() < 0.5:
        holder, project = draw.choice(["server", f"queue {site.queue}"]), draw.choice(["higgs", "PBS_GENERIC"])
        setting, each = draw.choice([("max_run", 1), ("max_run_res.ncpus", pilot.cpus)])
        site.settings.append(f"set {holder} {setting}+='[p:{project}={each * draw.randint(14, 26)}]'")


def _add_route(site):
    """Its first destination takes only jobs of up to 40 minutes, and those that name no time."""
    switches = "enabled=True,started=True"
    site.settings += [
        f"create queue brief queue_type=Execution,{switches},resources_max.walltime=40:00,from_route_only=True",
        f"create queue entry queue_type=Route,{switches},route_destinations='brief,{site.queue}'",
    ]
    site.queue = "entry"

"""A site of real shape: 20,000 users in 2,000 accounts, 20 partitions, 5 VOs, 5,000 nodes, 100,000 different jobs"""

import sys

from benchmarks.large_site import LargeSite, Limits, Shape
from benchmarks.measure import medians, once, provider, show, with_peak

BARE_LOOP = """import sys
for name in sys.argv[1:]:
    for line in open(name):
        line.split("|" if "|" in line else None)
"""
WITH_USER_FILES = 'mount --bind "$1" /etc/passwd && mount --bind "$2" /etc/group && shift 2 && exec "$@"'
OTHER_LIMITS = {
    "CPUs of each user": Limits(user=lambda chance: [{"GrpTRES": f"cpu={chance.randint(8, 500)}"}]),
    "wall time of each user, 47 values": Limits(user=lambda chance: [{"MaxWall": f"{chance.randint(1, 47)}:00:00"}]),
    "jobs of each user in three partitions": Limits(
        user=lambda chance: [{"Partition": part, "MaxJobs": chance.randint(2, 100)} for part in ("", "q1", "q2", "q3")]
    ),
    "nodes of each account": Limits(account=lambda chance: {"GrpTRES": f"node={chance.randint(5, 100)}"}),
    "wall time of each account, all different": Limits(account=lambda chance: {"MaxWall": chance.randint(60, 10**5)}),
}
OTHER_BACKLOGS = {
    "a backlog in every partition": Shape(with_backlog=1),
    "30 new jobs that fit": Shape(new_jobs=50),
    "300 new jobs that fit": Shape(new_jobs=500),
}


def _bare_loop(site):
    return once([sys.executable, "-c", BARE_LOOP, *site.files])


def _commands(folder):
    site = LargeSite(folder / "whole", Shape())
    commands = {name: site.arguments(name) for name in ("ldif", "init", "report")}
    commands["report --format html"] = (*commands["report"], "--format", "html")
    commands["report --format json"] = (*commands["report"], "--format", "json")
    runs = {name: lambda each=arguments: once(provider(*each)) for name, arguments in commands.items()}
    costs = medians(7, bare=lambda: _bare_loop(site), **runs)
    show("a loop that only splits the files", costs["bare"])
    for name, arguments in commands.items():
        ratio = costs[name].cpu_seconds / costs["bare"].cpu_seconds
        show(name, costs[name], f"{ratio:.1f} x the loop's CPU, {with_peak(folder, *arguments)[1]:.0f} MB")


def _look_ups(folder):
    site = LargeSite(folder / "look-ups", Shape())
    files, ldif = site.without_recorded_people(), provider(*site.arguments("ldif"))
    # Only that one process sees the files in place of the machine's.
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c", WITH_USER_FILES, "sh", *files]
    runs = {
        "ldif, users in /etc/passwd": lambda: once([*private, *ldif]),
        "ldif, users unknown to the machine": lambda: once(ldif),
    }
    costs = medians(7, bare=lambda: _bare_loop(site), **runs)
    for name in runs:
        show(name, costs[name], f"{costs[name].cpu_seconds / costs['bare'].cpu_seconds:.1f} x the loop's CPU")


def _other_sites(folder):
    sites = {name: (Shape(), limits) for name, limits in OTHER_LIMITS.items()}
    sites.update({name: (shape, Limits()) for name, shape in OTHER_BACKLOGS.items()})
    for number, (name, (shape, limits)) in enumerate(sites.items()):
        site = LargeSite(folder / f"other{number}", shape, limits)
        bare = medians(3, bare=lambda site=site: _bare_loop(site))["bare"]
        cost, peak = with_peak(folder, *site.arguments("ldif"))
        show(name, cost, f"{cost.cpu_seconds / bare.cpu_seconds:.1f} x the loop's CPU, {peak:.0f} MB")


def run(folder):
    _commands(folder)
    _look_ups(folder)
    _other_sites(folder)

"""OpenPBS, Torque and LSF sites of real shape: 5,000 users, 20 queues, 5 VOs, 5,000 nodes, 100,000 different jobs"""

import shutil
import sys

from benchmarks.large_lsf import LsfSite
from benchmarks.large_pbs import AllKindsOfLimit, OpenPbsSite, TorqueSite, UserLimitsOnQueues, UserLimitsOnServer
from benchmarks.measure import ldif_of, medians, once, show, show_growth, with_peak
from benchmarks.workload import Shape

SITES = {"OpenPBS": OpenPbsSite, "Torque": TorqueSite, "LSF": LsfSite}
BARE_LOOP = """import sys
for name in sys.argv[1:]:
    for line in open(name):
        line.split()
"""
TENTH = Shape(users=500, nodes=500, jobs=10_000)
MANY_QUEUES = TENTH._replace(users=5_000, queues=200)
USER_LIMITS = {
    "on the server": UserLimitsOnServer,
    "on queues": UserLimitsOnQueues,
    "of all kinds, routed": AllKindsOfLimit,
}


def _commands(name, site, folder):
    bare = medians(3, bare=lambda: once([sys.executable, "-c", BARE_LOOP, *site.files]))["bare"]
    show(f"{name}: a loop that only splits the files", bare)
    for command in ("ldif", "init", "report"):
        cost, peak = with_peak(folder, *site.arguments(command))
        show(command, cost, f"{cost.cpu_seconds / bare.cpu_seconds:.1f} x the loop's CPU, {peak:.0f} MB")


def _growth(make_site, folder, parts=("users", "nodes", "jobs", "queues", "vos")):
    base = cost, peak = ldif_of(make_site(folder / "tenth", TENTH))
    show("a tenth of the users, nodes and jobs", cost, f"{peak:.0f} MB")
    for part in parts:
        shape = TENTH._replace(**{part: 10 * getattr(TENTH, part)})
        show_growth(f"ten times the {part}", base, ldif_of(make_site(folder / part, shape)))


def _openpbs_limits(folder):
    print("OpenPBS: 5,000 users with limits of their own, 200 queues, 500 nodes, 10,000 jobs")
    for label, make_site in USER_LIMITS.items():
        cost, peak = ldif_of(make_site(folder / "queues", MANY_QUEUES))
        show(f"limits {label}", cost, f"{peak:.0f} MB")
    print("OpenPBS: limits of all kinds for each user and each group")
    _growth(AllKindsOfLimit, folder, ("users", "queues"))
    few, many = (ldif_of(AllKindsOfLimit(folder / "groups", TENTH, groups)) for groups in (50, 500))
    show_growth("500 groups, against 50", few, many)


def run(folder):
    for name, make_site in SITES.items():
        _commands(name, make_site(folder / name / "whole", Shape()), folder)
        cost, peak = ldif_of(make_site(folder / name / "backlog", Shape(has_backlog=True)))
        show("ldif, with a backlog", cost, f"{peak:.0f} MB")
        if name != "LSF":  # it has a benchmark of its own
            _growth(make_site, folder / name)
        shutil.rmtree(folder / name)
    _openpbs_limits(folder)

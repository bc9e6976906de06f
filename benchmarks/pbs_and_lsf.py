"""OpenPBS, Torque and LSF sites of real shape: 5,000 users, 20 queues, 5 VOs, 5,000 nodes, 100,000 different jobs"""

import shutil
import sys

from benchmarks.large_lsf import LsfSite
from benchmarks.large_pbs import OpenPbsSite, TorqueSite
from benchmarks.measure import medians, once, provider, show, with_peak
from benchmarks.workload import Shape

SITES = {"OpenPBS": OpenPbsSite, "Torque": TorqueSite, "LSF": LsfSite}
BARE_LOOP = """import sys
for name in sys.argv[1:]:
    for line in open(name):
        line.split()
"""
TENTH = Shape(users=500, nodes=500, jobs=10_000)


def _commands(name, site, folder):
    bare = medians(3, bare=lambda: once([sys.executable, "-c", BARE_LOOP, *site.files]))["bare"]
    show(f"{name}: a loop that only splits the files", bare)
    for command in ("ldif", "init", "report"):
        cost, peak = with_peak(folder, *site.arguments(command))
        show(command, cost, f"{cost.cpu_seconds / bare.cpu_seconds:.1f} x the loop's CPU, {peak:.0f} MB")


def _growth(make_site, folder):
    base = once(provider(*make_site(folder / "tenth", TENTH).arguments("ldif")))
    show("a tenth of the users, nodes and jobs", base)
    for part, size in TENTH._asdict().items():
        site = make_site(folder / part, TENTH._replace(**{part: 10 * size}))
        cost = once(provider(*site.arguments("ldif")))
        show(f"ten times the {part}", cost, f"{cost.cpu_seconds / base.cpu_seconds:.1f} x the CPU")


def run(folder):
    for name, make_site in SITES.items():
        _commands(name, make_site(folder / name / "whole", Shape()), folder)
        _growth(make_site, folder / name)
        shutil.rmtree(folder / name)

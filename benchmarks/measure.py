import os
import resource
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from tests.support.command import COMMAND

# Reports the provider's own peak memory. The kernel's account of a process includes its children and its parent.
_WITH_PEAK = (
    "import sys; from glue_provider.cli import main; status = main(sys.argv[2:]);"
    "open(sys.argv[1], 'w').write(open('/proc/self/status').read()); sys.exit(status)"
)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installation is compiled


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float


def once(*commands, env=None, statuses=(0,)):
    """Whole processes, one after another."""
    before, started = _cpu_of_children(), time.perf_counter()
    for argv in commands:
        done = subprocess.run(
            list(map(str, argv)), env={**os.environ, **(env or {})}, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        assert done.returncode in statuses, (argv, done.stderr)
    return Cost(time.perf_counter() - started, _cpu_of_children() - before)


def _cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)  # os.times() counts in hundredths of a second only
    return usage.ru_utime + usage.ru_stime


def medians(rounds, **contenders):
    """In turns, so that a change in the machine's load falls on all alike."""
    costs = [{name: contender() for name, contender in contenders.items()} for _ in range(rounds)]
    return {name: Cost(*map(statistics.median, zip(*(each[name] for each in costs)))) for name in contenders}


def provider(*arguments):
    return [*COMMAND, *arguments]


def with_peak(folder, *arguments, env=None):
    """The cost of a run, and its own peak memory in MB."""
    status = Path(folder, "status")
    cost = once([sys.executable, "-c", _WITH_PEAK, status, *arguments], env=env)
    return cost, int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024


def show(label, cost, remark=""):
    print(f"{label:<44}{cost.seconds:8.2f} s{cost.cpu_seconds:8.2f} CPU s  {remark}", flush=True)


def ldif_of(site):
    """The cost and the peak memory for a generated site, whose files are then removed."""
    result = with_peak(site.cluster.folder, *site.arguments("ldif"))
    shutil.rmtree(site.cluster.folder)
    return result


def show_growth(label, base, grown):
    (base_cost, base_peak), (cost, peak) = base, grown
    show(label, cost, f"{cost.cpu_seconds / base_cost.cpu_seconds:.1f} x the CPU, {peak / base_peak:.1f} x the memory")

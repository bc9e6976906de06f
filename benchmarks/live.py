"""A live Slurm: 5,000 nodes, 20 partitions, 100,000 job records"""

import re
from collections import Counter

from benchmarks.measure import medians, once, provider, show, with_peak
from glue_provider.backends.slurm.commands import argv, squeue
from tests.support.command import run_process
from tests.support.slurm import USERS, Slurm, nodes

PARTITIONS, NODES_EACH, JOBS_EACH = 20, 250, 5000
FLOOR = [argv.CONF, argv.PARTITIONS, argv.NODES, argv.RESERVATIONS, squeue.command("0123456789ab", (22, 5))]
ARC = (
    "use lib '/usr/share/arc'; use SLURMmod; SLURMmod::get_lrms_info({slurm_bin_path => '/usr/bin', jobs => [],"
    f"queues => {{map {{ ('p' . $_ => {{users => []}}) }} 0..{PARTITIONS - 1}}}}})"
)


def _settings():
    lines = [
        "MaxJobCount=200000\nMaxArraySize=1000001\nSchedulerParameters=defer,sched_interval=3600,bf_interval=3600\n"
    ]
    for number in range(PARTITIONS):
        lines.append(
            nodes(f"p{number}n", NODES_EACH, f"CPUs=32 RealMemory=128000 Feature=f{number}", network=number + 1)
        )
        # Jobs wait in a partition that is down, and there is no slurmd to start them.
        lines.append(f"NodeSet=s{number} Feature=f{number}\nPartitionName=p{number} Nodes=s{number} State=DOWN\n")
    return "".join(lines)


def _requests(slurm, action):
    def counts():
        return Counter({name: int(n) for name, n in re.findall(r"(REQUEST_\w+) .*?count:(\d+)", slurm("sdiag"))})

    before = counts()
    action()
    made = counts() - before
    del made["REQUEST_STATS_INFO"]  # sdiag's own
    return ", ".join(f"{number} {name.removeprefix('REQUEST_')}" for name, number in sorted(made.items()))


def run(folder):
    with Slurm(_settings()) as slurm:
        arguments = ("ldif", "-c", slurm.config(folder, publish={"hosts": True}))

        def ours():
            return once(provider(*arguments))

        print("requests with no jobs:", _requests(slurm, ours))
        for number in range(PARTITIONS):
            job = slurm.submit(list(USERS)[number % len(USERS)], "-p", f"p{number}", f"--array=0-{JOBS_EACH - 1}")
            slurm("scontrol", "update", f"JobId={job}_[1-{JOBS_EACH - 1}]", "TimeLimit=60")  # a record for each task
        assert slurm("squeue", "-h", "-o", "%i").count("\n") == PARTITIONS * JOBS_EACH
        entries = run_process(*arguments).entries
        assert (len(entries.hosts), entries.of("GLUE2ComputingService")[0]["WaitingJobs"]) == (5000, 100_000)
        print("requests with 100,000: ", _requests(slurm, ours))

        env = {**slurm.env, "SLURM_TIME_FORMAT": "%s", "TZ": "UTC"}
        costs = medians(7, ours=ours, floor=lambda: once(*FLOOR, env=env), squeue=lambda: once(FLOOR[-1], env=env))
        arc = once(["perl", "-e", ARC], env=slurm.env)
        seconds = costs["ours"].seconds
        show("glue-provider ldif", costs["ours"], f"own peak {with_peak(folder, *arguments)[1]:.0f} MB")
        show("Slurm's five commands in turn", costs["floor"], f"ours takes {seconds / costs['floor'].seconds:.2f} x")
        show("our squeue alone", costs["squeue"], f"ours takes {seconds / costs['squeue'].seconds:.2f} x")
        show("ARC's Slurm collector", arc, f"ours is {arc.seconds / seconds:.1f} x faster")

"""HTCondor: generated listings, and a live pool with 20,000 jobs"""

import shutil

from benchmarks.measure import medians, once, provider, show, with_peak
from glue_provider.backends.htcondor.commands import queries
from glue_provider.backends.htcondor.settings.options import CondorOptions
from tests.support.command import run_process
from tests.support.htcondor import BIN, USERS, Pool, partitionable
from tests.support.htcondor_listings import with_many_groups, with_many_jobs, with_many_nodes, with_many_users
from tests.support.recordings import write_config

JOBS, CLUSTERS = 20_000, 20
# The jobs are there to be listed, so the daemons should not spend their time on matching them.
QUIET = "SCHEDD_INTERVAL = 20\nNEGOTIATOR_INTERVAL = 3600\nUPDATE_INTERVAL = 300\nNEGOTIATOR_UPDATE_INTERVAL = 300"


def _scaling(folder, noun, generate, sizes, queues=lambda size: 1):
    """`queues` gives the number of queues for a size. Each has another limit on wall time and on jobs."""
    first = None
    for size in sizes:
        cluster = generate(folder / "generated", size)
        limits = {f"q{n}": {"max_wall_minutes": 60 + n, "max_running_jobs": 10**6 + n} for n in range(queues(size))}
        config = write_config(
            cluster.folder,
            publish={"hosts": True},
            vos={vo: {"groups": [f"{vo}*"]} for vo in USERS},
            batch={"htcondor": {"queues": {name: {} for name in limits}}},
            queues={"overrides": limits},
        )
        cost, peak = with_peak(folder, "ldif", "--replay", cluster.recording, "-c", config)
        shutil.rmtree(cluster.folder)
        growth = f", {peak / first[1]:.2f} x the memory, {cost.cpu_seconds / first[0]:.1f} x the CPU" if first else ""
        first = first or (cost.cpu_seconds, peak)
        show(f"{size:,} {noun}", cost, f"{peak:.0f} MB{growth}")


def _live(folder):
    with Pool({f"wn{number}": partitionable(8, 16000) for number in range(4)}, settings=QUIET) as pool:
        config = pool.config(folder)
        assert run_process("record", "-c", config, folder / "empty").status == 0
        for number in range(CLUSTERS):
            vo = list(USERS)[number % len(USERS)]
            pool.submit(vo, "request_cpus = 16", "request_memory = 1000 + $(Process)", count=JOBS // CLUSTERS)
        assert run_process("ldif", "-c", config).entries.ces["condor"]["StateWaitingJobs"] == JOBS

        options = CondorOptions.from_mapping({})
        commands = (queries.jobs(options).argv, queries.slots(options).argv)
        bare = [[BIN / program, *arguments] for program, *arguments in commands]
        costs = medians(
            7,
            ours=lambda: once(provider("ldif", "-c", config)),
            start_up=lambda: once(provider("ldif", "-c", pool.config(folder / "empty"), "--replay", folder / "empty")),
            bare=lambda: once(*bare, env=pool.env),
        )
        ratio = (costs["ours"].seconds - costs["start_up"].seconds) / costs["bare"].seconds
        peak = with_peak(folder, "ldif", "-c", config)[1]
        show(f"glue-provider ldif, {JOBS:,} jobs", costs["ours"], f"own peak {peak:.0f} MB")
        show("start-up: replaying the pool with no jobs", costs["start_up"])
        show("our condor_q and condor_status in turn", costs["bare"], f"ours takes {ratio:.2f} x, start-up aside")


def run(folder):
    _scaling(folder, "jobs", with_many_jobs, (100_000, 1_000_000))
    _scaling(folder, "nodes", with_many_nodes, (1000, 10_000))
    _scaling(folder, "users with ceilings", with_many_users, (2000, 20_000))
    _scaling(folder, "groups with quotas", with_many_groups, (100, 1000))
    _scaling(folder, "groups with quotas", with_many_groups, (500, 5000))
    _scaling(folder, "queues, 1,000 users", lambda into, _: with_many_users(into, 1000), (10, 100), lambda size: size)
    _live(folder)

"""The recorded HTCondor pool, grown to any size."""

import random

from glue_provider.backends.old_recordings import open_recording
from tests.htcondor.recorded import FACTORIES, JOBS, SLOTS
from tests.support.recordings import Cluster

_USERS = ("atlas001", "atlas002", "cms001", "cms002", "lhcb001", "ops001")


def with_many_jobs(folder, jobs):
    """They differ in owner, state, size, accounting group and times."""
    cluster, chance = Cluster("htcondor-a", folder), random.Random(0)
    now = int(open_recording(cluster.recording).now)
    with cluster.answer(FACTORIES, "").answer(JOBS, "").path(JOBS).open("w") as file:
        for _ in range(jobs):
            user, status = chance.choice(_USERS), chance.choice((1, 1, 2, 5))
            submitted = now - chance.randrange(86400)
            started = chance.randint(submitted, now) if status == 2 else "undefined"
            cpus, memory = chance.choice((1, 1, 4, 8)), chance.randrange(500, 16000)
            kind = f"{user}\t{status}\t5\t{cpus}\tundefined\tundefined\tfalse\tgroup_{user[:-3]}.{user}"
            file.write(f"{kind}\t{memory}\t{submitted}\t{started}\n")
    return cluster


def with_many_nodes(folder, nodes):
    """Partitionable slots, which differ in what they have left."""
    cluster, chance = Cluster("htcondor-a", folder), random.Random(0)
    [recorded] = [line for line in cluster.text(SLOTS).splitlines(True) if "@wn1." in line]
    lines = []
    for number in range(nodes):
        left = f"\t{chance.randrange(9)}\t{chance.randrange(16000)}\t"
        lines.append(recorded.replace("\t2\t15744\t", left).replace("wn1.", f"n{number:05}."))
    return cluster.answer(SLOTS, "".join(lines))

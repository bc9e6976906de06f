"""The recorded HTCondor pool, grown to any size."""

import random

from glue_provider.backends.old_recordings import open_recording
from tests.htcondor.recorded import ACCOUNTS, FACTORIES, JOBS, SLOTS, configure
from tests.support.recordings import Cluster

_USERS = ("atlas001", "atlas002", "cms001", "cms002", "lhcb001", "ops001")
_VOS = ("atlas", "cms", "lhcb", "ops")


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


def with_many_users(folder, users, nodes=200):
    """Each has a ceiling of their own, and is near MAX_JOBS_PER_OWNER."""
    groups = {f"user{number}": _VOS[number % len(_VOS)] for number in range(users)}
    ceilings = (f"{user}@example.org\tfalse\tundefined\tundefined\t{1 + n}\t{n}.0\n" for n, user in enumerate(groups))
    cluster = _with_jobs_of(with_many_nodes(folder, nodes), groups, lambda user: "undefined")
    return configure(cluster.answer(ACCOUNTS, "".join(ceilings)), "MAX_JOBS_PER_OWNER = 5")


def with_many_groups(folder, accounting_groups):
    """Each has a quota of its own, and a user in a Unix group of its own. A transform chooses the groups."""
    groups = {f"user{number}": f"{_VOS[number % len(_VOS)]}{number}" for number in range(accounting_groups)}
    quotas = (f"group_{group}\ttrue\t{1 + n}.0\tno\tundefined\t{n}.0\n" for n, group in enumerate(groups.values()))
    cluster = _with_jobs_of(with_many_nodes(folder, 200), groups, lambda user: f"group_{groups[user]}.{user}")
    transform = 'JOB_TRANSFORM_NAMES = a\nJOB_TRANSFORM_a = [ set_AcctGroup = userMap("groups", Owner) ]'
    return configure(cluster.answer(ACCOUNTS, "".join(quotas)), transform)


def _with_jobs_of(cluster, unix_groups, submitter_of):
    """One running and one waiting job for each user."""
    now = int(open_recording(cluster.recording).now)
    cluster.manifest["people"]["primary_groups"].update(unix_groups)
    rows = (
        f"{user}\t{status}\t5\t1\tundefined\tundefined\tfalse\t{submitter_of(user)}\t2000\t{now - 600}\t{started}\n"
        for user in unix_groups
        for status, started in ((1, "undefined"), (2, now - 60))
    )
    return cluster.answer(FACTORIES, "").answer(JOBS, "".join(rows))

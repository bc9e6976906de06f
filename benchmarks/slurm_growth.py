"""How Slurm sites grow under each kind of limit, from 2,000 users, 200 accounts, 500 nodes, 10,000 jobs, 10 queues"""

from benchmarks.large_site import ON_JOBS, LargeSite, Limits, Shape
from benchmarks.measure import ldif_of, show, show_growth

BASE = Shape(users=2_000, accounts=200, nodes=500, jobs=10_000, queues=10)
PARTS = ("users", "accounts", "nodes", "jobs", "queues")


def limits_for(shape):
    def in_every_partition(chance):
        return [{"Partition": f"q{number}", "MaxJobs": chance.randint(2, 100)} for number in range(shape.queues)]

    return {
        "jobs of each user and account": ON_JOBS,
        "jobs of each user in every partition": Limits(user=in_every_partition),
        "nodes of each user": Limits(user=lambda chance: [{"GrpTRES": f"node={chance.randint(1, 100)}"}]),
        "nodes of each account": Limits(account=lambda chance: {"GrpTRES": f"node={chance.randint(5, 100)}"}),
        "wall time of each user": Limits(user=lambda chance: [{"MaxWall": chance.randint(60, 10**5)}]),
        "wall time of each account": Limits(account=lambda chance: {"MaxWall": chance.randint(60, 10**5)}),
    }


def run(folder):
    for name, limits in limits_for(BASE).items():
        base = cost, peak = ldif_of(LargeSite(folder / "site", BASE, limits))
        show(name, cost, f"{peak:.0f} MB")
        for part in PARTS:
            shape = BASE._replace(**{part: 10 * getattr(BASE, part)})
            site = LargeSite(folder / "site", shape, limits_for(shape)[name])
            show_growth(f"  ten times the {part}", base, ldif_of(site))

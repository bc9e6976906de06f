"""How LSF sites grow, for each shape of limit: from 500 users, 50 groups, 500 nodes, 10,000 jobs and 20 queues"""

from benchmarks.large_lsf import USE, LsfSite
from benchmarks.measure import ldif_of, show, show_growth
from benchmarks.workload import Shape

GROUPS = 50
BASE = Shape(users=500, nodes=500, jobs=10_000)
FEW_KINDS = Shape(users=10, nodes=500, jobs=100_000, queues=4, has_backlog=True)


class GroupLimits(LsfSite):
    """Each user and each group has a MAX of their own."""

    def __init__(self, folder, shape, groups):
        self.group_names = [f"g{number}" for number in range(groups)]
        super().__init__(folder, shape)

    def _user_groups(self):
        yield from super()._user_groups()
        for number, group in enumerate(self.group_names):
            yield f"{group} {' '.join(user.name for user in self.users[number :: len(self.group_names)])}"

    def _users(self):
        yield f"USER/GROUP JL/P MAX {USE}"
        for number, user in enumerate(self.users):
            yield f"{user.name} {self._per_cpu(number)} {4 * user.limit} {self._use(user.name)}"
        for number, group in enumerate(self.group_names):
            yield f"{group} {self._per_cpu(number)} {1000 + number} {self._use(group)}"
        for vo in self.groups:
            yield f"{vo} - - {self._use(vo)}"

    def _per_cpu(self, number):
        return "-"


class PerCpuLimits(GroupLimits):
    """Each of them also has a JL/P, which gives caps on every host."""

    def _per_cpu(self, number):
        return f"0.{1 + number % 9}"


class ResourceLimits(GroupLimits):
    """Each of them also has a limit on slots and jobs in lsb.resources, for all queues together."""

    queues_line = "QUEUES = all"

    def __init__(self, folder, shape, groups):
        super().__init__(folder, shape, groups)
        self.write("blimits -c", self._limits())

    def _limits(self):
        for number, name in enumerate([*(user.name for user in self.users), *self.group_names]):
            yield f"Begin Limit\nNAME = of_{name}\nUSERS = {name}\n{self.queues_line}"
            yield f"SLOTS = {100 + number}\nJOBS = {20 + number}\nEnd Limit"


class ResourceLimitsInEachQueue(ResourceLimits):
    queues_line = "PER_QUEUE = all"


SITES = {
    "MAX of each user and group": (GroupLimits, ("users", "groups", "nodes", "jobs", "queues", "vos")),
    "JL/P of each user and group": (PerCpuLimits, ("users", "groups", "nodes", "queues")),
    "lsb.resources for each user and group": (ResourceLimits, ("users", "groups", "queues")),
    "the same, with PER_QUEUE": (ResourceLimitsInEachQueue, ("users", "groups", "queues")),
}


def _ten_times(make_site, part, folder):
    if part == "groups":
        return make_site(folder, BASE, 10 * GROUPS)
    return make_site(folder, BASE._replace(**{part: 10 * getattr(BASE, part)}), GROUPS)


def run(folder):
    folder = folder / "site"
    for name, (make_site, parts) in SITES.items():
        base = cost, peak = ldif_of(make_site(folder, BASE, GROUPS))
        show(name, cost, f"{peak:.0f} MB")
        for part in parts:
            show_growth(f"  ten times the {part}", base, ldif_of(_ten_times(make_site, part, folder)))
    base = cost, peak = ldif_of(LsfSite(folder, FEW_KINDS))
    show("100,000 jobs of 10 users in 4 queues", cost, f"{peak:.0f} MB")
    show_growth("  a million", base, ldif_of(LsfSite(folder, FEW_KINDS._replace(jobs=1_000_000))))

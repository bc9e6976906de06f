"""The caps that vnodes have: limits on their running jobs, and resources that several of them share."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Optional

from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.commands.records import number
from glue_provider.backends.pbs.jobs.on_vnodes import JobsOnVnodes
from glue_provider.backends.pbs.limits.rules import VNODE_RUN_LIMITS
from glue_provider.backends.pbs.nodes.vnodes import Vnode
from glue_provider.backends.pbs.reservations import VnodeClaim
from glue_provider.model import JOBS, Cap, Counted, Measure, Scope


def run_limits_of(vnode: Vnode, jobs: Optional[JobsOnVnodes]) -> Iterator[Cap]:
    """`jobs` is None if they are hidden from us."""
    for setting, scope in VNODE_RUN_LIMITS.items():
        limit = number(vnode.record.get(setting, ""))
        if limit is None:
            continue
        used_by = None
        if jobs and scope is not Scope.SITE:
            used_by = (jobs.users if scope is Scope.USER else jobs.groups)[vnode.name]
            if sum(used_by.values()) < len(vnode.jobs):  # we do not know whose the others are
                used_by = None
        measure, each = Measure(Counted.RUNNING, JOBS), scope is Scope.GROUP
        used = len(vnode.jobs) if used_by is None else None
        yield Cap(scope, measure, limit, f"node {vnode.name}", setting, each=each, used=used, used_by=used_by)


def pools_of(vnodes: Sequence[Vnode], claims: Mapping[str, Sequence[VnodeClaim]]) -> dict[str, dict[str, Cap]]:
    """With `resources_available.mem = @fat01`, a vnode shares the memory of fat01. By vnode and resource."""
    by_name = {vnode.name: vnode for vnode in vnodes}
    pools: dict[str, dict[str, Cap]] = {}
    for vnode in vnodes:
        for setting, value in vnode.record.items():
            holder = by_name.get(value[1:]) if value.startswith("@") else None
            if holder is None or not setting.startswith("resources_available."):
                continue
            if found := resources.quantity(setting.partition(".")[2], holder.record.get(setting, "")):
                name = found.resource
                coming = [claim for claim in claims.get(holder.name, ()) if not claim.is_assigned]
                used = holder.used.get(name, 0) + sum(claim.total.get(name, 0) for claim in coming)
                measure = Measure(Counted.RUNNING, name)
                cap = Cap(Scope.SITE, measure, holder.size[name], f"node {holder.name}", setting, used=used)
                for sharer in (vnode, holder):
                    pools.setdefault(sharer.name, {})[name] = cap
    return pools

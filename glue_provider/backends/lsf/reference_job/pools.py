"""The caps on new jobs that several hosts share: resources such as licences."""

from collections.abc import Iterator, Mapping, Sequence

from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.commands.loads import number
from glue_provider.backends.lsf.reference_job.conditions import HostConditions
from glue_provider.backends.lsf.reference_job.size import LsfJobSize
from glue_provider.backends.lsf.rivals.names import pool_cap, shares_of_pool
from glue_provider.backends.shared.places import pieces_that_fit
from glue_provider.model import CPUS, JOBS, Cap, Counted, Measure, Place, Scope


def with_pools(
    places: Sequence[Place], size: LsfJobSize, conditions: HostConditions, cluster: LsfCluster
) -> list[Place]:
    """The hosts of each place must be in the same pools."""
    by_first_host = {place.nodes[0]: place for place in places}
    for cap, hosts in list(_resource_pools(by_first_host, size, conditions, cluster)):
        takes = {} if cap.measure.resource == JOBS else {cap.measure.resource: 1}
        for host in hosts:
            place = by_first_host[host]
            by_first_host[host] = place._replace(takes={**place.takes, **takes}, pools=(*place.pools, cap))
    return list(by_first_host.values())


def _resource_pools(
    places: Mapping[str, Place], size: LsfJobSize, conditions: HostConditions, cluster: LsfCluster
) -> Iterator[tuple[Cap, list[str]]]:
    """Each with the first hosts of the places that have room for the job."""
    unused_slots = sum(place.left[CPUS] * len(place.nodes) for place in places.values())
    for pool in cluster.resources.pools or ():
        if pool.name not in size.reserved:
            continue
        hosts = sorted(host for host in pool.hosts if host in places and pieces_that_fit(places[host]))
        if not hosts:
            continue
        amount, jobs = size.amount(pool.name, size.slots), unused_slots
        if cluster.values.decreases(pool.name) is not False:
            jobs = min(jobs, int((number(pool.left) or 0) / amount))
        # A condition such as select[lic>2] can stop jobs before the resource runs out.
        if pool.name in conditions.resources:
            jobs = conditions.judge(cluster.hosts[hosts[0]], {pool.name: amount}, jobs).jobs
        holder = f"resource {pool.name} of {hosts[0]} and other hosts ({amount:g} for each job)"
        yield Cap(Scope.SITE, Measure(Counted.STARTED, JOBS), jobs, holder, "new jobs allowed", used=0), hosts
        if pool.name in cluster.contested_resources and cluster.values.decreases(pool.name) is not False:
            most = jobs if pool.name in conditions.resources else int((number(pool.left) or 0) / amount)
            yield pool_cap(pool, shares_of_pool(pool.name, size), most * size.pieces), hosts

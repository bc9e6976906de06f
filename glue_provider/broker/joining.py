"""One queue can be published twice, as a CE and as shares. It is listed once, with what each version knows."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from glue_provider.broker import endpoints
from glue_provider.broker.endpoints import HostAndPort, JobEndpoint
from glue_provider.broker.glue2 import ComputingServices
from glue_provider.broker.listing import Listing, ShareFacts

# Between the parts of urn:ogf:ComputingShare:ce.example.org:long or ce.example.org_long_cms_share
_ID_SEPARATOR = re.compile("[:_/]")


def with_glue2(
    ces: Mapping[str, Listing], shares: Iterable[Listing], services: ComputingServices
) -> dict[str, Listing]:
    """The CEs, with what only GLUE 2 says about them."""
    shares_by_host: dict[str, list[Listing]] = defaultdict(list)
    for share in shares:
        for host in _possible_hosts(share):
            shares_by_host[host].append(share)
    endpoints_by_host: dict[str, list[JobEndpoint]] = defaultdict(list)
    for endpoint in services.endpoints.values():
        endpoints_by_host[endpoint.address.host].append(endpoint)

    def joined(ce_id: str, ce: Listing) -> Listing:
        twins = _of_same_queue(ce, shares_by_host[_host(ce_id)])
        of_twins = [endpoint for twin in twins for endpoint in twin.glue2.endpoints]
        own = endpoints.of_ce(ce_id, of_twins or endpoints_by_host[HostAndPort.of(ce_id).host])
        sites = [each.published.site for each in (ce, *twins)] + [services.sites.get(each.service) for each in own]
        min_wall_time = min((twin.glue2.min_wall_time for twin in twins), default=0)
        return ce._replace(
            published=replace(ce.published, site=next(filter(None, sites), None)),
            glue2=ShareFacts(own, min_wall_time, admits_vo=any(twin.admits_vo for twin in twins)),
        )

    return {ce_id: joined(ce_id, ce) for ce_id, ce in ces.items()}


def on_other_hosts(shares: Iterable[Listing], ce_ids: Iterable[str]) -> list[Listing]:
    """Where a share's host has CEs, they are the same queues, and have a URL to follow."""
    hosts = set(map(_host, ce_ids))
    return [share for share in shares if hosts.isdisjoint(_possible_hosts(share))]


def _of_same_queue(ce: Listing, shares: Iterable[Listing]) -> Sequence[Listing]:
    """The VO's own, if it has any."""
    same = [share for share in shares if share.published.queue == ce.published.queue]
    return [share for share in same if share.admits_vo] or same


def _possible_hosts(share: Listing) -> set[str]:
    """A share has no attribute for its host, but its endpoints have, and most IDs contain it."""
    in_urls = (_host(endpoint.url) for endpoint in share.glue2.endpoints)
    return {*_ID_SEPARATOR.split(share.published.ce.lower()), *in_urls} - {""}


def _host(url_or_ce_id: str) -> str:
    """As it appears among the parts of a share's ID, which cut a name with an underscore in two."""
    return HostAndPort.of(url_or_ce_id).host.rpartition("_")[2]

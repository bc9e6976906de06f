"""Asking each site's own server for the present state of its CEs."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Union

from glue_provider.broker import endpoints, glue1
from glue_provider.broker.bases import GLUE2_TREE, bases_of
from glue_provider.broker.endpoints import HostAndPort, JobEndpoint
from glue_provider.broker.listing import Listing
from glue_provider.broker.matching import Needs, first_known
from glue_provider.broker.ranking import rank
from glue_provider.common.errors import DirectoryError
from glue_provider.directory.budget import SHORTEST_WAIT, WaitingClock
from glue_provider.directory.client import Budget, Directory, Refused, filter_value
from glue_provider.ldif.url import LdapUrl

MAX_FOLLOWED = 512
_SITE_BYTES = 16 << 20

_Ces = Mapping[str, Listing]  # by their IDs in lower case
_Answer = Union[list[Listing], str]  # or why there is none


def refreshed(ces: _Ces, needs: Needs, timeout: float) -> Iterator[Listing]:
    by_url: dict[LdapUrl, dict[str, Listing]] = defaultdict(dict)
    for name, ce in sorted(ces.items(), key=lambda item: rank(item[1])):
        if not ce.published.url:
            yield ce
            continue
        try:
            by_url[LdapUrl.parse_published(ce.published.url)][name] = ce
        except ValueError as error:
            yield _stale(ce, f"the URL of a CE was not followed: {error}")
    urls = [url for url, group in by_url.items() if any(ce.meets(needs) for ce in group.values())]
    answers = _ask_all({url: by_url[url] for url in urls[:MAX_FOLLOWED]}, needs, timeout)
    for url in by_url:
        answer = answers.get(url, f"only the best {MAX_FOLLOWED} sites were asked")
        if isinstance(answer, str):
            yield from (_stale(ce, answer) for ce in by_url[url].values())
        else:
            yield from answer


def _stale(ce: Listing, problem: str) -> Listing:
    return ce._replace(published=replace(ce.published, problem=problem))


def _ask_all(sites: Mapping[LdapUrl, _Ces], needs: Needs, timeout: float) -> dict[LdapUrl, _Answer]:
    answers: dict[LdapUrl, _Answer] = {}
    clock = WaitingClock()

    def ask(url: LdapUrl) -> None:
        try:
            with clock.working(), Directory(url, Budget(timeout, _SITE_BYTES, clock)) as directory:
                answers[url] = _ask(directory, sites[url], needs)
        except DirectoryError as error:
            if clock.elapsed() < timeout:  # all sites that are too slow get the same message
                answers[url] = str(error)

    # Not a pool: looking a name up cannot be interrupted, and a pool would wait for that on the way out.
    threads = [threading.Thread(target=ask, args=(url,), daemon=True) for url in sites]
    with clock.working():
        for thread in threads:
            thread.start()
    for thread in threads:
        while thread.is_alive() and clock.elapsed() < timeout:
            thread.join(SHORTEST_WAIT)
    why = f"no answer in {timeout:g} s" if clock.waited() >= timeout else "no time was left to read it; raise --timeout"
    return {url: answers.get(url, f"{url.server}: {why}") for url in sites}


def _ask(directory: Directory, old: _Ces, needs: Needs) -> _Answer:
    """A server speaks only for the CEs that pointed to it."""
    new = glue1.listings(directory, bases_of(directory), needs)
    if not new:
        return f"{directory.url} has no CE"
    present = _present_endpoints(directory, old)
    return [_updated(old[name], new[name], present) for name in old if name in new]


def _present_endpoints(directory: Directory, ces: _Ces) -> list[JobEndpoint]:
    """Only those on the CEs' hosts, since the server can be a BDII of many sites."""
    hosts = sorted({host for ce in ces.values() for host in _hosts(ce)})
    on_hosts = "".join(f"(GLUE2EndpointURL=*{filter_value('//' + host)}*)" for host in hosts)
    query = f"(&(objectClass={endpoints.CLASS})(|{on_hosts}))"
    try:
        entries = list(directory.search(GLUE2_TREE, query, endpoints.ATTRIBUTES))
    except Refused:  # it serves only GLUE 1.3
        return []
    return list(filter(None, map(endpoints.job_endpoint, entries)))


def _hosts(ce: Listing) -> set[str]:
    return {HostAndPort.of(ce.published.ce).host, *(endpoint.address.host for endpoint in ce.glue2.endpoints)}


def _updated(old: Listing, new: Listing, present: list[JobEndpoint]) -> Listing:
    """What the site's answer does not contain stays as the index has it. Its base DN can be the CE alone."""
    known, hosts = {endpoint.id for endpoint in old.glue2.endpoints}, _hosts(old)
    same = [endpoint for endpoint in present if endpoint.id in known]
    on_its_hosts = [endpoint for endpoint in present if endpoint.address.host in hosts]
    return new._replace(
        published=replace(
            new.published,
            url=old.published.url,
            fresh=True,
            max_memory_mb=first_known(new.published.max_memory_mb, old.published.max_memory_mb),
            site=old.published.site or new.published.site,
        ),
        glue2=old.glue2._replace(
            endpoints=same or endpoints.of_ce(old.published.ce, on_its_hosts) or old.glue2.endpoints
        ),
    )

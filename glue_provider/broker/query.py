"""Choosing candidates from an index, then asking each site's own server for the present state."""

import re
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Optional, Union

from glue_provider.broker import glue1, glue2
from glue_provider.broker.matching import Candidate, Listing, Needs, first_known, rank
from glue_provider.common.errors import DirectoryError, UsageError
from glue_provider.directory.budget import SHORTEST_WAIT, WaitingClock
from glue_provider.directory.client import Budget, Directory
from glue_provider.ldif.url import LdapUrl

MAX_FOLLOWED = 512
_SITE_BYTES = 16 << 20
_INDEX_BYTES = 1 << 30
# Between the parts of urn:ogf:ComputingShare:ce.example.org:long or ce.example.org_long_cms_share
_ID_SEPARATOR = re.compile("[:_/]")

_Answer = Union[Mapping[str, Listing], str]  # or why there is none


def find_ces(
    url: str,
    *,
    vo: Optional[str] = None,
    wall_minutes: Optional[int] = None,
    memory_mb: Optional[int] = None,
    cpus: Optional[int] = None,
    gpus: Optional[int] = None,
    any_status: bool = False,
    follow: bool = True,
    timeout: float = 5,
    index_timeout: float = 60,
) -> list[Candidate]:
    """The CEs under `url` that can take such a job, the best first.

    Raises DirectoryError if the index cannot be searched, and UsageError for a malformed argument.
    """
    needs = Needs(vo, wall_minutes, memory_mb, cpus, gpus, any_status)
    if vo is not None and not needs.vo_name.strip():
        raise UsageError("the VO's name is empty")
    if not all(need is None or isinstance(need, (int, float)) for need in (wall_minutes, memory_mb, cpus, gpus)):
        raise UsageError("wall_minutes, memory_mb, cpus and gpus must be numbers")
    _check_timeout(timeout)
    with open_index(url, index_timeout) as directory:
        bases = bases_of(directory)
        ces = glue1.listings(directory, bases, needs)
        shares = glue2.listings(directory, bases, needs)
    listings = {**ces, **_on_other_hosts(shares, ces)}
    current = _followed(listings, needs, timeout) if follow else listings.values()
    return sorted((listing.candidate for listing in current if needs.met_by(listing)), key=rank)


def _on_other_hosts(shares: Mapping[str, Listing], ce_ids: Iterable[str]) -> dict[str, Listing]:
    """A share's ID holds its host. Where that host has CEs, they are the same queues, and have a URL to follow."""
    hosts = set()
    for ce_id in ce_ids:
        host, _, _ = ce_id.partition(":")
        hosts.add(_ID_SEPARATOR.split(host)[-1])
    return {name: share for name, share in shares.items() if hosts.isdisjoint(_ID_SEPARATOR.split(name.lower()))}


def _check_timeout(seconds: object) -> None:
    if not (isinstance(seconds, (int, float)) and 0 < seconds < 1e6):
        raise UsageError(f"a timeout must be more than 0 and less than a million seconds, not {seconds!r}")


def open_index(url: str, timeout: float) -> Directory:
    _check_timeout(timeout)
    try:
        return Directory(LdapUrl.parse(url), Budget(timeout, _INDEX_BYTES))
    except ValueError as error:
        raise UsageError(f"{url}: {error}") from error


def bases_of(directory: Directory) -> Sequence[str]:
    bases = [directory.url.base] if directory.url.base else directory.glue_bases()
    if not bases:
        raise DirectoryError(f"{directory.url.server} shows no entries; add a base DN to the URL, such as /o=grid")
    return bases


def _followed(listings: Mapping[str, Listing], needs: Needs, timeout: float) -> Iterator[Listing]:
    by_url: dict[LdapUrl, dict[str, Listing]] = defaultdict(dict)
    for name in sorted(listings, key=lambda name: rank(listings[name].candidate)):
        listing = listings[name]
        if not listing.candidate.url:
            yield listing
            continue
        try:
            by_url[LdapUrl.parse_published(listing.candidate.url)][name] = listing
        except ValueError as error:
            yield _stale(listing, f"the URL of a CE was not followed: {error}")
    urls = [url for url, group in by_url.items() if any(map(needs.met_by, group.values()))]
    answers = _ask_all(urls[:MAX_FOLLOWED], needs, timeout)
    for url in urls:
        answer = answers.get(url, f"only the best {MAX_FOLLOWED} sites were asked")
        for name, listing in by_url[url].items():
            if isinstance(answer, str):
                yield _stale(listing, answer)
            elif name in answer:  # a server speaks only for the CEs that pointed to it
                yield _refreshed(listing.candidate, answer[name])


def _stale(listing: Listing, problem: str) -> Listing:
    return listing._replace(candidate=replace(listing.candidate, problem=problem))


def _refreshed(old: Candidate, new: Listing) -> Listing:
    # The site's base DN can be the CE itself, and then its answer has no nodes.
    memory = first_known(new.candidate.max_memory_mb, old.max_memory_mb)
    return new._replace(candidate=replace(new.candidate, url=old.url, max_memory_mb=memory, fresh=True))


def _ask_all(urls: Sequence[LdapUrl], needs: Needs, timeout: float) -> dict[LdapUrl, _Answer]:
    answers: dict[LdapUrl, _Answer] = {url: f"{url.server}: no answer in {timeout:g} s" for url in urls}
    clock = WaitingClock()

    def ask(url: LdapUrl) -> None:
        try:
            with clock.working(), Directory(url, Budget(timeout, _SITE_BYTES, clock)) as directory:
                answers[url] = glue1.listings(directory, bases_of(directory), needs) or f"{url} has no CE"
        except DirectoryError as error:
            if clock.elapsed() < timeout:  # all sites that are too slow get the same message
                answers[url] = str(error)

    # Not a pool: looking a name up cannot be interrupted, and a pool would wait for that on the way out.
    threads = [threading.Thread(target=ask, args=(url,), daemon=True) for url in urls]
    with clock.working():
        for thread in threads:
            thread.start()
    for thread in threads:
        while thread.is_alive() and clock.elapsed() < timeout:
            thread.join(SHORTEST_WAIT)
    return dict(answers)

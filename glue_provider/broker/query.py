"""Choosing candidates from an index, then asking each site's own server for the present state."""

from typing import Optional

from glue_provider.broker import glue1, joining
from glue_provider.broker.bases import GLUE2_TREE, bases_of, check_timeout, open_index
from glue_provider.broker.glue2 import ComputingServices
from glue_provider.broker.listing import Listing
from glue_provider.broker.matching import Candidate, Needs
from glue_provider.broker.ranking import rank
from glue_provider.broker.refreshing import refreshed
from glue_provider.common.errors import UsageError
from glue_provider.directory.client import Directory
from glue_provider.ldif.dn import parse_dn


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
    check_timeout(timeout)
    with open_index(url, index_timeout) as directory:
        ces, shares = _read_index(directory, needs)
    listings = [*(refreshed(ces, needs, timeout) if follow else ces.values()), *shares]
    return [listing.candidate for listing in sorted((each for each in listings if each.meets(needs)), key=rank)]


def _read_index(directory: Directory, needs: Needs) -> tuple[dict[str, Listing], list[Listing]]:
    """The CEs, and the shares of hosts that have none."""
    bases = bases_of(directory)
    ces = glue1.listings(directory, bases, needs)
    if ces and _leaves_glue2_out(directory):
        # The base DN chooses the CEs, but their endpoints still decide whether they take jobs.
        services = ComputingServices.read(directory, [GLUE2_TREE])
        return joining.with_glue2(ces, services.shares(needs), services), []
    services = ComputingServices.read(directory, bases)
    shares = services.shares(needs)
    return joining.with_glue2(ces, shares, services), joining.on_other_hosts(shares, ces)


def _leaves_glue2_out(directory: Directory) -> bool:
    base = parse_dn(directory.url.base.lower())
    return bool(base and not base.is_within(parse_dn(GLUE2_TREE)) and directory.read(GLUE2_TREE))

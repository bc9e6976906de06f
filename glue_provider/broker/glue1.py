"""CEs, with a VO's own view laid over each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Optional

from glue_provider.broker.endpoints import contact_of
from glue_provider.broker.listing import Listing
from glue_provider.broker.matching import PRODUCTION, Access, Candidate, Needs, figure, first_known, least, named_figure
from glue_provider.directory.client import Directory, filter_value
from glue_provider.glue.values import PROVIDER_MARK, UNKNOWN_WAITING_JOBS
from glue_provider.ldif.entry import Entry

_RULE = "GlueCEAccessControlBaseRule"
# In a DN, these stand for the server itself and not for a site.
_NO_SITE_NAMES = ("resource", "local")
_ATTRIBUTES = (
    "GlueCEUniqueID", "GlueCEName", "GlueVOViewLocalID", "GlueClusterUniqueID", _RULE, "GlueCECapability",
    "GlueCEInfoContactString", "GlueCEImplementationVersion", "GlueForeignKey",
    "GlueChunkKey", "GlueInformationServiceURL", "GlueCEStateStatus", "GlueCEStateRunningJobs",
    "GlueCEStateWaitingJobs", "GlueCEStateFreeJobSlots", "GlueCEStateFreeCPUs", "GlueCEStateEstimatedResponseTime",
    "GlueCEInfoTotalCPUs", "GlueCEPolicyAssignedJobSlots", "GlueCEPolicyMaxSlotsPerJob",
    "GlueCEPolicyMaxWallClockTime", "GlueCEPolicyMaxObtainableWallClockTime", "GlueHostMainMemoryRAMSize",
)  # fmt: skip


@dataclass
class _ClusterFacts:
    site: Optional[str] = None
    node_memory: int = 0  # of its largest node


def listings(directory: Directory, bases: Sequence[str], needs: Needs) -> dict[str, Listing]:
    """Of every CE, by its ID in lower case."""
    ces: dict[str, Entry] = {}
    views: dict[str, list[Entry]] = defaultdict(list)
    clusters: dict[str, _ClusterFacts] = defaultdict(_ClusterFacts)
    # The object classes are not asked for: they would be a third of the answer.
    for entry in directory.search_all(bases, _query(needs), _ATTRIBUTES):
        if name := entry.first("GlueCEUniqueID"):
            ces.setdefault(name.lower(), entry)
        elif entry.first("GlueVOViewLocalID"):
            views[_owner(entry, "GlueCEUniqueID")].append(entry)
        elif name := entry.first("GlueClusterUniqueID"):
            clusters[name.lower()].site = next(_keys(entry, "GlueForeignKey", "GlueSiteUniqueID"), None)
        else:
            cluster = clusters[_owner(entry, "GlueClusterUniqueID")]
            cluster.node_memory = max(cluster.node_memory, figure(entry, "GlueHostMainMemoryRAMSize") or 0)

    def clusters_of(ce: Entry) -> list[_ClusterFacts]:
        return [clusters[key.lower()] for key in _keys(ce, "GlueForeignKey", "GlueClusterUniqueID")]

    return {name: _listing(ce, views[name], clusters_of(ce), needs) for name, ce in ces.items()}


def _query(needs: Needs) -> str:
    views = ""
    if needs.vo:
        name = filter_value(needs.vo_name)
        views = f"(&(objectClass=GlueVOView)(|(GlueVOViewLocalID={name})({_RULE}=*{name}*)))"
    return f"(|(objectClass=GlueCE)(objectClass=GlueCluster)(objectClass=GlueSubCluster){views})"


def _keys(entry: Entry, attribute: str, target: str) -> Iterator[str]:
    for key in entry.all(attribute):
        name, _, value = key.partition("=")
        if name.strip().lower() == target.lower():
            yield value.strip()


def _owner(entry: Entry, target: str) -> str:
    from_dn = entry.parsed_dn().parent.value_of(target)
    return (from_dn or next(_keys(entry, "GlueChunkKey", target), "")).lower()


def _is_named_for_vo(view: Entry, needs: Needs) -> bool:
    return view.first("GlueVOViewLocalID").lower() == needs.vo_name.lower()


def _own_view(views: Sequence[Entry], needs: Needs) -> Optional[Entry]:
    def access(view: Entry) -> Access:
        if view.all(_RULE):
            return needs.access(view.all(_RULE))
        return Access.AS_VO if _is_named_for_vo(view, needs) else Access.NOT_NAMED

    fitting = (view for view in views if access(view) >= Access.AS_VO)
    return max(fitting, key=lambda view: (access(view), _is_named_for_vo(view, needs)), default=None)


def _admits(ce: Entry, views: Sequence[Entry], own_view: Optional[Entry], needs: Needs) -> Optional[bool]:
    if not needs.vo:
        return True
    if not ce.all(_RULE) and not views:
        return None
    if own_view is None:
        named = (view for view in views if _is_named_for_vo(view, needs))
        if any(needs.access(view.all(_RULE)) is Access.DENIED for view in named):
            return False
    access = needs.access(ce.all(_RULE))
    if access is Access.NOT_NAMED:  # a view's rule is enough
        return own_view is not None and bool(own_view.all(_RULE))
    return access is not Access.DENIED


def _listing(ce: Entry, views: Sequence[Entry], clusters: Sequence[_ClusterFacts], needs: Needs) -> Listing:
    view = _own_view(views, needs)
    # Policies show through a view; the whole CE's counts do not, since they are other people's too.
    state = view or ce
    policy = Entry(ce.dn, {**ce.attributes, **view.attributes}) if view else ce
    capabilities = [*state.all("GlueCECapability"), *ce.all("GlueCECapability")]

    status = ce.first("GlueCEStateStatus").capitalize()
    if status in ("", PRODUCTION):
        status = policy.first("GlueCEStateStatus").capitalize()
    wall = "GlueCEPolicyMaxObtainableWallClockTime"
    size = max(figure(policy, "GlueCEInfoTotalCPUs") or 0, figure(policy, "GlueCEPolicyAssignedJobSlots") or 0)
    submission_url, interface = contact_of(ce)
    candidate = Candidate(
        ce=ce.first("GlueCEUniqueID"),
        queue=ce.first("GlueCEName") or None,
        status=status or None,
        running=figure(state, "GlueCEStateRunningJobs"),
        waiting=figure(state, "GlueCEStateWaitingJobs"),
        free_slots=_free_slots(state),
        response_time=figure(state, "GlueCEStateEstimatedResponseTime"),
        max_wall_minutes=figure(policy, wall if policy.all(wall) else "GlueCEPolicyMaxWallClockTime"),
        max_memory_mb=first_known(named_figure(capabilities, "MaxMemoryMB"), _largest_node(ce, clusters)),
        max_cpus=least(figure(policy, "GlueCEPolicyMaxSlotsPerJob"), size or None),
        url=ce.first("GlueInformationServiceURL") or None,
        max_gpus=named_figure(capabilities, "MaxGPUsPerJob") or 0,
        free_gpus=named_figure(capabilities, "FreeGPUs"),
        site=_site(ce, clusters),
        submission_url=submission_url,
        interface=interface,
    )
    cannot_count_jobs = state.first("GlueCEStateWaitingJobs") == str(UNKNOWN_WAITING_JOBS)
    return Listing.for_job(needs, candidate, _admits(ce, views, view, needs), cannot_count_jobs)


def _largest_node(ce: Entry, clusters: Sequence[_ClusterFacts]) -> Optional[int]:
    """In MB. A queue without nodes still belongs to its cluster. Other providers also write 0 CPUs for unknown."""
    if figure(ce, "GlueCEInfoTotalCPUs") == 0 and PROVIDER_MARK in ce.all("GlueCECapability"):
        return None
    return max((cluster.node_memory for cluster in clusters), default=0) or None


def _site(ce: Entry, clusters: Sequence[_ClusterFacts]) -> Optional[str]:
    """A site BDII writes the site's registered name into the DN."""
    in_dn = (rdn.value for rdn in ce.parsed_dn() if rdn.attribute.lower() == "mds-vo-name")
    names = [name for name in in_dn if name.lower() not in _NO_SITE_NAMES]
    return next(filter(None, [*names, *(cluster.site for cluster in clusters)]), None)


def _free_slots(state: Entry) -> Optional[int]:
    # Our own CEs leave FreeJobSlots out when it is unknown, and then idle CPUs are no measure of it.
    counts_slots = state.all("GlueCEStateFreeJobSlots") or state.all("GlueCEPolicyAssignedJobSlots")
    return figure(state, "GlueCEStateFreeJobSlots" if counts_slots else "GlueCEStateFreeCPUs")

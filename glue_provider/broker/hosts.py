"""A cluster's hosts. GLUE has no node or CPU count for a cluster: readers add up the Host entries."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Optional

from glue_provider.broker.bases import bases_of, open_index
from glue_provider.broker.matching import figure
from glue_provider.ldif.entry import Entry

_LOADS = [f"GlueHostSMPLoad{form.format(minutes)}" for minutes in (1, 5, 15) for form in ("Last{}Min", "Min{}")]
_ATTRIBUTES = ("GlueHostUniqueID", "GlueHostArchitectureSMPSize", "GlueHostMainMemoryRAMSize", *_LOADS)


@dataclass(frozen=True)
class Host:
    host: str
    subcluster: Optional[str]
    cpus: Optional[int]
    memory_mb: Optional[int]
    load: Optional[float]  # the shortest average that is published


@dataclass(frozen=True)
class Cluster:
    cluster: str
    nodes: int
    cpus: int  # of the hosts that give theirs
    hosts: tuple[Host, ...]


def list_hosts(url: str, *, cluster: Optional[str] = None, timeout: float = 60) -> list[Cluster]:
    """The clusters under `url` that publish Host entries. Raises as `find_ces` does."""
    found: dict[str, dict[str, Host]] = defaultdict(dict)
    with open_index(url, timeout) as directory:
        for entry in directory.search_all(bases_of(directory), "(objectClass=GlueHost)", _ATTRIBUTES):
            parent = entry.parsed_dn().parent
            host = _host(entry, parent.value_of("GlueSubClusterUniqueID"))
            found[parent.value_of("GlueClusterUniqueID") or ""][host.host.lower()] = host
    wanted = [name for name in found if cluster is None or name.lower() == cluster.lower()]
    return [_cluster(name, found[name]) for name in sorted(wanted)]


def _cluster(name: str, by_name: dict[str, Host]) -> Cluster:
    hosts = tuple(by_name[each] for each in sorted(by_name))
    return Cluster(name, nodes=len(hosts), cpus=sum(host.cpus or 0 for host in hosts), hosts=hosts)


def _host(entry: Entry, subcluster: Optional[str]) -> Host:
    loads = (load / 100 for name in _LOADS if (load := figure(entry, name)) is not None)
    cpus, memory = figure(entry, "GlueHostArchitectureSMPSize"), figure(entry, "GlueHostMainMemoryRAMSize")
    return Host(entry.first("GlueHostUniqueID"), subcluster, cpus, memory, next(loads, None))

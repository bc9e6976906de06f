"""Which entries in a shared directory are this provider's, from this run or an earlier one."""

import re
from collections.abc import Collection, Mapping
from itertools import product

from glue_provider.glue.catalogue import catalogue
from glue_provider.glue.gateways import GATEWAYS
from glue_provider.glue.glue2 import APPLICATION_ID, ENVIRONMENT_ID
from glue_provider.glue.values import GATEWAY_MARK, PROVIDER_MARK
from glue_provider.ldif.dn import Dn, Rdn
from glue_provider.ldif.entry import Entry

_CE, _CLUSTER, _SERVICE = "GlueCEUniqueID", "GlueClusterUniqueID", "GLUE2ServiceID"
# All but the queue of `ce.example.org:2119/jobmanager-slurm-long`
_CE_PREFIX = re.compile(r"[^/]*/\w+-\w+-")
# `{queue}` in the template of an ID
_TEMPLATE_FIELD = re.compile(r"\{\w+\}")
# Finds the CEs and services that any glue-provider has published.
MARKED = f"(|(GlueCECapability={PROVIDER_MARK})(GLUE2EntityOtherInfo={PROVIDER_MARK}))"
_CLOSED = {
    "gluecestatestatus": "Closed",
    "gluecestatefreecpus": "0",
    "gluecestatefreejobslots": "0",
    "glue2endpointservingstate": "closed",
    "glue2computingshareservingstate": "closed",
    "glue2computingsharefreeslots": "0",
    "glue2computingsharefreeslotswithduration": "0",
}


def closed(entry: Entry) -> Entry:
    """For an entry of ours that should go, but has someone else's below it."""
    overrides = {name: [value] for name, value in _CLOSED.items() if name in entry.attributes}
    return Entry(entry.dn, {**entry.attributes, **overrides})


def _our_hosts(hosts: Collection[str], existing: Mapping[Dn, Entry]) -> set[str]:
    """These gateways, and those that an earlier run published with one of them. In lower case."""
    hosts_by_cluster: dict[str, set[str]] = {}
    for dn, entry in existing.items():
        if dn.attribute == _CE and PROVIDER_MARK in entry.all("GlueCECapability"):
            for cluster in _clusters_of(entry):
                hosts_by_cluster.setdefault(cluster, {cluster}).add(_host_of_ce(dn))
        elif dn.attribute == _SERVICE and PROVIDER_MARK in entry.all("GLUE2EntityOtherInfo"):
            hosts_by_cluster[dn.value] = set(_fields(entry, "GLUE2EntityOtherInfo", GATEWAY_MARK))
    return set(hosts).union(*(others for others in hosts_by_cluster.values() if not others.isdisjoint(hosts)))


def _host_of_ce(dn: Dn) -> str:
    host, _, _ = dn.value.partition(":")
    return host


def _clusters_of(ce: Entry) -> list[str]:
    return _fields(ce, "GlueForeignKey", f"{_CLUSTER}=")


def _fields(entry: Entry, attribute: str, prefix: str) -> list[str]:
    """What follows `prefix` in the attribute's values, in lower case."""
    values = (value.lower() for value in entry.all(attribute))
    return [value.removeprefix(prefix.lower()) for value in values if value.startswith(prefix.lower())]


class Ownership:
    """IDs contain a gateway's host, so they tell whose an entry is, whichever kind of gateway it was at the time."""

    def __init__(
        self, hosts: Collection[str], bases: Collection[Dn], wanted: Collection[Dn], existing: Mapping[Dn, Entry]
    ) -> None:
        self._hosts = _our_hosts(hosts, existing)
        self._wanted = frozenset(wanted)
        self._existing = existing
        self._bases = bases
        prefixes = (_CE_PREFIX.match(dn.value) for dn in wanted if dn.attribute == _CE)
        self._ce_prefixes = tuple({prefix.group() for prefix in prefixes if prefix})
        gateways = GATEWAYS.values()
        self._services = self._pattern(*(gateway.service_id for gateway in gateways))
        self._below_service = {
            "GLUE2EndpointID": self._pattern(*(each.id for gateway in gateways for each in gateway.interfaces)),
            "GLUE2ManagerID": self._pattern(*(gateway.manager_id for gateway in gateways)),
            "GLUE2ShareID": self._pattern(*(gateway.share_id for gateway in gateways)),
            "GLUE2ResourceID": self._pattern(ENVIRONMENT_ID),
            "GLUE2ApplicationEnvironmentID": self._pattern(APPLICATION_ID),
        }
        # These have the IDs of ours, but another provider on this host publishes them.
        self.contested = self._contested_clusters() | self._contested_services()

    def may_write(self, dn: Dn) -> bool:
        """Our SubClusters can stand beside another's in a cluster; a service is all one provider's."""
        services = (top for top in self.contested if top.attribute == _SERVICE)
        return dn not in self.contested and not any(dn.is_within(service) for service in services)

    def stale(self) -> set[Dn]:
        """Ours, and no longer wanted."""
        ours: set[Dn] = set()
        parents_first = sorted(filter(self.may_write, self._existing), key=len)
        for dn in parents_first:
            if (
                dn in self._wanted
                or (dn.parent in self._bases and self._is_our_top(dn))
                or (dn.parent in ours and self._is_our_child(dn))
            ):
                ours.add(dn)
        return ours - self._wanted

    def _contested_clusters(self) -> set[Dn]:
        foreign_ces = (dn for dn in self._existing if dn.attribute == _CE and not self._is_our_top(dn))
        named = {
            ce.parent.child(catalogue().canonical_rdn(Rdn(_CLUSTER, cluster)))
            for ce in foreign_ces
            for cluster in _clusters_of(self._existing[ce])
            if cluster in self._hosts
        }
        return named & self._existing.keys()

    def _contested_services(self) -> set[Dn]:
        parents_of_unwanted = {dn.parent for dn in self._existing.keys() - self._wanted}
        shared = parents_of_unwanted & self._existing.keys() & self._wanted
        return {dn for dn in shared if dn.attribute == _SERVICE and not self._is_our_top(dn)}

    def _pattern(self, *templates: str) -> "re.Pattern[str]":
        """Matches any ID that one of the templates gives on one of our hosts."""
        alternatives = []
        for template, host in product(templates, self._hosts):
            fixed_parts = _TEMPLATE_FIELD.split(template.replace("{host}", host))
            alternatives.append(".+".join(map(re.escape, fixed_parts)))
        return re.compile("|".join(alternatives), re.IGNORECASE)

    def _is_our_top(self, dn: Dn) -> bool:
        entry = self._existing[dn]
        if dn.attribute == _CE:
            is_marked = _host_of_ce(dn) in self._hosts and PROVIDER_MARK in entry.all("GlueCECapability")
            return is_marked or dn.value.startswith(self._ce_prefixes)
        if dn.attribute == _SERVICE:  # the gateway's own provider can use the same ID
            return bool(self._services.fullmatch(dn.value)) and PROVIDER_MARK in entry.all("GLUE2EntityOtherInfo")
        return dn.attribute == _CLUSTER and dn.value in self._hosts

    def _is_our_child(self, dn: Dn) -> bool:
        if dn.parent.attribute == _SERVICE:
            pattern = self._below_service.get(dn.attribute)
            return bool(pattern and pattern.fullmatch(dn.value))
        if dn.attribute in ("GLUE2PolicyID", "GLUE2BenchmarkID"):
            return dn.value.startswith(f"{dn.parent.value}:")
        if dn.attribute == "GlueSubClusterUniqueID":
            return dn.value.startswith(f"{dn.parent.value}-")
        return dn.attribute in ("GlueVOViewLocalID", "GlueHostUniqueID")

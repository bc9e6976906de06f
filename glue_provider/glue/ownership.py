"""Which entries in a shared directory are this provider's, from this run or an earlier one."""

import re
from collections.abc import Collection, Mapping

from glue_provider.config import Config
from glue_provider.glue.catalogue import DnKey, catalogue
from glue_provider.glue.gateways import GATEWAYS
from glue_provider.glue.glue2 import APPLICATION_ID, ENVIRONMENT_ID
from glue_provider.glue.values import PROVIDER_MARK, Id
from glue_provider.ldif.entry import Entry

_CLOSED = {
    "gluecestatestatus": "Closed",
    "gluecestatefreecpus": "0",
    "gluecestatefreejobslots": "0",
    "glue2endpointservingstate": "closed",
    "glue2computingshareservingstate": "closed",
    "glue2computingsharefreeslots": "0",
}


def closed(entry: Entry) -> Entry:
    """For an entry of ours that should go, but has someone else's below it."""
    return Entry(entry.dn, {name: [_CLOSED[name]] if name in _CLOSED else v for name, v in entry.attributes.items()})


class Ownership:
    """IDs hold the CE's host, so they tell whose an entry is, whichever gateway was configured at the time."""

    def __init__(self, config: Config, wanted: Collection[DnKey], existing: Mapping[DnKey, Entry]) -> None:
        self._host = config.ce.host
        self._wanted = frozenset(wanted)
        self._existing = existing
        self._bases = [catalogue().dn_key(base) for base in (config.publish.base_dn, config.publish.glue2_base_dn)]
        ces = (key[0][0][1] for key in wanted if key[0][0][0] == "GlueCEUniqueID")
        self._ce_prefixes = tuple({match[0] for ce in ces if (match := re.match(r"[^/]*/\w+-\w+-", ce))})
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

    def may_write(self, key: DnKey) -> bool:
        """Our SubClusters can stand beside another's in a cluster; a service is all one provider's."""
        services = (top for top in self.contested if top[0][0][0] == "GLUE2ServiceID")
        return key not in self.contested and not any(key[-len(top) :] == top for top in services)

    def stale(self) -> set[DnKey]:
        """Ours, and no longer wanted."""
        ours: set[DnKey] = set()
        for key in sorted(filter(self.may_write, self._existing), key=len):
            parent = key[1:]
            if (
                key in self._wanted
                or (parent in self._bases and self._is_our_top(key))
                or (parent in ours and self._is_our_child(key))
            ):
                ours.add(key)
        return ours - self._wanted

    def _contested_clusters(self) -> set[DnKey]:
        cluster = catalogue().rdn_key((("GlueClusterUniqueID", self._host),))
        ces = (key for key in self._existing if key[0][0][0] == "GlueCEUniqueID" and not self._is_our_top(key))
        return {(cluster, *ce[1:]) for ce in ces if self._names_our_cluster(self._existing[ce])} & self._existing.keys()

    def _contested_services(self) -> set[DnKey]:
        with_strangers = (
            {key[1:] for key in self._existing.keys() - self._wanted} & self._existing.keys() & self._wanted
        )
        return {key for key in with_strangers if key[0][0][0] == "GLUE2ServiceID" and not self._is_our_top(key)}

    def _names_our_cluster(self, ce: Entry) -> bool:
        return f"glueclusteruniqueid={self._host.lower()}" in map(str.lower, ce.all("GlueForeignKey"))

    def _pattern(self, *templates: str) -> "re.Pattern[str]":
        texts = (Id(template.replace("{host}", self._host)) for template in templates)
        return re.compile("|".join(".+".join(map(re.escape, re.split(r"\{\w+\}", text))) for text in texts))

    def _is_our_top(self, key: DnKey) -> bool:
        entry = self._existing[key]
        name, value = key[0][0]
        host = self._host.lower()
        if name == "GlueCEUniqueID":
            is_marked = value.startswith(f"{host}:") and PROVIDER_MARK in entry.all("GlueCECapability")
            return is_marked or value.startswith(self._ce_prefixes)
        if name == "GLUE2ServiceID":  # the gateway's own provider can use the same ID
            return bool(self._services.fullmatch(value)) and PROVIDER_MARK in entry.all("GLUE2EntityOtherInfo")
        return (name, value) == ("GlueClusterUniqueID", host)

    def _is_our_child(self, key: DnKey) -> bool:
        (name, value), (parent_name, parent) = key[0][0], key[1][0]
        if parent_name == "GLUE2ServiceID":
            return name in self._below_service and bool(self._below_service[name].fullmatch(value))
        if name in ("GLUE2PolicyID", "GLUE2BenchmarkID"):
            return value.startswith(f"{parent}:")
        if name == "GlueSubClusterUniqueID":
            return value.startswith(f"{parent}-")
        return name in ("GlueVOViewLocalID", "GlueHostUniqueID")

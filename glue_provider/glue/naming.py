"""The IDs of a site's entities, and the facts that both GLUE versions must agree on."""

import re
from collections import Counter
from typing import Optional

from glue_provider.config.settings import BDII_PORT, Config
from glue_provider.glue.gateways import GATEWAYS
from glue_provider.glue.values import Id, name_tokens, unique_tokens
from glue_provider.ldif.url import LdapUrl
from glue_provider.site.view import QueueView, SiteView, Subcluster

_is_no_name = re.compile(r"[\d.]*|localhost.*|.*:.*").fullmatch


def information_service_url(config: Config) -> LdapUrl:
    default = LdapUrl("ldap", config.ce.host, BDII_PORT, config.publish.base_dn)
    if config.information_service_url is None:
        return default
    url = LdapUrl.parse(config.information_service_url)
    return url if url.base else url._replace(base=default.base)


class Naming:
    def __init__(self, view: SiteView, config: Config) -> None:
        self._view = view
        self._config = config
        self.host = config.ce.host
        self.gateway = GATEWAYS[config.ce.gateway]
        # To a gateway, Torque is PBS.
        self.lrms = "pbs" if view.product == "torque" else view.product
        self.queues = name_tokens(queue.name for queue in view.queues)
        self.vos = name_tokens(vo.name for vo in config.vos)
        self.subclusters = name_tokens(subcluster.name for subcluster in view.subclusters)
        self._cpus = {subcluster.name: logical_cpus(subcluster) for subcluster in view.subclusters}

    @property
    def ce_port(self) -> int:
        # ARC's CE IDs name its GridFTP port; `ce.port` is that of its web service.
        configured = None if self._config.ce.gateway == "arc" else self._config.ce.port
        return configured or self.gateway.ce_port

    def ce(self, queue: str) -> Id:
        lrms = "SLURM" if (self._config.ce.gateway, self.lrms) == ("arc", "slurm") else self.lrms
        return Id(f"{self.host}:{self.ce_port}/{self.gateway.ce_prefix}-{lrms}-{self.queues[queue]}")

    def hosts(self) -> dict[str, str]:
        """Fully qualified names, by the scheduler's names."""
        hosts = [host for subcluster in self._view.subclusters for host in subcluster.hosts]
        domain = self._config.publish.host_domain or self.host.partition(".")[2]
        if re.fullmatch(r"[\d.]*", domain):
            domain = ""
        # Several nodes can be on one machine, and a node's host name can be an address.
        sharers = Counter(host.hostname for host in hosts)
        labels = {}
        for host in hosts:
            usable = sharers[host.hostname] == 1 and not _is_no_name(host.hostname)
            name = host.hostname if usable and ("." in host.hostname or "." not in host.name) else host.name
            labels[host.name] = name if "." in name or not domain else f"{name}.{domain}"
        return unique_tokens(labels)

    def scaling_reference(self, queue: QueueView) -> Optional[int]:
        """As configured, else the mean SI00 of the CPUs in the queue's subclusters, if each has one."""
        if self._config.ce.scaling_reference_si00:
            return self._config.ce.scaling_reference_si00
        weighted = [
            (self._config.facts(name).si00 or 0, cpus) for name in queue.subclusters if (cpus := self._cpus[name])
        ]
        if not weighted or not all(score for score, _ in weighted):
            return None
        return round(sum(score * cpus for score, cpus in weighted) / sum(cpus for _, cpus in weighted))


def logical_cpus(subcluster: Subcluster) -> Optional[int]:
    return sum(host.hardware.logical_cpus or 0 for host in subcluster.hosts) or None


def physical_cpus(subcluster: Subcluster, config: Config) -> Optional[int]:
    configured = config.facts(subcluster.name).cpu_sockets
    sockets = [configured or host.hardware.sockets or 0 for host in subcluster.hosts if host.hardware.logical_cpus]
    return sum(sockets) if sockets and all(sockets) else None

"""The IDs of a site's entities, and the facts that both GLUE versions must agree on."""

import re
from collections import Counter
from typing import Optional

from glue_provider.config.settings import BDII_PORT, Ce, Config, node_facts
from glue_provider.glue.gateways import GATEWAYS, port_in_ids
from glue_provider.glue.values import Id, name_tokens, unique_tokens
from glue_provider.ldif.url import LdapUrl
from glue_provider.site.view import HostView, QueueView, SiteView, Subcluster

# 10.0.0.1, or nothing
_DIGITS_AND_DOTS = re.compile(r"[\d.]*")
_GATEWAY_SPELLINGS = {"torque": "pbs", "htcondor": "condor"}
_ARC_SPELLINGS = {"slurm": "SLURM", "condor": "Condor"}


def information_service_url(config: Config) -> LdapUrl:
    default = LdapUrl("ldap", config.ce.host, BDII_PORT, config.publish.base_dn)
    if config.information_service_url is None:
        return default
    url = LdapUrl.parse(config.information_service_url)
    return url if url.base else url._replace(base=default.base)


class Naming:
    """A token is a name as it appears in IDs."""

    def __init__(self, view: SiteView, config: Config) -> None:
        self._view = view
        self._config = config
        self.lrms = _GATEWAY_SPELLINGS.get(view.product, view.product)
        self.queues = name_tokens(queue.name for queue in view.queues)
        self.vos = name_tokens(vo.name for vo in config.vos)
        self.subclusters = name_tokens(subcluster.name for subcluster in view.subclusters)
        self._cpus = {subcluster.name: logical_cpus(subcluster) for subcluster in view.subclusters}

    def ce_id(self, ce: Ce, queue: str) -> Id:
        lrms = _ARC_SPELLINGS.get(self.lrms, self.lrms) if ce.gateway == "arc" else self.lrms
        return Id(f"{ce.host}:{port_in_ids(ce)}/{GATEWAYS[ce.gateway].ce_prefix}-{lrms}-{self.queues[queue]}")

    def hosts(self) -> dict[str, str]:
        """Tokens of the fully qualified names, by the scheduler's names."""
        hosts = [host for subcluster in self._view.subclusters for host in subcluster.hosts]
        domain = self._config.publish.host_domain or self._config.ce.host.partition(".")[2]
        has_domain = not _DIGITS_AND_DOTS.fullmatch(domain)
        nodes_per_machine = Counter(host.hostname for host in hosts)
        labels = {}
        for host in hosts:
            name = _better_name(host) if nodes_per_machine[host.hostname] == 1 else host.name
            labels[host.name] = f"{name}.{domain}" if has_domain and "." not in name else name
        return unique_tokens(labels)

    def scaling_info(self, queue: QueueView, ce: Ce) -> list[str]:
        """What APEL reads."""
        reference = ce.scaling_reference_si00 or self._mean_si00(queue)
        if not reference and ce.facts:  # its queues can give the same nodes different scores
            reference = node_facts(ce.facts.nodes.get(queue.name, {})).si00
        return [f"CPUScalingReferenceSI00={reference}"] if reference else []

    def _mean_si00(self, queue: QueueView) -> Optional[int]:
        """Over the CPUs of the queue's subclusters, if each of them has a score."""
        total_score = total_cpus = 0
        for name in queue.subclusters:
            score, cpus = self._config.facts(name).si00, self._cpus[name]
            if not cpus:
                continue
            if not score:
                return None
            total_score += score * cpus
            total_cpus += cpus
        return round(total_score / total_cpus) if total_cpus else None


def _better_name(host: HostView) -> str:
    """The host name that the scheduler has for a node, unless the node's own name says more."""
    is_address = _DIGITS_AND_DOTS.fullmatch(host.hostname) or ":" in host.hostname
    is_less_qualified = "." in host.name and "." not in host.hostname
    return host.name if is_address or is_less_qualified or host.hostname.startswith("localhost") else host.hostname


def logical_cpus(subcluster: Subcluster) -> Optional[int]:
    return sum(host.hardware.logical_cpus or 0 for host in subcluster.hosts) or None


def physical_cpus(subcluster: Subcluster, config: Config) -> Optional[int]:
    configured = config.facts(subcluster.name).cpu_sockets
    sockets = [configured or host.hardware.sockets or 0 for host in subcluster.hosts if host.hardware.logical_cpus]
    return sum(sockets) if sockets and all(sockets) else None

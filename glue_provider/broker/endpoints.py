"""Where jobs are submitted, and whether that place takes them now."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, Optional

from glue_provider.broker.matching import PRODUCTION, Candidate
from glue_provider.ldif.entry import Entry

CLASS = "GLUE2ComputingEndpoint"
ATTRIBUTES = (
    "GLUE2EndpointID", "GLUE2EndpointURL", "GLUE2EndpointInterfaceName", "GLUE2EndpointCapability",
    "GLUE2EndpointServingState", "GLUE2EndpointHealthState", "GLUE2EndpointServiceForeignKey",
)  # fmt: skip

_JOB_CAPABILITIES = {"executionmanagement.jobcreation", "executionmanagement.jobexecution"}
_MOST_OPEN_FIRST = (PRODUCTION, "Queueing", "Draining", "Closed")
_ARC_REST = "org.nordugrid.arcrest"
_EMI_ES = "org.ogf.glue.emies.activitycreation"
_GRIDFTP = "org.nordugrid.gridftpjob"
_REMOVED_IN_ARC_7 = (_EMI_ES, _GRIDFTP)
# GLUE 1.3 does not name the interface, but each has its own form of contact string.
_CONTACT_FORMS = {
    _ARC_REST: re.compile(r"https://[^/]+/arex\b"),
    _GRIDFTP: re.compile(r"gsiftp://"),
    "org.opensciencegrid.htcondorce": re.compile(r"condor://"),
    "org.glite.ce.CREAM": re.compile(r"https://[^/]+/ce-cream/"),
    "org.globus.gram": re.compile(r"gram://|[^/]+/jobmanager-"),
}
# ARC 5.4.4 or nordugrid-arc-5.4.4, whose web service was EMI ES
_ARC_BEFORE_REST = re.compile(r"\D*[0-5]\.")
# https://ce.example.org:443/arex, or ce.example.org:2811/nordugrid-SLURM-long
_ADDRESS = re.compile(r"(?:[a-z][a-z0-9+.-]*://)?(?P<host>\[[^\]]*\]|[^:/?\s]*)(?::(?P<port>[0-9]+))?")


class HostAndPort(NamedTuple):
    host: str
    port: Optional[str]

    @classmethod
    def of(cls, url_or_ce_id: str) -> "HostAndPort":
        match = _ADDRESS.match(url_or_ce_id.lower())
        assert match  # every part can be empty
        return cls(match["host"], match["port"])


class JobEndpoint(NamedTuple):
    id: str
    service: str
    url: str
    interface: str
    status: str  # in the words of GLUE 1.3
    is_healthy: bool

    @property
    def address(self) -> HostAndPort:
        return HostAndPort.of(self.url)


def job_endpoint(entry: Entry) -> Optional[JobEndpoint]:
    """None for one that takes no jobs. ARC publishes its information and delegation services in the same class."""
    url = entry.first("GLUE2EndpointURL")
    capabilities = {each.strip().lower() for each in entry.all("GLUE2EndpointCapability")}
    takes_jobs = capabilities & _JOB_CAPABILITIES if capabilities else not url.lower().startswith("ldap")
    if not takes_jobs:
        return None
    health = entry.first("GLUE2EndpointHealthState").lower()
    state = entry.first("GLUE2EndpointServingState").capitalize() or PRODUCTION
    return JobEndpoint(
        id=entry.first("GLUE2EndpointID"),
        service=service_of(entry, "GLUE2EndpointServiceForeignKey"),
        url=url,
        interface=entry.first("GLUE2EndpointInterfaceName"),
        status="Closed" if health == "critical" else state,
        is_healthy=health == "ok",
    )


def service_of(entry: Entry, key: str) -> str:
    """The DN comes first: the parent must exist, while a key can name anything."""
    return entry.parsed_dn().value_of("GLUE2ServiceID") or entry.first(key)


def of_ce(ce_id: str, candidates: Sequence[JobEndpoint]) -> Sequence[JobEndpoint]:
    """Where a host has two gateways, the port in the ID tells which service is meant."""
    address = HostAndPort.of(ce_id)
    services = {each.service for each in candidates if each.address == address}
    return [each for each in candidates if each.service in services] or candidates


def reached_through(ce: Candidate, endpoints: Iterable[JobEndpoint]) -> Candidate:
    """A queue is only as open as its best endpoint."""
    best = min(endpoints, key=_preference, default=None)
    if best is None:
        return ce
    if ce.status in (PRODUCTION, None) and best.status != PRODUCTION:
        ce = replace(ce, status=best.status)
    return replace(ce, submission_url=best.url, interface=best.interface or None) if best.url else ce


def _preference(endpoint: JobEndpoint) -> tuple[object, ...]:
    states = _MOST_OPEN_FIRST
    openness = states.index(endpoint.status) if endpoint.status in states else len(states)
    return openness, not endpoint.url, not endpoint.is_healthy, _age(endpoint.interface), endpoint.id


def _age(interface: Optional[str]) -> int:
    return 1 + _REMOVED_IN_ARC_7.index(interface) if interface in _REMOVED_IN_ARC_7 else 0


def contact_of(ce: Entry) -> tuple[Optional[str], Optional[str]]:
    """The URL and the interface that a GLUE 1.3 CE gives by itself. Its ID is no address: ARC 7 keeps a dead port."""
    version = ce.first("GlueCEImplementationVersion")
    urls = filter(None, map(str.strip, ce.all("GlueCEInfoContactString")))
    contacts = ((url, _interface_of(url, version)) for url in urls)
    return min(contacts, key=lambda contact: _age(contact[1]), default=(None, None))


def _interface_of(url: str, version: str) -> Optional[str]:
    interface = next((name for name, form in _CONTACT_FORMS.items() if form.match(url)), None)
    return _EMI_ES if interface == _ARC_REST and _ARC_BEFORE_REST.match(version) else interface

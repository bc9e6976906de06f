"""The IDs and endpoints of each kind of gateway. Brokers recognise a CE by the form of its IDs."""

import re
from typing import NamedTuple, Optional

from glue_provider.config import Ce


class Interface(NamedTuple):
    """The ID and the URL are templates, which can use {host}, {port} and {lrms}."""

    id: str
    url: str
    name: str
    port: int


class GatewayKind(NamedTuple):
    implementation: Optional[str]
    service_type: str
    ce_port: int
    ce_prefix: str
    interfaces: tuple[Interface, ...] = ()  # all that any version has
    service_id: str = "urn:ogf:ComputingService:{host}:batch"
    manager_id: str = "urn:ogf:ComputingManager:{host}:{lrms}"
    share_id: str = "urn:ogf:ComputingShare:{host}:{share}"
    policy_scheme: str = "basic"
    rule_prefix: str = "vo:"


_ARC_URL = "https://{host}:{port}/arex"
_EMI_ES = Interface(
    f"urn:ogf:ComputingEndpoint:{{host}}:emies:{_ARC_URL}", _ARC_URL, "org.ogf.glue.emies.activitycreation", 443
)
_REST = Interface(f"urn:ogf:ComputingEndpoint:{{host}}:rest:{_ARC_URL}", _ARC_URL, "org.nordugrid.arcrest", 443)
_GRIDFTP = Interface(
    "urn:ogf:ComputingEndpoint:{host}:gridftpjob:gsiftp://{host}:{port}/jobs",
    "gsiftp://{host}:{port}/jobs",
    "org.nordugrid.gridftpjob",
    2811,
)
_GRAM = Interface("{host}_org.globus.gram", "gram://{host}:{port}/jobmanager-{lrms}", "org.globus.gram", 2119)
_CREAM = Interface("{host}_org.glite.ce.CREAM", "https://{host}:{port}/ce-cream/services", "org.glite.ce.CREAM", 8443)
_CONDOR = Interface("{host}_HTCondorCE", "condor://{host}:{port}", "org.opensciencegrid.htcondorce", 9619)

GATEWAYS = {
    "none": GatewayKind(implementation=None, service_type="other", ce_port=2119, ce_prefix="jobmanager"),
    "gram": GatewayKind(
        implementation="Globus",
        service_type="org.globus.gram",
        ce_port=2119,
        ce_prefix="jobmanager",
        interfaces=(_GRAM,),
        policy_scheme="org.glite.standard",
        rule_prefix="VO:",
    ),
    "cream": GatewayKind(
        implementation="CREAM",
        service_type="org.glite.ce.CREAM",
        ce_port=8443,
        ce_prefix="cream",
        interfaces=(_CREAM,),
        service_id="{host}_ComputingElement",
        manager_id="{host}_ComputingElement_Manager",
        share_id="{share}_{host}_ComputingElement",
        policy_scheme="org.glite.standard",
        rule_prefix="VO:",
    ),
    "arc": GatewayKind(
        implementation="nordugrid-arc",
        service_type="org.nordugrid.arex",
        ce_port=2811,
        ce_prefix="nordugrid",
        interfaces=(_EMI_ES, _REST, _GRIDFTP),
        service_id="urn:ogf:ComputingService:{host}:arex",
    ),
    "htcondor-ce": GatewayKind(
        implementation="HTCondorCE",
        service_type="org.opensciencegrid.htcondorce",
        ce_port=9619,
        ce_prefix="htcondorce",
        interfaces=(_CONDOR,),
        service_id="{host}_HTCondorCE_Service",
        manager_id="{host}_HTCondorCE_Manager",
        share_id="{host}_{share}_share",
        policy_scheme="org.glite.standard",
    ),
}


def interfaces(ce: Ce) -> list[Interface]:
    """Those that this gateway has, each with its configured port."""
    if ce.gateway != "arc":
        return [each._replace(port=ce.port or each.port) for each in GATEWAYS[ce.gateway].interfaces]
    version = major_version(ce)
    if version is not None and version >= 7:
        # ARC 7 has only REST, but DIRAC looks for "emies" in the ID of an endpoint.
        return [_at_web_service(_REST._replace(id=_EMI_ES.id), ce)]
    web = [_EMI_ES] if version is not None and version < 6 else [_EMI_ES, _REST]
    web = [_at_web_service(each, ce) for each in web]
    return [*web, _GRIDFTP] if ce.gridftp else web


def _at_web_service(interface: Interface, ce: Ce) -> Interface:
    url = ce.url or _ARC_URL
    return interface._replace(id=interface.id.replace(_ARC_URL, url), url=url, port=ce.port or interface.port)


def major_version(ce: Ce) -> Optional[int]:
    number = re.search(r"[0-9]+", ce.version or "")  # 7.0.0 or nordugrid-arc-6.17
    return int(number.group()) if number else None


def port_in_ids(ce: Ce) -> int:
    """ARC's CE IDs always contain the GridFTP port; its `ce.port` is that of the web service."""
    usual = GATEWAYS[ce.gateway].ce_port
    return usual if ce.gateway == "arc" else ce.port or usual


def contact_string(ce: Ce, lrms: str) -> Optional[str]:
    """The URL of its first interface. For ARC, that is the web service."""
    return next((each.url.format(host=ce.host, port=each.port, lrms=lrms) for each in interfaces(ce)), None)


def submission_port(ce: Ce) -> Optional[int]:
    """The port in the CE's ID if the gateway takes jobs there, or else one on which it does."""
    ports = [interface.port for interface in interfaces(ce)]
    return port_in_ids(ce) if port_in_ids(ce) in ports else next(iter(ports), None)

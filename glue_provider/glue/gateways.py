"""How each kind of gateway shapes IDs and endpoints. Brokers recognise a CE by these shapes."""

from dataclasses import dataclass
from typing import Optional


@dataclass(frozen=True)
class Interface:
    """Templates can use {host}, {port} and {lrms}."""

    id: str
    url: str
    name: str
    port: int


@dataclass(frozen=True)
class Gateway:
    implementation: Optional[str]
    service_type: str
    ce_port: int
    ce_prefix: str
    interfaces: tuple[Interface, ...] = ()
    service_id: str = "urn:ogf:ComputingService:{host}:batch"
    manager_id: str = "urn:ogf:ComputingManager:{host}:{lrms}"
    share_id: str = "urn:ogf:ComputingShare:{host}:{share}"
    policy_scheme: str = "basic"
    rule_prefix: str = "vo:"
    # DIRAC drops an ARC share that has ShareEndpointForeignKey, and finds HTCondor-CE by that key.
    general_endpoint_key: bool = True


GRIDFTP = Interface(
    "urn:ogf:ComputingEndpoint:{host}:gridftpjob:gsiftp://{host}:{port}/jobs",
    "gsiftp://{host}:{port}/jobs",
    "org.nordugrid.gridftpjob",
    2811,
)

GATEWAYS = {
    "none": Gateway(None, "other", 2119, "jobmanager"),
    "gram": Gateway(
        "Globus",
        "org.globus.gram",
        2119,
        "jobmanager",
        (Interface("{host}_org.globus.gram", "gram://{host}:{port}/jobmanager-{lrms}", "org.globus.gram", 2119),),
        policy_scheme="org.glite.standard",
        rule_prefix="VO:",
    ),
    "cream": Gateway(
        "CREAM",
        "org.glite.ce.CREAM",
        8443,
        "cream",
        (
            Interface(
                "{host}_org.glite.ce.CREAM", "https://{host}:{port}/ce-cream/services", "org.glite.ce.CREAM", 8443
            ),
        ),
        service_id="{host}_ComputingElement",
        manager_id="{host}_ComputingElement_Manager",
        share_id="{share}_{host}_ComputingElement",
        policy_scheme="org.glite.standard",
        rule_prefix="VO:",
    ),
    "arc": Gateway(
        "nordugrid-arc",
        "org.nordugrid.arex",
        2811,
        "nordugrid",
        (
            Interface(
                "urn:ogf:ComputingEndpoint:{host}:emies:https://{host}:{port}/arex",
                "https://{host}:{port}/arex",
                "org.ogf.glue.emies.activitycreation",
                443,
            ),
            GRIDFTP,
        ),
        service_id="urn:ogf:ComputingService:{host}:arex",
        general_endpoint_key=False,
    ),
    "htcondor-ce": Gateway(
        "HTCondorCE",
        "org.opensciencegrid.htcondorce",
        9619,
        "htcondorce",
        (Interface("{host}_HTCondorCE", "condor://{host}:{port}", "org.opensciencegrid.htcondorce", 9619),),
        service_id="{host}_HTCondorCE_Service",
        manager_id="{host}_HTCondorCE_Manager",
        share_id="{host}_{share}_share",
        policy_scheme="org.glite.standard",
    ),
}

"""Checks on what DIRAC, APEL and ALICE will make of the entries."""

from collections.abc import Iterator

from glue_provider.admin.doctor.arc_ldap import ask_arc
from glue_provider.admin.doctor.facts import Facts
from glue_provider.admin.doctor.verdicts import Verdict, failed, from_notices, ok, skipped
from glue_provider.common.notices import Notice
from glue_provider.config import Config
from glue_provider.glue import dirac as dirac_rules
from glue_provider.glue.gateways import major_version
from glue_provider.site.gateways import GatewayView

_PLUGIN = "the static LDIF decides this"


def apel(facts: Facts) -> Verdict:
    if facts.is_plugin:
        return skipped(_PLUGIN)
    ces = [entry for entry in facts.entries if entry.is_a("GlueCE") and entry.first("GlueCEInfoTotalCPUs") != "0"]
    if not ces:
        return skipped("no GLUE 1.3 CE with CPUs is published")
    unrated = [
        ce.first("GlueCEName")
        for ce in ces
        if not any(value.startswith("CPUScalingReferenceSI00=") for value in ce.all("GlueCECapability"))
    ]
    if unrated:
        message = f"APEL finds no benchmark for {', '.join(dict.fromkeys(unrated))}, so it cannot scale the CPU time"
        remedy = "set node_defaults.benchmarks.hepscore23, or ce.scaling_reference_si00"
        return from_notices([Notice("no-benchmark", message, remedy)])
    return ok("APEL finds a benchmark for every CE")


def alice(facts: Facts) -> Verdict:
    """ALICE's pilot factory reads an ARC CE's own LDAP port, and no BDII."""
    server = ask_arc(facts) if any(vo.name.lower() == "alice" for vo in facts.config.vos) else None
    if server is None:
        return skipped("this is no ARC CE with the VO alice")
    if server.serves_alice:
        return ok(f"port {server.port} has a share for alice")
    remedy = "keep [infosys/ldap], [infosys/glue2/ldap] and advertisedvo=alice in arc.conf, and start arc-infosys-ldap"
    return failed(f"port {server.port} has no GLUE 2 share for alice, so ALICE sends no pilots", remedy)


def dirac(facts: Facts) -> Verdict:
    if facts.is_plugin:
        return skipped(_PLUGIN)
    gateways = [gateway for gateway in facts.gateways if gateway.ce.gateway in dirac_rules.GATEWAYS]
    if not gateways:
        return skipped("DIRAC reads only the gateways arc and htcondor-ce")
    notices = [
        *_site_notices(facts),
        *(each for gateway in gateways for each in _gateway_notices(gateway, facts.config)),
    ]
    return from_notices(notices) if notices else ok("DIRAC finds the queues, and their time limits")


def _site_notices(facts: Facts) -> Iterator[Notice]:
    if 2 not in facts.config.publish.versions:
        yield Notice("glue2-off", "DIRAC reads GLUE 2, which is switched off", "add 2 to publish.glue")
    if not facts.config.vos:
        yield Notice("no-vo", "DIRAC looks for the shares of its VO, and no VO is configured", "list them under vos")
    shares = (entry for entry in facts.entries if entry.is_a("GLUE2ComputingShare"))
    unlimited = {
        share.first("GLUE2ComputingShareMappingQueue")
        for share in shares
        if not share.first("GLUE2ComputingShareMaxWallTime")
    }
    if unlimited:
        message = f"no wall time limit is published for {', '.join(sorted(unlimited))}, so DIRAC assumes 24 hours"
        yield Notice("no-wall-time", message, "set queues.overrides.QUEUE.max_wall_minutes")


def _gateway_notices(gateway: GatewayView, config: Config) -> Iterator[Notice]:
    ce = gateway.ce
    if ce.gateway == "arc" and major_version(ce) is None:
        message = f"the ARC version of {ce.host} is not set, so a GridFTP endpoint is published, which ARC 7 lacks"
        yield Notice("no-arc-version", message, "set ce.version")
    if ce.gateway != "htcondor-ce":
        return
    guesses = []
    for vo in config.vos:
        choices = [queue for queue in gateway.view.queues if vo.name in queue.vos]
        if len(choices) > 1 and not dirac_rules.configured_queue(ce, vo.name):
            guesses.append(f"{dirac_rules.submission_queue(gateway, vo.name)} for {vo.name}")
    if guesses:
        message = f"DIRAC sees one queue of {ce.host} for each VO, and we guess that it is {', '.join(guesses)}"
        yield Notice(
            "guessed-queue", message, "set ce.queue, or ce.vo_queues, to the queue that the gateway submits to"
        )

"""GLUE 2.0: one ComputingService, with one manager, and with endpoints and shares for each gateway.

Numbers are unsigned, so a limit that does not exist is left out.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Optional

from glue_provider.config import Ce, Config, Downtime
from glue_provider.glue import dirac, environments, shares
from glue_provider.glue.gateways import GATEWAYS, Interface, interfaces
from glue_provider.glue.naming import Naming
from glue_provider.glue.values import (
    GATEWAY_MARK,
    PROVIDER_MARK,
    UNDEFINED_TEXT,
    Attributes,
    Id,
    Rendered,
    field_values,
    name_tokens,
    plain_text,
    prefixed,
    queue_gpu_info,
    render,
    unique_tokens,
)
from glue_provider.ldif.dn import child_dn
from glue_provider.ldif.entry import Entry
from glue_provider.model import Limits
from glue_provider.site.gateways import GatewayView
from glue_provider.site.time_scaling import fastest_scaling
from glue_provider.site.view import JobSummary, Offer, QueueView, SiteView, Status, Subcluster

ENVIRONMENT_ID = "urn:ogf:ExecutionEnvironment:{host}:{name}"
APPLICATION_ID = "urn:ogf:ApplicationEnvironment:{host}:{name}"

_CAPABILITY = "executionmanagement.jobexecution"
_BENCHMARK_TYPES = {"si00": "specint2000", "sf00": "specfp2000"}
_WHOLE_QUEUE = ""  # in place of a VO's name, if no VO is configured
_OPEN_TO_ALL: Rendered = {"GLUE2PolicyScheme": ["basic"], "GLUE2PolicyRule": ["ALL"]}


def creation_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def serving_state(view: SiteView) -> str:
    """Of an endpoint: that of its most open queue."""
    statuses = {queue.offer.status for queue in view.queues}
    return min(statuses, key=list(Status).index, default=Status.CLOSED).value.lower()


def downtime_attributes(downtime: Optional[Downtime]) -> Attributes:
    if downtime is None:
        return {}
    return prefixed(
        "GLUE2EndpointDowntime",
        Announce=None if downtime.announced is None else creation_time(downtime.announced),
        Start=creation_time(downtime.start),
        End=None if downtime.end is None else creation_time(downtime.end),
        Info=downtime.reason or None,
    )


class Glue2:
    def __init__(self, gateways: Sequence[GatewayView], config: Config) -> None:
        self._gateways = gateways
        self._view = view = gateways[0].site
        self._config = config
        self._names = Naming(view, config)
        self._service = self._id(GATEWAYS[config.ce.gateway].service_id)
        self._service_dn = child_dn("GLUE2ServiceID", self._service, config.publish.glue2_base_dn)
        # DIRAC takes the scheduler of an ARC gateway from the end of the manager's ID.
        has_arc = any(ce.gateway == "arc" for ce in config.gateways)
        self._manager = self._id(GATEWAYS["arc" if has_arc else config.ce.gateway].manager_id)
        self._environments = {
            name: self._id(ENVIRONMENT_ID, name=token) for name, token in self._names.subclusters.items()
        }
        self._virtual_memory = {
            each.name: config.facts(each.name).virtual_memory(each.hardware) for each in view.subclusters
        }
        self._fastest = fastest_scaling(view.subclusters, config)
        self._vo_rules = {vo.name: vo.rules for vo in config.vos}
        self._policies: dict[object, Rendered] = {}  # most queues have the same policy for a VO
        self._share_tokens = unique_tokens(
            {
                (queue.name, vo): f"{queue.name}_{vo}" if vo else queue.name
                for each in (view, *(gateway.view for gateway in gateways))
                for queue in each.queues
                for vo in self._offers(queue)
            }
        )
        self._timestamps = _render(
            {"GLUE2EntityCreationTime": creation_time(view.read_at), "GLUE2EntityValidity": config.publish.validity}
        )

    def entries(self) -> Iterator[Entry]:
        yield self._service_entry()
        for gateway in self._gateways:
            for endpoint, interface in self._endpoints(gateway.ce).items():
                yield from self._endpoint(gateway, endpoint, interface)
        yield self._manager_entry()
        for subcluster in self._view.subclusters:
            yield from self._environment(subcluster)
        yield from self._applications()
        for gateway in self._gateways:
            vos = list(self._vo_rules) or [_WHOLE_QUEUE]
            submission_queues = {vo: dirac.submission_queue(gateway, vo) for vo in vos}
            for queue in gateway.view.queues:
                yield from self._shares(gateway, queue, submission_queues)

    def _id(self, template: str, ce: Optional[Ce] = None, **parts: object) -> Id:
        """Without `ce`, the ID belongs to the whole cluster, and has the first gateway's host."""
        return Id(template.format(host=(ce or self._config.ce).host, lrms=self._names.lrms, **parts))

    def _offers(self, queue: QueueView) -> dict[str, Offer]:
        return queue.vos if self._config.vos else {_WHOLE_QUEUE: queue.offer}

    def _endpoints(self, ce: Ce) -> dict[Id, Interface]:
        return {self._id(interface.id, ce, port=interface.port): interface for interface in interfaces(ce)}

    def _entry(self, classes: tuple[str, ...], entity_id: Id, parent: str, attributes: Rendered) -> Entry:
        """The first of `classes` gives the entry its ID attribute."""
        name = f"GLUE2{classes[0]}ID"
        head = {"objectClass": _object_classes(classes), name: [str(entity_id)]}
        return Entry(child_dn(name, entity_id, parent), {**head, **self._timestamps, **attributes})

    def _service_entry(self) -> Entry:
        config = self._config
        endpoint_types = {interface.name for ce in config.gateways for interface in interfaces(ce)}
        share_count = sum(len(self._offers(queue)) for each in self._gateways for queue in each.view.queues)
        in_gateways = [each.view.jobs.in_gateway for each in self._gateways if each.view.jobs.in_gateway is not None]
        jobs = replace(self._view.grid_jobs, in_gateway=sum(in_gateways) if in_gateways else None)
        complexity = f"endpointType={len(endpoint_types)}, share={share_count}, resource={len(self._environments)}"
        hosts = [Id(f"{GATEWAY_MARK}{ce.host}") for ce in config.gateways]
        attributes: Attributes = {
            **prefixed(
                "GLUE2Service",
                Type=GATEWAYS[config.ce.gateway].service_type,
                QualityLevel=config.ce.quality_level,
                Capability=_CAPABILITY,
                Complexity=complexity,
                AdminDomainForeignKey=config.site_name or UNDEFINED_TEXT,
            ),
            **shares.job_counts("GLUE2ComputingService", jobs),
            "GLUE2EntityOtherInfo": [PROVIDER_MARK, *hosts] if len(hosts) > 1 else PROVIDER_MARK,
        }
        base = config.publish.glue2_base_dn
        return self._entry(("Service", "ComputingService"), self._service, base, _render(attributes))

    def _endpoint(self, gateway: GatewayView, endpoint: Id, interface: Interface) -> Iterator[Entry]:
        ce = gateway.ce
        attributes: Attributes = {
            **prefixed(
                "GLUE2Endpoint",
                URL=self._id(interface.url, ce, port=interface.port),
                InterfaceName=interface.name,
                ImplementationName=GATEWAYS[ce.gateway].implementation,
                ImplementationVersion=ce.version,
                Capability=_CAPABILITY,
                QualityLevel=ce.quality_level,
                HealthState=gateway.health.state,
                HealthStateInfo=gateway.health.remark,
                ServingState=serving_state(gateway.view),
                ServiceForeignKey=self._service,
            ),
            **downtime_attributes(gateway.downtime),
            "GLUE2ComputingEndpointComputingServiceForeignKey": self._service,
        }
        entry = self._entry(("Endpoint", "ComputingEndpoint"), endpoint, self._service_dn, _render(attributes))
        yield entry
        admitted = tuple(sorted({vo for queue in gateway.view.queues for vo in queue.vos}))
        if admitted:
            policy = {**self._policy(ce, admitted), "GLUE2AccessPolicyEndpointForeignKey": [str(endpoint)]}
            yield self._entry(("Policy", "AccessPolicy"), Id(f"{endpoint}:access"), entry.dn, policy)

    def _policy(self, ce: Ce, vos: tuple[str, ...], denials: tuple[str, ...] = ()) -> Rendered:
        key = (ce.gateway, vos, denials)
        if key not in self._policies:
            kind = GATEWAYS[ce.gateway]
            tokens = [self._names.vos[vo] for vo in vos]
            configured = [rule for vo in vos for rule in self._vo_rules[vo]]
            attributes: Attributes = {
                "GLUE2PolicyScheme": kind.policy_scheme,
                "GLUE2PolicyRule": [*(Id(kind.rule_prefix + token) for token in tokens), *configured, *denials],
                "GLUE2PolicyUserDomainForeignKey": [Id(token) for token in tokens],
            }
            self._policies[key] = _render(attributes)
        return self._policies[key]

    def _manager_entry(self) -> Entry:
        pledges = [f"Share={self._names.vos[vo.name]}:{vo.share}" for vo in self._config.vos if vo.share]
        attributes: Attributes = {
            "GLUE2EntityOtherInfo": [*environments.total_gpu_info(self._view), *pledges],
            "GLUE2ManagerProductName": self._view.product,
            "GLUE2ManagerServiceForeignKey": self._service,
            "GLUE2ManagerProductVersion": self._view.version,
            **environments.totals(self._view, self._config),
            "GLUE2ComputingManagerComputingServiceForeignKey": self._service,
        }
        return self._entry(("Manager", "ComputingManager"), self._manager, self._service_dn, _render(attributes))

    def _environment(self, subcluster: Subcluster) -> Iterator[Entry]:
        facts, environment = self._config.facts(subcluster.name), self._environments[subcluster.name]
        attributes: Attributes = {
            "GLUE2EntityName": subcluster.name,
            "GLUE2EntityOtherInfo": environments.gpu_info(subcluster),
            "GLUE2ResourceManagerForeignKey": self._manager,
            **environments.environment(subcluster, facts, self._view.product, self._fastest),
            "GLUE2ExecutionEnvironmentComputingManagerForeignKey": self._manager,
        }
        entry = self._entry(("Resource", "ExecutionEnvironment"), environment, self._service_dn, _render(attributes))
        yield entry
        for name, score in sorted(facts.benchmarks.items()):
            kind = _BENCHMARK_TYPES.get(name, name)
            benchmark = prefixed(
                "GLUE2Benchmark",
                Type=kind,
                Value=score,
                ExecutionEnvironmentForeignKey=environment,
                ComputingManagerForeignKey=self._manager,
            )
            yield self._entry(("Benchmark",), Id(f"{environment}:{kind}"), entry.dn, _render(benchmark))

    def _applications(self) -> Iterator[Entry]:
        places: dict[str, list[str]] = {}
        for name, environment in self._environments.items():
            for software in self._config.facts(name).software:
                places.setdefault(software, []).append(environment)
        for software, token in sorted(name_tokens(places).items()):
            attributes = prefixed(
                "GLUE2ApplicationEnvironment",
                AppName=plain_text(software) or token,
                ComputingManagerForeignKey=self._manager,
                ExecutionEnvironmentForeignKey=places[software],
            )
            application = self._id(APPLICATION_ID, name=token)
            yield self._entry(("ApplicationEnvironment",), application, self._service_dn, _render(attributes))

    def _shares(
        self, gateway: GatewayView, queue: QueueView, submission_queues: dict[str, Optional[str]]
    ) -> Iterator[Entry]:
        """A queue's shares differ little, so what they have in common is rendered once."""
        ce, override = gateway.ce, self._config.queues.override(queue.name)
        common = _render(self._queue_attributes(ce, queue))
        endpoint_key = _render({"GLUE2ShareEndpointForeignKey": list(self._endpoints(ce))})
        node_sizes = [self._virtual_memory[name] for name in queue.subclusters]
        denials = tuple(rule for rule in override.rules if rule.startswith("DENY:"))
        queue_info = self._queue_info(ce, queue)
        by_limits: dict[Limits, Rendered] = {}
        by_job: dict[Optional[JobSummary], Rendered] = {}
        for vo, offer in self._offers(queue).items():
            limits = offer.limits
            if limits not in by_limits:
                by_limits[limits] = _render(
                    shares.policy(limits, queue, ce) | shares.memory(limits, override, node_sizes)
                )
            if offer.job not in by_job:
                other_info = [*queue_info, *field_values(shares.reference_job_info(offer.job))]
                by_job[offer.job] = _render({"GLUE2EntityOtherInfo": other_info})
            attributes = {**by_job[offer.job], **common, **by_limits[limits], **_render(shares.state(offer))}
            if dirac.has_endpoint_key(gateway, queue.name, submission_queues.get(vo)):
                attributes.update(endpoint_key)
            share = self._id(GATEWAYS[ce.gateway].share_id, ce, share=self._share_tokens[queue.name, vo])
            entry = self._entry(("Share", "ComputingShare"), share, self._service_dn, attributes)
            yield entry
            if vo != _WHOLE_QUEUE or queue.admits_everyone:
                rules = _OPEN_TO_ALL if vo == _WHOLE_QUEUE else self._policy(ce, (vo,), denials)
                policy = {**rules, "GLUE2MappingPolicyShareForeignKey": [str(share)]}
                yield self._entry(("Policy", "MappingPolicy"), Id(f"{share}:mapping"), entry.dn, policy)

    def _queue_info(self, ce: Ce, queue: QueueView) -> list[str]:
        other_info = [*self._names.scaling_info(queue, ce), *field_values(queue_gpu_info(queue))]
        if ce.gateway == "cream":
            other_info.append(Id(f"CREAMCEId={self._names.ce_id(ce, queue.name)}"))
        return other_info

    def _queue_attributes(self, ce: Ce, queue: QueueView) -> Attributes:
        resources = [self._environments[name] for name in queue.subclusters]
        return {
            "GLUE2ShareServiceForeignKey": self._service,
            "GLUE2ShareResourceForeignKey": resources,
            "GLUE2ComputingShareComputingServiceForeignKey": self._service,
            "GLUE2ComputingShareComputingEndpointForeignKey": list(self._endpoints(ce)),
            "GLUE2ComputingShareExecutionEnvironmentForeignKey": resources,
            "GLUE2ComputingShareMappingQueue": queue.name,
            **shares.queue_policy(queue),
        }


@cache
def _object_classes(classes: tuple[str, ...]) -> list[str]:
    return [f"GLUE2{each}" for each in ("Entity", *classes)]


def _render(attributes: Attributes) -> Rendered:
    return render(attributes, plain_text)

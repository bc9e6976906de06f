"""The settings and their defaults. Names follow schema/config.schema.json, which describes them."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Optional, Union

from glue_provider.config.scalars import parse_time
from glue_provider.model import UNLIMITED, Gateway, Hardware, JobRequest, Limit
from glue_provider.runner.deadline import local_host_name

DEFAULT_STATE_DIR = Path("/var/lib/glue-provider")
BDII_PORT = 2170
READ_GATEWAYS = ("arc", "htcondor-ce")  # on their own host, these describe themselves

_SI00_PER_HEP_SPEC06 = 250
# These keys take effect after the state is stored, so a stored state stays usable when they change.
_GATEWAY_KEYS_OUTSIDE_STATE = ("downtimes", "queue", "vo_queues")

# For each override key: the field of Limits that it sets, and the factor that converts its unit.
_LIMIT_KEYS = {
    "max_wall_minutes": ("wall_time", 60),
    "default_wall_minutes": ("default_wall_time", 60),
    "max_cpu_minutes": ("cpu_time", 60),
    "default_cpu_minutes": ("default_cpu_time", 60),
    "max_running_jobs": ("running_jobs", 1),
    "max_waiting_jobs": ("waiting_jobs", 1),
    "max_total_jobs": ("total_jobs", 1),
    "max_slots_per_job": ("job_slots", 1),
    "max_memory_mb": ("memory", 1),
}


class Downtime(NamedTuple):
    """Times are in seconds since 1970."""

    start: float
    end: Optional[float]  # None only for a reservation that has no end
    reason: str = ""
    drain: Optional[float] = None  # seconds before the start; None: the queue's longest wall time
    announced: Optional[float] = None


class Ce(NamedTuple):
    """One gateway."""

    host: str
    gateway: str = "none"
    port: Optional[int] = None
    version: Optional[str] = None
    gridftp: bool = True
    quality_level: str = "production"
    probe: Sequence[str] = ()
    scaling_reference_si00: Optional[int] = None
    queue: Optional[str] = None
    vo_queues: Mapping[str, str] = {}
    downtimes: Sequence[Downtime] = ()  # its own; Config.downtimes apply to it too
    config: Optional[str] = None
    read: bool = True
    keys: frozenset[str] = frozenset()  # those that the file sets
    url: Optional[str] = None  # of its web service, if the gateway names one
    facts: Optional[Gateway] = None  # what it says about itself, if it has been read


class Batch(NamedTuple):
    system: str = "auto"
    timeout: float = 60
    bin_dir: Optional[str] = None
    env: Mapping[str, str] = {}
    cluster: Optional[str] = None
    sees_all_jobs: bool = False
    htcondor: Mapping[str, Any] = {}  # its backend reads these keys


class Vo(NamedTuple):
    name: str
    groups: Sequence[str] = ()
    accounts: Sequence[str] = ()
    users: Sequence[str] = ()
    rules: Sequence[str] = ()
    share: Optional[int] = None
    job: Optional[JobRequest] = None
    is_listed: bool = True  # False if only a gateway names it
    has_gateway_users: bool = False  # `users` are those to which a gateway maps it


class QueueOverride(NamedTuple):
    limits: Mapping[str, Limit] = {}  # by field of Limits
    status: Optional[str] = None
    vos: Optional[Sequence[str]] = None
    rules: Sequence[str] = ()
    nodes: Sequence[str] = ()
    node_properties: Sequence[str] = ()
    job: Optional[JobRequest] = None
    harmless_settings: Sequence[str] = ()
    guaranteed_memory_mb: Optional[int] = None
    status_from: str = ""  # the name or pattern under which `status` is set

    def on_top_of(self, earlier: "QueueOverride") -> "QueueOverride":
        """What is set here replaces the earlier setting. Limits and the parts of the job do so one by one."""
        unset = QueueOverride()
        changes = {name: value for name, value in self._asdict().items() if value != getattr(unset, name)}
        changes["limits"] = {**earlier.limits, **self.limits}
        if self.job is not None and earlier.job is not None:
            parts = {name: value for name, value in self.job._asdict().items() if value is not None}
            changes["job"] = earlier.job._replace(**parts)
        return earlier._replace(**changes)


@dataclass(frozen=True)
class Queues:
    include: Sequence[str] = ("*",)
    exclude: Sequence[str] = ()
    overrides: Mapping[str, QueueOverride] = field(default_factory=dict)
    static: Sequence[str] = ()  # named by a site's static LDIF, which counts as asking for them
    offered: Optional[frozenset[str]] = None  # those that the gateways take jobs for; None: any

    def override(self, queue: str) -> QueueOverride:
        """All that is set for a queue: the patterns that match it in the file's order, and then its own name."""
        result = QueueOverride()
        for pattern in self._patterns:
            if pattern != queue and fnmatchcase(queue, pattern):
                result = self.overrides[pattern].on_top_of(result)
        return self.overrides[queue].on_top_of(result) if queue in self.overrides else result

    @cached_property
    def _patterns(self) -> list[str]:
        return [name for name in self.overrides if any(char in name for char in "*?[")]


class NodeFacts(NamedTuple):
    nodes: Sequence[str] = ()
    os_family: Optional[str] = None
    os_name: Optional[str] = None
    os_release: Optional[str] = None
    os_version: Optional[str] = None
    cpu_architecture: Optional[str] = None
    cpu_vendor: Optional[str] = None
    cpu_model: Optional[str] = None
    cpu_clock_mhz: Optional[int] = None
    cpu_sockets: Optional[int] = None
    network_inbound: Optional[bool] = None
    network_outbound: Optional[bool] = None
    benchmarks: Mapping[str, float] = {}
    software: Sequence[str] = ()
    virtual_memory_mb: Optional[int] = None
    time_scaling_cpu: Optional[float] = None
    time_scaling_wall: Optional[float] = None

    def virtual_memory(self, hardware: Hardware) -> Optional[int]:
        """It includes the main memory, so a configured value below that was meant for smaller nodes."""
        if self.virtual_memory_mb and self.virtual_memory_mb >= (hardware.memory or 0):
            return self.virtual_memory_mb
        return hardware.virtual_memory

    @property
    def si00(self) -> Optional[int]:
        # WLCG gives HEPScore23 the same scale as HEP-SPEC06.
        hep_score = self.benchmarks.get("hep-spec06") or self.benchmarks.get("hepscore23", 0)
        return round(self.benchmarks.get("si00") or hep_score * _SI00_PER_HEP_SPEC06) or None


class Publish(NamedTuple):
    glue: Sequence[float] = (1, 2)
    hosts: Union[bool, str] = "auto"
    undefined: int = -1
    load_names: str = "last"
    base_dn: str = "mds-vo-name=resource,o=grid"
    glue2_base_dn: str = "GLUE2GroupID=resource,o=glue"
    validity: int = 3600
    host_domain: Optional[str] = None

    @property
    def versions(self) -> set[int]:
        return {int(version) for version in self.glue}

    @property
    def bases(self) -> list[str]:
        """Of the versions that are published."""
        return [base for version, base in ((1, self.base_dn), (2, self.glue2_base_dn)) if version in self.versions]


class Config(NamedTuple):
    path: Optional[Path]
    fingerprint: str  # finds a state that version 1.0 stored for this configuration
    data: Mapping[str, Any]  # what it was made from
    site_name: Optional[str]
    gateways: tuple[Ce, ...]
    downtimes: Sequence[Downtime]  # of the whole site
    batch: Batch
    information_service_url: Optional[str]
    upstream_urls: Sequence[str]
    vos: tuple[Vo, ...]
    queues: Queues
    node_defaults: NodeFacts
    subclusters: Mapping[str, NodeFacts]
    publish: Publish
    static_dir: Optional[str]
    grace: float
    state_dir: Optional[Path]

    @property
    def ce(self) -> Ce:
        """The first gateway. Its host names the cluster."""
        return self.gateways[0]

    def facts(self, subcluster: str) -> NodeFacts:
        return self.subclusters.get(subcluster, self.node_defaults)

    @classmethod
    def from_mapping(cls, data: Mapping[str, Any], path: Optional[Path] = None) -> "Config":
        """`data` must be valid by the JSON Schema. Raises TimedOut if it needs DNS, and DNS does not answer."""
        queues = dict(data.get("queues", {}))
        queues["overrides"] = {name: _override(name, keys) for name, keys in queues.get("overrides", {}).items()}
        defaults = data.get("node_defaults", {})
        batch = Batch(**data.get("batch", {}))
        gateways = _gateway_sections(data)
        needs_host = any("host" not in keys for keys in gateways)
        local_host = local_host_name(batch.timeout) if needs_host else None
        return cls(
            path=path,
            fingerprint=_fingerprint(data),
            data=data,
            site_name=data.get("site", {}).get("name"),
            gateways=tuple(_ce(keys, local_host) for keys in gateways),
            downtimes=_downtimes(data),
            batch=batch,
            information_service_url=data.get("information_service", {}).get("url"),
            upstream_urls=data.get("information_service", {}).get("upstream", ()),
            vos=tuple(vo_named(name, **keys) for name, keys in data.get("vos", {}).items()),
            queues=Queues(**queues),
            node_defaults=node_facts(defaults),
            subclusters={name: node_facts(defaults, keys) for name, keys in data.get("subclusters", {}).items()},
            publish=Publish(**data.get("publish", {})),
            static_dir=data.get("plugin", {}).get("static_dir"),
            grace=data.get("outage", {}).get("grace", 600),
            state_dir=Path(data["state_dir"]) if "state_dir" in data else None,
        )


def vo_named(name: str, **keys: Any) -> Vo:
    """Without groups, accounts or users, a VO has the Unix group and the account of its own name."""
    if not any(keys.get(key) for key in ("groups", "accounts", "users")):
        keys.update(groups=(name,), accounts=(name,))
    if "job" in keys:
        keys["job"] = _job(**keys["job"])
    return Vo(name, **keys)


def _gateway_sections(data: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    ce = data.get("ce", {})
    return ce if isinstance(ce, list) else [ce]


def _ce(keys: Mapping[str, Any], local_host: Optional[str]) -> Ce:
    return Ce(**{"host": local_host, **keys, "downtimes": _downtimes(keys)}, keys=frozenset(keys))


def _downtimes(section: Mapping[str, Any]) -> tuple[Downtime, ...]:
    return tuple(
        Downtime(
            start=parse_time(keys["start"]),
            end=parse_time(keys["end"]),
            reason=keys.get("reason", ""),
            drain=keys["drain_hours"] * 3600 if "drain_hours" in keys else None,
            announced=parse_time(keys["announced"]) if "announced" in keys else None,
        )
        for keys in section.get("downtimes", ())
    )


def _override(name: str, keys: Mapping[str, Any]) -> QueueOverride:
    limits = {
        limit: UNLIMITED if keys[key] == "unlimited" else keys[key] * unit
        for key, (limit, unit) in _LIMIT_KEYS.items()
        if key in keys
    }
    others = {key: value for key, value in keys.items() if key not in _LIMIT_KEYS}
    if "job" in keys:
        others["job"] = _job(**keys["job"])
    return QueueOverride(limits, status_from=name if "status" in keys else "", **others)


def _job(
    cpus: Optional[int] = None,
    memory_mb: Optional[int] = None,
    gpus: Optional[int] = None,
    wall_minutes: Optional[int] = None,
) -> JobRequest:
    return JobRequest(cpus, memory_mb, gpus, None if wall_minutes is None else wall_minutes * 60)


def node_facts(*layers: Mapping[str, Any]) -> NodeFacts:
    """A later layer wins, but software adds up."""
    facts: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            if key in ("os", "cpu", "network", "time_scaling"):
                facts.update({f"{key}_{part}": fact for part, fact in value.items()})
            elif key == "software":
                facts[key] = list(dict.fromkeys([*facts.get(key, ()), *value]))
            else:
                facts[key] = value
    return NodeFacts(**facts)


def _fingerprint(data: Mapping[str, Any]) -> str:
    """As in version 1.0. It leaves out what an admin may change during an outage, such as the timeout or downtimes."""
    relevant = _without(data, "downtimes")
    relevant.update(batch=_without(data.get("batch", {}), "timeout"), outage=None)
    if data.get("ce"):
        relevant["ce"] = _without(_gateway_sections(data)[0], *_GATEWAY_KEYS_OUTSIDE_STATE)
        if not relevant["ce"]:
            del relevant["ce"]
    return hashlib.sha256(json.dumps(relevant, sort_keys=True).encode()).hexdigest()


def _without(section: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in section.items() if key not in keys}

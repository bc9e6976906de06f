"""The JSON of state format 3: which fields of each class are stored, and in which order.

The order of the fields in the classes themselves does not matter. Released files must stay readable, so:

- To store a new field, give it a default in its class and add it at the end of its entry here.
- To rename a field in AS_LIST, rename it here and leave it in its place.
- Any other change needs a new format number, and a conversion in old_formats.py.
"""

from glue_provider.model import (
    Gateway,
    GatewayBacklog,
    GatewayCap,
    GatewayJob,
    GatewayVo,
    Hardware,
    JobRequest,
    Limits,
    Load,
    Passage,
    Sourced,
    UsualJob,
)
from glue_provider.runner.known_people import KnownGroup, KnownPeople, KnownUser, Witnesses
from glue_provider.site.health import Health
from glue_provider.site.view import HostView, JobCounts, JobSummary, Maintenance, Offer, QueueView, SiteView, Subcluster
from glue_provider.site.waits.history import Forecast, History, QueueHistory, Sample, Situation
from glue_provider.state.contents import StoredState

FORMAT = 3

# The file has these names as keys.
AS_OBJECT: dict[type, tuple[str, ...]] = {
    StoredState: (
        "backend", "view", "memo", "history", "settings", "publisher", "healths", "people", "usual_jobs", "gateways",
    ),
    SiteView: (
        "product", "version", "read_at", "queues", "subclusters", "jobs", "vo_slots", "local_slots", "clock_offset",
        "grid_jobs",
    ),
    QueueView: (
        "name", "offer", "vos", "total_cpus", "free_cpus", "slots", "subclusters", "priority", "preemptable",
        "maintenance", "free_gpus", "job_gpus", "min_wall_time", "scheduling_policy", "admits_everyone",
    ),
    Offer: ("status", "limits", "jobs", "free_slots", "estimated_wait", "worst_wait", "job"),
    JobSummary: ("source", "cpus", "memory", "gpus", "wall_time"),
    Limits: (
        "wall_time", "default_wall_time", "cpu_time", "default_cpu_time", "running_jobs", "waiting_jobs", "total_jobs",
        "user_running_jobs", "job_slots", "memory", "virtual_memory",
    ),
    JobCounts: (
        "running", "waiting", "suspended", "used_slots", "requested_slots", "in_gateway", "local_running",
        "local_waiting",
    ),
    Subcluster: ("name", "hardware", "hosts"),
    History: ("last_run", "queues"),
    KnownPeople: ("users", "groups", "witnesses"),
    UsualJob: ("request", "jobs", "seen_at"),
    JobRequest: ("cpus", "memory", "gpus", "wall_time", "options", "memory_follows_cpus"),
    Gateway: (
        "kind", "listed_as", "source", "host", "names_itself", "port", "url", "version", "gridftp", "quality_level",
        "site_name", "batch", "vos", "queues", "vo_queues", "passages", "backlog", "nodes", "health", "health_remark",
        "ldap_port", "map_files",
    ),
    Passage: ("job", "limits", "caps", "refused_by", "closed_by", "stopped_by", "min_wall_time"),
    GatewayJob: ("source", "request", "requirements", "account", "takes_node", "ad", "uncounted"),
    Sourced: ("value", "source"),
    GatewayCap: ("source", "limit", "left", "counts_jobs_of_vo"),
    GatewayBacklog: ("queue", "vo", "jobs", "passing"),
    GatewayVo: ("users", "is_complete"),
}  # fmt: skip

# The file has only the values, in this order.
AS_LIST: dict[type, tuple[str, ...]] = {
    HostView: (
        "name", "hostname", "hardware", "cpus", "slots", "in_service", "busy", "load", "free_memory", "free_gpus",
        "free_slots", "working_slots",
    ),
    Hardware: (
        "logical_cpus", "sockets", "memory", "system_memory", "virtual_memory", "architecture", "os_family", "gpus",
        "gpu_models",
    ),
    Load: ("last_1", "last_5", "last_15"),
    Maintenance: ("name", "start", "end"),
    Health: ("state", "remark"),
    QueueHistory: ("forecasts", "waiting", "started"),
    Forecast: ("situation", "oldest_age", "estimated", "worst"),
    Situation: ("pressure", "free", "backlog", "at_limit"),
    Sample: ("user", "vo", "submitted", "forecast", "ends_burst", "limited", "wait"),
    KnownUser: ("group", "found_at"),
    KnownGroup: ("gid", "has_members", "found_at"),
    Witnesses: ("uids", "found_at"),
}  # fmt: skip

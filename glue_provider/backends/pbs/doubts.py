"""What could hold a job back, but cannot be counted, puts the free slots in doubt."""

import re
from collections.abc import Iterator

from glue_provider.backends.pbs.commands.records import PbsRecord, number
from glue_provider.backends.pbs.jobs.tallies import PbsJobs
from glue_provider.backends.pbs.limits.rules import LIMIT_SETTINGS, VNODE_RUN_LIMITS, PbsLimits
from glue_provider.backends.pbs.nodes.vnodes import Vnode
from glue_provider.backends.pbs.queues.states import is_routing
from glue_provider.backends.pbs.reference_job.demand import SHARING_OF_VNODES, PbsDemand
from glue_provider.backends.pbs.reservations import PbsReservations, reservations_on
from glue_provider.backends.pbs.settings.schedulers import DEFAULT_PARTITION, partition_of
from glue_provider.backends.pbs.settings.setup import PbsSetup
from glue_provider.backends.shared.doubts import SettingNames, doubt_about
from glue_provider.common.text import excerpt
from glue_provider.model import Doubt

COUNTED_SETTINGS = LIMIT_SETTINGS | {
    "resources_assigned", "resources_default", "resources_max", "resources_min", "route_destinations",
    "acl_host_enable", "acl_hosts", "acl_host_moms_enable", "acl_user_enable", "acl_users", "acl_group_enable",
    "acl_groups", "acl_group_sloppy", "acl_logic_or",
}  # fmt: skip
_HARMLESS = frozenset({
    # Soft limits decide only who is preempted.
    "max_run_soft", "max_run_res_soft", "max_user_run_soft", "max_user_res_soft", "max_group_run_soft",
    "max_group_res_soft",
    # The reference job is no array, no reservation, and not root's.
    "max_array_size", "max_job_array_size", "max_slot_limit", "idle_slot_limit", "acl_roots", "acl_resv_host_enable",
    "acl_resv_hosts", "acl_resv_user_enable", "acl_resv_users", "acl_resv_group_enable", "acl_resv_groups",
    # These do nothing without a setting in _UNCOUNTED, or can only admit more.
    "require_cred", "acl_krb_realms", "acl_user_hosts", "acl_group_hosts",
    # These are about jobs that have to wait in a routing queue.
    "route_held_jobs", "route_waiting_jobs", "route_retry_time", "route_lifetime",
    # The server's housekeeping.
    "max_job_sequence_id", "max_concurrent_provision", "max_threads", "min_threads", "max_report", "resources_cost",
    "queue_centric_limits",
})  # fmt: skip
_UNCOUNTED = frozenset({
    "require_cred_enable", "acl_krb_realm_enable", "acl_krb_submit_realms", "alt_router", "job_sort_formula_threshold",
    "req_information_default", "required_login_property", "acl", "TTL",
})  # fmt: skip
_PRIME_PREFIXES = {"p_": "primetime_prefix", "np_": "nonprimetime_prefix"}

_KINDS_OF_SETTING = (
    SettingNames(re.compile(rf"(?:{'|'.join(_UNCOUNTED)})(?:\.|$)"), known=(), switched_off=("", "false", "0")),
    # For a setting that we have never seen, 0 can be a limit.
    SettingNames(
        re.compile(r"(?:max|min|acl|queued|require|resources|route)_|[^.]*(?:limit|quota|threshold)"),
        known=_UNCOUNTED,
        switched_off=("false",),
    ),
)


def could_limit(setting: str) -> bool:
    """For a setting that we do not count."""
    return not _is_known(setting) and any(kind.could_limit(setting) for kind in _KINDS_OF_SETTING)


def queue_doubts(queue: PbsRecord, setup: PbsSetup, limits: PbsLimits) -> Iterator[Doubt]:
    for rules in limits.on_queue(queue.name):
        holder = "the server" if rules is limits.server else rules.holder
        yield from (doubt_about(holder, setting, value) for setting, value in rules.unreadable.items())
        yield from _of_unknown_settings(holder, rules.record)
    if not is_routing(queue) and not setup.product.is_torque:
        yield from _of_the_scheduler(queue, setup)


def job_doubts(demand: PbsDemand, reservations: PbsReservations, jobs: PbsJobs, now: float) -> Iterator[Doubt]:
    """For a reference job in an execution queue."""
    yield from demand.doubts
    yield from jobs.closed_times.doubts(demand)
    yield from (each.doubt for each in reservations.claims if each.doubt and each.start < demand.end_if_started(now))


def vnode_doubts(vnode: Vnode, reservations: PbsReservations) -> Iterator[Doubt]:
    record = vnode.record
    yield from _of_unknown_settings("a node", record)
    for setting in VNODE_RUN_LIMITS:
        if setting in record and number(record[setting]) is None:
            yield doubt_about("a node", setting, excerpt(record[setting]))
    if record.get("ntype", "PBS").lower() not in ("pbs", "cluster"):
        yield doubt_about("a node", "ntype", excerpt(record["ntype"]))
    if record.get("sharing", "default_shared") not in SHARING_OF_VNODES:
        yield doubt_about("a node", "sharing", excerpt(record["sharing"]))
    for name in reservations_on(vnode):
        if name not in reservations.understood:
            yield Doubt(f"a node is in reservation {name}, whose times `pbs_rstat -f` did not give", "resv")


def _of_the_scheduler(queue: PbsRecord, setup: PbsSetup) -> Iterator[Doubt]:
    if scheduler := setup.schedulers.scheduler_of(queue):
        yield from _of_unknown_settings(f"scheduler {scheduler.name}", scheduler)
    elif partition_of(queue) != DEFAULT_PARTITION and setup.schedulers.listed is None:
        yield Doubt(f"we do not know whether a scheduler serves partition {partition_of(queue)}", "partition")
    for prefix, setting in _PRIME_PREFIXES.items():
        if queue.name.startswith(prefix):
            yield Doubt(f"queue {queue.name} starts jobs only at certain hours, by its prefix {prefix}", setting)


def _of_unknown_settings(holder: str, record: PbsRecord) -> Iterator[Doubt]:
    settings = {setting: value for setting, value in record.items() if not _is_known(setting)}
    for kind in _KINDS_OF_SETTING:
        yield from kind.doubts(holder, settings)


def _is_known(setting: str) -> bool:
    """`max_run_res.ncpus` is known by its family, `max_run_res`."""
    family = setting.partition(".")[0]
    return family in COUNTED_SETTINGS or family in _HARMLESS

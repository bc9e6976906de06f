"""Settings that we do not count. Those that could hold a job back put the free slots in doubt."""

import re
from collections.abc import Iterator
from functools import lru_cache

from glue_provider.backends.pbs.commands.records import PbsRecord
from glue_provider.backends.pbs.limits import rules as limits
from glue_provider.common.free_text import if_plain
from glue_provider.model import Doubt

# The families of settings that limit jobs. A setting outside them is taken not to, unless it is in _UNCOUNTED.
_COULD_LIMIT = re.compile(r"(?:max|min|acl|queued|require|resources|route)_|.*(?:limit|quota|threshold)")

COUNTED = limits.SETTINGS | {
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


def doubts_about(record: PbsRecord, holder: str) -> Iterator[Doubt]:
    """`holder` is what the record describes, such as "queue grid"."""
    for setting, value in record.items():
        if could_limit(setting) and value.lower() not in _harmless_values(setting):
            yield Doubt(f"{holder} has {setting} = {if_plain(value)}", setting)


@lru_cache(maxsize=1024)
def could_limit(setting: str) -> bool:
    family = setting.partition(".")[0]
    if family in COUNTED or family in _HARMLESS:
        return False
    return family in _UNCOUNTED or _COULD_LIMIT.match(family) is not None


def _harmless_values(setting: str) -> tuple[str, ...]:
    """For a setting that we have never seen, 0 can be a limit."""
    return ("", "false", "0") if setting in _UNCOUNTED else ("false",)

"""Checks on the provider itself."""

import io
import os
from pathlib import Path

from glue_provider.admin.doctor.facts import Facts
from glue_provider.admin.doctor.verdicts import Verdict, failed, from_notices, news, ok, skipped, warning
from glue_provider.app.probe import Probe
from glue_provider.common.notices import Notice
from glue_provider.common.text import counted, utc
from glue_provider.config.files import files_of, misnamed_drop_ins
from glue_provider.config.settings import DEFAULT_STATE_DIR
from glue_provider.glue.values import UNDEFINED_BOOLEAN, UNDEFINED_NUMBER, UNDEFINED_TEXT
from glue_provider.ldif.reader import read_blocks
from glue_provider.ldif.writer import format_entries
from glue_provider.state.state_dirs import STATE_DIR_HINT
from glue_provider.validation.findings import INFO
from glue_provider.validation.validator import Validator

_SETTINGS_FOR = {
    "GLUE2ServiceAdminDomainForeignKey": "site.name",
    "GLUE2ExecutionEnvironmentPlatform": "node_defaults.cpu.architecture",
    "GLUE2ExecutionEnvironmentOSFamily": "node_defaults.os.family",
    "GLUE2ExecutionEnvironmentConnectivityIn": "node_defaults.network.inbound",
    "GLUE2ExecutionEnvironmentConnectivityOut": "node_defaults.network.outbound",
    "GLUE2ExecutionEnvironmentMainMemorySize": "the memory of each node in the scheduler",
}


def configuration(facts: Facts) -> Verdict:
    if facts.config_failure:
        return failed(str(facts.config_failure), "fix the file; `glue-provider schema` describes every key")
    path = facts.config.path and facts.config.path.absolute()
    if facts.wrapper and not facts.wrapper.uses(path):
        message = f"BDII uses {facts.wrapper.config or 'the defaults'}, not {path or 'the defaults'}"
        return warning(message, "to publish this file, run `glue-provider install` with the same -c")
    for gateway in facts.config.gateways:
        if "." not in gateway.host or gateway.host.startswith("localhost"):
            message = f"the published IDs contain the name {gateway.host}, which other sites cannot reach"
            return warning(message, "set ce.host to the full name")
    if path is None:
        return ok("there is no file, so the defaults apply")
    if misnamed := list(misnamed_drop_ins(path)):
        return from_notices(misnamed)
    drop_ins = files_of(path)[1:]
    return ok(f"{path} is valid" + (f", with {counted(len(drop_ins), 'drop-in file')}" if drop_ins else ""))


def undefined_policy(facts: Facts) -> Verdict:
    publish = facts.config.publish
    kinds = {gateway.gateway for gateway in facts.config.gateways}
    if facts.is_plugin:  # the static IDs tell
        for sign, kind in (("/cream-", "cream"), ("/jobmanager-", "gram")):
            if any(sign in entry.dn for entry in facts.published):
                kinds.add(kind)
    old_kinds = sorted(kinds & {"gram", "cream"})
    if old_kinds and publish.undefined == -1 and 1 in publish.versions:
        message = f"old brokers for {old_kinds[0]} read -1 as a limit, so they never choose a queue without limits"
        return warning(message, "set publish.undefined: 999999999")
    return ok(f"{publish.undefined} means no limit, which suits the gateway {', '.join(sorted(kinds))}")


def probe(facts: Facts) -> Verdict:
    probed = [ce for ce in facts.config.gateways if ce.probe]
    if not probed:
        return skipped("ce.probe is not set, so the gateway's health is published as unknown")
    notices = []
    for ce in probed:
        with facts.following_configuration(), Probe(facts.config, ce) as running:
            health = running.health()
        if health.state != "ok":
            effect = ", so its queues are published as Closed" if health.state == "critical" else ""
            message = (
                f"the health of {ce.host} is {health.state}{effect}: {health.remark or 'the probe gave no reason'}"
            )
            notices.append(Notice("probe-not-ok", message, "run the command in ce.probe by hand"))
    return from_notices(notices) if notices else ok("the probe finds the gateway healthy")


def downtime(facts: Facts) -> Verdict:
    """A downtime is planned, so it is no fault. But it explains a site that is Draining or Closed."""
    announced = []
    for gateway in facts.gateways:
        if gateway.downtime:
            end = f" to {utc(gateway.downtime.end)}" if gateway.downtime.end else ""
            announced.append(f"{gateway.ce.host} has a downtime from {utc(gateway.downtime.start)}{end}")
    if not announced:
        return ok("no downtime is announced")
    return news(f"{'; '.join(announced)}; queues are Draining before it, and Closed during it")


def validation(facts: Facts) -> Verdict:
    validator = Validator(ignored=["placeholder"])  # `hidden_jobs` has the cause of those
    validator.read("-", read_blocks(io.BytesIO(format_entries(facts.entries).encode())))
    faults = [finding for finding in validator.finish() if finding.severity != INFO]
    if faults:
        message = f"{counted(len(faults), 'finding')} in our own output, such as: {faults[0].message}"
        return failed(
            message, "`glue-provider ldif | glue-provider validate -` lists them; check the configured values"
        )
    return ok(f"our {counted(validator.entries, 'entry', 'entries')} pass the validator")


def placeholders(facts: Facts) -> Verdict:
    if facts.is_plugin:
        return ok("a plugin publishes no placeholders")
    stand_ins = ([UNDEFINED_TEXT], [UNDEFINED_BOOLEAN], [str(UNDEFINED_NUMBER)])
    entries = [entry.attributes for entry in facts.entries if entry.dn.startswith("GLUE2")]
    names = [name for name in _SETTINGS_FOR if any(entry.get(name) in stand_ins for entry in entries)]
    if names:
        message = f"GLUE 2 requires {counted(len(names), 'value')} that we do not know, so placeholders are published"
        return warning(message, f"set {', '.join(_SETTINGS_FOR[name] for name in names)}")
    return ok("every value that GLUE 2 requires is known")


def state_dir(facts: Facts) -> Verdict:
    if facts.config_failure and facts.wrapper:  # the state is what keeps the site published now
        folder = Path(facts.wrapper.variables.get(STATE_DIR_HINT, DEFAULT_STATE_DIR)).absolute()
    elif facts.replay and not facts.config.state_dir:
        return skipped("a replay keeps no state")
    else:
        folder = facts.config.state_dir or DEFAULT_STATE_DIR
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    as_bdii = facts.wrapper is not None and facts.bdii.can_be_user()
    user = facts.bdii.user if as_bdii else "this user"
    may_write = facts.bdii.user_may_write(existing) if as_bdii else os.access(existing, os.W_OK | os.X_OK)
    if not (os.path.isdir(existing) and may_write):
        remedy = "create that directory and give it to that user with chown, or set state_dir"
        return failed(f"{user} cannot write {folder}, so a scheduler outage would remove the site", remedy)
    if not os.statvfs(existing).f_bavail:
        return failed(f"the disk of {folder} is full", "free some space, or set state_dir")
    return ok(f"{user} can write {folder}")

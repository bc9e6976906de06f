"""Checks on the scheduler, and on what it tells us."""

import os
import re
from collections import Counter

from glue_provider.admin.doctor.facts import Facts
from glue_provider.admin.doctor.verdicts import Unavailable, Verdict, failed, from_notices, ok, skipped, warning
from glue_provider.admin.guesses import guess_vos
from glue_provider.admin.jobs import as_yaml, missing_defaults, suggested_job
from glue_provider.app.schedulers import NoScheduler
from glue_provider.common.notices import JOBS_HIDDEN, QUEUE_NODES_HIDDEN, Notice
from glue_provider.common.text import counted
from glue_provider.site.vos import VoMap


def answers(facts: Facts) -> Verdict:
    failure = facts.read_failure
    if isinstance(failure, Unavailable):
        return failed(str(failure), "install glue-provider where every user can run it, for example under /opt")
    if isinstance(failure, NoScheduler):
        return failed(str(failure), "install the scheduler's client commands on this machine")
    if failure:
        return failed(str(failure), "try that by hand; check the scheduler, the gateway, batch.bin_dir and batch.env")
    snapshot, view = facts.reading.snapshot, facts.reading.view
    if not view.queues:
        return failed("no queue is published", "check queues.include and queues.exclude")
    if facts.notices:
        return from_notices(facts.notices)
    sizes = f"{counted(len(view.queues), 'queue')} and {counted(len(snapshot.nodes), 'node')}"
    return ok(f"{snapshot.product} {snapshot.version} answers, with {sizes}")


def version(facts: Facts) -> Verdict:
    server, client = facts.reading.snapshot.version, facts.installation.client_version
    if client is None:
        return skipped("this scheduler does not show the versions of its commands and its server separately")
    if _release(client) != _release(server):
        remedy = "install the server's release here, or set batch.bin_dir to its commands"
        return warning(f"the commands are version {client} but the server is {server}, so data can be missing", remedy)
    return ok(f"the commands are version {client}, and the server is {server}")


def _release(version: str) -> list[str]:
    """23 and 11 for 23.11.4."""
    return re.findall(r"\d+", version)[:2]


def run_time(facts: Facts) -> Verdict:
    timeout, limit, seconds = facts.config.batch.timeout, facts.bdii.time_limit, facts.read_seconds
    if timeout >= limit:
        message = f"batch.timeout is {timeout:g} s, but BDII ends a provider after {limit} s and deletes its entries"
        remedy = f"set batch.timeout well below {limit}"
        return failed(message, remedy) if seconds >= limit else warning(message, remedy)
    message = f"reading {facts.reading.snapshot.product} took {seconds:.1f} s, and batch.timeout is {timeout:g} s"
    if seconds > timeout / 2:
        return warning(message, "raise batch.timeout, or a busier moment will count as an outage")
    return ok(message)


def settings(facts: Facts) -> Verdict:
    # `queue_nodes` reports that one, unless the configuration has settled it.
    notices = [notice for notice in facts.installation.notices if notice.code != QUEUE_NODES_HIDDEN]
    return from_notices(notices) if notices else ok("the scheduler's settings leave no question open")


def hidden_jobs(facts: Facts) -> Verdict:
    remedy = "let that account see all jobs; the manual's page on your scheduler says how"
    trial, user = facts.trial, facts.bdii.user
    if trial and trial.succeeded and facts.bdii.can_be_user():
        is_hidden = any(notice.code == JOBS_HIDDEN for notice in trial.notices)
    else:
        is_hidden = facts.reading.snapshot.jobs_hidden
        user = facts.account.name if facts.account else "this account"
        account = facts.bdii.account
        is_other = account is not None and account.uid not in (0, os.geteuid())
        if not is_hidden and is_other and facts.installation.hides_jobs and not facts.config.batch.sees_all_jobs:
            return warning(f"the scheduler hides jobs from ordinary users, and {facts.bdii.user} may be one", remedy)
    if is_hidden:
        message = f"{user} cannot see other users' jobs, so the job counts are unknown and brokers avoid the site"
        return failed(message, remedy)
    return ok(f"{user} sees all jobs")


def jobs_without_vo(facts: Facts) -> Verdict:
    snapshot = facts.reading.snapshot
    if not facts.config.vos and not facts.is_plugin:
        remedy = "list them under vos; `glue-provider init` suggests some"
        return warning("no VO is configured, so no broker will choose this site", remedy)
    if snapshot.jobs_hidden:
        return skipped("the jobs are hidden")
    if not facts.config.vos:
        return skipped("the VOs come from the static LDIF")
    vos, published = VoMap(facts.config.vos), {queue.name for queue in facts.reading.view.queues}
    # Local users' jobs are normal, so only those that look like a VO's count.
    of_grid = {owner for vo in guess_vos(snapshot).values() if vo.looks_like_grid for owner in vo.people}
    strangers: Counter[str] = Counter()
    for tally in snapshot.jobs:
        owner = tally.kind.owner
        if owner in of_grid and not vos.vo_of(owner) and not published.isdisjoint(tally.kind.queues):
            strangers[f"group {owner.group}" if owner.group else f"user {owner.user}"] += tally.jobs
    if not strangers:
        return ok("every job in a published queue belongs to a VO, or to a local user")
    whose = ", ".join(f"{name} ({jobs:,})" for name, jobs in strangers.most_common(5))
    message = f"found {counted(sum(strangers.values()), 'job')} that look like grid jobs, but have no VO: {whose}"
    return warning(message, "add their groups, accounts or users under vos")


def queue_nodes(facts: Facts) -> Verdict:
    empty = [queue.name for queue in facts.reading.view.queues if not queue.subclusters]
    if empty:
        return warning(f"no node serves {', '.join(empty)}", "exclude the queue, or set queues.overrides.QUEUE.nodes")
    overrides = facts.config.queues.overrides.values()
    doubts = [notice for notice in facts.installation.notices if notice.code == QUEUE_NODES_HIDDEN]
    if doubts and not any(override.nodes or override.node_properties for override in overrides):
        return from_notices(doubts)
    return ok("every queue has nodes")


def reference_job(facts: Facts) -> Verdict:
    survey, notices = facts.reading.survey, []
    nodes = {node.name: node for node in facts.reading.snapshot.nodes}
    for name in (queue.name for queue in survey.view.queues if queue.name in survey.refusals):
        job = suggested_job(survey.queues[name], nodes)
        example = f" (for example {as_yaml(job.request)})" if job else ""
        notices.append(
            Notice(
                "reference-job-refused",
                f"the reference job can never start in {name}, so it has no free slots: {survey.refusals[name]}",
                f"set queues.overrides.{name}.job to what your gateway submits{example}, or exclude the queue",
            )
        )
    notices += missing_defaults(survey)
    return from_notices(notices) if notices else ok("the reference job can start in every queue")

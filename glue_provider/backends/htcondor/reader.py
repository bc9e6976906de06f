"""HTCondor's answers, put together."""

from typing import NamedTuple

from glue_provider.backends.base import Request
from glue_provider.backends.htcondor import doubts, nodes, queues
from glue_provider.backends.htcondor.commands import queries
from glue_provider.backends.htcondor.health import completeness
from glue_provider.backends.htcondor.jobs.listing import CondorJobReader
from glue_provider.backends.htcondor.jobs.obstacles import CondorObstacles
from glue_provider.backends.htcondor.limits import caps, members
from glue_provider.backends.htcondor.limits.accounting import CondorAccounting, accounting_from
from glue_provider.backends.htcondor.reference_job.by_user import ANYONE, reference_jobs
from glue_provider.backends.htcondor.reference_job.size import job_size
from glue_provider.backends.htcondor.reference_job.start import ask_about_start
from glue_provider.backends.htcondor.rivals.builder import rivals
from glue_provider.backends.htcondor.settings.daemons import Daemons, read_daemons
from glue_provider.backends.htcondor.settings.options import CondorOptions
from glue_provider.backends.htcondor.settings.parameters import (
    WANTED_NAMES,
    CondorParameters,
    read_parameters,
    update_seconds,
)
from glue_provider.backends.shared.notices import Notices
from glue_provider.model import Overtaking, Snapshot
from glue_provider.runner import Runner


class _CondorPool(NamedTuple):
    daemons: Daemons
    parameters: CondorParameters
    accounting: CondorAccounting
    slots: list[nodes.CondorSlot]
    summary: completeness.PoolSummary


def read(runner: Runner, request: Request) -> Snapshot:
    options, notices = CondorOptions.from_mapping(request.batch.htcondor), Notices()
    daemons, parameters, accounting, slots, summary = _read_pool(runner, request, options, notices)
    slots_by_queue = {queue.name: [slot for slot in slots if queue.name in slot.queues] for queue in options.queues}
    sizes = {name: job_size(request.job_in(name), parameters) for name in slots_by_queue}

    # Not earlier: the negotiator can keep us waiting, and a schedd gives up on a condor_q whose output nobody reads.
    obstacles = CondorObstacles(slots, sizes, set(accounting.at_limit()))
    jobs = CondorJobReader(
        runner, options, {schedd.name for schedd in daemons.schedds}, slots, accounting, obstacles
    ).read(notices)

    start = ask_about_start(options, sizes, slots, jobs.submitted_by_user, parameters, runner, notices)
    job_by_queue_and_user = {
        name: reference_jobs(name, own, sizes[name], request.queues.override(name), start, parameters, daemons)
        for name, own in slots_by_queue.items()
    }

    all_rivals = rivals(jobs, slots, sizes, accounting, parameters, daemons, runner.now)
    pool_caps = (
        *caps.running_caps(daemons, jobs, slots, all_rivals),
        *caps.submission_caps(parameters, jobs, slots),
        *caps.quota_caps(accounting, jobs, runner.people),
    )
    ceilings = caps.ceiling_caps(accounting, jobs)
    pool_doubts = tuple(doubts.pool_doubts(parameters, accounting, slots))
    group_doubts = doubts.group_doubts(parameters, accounting)

    all_queues = []
    for name, own in slots_by_queue.items():
        job = job_by_queue_and_user[name][ANYONE]
        all_queues.append(
            queues.make_queue(name, own, job, pool_caps, pool_doubts + sizes[name].doubts, start, daemons)
        )
    notices.extend(queues.configuration_notices(slots_by_queue, request.queues, start, parameters))
    return Snapshot(
        product="htcondor",
        version=daemons.gateway_schedds[0].version,
        taken_at=runner.now,
        queues=tuple(all_queues),
        nodes=tuple(nodes.node(host, own, start.free_cpus(own)) for host, own in nodes.by_host(slots).items()),
        jobs=jobs.tallies,
        rivals=all_rivals,
        members=members.members(job_by_queue_and_user, ceilings, group_doubts, jobs, runner.people),
        other_people=members.other_people(slots_by_queue, ceilings, group_doubts),
        queues_yield=True,  # the queues share one negotiator
        overtaking=Overtaking.ALWAYS,
        reservations=(),
        notices=tuple(notices),
        memo={**summary.as_memo(), **accounting.as_memo()},
    )


def _read_pool(runner: Runner, request: Request, options: CondorOptions, notices: Notices) -> _CondorPool:
    """All but the jobs. Raises SchedulerError if a part of the pool is missing."""
    daemon_output = runner.start(*queries.daemons(options).argv)
    slot_output = runner.start(*queries.slots(options).argv)
    account_output = runner.start(*queries.ACCOUNTS.argv, optional=True)

    daemons = daemon_output.parse(read_daemons, options, request.submit_hosts, notices)
    # This also shows that the gateway's schedd is alive, which condor_q does not if it had no jobs.
    parameter_output = runner.start(*queries.parameters(daemons.gateway_schedds[0].address, WANTED_NAMES))
    accounting = CondorAccounting()
    if daemons.has_negotiator:
        accounting = accounting_from(account_output, runner.now, request.memo, notices)
    slots = slot_output.parse(nodes.read_slots, options, notices)
    parameters = parameter_output.parse(read_parameters)

    summary = completeness.summary_of(daemons, slots, runner, request, notices)
    earlier = completeness.PoolSummary.from_memo(request.memo)
    completeness.check_collector(daemons, slots, summary, earlier, update_seconds(parameters))
    completeness.check_schedds(summary, earlier, options, notices)
    slots = nodes.with_silent_down(slots, completeness.collector_time(daemons, slots), update_seconds(parameters))
    return _CondorPool(daemons, parameters, accounting, slots, summary)

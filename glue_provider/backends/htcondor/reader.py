"""HTCondor's answers, put together."""

from glue_provider.backends.base import Request
from glue_provider.backends.htcondor import doubts, nodes, queues
from glue_provider.backends.htcondor.commands import queries
from glue_provider.backends.htcondor.health import completeness
from glue_provider.backends.htcondor.jobs.listing import CondorJobReader
from glue_provider.backends.htcondor.jobs.running import QueueAndVo
from glue_provider.backends.htcondor.limits import caps
from glue_provider.backends.htcondor.limits.accounting import CondorAccounting, accounting_from
from glue_provider.backends.htcondor.limits.concurrency import ConcurrencyLimits
from glue_provider.backends.htcondor.limits.quotas import GroupQuotas
from glue_provider.backends.htcondor.reference_job.builder import SharedLimits, reference_jobs
from glue_provider.backends.htcondor.reference_job.candidates import candidates
from glue_provider.backends.htcondor.reference_job.usual import CondorJobLearner
from glue_provider.backends.htcondor.rivals.builder import rivals
from glue_provider.backends.htcondor.settings.daemons import read_daemons
from glue_provider.backends.htcondor.settings.options import CondorOptions
from glue_provider.backends.htcondor.settings.parameters import WANTED_NAMES, read_parameters, update_seconds
from glue_provider.backends.htcondor.settings.pool import CondorPool
from glue_provider.backends.shared.job_choice import JobChooser
from glue_provider.backends.shared.notices import Notices
from glue_provider.model import Amounts, Overtaking, Owner, Snapshot
from glue_provider.runner import Runner


def read(runner: Runner, request: Request) -> Snapshot:
    notices, chooser, concurrency = Notices(), JobChooser(request, runner.now), ConcurrencyLimits()
    pool, summary = _read_pool(runner, request, notices)

    # Not earlier: the negotiator can keep us waiting, and a schedd gives up on a condor_q whose output nobody reads.
    listing = CondorJobReader(runner, pool, request.vo_of)
    listing.read(notices)
    usual_ads = CondorJobLearner(pool, chooser).learn(listing.running.samples(), runner, notices)
    chosen = candidates(pool, request, chooser, usual_ads, listing.listed, runner.people)

    def reference_request(queue: str, owner: Owner) -> Amounts:
        return chosen[QueueAndVo(queue, request.vo_of(owner))].size.asks

    jobs = listing.jobs(reference_request, concurrency, notices)
    all_rivals, by_rivals = rivals(jobs, pool, reference_request, runner.now)
    quotas = GroupQuotas(pool.accounting, jobs, pool.slots, by_rivals.cpus_by_group)
    limits = SharedLimits(quotas, concurrency, by_rivals)
    reference = reference_jobs(chosen, pool, limits, request.queues, runner, notices)

    pool_caps = (
        *caps.running_caps(pool.daemons, jobs, pool.slots, all_rivals),
        *caps.submission_caps(pool.parameters, jobs, pool.slots),
    )
    pool_doubts = tuple(doubts.pool_doubts(pool.parameters, pool.accounting, pool.slots))
    notices.extend(queues.configuration_notices(pool, request.queues, chosen))
    return Snapshot(
        product="htcondor",
        version=pool.daemons.gateway_schedds[0].version,
        taken_at=runner.now,
        queues=tuple(queues.make_queue(name, pool, reference, pool_caps, pool_doubts) for name in pool.slots_by_queue),
        nodes=tuple(nodes.node(host, own, reference.accepting) for host, own in nodes.by_host(pool.slots).items()),
        jobs=jobs.tallies,
        rivals=all_rivals,
        other_people=caps.users_with_ceilings(pool.accounting, jobs),
        queues_yield=True,  # the queues share one negotiator
        overtaking=Overtaking.ALWAYS,
        reservations=(),
        notices=tuple(notices),
        memo={**summary.as_memo(), **pool.accounting.as_memo()},
        usual_jobs=chooser.to_remember(),
    )


def _read_pool(runner: Runner, request: Request, notices: Notices) -> tuple[CondorPool, completeness.PoolSummary]:
    """All but the jobs. Raises SchedulerError if a part of the pool is missing."""
    options = CondorOptions.from_mapping(request.batch.htcondor)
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
    return CondorPool(options, daemons, parameters, accounting, slots), summary

"""HTCondor's answers, put together."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Optional

from glue_provider.backends.base import Request
from glue_provider.backends.htcondor import accounting, caps, daemons, jobs, parameters, slots, start
from glue_provider.backends.htcondor.obstacles import Obstacles
from glue_provider.backends.htcondor.queues import Pool, QueueBuilder
from glue_provider.backends.htcondor.settings import Settings
from glue_provider.backends.htcondor.sizes import job_size
from glue_provider.backends.shared.members import unix_owners
from glue_provider.backends.shared.notices import Notices
from glue_provider.common.errors import SchedulerError
from glue_provider.common.notices import Notice
from glue_provider.model import Cap, Doubt, Member, Overtaking, Snapshot, Terms
from glue_provider.runner import Runner
from glue_provider.runner.people import People

_QUOTAS_UNKNOWN = Doubt("the negotiator did not give its quotas and ceilings", "condor_userprio")


def read(runner: Runner, request: Request) -> Snapshot:
    settings = Settings.from_mapping(request.batch.htcondor)
    daemon_output = runner.start(*daemons.command(settings))
    slot_output = runner.start(*slots.command(settings.queues))
    account_output = runner.start(*accounting.COMMAND, optional=True)

    notices = Notices()
    found = daemon_output.parse(daemons.read_daemons, settings, notices)
    gateways = daemons.gateway_schedds(found.schedds, settings, request.submit_hosts)
    # This also shows that the gateway's schedd is alive, which condor_q does not if it had no jobs.
    parameter_output = runner.start(*parameters.command(gateways[0].address))
    answered = accounting.answer_of(account_output, runner.now, request.memo, notices) if found.has_negotiator else None
    # The negotiator can keep us waiting, and a schedd gives up on a condor_q whose output nobody reads.
    job_output = runner.start(*jobs.command(settings))
    factory_output = runner.start(*jobs.factory_command(settings))

    all_slots = slot_output.parse(slots.read_slots, settings.queues, notices)
    if not all_slots:
        raise SchedulerError("`condor_status` lists no slot; the collector may have just started")
    config = parameter_output.parse(parameters.read_parameters)
    update_seconds = parameters.update_seconds(config)
    census = _checked_census(runner, found, all_slots, update_seconds, settings, request, notices)
    all_slots = slots.with_silent_down(all_slots, daemons.collector_time(found, all_slots), update_seconds)

    accounts = answered or accounting.Accounting()
    sizes = {queue.name: job_size(request.job_in(queue.name), config) for queue in settings.queues}
    obstacles = Obstacles(all_slots, sizes, set(accounts.at_limit()))
    job_census = jobs.JobCensus(runner, settings, all_slots, accounts, obstacles)
    job_output.parse(job_census.read_jobs, notices)
    factory_output.parse(job_census.read_factories, notices)

    ads = {queue.name: start.job_ad(sizes[queue.name].asks, queue.job_attributes) for queue in settings.queues}
    users = start.users_to_try(all_slots, job_census.jobs_by_user, runner)
    start_answers = start.StartAnswers(ads, users, config.get("UID_DOMAIN", ""))
    start_answers.ask(all_slots, runner, notices)

    rules = [
        *caps.running_caps(gateways, found.schedds, job_census, all_slots),
        *caps.submission_caps(config, job_census, all_slots),
        *caps.negotiator_caps(accounts, job_census, all_slots, runner.people),
        *parameters.doubts(config),
    ]
    if found.has_negotiator and answered is None:
        rules.append(_QUOTAS_UNKNOWN)
    curbed = [schedd.name for schedd in gateways if schedd.is_curbed]
    pool = Pool(
        request=request,
        slots=all_slots,
        parameters=config,
        start=start_answers,
        caps=tuple(rule for rule in rules if isinstance(rule, Cap)),
        doubts=tuple(rule for rule in rules if isinstance(rule, Doubt)),
        has_negotiator=found.has_negotiator,
        blocker=f"CURB_MATCHMAKING is true on the schedd {curbed[0]}" if curbed else "",
    )
    builders = [QueueBuilder(name, size, pool) for name, size in sizes.items()]
    has_quotas = any(group.limit is not None for group in accounts.groups)
    group_doubt = parameters.group_assignment(config) if has_quotas else None
    everyone = _members(builders, users, job_census, group_doubt, runner.people)
    return Snapshot(
        product="htcondor",
        version=gateways[0].version,
        taken_at=runner.now,
        queues=tuple(builder.queue() for builder in builders),
        nodes=tuple(slots.node(host, own, pool.free_cpus(own)) for host, own in slots.by_host(all_slots).items()),
        jobs=job_census.tallies(),
        members=tuple(member for member in everyone if member.owner.user),
        other_people=tuple(member for member in everyone if not member.owner.user),
        queues_yield=True,  # the queues share one negotiator
        overtaking=Overtaking.ALWAYS,
        reservations=(),
        notices=(*notices, *_configuration_notices(builders, ads, pool)),
        memo={**census.as_memo(), **(answered.as_memo() if answered else {})},
    )


def _checked_census(
    runner: Runner,
    found: daemons.Daemons,
    all_slots: Sequence[slots.Slot],
    update_seconds: int,
    settings: Settings,
    request: Request,
    notices: Notices,
) -> daemons.Census:
    """Raises SchedulerError if a part of the pool is missing."""
    hosts = {slot.host for slot in all_slots}
    names = [schedd.name for schedd in found.schedds]
    dispensable = _dispensable_schedds(found.schedds, runner, request.submit_hosts, notices)
    census = daemons.Census(runner.now, names, len(hosts), found.collector_started, dispensable)
    earlier = daemons.Census.from_memo(request.memo)
    daemons.check_collector(found, all_slots, census, earlier, update_seconds)
    daemons.check_schedds(census, earlier, settings, notices)
    return census


def _dispensable_schedds(
    schedds: Sequence[daemons.Schedd], runner: Runner, submit_hosts: Sequence[str], notices: Notices
) -> list[str]:
    """Asks only if the answer matters: the gateway's schedd and one that runs jobs are always needed."""
    candidates = daemons.idle_elsewhere(schedds, submit_hosts)
    if not candidates or not runner.offers(*daemons.JOB_COUNT_COMMAND):
        return candidates
    output = runner.start(*daemons.JOB_COUNT_COMMAND, optional=True)
    loss = "a schedd that runs no job is taken to have none"
    with_jobs = notices.attempt(output, loss, daemons.read_schedds_with_jobs, notices) or ()
    return [name for name in candidates if name not in with_jobs]


def _members(
    builders: Sequence[QueueBuilder],
    tried: Sequence[str],
    job_census: jobs.JobCensus,
    group_doubt: Optional[Doubt],
    people: People,
) -> list[Member]:
    """`tried` are the users for whom START was evaluated. `group_doubt` holds for those whose group no job shows."""
    in_a_group: set[str] = set().union(*job_census.users_by_group.values())

    def terms_of(user: str) -> frozenset[Terms]:
        doubts = (group_doubt,) if group_doubt and user not in in_a_group else ()
        return frozenset(
            Terms(each.name, job=each.job_of(user) if user in tried else None, doubts=doubts) for each in builders
        )

    users = [*tried, "", *in_a_group] if group_doubt else tried
    return [Member(owner, terms_of(owner.user)) for owner in unix_owners(users, people)]


def _configuration_notices(
    builders: Sequence[QueueBuilder], ads: Mapping[str, start.JobAd], pool: Pool
) -> Iterator[Notice]:
    """What only the admin can tell us."""
    overrides = pool.request.queues
    without_limit = [each.name for each in builders if "wall_time" not in overrides.override(each.name).limits]
    if without_limit:
        yield parameters.time_limit_notice(pool.parameters, without_limit)
    unknown: set[str] = set()
    for builder in builders:
        if not builder.slots:
            yield Notice(
                "queue-without-slots",
                f"no slot matches batch.htcondor.queues.{builder.name}.slots",
                "check the expression with `condor_status -constraint`; a misspelt attribute matches nothing",
            )
        for expression in {slot.start for slot in builder.slots if not slot.obstacle}:
            unknown.update(start.unknown_attributes(expression, ads[builder.name]))
    if unknown:
        yield Notice(
            "job-attribute-unknown",
            f"START on some nodes depends on the job's {', '.join(sorted(unknown))}, so they give no free slots",
            "in batch.htcondor.job_attributes, give each the value that your grid jobs have, or `undefined`",
        )

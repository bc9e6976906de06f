"""Reading `qstat -f`, and noticing that it hides other people's jobs."""

from glue_provider.backends.base import Request
from glue_provider.backends.pbs.commands.job_records import job_records
from glue_provider.backends.pbs.jobs.comments import ClosedTimes
from glue_provider.backends.pbs.jobs.essentials import EssentialResources
from glue_provider.backends.pbs.jobs.forgeries import PbsForgeryCheck
from glue_provider.backends.pbs.jobs.on_vnodes import JobsOnVnodes
from glue_provider.backends.pbs.jobs.projects import JobsByProject
from glue_provider.backends.pbs.jobs.running import PbsRunningRequests
from glue_provider.backends.pbs.jobs.tallies import PbsJobAdder, PbsJobs
from glue_provider.backends.pbs.jobs.waiting import PbsWaitingJobs
from glue_provider.backends.pbs.limits.rules import PbsLimits
from glue_provider.backends.pbs.queues.states import totals_of
from glue_provider.backends.pbs.reservations import PbsReservations
from glue_provider.backends.pbs.settings.setup import PbsSetup
from glue_provider.backends.shared.odd_rows import OddRows
from glue_provider.common.errors import SchedulerError
from glue_provider.common.notices import JOBS_HIDDEN, Notice
from glue_provider.runner import Output, Runner


def read_jobs(
    output: Output,
    setup: PbsSetup,
    limits: PbsLimits,
    reservations: PbsReservations,
    essentials: EssentialResources,
    runner: Runner,
    request: Request,
    notices: list[Notice],
) -> PbsJobs:
    waiting = PbsWaitingJobs(setup.started_queues - reservations.queues, limits)
    requests, by_project = PbsRunningRequests(setup, essentials, request.vo_of), JobsByProject(limits, runner.now)
    jobs = PbsJobs(ClosedTimes(), waiting, JobsOnVnodes(setup, reservations), requests, by_project)
    adder, odd_rows = PbsJobAdder(jobs, setup, limits, runner, bool(request.details)), OddRows(output, "job")
    if setup.product.escapes_newlines:
        adder.add_all(job_records(output), odd_rows)
    else:
        check = PbsForgeryCheck(setup, runner)
        adder.add_all(check.genuine(job_records(output)), odd_rows)
        notices += check.notices(output.name)
        if not check.waiting_jobs_add_up():  # one forged comment could take away all the free slots
            jobs.closed_times = ClosedTimes()
            waiting.forget_reasons()
    if _are_hidden(jobs, setup, runner.people.me):
        jobs.hidden = True
        notices.append(_hidden_notice(runner.people.me))
    elif not jobs.records and (expected := _jobs_expected(setup)) > 2:  # one or two can have ended since
        raise SchedulerError(f"{output.name} printed nothing, though the server has {expected} jobs")
    # Never an outage: a user who can imitate a record could then close the site.
    odd_rows.report(notices, some_were_read=True)
    return jobs


def _are_hidden(jobs: PbsJobs, setup: PbsSetup, me: str) -> bool:
    if setup.server.is_true("query_other_jobs"):
        return False
    only_ours = all(tally.kind.owner.user == me for tally in jobs.tallies)
    return only_ours and sum(totals_of(setup.server) or ()) > sum(jobs.counted_by_server.values())


def _jobs_expected(setup: PbsSetup) -> int:
    """The server's counters can drift, so the queues must agree."""
    in_queues = sum(sum(totals_of(queue) or ()) for queue in setup.queues.values())
    return min(sum(totals_of(setup.server) or ()), in_queues)


def _hidden_notice(me: str) -> Notice:
    return Notice(
        JOBS_HIDDEN,
        f"the server hides other people's jobs from the account {me}, "
        "so each queue's job counts come from its state_count, and each VO's are unknown",
        "set query_other_jobs = True on the server, or make that account an operator",
    )

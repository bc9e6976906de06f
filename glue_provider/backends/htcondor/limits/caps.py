"""The limits of schedds and users, as caps."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from glue_provider.backends.htcondor.jobs.listing import CondorJobs
from glue_provider.backends.htcondor.limits.accounting import CondorAccounting
from glue_provider.backends.htcondor.nodes import CondorSlot
from glue_provider.backends.htcondor.settings.daemons import Daemons
from glue_provider.backends.htcondor.settings.parameters import CondorParameters, submission_limits
from glue_provider.backends.shared.cap_use import use_by_share, with_use
from glue_provider.model import CPUS, JOBS, Cap, Counted, Measure, Member, Names, Owner, Rival, Scope

_STARTED_CPUS = Measure(Counted.STARTED, CPUS)
_ALL_JOBS = Measure(Counted.TOTAL, JOBS)
# Without the limit and the holder, which differ for each schedd and for each user.
_MAX_JOBS_RUNNING = Cap(Scope.SITE, Measure(Counted.STARTED, JOBS), 0, "", "MAX_JOBS_RUNNING")
_CEILING = Cap(Scope.USER, _STARTED_CPUS, 0, "", "Ceiling")


def running_caps(
    daemons: Daemons, jobs: CondorJobs, slots: Sequence[CondorSlot], rivals: Sequence[Rival]
) -> Iterator[Cap]:
    """Each schedd has a limit of its own. The gateway can use any of them, so all apply."""
    listed = use_by_share(_MAX_JOBS_RUNNING, jobs.tallies)[""]
    claims = sum(slot.claims for slot in slots)
    on_all_schedds = sum(schedd.running for schedd in daemons.schedds)
    for schedd in daemons.gateway_schedds:
        if schedd.max_running is not None:
            # Its ad can be minutes old. The listing is new, but users can make a job look as if it ran.
            elsewhere = on_all_schedds - schedd.running
            used = max(schedd.shadows, min(listed - elsewhere, claims))
            cap = replace(_MAX_JOBS_RUNNING, limit=schedd.max_running, holder=f"schedd {schedd.name}", used=used)
            yield cap
            yield from _caps_behind_own_jobs(cap, schedd.name, jobs, sum(slot.idle_cpus for slot in slots), rivals)


def _caps_behind_own_jobs(
    cap: Cap, schedd: str, jobs: CondorJobs, idle_cpus: int, rivals: Sequence[Rival]
) -> Iterator[Cap]:
    """Of each user, a schedd offers the negotiator only as many jobs as MAX_JOBS_RUNNING has left.

    The user's idle jobs come first in that offer, even those that can never start.
    """
    starting: Counter[str] = Counter()
    for rival in rivals:
        starting[rival.owner.user] += rival.jobs if rival.places else 0
    all_starting = sum(starting.values())
    idle = jobs.idle_by_user_and_schedd
    for user in sorted({user for user, own_schedd in idle if own_schedd in (schedd, "")}):
        own = idle.get((user, schedd), 0) + idle.get((user, ""), 0)
        used = (cap.used or 0) + own + min(all_starting - starting[user], idle_cpus)
        if cap.limit - used < idle_cpus:
            holder = f"{cap.holder}, with one user's idle jobs,"
            yield replace(cap, holder=holder, owners=Names(frozenset({user})), used=used)


def submission_caps(parameters: CondorParameters, jobs: CondorJobs, slots: Sequence[CondorSlot]) -> Iterator[Cap]:
    """The listing does not say which schedd has a job, so we charge every job to the gateway's."""
    limits, by_user = submission_limits(parameters), jobs.submitted_by_user
    in_all, for_each = limits.get("MAX_JOBS_SUBMITTED"), limits.get("MAX_JOBS_PER_OWNER")
    if in_all is not None:
        yield Cap(Scope.SITE, _ALL_JOBS, in_all, "the schedd", "MAX_JOBS_SUBMITTED", used=sum(by_user.values()))
    # Every pool has this one. Under a cap on each user only the users whom we can find count, so it is left out
    # while nobody can reach it.
    if for_each is not None and for_each - max(by_user.values(), default=0) < sum(slot.size[CPUS] for slot in slots):
        yield Cap(Scope.USER, _ALL_JOBS, for_each, "the schedd's", "MAX_JOBS_PER_OWNER", used_by=by_user)


def users_with_ceilings(accounting: CondorAccounting, jobs: CondorJobs) -> tuple[Member, ...]:
    """A user can have one in each accounting group. It outlives the user, so it does not show that they exist."""
    listed = use_by_share(_CEILING, jobs.tallies)
    caps: dict[str, list[Cap]] = {}
    for ceiling in accounting.ceilings:
        if user := accounting.user_of(ceiling):
            cap = replace(_CEILING, limit=ceiling.limit or 0, holder=ceiling.name)
            # The negotiator learns of some jobs only in its next cycle.
            caps.setdefault(user, []).append(with_use(cap, {user: max(ceiling.used, listed[user])}))
    return tuple(Member(Owner(user), caps=tuple(own)) for user, own in caps.items())

"""The users who have a ceiling, a reference job or a doubt of their own."""

from collections.abc import Collection, Mapping, Sequence

from glue_provider.backends.htcondor.jobs.listing import CondorJobs
from glue_provider.backends.htcondor.reference_job.by_user import ANYONE
from glue_provider.backends.shared.members import unix_owners
from glue_provider.model import Cap, Doubt, Member, Owner, ReferenceJob, Terms
from glue_provider.runner.people import People


def members(
    reference_jobs: Mapping[str, Mapping[str, ReferenceJob]],
    ceilings: Mapping[str, Sequence[Cap]],
    group_doubts: tuple[Doubt, ...],
    jobs: CondorJobs,
    people: People,
) -> tuple[Member, ...]:
    """`reference_jobs` is by queue and user. `group_doubts` hold for all whose accounting group no job shows."""
    with_own_job = {user for by_user in reference_jobs.values() for user in by_user if user != ANYONE}
    # They have to be members, or they would get the doubts of `other_people`.
    free_of_doubt = {user for users in jobs.users_by_group.values() for user in users} if group_doubts else set()

    def member(owner: Owner) -> Member:
        user = owner.user
        doubts = () if user in free_of_doubt else group_doubts
        terms = (Terms(queue, job=by_user.get(user), doubts=doubts) for queue, by_user in reference_jobs.items())
        return Member(
            owner, frozenset(each for each in terms if each.job or each.doubts), tuple(ceilings.get(user, ()))
        )

    return tuple(map(member, unix_owners([*with_own_job, *free_of_doubt], people)))


def other_people(
    queues: Collection[str], ceilings: Mapping[str, Sequence[Cap]], group_doubts: tuple[Doubt, ...]
) -> tuple[Member, ...]:
    """A ceiling outlives its account, so it does not show that the user exists."""
    terms = frozenset(Terms(queue, doubts=group_doubts) for queue in queues if group_doubts)
    return tuple(Member(Owner(user), terms, tuple(ceilings.get(user, ()))) for user in ("", *ceilings))

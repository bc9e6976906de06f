"""Finding a VO's members outside the scheduler, since a limit on each user bounds a VO by their number."""

from collections.abc import Iterator, Sequence

from glue_provider.backends.shared.members import unix_owners, with_members
from glue_provider.config import Vo
from glue_provider.model import Cap, Snapshot
from glue_provider.runner.people import People
from glue_provider.site.vos import VoMap


def with_further_members(snapshot: Snapshot, vos: Sequence[Vo], people: People) -> Snapshot:
    """Add those whom the configuration or the user database names. The database is asked only if it matters."""
    if snapshot.members_complete:
        return snapshot
    if all(cap.is_shared_by_all for cap in _caps(snapshot)):
        # A queue can admit a VO by the Unix groups of its accounts.
        mapped = [user for vo in vos if vo.has_gateway_users for user in vo.users]
        return with_members(snapshot, unix_owners(mapped, people)) if mapped else snapshot
    vo_map = VoMap(vos)
    users = set(people.everyone())
    for patterns in vo_map.patterns.values():
        users.update(patterns.users.literals)
        # A directory service that will not list all its users can still list a group.
        for group in patterns.groups.literals:
            users.update(people.members(group))
    return with_members(snapshot, filter(vo_map.vo_of, unix_owners(users, people)))


def _caps(snapshot: Snapshot) -> Iterator[Cap]:
    for queue in snapshot.queues:
        yield from queue.caps
        for job in queue.all_jobs:
            yield from job.caps
            for place in job.places:
                yield from place.caps
    everyone = (*snapshot.members, *snapshot.other_people)
    for member in everyone:
        yield from member.caps
    for all_terms in {member.terms for member in everyone}:
        for terms in all_terms:
            yield from terms.caps

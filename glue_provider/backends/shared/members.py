"""Making members of Unix users."""

from collections.abc import Iterable
from dataclasses import replace

from glue_provider.model import Owner, Queue, Snapshot
from glue_provider.runner.people import People


def unix_owners(users: Iterable[str], people: People) -> list[Owner]:
    """With their primary groups, in the order of their names."""
    return [Owner(user, group) for user, group in people.primary_groups(sorted(set(users))).items()]


def users_on_access_lists(queues: Iterable[Queue]) -> set[str]:
    """Everyone whom a queue lets in by name."""
    return {user for queue in queues for access in queue.access_lists if access.allow for user in access.allow.users}


def with_members(snapshot: Snapshot, owners: Iterable[Owner]) -> Snapshot:
    """Those of them who are not yet members get what `other_people` get."""
    known = {member.owner.user for member in snapshot.members}
    further = (snapshot.member(owner) for owner in owners if owner.user not in known)
    return replace(snapshot, members=(*snapshot.members, *further))

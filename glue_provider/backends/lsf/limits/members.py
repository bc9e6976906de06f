"""The people whom LSF's limits and groups name, each with their own caps and those of their groups."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.limits.busers import MEASURES, BusersRow
from glue_provider.backends.lsf.limits.user_doubts import UserDoubts
from glue_provider.backends.shared.cap_use import use_by_share, with_use
from glue_provider.backends.shared.members import unix_owners
from glue_provider.model import Cap, Doubt, Member, Owner, Scope, Terms
from glue_provider.runner.people import People

_ANYONE_ELSE = ""  # as a user's name
_UNREADABLE = Doubt("the limits of `busers` could not be read")


def members_and_others(
    cluster: LsfCluster, doubts: UserDoubts, people: People
) -> tuple[tuple[Member, ...], tuple[Member, ...]]:
    """As the Snapshot takes them.

    Only the users in LSF's groups are members from the start. A name in a limit can also be that of a Unix group, and
    as a member it would add free slots to a VO. Its caps apply once a job or the user database shows it to be a user.
    """
    others = _by_user(cluster, doubts)
    in_groups = set().union(*(group.named for group in cluster.busers.groups.values()))
    members = tuple(others.pop(owner.user)._replace(owner=owner) for owner in unix_owners(in_groups, people))
    return members, tuple(others.values())


def _by_user(cluster: LsfCluster, doubts: UserDoubts) -> dict[str, Member]:
    busers, of_lsb_resources = cluster.busers, cluster.lsb_resources.caps_by_user
    users = {_ANYONE_ELSE, *busers.named_users(), *of_lsb_resources, *doubts.users}
    caps: dict[str, list[Cap]] = {user: [] for user in users}
    in_doubt: set[str] = set()

    for group, row in busers.group_rows.items():
        of_group = list(_group_caps(group, row, cluster))
        for user in busers.groups[group].among(users):
            caps[user] += of_group
            if not row.is_readable:
                in_doubt.add(user)

    use = {column: _use_by_user(column, cluster) for column in MEASURES}
    for user in users:
        row = busers.row_of(user)
        own = (with_use(_user_cap(column, limit), use[column]) for column, limit in row.limits.items())
        caps[user] += [*own, *of_lsb_resources.get(user, ())]
        if not row.is_readable:
            in_doubt.add(user)

    terms_with, unreadable = cache(_terms_with), tuple((queue, _UNREADABLE) for queue in cluster.queues)
    members = {}
    for user in sorted(users):
        terms = terms_with((*doubts.of(user), *(unreadable if user in in_doubt else ())))
        members[user] = Member(Owner(user), terms, tuple(caps[user]))
    return members


def _terms_with(doubts: Iterable[tuple[str, Doubt]]) -> frozenset[Terms]:
    by_queue = defaultdict(list)
    for queue, doubt in doubts:
        by_queue[queue].append(doubt)
    return frozenset(Terms(queue, doubts=tuple(own)) for queue, own in by_queue.items())


def _user_cap(column: str, limit: int) -> Cap:
    return Cap(Scope.USER, MEASURES[column], limit, "user", column)


def _use_by_user(column: str, cluster: LsfCluster) -> Mapping[str, int]:
    """`busers` also counts reserved slots and jobs that are hidden from us, but it need not list every user."""
    use = use_by_share(_user_cap(column, limit=0), cluster.jobs.tallies)
    for user, row in cluster.busers.user_rows.items():
        use[user] = max(use[user], row.used(column))
    return use


def _group_caps(group: str, row: BusersRow, cluster: LsfCluster) -> Iterator[Cap]:
    owners, exempt = cluster.busers.groups[group].owners_and_exempt()
    for column, limit in row.limits.items():
        used = row.used(column)
        yield Cap(
            Scope.GROUP, MEASURES[column], limit, f"group {group}", column, owners=owners, exempt=exempt, used=used
        )

"""The doubts about limits of lsb.resources that are on some people only. They must not cost the others anything."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

from glue_provider.backends.lsf.limits.resource_limit import ResourceLimit
from glue_provider.model import Doubt, Owner
from glue_provider.runner.people import People


class UserDoubts:
    def __init__(
        self,
        by_queue: Mapping[str, Iterable[tuple[ResourceLimit, Doubt]]],
        job_owners: Iterable[Owner],
        people: People,
        vo_of: Callable[[Owner], str],
    ) -> None:
        self._people, self._vo_of = people, vo_of
        self._by_limit: dict[ResourceLimit, dict[tuple[str, Doubt], None]] = defaultdict(dict)
        for queue, doubts in by_queue.items():
            for limit, doubt in doubts:
                if not limit.is_on_everyone:
                    self._by_limit[limit][queue, doubt] = None
        # Those for whom the doubts can differ from a stranger's.
        self.users: set[str] = set()
        for limit in self._by_limit:
            self.users.update(limit.exempt.users, limit.owners.users if limit.owners else ())
        if groups := {group for limit in self._by_limit if limit.owners for group in limit.owners.groups}:
            known = {*people.everyone(), *(owner.user for owner in job_owners)}
            self.users.update(user for user in known if people.primary_group(user) in groups)

    def of(self, user: str) -> Iterator[tuple[str, Doubt]]:
        """Each with its queue. An empty `user` stands for anyone else."""
        for limit, doubts in self._by_limit.items():
            if self._is_under(limit, user):
                yield from doubts

    def _is_under(self, limit: ResourceLimit, user: str) -> bool:
        if limit.owners is None:
            return user not in limit.exempt.users
        if user:
            return limit.owners.cover(Owner(user, self._people.primary_group(user)))
        # A VO's Unix group can have members whom the user database does not list.
        return any(self._vo_of(Owner(group=group)) for group in limit.owners.groups)

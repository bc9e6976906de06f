"""Sorting members into cohorts, so that a queue is worked out once for thousands of pool accounts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from glue_provider.model import Member, Names, Owner, Queue, Terms


@dataclass(frozen=True, eq=False)
class Cohort:
    """Members whom every queue treats alike. Only their own caps can differ."""

    members: Sequence[Member]
    vo: str = ""

    @property
    def example(self) -> Owner:
        return self.members[0].owner

    @cached_property
    def terms(self) -> dict[str, Terms]:
        """By queue."""
        return {terms.queue: terms for terms in self.members[0].terms}

    @cached_property
    def capped_queues(self) -> frozenset[str]:
        """Those that a cap of some member names."""
        return frozenset().union(*{cap.queues for member in self.members for cap in member.caps if cap.queues})


class CohortSorter:
    """Members are alike if they have the same terms, and the same lists name their user, group and account."""

    def __init__(self, queues: Iterable[Queue]) -> None:
        lists = list({names for queue in queues for names in _lists_of_names(queue)})
        self._lists_with_user = _lists_with_each_name(names.users for names in lists)
        self._lists_with_group = _lists_with_each_name(names.groups for names in lists)
        self._lists_with_account = _lists_with_each_name(names.accounts for names in lists)

    def sort(self, members: Iterable[Member], vo: str = "") -> list[Cohort]:
        alike: dict[object, list[Member]] = defaultdict(list)
        for member in members:
            likeness = (
                member.terms,
                self._lists_with_user.get(member.owner.user),
                self._lists_with_group.get(member.owner.group),
                self._lists_with_account.get(member.owner.account),
            )
            alike[likeness].append(member)
        return [Cohort(each, vo) for each in alike.values()]


def _lists_of_names(queue: Queue) -> Iterator[Names]:
    """All by which it can tell people apart."""
    for access in queue.access_lists:
        yield access.deny
        if access.allow is not None:
            yield access.allow
    for cap in (*queue.caps, *(cap for job in queue.all_jobs for cap in job.caps)):
        yield cap.exempt
        if cap.owners is not None:
            yield cap.owners
    for job in queue.all_jobs:
        yield from (booking.open_to for booking in job.all_bookings())


def _lists_with_each_name(lists: Iterable[frozenset[str]]) -> dict[str, frozenset[int]]:
    """Each list is given by its number."""
    numbers = defaultdict(list)
    for number, names in enumerate(lists):
        for name in names:
            numbers[name].append(number)
    return {name: frozenset(found) for name, found in numbers.items()}

"""QOS and associations as the holders of limits, and whose jobs count towards their caps."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, Optional, Protocol, TypeVar

from glue_provider.backends.slurm.usage import Key
from glue_provider.model import Names, Scope


@dataclass(eq=False)  # never changed; `frozen` would slow the building of one for each account
class Holder:
    """A QOS or an association, and the jobs that its caps count."""

    label: str
    scope: Scope
    key: Key = ()  # to look up its use
    user: str = ""  # if it is one user's alone
    queues: Optional[frozenset[str]] = None
    qos: Optional[str] = None
    owners: Optional[Names] = None

    def covers(self, qos: str, queues: Iterable[str]) -> bool:
        """Whether a job of its owners counts."""
        return self.queues is None or qos == self.qos or not self.queues.isdisjoint(queues)


# In place of the real holder, so that the users of many accounts can share their terms. It never makes a cap.
SOME_ASSOCIATION = Holder("an association", Scope.ACCOUNT)


class _Owned(Protocol):
    @property
    def user(self) -> str: ...

    @property
    def account(self) -> str: ...


T = TypeVar("T", bound=_Owned)


class ByHolder(Generic[T]):
    """Finds what belongs to a holder's people, without going through everyone's."""

    def __init__(self, items: Iterable[T]) -> None:
        self._items = list(items)

    def of(self, holder: Holder) -> Sequence[T]:
        if holder.owners is None:
            return self._items
        found: list[T] = []
        for account in holder.owners.accounts:
            if holder.user:
                found += self._by_user.get((account, holder.user), ())
            else:
                found += self._by_account.get(account, ())
        return found

    @cached_property
    def _by_account(self) -> dict[str, list[T]]:
        index = defaultdict(list)
        for item in self._items:
            index[item.account].append(item)
        return index

    @cached_property
    def _by_user(self) -> dict[tuple[str, str], list[T]]:
        index = defaultdict(list)
        for item in self._items:
            index[item.account, item.user].append(item)
        return index

"""What the user database said in earlier runs. It has no names of users."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

# After that, what is still missing has been deleted on purpose.
REMEMBERED_SECONDS = 7 * 86400


class KnownUser(NamedTuple):
    group: str
    found_at: int


class KnownGroup(NamedTuple):
    gid: int
    has_members: bool  # besides those whose primary group it is
    found_at: int


class Witnesses(NamedTuple):
    """A few of a VO's accounts. If most of them are not found, the database has lost that VO."""

    uids: tuple[int, ...]
    found_at: int


_Known = TypeVar("_Known", KnownUser, KnownGroup, Witnesses)


@dataclass(frozen=True)
class KnownPeople:
    users: Mapping[str, KnownUser] = field(default_factory=dict)  # those who had jobs, by `checksum`
    groups: Mapping[str, KnownGroup] = field(default_factory=dict)
    witnesses: Mapping[str, Witnesses] = field(default_factory=dict)  # by VO

    def updated(self, news: "KnownPeople", now: float) -> "KnownPeople":
        return KnownPeople(
            _recent({**self.users, **news.users}, now),
            _recent({**self.groups, **news.groups}, now),
            _recent({**self.witnesses, **news.witnesses}, now),
        )


def _recent(known: Mapping[str, _Known], now: float) -> dict[str, _Known]:
    return {key: each for key, each in known.items() if abs(now - each.found_at) < REMEMBERED_SECONDS}

"""What each person gets in the queues, where people differ."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Optional

from glue_provider.model.caps import Cap, Scope
from glue_provider.model.limits import Limits
from glue_provider.model.people import Owner
from glue_provider.model.placement import Doubt, ReferenceJob


@dataclass(frozen=True, eq=False)
class Terms:
    """How one queue differs for some people. Caps and doubts come on top of the queue's."""

    limits: Optional[Limits] = None  # None: the queue's
    job: Optional[ReferenceJob] = None  # None: the queue's
    caps: tuple[Cap, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    outranks: frozenset[str] = frozenset()  # caps of the queue or the profile with these settings do not apply
    # The profile's caps for some queues only apply if they name this one. Queues that they all treat alike can give
    # the same name, and are then worked out once.
    caps_as_in: str = ""


@dataclass(frozen=True, eq=False)
class Profile:
    """What one person gets. Each object is worked out once, so people who get the same should share one.

    Likewise, people who differ only in their caps should share one `terms`.
    """

    terms: Mapping[str, Terms] = field(default_factory=dict)  # by queue
    own_caps: tuple[Cap, ...] = ()  # those on each user
    group_caps: tuple[Cap, ...] = ()  # those that the person shares with others, in any account
    # By queue and QOS, for reports on jobs that name a QOS.
    qos_terms: Mapping[tuple[str, str], Terms] = field(default_factory=dict)

    def with_caps(self, caps: Sequence[Cap]) -> "Profile":
        own = tuple(cap for cap in caps if cap.scope is Scope.USER)
        shared = tuple(cap for cap in caps if cap.scope is not Scope.USER)
        return replace(self, own_caps=own, group_caps=shared)


_PLAIN = Profile()


class Profiles(NamedTuple):
    by_account: Mapping[str, Mapping[str, Profile]] = {}  # and then by user; "" stands for any
    # What all people in an account share. With these apart, thousands of people can have the same profile.
    account_caps: Mapping[str, tuple[Cap, ...]] = {}

    @classmethod
    def by_user(cls, profiles: Mapping[str, Profile]) -> "Profiles":
        """For a scheduler without accounts."""
        return cls({"": profiles})

    def of(self, owner: Owner) -> Profile:
        [profile] = self.of_each([owner.user], owner.account)
        return profile

    def of_each(self, users: Iterable[str], account: str) -> list[Profile]:
        """That of the user in this account, else of the user, else of the account, else of anyone."""
        in_account, in_any = self.by_account.get(account, {}), self.by_account.get("", {})
        of_others = in_account.get("") or in_any.get("") or _PLAIN
        return [in_account.get(user) or in_any.get(user) or of_others for user in users]

    def shared_caps(self, profile: Profile, account: str) -> tuple[Cap, ...]:
        """All that someone with this profile shares with others, when they use this account."""
        return profile.group_caps + self.account_caps.get(account, ())

    def distinct(self) -> list[Profile]:
        return list({profile: None for of_users in self.by_account.values() for profile in of_users.values()})

"""The people whom a scheduler knows, and what each of them gets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from glue_provider.model.caps import Cap
from glue_provider.model.limits import Limits
from glue_provider.model.people import Owner
from glue_provider.model.placement import Doubt, ReferenceJob


@dataclass(frozen=True)
class Terms:
    """How one queue differs for a member. Caps and doubts come on top of the queue's."""

    queue: str
    limits: Optional[Limits] = None  # None: the queue's
    job: Optional[ReferenceJob] = None  # None: the queue's for the member's VO. It meets the same bookings.
    caps: tuple[Cap, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    outranks: frozenset[str] = frozenset()  # caps of the queue or the member with these settings do not apply
    with_qos: Mapping[str, "Terms"] = field(default_factory=dict, compare=False)  # for listed jobs that have one


class Member(NamedTuple):
    owner: Owner
    terms: frozenset[Terms] = frozenset()  # for the queues that differ for this member
    caps: tuple[Cap, ...] = ()  # each applies in its `queues`

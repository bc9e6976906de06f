"""What only reports show."""

from collections.abc import Mapping
from enum import Flag
from typing import NamedTuple, Optional


class Throttle(NamedTuple):
    """An array job's own limit on its running tasks."""

    user: str
    array: str
    limit: int
    running: int


class FairShare(NamedTuple):
    name: str
    within: str
    shares: Optional[float]
    factor: Optional[float]


class Detail(Flag):
    """What only some reports ask for, since it costs further commands or memory."""

    NONE = 0
    ARRAYS = 1
    WAITING = 2
    USE = 4  # the priorities of jobs, and the caps under each QOS that jobs name
    ALL = ARRAYS | WAITING | USE


class Details(NamedTuple):
    throttles: tuple[Throttle, ...] = ()
    fair_shares: tuple[FairShare, ...] = ()
    # The lowest and highest value of each priority factor, by user and factor.
    priority_factors: Mapping[str, Mapping[str, tuple[float, float]]] = {}

"""Time limits where nodes scale time. A job must get the published time on any node, so it is that of the fastest."""

from collections.abc import Sequence
from typing import NamedTuple

from glue_provider.config import Config
from glue_provider.model import Limits, Sourced
from glue_provider.site.view import Subcluster


class TimeScaling(NamedTuple):
    """The factors by which the scheduler multiplies the time that a job has used."""

    cpu: float
    wall: float

    def at_least(self, factor: float) -> "TimeScaling":
        return TimeScaling(max(self.cpu, factor), max(self.wall, factor))


NO_SCALING = TimeScaling(cpu=1, wall=1)


def fastest_scaling(subclusters: Sequence[Subcluster], config: Config) -> TimeScaling:
    """Never below 1: a reader asks the scheduler for the published time, and a longer one would be refused."""
    facts = [config.facts(each.name) for each in subclusters]
    return TimeScaling(
        cpu=max([1, *(each.time_scaling_cpu or 1 for each in facts)]),
        wall=max([1, *(each.time_scaling_wall or 1 for each in facts)]),
    )


def in_real_time(limits: Limits, scaling: TimeScaling) -> Limits:
    factors = {
        "wall_time": scaling.wall,
        "default_wall_time": scaling.wall,
        "cpu_time": scaling.cpu,
        "default_cpu_time": scaling.cpu,
    }
    changes = {}
    for name, factor in factors.items():
        seconds, source = limits.sourced(name)
        if factor > 1 and isinstance(seconds, int):
            changes[name] = Sourced(int(seconds / factor), f"{source}, divided by {factor:.3g} for the fastest nodes")
    return limits.updated(changes)

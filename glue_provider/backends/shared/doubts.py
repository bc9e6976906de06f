"""Doubts about settings that we do not know. Any release can add one that holds jobs back."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from glue_provider.common.free_text import if_plain
from glue_provider.model import Doubt


class SettingNames(NamedTuple):
    """How to tell which settings of a queue, a node or the like are in doubt."""

    of_limits: re.Pattern[str]  # matches the start of each name that could be that of a limit
    known: Collection[str]  # those that we count, or that hold no job back
    switched_off: Collection[str]  # the values, in lower case, that set no limit

    def could_limit(self, name: str) -> bool:
        """Whether or not we know it."""
        return self.of_limits.match(name) is not None

    def doubts(self, holder: str, settings: Mapping[str, str]) -> Iterator[Doubt]:
        """`holder` is what has the settings, such as "queue grid"."""
        for name, value in settings.items():
            if name not in self.known and self.could_limit(name) and value.lower() not in self.switched_off:
                yield doubt_about(holder, name, if_plain(value))


def doubt_about(holder: str, name: str, value: str) -> Doubt:
    return Doubt(f"{holder} has {name}={value}" if value else f"{holder} has {name}", name)

"""How many more jobs the concurrency limits let start. Users type their names, so nothing here is shown or stored."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Optional

from glue_provider.backends.htcondor.commands import queries
from glue_provider.backends.htcondor.commands.rows import number
from glue_provider.backends.htcondor.settings.parameters import CondorParameters, read_dump
from glue_provider.common.errors import SchedulerError
from glue_provider.runner import RunPrivately

_DEFAULT = "CONCURRENCY_LIMIT_DEFAULT"
_LIMIT = re.compile(r"([A-Z_]\w*(?:\.[A-Z_]\w*)?)(?::(\d{1,9}(?:\.\d{1,9})?))?", re.ASCII)  # DB, or DB.WRITE:2
_ROUNDING_MARGIN = 1e-6


class ConcurrencyLimits:
    """It asks the daemons once, and only if a job has a limit."""

    def __init__(self, run: RunPrivately) -> None:
        self._run = run
        self._numbers: dict[frozenset[str], int] = {}

    def number_for(self, limits: frozenset[str]) -> int:
        """Jobs that name the same limits get the same number."""
        return self._numbers.setdefault(limits, len(self._numbers))

    def most_jobs(self, limits: str) -> Optional[int]:
        """Of those that name these limits. None if there is no bound, or if we do not know it."""
        if not limits or self._settings_and_use is None:
            return None
        settings, use = self._settings_and_use
        bounds = []
        for name, each in _named_in(limits):
            keys = (f"{name}_LIMIT", f"{_DEFAULT}_{name.rpartition('.')[0]}", _DEFAULT)
            size = number(next((settings[key] for key in keys if key in settings), ""))
            if size is not None:
                bounds.append(max(math.floor((size - use.get(name, 0)) / each + _ROUNDING_MARGIN), 0))
        return min(bounds, default=None)

    @cached_property
    def _settings_and_use(self) -> Optional[tuple[CondorParameters, Mapping[str, float]]]:
        use: dict[str, float] = defaultdict(float)
        try:
            settings = self._run(*queries.CONCURRENCY_LIMITS).parse(read_dump)
            for line in self._run(*queries.CONCURRENCY_USE.argv).lines():
                for name, each in _named_in(line):
                    use[name] += each
        except SchedulerError:
            return None
        return settings, use


def _named_in(limits: str) -> Iterator[tuple[str, float]]:
    """Each limit, and how much of it one job uses."""
    for word in limits.upper().replace(",", " ").split():
        if found := _LIMIT.fullmatch(word):
            yield found[1], float(found[2] or 1) or 1

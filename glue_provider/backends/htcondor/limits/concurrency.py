"""The concurrency limits that jobs name. Users type those names, so we show and store only numbers and settings."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, Optional

from glue_provider.backends.htcondor.commands import queries
from glue_provider.backends.htcondor.commands.rows import number
from glue_provider.backends.htcondor.settings.parameters import CondorParameters, read_dump
from glue_provider.common.errors import SchedulerError
from glue_provider.model import JOBS, Cap, Counted, Measure, Scope
from glue_provider.runner import RunPrivately

_DEFAULT = "CONCURRENCY_LIMIT_DEFAULT"
_LIMIT = re.compile(r"([A-Z_]\w*(?:\.[A-Z_]\w*)?)(?::(\d{1,9}(?:\.\d{1,9})?))?", re.ASCII)  # DB, or DB.WRITE:2
_ROUNDING_MARGIN = 1e-6


class LimitOnJob(NamedTuple):
    number: int  # in place of its name
    setting: str  # that gives its size, such as DB_LIMIT
    size: float
    used: float
    each: float  # what one such job uses

    @property
    def in_words(self) -> str:
        is_named = not self.setting.startswith(_DEFAULT)
        return f"concurrency limit {self.setting.removesuffix('_LIMIT')}" if is_named else "a concurrency limit"

    def jobs_in(self, amount: float) -> int:
        return max(math.floor(amount / max(self.each, _ROUNDING_MARGIN) + _ROUNDING_MARGIN), 0)

    def as_cap(self, by_rivals: float) -> Cap:
        """Counted in such jobs."""
        in_all, left = self.jobs_in(self.size), self.jobs_in(self.size - self.used - by_rivals)
        holder = "the pool, with the idle jobs that go first," if by_rivals else "the pool"
        setting = self.setting if self.each == 1 else f"{self.setting}/{self.each:g}"
        return Cap(Scope.SITE, Measure(Counted.STARTED, JOBS), in_all, holder, setting, used=in_all - left)


class ConcurrencyLimits:
    """It asks the daemons once, and only if a job has a limit."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._has_asked = False
        self._settings_and_use: Optional[tuple[CondorParameters, Mapping[str, float]]] = None

    def on_job(self, lists: Iterable[str], run: RunPrivately) -> Optional[list[LimitOnJob]]:
        """`lists` has the job's ConcurrencyLimits, which can differ from slot to slot. None if we cannot tell."""
        named: dict[str, float] = {}
        for each in sorted(lists):
            in_list: dict[str, float] = defaultdict(float)
            for name, amount in _named_in(each):
                in_list[name] += amount
            named.update({name: max(amount, named.get(name, 0)) for name, amount in in_list.items()})
        if not named:
            return []
        if not self._has_asked:
            self._has_asked, self._settings_and_use = True, _settings_and_use(run)
        if self._settings_and_use is None:
            return None
        settings, use = self._settings_and_use
        limits = []
        for name, amount in named.items():
            keys = (f"{name}_LIMIT", f"{_DEFAULT}_{name.rpartition('.')[0]}", _DEFAULT)
            setting = next((key for key in keys if key in settings), None)
            if setting is None:
                continue
            size = number(settings[setting])
            if size is None:
                return None
            own_number = self._numbers.setdefault(name, len(self._numbers))
            limits.append(LimitOnJob(own_number, setting, max(size, 0), use.get(name, 0), amount))
        return limits


def _settings_and_use(run: RunPrivately) -> Optional[tuple[CondorParameters, Mapping[str, float]]]:
    use: dict[str, float] = defaultdict(float)
    try:
        settings = run(*queries.CONCURRENCY_LIMITS).parse(read_dump)
        for line in run(*queries.CONCURRENCY_USE.argv).lines():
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

"""The use of caps on users and accounts, where the tallies no longer say whose jobs they are."""

from collections.abc import Iterable, Mapping

from glue_provider.backends.slurm.holders import ByHolder, Holder
from glue_provider.backends.slurm.listing import PersonalUse
from glue_provider.model import CPUS, JOBS, Counted, Measure

_FIGURES = {
    Measure(Counted.TOTAL, JOBS): "jobs",
    Measure(Counted.STARTED, JOBS): "started_jobs",
    Measure(Counted.STARTED, CPUS): "started_cpus",
}


class Headcount:
    def __init__(self, people: Iterable[PersonalUse]) -> None:
        self._people = ByHolder(people)
        self._used: dict[tuple[Holder, Measure, str], Mapping[str, int]] = {}

    @staticmethod
    def counts(measure: Measure) -> bool:
        return measure in _FIGURES

    def used(self, holder: Holder, measure: Measure, each: str) -> Mapping[str, int]:
        """By the jobs that count towards the caps of `holder`: by `user` or `account`, or else under ""."""
        key = (holder, measure, each)
        if key not in self._used:
            used: dict[str, int] = {}
            figure = _FIGURES[measure]
            for person in self._people.of(holder):
                if holder.covers(person.qos, person.queues):
                    who = getattr(person.owner, each) if each else ""
                    used[who] = used.get(who, 0) + getattr(person, figure)
            self._used[key] = used
        return self._used[key]

"""The use of caps on users and accounts, where the tallies no longer say whose jobs they are."""

from collections.abc import Iterable, Mapping
from operator import attrgetter

from glue_provider.backends.slurm.holders import ByHolder, Holder
from glue_provider.backends.slurm.job_owners import PersonalUse
from glue_provider.model import CPUS, JOBS, Counted, Measure

_FIGURES = {
    Measure(Counted.TOTAL, JOBS): attrgetter("jobs"),
    Measure(Counted.STARTED, JOBS): attrgetter("started_jobs"),
    Measure(Counted.STARTED, CPUS): attrgetter("started_cpus"),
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
            people = self._people.of(holder)
            if holder.queues is not None:
                people = [person for person in people if holder.covers(person.qos, person.queues)]
            amounts = map(_FIGURES[measure], people)
            if each:
                for who, amount in zip(map(attrgetter(each), people), amounts):
                    used[who] = used.get(who, 0) + amount
            else:
                used[""] = sum(amounts)
            self._used[key] = used
        return self._used[key]

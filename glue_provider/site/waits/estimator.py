"""The estimated and the worst wait: from the present jobs, the recorded waits and the floors."""

import math
from collections.abc import Iterable, Iterator, Mapping

from glue_provider.model import JobTally, Queue, Snapshot
from glue_provider.site.ledger import Ledger
from glue_provider.site.view import Reason, Reasons, Status
from glue_provider.site.waits import wording
from glue_provider.site.waits.clock import Clock
from glue_provider.site.waits.competition import Competition
from glue_provider.site.waits.evidence import Evidence
from glue_provider.site.waits.experience import Experience
from glue_provider.site.waits.floors import Floor, highest_floor
from glue_provider.site.waits.history import NO_HISTORY, NO_VO, Forecast, History, QueueHistory
from glue_provider.site.waits.pressure import Signs
from glue_provider.site.waits.prospect import Prospect, Waits
from glue_provider.site.waits.sampling import Sampler
from glue_provider.site.waits.scale import DAY
from glue_provider.site.waits.stuck import StuckJobs, set_aside

_LONGEST = 11 * DAY  # unless a reservation lasts longer; EGI's validator objects to a million seconds
_MOST_FOLLOWED = 1000  # waiting jobs that were picked to learn from, shared out among the queues
_LEAST_FOLLOWED_IN_A_QUEUE = 5
_TOO_LONG = "it can be even longer, but more than 11 days is published only for a reservation"
_HIDDEN = (Reason("the scheduler hides the waiting jobs"),)


class Estimator:
    """Ask it about each queue as a whole first, then about the queue's VOs. At the end, keep `history()`."""

    def __init__(self, snapshot: Snapshot, ledger: Ledger, history: History) -> None:
        self._snapshot = snapshot
        self._ledger = ledger
        self._earlier = history
        self._clock = Clock.of(ledger.tallies, snapshot.taken_at, history.last_run)
        self._stuck = StuckJobs(snapshot, ledger, self._clock, history)
        self._competition = Competition(snapshot, ledger, self._clock, self._stuck)
        self._queues: dict[str, _QueueEstimator] = {}

    def estimate(self, prospect: Prospect) -> Waits:
        if prospect.jobs.waiting is None:
            return Waits(None, None, _HIDDEN, _HIDDEN)
        if prospect.queue.name not in self._queues:
            self._queues[prospect.queue.name] = self._for_queue(prospect)
        return self._queues[prospect.queue.name].estimate(prospect)

    def history(self) -> History:
        """A queue that was not asked about keeps its recorded waits for as long as the scheduler has it."""
        queues = {}
        for queue in self._snapshot.queues:
            if queue.name in self._queues:
                queues[queue.name] = self._queues[queue.name].history()
            elif queue.name in self._earlier.queues:
                queues[queue.name] = QueueHistory({}, started=self._earlier.queues[queue.name].started)
        return History.bounded(self._clock.now, queues)

    def _for_queue(self, prospect: Prospect) -> "_QueueEstimator":
        queue = prospect.queue
        earlier = self._earlier.queues.get(queue.name, NO_HISTORY)

        def evidence_from(tallies_by_vo: Mapping[str, list[JobTally]]) -> Evidence:
            evidence = Evidence(queue, tallies_by_vo, self._clock, earlier.forecasts, self._earlier.last_run)
            if self._snapshot.jobs_hidden:
                evidence.assume_from_totals(prospect)
            elif not evidence.is_contested:
                evidence.queue_behind(self._competition.ahead_of(queue, prospect.unused_nodes))
            return evidence

        if self._snapshot.jobs_hidden:
            history = earlier._replace(waiting=())
            return _QueueEstimator(evidence_from({}), {}, history, self._clock, self._snapshot.taken_at)
        listed, stuck_users = self._tallies_by_vo(queue), self._stuck.users_in(queue)
        due = {vo: set_aside(tallies, stuck_users) for vo, tallies in listed.items()}
        # The next job of the same VO may well be like the stuck ones, so they still count for that VO.
        of_vos = {vo: evidence_from({**due, vo: tallies}) for vo, tallies in listed.items() if tallies != due[vo]}
        most_followed = max(_MOST_FOLLOWED // len(self._snapshot.queues), _LEAST_FOLLOWED_IN_A_QUEUE)
        # Jobs that only seem stuck are still followed: if the scheduler had stopped, their waits are worth learning.
        history = Sampler(listed, self._clock.now, self._earlier.last_run).updated(earlier, most_followed)
        return _QueueEstimator(evidence_from(due), of_vos, history, self._clock, self._snapshot.taken_at)

    def _tallies_by_vo(self, queue: Queue) -> dict[str, list[JobTally]]:
        names = (queue.name, *queue.routes_to)
        by_vo = {vo: self._ledger.in_queues(names, vo) for vo in self._ledger.by_vo}
        return {vo: self._clock.believed(tallies) for vo, tallies in by_vo.items() if tallies}


class _QueueEstimator:
    def __init__(
        self, evidence: Evidence, of_vos: Mapping[str, Evidence], history: QueueHistory, clock: Clock, taken_at: float
    ) -> None:
        """`of_vos` is for the VOs that have other evidence than everyone."""
        self._evidence = evidence
        self._evidence_of_vos = of_vos
        self._history = history
        self._taken_at = taken_at
        self._experience = Experience(history.started, clock.last_activity)
        accuracy = self._experience.accuracy()
        self._accuracy = _reasons(wording.about_accuracy(accuracy))
        self._worst_accuracy = _reasons(wording.about_worst_accuracy(accuracy))
        self._forecasts: dict[str, Forecast] = {}

    def history(self) -> QueueHistory:
        return self._history._replace(forecasts=self._forecasts)

    def estimate(self, prospect: Prospect) -> Waits:
        """Brokers rank on the estimate, so it is 0 only if a job would start now."""
        vo = prospect.vo or NO_VO
        evidence = self._evidence_of_vos.get(vo, self._evidence) if prospect.vo else self._evidence
        signs = evidence.signs(prospect)
        situation = signs.situation()
        is_open = prospect.status is Status.PRODUCTION and not (prospect.opening or prospect.may_be_crowded_out)
        if is_open and prospect.has_ready_slot and not evidence.is_contested:
            estimated = worst = 0
            reasons = worst_reasons = ["a reference job would start now"]
        else:
            expectation = self._experience.expectation(vo, situation)
            floor = highest_floor(prospect, evidence.stalled_for(prospect), self._taken_at)
            estimated = math.ceil(max(min(expectation.estimated, _LONGEST), floor.seconds))
            reasons = [wording.about_listing(signs), wording.about_history(expectation)]
            if floor.seconds >= expectation.estimated:
                reasons.insert(0, f"it is at least {wording.in_words(floor.seconds)}: {floor.cause}")
            longest = max(_bounds_on_worst(prospect, signs, estimated, expectation.worst))
            worst = max(math.ceil(min(longest.seconds, _LONGEST)), estimated)
            worst_reasons = [longest.cause if longest.seconds <= _LONGEST else _TOO_LONG]
        self._forecasts[vo] = Forecast(situation, round(evidence.oldest_age(prospect.vo)), estimated, worst)
        return Waits(
            estimated, worst, _reasons(reasons) + self._accuracy, _reasons(worst_reasons) + self._worst_accuracy
        )


def _bounds_on_worst(prospect: Prospect, signs: Signs, estimated: int, learned: float) -> Iterator[Floor]:
    yield Floor(learned, "about 19 of 20 jobs start within this time in a situation like this one")
    yield Floor(2 * estimated, "that is twice the estimate")
    if signs.is_full:
        yield Floor(prospect.longest_job, "no slot is free, and a running job can keep its slot this long")


def _reasons(sentences: Iterable[str]) -> Reasons:
    return tuple(map(Reason, sentences))

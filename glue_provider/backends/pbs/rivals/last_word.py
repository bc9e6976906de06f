"""The scheduler's last word: jobs that fit by our count, ask for no more than a reference job, and yet wait."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from glue_provider.backends.pbs.jobs.essentials import EssentialResources
from glue_provider.backends.pbs.jobs.waiting import JobShape, PbsWaitingKind, WaitingSums
from glue_provider.backends.pbs.reference_job.choices import PbsJobChoices
from glue_provider.backends.pbs.rivals.cycles import SchedulerCycles
from glue_provider.backends.pbs.rivals.kinds import KindsOfRival
from glue_provider.backends.pbs.rivals.reasons import WaitCause
from glue_provider.backends.pbs.rivals.requests import asks_for_no_more
from glue_provider.model import JobRequest, Owner, Plan, Rival

_COUNTED_ELSEWHERE = (WaitCause.LIMIT, WaitCause.OWN_LIMIT, WaitCause.ORDER)
_NO_MORE = "and that job asks for no more than the reference job"


class LastWord:
    """A comment holds for every VO in its queue. A long wait without one holds only for the job's own VO."""

    def __init__(
        self,
        fitting: Mapping[PbsWaitingKind, WaitingSums],
        kinds: KindsOfRival,
        cycles: SchedulerCycles,
        choices: PbsJobChoices,
        essentials: EssentialResources,
        now: float,
    ) -> None:
        self._sums = fitting
        self._hosts = kinds.hosts
        self._choices = choices
        self._now = now
        self._essentials = essentials
        self._with_comment: dict[str, dict[JobShape, PbsWaitingKind]] = defaultdict(dict)  # the shortest, by queue
        self._why: dict[PbsWaitingKind, str] = {}
        for kind, sums in fitting.items():
            cause = kinds.cause(kind)
            if cause in _COUNTED_ELSEWHERE or kind.shape.suspended_on or kind.shape.is_rough:
                continue
            has_new_room = not cycles.changed_hosts.isdisjoint(kinds.usable_hosts(kind))
            if cause is WaitCause.UNSEEN or (cause is not WaitCause.NONE and not has_new_room):
                self._why[kind] = f"the scheduler says of job {sums.first_job}: {kind.reason}, {_NO_MORE}"
                known = self._with_comment[kind.queue].setdefault(kind.shape, kind)
                if sums.shortest_wall_time < fitting[known].shortest_wall_time:
                    self._with_comment[kind.queue][kind.shape] = kind
            elif sums.first_submitted < now - cycles.longest_pause:
                self._why[kind] = f"job {sums.first_job} has waited for longer than a scheduling cycle, {_NO_MORE}"

    def on_anyone(self, queue: str, reference: JobRequest) -> str:
        """Why this reference job would not start, whoever submits it."""
        demand = self._choices.demand(queue, reference)
        for shape, kind in self._with_comment.get(queue, {}).items():
            if asks_for_no_more(dict(shape.resources), self._sums[kind].shortest_wall_time, demand):
                return self._why[kind]
        return ""

    def rivals(self) -> Iterator[Rival]:
        """Where no reference job would start, the nodes are closed, so that no wait is estimated as for idle ones."""
        for queue in self._with_comment:
            choices = (self._choices.for_anyone[queue], *self._choices.for_vos[queue].values())
            if all(self.on_anyone(queue, choice.request) for choice in choices):
                yield Rival(queue, frozenset({queue}), plans=[Plan(self._hosts.of_queue(queue), self._now)])
        found: set[tuple[str, Owner]] = set()
        for kind, why in self._why.items():
            if (kind.queue, kind.owner) not in found and self._is_like_its_vos_job(kind):
                found.add((kind.queue, kind.owner))
                yield Rival(kind.queue, frozenset({kind.queue}), kind.owner, blocker=why)

    def _is_like_its_vos_job(self, kind: PbsWaitingKind) -> bool:
        asked, reference = dict(kind.shape.resources), self._choices.request_of(kind.queue, kind.owner)
        if asked and reference.options:  # a usual job has only the essential parts of its request
            asked = {**self._essentials.of(kind.queue, asked).resource_list(), "nodect": asked.get("nodect", "1")}
        demand = self._choices.demand(kind.queue, reference)
        return asks_for_no_more(asked, self._sums[kind].shortest_wall_time, demand)

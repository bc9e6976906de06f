"""The room that the scheduler keeps for the rivals that go on waiting."""

from collections.abc import Iterable, Mapping

from glue_provider.model import Plan, Rival
from glue_provider.site.rivals.claims import Claim


class KeptRoom:
    def __init__(self, rivals: Iterable[Rival], now: float) -> None:
        self._now = now
        self.certain: list[Claim] = []
        self._possible: list[tuple[list[Claim], int]] = []  # each with the most nodes that they can take
        for rival in rivals:
            if rival.most_nodes is None:
                self.certain += self._claims(rival)
            elif rival.most_nodes:
                self._possible.append((self._claims(rival), rival.most_nodes))

    def possible_starts(self) -> list[float]:
        return [claim.plan.start for claims, _ in self._possible for claim in claims]

    def at_worst(self, pieces_on: Mapping[str, int], before: float) -> list[Claim]:
        """Where only the number of kept nodes is known, they are taken to be those with the most room."""
        queue_of: dict[str, str] = {}  # by node
        number = 0
        for claims, most_nodes in self._possible:
            in_time = (claim for claim in claims if claim.plan.start < before)
            with_room = {node: queue for queue, plan in in_time for node in plan.nodes if node in pieces_on}
            number += min(most_nodes, len(with_room))
            queue_of.update(with_room)
        chosen = sorted(queue_of, key=pieces_on.__getitem__, reverse=True)[:number]
        queues = dict.fromkeys(queue_of.values())
        return [Claim(queue, Plan([node for node in chosen if queue_of[node] == queue], self._now)) for queue in queues]

    def _claims(self, rival: Rival) -> list[Claim]:
        """A plan that is overdue still holds."""
        current = (plan for plan in rival.plans if plan.end > self._now)
        return [Claim(rival.queue, plan._replace(start=max(plan.start, self._now))) for plan in current]

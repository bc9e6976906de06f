"""Sorting waiting jobs into kinds while they stream, to make rivals of them."""

from collections import Counter
from collections.abc import Hashable
from typing import Generic, TypeVar

MOST_KINDS = 200

Kind = TypeVar("Kind", bound=Hashable)


class WaitingKinds(Generic[Kind]):
    """It is for the jobs that could start now. Those are few on a working scheduler, so their kinds are limited.

    For the queues in `crowded`, the backend must book all nodes from now.
    """

    def __init__(self) -> None:
        self.jobs: Counter[Kind] = Counter()  # in the order of their first job
        self.crowded: set[str] = set()

    def add(self, queue: str, kind: Kind, jobs: int) -> None:
        if kind not in self.jobs and len(self.jobs) >= MOST_KINDS:
            self.crowded.add(queue)
            return
        self.jobs[kind] += jobs

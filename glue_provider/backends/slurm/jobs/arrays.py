"""Job arrays. squeue has one line for all the waiting tasks of an array, and one for each running task."""

import re
from collections import Counter

from glue_provider.common import nodesets
from glue_provider.model import Throttle

# 77_[3-9,20-40:5%2]: the tasks 3 to 9 and every fifth from 20 to 40, of which 2 may run at once
_WAITING_TASKS = re.compile(r"(\d+)_\[([\d,:-]+)(?:%(\d+))?\]", re.ASCII)


def number_of_jobs(job: str) -> int:
    """Return how many jobs an ID stands for: 1 for 4117, and 4 for 77_[6-9]."""
    if "[" not in job:
        return 1
    match = _WAITING_TASKS.fullmatch(job)
    if not match:
        raise ValueError("the list of tasks is cut short")
    return nodesets.range_size(match[2])


def throttle_of(job: str) -> int:
    """Return how many of its tasks may run at once, or 0 for any number."""
    match = _WAITING_TASKS.fullmatch(job) if "%" in job else None
    return int(match[3]) if match and match[3] else 0


class Throttles:
    def __init__(self) -> None:
        self._throttled: dict[str, Throttle] = {}
        self._running: Counter[str] = Counter()

    def add(self, job: str, user: str, is_running: bool) -> None:
        array, is_task, _ = job.partition("_")
        if is_task and is_running:
            self._running[array] += 1
        elif is_task and (limit := throttle_of(job)):
            self._throttled[array] = Throttle(user, array, limit, 0)

    def results(self) -> tuple[Throttle, ...]:
        return tuple(each._replace(running=self._running[each.array]) for each in self._throttled.values())

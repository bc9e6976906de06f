"""Whether a job reserves an amount of its rusage[] once, on each of its hosts, or for each of its slots (tasks).

rusage[] can say so itself, as in `mem=2000/task`. Otherwise IBM's ReservationUsage section decides, and then
RESOURCE_RESERVE_PER_TASK. Where we cannot tell, each slot reserves the amount.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple, Optional

from glue_provider.backends.lsf.commands.loads import BUILT_IN
from glue_provider.backends.lsf.commands.running import LsfCommands, read_listing
from glue_provider.backends.lsf.queues.res_req import Rusage
from glue_provider.backends.lsf.settings import LsfParameters, LsfProduct
from glue_provider.runner import Output

COMMAND = "bresources -s"
# licenseX   PER_JOB   Y
_ROW = re.compile(r"^\s*(\w+)\s+PER_(JOB|HOST|TASK|SLOT)\b", re.MULTILINE)


class ReservingMethods(NamedTuple):
    is_per_task: bool  # by default
    of_resources: Optional[Mapping[str, str]]  # None: unknown

    def applied_to(self, reserved: Mapping[str, Rusage]) -> dict[str, Rusage]:
        return {name: each._replace(per=each.per or self._method(name)) for name, each in reserved.items()}

    def _method(self, resource: str) -> str:
        if self.of_resources and resource in self.of_resources:
            return self.of_resources[resource]
        # IBM's manual allows no method for a built-in resource.
        is_known = self.of_resources is not None or resource in BUILT_IN
        # The default is one for each job of a shared resource, and one on each host of any other.
        return "job" if is_known and not self.is_per_task else "task"


def ask_for_methods(commands: LsfCommands, product: LsfProduct, parameters: LsfParameters) -> ReservingMethods:
    # Before LSF 9.1.3, a task was called a slot.
    shown = {parameters.is_on(f"RESOURCE_RESERVE_PER_{name}") for name in ("TASK", "SLOT")} - {None}
    is_per_task = shown != {False}
    if not product.is_ibm:
        return ReservingMethods(is_per_task, {})
    if not commands.is_installed("bresources"):
        return ReservingMethods(is_per_task, None)
    loss = "each slot is taken to reserve the site's own resources"
    return ReservingMethods(is_per_task, commands.attempt(COMMAND, loss, read_methods))


def read_methods(output: Output) -> dict[str, str]:
    text = read_listing(output)
    rows = _ROW.findall(text)
    if len(rows) != text.count("PER_") or (text and not rows and "METHOD" not in text):
        raise ValueError("it is not a table of methods")
    return {name: "task" if method == "SLOT" else method.lower() for name, method in rows}

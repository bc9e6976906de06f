"""A gateway's health, from the site's own probe. Its exit status is read like that of a Nagios plugin."""

import os
from typing import Optional

from glue_provider.common.notices import Notice
from glue_provider.config import Ce, Config
from glue_provider.runner import CommandFailed
from glue_provider.runner.deadline import Deadline
from glue_provider.runner.live import LiveRunner
from glue_provider.site.health import NOT_PROBED, Health

_STATES = {0: "ok", 1: "warning", 2: "critical"}
_LONGEST_SECONDS = 10
_KEPT_BYTES = 200


class Probe:
    """Starts at once, runs at the same time as the scheduler's commands, and is stopped when the `with` block ends."""

    def __init__(self, config: Config, ce: Optional[Ce] = None) -> None:
        """Without `ce`, for the first gateway."""
        self._ce = ce or config.ce
        environment = {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"}
        deadline = Deadline(min(config.batch.timeout, _LONGEST_SECONDS))
        self._runner = LiveRunner(environment, deadline, shows_arguments=False)
        self._output = self._runner.start(*self._ce.probe) if self._ce.probe else None
        self.notices: tuple[Notice, ...] = ()

    def health(self) -> Health:
        if self._output is None:
            return NOT_PROBED
        printed = b""
        try:
            for chunk in self._output.chunks():
                printed = (printed + chunk)[:_KEPT_BYTES]
        except CommandFailed as failure:
            message = f"the probe of {self._ce.host} gave no result: {failure}"
            self.notices = (Notice("probe-failed", message, "run the command in ce.probe by hand"),)
            return Health("unknown", "the probe did not start, or did not end in time")
        first_line, _, _ = printed.decode(errors="replace").partition("\n")
        remark, _, _performance_data = first_line.partition("|")
        health = Health(_STATES.get(self._output.status or 0, "unknown"), remark.strip() or None)
        if health.state == "critical":
            message = f"the probe of {self._ce.host} is critical, so its queues are published as Closed"
            self.notices = (Notice("probe-critical", message, "run the command in ce.probe by hand"),)
        return health

    def __enter__(self) -> "Probe":
        return self

    def __exit__(self, *_: object) -> None:
        self._runner.close()

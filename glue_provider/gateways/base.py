"""What the reader of a gateway is, and what it can use."""

import contextlib
import os
import re
import shutil
import socket
from collections.abc import Iterable, Iterator, Mapping
from typing import Optional, Protocol

from glue_provider import backends
from glue_provider.common.errors import SchedulerError
from glue_provider.common.notices import Notice
from glue_provider.config import Ce, Config
from glue_provider.config.settings import Batch
from glue_provider.gateways.map_files import MapFiles
from glue_provider.model import Gateway
from glue_provider.runner import Output
from glue_provider.runner.base import CommandFailed
from glue_provider.runner.deadline import Deadline
from glue_provider.runner.live import LiveRunner

JOBS_UNKNOWN = "gateway-jobs-unknown"  # a notice's code

_HOST_NAME = re.compile(r"\w([\w.-]{0,251}\w)?", re.ASCII)


class NotOnThisHost(SchedulerError):
    """This machine has no such gateway, or it has another one."""


class GatewayCommands:
    """Runs a gateway's commands. Their arguments and answers can hold secrets, so neither is shown or recorded."""

    def __init__(self, batch: Batch, deadline: Deadline, map_files: MapFiles) -> None:
        self.map_files = map_files
        # HTCondor-CE's commands are those of HTCondor, and need the same token.
        self._environment = backends.environment(backends.BACKENDS["htcondor"], batch._replace(cluster=None))
        self._runner = LiveRunner(self._environment, deadline, shows_arguments=False)
        self.people = self._runner.people
        self.now = self._runner.now

    def find(self, program: str, folders: Iterable[str] = ()) -> Optional[str]:
        return shutil.which(program, path=os.pathsep.join([self._environment["PATH"], *folders]))

    def start(self, *argv: str, stdin: Iterable[str] = (), variables: Optional[Mapping[str, str]] = None) -> Output:
        return self._runner.start_privately(argv, stdin, variables or {})

    def __enter__(self) -> "GatewayCommands":
        return self

    def __exit__(self, *_: object) -> None:
        self._runner.close()


@contextlib.contextmanager
def without_complaint(output: Output) -> Iterator[None]:
    """For a command that repeats the lines which it cannot parse. Those can have a password."""
    try:
        yield
    except CommandFailed as failure:
        if not output.status:
            raise
        raise CommandFailed(
            f"{output.name} failed with status {output.status}; run it to see why", failure.status
        ) from None


class ReadGateway(Protocol):
    def __call__(self, ce: Ce, config: Config, commands: GatewayCommands, notices: list[Notice]) -> Gateway:
        """Look at the gateway once. Raises NotOnThisHost, or SchedulerError rather than return part of the truth."""


def check_host(ce: Ce, host: str, other_names: Iterable[str], source: str) -> None:
    """Raises NotOnThisHost if the gateway that calls itself `host` is not the one in our configuration."""
    if not _HOST_NAME.fullmatch(host):
        raise SchedulerError(f"{source} gives no valid host name")
    own = socket.gethostname().lower()  # its full name would need DNS
    names = {own, *(name.lower() for name in (host, *other_names))}
    is_this_machine = ce.host.lower() in names or ce.host.lower().partition(".")[0] == own
    if "host" in ce.keys and not ce.config and not is_this_machine:
        raise NotOnThisHost(f"{source} describes {host}, and not {ce.host}")

"""What a backend is: a description of its commands, and the functions that read their output."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple, Optional, Protocol

from glue_provider.backends.shared.gateway_job import with_additions_uncounted
from glue_provider.backends.shared.installation import Installation
from glue_provider.config.settings import Batch, Queues, Vo
from glue_provider.model import Detail, GatewayJob, Owner, Snapshot, UsualJobs
from glue_provider.runner import Keeper, Runner
from glue_provider.runner.people import People


class Request(NamedTuple):
    details: Detail = Detail.NONE
    batch: Batch = Batch()
    queues: Queues = Queues()
    submit_hosts: Sequence[str] = ()  # the gateways
    memo: Mapping[str, str] = {}  # the last Snapshot's
    usual_jobs: UsualJobs = MappingProxyType({})  # likewise
    vos: Sequence[Vo] = ()
    vo_of: Callable[[Owner], str] = lambda owner: ""
    gateway_job: Callable[[str, str], Optional[GatewayJob]] = lambda queue, vo: None


class Read(Protocol):
    def __call__(self, runner: Runner, request: Request) -> Snapshot:
        """Look at the scheduler once. Raises SchedulerError rather than return part of the truth."""


class Inspect(Protocol):
    def __call__(self, runner: Runner, environment: Mapping[str, str]) -> Installation:
        """Find out how the scheduler is set up on this machine, for `doctor`. It may be down."""


class Keep(Protocol):
    def __call__(self, people: People) -> Keeper:
        """Say what one recording stores of each command: only what `read` uses."""


class Backend(NamedTuple):
    """The functions import their modules when called, so a run loads one scheduler's code only."""

    name: str
    title: str  # in messages
    read: Read
    inspect: Inspect
    keeper: Keep
    products: tuple[str, ...]  # what recordings call it
    commands: tuple[str, ...]  # all of these are installed where it is
    inherited: tuple[str, ...]  # variables that say where the scheduler is; a name can end in *
    settings: Mapping[str, str] = {}  # variables that fix the output's form
    usual_folders: tuple[str, ...] = ()  # searched after PATH
    cluster_variable: str = ""
    # Puts what a gateway adds to a job into the words of this backend. Doing it twice changes nothing.
    gateway_job: Callable[[GatewayJob], GatewayJob] = with_additions_uncounted

    def recorder(self, runner: Runner, folder: Path) -> Runner:
        from glue_provider.runner.record import Recorder  # a run that publishes has no use for it

        return Recorder(runner, folder, self.name, self.keeper(runner.people))

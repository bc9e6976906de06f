"""What a backend is: a description of its commands, and a module that turns their output into a Snapshot."""

import importlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from glue_provider.backends.installation import Installation
from glue_provider.model import Detail, Owner, Queue, Snapshot
from glue_provider.runner import Runner


@dataclass(frozen=True)
class Request:
    details: Detail = Detail.NONE
    sees_all_jobs: bool = False
    memo: Mapping[str, str] = field(default_factory=dict)  # the last Snapshot's


@dataclass(frozen=True)
class Backend:
    name: str
    package: str
    products: tuple[str, ...]  # what recordings call it
    commands: tuple[str, ...]  # all of these are installed where it is
    inherited: tuple[str, ...]  # variables that say where the scheduler is
    settings: Mapping[str, str] = field(default_factory=dict)  # variables that fix the output's form
    usual_folders: tuple[str, ...] = ()  # searched after PATH
    cluster_variable: str = ""

    def read(self, runner: Runner, request: Request) -> Snapshot:
        """Raises SchedulerError rather than return part of the truth."""
        snapshot: Snapshot = importlib.import_module(f"{self.package}.reader").read(runner, request)
        return snapshot

    def inspect(self, runner: Runner, environment: Mapping[str, str]) -> Installation:
        installation: Installation = importlib.import_module(f"{self.package}.health").inspect(runner, environment)
        return installation


def listed_users(queues: Iterable[Queue], runner: Runner, further: Iterable[str] = ()) -> tuple[Owner, ...]:
    """Everyone whom an access list lets in by name, and `further` users, with their Unix groups."""
    users = {user for queue in queues for gate in queue.gates if gate.allow for user in gate.allow.users}
    return tuple(Owner(user, runner.people.primary_group(user)) for user in sorted(users.union(further)))

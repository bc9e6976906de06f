"""Choosing the backend, and the runner that answers its commands: live, or from a recording."""

from functools import partial
from pathlib import Path
from typing import Optional

from glue_provider import backends
from glue_provider.backends import Backend
from glue_provider.backends.shared.installation import Installation
from glue_provider.common.errors import UsageError
from glue_provider.config.settings import Batch
from glue_provider.runner import Runner
from glue_provider.runner.deadline import Deadline
from glue_provider.runner.live import LiveRunner


class NoScheduler(UsageError):
    pass


def candidates(batch: Batch, replay: Optional[Path], deadline: Deadline) -> list[tuple[Backend, Runner]]:
    """The schedulers that this may be, the likeliest first."""
    if replay:
        return [_replayed(replay, batch.system)]
    installed = deadline.run("looking for the scheduler's commands", lambda: backends.installed(batch))
    return [(backend, LiveRunner(backends.environment(backend, batch), deadline)) for backend in installed]


def _replayed(folder: Path, system: str) -> tuple[Backend, Runner]:
    from glue_provider.backends.old_recordings import open_recording  # a live run has no use for it

    replay = open_recording(folder)
    for backend in backends.BACKENDS.values():
        if replay.scheduler in backend.products and system in ("auto", backend.name):
            return backend, replay
    raise UsageError(f"{folder} is a recording of {replay.scheduler}, but batch.system is {system}")


def inspect(batch: Batch, replay: Optional[Path], backend: Optional[Backend]) -> Installation:
    """How this scheduler, or else the likeliest one, is set up here. It may be down. Raises GlueProviderError."""
    deadline = Deadline(batch.timeout)
    for candidate, runner in candidates(batch, replay, deadline):
        if backend in (None, candidate):
            work = partial(candidate.inspect, runner, backends.environment(candidate, batch))
            with runner:
                return deadline.run(f"inspecting {candidate.title}", work)
    raise NoScheduler("there is no scheduler on this machine")


def inherited_variables() -> dict[str, str]:
    """Those of our environment, such as SLURM_CONF, that any scheduler's commands would get."""
    return backends.inherited(name for backend in backends.BACKENDS.values() for name in backend.inherited)

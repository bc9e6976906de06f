"""Loading the configuration for a run, and going on with the last good one when the run fails."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Optional, TypeVar

from glue_provider.app.collector import Collector
from glue_provider.common.errors import GlueProviderError, UsageError, as_failure
from glue_provider.config.files import IF_MEANT_TO_BE_EMPTY
from glue_provider.config.origins import empty_files, has_settings, without_origins
from glue_provider.config.settings import Batch, Config
from glue_provider.runner.deadline import Deadline, TimedOut
from glue_provider.state.settings import settings_of

T = TypeVar("T")

_SECONDS = Batch().timeout  # the file's own batch.timeout is not known before it is read


class RunSetup(NamedTuple):
    """Where a run gets its settings and its scheduler's answers."""

    path: Optional[Path]  # of the configuration
    load: Callable[[Optional[Path]], Config]
    replay: Optional[Path] = None
    read_only: bool = False

    def config(self) -> Config:
        """Raises UsageError, and TimedOut if the disk or DNS hangs."""
        return Deadline(_SECONDS).run(f"reading {self.path}", lambda: self.load(self.path))

    def collector(self) -> Collector:
        return Collector(self.config(), self.replay, self.read_only)

    def with_fallback(self, work: Callable[[Collector], T]) -> tuple[T, Optional[GlueProviderError]]:
        """The result of `work`, and the mistake in the file or the fault of our own that it met, if any.

        After such a failure, `work` gets a collector that gives the outage output of the file's last good run.
        If there was no such run, a mistake is raised.
        """
        config = None
        try:
            config = self.config()
            if empty_files(config) and (earlier := self._last_good("")):
                refuse_if_emptied(config, earlier.config)
            return work(Collector(config, self.replay, self.read_only)), None
        except (UsageError, TimedOut) as failure:
            last_good = self._last_good(str(failure))
            is_unchanged = config and last_good and settings_of(config) == settings_of(last_good.config)
            if last_good is None or is_unchanged:  # then the mistake is not in the file
                raise
            return work(last_good), failure
        except GlueProviderError:
            raise
        except Exception as error:
            fault = as_failure(error)
        # Only here is the memory of the failed work free again.
        fallback = Collector(config, self.replay, self.read_only, str(fault)) if config else self._last_good(str(fault))
        if fallback is None:
            raise fault
        return work(fallback), fault

    def _last_good(self, mistake: str) -> Optional[Collector]:
        try:
            deadline = Deadline(_SECONDS).for_optional_step()
            return deadline.run("reading the state", lambda: Collector.after_mistake(self.path, mistake, self.replay))
        except (TimedOut, UsageError):
            return None


def refuse_if_emptied(config: Config, earlier: Config) -> None:
    """A full disk or a failed deployment leaves an empty file, and without it we would publish a different site."""
    emptied = [file for file in empty_files(config) if has_settings(earlier, file)]
    if emptied and without_origins(settings_of(config)) != without_origins(settings_of(earlier)):
        raise UsageError(f"{emptied[0]} has lost all its settings ({IF_MEANT_TO_BE_EMPTY})")


def programs_of(config: Config) -> list[Path]:
    """The programs that a configuration names by their paths, and the directory and files that lead to others."""
    probes = (ce.probe[0] for ce in config.gateways if ce.probe)
    named = [config.batch.bin_dir, *probes, *(ce.config for ce in config.gateways)]
    return [Path(name) for name in named if name and "/" in name]

"""Where runs of `publish` have written, so that a later run can remove what nobody keeps current any more.

Each command line (a configuration file and a URL) has a small file in state_dir, which it renews at every run.
"""

import contextlib
import json
import os
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Optional

from glue_provider.app.collector import Collector
from glue_provider.app.store import unless_it_hangs
from glue_provider.common.files import OpenDirectory
from glue_provider.config import Config
from glue_provider.ldif.url import LdapUrl
from glue_provider.runner.deadline import Deadline
from glue_provider.site.state import digest

_MAX_BYTES = 1 << 16


class Footprint(NamedTuple):
    bases: Sequence[str] = ()
    hosts: Sequence[str] = ()  # of the gateways, in lower case

    @classmethod
    def of(cls, config: Config) -> "Footprint":
        return cls(config.publish.bases, [ce.host.lower() for ce in config.gateways])


class Footprints(NamedTuple):
    """On one server."""

    own: Optional[Footprint]  # of the last run with this command line; None if it keeps no state
    in_use: Sequence[Footprint] = ()  # of other command lines, which still run


def seconds_until_abandoned(config: Config) -> float:
    """A run that keeps entries current comes at least once in their validity."""
    return 2 * config.publish.validity


class FootprintFiles:
    def __init__(self, collector: Collector, url: LdapUrl) -> None:
        self._collector = collector
        self._folder = collector.state_dir
        self._config = config = collector.config
        self._url = url
        self._prefix = f"state-published-{digest(url.server)}-"
        self._name = f"{self._prefix}{digest(os.path.abspath(config.path or ''), url.base)}.json"

    def load(self) -> Footprints:
        """Call it before the run replaces the state."""
        if self._folder is None:
            return Footprints(None)
        files = unless_it_hangs(lambda: list(self._files()), Deadline(self._config.batch.timeout)) or []
        own = next((footprint for name, _, footprint in files if name == self._name), None)
        if own is None and not self._url.base and (earlier := self._collector.last_good_config()):
            own = Footprint.of(earlier)
        longest = seconds_until_abandoned(self._config)
        in_use = [footprint for name, age, footprint in files if name != self._name and age < longest]
        return Footprints(own or Footprint(), in_use)

    def save(self) -> None:
        unless_it_hangs(self._save, Deadline(self._config.batch.timeout))

    def _save(self) -> None:
        if self._folder is None:
            return
        content = json.dumps(Footprint.of(self._config)._asdict()).encode()
        # The stored state is in the same directory, and its warning says if that cannot be written.
        with contextlib.suppress(OSError), OpenDirectory(self._folder) as directory:
            directory.write(self._name, content, 0o600, temporary=f".state-{os.urandom(8).hex()}")

    def _files(self) -> Iterator[tuple[str, float, Footprint]]:
        if self._folder is None:
            return
        with contextlib.suppress(OSError), OpenDirectory(self._folder) as directory:
            for name in (each for each in directory.names() if each.startswith(self._prefix)):
                with contextlib.suppress(OSError, ValueError, TypeError), directory.open(name) as file:
                    status = os.fstat(file.fileno())
                    if status.st_uid == os.geteuid():
                        yield name, time.time() - status.st_mtime, Footprint(**json.loads(file.read(_MAX_BYTES)))

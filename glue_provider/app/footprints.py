"""Where runs of `publish` have written, so that a later run can remove what nobody keeps current any more.

Each command line (a configuration file and a URL) has a small file in state_dir, which it renews at every run.
"""

import contextlib
import json
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Optional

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

    own: Footprint = Footprint()  # of the last run with this command line
    in_use: Sequence[Footprint] = ()  # of other command lines, which still run
    abandoned: Sequence[Footprint] = ()  # of other command lines, which have not run for a long time


class FootprintFiles:
    def __init__(self, folder: Optional[Path], config: Config, url: LdapUrl) -> None:
        """Without a directory that we can use, nothing is known of earlier runs."""
        self._folder = folder
        self._config = config
        self._prefix = f"state-published-{digest(url.server)}-"
        self._name = f"{self._prefix}{digest(os.path.abspath(config.path or ''), url.base)}.json"

    def load(self) -> Footprints:
        return unless_it_hangs(self._load, Deadline(0)) or Footprints()

    def save(self) -> None:
        unless_it_hangs(self._save, Deadline(0))

    def _load(self) -> Footprints:
        own, in_use, abandoned = Footprint(), [], []
        for name, age, footprint in self._files():
            if name == self._name:
                own = footprint
            elif age < 2 * self._config.publish.validity:
                in_use.append(footprint)
            else:
                abandoned.append(footprint)
        return Footprints(own, in_use, abandoned)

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

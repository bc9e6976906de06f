"""Where runs of `publish` have written, so that a later run can remove what nobody keeps current any more.

Each command line (a configuration file and a URL) has a small file in state_dir, which it renews at every run.
"""

import contextlib
import json
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Optional

from glue_provider.config import Config
from glue_provider.config.completion import completed
from glue_provider.ldif.url import LdapUrl
from glue_provider.runner.deadline import Deadline
from glue_provider.state.files import modification_times, read_own_file, unless_it_hangs, write_own_file
from glue_provider.state.keys import digest
from glue_provider.state.settings import config_of
from glue_provider.state.store import StateStore


class Footprint(NamedTuple):
    """Its file is a JSON object with these names as keys."""

    bases: Sequence[str] = ()
    hosts: Sequence[str] = ()  # of the gateways, in lower case

    @classmethod
    def of(cls, config: Config) -> "Footprint":
        return cls(config.publish.bases, [ce.host.lower() for ce in config.gateways])


class ServerFootprints(NamedTuple):
    """Those on one LDAP server."""

    own: Optional[Footprint]  # of the last run with this command line; None if it keeps no state
    in_use: Sequence[Footprint] = ()  # of other command lines, which still run


def seconds_until_abandoned(config: Config) -> float:
    """A run that keeps entries current comes at least once in their validity."""
    return 2 * config.publish.validity


class FootprintFiles:
    def __init__(self, store: StateStore, url: LdapUrl) -> None:
        self._store = store
        self._config = store.config
        self._url = url
        self._prefix = f"state-published-{digest(url.server)}-"
        self._name = f"{self._prefix}{digest(os.path.abspath(store.config.path or ''), url.base)}.json"

    def load(self) -> ServerFootprints:
        """Call it before the run replaces the state."""
        folder = self._store.folder
        if folder is None:
            return ServerFootprints(None)
        found = unless_it_hangs(lambda: self._read_all(folder), self._deadline()) or ServerFootprints(None)
        return ServerFootprints(found.own or self._of_last_good_run(), found.in_use)

    def save(self, published: Config) -> None:
        folder = self._store.folder
        if folder is None:
            return
        content = json.dumps(Footprint.of(published)._asdict()).encode()
        # The stored state is in the same directory, and its warning says if that cannot be written.
        with contextlib.suppress(OSError):
            unless_it_hangs(lambda: write_own_file(folder / self._name, content, create_folder=False), self._deadline())

    def _read_all(self, folder: Path) -> ServerFootprints:
        own = folder / self._name
        abandoned_before = time.time() - seconds_until_abandoned(self._config)
        times = modification_times(folder, f"{self._prefix}*")
        others = [_read(path) for path, modified in times.items() if path != own and modified > abandoned_before]
        return ServerFootprints(_read(own), list(filter(None, others)))

    def _of_last_good_run(self) -> Footprint:
        """For a command line without a file. The stored settings give the base DNs, unless the URL does."""
        earlier = None if self._url.base else self._store.load_last_of_file(self._deadline())
        return Footprint.of(completed(config_of(earlier, self._config), earlier.gateways)) if earlier else Footprint()

    def _deadline(self) -> Deadline:
        return Deadline(self._config.batch.timeout)


def _read(path: Path) -> Optional[Footprint]:
    try:
        return Footprint(**json.loads(read_own_file(path) or b""))
    except (ValueError, TypeError):
        return None

"""Loading and keeping the state of one configuration, within the deadline."""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Optional, TypeVar

from glue_provider.app import memory
from glue_provider.app.state_dirs import StateDirs
from glue_provider.common.notices import Notice
from glue_provider.common.privileges import acting_as, owner_of
from glue_provider.common.text import checksum
from glue_provider.config import Config
from glue_provider.runner.deadline import Deadline, TimedOut
from glue_provider.site.outage import within_grace
from glue_provider.site.state import State, latest_of_key, latest_of_source

T = TypeVar("T")

_DIGEST = "digest:"


class Store:
    def __init__(self, config: Config, default_folder: Path, is_replay: bool) -> None:
        """A replay keeps its state only in memory, unless state_dir is set."""
        self.key = memory.state_key(config, is_replay)
        self.latest: Optional[State] = None  # serves a long-lived process whose state_dir cannot be written
        self._config = config
        self._default_folder = default_folder
        self.folder = folder = config.state_dir or (None if is_replay else default_folder)
        self._state_dirs = StateDirs(default_folder, self.key.source)
        self._is_replay = is_replay
        self._found_elsewhere: Optional[State] = None
        self._file = memory.state_file(folder, config, is_replay) if folder else None

    def load(self, deadline: Deadline) -> Optional[State]:
        if self.latest and self._fits(self.latest):
            return self.latest
        if self._file is None:
            return None
        states = filter(self._fits, self._file.candidates())
        own = unless_it_hangs(lambda: next(states, None), deadline)  # saving will hang too, and gives the notice
        if own and within_grace(own.view, self._config.grace, time.time()):
            return own
        moved = unless_it_hangs(lambda: latest_of_key(self._other_folders(), self.key), deadline)
        if moved and self._fits(moved) and (own is None or own.view.read_at < moved.view.read_at):
            self._found_elsewhere = moved
            return moved
        return own

    def bring_along(self) -> None:
        """Copy a state from an earlier state_dir, which the admin may remove before the next good run."""
        state, self._found_elsewhere = self._found_elsewhere, None
        if state:
            list(self.save(state, Deadline(0)))  # an outage has its one line, so a failure gives no notice

    def load_as_published(self, deadline: Deadline) -> Optional[State]:
        """Root gets the state of the account that owns state_dir, whose history is behind the published waits."""
        return self._of_the_owner(deadline) or self.load(deadline)

    def load_last_of_file(self, deadline: Deadline) -> Optional[State]:
        """The last state of this configuration file, even if its settings led to another scheduler then."""
        folder = self.folder
        if folder is None:
            return None
        state = unless_it_hangs(lambda: latest_of_source([folder, *self._other_folders()], self.key.source), deadline)
        return state if state and state.publisher == self.key.publisher else None

    def save(self, state: State, deadline: Deadline) -> Iterator[Notice]:
        """Yields a notice if it cannot."""
        file = self._file
        if file is None:
            return
        try:
            deadline.for_optional_step().run("writing it", lambda: file.save(state))
        except (OSError, TimedOut) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            yield Notice(
                "state-not-kept",
                f"cannot keep the state in {self.folder}: {cause}; an outage would remove the site",
                "set state_dir to a local directory that this user can write",
            )
        else:
            unless_it_hangs(lambda: self._state_dirs.point_to(file.path.parent), Deadline(0))

    def _other_folders(self) -> set[Path]:
        return {folder for folder in self._state_dirs.all() if folder != self.folder}

    def _fits(self, state: State) -> bool:
        return self._config.batch.system in ("auto", state.backend)

    def _of_the_owner(self, deadline: Deadline) -> Optional[State]:
        folder = self.folder
        if os.geteuid() != 0 or folder is None:
            return None
        try:
            owner = deadline.for_optional_step().run("reading the state", lambda: owner_of(folder))
        except (OSError, TimedOut):
            return None
        if owner is None:
            return None
        with acting_as(owner):
            theirs = Store(self._config, self._default_folder, self._is_replay)
            state = theirs.load(deadline)
        if state is None or state.settings != settings_of(self._config):
            return None
        # That account can have written anything, and a backend's memo could reach a command.
        return replace(state, memo={}, publisher=self.key.publisher)


def settings_of(config: Config) -> dict[str, Any]:
    """The configuration as the state keeps it. It names each gateway's host, so the outage output needs no DNS.

    That output runs no command either, so a probe's arguments and the values of batch.env, which can be passwords,
    are left out.
    """
    settings = dict(config.data)
    given = config.data.get("ce") or {}
    gateways = []
    for keys, ce in zip(given if isinstance(given, list) else [given], config.gateways):
        gateways.append({**{key: value for key, value in keys.items() if key != "probe"}, "host": ce.host})
    settings["ce"] = gateways if isinstance(given, list) else gateways[0]
    if config.batch.env:
        digests = {name: _digest_of(value) for name, value in config.batch.env.items()}
        settings["batch"] = {**settings["batch"], "env": digests}
    return settings


def _digest_of(value: str) -> str:
    """It shows that a value has changed. A configuration that was made from a state has only digests."""
    return value if value.startswith(_DIGEST) else _DIGEST + checksum(value)


def unless_it_hangs(work: Callable[[], T], deadline: Deadline) -> Optional[T]:
    try:
        return deadline.for_optional_step().run("reading the state", work)
    except TimedOut:
        return None

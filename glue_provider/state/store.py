"""Loading and keeping the state of one configuration, within the deadline."""

import os
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Optional

from glue_provider.common.notices import Notice
from glue_provider.common.privileges import acting_as, owner_of
from glue_provider.config import Config
from glue_provider.runner.deadline import Deadline, TimedOut
from glue_provider.site.outage import within_grace
from glue_provider.state.contents import StoredState
from glue_provider.state.files import unless_it_hangs
from glue_provider.state.keys import ANY, StateKey, config_file_digest, state_key
from glue_provider.state.old_formats import read_format_1
from glue_provider.state.settings import settings_of
from glue_provider.state.state_dirs import StateDirs, folders_mentioned_in
from glue_provider.state.state_file import newest, newest_first, read_state, write_state


class StateStore:
    def __init__(
        self, config: Config, default_folder: Path, is_replay: bool, scheduler_variables: Mapping[str, str]
    ) -> None:
        """A replay keeps its state only in memory, unless state_dir is set."""
        self.config = config
        self.key = state_key(config, is_replay, scheduler_variables)
        self.folder = config.state_dir or (None if is_replay else default_folder)
        self.in_memory: Optional[StoredState] = None  # serves a long-lived process whose state_dir cannot be written
        self._default_folder = default_folder
        self._is_replay = is_replay
        self._scheduler_variables = scheduler_variables
        self._state_dirs = StateDirs(default_folder, self.key.config_file)
        self._found_elsewhere: Optional[StoredState] = None

    def load(self, deadline: Deadline) -> Optional[StoredState]:
        """The last state of this cluster."""
        if self.in_memory and self._fits(self.in_memory):
            return self.in_memory
        folder = self.folder
        if folder is None:
            return None
        # If this hangs, saving will hang too, and gives the notice.
        own = unless_it_hangs(lambda: next(filter(self._fits, self._states_in(folder)), None), deadline)
        if own and within_grace(own.view, self.config.grace, time.time()):
            return own
        moved = unless_it_hangs(lambda: newest(self._other_folders(), self.key), deadline)
        if moved and self._fits(moved) and (own is None or own.view.read_at < moved.view.read_at):
            self._found_elsewhere = moved
            return moved
        return own

    def load_as_published(self, deadline: Deadline) -> Optional[StoredState]:
        """Root gets the state of the account that owns state_dir, whose history is behind the published waits."""
        return self._load_as_owner(deadline) or self.load(deadline)

    def load_last_of_file(self, deadline: Deadline) -> Optional[StoredState]:
        """The last state of this configuration file, even if its settings led to another scheduler then."""
        folder = self.folder
        if folder is None:
            return None
        key = StateKey(config_file=self.key.config_file)
        state = unless_it_hangs(lambda: newest([folder, *self._other_folders()], key), deadline)
        return state if state and state.publisher == self.key.publisher else None

    def save(self, state: StoredState, deadline: Deadline) -> list[Notice]:
        """Gives a notice if it cannot."""
        folder = self.folder
        if folder is None:
            return []
        try:
            deadline.for_optional_step().run("writing it", lambda: write_state(folder / self.key.file_name, state))
        except (OSError, TimedOut) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            message = f"cannot keep the state in {folder}: {cause}; an outage would remove the site"
            return [Notice("state-not-kept", message, "set state_dir to a local directory that this user can write")]
        unless_it_hangs(lambda: self._state_dirs.point_to(folder), Deadline(0))
        return []

    def copy_from_earlier_folder(self) -> None:
        """If `load` found the state in an earlier state_dir, which the admin may remove before the next good run."""
        state, self._found_elsewhere = self._found_elsewhere, None
        if state:
            self.save(state, Deadline(0))  # an outage has its one line, so a failure gives no notice

    def _states_in(self, folder: Path) -> Iterator[StoredState]:
        """Those of this cluster, the most fitting first."""
        if own := read_state(folder / self.key.file_name):
            yield own
        if converted := read_format_1(folder, self.config, self._is_replay, self.key.publisher):
            yield converted
        yield from newest_first([folder], self.key._replace(config_file=ANY))  # the configuration has been moved
        yield from newest_first([folder], StateKey(cluster=self.key.cluster))  # or it names another gateway

    def _other_folders(self) -> set[Path]:
        return {folder for folder in self._state_dirs.all() if folder != self.folder}

    def _fits(self, state: StoredState) -> bool:
        return self.config.batch.system in ("auto", state.backend)

    def _load_as_owner(self, deadline: Deadline) -> Optional[StoredState]:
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
            theirs = StateStore(self.config, self._default_folder, self._is_replay, self._scheduler_variables)
            state = theirs.load(deadline)
        if state is None or state.settings != settings_of(self.config):
            return None
        # That account can have written anything, and a backend's memo could reach a command.
        return replace(state, memo={}, publisher=self.key.publisher)


def load_without_config(config_path: Optional[Path], default_folder: Path, is_replay: bool) -> Optional[StoredState]:
    """The last state of a configuration file that now has a mistake."""
    key = StateKey(config_file=config_file_digest(config_path, is_replay))
    folders = StateDirs(default_folder, key.config_file).all()
    if config_path:
        folders.update(folders_mentioned_in(config_path))
    return newest(folders, key)

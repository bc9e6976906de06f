"""The facts that checks share. Each is found once, when first needed."""

import contextlib
import fnmatch
import io
import json
import os
import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Optional

from glue_provider import backends
from glue_provider.admin.bdii import SEARCH_PATH, Bdii, can_run_this_copy, read_config_as
from glue_provider.admin.doctor.verdicts import Unavailable
from glue_provider.admin.wrappers import Wrapper
from glue_provider.app.collector import Collector
from glue_provider.app.provider import entries_of, probed_gateways
from glue_provider.app.reading import SchedulerReading
from glue_provider.app.run_setup import programs_of
from glue_provider.backends.shared.installation import Installation
from glue_provider.common.errors import GlueProviderError
from glue_provider.common.notices import Notice
from glue_provider.common.privileges import Account, acting_as
from glue_provider.config import Config
from glue_provider.config.files import paths_of
from glue_provider.config.loader import default_config, load_config
from glue_provider.glue import advice
from glue_provider.ldif.entry import Entry
from glue_provider.ldif.reader import LdifError, read_entries
from glue_provider.ldif.writer import format_entries
from glue_provider.site.gateways import GatewayView

_NO_CONFIGURATION = "the configuration cannot be read"


class ExaminedCluster(NamedTuple):
    """One cluster to examine."""

    config: Optional[Path]
    wrapper: Optional[Wrapper]
    is_named_by_wrapper: bool = False  # and not by the admin


class Trial(NamedTuple):
    """A run of the wrapper."""

    user: str
    stdout: bytes
    stderr: str  # without the notices
    succeeded: bool
    notices: tuple[Notice, ...]


class Facts:
    def __init__(self, target: ExaminedCluster, replay: Optional[Path], bdii: Bdii) -> None:
        self.bdii = bdii
        self.wrapper = target.wrapper
        self.replay = replay.absolute() if replay else None
        # Root does what the configuration says only as this account, if that account had a say in it.
        self.account = self._author(target)
        self.config_failure: Optional[GlueProviderError] = None
        self.read_failure: Optional[Exception] = None
        self.read_seconds = 0.0
        self._config: Optional[Config] = None
        self._reading: Optional[SchedulerReading] = None
        try:
            if self.account and target.config:
                self._config = read_config_as(self.account, target.config)
            else:
                self._config = load_config(target.config)
        except GlueProviderError as error:
            self.config_failure = error
            return
        if self.account is None and any(map(bdii.controls, programs_of(self._config))):
            self.account = bdii.account
        self._read_scheduler()

    def _author(self, target: ExaminedCluster) -> Optional[Account]:
        if target.config is None:
            return None
        if any(map(self.bdii.controls, paths_of(target.config))):
            return self.bdii.account
        if target.wrapper and target.is_named_by_wrapper and target.config != default_config():
            return self.bdii.account_for(target.wrapper.path)
        return None

    def _read_scheduler(self) -> None:
        try:
            with self.following_configuration():
                started = time.monotonic()
                self._reading = Collector(self.own_config, self.replay).read()
                self.read_seconds = time.monotonic() - started
        except (GlueProviderError, Unavailable) as error:
            self.read_failure = error

    @contextlib.contextmanager
    def following_configuration(self) -> Iterator[None]:
        """For all that runs programs, opens files or makes connections because the configuration names them."""
        if self.account is None:
            yield
            return
        if not self._account_can_run_us:  # Python could not load the rest of our code
            raise Unavailable(
                f"{self.account.name} can choose this configuration, so root does not run its commands, "
                "and that user cannot run this copy of glue-provider"
            )
        with _environment(self._wrapper_environment()), acting_as(self.account):
            yield

    @contextlib.contextmanager
    def as_bdii(self) -> Iterator[None]:
        """Only for code that has already been loaded."""
        with _environment(self._wrapper_environment()), acting_as(self.bdii.account):
            yield

    @cached_property
    def _account_can_run_us(self) -> bool:
        return can_run_this_copy(self.account)

    def _wrapper_environment(self) -> dict[str, str]:
        """What leads to the scheduler under BDII. Other variables could act on this process, which is root's."""
        exported = self.wrapper.variables if self.wrapper else os.environ
        patterns = [pattern for backend in backends.BACKENDS.values() for pattern in backend.inherited]
        variables = {name: exported[name] for pattern in patterns for name in fnmatch.filter(exported, pattern)}
        return {**variables, "PATH": os.pathsep.join(filter(None, [exported.get("PATH"), SEARCH_PATH]))}

    @property
    def own_config(self) -> Config:
        if self._config is None:
            raise Unavailable(_NO_CONFIGURATION)
        return self._config

    @property
    def config(self) -> Config:
        """Completed by the gateways, if they could be read."""
        return self._reading.config if self._reading else self.own_config

    @property
    def reading(self) -> SchedulerReading:
        if self._reading is None:
            raise Unavailable(_NO_CONFIGURATION if self.config_failure else "the scheduler could not be read")
        return self._reading

    @cached_property
    def gateways(self) -> list[GatewayView]:
        """With the results of their probes."""
        view = self.reading.view
        with self.following_configuration():
            return probed_gateways(view, self.config)

    @cached_property
    def notices(self) -> list[Notice]:
        """Those about the scheduler and the configuration that `ldif` gives."""
        return [*self.reading.notices, *advice.notices(self.reading.view, self.config)]

    @cached_property
    def entries(self) -> list[Entry]:
        return entries_of(self.gateways, self.config)

    @cached_property
    def published(self) -> list[Entry]:
        """What BDII should have of ours, with names in lower case."""
        ldif = self.trial.stdout if self.is_plugin and self.trial else format_entries(self.entries).encode()
        try:
            return list(read_entries(io.BytesIO(ldif)))
        except LdifError as error:
            raise Unavailable("the wrapper does not print LDIF") from error

    @cached_property
    def installation(self) -> Installation:
        try:
            with self.following_configuration():
                return Collector(self.config, self.replay).inspect(self._reading.backend if self._reading else None)
        except GlueProviderError as error:
            raise Unavailable(str(error)) from error

    def require_bdii(self) -> None:
        if not (self.bdii.settings or self.bdii.gip_dir):
            raise Unavailable("there is no BDII on this machine")

    @property
    def is_plugin(self) -> bool:
        return self.wrapper is not None and self.wrapper.is_plugin

    @cached_property
    def trial(self) -> Optional[Trial]:
        """As BDII's user if we can be, else as ourselves."""
        if self.wrapper is None:
            return None
        account = self.bdii.provider_account(self.wrapper.path)
        run = self.bdii.run_provider(self.wrapper.path, "--read-only", "--notices", "json")
        notices, other_lines = [], []
        for line in run.stderr.splitlines():
            try:
                notices.append(Notice(**{key: str(value) for key, value in json.loads(line).items()}))
            except (ValueError, TypeError, AttributeError, RecursionError):
                other_lines.append(line)
        user = account.name if account else "this user"
        return Trial(user, run.stdout, "\n".join(other_lines), run.succeeded, tuple(notices))


@contextlib.contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.clear()
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)

"""The BDII on this machine. Its account owns its directories, so root does not trust what is in them."""

import os
import sys
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple, Optional

from glue_provider.admin.wrappers import Wrapper, find_wrappers
from glue_provider.backends.shared.installation import read_settings
from glue_provider.common.errors import SchedulerError, UsageError
from glue_provider.common.notices import Notice
from glue_provider.common.privileges import Account, acting_as, only_root_can_change, other_owner
from glue_provider.config.files import read_files
from glue_provider.config.loader import parse_config
from glue_provider.config.settings import Config
from glue_provider.glue.catalogue import catalogue
from glue_provider.glue.static import StaticTarget, read_targets
from glue_provider.runner.deadline import Deadline
from glue_provider.runner.live import LiveRunner

BDII_CONF = Path("/etc/bdii/bdii.conf")
DEFAULT_GIP_DIR = Path("/var/lib/bdii/gip")
SEARCH_PATH = "/usr/local/bin:/usr/bin:/bin"
_SERVICE_DEFAULTS = (Path("/etc/default/bdii"), Path("/etc/sysconfig/bdii"))
MAX_OUTPUT_BYTES = 64 << 20
_QUICK_SECONDS = 30


class WrapperRun(NamedTuple):
    stdout: bytes
    stderr: str
    succeeded: bool


class Bdii:
    def __init__(self, conf: Path = BDII_CONF, gip_dir: Optional[str] = None, user: Optional[str] = None) -> None:
        self.settings = read_settings(conf)
        self.user = user or self.settings.get("BDII_USER")
        self.gip_dir = Path(os.path.abspath(gip_dir)) if gip_dir else None

    @property
    def slapd_conf(self) -> Path:
        settings: dict[str, str] = {}
        for path in _SERVICE_DEFAULTS:
            settings.update(read_settings(path))
        settings.update(self.settings)
        return Path(settings.get("SLAPD_CONF", "/etc/bdii/bdii-slapd.conf")).absolute()

    @property
    def time_limit(self) -> int:
        """The seconds after which it ends a provider."""
        limit = self.settings.get("BDII_READ_TIMEOUT", "")
        return int(limit) if limit.isdecimal() else 300

    def folder(self, kind: str) -> Path:
        """`kind` is provider, plugin or ldif."""
        if self.gip_dir:
            return self.gip_dir / kind
        return Path(self.settings.get(f"BDII_{kind.upper()}_DIR", DEFAULT_GIP_DIR / kind)).absolute()

    def static_targets(self, config: Config, notices: list[Notice]) -> list[StaticTarget]:
        """The static entries that a plugin updates. Adds a notice for each unreadable file. Raises UsageError."""
        folder = Path(config.static_dir or self.folder("ldif"))
        catalogue()  # it is loaded now, since the other account may be unable to read our files
        with acting_as(self.account if self.controls(folder) else None):
            return read_targets(folder, notices.append)

    def wrappers(self) -> list[Wrapper]:
        """Those of ours that are in place. Raises UsageError."""
        found: list[Wrapper] = []
        for kind in ("provider", "plugin"):
            try:
                found += find_wrappers(self.folder(kind), is_plugin=kind == "plugin")
            except OSError as error:
                raise UsageError(f"cannot read {self.folder(kind)}: {error.strerror}") from error
        return found

    @cached_property
    def account(self) -> Optional[Account]:
        """Raises TimedOut."""
        if self.user is None:
            return None
        return Deadline(_QUICK_SECONDS).run(f"looking up the user {self.user}", partial(Account.named, self.user))

    def can_be_user(self) -> bool:
        return self.account is not None and os.geteuid() in (0, self.account.uid)

    def controls(self, path: Path) -> bool:
        """Whether we are root, and BDII's account can change what is at this path."""
        if os.geteuid() != 0 or only_root_can_change(path):
            return False
        return self.account is not None and self.account.uid != 0 and self.account.can_change(path)

    def account_for(self, path: Path) -> Optional[Account]:
        """The account that root becomes to use one of BDII's files. None if there is no need, or we are not root."""
        if os.geteuid() != 0 or only_root_can_change(path):
            return None
        return self.account if self.account and self.account.uid != 0 else other_owner(path)

    def provider_account(self, path: Path) -> Optional[Account]:
        """The account under which we run a provider. None: our own, since we cannot become BDII's."""
        return self.account_for(path) or (self.account if self.can_be_user() else None)

    def run_provider(self, path: Path, *arguments: str) -> WrapperRun:
        return run_as(self.provider_account(path), [str(path), *arguments], self.time_limit)

    def user_may_write(self, path: Path) -> bool:
        absolute = path.absolute()
        with acting_as(self.account):
            return os.access(absolute, os.W_OK | os.X_OK)

    def user_may_read(self, path: Path) -> bool:
        absolute = path.absolute()
        with acting_as(self.account):
            return os.access(absolute, os.R_OK)


def read_config_as(account: Optional[Account], path: Path) -> Config:
    """Load a configuration with no more than this account's right to read. Raises UsageError."""
    path = path.absolute()
    try:
        with acting_as(account):
            main, *drop_ins = read_files(path)
    except UsageError as error:
        raise UsageError(f"{account.name} {error}" if account else str(error)) from error
    return parse_config(main.source, path, drop_ins)


def can_run_this_copy(account: Optional[Account]) -> bool:
    return run_as(account, [sys.executable, "-m", "glue_provider", "--version"], _QUICK_SECONDS).succeeded


def run_as(account: Optional[Account], argv: Sequence[str], seconds: float) -> WrapperRun:
    """The program gets neither our environment nor our terminal, and its time and output are limited."""
    stdout = bytearray()
    with LiveRunner({"PATH": SEARCH_PATH}, Deadline(seconds)) as runner:
        with acting_as(account):
            output = runner.start(*argv)
        try:
            for chunk in output.chunks():
                stdout += chunk
                if len(stdout) > MAX_OUTPUT_BYTES:
                    return WrapperRun(b"", f"it printed more than {MAX_OUTPUT_BYTES >> 20} MB", succeeded=False)
        except SchedulerError as failure:
            return WrapperRun(b"", str(failure), succeeded=False)
    return WrapperRun(bytes(stdout), output.stderr, succeeded=output.status == 0)

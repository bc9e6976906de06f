"""Options that several commands share."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from typing import Optional

from glue_provider.app.collector import Collector
from glue_provider.app.run_setup import RunSetup, programs_of
from glue_provider.cli.console import tell
from glue_provider.common.errors import UsageError
from glue_provider.common.notices import Notice
from glue_provider.common.privileges import become, only_root_can_change
from glue_provider.common.resources import DEMO_DIR
from glue_provider.config import Config
from glue_provider.config.files import drop_in_dir, paths_of
from glue_provider.config.loader import find_config, load_config

_DEMO_CONFIG = DEMO_DIR / "site.yaml"


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-c",
        "--config",
        metavar="FILE",
        help="the configuration file, which the files FILE.d/*.yaml add to "
        "(default: $GLUE_PROVIDER_CONFIG, or /etc/glue-provider/config.yaml if it exists)",
    )


def add_source(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    add_replay(parser)


def add_replay(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--replay", metavar="DIR", help="read a recording instead of the scheduler; `demo` is a built-in recording"
    )


def add_bdii(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--gip-dir", metavar="DIR", help="BDII's directory with provider/, plugin/ and ldif/ (default: from bdii.conf)"
    )
    parser.add_argument("--user", help="the user that BDII runs as (default: BDII_USER in bdii.conf)")


def recording(arguments: argparse.Namespace) -> Optional[Path]:
    if arguments.replay == "demo" and not Path("demo").exists():
        return DEMO_DIR
    return None if arguments.replay is None else Path(arguments.replay)


def config_path(arguments: argparse.Namespace) -> Optional[Path]:
    if recording(arguments) is DEMO_DIR and not arguments.config:
        return _DEMO_CONFIG
    return find_config(arguments.config)


def source(arguments: argparse.Namespace, read_only: bool = False) -> RunSetup:
    return RunSetup(config_path(arguments), trusted_config, recording(arguments), read_only)


def collector(arguments: argparse.Namespace, read_only: bool = False) -> Collector:
    return source(arguments, read_only).collector()


def publish(arguments: argparse.Namespace, work: Callable[[Collector], int], read_only: bool = False) -> int:
    """Run a command that publishes. A mistake in a file that worked before, or a fault, gives the outage output."""
    status, failure = source(arguments, read_only).with_fallback(work)
    return failure.exit_status if failure else status


def trusted_config(path: Optional[Path], may_leave_root: bool = True, drop_ins_from: Optional[Path] = None) -> Config:
    """A configuration names programs to run. If BDII's user can choose them, root goes on as that user."""
    if path and path != _DEMO_CONFIG:
        for each in (path, *paths_of(drop_ins_from or path)[1:]):
            _leave_root_for(each, may_leave_root)
    config = load_config(path, drop_ins_from)
    for program in programs_of(config):
        _leave_root_for(program, may_leave_root)
    return config


def edited_copy(arguments: argparse.Namespace, path: Path) -> Config:
    """A copy of the main file keeps the drop-ins of the original, unless it has a directory of its own for them."""
    has_own = os.path.lexists(drop_in_dir(path))
    return trusted_config(path, drop_ins_from=None if has_own else config_path(arguments))


def _leave_root_for(path: Path, may_leave_root: bool) -> None:
    if os.geteuid() != 0 or only_root_can_change(path):
        return
    from glue_provider.admin.bdii import Bdii, can_run_this_copy  # BDII's own runs never get here

    account = Bdii().account
    if account is None or account.uid == 0 or not account.can_change(path):
        return
    cause = f"BDII's user {account.name} can change {path}"
    remedy = "let only root write it and the directories above it"
    if not may_leave_root:
        raise UsageError(f"{cause}, so root does not use it; {remedy}")
    if not can_run_this_copy(account):
        raise UsageError(f"{cause} but cannot run this copy of glue-provider, and root does not use it; {remedy}")
    tell(Notice("left-root", f"{cause}, so this command runs as that user", f"to stay root, {remedy}"), "warning: ")
    become(account)

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

from glue_provider.admin import installing
from glue_provider.admin.bdii import Bdii, read_config_as
from glue_provider.cli import options
from glue_provider.cli.console import conclude, write
from glue_provider.common.errors import UsageError
from glue_provider.common.notices import Notice
from glue_provider.common.text import printable
from glue_provider.config import Config
from glue_provider.config.files import paths_of
from glue_provider.config.loader import find_config, load_config

EXAMPLES = """
  sudo glue-provider install
  sudo glue-provider install -c /etc/glue-provider/second-cluster.yaml
  sudo glue-provider install --plugin
  sudo glue-provider install --remove

Each cluster gets its own wrapper. A wrapper is replaced if it uses the same file, if its file no longer exists, or
if its file has the same ce.host and leads to the same scheduler. If all is in place already, nothing is written, and
the output starts with "Nothing changed"."""

_UNCHANGED = "Nothing changed"  # Ansible's changed_when looks for these words


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config(parser)
    options.add_bdii(parser)
    kinds = parser.add_mutually_exclusive_group()
    kinds.add_argument("--plugin", action="store_true", help="install a plugin, which updates your own static LDIF")
    kinds.add_argument("--remove", action="store_true", help="remove all wrappers; with -c, only that file's wrapper")


def run(arguments: argparse.Namespace) -> int:
    bdii = Bdii(gip_dir=arguments.gip_dir, user=arguments.user)
    if arguments.remove:
        return _remove(bdii, arguments)
    if arguments.user and not bdii.account:
        raise UsageError(f"there is no user '{arguments.user}'")
    path = find_config(arguments.config)
    is_untrusted = path and any(map(bdii.controls, paths_of(path)))
    config = read_config_as(bdii.account, path) if path and is_untrusted else load_config(path)
    notices: list[Notice] = []
    can_work = not arguments.plugin or _has_static_entries(bdii, config, notices)
    os.umask(0o022)  # BDII's user must get through the directories that we make
    installed = installing.install(bdii, config, arguments.plugin, keep_other_kind=not can_work)
    for line in _changes(installed, config):
        write(printable(line) + "\n")
    return conclude([*notices, *installed.notices])


def _changes(installed: installing.Installed, config: Config) -> Iterator[str]:
    if installed.has_changed_wrappers:
        yield f"Installed {installed.path}. BDII runs it at its next update; `glue-provider doctor` checks the result."
        for old in installed.replaced:
            if not old.uses(config.path):
                yield f"It replaces the wrapper that used {old.config or 'the default settings'}."
    if installed.prepared_state_dir:
        yield f"Prepared {installed.prepared_state_dir} for BDII's user."
    elif not installed.has_changed_wrappers:
        yield f"{_UNCHANGED}: {installed.path} is up to date."


def _remove(bdii: Bdii, arguments: argparse.Namespace) -> int:
    unwanted = bdii.wrappers()
    if arguments.config:
        unwanted = [wrapper for wrapper in unwanted if wrapper.uses(Path(arguments.config))]
    installing.remove(unwanted)
    for wrapper in unwanted:
        write(printable(f"Removed {wrapper.path}. BDII deletes its data at the next update.") + "\n")
    if not unwanted:
        write(f"{_UNCHANGED}: there is no wrapper to remove.\n")
    return 0


def _has_static_entries(bdii: Bdii, config: Config, notices: list[Notice]) -> bool:
    try:
        return bool(bdii.static_targets(config, notices))
    except UsageError as error:
        message = f"{error}; a provider's wrapper stays until you install again"
        notices.append(Notice(installing.INCOMPLETE, message))
        return False

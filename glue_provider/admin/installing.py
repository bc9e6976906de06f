"""Putting a cluster's wrapper in place, and taking it away."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Optional

from glue_provider import backends
from glue_provider.admin import wrappers
from glue_provider.admin.bdii import Bdii, can_run_this_copy, read_config_as
from glue_provider.admin.wrappers import Wrapper
from glue_provider.common.errors import GlueProviderError, UsageError
from glue_provider.common.files import OpenDirectory
from glue_provider.common.notices import Notice
from glue_provider.common.privileges import acting_as
from glue_provider.config.files import files_of, paths_of
from glue_provider.config.settings import DEFAULT_STATE_DIR, Config
from glue_provider.state.state_dirs import EARLIER_STATE_DIRS, STATE_DIR_HINT

INCOMPLETE = "install-incomplete"  # a notice's code


class Installed(NamedTuple):
    path: Path
    replaced: list[Wrapper]
    has_changed_wrappers: bool
    prepared_state_dir: Optional[Path]  # if it had to be created, or given to BDII's user
    notices: list[Notice]


def install(bdii: Bdii, config: Config, plugin: bool, keep_other_kind: bool) -> Installed:
    """Replace the wrapper of the same cluster, and leave those of other clusters alone."""
    folder = bdii.folder("plugin" if plugin else "provider")
    if not bdii.gip_dir and not folder.is_dir():
        raise UsageError(f"{folder} does not exist; install BDII, or name its directory with --gip-dir")
    replaced, notices = [], []
    present = bdii.wrappers()
    for wrapper in present:
        other = None if wrapper.uses(config.path) else _config_of(wrapper, bdii)
        if _is_same_cluster(wrapper, other, config):
            if wrapper.is_plugin == plugin or not keep_other_kind:
                replaced.append(wrapper)
        elif other and other.ce.host == config.ce.host:
            notices.append(_shared_host_notice(wrapper, config))
    same_kind = [wrapper.path.name for wrapper in replaced if wrapper.is_plugin == plugin]
    taken = [wrapper.path.name for wrapper in present if wrapper.is_plugin == plugin]
    path = folder / (same_kind[0] if same_kind else wrappers.new_name(config, taken))
    try:
        with OpenDirectory(folder, create_mode=0o755) as directory:
            if not same_kind and path.name in directory.names():
                raise UsageError(f"{path} exists, and `glue-provider install` did not write it; move it away first")
            script = wrappers.script(config, plugin, bdii.gip_dir, replaced)
            is_current = directory.has(path.name, script, 0o755)
            if not is_current:
                # BDII runs every file in the directory, except those that end in ~.
                directory.write(path.name, script, 0o755, f"{path.name}~")
    except OSError as error:
        raise _cannot("write", path, error) from error
    needless = [wrapper for wrapper in replaced if wrapper.path != path]
    remove(needless)
    state_dir, prepared = config.state_dir or DEFAULT_STATE_DIR, None
    try:
        prepared = state_dir if _prepare_state_dir(bdii, config, state_dir) else None
    except OSError as error:
        notices.append(Notice(INCOMPLETE, f"cannot prepare the state directory {state_dir}: {error.strerror}"))
    notices += _obstacles(bdii, config, state_dir)
    return Installed(path, replaced, bool(needless) or not is_current, prepared, notices)


def remove(unwanted: Sequence[Wrapper]) -> None:
    for wrapper in unwanted:
        try:
            with OpenDirectory(wrapper.path.parent) as directory:
                directory.remove(wrapper.path.name)
        except OSError as error:
            raise _cannot("remove", wrapper.path, error) from error


def _cannot(action: str, path: Path, error: OSError) -> UsageError:
    remedy = "; run this command as root" if isinstance(error, PermissionError) else ""
    return UsageError(f"cannot {action} {path}: {error.strerror}{remedy}")


def _config_of(wrapper: Wrapper, bdii: Bdii) -> Optional[Config]:
    try:
        if wrapper.config is None:
            return Config.from_mapping({})
        return read_config_as(bdii.account_for(wrapper.path), wrapper.config)
    except GlueProviderError:
        return None


def _is_same_cluster(wrapper: Wrapper, its_config: Optional[Config], config: Config) -> bool:
    """It uses the same file, or one that has been moved, or one that asks the same scheduler for the same host."""
    if wrapper.uses(config.path):
        return True
    if its_config is None:
        return wrapper.config is not None and _is_gone(wrapper.config)
    if _whereabouts(its_config, wrapper.variables) != _whereabouts(config, wrappers.variables_for(config)):
        return False
    # Both look for commands in the same places, so `auto` finds the same scheduler for both.
    found = [backend.name for backend in backends.installed(config.batch._replace(system="auto"))]
    systems = {each.batch.system for each in (its_config, config)}
    return len(systems) == 1 or systems == {"auto", *found[:1]}


def _is_gone(path: Path) -> bool:
    try:
        path.stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError) and files_of(path) == [path]
    return False


def _whereabouts(config: Config, variables: Mapping[str, str]) -> tuple[object, ...]:
    batch = config.batch
    unrelated = ("PATH", STATE_DIR_HINT, EARLIER_STATE_DIRS)
    environment = {name: value for name, value in variables.items() if name not in unrelated}
    return config.ce.host, batch.cluster, batch.bin_dir, {**environment, **batch.env}


def _shared_host_notice(other: Wrapper, config: Config) -> Notice:
    return Notice(
        "same-ids",
        f"{other.path} also publishes a cluster as {config.ce.host}, so the two will have the same IDs",
        "give each cluster its own ce.host, or remove a wrapper with `glue-provider install --remove -c FILE`",
    )


def _obstacles(bdii: Bdii, config: Config, state_dir: Path) -> Iterator[Notice]:
    if bdii.can_be_user() and not bdii.user_may_write(state_dir):
        remedy = f"run `chown {bdii.user} {state_dir}`, or set state_dir"
        yield Notice(INCOMPLETE, f"BDII's user {bdii.user} cannot write {state_dir}", remedy)
    for path in filter(os.path.exists, paths_of(config.path) if config.path else []):
        if not bdii.user_may_read(path):
            remedy = "let that user read it and enter the directories above it"
            yield Notice(INCOMPLETE, f"BDII's user {bdii.user} cannot read {path}", remedy)
            break
    if not can_run_this_copy(bdii.account):
        message = f"BDII's user {bdii.user} cannot run this copy of glue-provider ({sys.executable})"
        yield Notice(INCOMPLETE, message, "install it where every user can run it, for example under /opt")


def _prepare_state_dir(bdii: Bdii, config: Config, path: Path) -> bool:
    """Give it to BDII's user, unless it contains other things than our state. Returns whether anything changed."""
    account = bdii.account
    if account is None or os.geteuid() != 0:
        return False
    is_new = not os.path.lexists(path)
    if config.path and path != DEFAULT_STATE_DIR and any(map(bdii.controls, paths_of(config.path))):
        # That account could name any directory, and so be given it.
        with acting_as(account):
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
        return is_new
    with OpenDirectory(path, create_mode=0o700) as directory:
        status = directory.status()
        only_ours = all(name.startswith(("state-", ".state-", "lost+found")) for name in directory.names())
        if status.st_uid == 0 and account.uid != 0 and not status.st_mode & 0o002 and only_ours:
            os.fchown(directory.descriptor, account.uid, account.gid)
            return True
    return is_new

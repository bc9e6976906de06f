"""The files of one configuration: the main file FILE, and the drop-in files FILE.d/*.yaml."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Optional

from glue_provider.common.errors import UsageError
from glue_provider.common.files import open_regular
from glue_provider.common.notices import Notice

MAX_BYTES = 1 << 20  # of all the files together
IF_MEANT_TO_BE_EMPTY = "if you want no settings there, write `batch: {}` in it"


class ConfigFile(NamedTuple):
    path: Path
    source: bytes


def drop_in_dir(main: Path) -> Path:
    return Path(f"{main}.d")


def is_drop_in_name(name: str) -> bool:
    """Editors and Ansible give their temporary files names such as .#vos.yaml."""
    return name.endswith(".yaml") and not name.startswith(".")


def main_file_of(path: Path) -> Path:
    """FILE for a file in FILE.d, and else the file itself. A directory such as clusters.d can contain main files."""
    folder = Path(os.path.abspath(path)).parent
    main = folder.with_suffix("") if folder.suffix == ".d" else None
    return main if main and (main.suffix in (".yaml", ".yml") or os.path.isfile(main)) else path


def drop_ins_of(main: Path) -> list[Path]:
    """In the order in which they apply. Raises UsageError."""
    folder = drop_in_dir(main)
    if not os.path.lexists(folder):
        return []
    with _reading(folder):
        _refuse_if_planted(folder, main)
        paths = [folder / name for name in sorted(os.listdir(folder)) if is_drop_in_name(name)]
        for path in paths:
            _refuse_if_planted(path, main)
    return paths


def files_of(main: Path) -> list[Path]:
    """As far as they can be listed. Reading them says what is wrong."""
    try:
        return [main, *drop_ins_of(main)]
    except UsageError:
        return [main]


def paths_of(main: Path) -> list[Path]:
    """Whoever can change one of these can change the configuration."""
    return [main, drop_in_dir(main), *files_of(main)[1:]]


def may_exist(main: Path) -> bool:
    """False only if it is certain that the configuration has no file."""
    try:
        return _is_there(main) or bool(drop_ins_of(main))
    except (OSError, UsageError):
        return True


def misnamed_drop_ins(main: Path) -> Iterator[Notice]:
    folder = drop_in_dir(main)
    lookalike = main.with_suffix(".d")
    if main.suffix == ".yaml" and os.path.isdir(lookalike) and not os.path.lexists(folder):
        yield Notice("drop-in-ignored", f"{lookalike} is not read", f"rename it to {folder.name}")
    with contextlib.suppress(OSError):
        for name in sorted(os.listdir(folder)):
            if name.lower().endswith((".yaml", ".yml")) and not name.startswith(".") and not is_drop_in_name(name):
                yield Notice("drop-in-ignored", f"{folder / name} is not read", "let its name end in .yaml")


def read_files(main: Path, may_be_pipe: bool = False, drop_ins_from: Optional[Path] = None) -> list[ConfigFile]:
    """The main file first. It may be missing if it has drop-ins. Raises UsageError."""
    drop_ins = drop_ins_of(drop_ins_from or main)
    if not may_exist(main):
        raise UsageError(f"cannot read the configuration {main}: No such file; `glue-provider init` writes one")
    is_left_out = drop_ins and not os.path.lexists(main)
    files = [ConfigFile(main, b"") if is_left_out else read_file(main, may_be_pipe)]
    for path in drop_ins:
        files.append(read_file(path))
        refuse_if_too_large(files)
    return files


def read_file(path: Path, may_be_pipe: bool = False) -> ConfigFile:
    """A pipe can be endless or never answer, so only a file that the admin names may be one. Raises UsageError."""
    with _reading(path), path.open("rb") if may_be_pipe else open_regular(path) as stream:
        file = ConfigFile(path, stream.read(MAX_BYTES + 1))
    refuse_if_too_large([file])
    return file


def refuse_if_too_large(files: Sequence[ConfigFile]) -> None:
    if sum(len(file.source) for file in files) > MAX_BYTES:
        raise UsageError(f"cannot read {files[-1].path}: with it, the configuration is over {MAX_BYTES >> 20} MB")


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot read the configuration {error.filename or path}: {error.strerror}") from error


def _is_there(path: Path) -> bool:
    """A broken link is there. Raises OSError if we may not look."""
    try:
        path.lstat()
    except FileNotFoundError:
        return False
    return True


def _refuse_if_planted(path: Path, main: Path) -> None:
    """In a directory such as /tmp, anyone could add drop-ins to another's file, and so choose the programs we run."""
    folder = path.parent.stat()
    if folder.st_mode & stat.S_ISVTX:
        trusted = {0, os.geteuid(), folder.st_uid, main.lstat().st_uid if _is_there(main) else 0}
        if path.lstat().st_uid not in trusted:
            cause = "another user has put it in a shared directory; remove it, or move the configuration"
            raise OSError(errno.EPERM, cause, str(path))

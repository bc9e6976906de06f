"""Checking a configuration, or a new version of one of its files, from the files alone."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Optional

from glue_provider.common.errors import UsageError
from glue_provider.common.notices import Notice
from glue_provider.config import files
from glue_provider.config.layers import Layer, conflicts_in, error_for

# Puppet validates vos.yaml20270112-4711-1x2y3z, beside the vos.yaml that it will replace.
_STAGED_BY_PUPPET = re.compile(r"(.+?)\d{8}-\d+-[0-9a-z]+")


class CheckedFiles(NamedTuple):
    files: list[Path]
    notices: list[Notice]


def destination_of(path: Path) -> Optional[Path]:
    """The file that a temporary file will replace, if its name shows that."""
    staged = _STAGED_BY_PUPPET.fullmatch(path.name)
    return path.with_name(staged[1]) if staged else None


def check_config(path: Path) -> CheckedFiles:
    """The whole configuration that this main file or drop-in belongs to. Raises UsageError."""
    main = files.main_file_of(path)
    if main != path and path.name not in [drop_in.name for drop_in in files.files_of(main)[1:]]:
        main = path  # it only lies among the drop-ins
    layers = [Layer(file) for file in files.read_files(main, may_be_pipe=True)]
    if conflict := next(conflicts_in(layers), None):
        may_be_temporary = len(layers) == 1 and not files.is_drop_in_name(path.name)
        hint = " (to check a temporary file together with the other files, add --as)" if may_be_temporary else ""
        raise UsageError(f"{error_for(conflict, layers)}{hint}")
    present = [layer for layer in layers if os.path.lexists(layer.file.path)]
    notices = [_empty_notice(layer.file.path) for layer in present if not layer.document.keys]
    return CheckedFiles([layer.file.path for layer in present], [*notices, *files.misnamed_drop_ins(main)])


def check_replacement(path: Path, destination: Path) -> CheckedFiles:
    """The configuration as it would be with this file at `destination`. Raises UsageError."""
    destination = Path(os.path.abspath(destination))
    main = files.main_file_of(destination)
    if main != destination and not files.is_drop_in_name(destination.name):
        raise UsageError(f"{destination} would not be read; its name must end in .yaml, and not start with a dot")
    new = Layer(files.read_file(path, may_be_pipe=True))
    present, mistakes = _read_each(main)
    if not new.document.keys and destination in present and present[destination].document.keys:
        raise UsageError(f"{path} is empty, but {destination} has settings; {files.IF_MEANT_TO_BE_EMPTY}")
    # If we refused a file for the mistake of another, two broken files could never be replaced.
    of_others = [mistake for file, mistake in mistakes.items() if file != destination]
    if not of_others:
        others = {file: layer for file, layer in present.items() if file != destination}
        before, without, after = (_in_order(main, each) for each in (present, others, {**others, destination: new}))
        files.refuse_if_too_large([layer.file for layer in after])
        for conflict in conflicts_in(after):
            if conflict not in conflicts_in(before) or conflict not in conflicts_in(without):
                raise error_for(conflict, after)
            of_others.append(error_for(conflict, after))
    return CheckedFiles([path], [Notice("mistake-in-other-file", str(mistake)) for mistake in of_others])


def _read_each(main: Path) -> tuple[dict[Path, Layer], dict[Path, UsageError]]:
    layers, mistakes = {}, {}
    for path in (*filter(os.path.lexists, [main]), *files.drop_ins_of(main)):
        try:
            layers[path] = Layer(files.read_file(path))
        except UsageError as error:
            mistakes[path] = error
    return layers, mistakes


def _in_order(main: Path, layers: Mapping[Path, Layer]) -> list[Layer]:
    return [layers[path] for path in sorted(layers, key=lambda path: (path != main, path.name))]


def _empty_notice(path: Path) -> Notice:
    message = f"{path} is empty, which is a mistake if it had settings in the last run"
    return Notice("file-empty", message, files.IF_MEANT_TO_BE_EMPTY)

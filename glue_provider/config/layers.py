"""Merging the files of a configuration, and finding the file and line of each mistake."""

import json
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

from glue_provider.common.errors import UsageError
from glue_provider.config.conflicts import Conflict, conflicts
from glue_provider.config.document import Document, Mistake
from glue_provider.config.files import ConfigFile
from glue_provider.config.merging import merged
from glue_provider.config.schema import JSON_SCHEMA


class Layer:
    """One file, which is valid by the JSON Schema. Raises UsageError."""

    def __init__(self, file: ConfigFile) -> None:
        self.file = file
        try:
            self.document = Document(file.source, json.loads(JSON_SCHEMA.read_bytes()))
            self.document.check()
        except Mistake as mistake:
            raise self.error(mistake) from mistake

    def error(self, mistake: Mistake) -> UsageError:
        return UsageError(f"{self.file.path}:{mistake}{_no_break_space_hint(self.file.source)}")


def merged_settings(layers: Sequence[Layer]) -> dict[str, Any]:
    """Only the result must be free of conflicts, since one file can name a VO of another. Raises UsageError."""
    if conflict := next(conflicts_in(layers), None):
        raise error_for(conflict, layers)
    return _merged(layers)


def conflicts_in(layers: Sequence[Layer]) -> Iterator[Conflict]:
    return conflicts(_merged(layers))


def error_for(conflict: Conflict, layers: Sequence[Layer]) -> UsageError:
    """The message has the line of the key. It also names the file that brought the conflict, if that is another."""
    while len(layers) > 1 and conflict in conflicts_in(layers[:-1]):
        layers = layers[:-1]
    with_key = next(layer for layer in reversed(layers) if layer.document.has(conflict.path))
    cause = "" if with_key is layers[-1] else f" (together with {layers[-1].file.path})"
    return with_key.error(with_key.document.mistake(conflict.path, conflict.problem + cause))


def _merged(layers: Sequence[Layer]) -> dict[str, Any]:
    return reduce(merged, (layer.document.data for layer in layers), {})


def _no_break_space_hint(source: bytes) -> str:
    for number, line in enumerate(source.splitlines(), start=1):
        if "\N{NO-BREAK SPACE}".encode() in line:
            return f" (line {number} has a no-break space; replace it with a normal space)"
    return ""

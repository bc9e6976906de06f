"""Which file of a configuration has which keys.

This is kept among the settings, so the state remembers it, and a later run can see that a file has lost its keys.
A configuration that is only a main file with settings needs no such note.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Optional

from glue_provider.config.settings import Config

_NOTE = "keys_by_file"  # the JSON Schema keeps it out of the files


def with_origins(config: Config, keys_by_file: Mapping[Path, list[str]]) -> Config:
    """Keys are written as `queues` and `queues.include`."""
    if config.data and len(keys_by_file) == 1:
        return config
    # Keys without values count only beside real settings.
    note = {os.path.abspath(path): keys if config.data else [] for path, keys in keys_by_file.items()}
    return config._replace(data={**config.data, _NOTE: note})


def without_origins(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key != _NOTE}


def empty_files(config: Config) -> list[Path]:
    return [Path(name) for name, keys in config.data.get(_NOTE, {}).items() if not keys]


def has_settings(config: Config, file: Path) -> bool:
    if _NOTE not in config.data:
        return config.path is not None and str(file) == os.path.abspath(config.path)
    return bool(config.data[_NOTE].get(str(file)))


def file_with(config: Config, key: str) -> Optional[Path]:
    """The file whose value of this key counts."""
    files = [Path(name) for name, keys in config.data.get(_NOTE, {}).items() if key in keys]
    return files[-1] if files else config.path

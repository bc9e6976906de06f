"""Finding, reading and checking the configuration file."""

import json
import os
from pathlib import Path
from typing import Any, Optional, Union

from glue_provider.common.errors import UsageError
from glue_provider.common.resources import SCHEMA_DIR
from glue_provider.config.settings import Config

DEFAULT_PATH = Path("/etc/glue-provider/config.yaml")
JSON_SCHEMA = SCHEMA_DIR / "config.schema.json"
MAX_BYTES = 1 << 20


def find_config(given: Union[str, Path, None]) -> Optional[Path]:
    named = given or os.environ.get("GLUE_PROVIDER_CONFIG")
    return Path(named) if named else default_config()


def default_config() -> Optional[Path]:
    try:
        DEFAULT_PATH.lstat()
    except FileNotFoundError:
        return None
    except OSError:
        pass  # it may exist, and reading it will say what is wrong; the defaults would publish a different site
    return DEFAULT_PATH


def load_config(given: Union[str, Path, None] = None) -> Config:
    path = find_config(given)
    if path is None:
        return Config.from_mapping({})
    try:
        with path.open("rb") as file:
            source = file.read(MAX_BYTES + 1)
    except OSError as error:
        remedy = "; `glue-provider init` writes one" if isinstance(error, FileNotFoundError) else ""
        raise UsageError(f"cannot read the configuration {path}: {error.strerror}{remedy}") from error
    if len(source) > MAX_BYTES:
        raise UsageError(f"{path} is over {MAX_BYTES >> 20} MB, which is too large for a configuration")
    return parse_config(source, path)


def parse_config(source: bytes, path: Path) -> Config:
    # A site without a file does not need to import the libraries for YAML and JSON Schema.
    from glue_provider.config.conflicts import conflicts
    from glue_provider.config.document import Document, Mistake

    try:
        document = Document(source, json.loads(JSON_SCHEMA.read_bytes()))
        document.check()
        if conflict := next(conflicts(document.data), None):
            raise document.mistake(conflict.path, conflict.problem)
    except Mistake as mistake:
        raise UsageError(f"{path}:{mistake}{_no_break_space_hint(source)}") from mistake
    return Config.from_mapping(_with_absolute_paths(document.data, path), path)


def _no_break_space_hint(source: bytes) -> str:
    for number, line in enumerate(source.splitlines(), start=1):
        if "\N{NO-BREAK SPACE}".encode() in line:
            return f" (line {number} has a no-break space; replace it with a normal space)"
    return ""


def _with_absolute_paths(data: dict[str, Any], path: Path) -> dict[str, Any]:
    """A relative path starts at the file's directory, since BDII can run us from anywhere."""
    for section, key in (
        (data, "state_dir"),
        (data.get("batch", {}), "bin_dir"),
        (data.get("plugin", {}), "static_dir"),
    ):
        if key in section:
            section[key] = os.path.abspath(path.parent / os.path.expanduser(section[key]))
    return data

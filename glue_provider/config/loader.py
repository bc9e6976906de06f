"""Finding and loading the configuration."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Optional, Union

from glue_provider.config.files import ConfigFile, may_exist, read_files
from glue_provider.config.origins import with_origins
from glue_provider.config.settings import Config

DEFAULT_PATH = Path("/etc/glue-provider/config.yaml")


def find_config(given: Union[str, Path, None]) -> Optional[Path]:
    named = given or os.environ.get("GLUE_PROVIDER_CONFIG")
    return Path(named) if named else default_config()


def default_config() -> Optional[Path]:
    """If it may exist, reading it will say what is wrong. The defaults would publish a different site."""
    return DEFAULT_PATH if may_exist(DEFAULT_PATH) else None


def load_config(given: Union[str, Path, None] = None, drop_ins_from: Optional[Path] = None) -> Config:
    """`drop_ins_from` is another main file, whose drop-ins are used in place of this one's."""
    path = find_config(given)
    if path is None:
        return Config.from_mapping({})
    main, *drop_ins = read_files(path, may_be_pipe=True, drop_ins_from=drop_ins_from)
    return parse_config(main.source, path, drop_ins)


def parse_config(source: bytes, path: Path, drop_ins: Sequence[ConfigFile] = ()) -> Config:
    # A site without a file does not need to import the libraries for YAML and JSON Schema.
    from glue_provider.config.layers import Layer, merged_settings

    layers = [Layer(file) for file in (ConfigFile(path, source), *drop_ins)]
    config = Config.from_mapping(_with_absolute_paths(merged_settings(layers), path), path)
    return with_origins(config, {layer.file.path: layer.document.keys for layer in layers})


def _with_absolute_paths(data: dict[str, Any], path: Path) -> dict[str, Any]:
    """A relative path starts at the main file's directory, since BDII can run us from anywhere."""
    ce = data.get("ce", {})
    for section, key in (
        *((gateway, "config") for gateway in (ce if isinstance(ce, list) else [ce])),
        (data, "state_dir"),
        (data.get("batch", {}), "bin_dir"),
        (data.get("plugin", {}), "static_dir"),
    ):
        if key in section:
            section[key] = os.path.abspath(path.parent / os.path.expanduser(section[key]))
    return data

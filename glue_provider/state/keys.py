"""Which stored state belongs to a configuration."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Optional

from glue_provider.config import Config

ANY = "*"  # as a part of a key that is searched for


class StateKey(NamedTuple):
    """Whose state it is. Each part is a `digest`, and together they make the file's name."""

    config_file: str = ANY  # its path
    cluster: str = ANY  # the settings that decide which cluster answers
    publisher: str = ANY  # the gateway under whose name the entries went out

    @property
    def file_name(self) -> str:
        return f"state-{self.config_file}-{self.cluster}-{self.publisher}.json"


def state_key(config: Config, is_replay: bool, scheduler_variables: Mapping[str, str]) -> StateKey:
    """A replay never shares a state with the live cluster.

    `scheduler_variables`, such as SLURM_CONF, can point one configuration at different clusters.
    """
    batch = config.batch
    variables = {**scheduler_variables, **batch.env}
    is_plugin = bool(config.queues.static)
    return StateKey(
        config_file=config_file_digest(config.path, is_replay),
        cluster=digest("replay") if is_replay else digest(batch.cluster, batch.bin_dir, variables),
        publisher=digest(config.ce.host, is_plugin),
    )


def config_file_digest(path: Optional[Path], is_replay: bool) -> str:
    return digest(os.path.abspath(path) if path else None, is_replay)


def digest(*facts: object) -> str:
    """Different for each user, since users do not share states."""
    return hashlib.sha256(json.dumps([os.geteuid(), *facts], sort_keys=True).encode()).hexdigest()[:10]

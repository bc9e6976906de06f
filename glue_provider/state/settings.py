"""The configuration as the state keeps it, for a run whose file has been edited or has a mistake."""

from typing import Any

from glue_provider.common.text import checksum
from glue_provider.config import Config
from glue_provider.state.contents import StoredState

_DIGEST = "digest:"


def settings_of(config: Config) -> dict[str, Any]:
    """They name each gateway's host, so the outage output needs no DNS.

    That output runs no command either, so a probe's arguments and the values of batch.env, which can be passwords,
    are left out.
    """
    settings = dict(config.data)
    given = config.data.get("ce") or {}
    gateways = []
    for keys, ce in zip(given if isinstance(given, list) else [given], config.gateways):
        gateways.append({**{key: value for key, value in keys.items() if key != "probe"}, "host": ce.host})
    settings["ce"] = gateways if isinstance(given, list) else gateways[0]
    if config.batch.env:
        digests = {name: _digest_of(value) for name, value in config.batch.env.items()}
        settings["batch"] = {**settings["batch"], "env": digests}
    return settings


def config_of(state: StoredState, present: Config) -> Config:
    """The configuration of the run that left this state.

    A state without settings was found by the fingerprint of the present ones.
    """
    if state.settings in (None, settings_of(present)):
        return present
    return Config.from_mapping(state.settings or {})


def _digest_of(value: str) -> str:
    """It shows that a value has changed. A configuration that was made from a state has only digests."""
    return value if value.startswith(_DIGEST) else _DIGEST + checksum(value)

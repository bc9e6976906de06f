"""The gateways in a recording. It has what we made of them, and none of their files."""

from pathlib import Path

from glue_provider.common.errors import UsageError
from glue_provider.common.files import OpenDirectory, read_regular
from glue_provider.model import Gateway, GatewayJob
from glue_provider.state.codec import decode, encode

_FILE = "gateways.json"
_MAX_BYTES = 64 << 20
_GROUP_ATTRIBUTES = ("accountinggroup", "acctgroup")


def write_gateways(directory: OpenDirectory, gateways: tuple[Gateway, ...]) -> None:
    if gateways:
        with directory.create(_FILE, 0o600) as file:
            file.write(encode([gateway.with_jobs(_in_outline) for gateway in gateways]) + b"\n")


def read_recorded_gateways(folder: Path) -> tuple[Gateway, ...]:
    try:
        return decode(tuple[Gateway, ...], read_regular(folder / _FILE, _MAX_BYTES))
    except (FileNotFoundError, NotADirectoryError):
        return ()
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise UsageError(f"{folder / _FILE} is damaged ({error!r}); record it again") from error


def _in_outline(job: GatewayJob) -> GatewayJob:
    """A route can put a secret into any attribute. The recording already says which slots the job matches."""
    return job._replace(ad={name: text if name in _GROUP_ATTRIBUTES else "true" for name, text in job.ad.items()})

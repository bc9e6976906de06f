"""The gateways that we can read on their own host."""

from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import NamedTuple, Optional

from glue_provider.common.errors import SchedulerError
from glue_provider.common.notices import Notice
from glue_provider.config import Ce, Config
from glue_provider.config.completion import facts_of
from glue_provider.config.settings import READ_GATEWAYS
from glue_provider.gateways.base import JOBS_UNKNOWN, GatewayCommands, NotOnThisHost, ReadGateway
from glue_provider.gateways.map_files import MapFiles
from glue_provider.model import Gateway
from glue_provider.runner.deadline import Deadline


class GatewayReading(NamedTuple):
    gateways: tuple[Gateway, ...] = ()
    notices: tuple[Notice, ...] = ()


def read_gateways(config: Config, earlier: Sequence[Gateway], deadline: Deadline) -> GatewayReading:
    """Those that are on this machine. `earlier` are those of the last good run. Raises SchedulerError."""
    gateways: list[Gateway] = []
    notices: list[Notice] = []
    for ce in config.gateways:
        if ce.gateway not in READ_GATEWAYS or not ce.read:
            continue
        last = facts_of(ce, earlier)
        is_needed = bool(ce.config or last)
        try:
            gateway = deadline.run(
                f"reading the gateway {ce.host}", partial(_read, ce, last, config, deadline, notices)
            )
            if last and last.backlog is not None and gateway.backlog is None:
                raise SchedulerError(str(next(each for each in reversed(notices) if each.code == JOBS_UNKNOWN)))
            gateways.append(gateway)
        except NotOnThisHost as absence:
            if is_needed:
                raise SchedulerError(f"{absence}; if the gateway has left this machine, set ce.read to false") from None
            if "host" not in ce.keys:
                notices.append(_only_configuration(absence, "if the gateway is on another machine, set ce.host"))
        except SchedulerError as failure:
            if is_needed or not config.vos:  # without VOs, the configuration alone describes no site
                raise
            notices.append(_only_configuration(failure, "let this user read it, or set ce.read to false"))
    return GatewayReading(tuple(gateways), tuple(notices))


def _read(ce: Ce, last: Optional[Gateway], config: Config, deadline: Deadline, notices: list[Notice]) -> Gateway:
    reader: ReadGateway = import_module(f"{__name__}.{ce.gateway.replace('-', '_')}.reader").read
    map_files = MapFiles(last.map_files if last else ())
    with GatewayCommands(config.batch, deadline, map_files) as commands:
        gateway = reader(ce, config, commands, notices)
    return gateway._replace(names_itself="host" not in ce.keys, map_files=tuple(sorted(map_files.read)))


def _only_configuration(cause: Exception, remedy: str) -> Notice:
    return Notice("gateway-not-read", f"{cause}, so only our configuration describes the gateway", remedy)

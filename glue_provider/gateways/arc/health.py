"""Whether ARC can take jobs, by the signs that ARC itself uses."""

import contextlib
import os
from pathlib import Path
from typing import Optional

from glue_provider.common.errors import SchedulerError
from glue_provider.gateways.arc.conf import ArcConf
from glue_provider.gateways.base import GatewayCommands
from glue_provider.site.health import NOT_PROBED, Health

_MISSED_WAKEUPS = 10
_SOCKET_TABLES = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))
_LISTENING = "0A"


def health_of(conf: ArcConf, port: Optional[int], published: Optional[Health], commands: GatewayCommands) -> Health:
    """`published` is from ARC's document, which stays as it was when ARC stops."""
    try:
        heartbeat = Path(conf.get("controldir", "arex"), "gm-heartbeat").stat().st_mtime
    except OSError:  # it has never run, or we may not look
        return published or NOT_PROBED
    if commands.now - heartbeat > _MISSED_WAKEUPS * max(conf.number("wakeupperiod", "arex") or 0, 60):
        return Health("critical", "A-REX has stopped")
    if port and _SOCKET_TABLES[0].exists() and port not in _listening_ports():
        return Health("critical", f"nothing listens on port {port}")
    if _has_expired(conf.get("x509_host_cert", "common"), commands):
        return Health("critical", "the host certificate has expired")
    return published or Health("ok")


def _listening_ports() -> set[int]:
    ports = set()
    for table in _SOCKET_TABLES:
        with contextlib.suppress(OSError):
            rows = (line.split() for line in table.read_text().splitlines())
            ports |= {int(row[1].partition(":")[2], 16) for row in rows if row[3] == _LISTENING}
    return ports


def _has_expired(certificate: str, commands: GatewayCommands) -> bool:
    if not os.access(certificate, os.R_OK):
        return False
    output = commands.start("openssl", "x509", "-noout", "-checkend", "0", "-in", certificate)
    try:
        return b"will expire" in b"".join(output.chunks())
    except SchedulerError:
        return False

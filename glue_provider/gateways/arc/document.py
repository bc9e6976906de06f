"""ARC's information document. It is some minutes old, and by default only root can read it."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple, Optional
from xml.etree import ElementTree

from glue_provider.common.files import read_regular
from glue_provider.site.health import Health

_MAX_BYTES = 256 << 20
_TAKES_JOBS = ("org.nordugrid.arcrest", "org.ogf.glue.emies.activitycreation", "org.nordugrid.gridftpjob")
_BEST_FIRST = ("ok", "warning", "critical")


class ArcDocument(NamedTuple):
    health: Optional[Health] = None  # of the best endpoint that takes jobs
    waiting: Optional[Counter[tuple[str, str]]] = None  # by queue and VO
    in_scheduler: int = 0
    software: tuple[str, ...] = ()


def read_document(control: Path) -> ArcDocument:
    """An empty one if we cannot read it."""
    try:
        root = ElementTree.fromstring(read_regular(control / "info.xml", _MAX_BYTES))
    except (OSError, ElementTree.ParseError):
        return ArcDocument()
    applications = (
        "-".join(filter(None, (_text(each, "AppName"), _text(each, "AppVersion"))))
        for each in root.iterfind(".//{*}ApplicationEnvironment")
    )
    in_scheduler = sum(
        _number(service, name)
        for service in root.iterfind(".//{*}ComputingService")
        for name in ("RunningJobs", "WaitingJobs", "SuspendedJobs")
    )
    return ArcDocument(_health(root), _waiting(root), in_scheduler, tuple(sorted(applications)))


def _health(root: ElementTree.Element) -> Optional[Health]:
    healths = [
        Health(_text(endpoint, "HealthState"), _text(endpoint, "HealthStateInfo")[:200] or None)
        for endpoint in root.iterfind(".//{*}ComputingEndpoint")
        if _text(endpoint, "InterfaceName") in _TAKES_JOBS and _text(endpoint, "HealthState") in _BEST_FIRST
    ]
    return min(healths, key=lambda health: _BEST_FIRST.index(health.state), default=None)


def _waiting(root: ElementTree.Element) -> Counter[tuple[str, str]]:
    """A queue has a share for all its jobs, and one named QUEUE_VO for each VO."""
    waiting: Counter[tuple[str, str]] = Counter()
    for share in root.iterfind(".//{*}ComputingShare"):
        queue, name, jobs = _text(share, "MappingQueue"), _text(share, "Name"), _number(share, "PreLRMSWaitingJobs")
        if name == queue:
            waiting[queue, ""] += jobs
        else:
            waiting[queue, name.removeprefix(f"{queue}_")] += jobs
            waiting[queue, ""] -= jobs
    return +waiting


def _text(element: ElementTree.Element, child: str) -> str:
    return element.findtext(f"{{*}}{child}", "").strip()


def _number(element: ElementTree.Element, child: str) -> int:
    text = _text(element, child)
    return int(text) if text.isdecimal() and len(text) < 10 else 0

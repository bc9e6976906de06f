"""Which member of the LSF family this is (`lsid`), and the settings of lsb.params (`bparams -l`)."""

import re
from collections.abc import Mapping
from typing import NamedTuple, Optional

from glue_provider.runner import Output

# A job that starts within this time counts as starting now.
SOON_SECONDS = 60

PENDING_LIMITS = ("MAX_PEND_JOBS", "MAX_PEND_SLOTS")
DEFAULT_PROJECT = "DEFAULT_PROJECT"
READ = frozenset(
    {"ABS_RUNLIMIT", "JOB_ACCEPT_INTERVAL", "MBD_SLEEP_TIME", "RESOURCE_RESERVE_PER_SLOT", "RESOURCE_RESERVE_PER_TASK"}
)
#     MBD_SLEEP_TIME = 10 (seconds)
_PARAMETER = re.compile(r"^[ \t]*([A-Z][A-Z0-9_]+) *= *(\S*)", re.MULTILINE)
# IBM Spectrum LSF Standard 10.1.0.14, Jan 1 2024
# Platform LSF 7 Update 5, Mar 9 2009
# volclava project 2.2, Dec 26 2026
_BANNER = re.compile(r"(LSF|volclava|lava)[^,\n]*? (\d+(?:\.\d+)*)(?![\d-])", re.IGNORECASE)


class LsfProduct(NamedTuple):
    """One that is neither IBM's nor volclava is OpenLava, from which volclava descends."""

    version: str
    is_ibm: bool
    is_volclava: bool

    @property
    def major_version(self) -> int:
        return int(self.version.partition(".")[0])

    @property
    def counts_pending_slots_as_jobs(self) -> bool:
        """Before version 10, MAX_PEND_JOBS was a number of slots."""
        return self.is_ibm and self.major_version < 10


def read_product(output: Output) -> LsfProduct:
    """The first version counts, since a second line can hold that of a suite."""
    text = output.text()
    banner = _BANNER.search(text)
    if not banner or "My cluster name is" not in text:
        raise ValueError("it does not name a version and a cluster")
    name = banner[1].lower()
    return LsfProduct(banner[2], is_ibm=name == "lsf", is_volclava=name == "volclava")


class LsfParameters(NamedTuple):
    values: Mapping[str, str] = {}

    def is_on(self, name: str) -> Optional[bool]:
        """None if it is not shown."""
        return self.values[name].upper() in ("Y", "YES", "TRUE") if name in self.values else None

    @property
    def cycle(self) -> int:
        """The seconds between two scheduling cycles."""
        seconds = self.values.get("MBD_SLEEP_TIME", "")
        return int(seconds) if seconds.isdecimal() else SOON_SECONDS

    @property
    def accept_interval(self) -> int:
        """The seconds that a host waits between two new jobs. JOB_ACCEPT_INTERVAL counts scheduling rounds."""
        rounds, seconds = (self.values.get(name, "") for name in ("JOB_ACCEPT_INTERVAL", "MBD_SLEEP_TIME"))
        return int(rounds) * int(seconds) if rounds.isdecimal() and seconds.isdecimal() else 0


def read_parameters(output: Output) -> LsfParameters:
    values = dict(_PARAMETER.findall(output.text()))
    if not values:
        raise ValueError("it shows no parameter")
    return LsfParameters(values)

"""Which PBS this is."""

import re
from typing import NamedTuple

from glue_provider.backends.pbs.commands.records import PbsRecord

_FIRST_RELEASE_THAT_ESCAPES = 18


class PbsProduct(NamedTuple):
    is_torque: bool  # otherwise OpenPBS or PBS Pro
    version: str  # such as 23.06.06, 2022.1.7 or PBSPro_9.1.0

    @property
    def name(self) -> str:
        return "torque" if self.is_torque else "pbs"

    @property
    def escapes_newlines(self) -> bool:
        """Whether `qstat` can list jobs so that no user's text starts a line."""
        release = re.search(r"[0-9]{1,9}", self.version)
        return not self.is_torque and release is not None and int(release[0]) >= _FIRST_RELEASE_THAT_ESCAPES


def product_of(server: PbsRecord) -> PbsProduct:
    return PbsProduct(is_torque="Begun" not in server["state_count"], version=server.get("pbs_version", ""))

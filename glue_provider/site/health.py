"""How a gateway is doing, according to its probe or to itself."""

from typing import NamedTuple, Optional


class Health(NamedTuple):
    state: str = "unknown"  # or ok, warning or critical
    remark: Optional[str] = None


NOT_PROBED = Health()

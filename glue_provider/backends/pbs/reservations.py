"""`pbs_rstat -f`."""

import re
from collections.abc import Iterator

from glue_provider.backends.pbs import listing
from glue_provider.model import Reservation
from glue_provider.runner import Output

_HEADING = "Resv ID: "
_USED = (
    "reserve_state", "reserve_start", "reserve_end", "queue", "resv_nodes", "Reserve_Owner", "Authorized_Users",
    "Authorized_Groups", "Resource_List.ncpus",
)  # fmt: skip


def read_reservations(output: Output) -> dict[str, Reservation]:
    """By the name of the queue that each one has. Nodes are vnodes."""
    reservations = {}
    for record in listing.records(output, _HEADING, required="reserve_state"):
        name = record.name.partition(".")[0]
        owners = record.names("Authorized_Users") + record.names("Authorized_Groups") or record.names("Reserve_Owner")
        cpus = record.get("Resource_List.ncpus", "")
        reservations[record.get("queue", name)] = Reservation(
            name=name,
            active=record["reserve_state"] == "RESV_RUNNING",
            start=listing.timestamp(record.get("reserve_start", "")),
            end=listing.timestamp(record.get("reserve_end", "")),
            nodes=tuple(re.findall(r"[(+]([^:()+]+):", record.get("resv_nodes", ""))),
            owners=tuple(owner.partition("@")[0] for owner in owners),
            cpus=int(cpus) if cpus.isdigit() else None,
        )
    return reservations


def redact(output: Output) -> Iterator[str]:
    """Only what we read: a reservation has its owner's variables too."""
    for record in listing.records(output, _HEADING, required="reserve_state"):
        lines = (f"{key} = {record[key]}\n" for key in _USED if key in record)
        yield "".join([f"{_HEADING}{record.name}\n", *lines, "\n"])

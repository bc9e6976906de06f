"""`scontrol show reservation`."""

import re
from typing import NamedTuple, Optional

from glue_provider import nodesets
from glue_provider.backends.slurm import scontrol
from glue_provider.backends.units import count
from glue_provider.model import Reservation
from glue_provider.runner import Output


class Reservations(NamedTuple):
    listed: Optional[tuple[Reservation, ...]]
    held_cores: dict[str, Optional[int]]  # by node, now; None for the whole node


def read_reservations(output: Output) -> Reservations:
    listed = []
    held: dict[str, Optional[int]] = {}
    for record in scontrol.records(output, "ReservationName=", "No reservations"):
        record = record.partition(" Comment=")[0]
        fields = scontrol.fields(record)
        nodes = [] if fields["Nodes"] in scontrol.NOTHING else nodesets.expand(fields["Nodes"])
        owners = [name for key in ("Users", "Groups", "Accounts") for name in scontrol.names(fields.get(key, ""))]
        cpus = scontrol.tres(fields.get("TRES", "")).get("cpu")
        reservation = Reservation(
            name=fields["ReservationName"],
            active=fields["State"] == "ACTIVE",
            start=scontrol.timestamp(fields["StartTime"]),
            end=scontrol.timestamp(fields["EndTime"]),
            nodes=tuple(nodes),
            owners=tuple(owners),
            cpus=int(cpus) if cpus and cpus.isdigit() else None,
        )
        listed.append(reservation)
        if reservation.active:
            parts = dict(re.findall(r"NodeName=(\S+) CoreIDs=(\d[\d,-]*)", record))
            for node in nodes:
                so_far = held.get(node, 0)
                held[node] = so_far + _size(parts[node]) if node in parts and so_far is not None else None
    return Reservations(tuple(listed), held)


def _size(core_ids: str) -> int:
    spans = (span.split("-") for span in core_ids.split(","))
    return sum(count(span[-1]) - count(span[0]) + 1 for span in spans)

"""`scontrol show reservation`."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple, Optional

from glue_provider.backends.shared.odd_rows import read_each
from glue_provider.backends.shared.units import count
from glue_provider.backends.slurm.commands import scontrol
from glue_provider.common import nodesets
from glue_provider.common.notices import Notice
from glue_provider.model import Reservation
from glue_provider.runner import Output

# NodeName=wn1 CoreIDs=0-3,8
_RESERVED_CORES = re.compile(r"NodeName=(\S+) CoreIDs=(\d[\d,-]*)")


class Attracted(NamedTuple):
    """Whose jobs a reservation takes without their asking for it."""

    users: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    accounts: tuple[str, ...] = ()


class ReservedPart(NamedTuple):
    """What one reservation keeps of one node."""

    name: str
    start: float
    end: float
    is_active: bool
    cores: Optional[int]  # None: the whole node
    attracted: Attracted
    is_flexible: bool  # its jobs can also use other nodes


class SlurmReservations(NamedTuple):
    listed: Optional[tuple[Reservation, ...]]  # None: not known
    holds: Mapping[str, tuple[ReservedPart, ...]]  # by node
    is_complete: bool
    licences: tuple[str, ...] = ()  # the list of each reservation that has some


NOT_KNOWN = SlurmReservations(None, {}, is_complete=False)


def read_reservations(output: Output, now: float, notices: list[Notice]) -> SlurmReservations:
    records = list(scontrol.records(output, "ReservationName=", "No reservations"))
    found = read_each(output, records, lambda text: _reservation(text, now), notices, "reservation")
    holds: dict[str, tuple[ReservedPart, ...]] = {}
    for _, by_node in found:
        for node, hold in by_node.items():
            holds[node] = (*holds.get(node, ()), hold)
    listed = tuple(reservation for reservation, _ in found)
    licences = (_fields(record).get("Licenses", "") for record in records)
    return SlurmReservations(listed, holds, len(found) == len(records), tuple(filter(scontrol.names, licences)))


def _fields(record: str) -> scontrol.Fields:
    return scontrol.fields(record.partition(" Comment=")[0])


def _reservation(record: str, now: float) -> tuple[Reservation, dict[str, ReservedPart]]:
    record = record.partition(" Comment=")[0]
    fields = scontrol.fields(record)
    nodes = [] if fields["Nodes"] in scontrol.NOTHING else nodesets.expand(fields["Nodes"])
    flags = scontrol.names(fields.get("Flags", ""))
    people = Attracted(*(tuple(scontrol.names(fields.get(key, ""))) for key in ("Users", "Groups", "Accounts")))
    cpus = scontrol.pairs(fields.get("TRES", "")).get("cpu", "")
    reservation = Reservation(
        name=fields["ReservationName"],
        active=fields["State"] == "ACTIVE",
        start=scontrol.timestamp(fields["StartTime"]),
        end=scontrol.timestamp(fields["EndTime"]),
        nodes=tuple(nodes),
        owners=(*people.users, *people.groups, *people.accounts),
        cpus=int(cpus) if cpus.isdigit() else None,
        is_maintenance="MAINT" in flags,
    )
    start, end = reservation.start or now, reservation.end or math.inf
    if reservation.active:  # whatever our clock says
        start, end = min(start, now), max(end, now + 1)
    elif end <= now:
        return reservation, {}
    attracts = reservation.active and "MAGNETIC" in flags and _is_plain_list(people, fields)
    attracted, is_flexible = people if attracts else Attracted(), "FLEX" in flags or "ANY_NODES" in flags
    hold = ReservedPart(reservation.name, start, end, reservation.active, None, attracted, is_flexible)
    cores = {node: nodesets.range_size(ids) for node, ids in _RESERVED_CORES.findall(record)}
    # 22.05 can leave the list of cores out. No node then has more of them than all the nodes together.
    if "NodeName" not in fields:
        hold = hold._replace(cores=count(fields.get("CoreCnt", "0")) or None)
    return reservation, {node: hold._replace(cores=cores[node]) if node in cores else hold for node in nodes}


def _is_plain_list(people: Attracted, fields: scontrol.Fields) -> bool:
    """Slurm can also exclude people (-name), and demand both a user and an account, a QOS or a partition."""
    lists = [names for names in people if names]
    has_conditions = any(scontrol.names(fields.get(key, "")) for key in ("QOS", "AllowedPartitions"))
    return len(lists) == 1 and not has_conditions and not any(name.startswith("-") for name in lists[0])

"""`bhosts`, `lshosts` and `lsload`, joined by name. Slots are not CPUs: a host can have more of either."""

import math
from collections.abc import Mapping
from typing import NamedTuple, Optional

from glue_provider.backends.lsf.commands import loads, tables
from glue_provider.backends.lsf.commands.loads import NO_VALUES, Values
from glue_provider.backends.lsf.settings import LsfProduct
from glue_provider.backends.shared.units import count, load_average, megabytes
from glue_provider.common.notices import Notice
from glue_provider.model import Capacity, Hardware, Load, Node, NodeState
from glue_provider.runner import Output

FIXED_VALUES = frozenset({"hname", "type", "model", "server", "cpuf", "ncpus", "maxmem", "maxswp"})  # of `lshosts`

_WORKING = frozenset({"ok", "closed_Full", "closed_Excl", "closed_Busy", "closed_cu_excl"})
_DOWN = frozenset({"unavail", "unreach", "closed_LIM", "unlicensed"})
_ARCHITECTURES = {"X86_64": "x86_64", "LINUX_ARM64": "aarch64", "AARCH64": "aarch64", "LINUXPPC64LE": "ppc64le"}


class BatchHost(NamedTuple):
    """A row of `bhosts`."""

    status: str
    slots: Optional[int]  # None: no limit
    slots_per_user: Optional[int]
    taken: int  # running, suspended and reserved slots
    reserved: int  # for waiting jobs
    suspended_by_system: int
    started: int  # running and suspended slots


class StaticHost(NamedTuple):
    """A row of `lshosts`."""

    hardware: Hardware = Hardware()
    resources: frozenset[str] = frozenset()  # with a `!` where only jobs that ask for it may run here
    values: Values = NO_VALUES  # by their names in select[]

    @property
    def cpu_factor(self) -> Optional[float]:
        return loads.number(self.values.get("cpuf")) or None


class MeasuredHost(NamedTuple):
    """A row of `lsload`."""

    status: str = ""
    load: Load = Load()
    free_memory: Optional[int] = None
    values: Values = NO_VALUES


class LsfHost(NamedTuple):
    name: str
    batch: BatchHost
    static: StaticHost
    measured: MeasuredHost
    processors: int  # what JL/P multiplies

    @property
    def cpus(self) -> int:
        return self.static.hardware.logical_cpus or 0

    @property
    def slots(self) -> int:
        return self.cpus if self.batch.slots is None else self.batch.slots

    @property
    def status(self) -> str:
        """bhosts goes on saying `ok` of a host that `lsadmin limlock` has locked."""
        if self.batch.status == "ok" and "lock" in self.measured.status:
            return self.measured.status
        return self.batch.status

    @property
    def is_node(self) -> bool:
        """Not if it has MXJ 0, as a master often has, and its last job has ended."""
        return self.batch.slots != 0 or bool(self.batch.taken)

    @property
    def is_working(self) -> bool:
        return self.status in _WORKING

    @property
    def unused_slots(self) -> int:
        return max(self.slots - self.batch.taken, 0) if self.status == "ok" else 0

    def slots_with(self, reserved: int) -> int:
        """The slots for a job that may also use that many of the reserved ones."""
        if not reserved or self.batch.status not in ("ok", "closed_Full") or "lock" in self.measured.status:
            return self.unused_slots
        # Jobs that already backfill can share their slots with the reservation.
        return max(min(self.unused_slots + reserved, self.slots - self.batch.started), self.unused_slots)

    def slots_for(self, slots_per_cpu: float) -> int:
        """What a JL/P allows here."""
        return math.ceil(round(slots_per_cpu * self.processors, 6))


def read_batch_hosts(output: Output, notices: list[Notice]) -> dict[str, BatchHost]:
    hosts = tables.read_rows(output, ["HOST_NAME", "STATUS", "MAX", "NJOBS", "RSV"], _batch_host, notices)
    hosts.pop("lost_and_found", None)
    return hosts


def _batch_host(row: tables.Row) -> BatchHost:
    return BatchHost(
        status=row["STATUS"],
        slots=tables.slot_limit(row["MAX"]),
        slots_per_user=tables.slot_limit(row.get("JL/U", "-")),
        taken=count(row["NJOBS"]),
        reserved=count(row["RSV"].split()[0]),
        suspended_by_system=count(row.get("SSUSP", "0")),
        started=sum(count(row.get(column, "0")) for column in ("RUN", "SSUSP", "USUSP")),
    )


def read_static_hosts(output: Output, notices: list[Notice]) -> dict[str, StaticHost]:
    columns = ["HOST_NAME", "type", "ncpus", "maxmem", "maxswp", "server"]
    return tables.read_rows(output, columns, _static_host, notices)


def _static_host(row: tables.Row) -> StaticHost:
    memory, swap = _size(row["maxmem"]), _size(row["maxswp"]) or 0
    hardware = Hardware(
        logical_cpus=None if row["ncpus"] == "-" else count(row["ncpus"]),
        memory=memory,
        virtual_memory=memory + swap if memory else None,
        architecture=_ARCHITECTURES.get(row["type"].upper()),
        os_family="linux" if "LINUX" in row["type"].upper() else None,
    )
    values: dict[str, loads.Value] = {"hname": row["HOST_NAME"], "type": row["type"]}
    values["server"] = 0 if row["server"] == "No" else 1
    if "model" in row:
        values["model"] = row["model"]
    for name in ("cpuf", "ncpus", "maxmem"):
        if row.get(name, "-") != "-":
            values[name] = loads.figure(row[name])
    if memory:
        values["maxswp"] = swap
    return StaticHost(hardware, frozenset(row.get("RESOURCES", "").strip("()").split()), values)


def read_measured_hosts(output: Output, notices: list[Notice]) -> dict[str, MeasuredHost]:
    columns = ["HOST_NAME", "status", "r1m", "r15m", "mem"]
    return tables.read_rows(output, columns, _measured_host, notices, _status_only)


def _measured_host(row: tables.Row) -> MeasuredHost:
    """Where wide figures run together, the row has too few cells, and so no `mem`."""
    if "unavail" in row["status"] or (row["status"] == "unlicensed" and len(row) == 2):
        return _status_only(row)
    cells = {name: cell.split()[0] for name, cell in row.items() if name != "HOST_NAME"}
    return MeasuredHost(
        status=row["status"],
        load=Load(load_average(row["r1m"]), None, load_average(row["r15m"])),
        free_memory=_size(cells["mem"]),
        values={name: loads.least_figure(cell) for name, cell in cells.items() if cell != "-"},
    )


def _status_only(row: tables.Row) -> MeasuredHost:
    return MeasuredHost(row.get("status", ""))


def _size(text: str) -> Optional[int]:
    return None if text == "-" else megabytes(text)


def join(
    batch: Mapping[str, BatchHost],
    static: Mapping[str, StaticHost],
    measured: Mapping[str, MeasuredHost],
    product: LsfProduct,
) -> dict[str, LsfHost]:
    hosts = {}
    for name, row in batch.items():
        described = static.get(name, StaticHost())
        processors = described.hardware.logical_cpus or 1
        if row.slots and not product.is_ibm:  # OpenLava takes a host's MXJ for its number of processors
            processors = row.slots
        hosts[name] = LsfHost(name, row, described, measured.get(name, MeasuredHost()), processors)
    return hosts


def node_of(host: LsfHost, booked_slots: int) -> Node:
    """`booked_slots` are the idle slots of active reservations."""
    state = NodeState.UP if host.is_working else NodeState.OFFLINE
    if host.status in _DOWN:
        state = NodeState.DOWN
    unavailable = host.batch.taken + booked_slots
    free_slots = max(host.unused_slots - booked_slots, 0)
    free_cpus = max(min(free_slots, host.cpus - unavailable), 0)
    used = max(host.batch.taken - host.batch.reserved, 0)
    return Node(
        name=host.name,
        state=state,
        capacity=Capacity(host.cpus, free_cpus, host.slots, free_slots),
        hardware=host.static.hardware,
        used_cpus=used,
        reserved_cpus=max(min(unavailable, host.cpus) - used, 0) if state.in_service else 0,
        load=host.measured.load,
        free_memory=host.measured.free_memory,
        properties=frozenset(name.lstrip("!") for name in host.static.resources),
        reason="" if state.in_service else host.status,
    )

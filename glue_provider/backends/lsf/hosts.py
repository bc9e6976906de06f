"""`bhosts`, `lshosts` and `lsload`, joined by name. Slots are not CPUs: a host can have more of either."""

from typing import NamedTuple, Optional

from glue_provider.backends.lsf import tables
from glue_provider.backends.units import count, load_average, megabytes
from glue_provider.model import Capacity, Hardware, Limit, Load, Node, NodeState
from glue_provider.runner import Output

_WORKING = frozenset({"ok", "closed_Full", "closed_Excl", "closed_Busy", "closed_cu_excl"})
_DOWN = frozenset({"unavail", "unreach", "closed_LIM", "unlicensed"})
_ARCHITECTURES = {"X86_64": "x86_64", "LINUX_ARM64": "aarch64", "AARCH64": "aarch64", "LINUXPPC64LE": "ppc64le"}


class BatchHost(NamedTuple):
    status: str
    slots: Limit
    taken: int  # running, suspended and reserved slots
    reserved: int


class StaticHost(NamedTuple):
    hardware: Hardware
    resources: frozenset[str]


def read_batch_hosts(output: Output) -> dict[str, BatchHost]:
    hosts = {}
    for row in tables.rows(output, ["HOST_NAME", "STATUS", "MAX", "NJOBS", "RSV"]):
        tables.slot_limit(row.get("JL/U", "-"))  # a condensed group has a further cell here, which shifts the rest
        if row["HOST_NAME"] != "lost_and_found":
            slots, reserved = tables.slot_limit(row["MAX"]), count(row["RSV"].split()[0])
            hosts[row["HOST_NAME"]] = BatchHost(row["STATUS"], slots, count(row["NJOBS"]), reserved)
    return hosts


def read_static_hosts(output: Output) -> dict[str, StaticHost]:
    hosts = {}
    for row in tables.rows(output, ["HOST_NAME", "type", "ncpus", "maxmem", "maxswp", "server"]):
        memory = _size(row["maxmem"])
        hardware = Hardware(
            logical_cpus=None if row["ncpus"] == "-" else count(row["ncpus"]),
            memory=memory,
            virtual_memory=memory and memory + (_size(row["maxswp"]) or 0),
            architecture=_ARCHITECTURES.get(row["type"].upper()),
            os_family="linux" if "LINUX" in row["type"].upper() else None,
        )
        hosts[row["HOST_NAME"]] = StaticHost(hardware, frozenset(row.get("RESOURCES", "").strip("()").split()))
    return hosts


def read_loads(output: Output) -> dict[str, tuple[Load, Optional[int]]]:
    """Load averages and free memory. A host that is not heard from has a name and a status only."""
    loads = {}
    for row in tables.rows(output, ["HOST_NAME", "status", "r1m", "r15m", "mem"], shortest=2):
        if "unavail" in row["status"] or (len(row) == 2 and row["status"] == "unlicensed"):
            continue
        if "mem" in row:
            load = Load(load_average(row["r1m"]), None, load_average(row["r15m"]))
            loads[row["HOST_NAME"]] = (load, _size(row["mem"].split()[0]))
        elif not any(cell.count(".") > 1 for cell in list(row.values())[1:]):  # wide figures run together
            raise ValueError(f"the row of {row['HOST_NAME'][:60]} is too short")
    return loads


def join(
    batch: dict[str, BatchHost],
    static: dict[str, StaticHost],
    loads: dict[str, tuple[Load, Optional[int]]],
    booked_slots: dict[str, int],
) -> list[Node]:
    nodes = []
    for name, host in batch.items():
        hardware, resources = static.get(name, StaticHost(Hardware(), frozenset()))
        cpus = hardware.logical_cpus or 0
        slots = host.slots if isinstance(host.slots, int) else cpus
        state = NodeState.UP if host.status in _WORKING else NodeState.OFFLINE
        if host.status in _DOWN:
            state = NodeState.DOWN
        unavailable = host.taken + booked_slots.get(name, 0)
        free_slots = max(slots - unavailable, 0) if host.status == "ok" else 0
        used = max(host.taken - host.reserved, 0)
        load, free_memory = loads.get(name, (Load(), None))
        nodes.append(
            Node(
                name=name,
                state=state,
                capacity=Capacity(cpus, max(min(free_slots, cpus - unavailable), 0), slots, free_slots),
                hardware=hardware,
                used_cpus=used,
                reserved_cpus=max(min(unavailable, cpus) - used, 0) if state.in_service else 0,
                load=load,
                free_memory=free_memory,
                properties=resources,
                reason="" if state.in_service else host.status,
            )
        )
    return nodes


def _size(text: str) -> Optional[int]:
    return None if text == "-" else megabytes(text)

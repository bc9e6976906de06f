"""Slots, and the hosts that they make up."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple, Optional

from glue_provider.backends.htcondor.commands import queries
from glue_provider.backends.htcondor.commands.rows import Cells, amount, read_rows, required_amount, text
from glue_provider.backends.htcondor.settings.options import CondorOptions, CondorQueueDefinition
from glue_provider.backends.shared.units import load_average
from glue_provider.common.errors import SchedulerError
from glue_provider.common.notices import Notice
from glue_provider.model import CPUS, GPUS, MEMORY, Amounts, Capacity, Hardware, Load, Node, NodeState
from glue_provider.runner import Output

DISK = "MB of disk"

_CONSUMPTION_COLUMNS = {CPUS: "ConsumptionCpus", MEMORY: "ConsumptionMemory", DISK: "ConsumptionDisk"}
_CLAIMED = ("Claimed", "Matched", "Preempting")
_HOST_NAME = re.compile(r"[\w.:-]{1,253}", re.ASCII)
_JOB_ATTRIBUTE = re.compile(r"(?!CurrentTime$)[A-Z_]\w*", re.ASCII | re.IGNORECASE)
_SILENCE_MARGIN_SECONDS = 30
_BITS_OF_ROUGH_DISK = 4


class StartExpression(NamedTuple):
    """A slot's START expression."""

    text: str
    needs: tuple[str, ...]  # the attributes that the slot does not have, so that HTCondor looks in the job
    value: Optional[bool]  # without a job

    @property
    def job_attributes(self) -> list[str]:
        """Those of `needs` that a job can have."""
        return [name for name in self.needs if _JOB_ATTRIBUTE.fullmatch(name)]


class CondorSlot(NamedTuple):
    name: str
    host: str
    startd: str  # its address
    startd_started: int
    heard_at: int
    is_partitionable: bool
    size: Amounts
    left: Amounts
    claims: int
    state: NodeState
    obstacle: str  # why no job starts here, whatever the job
    start: StartExpression
    consumption: dict[str, str]  # by resource: the expressions of a consumption policy
    weighs_cpus: bool  # quotas count its CPUs, as they do by default
    queues: frozenset[str]
    machine: Hardware  # as its startd declares it
    platform: tuple[str, str]  # Arch and OpSys
    load: Optional[float]

    @property
    def part(self) -> str:
        """What tells it from the other slots of its host."""
        return self.name.removesuffix(self.host)

    @property
    def rough_left(self) -> Amounts:
        """With the disk rounded up. No two slots have the same free disk, and this makes many of them alike."""
        return {**self.left, DISK: _rounded_disk(self.left[DISK])}

    @property
    def rough_size(self) -> Amounts:
        return {**self.size, DISK: _rounded_disk(self.size[DISK])}

    @property
    def idle_cpus(self) -> int:
        """Those that some job could still get."""
        return self.left[CPUS] if not self.obstacle and self.left[MEMORY] and self.left[DISK] else 0


def _rounded_disk(megabytes: int) -> int:
    step = 1 << max(megabytes.bit_length() - _BITS_OF_ROUGH_DISK, 0)
    return (megabytes // step + 1) * step


def read_slots(output: Output, options: CondorOptions, notices: list[Notice]) -> list[CondorSlot]:
    slots = read_rows(output, queries.slots(options).columns, lambda row: _slot(row, options.queues), notices)
    if not slots:
        raise SchedulerError("`condor_status` lists no slot; the collector may have just started")
    return list({slot.name: slot for slot in slots}.values())


def _slot(row: Cells, queues: Sequence[CondorQueueDefinition]) -> CondorSlot:
    if not _HOST_NAME.fullmatch(text(row["Machine"])):
        raise ValueError("no host name")
    is_partitionable = row["SlotType"] == "Partitionable"
    left = _resources(row, "")
    size = _resources(row, "TotalSlot") if is_partitionable else left
    is_claimed = row["State"] in _CLAIMED
    needs = tuple(name for name in text(row["START needs"]).split(",") if name)
    start = StartExpression(row["START text"], needs, {"true": True, "false": False}.get(row["Start"]))
    state, obstacle = _state(row, start)
    virtual_memory = amount(row["TotalVirtualMemory"])
    gpu_model = text(row["GPU model"])
    consumption = {resource: row[name] for resource, name in _CONSUMPTION_COLUMNS.items() if text(row[name])}
    return CondorSlot(
        name=row["Name"],
        host=row["Machine"],
        startd=row["MyAddress"],
        startd_started=amount(row["DaemonStartTime"]) or 0,
        heard_at=required_amount(row["LastHeardFrom"]),
        is_partitionable=is_partitionable,
        size=size,
        left={name: 0 if is_claimed else min(left[name], size[name]) for name in size},
        claims=1 if is_claimed else amount(row["NumDynamicSlots"]) or 0,
        state=state,
        obstacle=obstacle,
        start=start,
        consumption=consumption if is_partitionable else {},
        weighs_cpus=row["SlotWeight"].lower() == "cpus",
        queues=frozenset(queue.name for queue in queues if row.get(queries.in_queue(queue.name), "true") == "true"),
        machine=Hardware(
            memory=amount(row["TotalMemory"]),
            virtual_memory=virtual_memory // 1024 if virtual_memory else None,
            architecture=text(row["Arch"]).lower() or None,
            os_family=text(row["OpSys"]).lower() or None,
            gpu_models=((gpu_model, size[GPUS]),) if gpu_model and size[GPUS] else (),
        ),
        platform=(row["Arch"].upper(), row["OpSys"].upper()),
        load=load_average(row["TotalLoadAvg"]),
    )


def _resources(row: Cells, prefix: str) -> dict[str, int]:
    return {
        CPUS: required_amount(row[f"{prefix}Cpus"]),
        MEMORY: required_amount(row[f"{prefix}Memory"]),
        GPUS: amount(row[f"{prefix}GPUs"]) or 0,
        DISK: required_amount(row[f"{prefix}Disk"]) // 1024,
    }


def _state(row: Cells, start: StartExpression) -> tuple[NodeState, str]:
    """Absent, offline and closed slots all say that they are Unclaimed."""
    state = row["State"]
    if row["Absent"] == "true":
        return NodeState.DOWN, "the node is absent"
    if row["Offline"] == "true":
        return NodeState.ASLEEP, "the node is powered down"
    if state == "Drained" or row["Draining"] == "true":
        reason = text(row["DrainReason"])
        return NodeState.OFFLINE, f"the node is draining ({reason})" if reason else "the node is draining"
    if not start.needs and not start.value:
        return NodeState.OFFLINE, "START is not true"
    if state in _CLAIMED:
        return NodeState.UP, ""
    if state != "Unclaimed":
        return NodeState.OFFLINE, f"the slot is in the state {state[:40]}"
    has_room = all(amount(row[name]) for name in ("Cpus", "Memory", "Disk"))
    if has_room and not start.needs and row["Requirements"] == "false":
        return NodeState.OFFLINE, "the slot's Requirements are false"
    return NodeState.UP, ""


def with_silent_down(slots: Iterable[CondorSlot], collector_time: int, update_seconds: int) -> list[CondorSlot]:
    """The ads of a startd that has died stay as they were, for 15 minutes by default."""
    too_old = collector_time - 2 * update_seconds - _SILENCE_MARGIN_SECONDS
    checked = []
    for slot in slots:
        if slot.heard_at < too_old and slot.state not in (NodeState.DOWN, NodeState.ASLEEP):
            slot = slot._replace(state=NodeState.DOWN, obstacle="the node has stopped reporting to the collector")
        checked.append(slot)
    return checked


def by_host(slots: Iterable[CondorSlot]) -> dict[str, list[CondorSlot]]:
    hosts = defaultdict(list)
    for slot in slots:
        hosts[slot.host].append(slot)
    return dict(sorted(hosts.items()))


def capacity(slots: Sequence[CondorSlot], accepting: Container[str]) -> Capacity:
    """`accepting` has the names of the slots that match a reference job. There, START can be false for other jobs."""
    free_cpus = sum(slot.idle_cpus for slot in slots if slot.start.value is not False or slot.name in accepting)
    cpus = sum(slot.size[CPUS] for slot in slots)
    return Capacity(cpus, free_cpus, cpus, free_cpus)


def node(host: str, slots: Sequence[CondorSlot], accepting: Container[str]) -> Node:
    """A host is in service if any slot of any of its startds is."""
    best = min(slots, key=lambda slot: list(NodeState).index(slot.state))
    startds = {slot.startd: slot for slot in slots}.values()
    alive = [slot for slot in slots if slot.state not in (NodeState.DOWN, NodeState.ASLEEP)]
    models: dict[str, int] = defaultdict(int)
    for slot in slots:
        for model, gpus in slot.machine.gpu_models:
            models[model] += gpus
    hardware = best.machine._replace(
        logical_cpus=sum(slot.size[CPUS] for slot in slots) or None,
        memory=sum(slot.machine.memory or 0 for slot in startds) or None,
        gpus=sum(slot.size[GPUS] for slot in slots),
        gpu_models=tuple(sorted(models.items())),
    )
    return Node(
        name=host,
        state=best.state,
        capacity=capacity(slots, accepting),
        hardware=hardware,
        used_cpus=sum(slot.size[CPUS] - slot.left[CPUS] for slot in alive),
        used_gpus=sum(slot.size[GPUS] - slot.left[GPUS] for slot in alive),
        hostname=host,
        load=Load(last_1=alive[0].load) if alive else Load(),
        free_memory=sum(slot.left[MEMORY] for slot in alive) if alive else None,
        reason=best.obstacle,
    )

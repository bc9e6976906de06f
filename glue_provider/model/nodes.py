"""Nodes, and the reservations on them."""

from enum import Enum
from typing import NamedTuple, Optional


class Capacity(NamedTuple):
    """What a node offers, in all or to one queue. Nothing is free on a node that cannot take a job."""

    cpus: int = 0
    free_cpus: int = 0
    slots: int = 0
    free_slots: int = 0


class Hardware(NamedTuple):
    logical_cpus: Optional[int] = None
    sockets: Optional[int] = None
    memory: Optional[int] = None
    system_memory: int = 0  # the part of `memory` that is kept from jobs
    virtual_memory: Optional[int] = None
    architecture: Optional[str] = None
    os_family: Optional[str] = None
    gpus: Optional[int] = None
    gpu_models: tuple[tuple[str, int], ...] = ()


class Load(NamedTuple):
    last_1: Optional[float] = None
    last_5: Optional[float] = None
    last_15: Optional[float] = None


class NodeState(str, Enum):
    UP = "up"
    ASLEEP = "asleep"  # powered down, and woken on demand
    RESERVED = "reserved"
    OFFLINE = "offline"
    DOWN = "down"

    @property
    def in_service(self) -> bool:
        return self in (NodeState.UP, NodeState.ASLEEP)


class Node(NamedTuple):
    name: str
    state: NodeState
    capacity: Capacity
    hardware: Hardware
    used_cpus: int = 0
    reserved_cpus: int = 0  # idle, on a node that is in service
    used_gpus: Optional[int] = None
    hostname: str = ""
    load: Load = Load()
    free_memory: Optional[int] = None
    properties: frozenset[str] = frozenset()
    reason: str = ""
    shown_hardware: Optional[Hardware] = None  # what the scheduler says now, if `hardware` is from an earlier run


class Reservation(NamedTuple):
    name: str
    active: bool
    start: Optional[float]
    end: Optional[float]
    nodes: tuple[str, ...]
    owners: tuple[str, ...]
    cpus: Optional[int] = None
    is_maintenance: bool = False  # it takes whole nodes out of service

"""What a batch system says about itself, as plain data in no scheduler's words. Seconds and MB throughout."""

from glue_provider.model.caps import Cap, Counted, Measure, Scope
from glue_provider.model.details import Detail, Details, FairShare, Throttle
from glue_provider.model.gateway import EVERY, Gateway, GatewayBacklog, GatewayCap, GatewayVo, Passage
from glue_provider.model.jobs import JobKind, JobState, JobTally, JobTotals, Obstacle
from glue_provider.model.limits import (
    LIMIT_NAMES,
    NO_LIMIT,
    UNKNOWN,
    UNLIMITED,
    Bound,
    CpuRules,
    Limit,
    Limits,
    Sourced,
    first_number,
    is_tighter,
    tightest,
)
from glue_provider.model.members import Member, Terms
from glue_provider.model.nodes import Capacity, Hardware, Load, Node, NodeState, Reservation
from glue_provider.model.people import AccessList, Names, Owner, PeopleGaps
from glue_provider.model.placement import Booking, Doubt, Place, ReferenceJob, most_booked
from glue_provider.model.requests import GatewayJob, JobChoice, JobRequest, UsualJob, UsualJobs
from glue_provider.model.resources import CPUS, GPUS, JOBS, MEMORY, NODES, NOTHING, Amounts
from glue_provider.model.rivals import Plan, Rival
from glue_provider.model.snapshot import Overtaking, Queue, SchedulingPolicy, Snapshot

__all__ = [
    "CPUS", "EVERY", "GPUS", "JOBS", "LIMIT_NAMES", "MEMORY", "NODES", "NOTHING", "NO_LIMIT", "UNKNOWN", "UNLIMITED",
    "AccessList", "Amounts", "Booking", "Bound", "Cap", "Capacity", "Counted", "CpuRules", "Detail", "Details", "Doubt",
    "FairShare", "Gateway", "GatewayBacklog", "GatewayCap", "GatewayJob", "GatewayVo", "Hardware", "JobChoice",
    "JobKind", "JobRequest", "JobState", "JobTally", "JobTotals", "Limit", "Limits", "Load", "Measure", "Member",
    "Names", "Node", "NodeState", "Obstacle", "Overtaking", "Owner", "Passage", "PeopleGaps", "Place", "Plan", "Queue",
    "ReferenceJob", "Reservation", "Rival", "SchedulingPolicy", "Scope", "Snapshot", "Sourced", "Terms", "Throttle",
    "UsualJob", "UsualJobs", "first_number", "is_tighter", "most_booked", "tightest",
]  # fmt: skip

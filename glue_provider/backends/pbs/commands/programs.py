"""The commands that we run. Each has one form for a product."""

from typing import NamedTuple, Optional

from glue_provider.backends.pbs.settings.product import PbsProduct
from glue_provider.runner import Output, Runner

SERVER = ("qstat", "-Bf")
QUEUES = ("qstat", "-Qf")
RESERVATIONS = ("pbs_rstat", "-f")
SCHEDULERS = ("qmgr", "-c", "list sched")
RESOURCE_DEFINITIONS = ("qmgr", "-c", "list resource")


class PbsOptionalOutputs(NamedTuple):
    """None for a command that this site does not have."""

    reservations: Optional[Output] = None
    schedulers: Optional[Output] = None
    resource_definitions: Optional[Output] = None


def job_command(product: PbsProduct) -> tuple[str, ...]:
    if product.is_torque:
        return ("qstat", "-f", "-1", "-t")
    # In the releases that do not escape newlines, -w turns the listing into a table.
    return ("qstat", "-f", "-w", "-t") if product.escapes_newlines else ("qstat", "-f", "-t")


def node_command(product: PbsProduct) -> tuple[str, ...]:
    return ("pbsnodes", "-a") if product.is_torque else ("pbsnodes", "-av")


def start_optional(runner: Runner, product: PbsProduct) -> PbsOptionalOutputs:
    """Torque leaves all this to Maui or Moab, which we do not ask."""
    if product.is_torque:
        return PbsOptionalOutputs()
    commands = [RESERVATIONS, SCHEDULERS, RESOURCE_DEFINITIONS] if runner.is_installed("qmgr") else [RESERVATIONS]
    return PbsOptionalOutputs(*(runner.start(*command, optional=True) for command in commands))

"""OpenPBS and PBS Pro, and Torque 2.5 to 6."""

from collections.abc import Mapping

from glue_provider.backends.base import Backend, Request
from glue_provider.backends.shared.installation import Installation
from glue_provider.model import GatewayJob, Snapshot
from glue_provider.runner import Keeper, Runner
from glue_provider.runner.people import People


def _read(runner: Runner, request: Request) -> Snapshot:
    from glue_provider.backends.pbs.reader import read

    return read(runner, request)


def _inspect(runner: Runner, environment: Mapping[str, str]) -> Installation:
    from glue_provider.backends.pbs.health import inspect

    return inspect(runner, environment)


def _keeper(people: People) -> Keeper:
    from glue_provider.backends.pbs.recording import PbsKeeper

    return PbsKeeper().kept


def _gateway_job(job: GatewayJob) -> GatewayJob:
    from glue_provider.backends.pbs.reference_job.choices import as_submitted

    return as_submitted(job)


BACKEND = Backend(
    name="pbs",
    title="PBS",
    read=_read,
    inspect=_inspect,
    keeper=_keeper,
    products=("pbs", "openpbs", "pbspro", "torque"),
    commands=("qstat", "pbsnodes"),
    inherited=("PBS_CONF_FILE", "PBS_SERVER", "PBS_DEFAULT", "PBS_EXEC", "PBS_HOME"),
    usual_folders=("/opt/pbs/bin",),
    gateway_job=_gateway_job,
)

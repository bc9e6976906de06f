"""Slurm 20.11 to 26.05."""

from collections.abc import Mapping

from glue_provider.backends.base import Backend, Request
from glue_provider.backends.shared.installation import Installation
from glue_provider.common.files import open_regular
from glue_provider.model import GatewayJob, Snapshot
from glue_provider.runner import Keeper, Runner
from glue_provider.runner.people import People


def _read(runner: Runner, request: Request) -> Snapshot:
    from glue_provider.backends.slurm.reader import read

    return read(runner, request)


def _inspect(runner: Runner, environment: Mapping[str, str]) -> Installation:
    from glue_provider.backends.slurm.health import inspect

    return inspect(runner, environment)


def _keeper(people: People) -> Keeper:
    from glue_provider.backends.slurm.recording import kept

    return kept


def _gateway_job(job: GatewayJob) -> GatewayJob:
    from glue_provider.backends.slurm.reference_job.sbatch import as_submitted

    return as_submitted(job)


BACKEND = Backend(
    name="slurm",
    title="Slurm",
    read=_read,
    inspect=_inspect,
    keeper=_keeper,
    products=("slurm",),
    commands=("squeue", "scontrol"),
    inherited=("SLURM_CONF", "SLURM_CONF_SERVER"),
    # Without SLURM_BITSTR_LEN, an array's task list stops at 31 characters, with no mark.
    # Without SQUEUE_LOCAL, a federation can add its other clusters' jobs.
    settings={"SLURM_TIME_FORMAT": "%s", "SLURM_BITSTR_LEN": "0", "SQUEUE_LOCAL": "1"},
    cluster_variable="SLURM_CLUSTERS",
    gateway_job=_gateway_job,
)


def is_look_alike(program: str) -> bool:
    """Whether this is one of the Perl scripts with which Slurm imitates other schedulers."""
    try:
        with open_regular(program) as file:
            head = file.read(16384)
    except OSError:
        return False
    return head.startswith(b"#!") and b"use Slurm" in head

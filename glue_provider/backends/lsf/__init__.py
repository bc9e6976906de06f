"""IBM LSF 9 and 10, volclava and OpenLava."""

from collections.abc import Mapping

from glue_provider.backends.base import Backend, Request
from glue_provider.backends.shared.gateway_job import with_additions_uncounted
from glue_provider.backends.shared.installation import Installation
from glue_provider.model import GatewayJob, Snapshot
from glue_provider.runner import Keeper, Runner
from glue_provider.runner.people import People


def _read(runner: Runner, request: Request) -> Snapshot:
    from glue_provider.backends.lsf.reader import read

    return read(runner, request)


def _inspect(runner: Runner, environment: Mapping[str, str]) -> Installation:
    from glue_provider.backends.lsf.health import inspect

    return inspect(runner, environment)


def _keeper(people: People) -> Keeper:
    from glue_provider.backends.lsf.recording import LsfRecording

    return LsfRecording().kept


def _gateway_job(job: GatewayJob) -> GatewayJob:
    """Neither gateway reserves memory in LSF."""
    return with_additions_uncounted(job._replace(request=job.request._replace(memory=None, memory_follows_cpus=False)))


BACKEND = Backend(
    name="lsf",
    title="LSF",
    read=_read,
    inspect=_inspect,
    keeper=_keeper,
    products=("lsf", "volclava", "openlava"),
    commands=("bqueues", "bhosts", "lsid"),
    inherited=("LSF_ENVDIR", "LSF_BINDIR", "LSF_LIBDIR", "LSF_SERVERDIR"),
    # Without LSB_NTRIES the b* commands wait for a dead daemon without end.
    settings={"LSB_NTRIES": "1"},
    gateway_job=_gateway_job,
)

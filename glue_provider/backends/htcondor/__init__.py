"""HTCondor 23 and later."""

from collections.abc import Mapping

from glue_provider.backends.base import Backend, Request
from glue_provider.backends.shared.installation import Installation
from glue_provider.model import Snapshot
from glue_provider.runner import Keeper, Runner
from glue_provider.runner.people import People


def _read(runner: Runner, request: Request) -> Snapshot:
    from glue_provider.backends.htcondor.reader import read

    return read(runner, request)


def _inspect(runner: Runner, environment: Mapping[str, str]) -> Installation:
    from glue_provider.backends.htcondor.health.installation import inspect

    return inspect(runner, environment)


def _keeper(people: People) -> Keeper:
    from glue_provider.backends.htcondor.recording import CondorKeeper

    return CondorKeeper().kept


BACKEND = Backend(
    name="htcondor",
    title="HTCondor",
    read=_read,
    inspect=_inspect,
    keeper=_keeper,
    products=("htcondor",),
    commands=("condor_q", "condor_status"),
    inherited=("CONDOR_CONFIG", "_CONDOR_*", "_condor_*"),
    cluster_variable="_CONDOR_COLLECTOR_HOST",
)

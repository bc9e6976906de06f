"""A queue's reference job, for anyone and for each user whom START can tell apart."""

from collections.abc import Sequence
from functools import cache

from glue_provider.backends.htcondor.nodes import CondorSlot
from glue_provider.backends.htcondor.reference_job.places import places
from glue_provider.backends.htcondor.reference_job.size import CondorJobSize
from glue_provider.backends.htcondor.reference_job.start import StartAnswers, StartVerdict
from glue_provider.backends.htcondor.settings.daemons import Daemons
from glue_provider.backends.htcondor.settings.parameters import CondorParameters
from glue_provider.config import QueueOverride
from glue_provider.model import UNKNOWN, Limit, ReferenceJob

ANYONE = ""  # in place of a user for whom START was not evaluated


def reference_jobs(
    queue: str,
    slots: Sequence[CondorSlot],
    size: CondorJobSize,
    override: QueueOverride,
    start: StartAnswers,
    parameters: CondorParameters,
    daemons: Daemons,
) -> dict[str, ReferenceJob]:
    """By user, and under ANYONE. `slots` are the queue's."""
    curbed = [schedd.name for schedd in daemons.gateway_schedds if schedd.is_curbed]

    @cache
    def job_with(verdicts: tuple[StartVerdict, ...]) -> ReferenceJob:
        is_refused = bool(verdicts) and all(verdict.is_refused for verdict in verdicts)
        return ReferenceJob(
            places(slots, verdicts, size, parameters),
            wall_time=_wall_time(override),
            origin=size.origin,
            refusal="START is not true for this job on any node" if is_refused else "",
            blocker=f"CURB_MATCHMAKING is true on the schedd {curbed[0]}" if curbed else "",
        )

    return {
        user: job_with(tuple(start.verdict(slot, queue, user) for slot in slots)) for user in (ANYONE, *start.users)
    }


def _wall_time(override: QueueOverride) -> Limit:
    limits = override.limits
    return (
        (override.job and override.job.wall_time) or limits.get("default_wall_time") or limits.get("wall_time", UNKNOWN)
    )

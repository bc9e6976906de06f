"""What OpenPBS tells of its schedulers, and of the site's own resources."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Optional

from glue_provider.backends.pbs.commands.programs import PbsOptionalOutputs
from glue_provider.backends.pbs.commands.records import PbsRecord, read_qmgr_list
from glue_provider.backends.shared.notices import Notices
from glue_provider.runner import Output

DEFAULT_PARTITION = "pbs-default"


class PbsSchedulers(NamedTuple):
    listed: Optional[Sequence[PbsRecord]]  # None: not known, as on Torque
    definitions: Mapping[str, PbsRecord]  # of the site's own resources, as far as they are known

    def scheduler_of(self, queue: PbsRecord) -> Optional[PbsRecord]:
        partition = partition_of(queue)
        for scheduler in self.listed or ():
            served = [DEFAULT_PARTITION] if scheduler.name == "default" else scheduler.names("partition")
            if partition in served:
                return scheduler
        return None

    def why_stopped(self, queue: PbsRecord, server: PbsRecord) -> str:
        """Why no scheduler starts this queue's jobs, if we know that none does."""
        partition = partition_of(queue)
        if partition == DEFAULT_PARTITION and not server.is_true("scheduling"):
            return "the server has scheduling = False"
        scheduler = self.scheduler_of(queue)
        if scheduler is None:
            is_unserved = self.listed is not None and partition != DEFAULT_PARTITION
            return f"no scheduler serves partition {partition}" if is_unserved else ""
        if scheduler.get("state") == "down":
            return f"scheduler {scheduler.name} is down"
        if partition != DEFAULT_PARTITION and not scheduler.is_true("scheduling"):
            return f"scheduler {scheduler.name} has scheduling = False"
        return ""


def partition_of(record: PbsRecord) -> str:
    return record.get("partition", DEFAULT_PARTITION)


def read_schedulers(outputs: PbsOptionalOutputs, notices: Notices) -> PbsSchedulers:
    """A failure costs a notice."""

    def listed(output: Optional[Output], kind: str, loss: str) -> Optional[list[PbsRecord]]:
        return None if output is None else notices.attempt(output, loss, read_qmgr_list, kind)

    definitions = listed(outputs.resource_definitions, "Resource", "we guess from the nodes what kind each resource is")
    return PbsSchedulers(
        listed=listed(outputs.schedulers, "Sched", "we do not know whether the schedulers run"),
        definitions={each.name: each for each in definitions or ()},
    )

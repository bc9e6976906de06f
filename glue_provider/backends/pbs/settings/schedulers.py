"""What OpenPBS tells of its schedulers, its resources' definitions and its reservations."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Optional

from glue_provider.backends.pbs.commands.records import PbsRecord
from glue_provider.runner import Output

DEFAULT_PARTITION = "pbs-default"


class PbsSchedulers(NamedTuple):
    """None stands for what is not known, or what the dialect does not have."""

    schedulers: Optional[Sequence[PbsRecord]] = None
    definitions: Optional[Mapping[str, PbsRecord]] = None  # of the site's own resources
    reservations: Optional[Sequence[PbsRecord]] = None
    is_external: bool = False  # Maui or Moab, to which the names of queues mean nothing

    def scheduler_of(self, queue: PbsRecord) -> Optional[PbsRecord]:
        partition = partition_of(queue)
        for scheduler in self.schedulers or ():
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
            is_unserved = self.schedulers is not None and partition != DEFAULT_PARTITION
            return f"no scheduler serves partition {partition}" if is_unserved else ""
        if scheduler.get("state") == "down":
            return f"scheduler {scheduler.name} is down"
        if partition != DEFAULT_PARTITION and not scheduler.is_true("scheduling"):
            return f"scheduler {scheduler.name} has scheduling = False"
        return ""


def partition_of(record: PbsRecord) -> str:
    return record.get("partition", DEFAULT_PARTITION)


def read_qmgr_list(output: Output, kind: str) -> list[PbsRecord]:
    """Each record starts with a line such as `Sched default` or `Resource ngpus`."""
    before, *texts = re.split(rf"^{kind} ", output.text().replace("\n\t", ""), flags=re.MULTILINE)
    if any(line.strip() and not line.startswith("#") for line in before.split("\n")):
        raise ValueError("it starts with something other than a record")
    return [PbsRecord(text) for text in texts]

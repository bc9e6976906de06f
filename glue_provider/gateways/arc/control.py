"""ARC's control directory, as far as any user can see it.

BDII's account cannot read a job's status file. But the file's owner is the job's account, and its size shows the state.
"""

import contextlib
import os
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple, Optional

from glue_provider.common.files import read_regular
from glue_provider.model import EVERY

_SIZE_IN_SCHEDULER = len("INLRMS")  # no other state is as short, except SUBMIT
_MAX_JOB_FILE_BYTES = 1 << 20
_QUEUE = re.compile(r"^queue=(.+)$|<Queue>(.+?)</Queue>", re.MULTILINE)


class ArcJobs(NamedTuple):
    waiting: Counter[tuple[str, int]]  # those that have not reached the scheduler, by queue and UID
    in_scheduler: int
    unfinished: int


def read_jobs(control: Path) -> Optional[ArcJobs]:
    """None if we may not list them."""
    try:
        files = [
            file
            for folder in ("accepting", "processing", "restarting")
            for file in os.scandir(control / folder)
            if file.name.endswith(".status")
        ]
    except OSError:
        return None
    waiting: Counter[tuple[str, int]] = Counter()
    in_scheduler = 0
    for file in files:
        try:
            status = file.stat(follow_symlinks=False)
        except FileNotFoundError:  # it has just moved on, perhaps to a directory that we had already listed
            continue
        name = file.name.removesuffix(".status")
        if status.st_size == _SIZE_IN_SCHEDULER:
            in_scheduler += 1
        elif not _file_of(control, name, "lrms_done").exists():  # otherwise it has left the scheduler again
            waiting[_queue_of(control, name), status.st_uid] += 1
    return ArcJobs(waiting, in_scheduler, len(files))


def count_finished(control: Path) -> int:
    try:
        return sum(name.endswith(".status") for name in os.listdir(control / "finished"))
    except OSError:
        return 0


def _file_of(control: Path, job: str, kind: str) -> Path:
    if job.startswith("job."):  # ARC 6
        return control / f"{job}.{kind}"
    return control.joinpath("jobs", job[:3], job[3:6], job[6:9], job[9:], kind)


def _queue_of(control: Path, job: str) -> str:
    """Only root can read the first file. ARC writes the second within a few minutes."""
    for kind in ("local", "xml"):
        with contextlib.suppress(OSError):
            content = read_regular(_file_of(control, job, kind), _MAX_JOB_FILE_BYTES)
            if found := _QUEUE.search(content.decode(errors="replace")):
                return found[1] or found[2]
    return EVERY


def runtime_environments(control: Path) -> list[str]:
    enabled = control / "rte/enabled"
    links = (Path(folder, name) for folder, _, names in os.walk(enabled) for name in names)
    return sorted(str(link.relative_to(enabled)) for link in links if link.exists())

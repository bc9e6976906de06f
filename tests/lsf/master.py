"""Changing a recorded LSF cluster."""

import re

from glue_provider.backends import BACKENDS, Request
from glue_provider.backends.old_recordings import open_recording
from glue_provider.model import Detail

JOBS = "bjobs -u all -w"
JOB_HEADER = "JOBID   USER    STAT  QUEUE      FROM_HOST   EXEC_HOST   JOB_NAME   SUBMIT_TIME\n"
BIG = "wn-bigmem-rack12-node0006"
IBM = "IBM Spectrum LSF Standard 10.1.0.9, Oct 16 2019\n\nMy cluster name is c\nMy master name is ce01\n"


def job(state="RUN", hosts="wn003", name="j", user="cms001", queue="q", date="Dec 25 16:10", id=90):
    return f"{id}      {user} {state}  {queue}  ce01  {hosts}  {name} {date}\n"


def counts(entry):
    return entry["StateRunningJobs"], entry["StateWaitingJobs"]


def room(ce):
    return ce["TotalCPUs"], ce["FreeCPUs"], ce["FreeJobSlots"]


class Master:
    def __init__(self, cluster):
        self.cluster = cluster
        self.run, self.entries = cluster.run, cluster.entries

    def add_queue(
        self, name="q", *, about="A queue", limits="", loads=None, policies="", users="all", hosts="all", **columns
    ):
        """`columns` are those of the statistics, with `_` for `/`."""
        row = {"PRIO": 5, "NICE": 0, "STATUS": "Open:Active", **dict.fromkeys(["MAX", "JL_U", "JL_P", "JL_H"], "-")}
        row = {**row, **dict.fromkeys(["NJOBS", "PEND", "RUN", "SSUSP", "USUSP", "RSV"], 0), **columns}
        loads = {"r15s": "-", "r1m": "-", **(loads or {})}
        lines = [
            f"{'-' * 79}\n\nQUEUE: {name}\n  -- {about}\n\nPARAMETERS/STATISTICS",
            " ".join(row).replace("_", "/"),
            " ".join(map(str, row.values())),
            f"\n{limits}\n\nSCHEDULING PARAMETERS",
            f"           {' '.join(loads)}\n loadSched {' '.join(loads.values())}\n\n{policies}\n",
            *(f"{key}: {value} " for key, value in (("USERS", users), ("HOSTS", hosts)) if value is not None),
        ]
        return self.append("bqueues -l", "\n".join(lines) + "\n\n")

    def append(self, command, *rows):
        self.cluster.edit(command, lambda text: text + "".join(rows))
        return self

    def add_jobs(self, *rows):
        """In front, so that a fault also shows in the recorded jobs that follow."""
        self.cluster.replace(JOBS, JOB_HEADER, JOB_HEADER + "".join(rows))
        return self

    def row(self, command, name, cells):
        pattern = re.compile(rf"^{name} .*", re.MULTILINE)
        self.cluster.edit(command, lambda text: pattern.sub(f"{name} {cells}", text))
        return self

    def ce(self, queue="q"):
        return self.entries().ces[queue]

    def free(self, vo="atlas", **override):
        """In the queue `q`, with these keys of queues.overrides.q."""
        entries = self.entries(ce={"host": "ce01.example.org"}, queues={"overrides": {"q": override}})
        return entries.views("q")[vo]["FreeJobSlots"]

    def warnings(self, **config):
        return self.run("ldif", **config).stderr.rstrip("\n")

    def tallies(self, queue="q"):
        return [tally for tally in self.snapshot().jobs if tally.kind.queues == (queue,)]

    def free_by_vo(self, queue="q"):
        return {vo: view["FreeJobSlots"] for vo, view in self.entries().views(queue).items()}

    def snapshot(self, details=Detail.ALL):
        """For what only reports show."""
        return BACKENDS["lsf"].read(open_recording(self.cluster.recording), Request(details))

    def hosts_of(self, queue="q"):
        return next(set(each.nodes) for each in self.snapshot().queues if each.name == queue)

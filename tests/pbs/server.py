"""Changing a recorded PBS server as qmgr and qsub would."""

import re

from glue_provider.backends import BACKENDS, Request
from glue_provider.backends.old_recordings import open_recording
from glue_provider.model import Detail


def job(number, state="R", owner="cms001", queue="gpu", more=""):
    head = f"Job Id: {number}.s\n    Job_Name = j\n    Job_Owner = {owner}@ce\n    job_state = {state}\n"
    return f"{head}    queue = {queue}\n{more}\n"


def waiting(comment, queue="paused", number=90, owner="atlas001", state="Q", more=None, **asked):
    """Without a comment, the scheduler has not seen it yet. `more` has its other attributes."""
    asked = {"ncpus": 1, "nodect": 1, "walltime": "06:00:00", **asked}
    attributes = {f"Resource_List.{name}": value for name, value in asked.items()}
    attributes.update({"comment": f"Not Running: {comment}"} if comment else {}, **(more or {}))
    return job(number, state, owner, queue, "".join(f"    {key} = {value}\n" for key, value in attributes.items()))


def counts(entry):
    return entry["StateRunningJobs"], entry["StateWaitingJobs"]


def cpus(ce):
    return ce["TotalCPUs"], ce["FreeCPUs"]


class Server:
    """A setting is `key = value`, or a bare key to unset it. Settings of one key replace all that it had."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.run, self.entries = cluster.run, cluster.entries
        self.is_torque = cluster.manifest["scheduler"] == "torque"
        self.job_command = "qstat -f -1 -t" if self.is_torque else "qstat -f -w -t"
        self.node_command = "pbsnodes -a" if self.is_torque else "pbsnodes -av"

    def set(self, *settings):
        return self._change("qstat -Bf", r"Server: \S+", 4, settings)

    def queue(self, name, *settings):
        return self._change("qstat -Qf", f"Queue: {name}", 4, settings)

    def node(self, name, *settings):
        return self._change(self.node_command, re.escape(name) + r"(?:\.example\.org)?", 5, settings)

    def add_queue(self, name, *settings):
        states = "Transit:0 Queued:0 Held:0 Waiting:0 Running:0 Exiting:0"
        lines = "".join(f"    {each}\n" for each in (f"state_count = {states}", *settings))
        self.cluster.edit("qstat -Qf", lambda text: f"{text}Queue: {name}\n{lines}\n")
        return self

    def add_jobs(self, *records):
        """In front, so that a fault also shows in the recorded jobs that follow."""
        self.cluster.edit(self.job_command, lambda text: "".join(records) + text)
        return self

    def with_schedulers(self, text):
        for question, answer in (("list sched", text), ("list resource", "")):
            command = f"qmgr -c {question}"
            if not any(" ".join(each["argv"]) == command for each in self.cluster.manifest["commands"]):
                self.cluster.manifest["commands"].append({"argv": ["qmgr", "-c", question]})
            self.cluster.answer(command, answer)
        return self

    def slots(self, queue, vo="cms", **override):
        """0 for a VO that is not admitted, and None where the figure is left out."""
        view = self.entries(queues={"include": [queue], "overrides": {queue: override}}).views(queue).get(vo)
        return view["FreeJobSlots"] if view else 0

    def ce(self, queue, **config):
        return self.entries(**config).ces[queue]

    def snapshot(self):
        """For what only reports show."""
        return BACKENDS["pbs"].read(open_recording(self.cluster.recording), Request(details=Detail.ALL))

    def nodes(self):
        return {node.name.removesuffix(".example.org"): node for node in self.snapshot().nodes}

    def _change(self, command, heading, indent, settings):
        keys = {setting.partition(" = ")[0] for setting in settings}

        def changed(record):
            first, *lines = record[0].replace("\n\t", "").splitlines()
            kept = [line for line in lines if line.split()[0] not in keys]
            return "\n".join([first, *kept, *(" " * indent + each for each in settings if " = " in each), ""])

        self.cluster.edit(command, lambda text: re.sub(rf"^{heading}\n(?:.+\n)+", changed, text, flags=re.MULTILINE))
        return self

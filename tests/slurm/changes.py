"""Changing what a recorded Slurm says, in Slurm's own terms."""

import re

from glue_provider.backends.slurm.commands import squeue
from tests.support.recordings import Cluster

CONFIG = "scontrol show config"
PARTITIONS = "scontrol -a -o show partition"
NODES = "scontrol -a -o -d show node"
RESERVATIONS = "scontrol -o show reservation"
QOS = "sacctmgr -P show qos"
ASSOCIATIONS = "sacctmgr -P show assoc"
CACHED_QOS = "scontrol -o show assoc_mgr flags=qos"
CACHED_ASSOCIATIONS = "scontrol -o show assoc_mgr flags=assoc"

RELEASES = ["slurm20.11-a", "slurm25.11-a", "slurm26.05-a"]
NOW = 1798215620  # within a few minutes of the recording
SECRET = "0123456789ab"
_SHORT_NAMES = {
    "group": "GroupID", "account": "Account", "qos": "QOS", "cpus": "NumCPUs", "priority": "PriorityLong",
    "reason": "Reason", "submitted": "SubmitTime", "started": "StartTime", "nodes": "NodeList",
}  # fmt: skip


def job(id="1", state="PENDING", partition="ops", user="ops001", **columns):
    """A line of squeue. A column can have squeue's name, or a short one from _SHORT_NAMES."""
    vo = user.rstrip("0123456789")
    cells = dict.fromkeys(squeue.SqueueRow._fields, "N/A")
    cells.update(JobArrayID=id, State=state, Partition=partition, UserName=user, GroupID=vo, Account=vo, QOS="normal")
    cells.update(NumCPUs=1, NumNodes=1, PriorityLong=10, Reason="None", SubmitTime=NOW - 7200, TimeLimit="1:00:00")
    cells.update(StartTime=NOW - 7000 if state == "RUNNING" else "N/A")
    cells.update({_SHORT_NAMES.get(name, name): value for name, value in columns.items()})
    return "".join(f"{cell}{squeue.separator_for(SECRET)}" for cell in squeue.SqueueRow(**cells))


def complete_job(*arguments, cpus=1, memory=None, submitted=NOW, **columns):
    """Like `job`, but with every column that a live squeue of 26.05 shows. `memory` is for each node."""
    in_all = memory or 2000 * cpus
    usual = dict.fromkeys(("SchedNodes", "Feature", "Licenses", "Reservation"), "(null)")
    usual.update(
        NodeList="", ReqNodes="", MinCpus=1, SCT="*:*:*", MaxNodes=1, NumTasks=1, Exclusive="NO", EligibleTime=submitted
    )
    usual.update(ExcNodes="", MinTmpDisk=0, cpus_per_task=1)
    usual.update(MinMemory=f"{memory or 2000}M", tres_alloc=f"cpu={cpus},mem={in_all}M,node=1,billing={cpus}")
    return job(*arguments, cpus=cpus, submitted=submitted, **{**usual, **columns})


def reservation(nodes, start=-3600, cores="", flags="SPEC_NODES", users="root", accounts="(null)", lasts=7200):
    """`start` is in seconds from now."""
    return (
        f"ReservationName=r{start} StartTime={NOW + start} EndTime={NOW + start + lasts} Duration=02:00:00 "
        f"Nodes={nodes} Flags={flags} {cores} TRES=cpu=4 Users={users} Groups=(null) Accounts={accounts} "
        f"State={'ACTIVE' if -lasts < start <= 0 else 'INACTIVE'} BurstBuffer=(null)\n"
    )


def with_job(queue, **request):
    """The section `queues` of a configuration that sets the reference job."""
    return {"overrides": {queue: {"job": request}}}


def figures(record, *names):
    return tuple(record.all(name)[0] if name == "Capability" else record[name] for name in names)


def without_estimates(entries):
    """The content of these entries, less the response times, which move with the clock."""
    return {
        dn: {name: values for name, values in attributes.items() if not name.endswith(("responsetime", "waitingtime"))}
        for dn, attributes in entries.content().items()
    }


class Site(Cluster):
    def jobs(self, *lines):
        """In place of the recorded ones, and in the form that a live run asks for."""
        self.manifest["secret"] = SECRET
        self.manifest["commands"] = [each for each in self.manifest["commands"] if each["argv"][0] != "squeue"]
        return self.answer(" ".join(self.squeue_command()), "".join(f"{line}\n" for line in lines))

    def squeue_command(self):
        release = re.search(r"SLURM_VERSION *= (\d+)\.(\d+)", self.text(CONFIG)).groups()
        return squeue.command(SECRET, tuple(map(int, release)))

    def setting(self, **values):
        for key, value in values.items():
            self.edit(CONFIG, lambda text, k=key, v=value: re.sub(rf"(?m)^{k} *= .*", f"{k} = {v}", text))
        return self

    def partition(self, name, **values):
        return self._fields(PARTITIONS, f"PartitionName={name} ", values)

    def node(self, name, **values):
        return self._fields(NODES, f"NodeName={name} ", values)

    def qos(self, name, **values):
        return self._cells(QOS, f"{name}|", values)

    def association(self, account, user="", **values):
        return self._cells(ASSOCIATIONS, f"alpha|{account}|{user}|", values)

    def fail(self, *commands):
        for command in commands:
            self.answer(command, "", "error: Connection refused\n", 1)
        return self

    def _fields(self, command, start, values):
        """None removes a key. A new one goes last."""

        def change(line):
            for key, value in values.items():
                field = "" if value is None else f" {key}={value}"
                line, found = re.subn(rf" {key}=\S*", lambda _, field=field: field, line, count=1)
                line += "" if found else field
            return line

        return self._line(command, start, change)

    def _cells(self, command, start, values):
        """A column that the recording lacks is added."""
        header = self.text(command).partition("\n")[0].replace(" ", "").split("|")
        for name in values.keys() - set(header):
            header.append(name)
            self.edit(command, lambda text, name=name: text.replace("\n", "|\n").replace("\n", f"{name}\n", 1))
        return self._line(
            command, start, lambda line: "|".join(map(str, {**dict(zip(header, line.split("|"))), **values}.values()))
        )

    def _line(self, command, start, change):
        return self.edit(command, lambda text: re.sub(rf"(?m)^{re.escape(start)}.*", lambda m: change(m[0]), text))

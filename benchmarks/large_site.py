"""A recording of a Slurm site of real shape: many users with limits, overlapping partitions, jobs that all differ."""

import json
import random
import re
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from benchmarks.workload import NODE_KINDS
from glue_provider.backends.slurm.commands import argv
from tests.slurm.changes import Site, complete_job
from tests.support.recordings import write_config

FOR_NODES = ["Priority"] * 6 + ["Resources"]
NOT_FOR_NODES = ["Dependency", "AssocMaxJobsLimit", "AssocGrpJobsLimit"]
NODES = "scontrol -a -o -d show node"
PARTITIONS = "scontrol -a -o show partition"
ASSOCIATIONS = "sacctmgr -P show assoc"


class Shape(NamedTuple):
    users: int = 20_000
    accounts: int = 2_000
    nodes: int = 5_000
    jobs: int = 100_000
    queues: int = 20
    vos: int = 5
    # The share of the partitions in which jobs wait for nodes. Their tier is lower, so the others have room to count.
    with_backlog: float = 0.2
    new_jobs: int = 0  # about 0.6 times as many have just been submitted, and fit
    pilots: float = 0.25  # the share of the running jobs that give each VO a usual job of its own in every partition


class Limits(NamedTuple):
    """Functions from a random generator to the cells of sacctmgr's rows. A user can have several rows."""

    account: Callable = lambda chance: {"GrpJobs": chance.randint(20, 500)}
    user: Callable = lambda chance: [{"MaxJobs": chance.randint(2, 100)}]


ON_JOBS = Limits()


def _pilot(vo, chance):
    cpus = (8, 1, 4, 2, 16)[vo % 5]
    return {"cpus": cpus, "MinCpus": cpus, "cpus_per_task": cpus, "memory": cpus * chance.randint(1500, 2500)}


class LargeSite:
    def __init__(self, folder, shape, limits=ON_JOBS):
        self._shape = shape
        self._limits = limits
        self._chance = random.Random(1)
        self.cluster = Site("slurm26.05-a", folder).jobs()
        self._now = int(datetime.strptime(self.cluster.manifest["recorded_at"], "%Y-%m-%dT%H:%M:%S%z").timestamp())
        self._gids = {f"vo{number}": 100_000 + number for number in range(shape.vos)}
        self._nodes_of = defaultdict(list)
        self._users = [self._user(number) for number in range(shape.users)]
        answers = {
            NODES: self._nodes(),
            PARTITIONS: self._partitions(),
            " ".join(argv.ASSOCIATIONS): self._associations(),
            " ".join(self.cluster.squeue_command()): self._jobs(),
            "scontrol -o show reservation": ["No reservations in the system"],
        }
        self.files = []
        for command, lines in answers.items():
            self.cluster.answer(command, "".join(f"{line}\n" for line in lines))
            self.files.append(self.cluster.path(command))
        self.cluster.edit("scontrol show config", lambda text: re.sub(r"(MaxJobCount *=) \d+", r"\1 5000000", text))
        people = {"primary_groups": {user: vo for user, vo, _ in self._users}, "members": {}}
        people["group_names"] = {gid: vo for vo, gid in self._gids.items()}
        (self.cluster.recording / "commands.json").write_text(json.dumps({**self.cluster.manifest, "people": people}))
        vos = {f"vo{n}": {"groups": [f"vo{n}"]} for n in range(shape.vos)}
        self.config = write_config(folder, vos=vos, batch={"timeout": 600})  # the worst shapes are to be measured too

    def arguments(self, command):
        return command, "--replay", self.cluster.recording, *(() if command == "init" else ("-c", self.config))

    def without_recorded_people(self):
        """A replay then asks this machine about the users, as a live run does. Gives their passwd and group files."""
        (self.cluster.recording / "commands.json").write_text(json.dumps(self.cluster.manifest))
        gids = self._gids
        passwd, group = self.cluster.folder / "passwd", self.cluster.folder / "group"
        users = enumerate(self._users, 100_000)
        passwd.write_text("".join(f"{user}:x:{uid}:{gids[vo]}::/home/{user}:/bin/sh\n" for uid, (user, vo, _) in users))
        group.write_text("".join(f"{vo}:x:{gid}:\n" for vo, gid in gids.items()))
        return passwd, group

    def _user(self, number):
        account = number % self._shape.accounts
        return f"u{number:06}", f"vo{account % self._shape.vos}", f"acct{account:05}"

    def _like(self, command, start):
        """A function that gives that recorded line with other values."""
        [line] = [line for line in self.cluster.text(command).splitlines() if line.startswith(start)]
        pieces = re.split(r"(?<!\S)(\w+)=(\S*)", line)

        def with_values(**values):
            triples = zip(pieces[1::3], pieces[2::3], pieces[3::3])
            return "".join(f"{key}={values.get(key, value)}{gap}" for key, value, gap in triples)

        return with_values

    def _nodes(self):
        """Each is in a quarter of the partitions, or at least two."""
        line, queues = self._like(NODES, "NodeName=wn002 "), self._shape.queues
        for number in range(self._shape.nodes):
            name, rack = f"r{number // 40:04}n{number % 40:02}", number // 40
            cpus, memory = NODE_KINDS[rack % len(NODE_KINDS)]
            used = min(cpus, 2 * self._chance.randrange(cpus))
            state = "ALLOCATED" if used == cpus else "MIXED" if used else "IDLE"
            partitions = [f"q{(rack + step) % queues}" for step in range(max(min(queues // 4, 5), 2))]
            for partition in partitions:
                self._nodes_of[partition].append(name)
            yield line(
                NodeName=name,
                NodeAddr=name,
                NodeHostName=name,
                CPUTot=cpus,
                CPUEfctv=cpus,
                CoresPerSocket=cpus // 4,
                CPUAlloc=used,
                RealMemory=memory,
                AllocMem=used * 2000,
                FreeMem=self._chance.randrange(memory),
                CPULoad=f"{self._chance.uniform(0, used):.2f}",
                State=state + "+DRAIN" * (number % 97 == 0),
                Partitions=",".join(partitions),
            )

    def _partitions(self):
        line = self._like(PARTITIONS, "PartitionName=grid ")
        for number in range(self._shape.queues):
            tier, days = 1 if number < self._shape.queues * self._shape.with_backlog else 2, 1 + number % 7
            yield line(
                PartitionName=f"q{number}", AllowGroups="ALL", QoS="N/A", MaxTime=f"{days}-00:00:00", PriorityTier=tier
            )

    def _associations(self):
        header = self.cluster.text(ASSOCIATIONS).partition("\n")[0] + "|GrpWall|GrpTRESRunMins|MaxTRESPerNode"
        columns = header.replace(" ", "").split("|")

        def row(**cells):
            cells = {"Cluster": "alpha", "Share": 1, "QOS": "normal", **cells}
            return "|".join(str(cells.get(column, "")) for column in columns)

        yield header
        yield row(Account="root")
        for number in range(self._shape.vos):
            yield row(Account=f"vo{number}", ParentName="root")
        for number in range(self._shape.accounts):
            vo = f"vo{number % self._shape.vos}"
            yield row(Account=f"acct{number:05}", ParentName=vo, **self._limits.account(self._chance))
        for user, _, account in self._users:
            for cells in self._limits.user(self._chance):
                yield row(Account=account, User=user, **cells)

    def _jobs(self):
        chance, shape = self._chance, self._shape
        for number in range(shape.jobs):
            user, group, account = chance.choice(self._users)
            queue, hours = chance.randrange(shape.queues), chance.randint(1, 23)
            submitted = self._now - chance.randrange(60, 200_000)
            nodes = self._nodes_of[f"q{queue}"] or [""]
            if chance.random() < 0.4:
                state, started = "RUNNING", chance.randint(submitted, self._now)
                columns = {"started": started, "EndTime": self._now + 3600 * hours, "NodeList": chance.choice(nodes)}
                if chance.random() < shape.pilots:
                    vo = chance.randrange(shape.vos)
                    user, group, account = self._users[vo]
                    columns.update(_pilot(vo, chance))
            else:
                state, columns = "PENDING", self._why_it_waits(number, queue, nodes)
            yield complete_job(
                1000 + number,
                state,
                f"q{queue}",
                user,
                group=self._gids[group],
                account=account,
                priority=chance.randint(1, 10**6),
                TimeLimit=f"{hours}:00:00",
                **{"cpus": chance.choice([1, 2, 2, 4, 8]), "submitted": submitted, **columns},
            )

    def _why_it_waits(self, number, queue, nodes):
        chance, shape = self._chance, self._shape
        if number < shape.new_jobs:
            return {"reason": "None", "submitted": self._now}
        if queue >= shape.queues * shape.with_backlog:
            return {"reason": chance.choice(NOT_FOR_NODES)}
        if number < 5000:  # backfill has reached about 500 of them
            return {"reason": "Priority", "started": self._now + 60 * number, "SchedNodes": chance.choice(nodes)}
        return {"reason": chance.choice(FOR_NODES + NOT_FOR_NODES)}

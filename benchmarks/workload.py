"""The users, nodes and jobs of a large site, before any scheduler prints them."""

import json
import random
from datetime import datetime
from typing import NamedTuple

from tests.support.recordings import Cluster, write_config

NODE_KINDS = [(32, 128000), (64, 256000), (96, 384000), (128, 512000)]  # CPUs and MB


class Shape(NamedTuple):
    users: int = 5_000
    nodes: int = 5_000
    jobs: int = 100_000
    queues: int = 20
    vos: int = 5
    # The waiting jobs would fill every node, which leaves no room to count. Without a backlog they are held instead.
    has_backlog: bool = False


class User(NamedTuple):
    name: str
    group: str
    limit: int


class Job(NamedTuple):
    number: int
    user: User
    queue: str
    state: str  # running, waiting or held
    hosts: list  # their names, if it runs
    pieces: int  # each on a host of its own
    cpus_each: int
    memory_each: int
    minutes: int
    submitted: int
    started: int

    @property
    def cpus(self):
        return self.pieces * self.cpus_each


class Node:
    def __init__(self, number, queues):
        """It is in a quarter of the queues, but in two at least and five at most."""
        self.rack = rack = number // 40
        self.name = f"r{rack:04}n{number % 40:02}"
        self.cpus, self.memory = NODE_KINDS[rack % len(NODE_KINDS)]
        self.queues = [queues[(rack + step) % len(queues)] for step in range(max(min(len(queues) // 4, 5), 2))]
        self.is_offline = number % 97 == 0
        self.slots = []  # the number of the job in each one that is taken
        self.used_memory = 0

    def has_room(self, cpus, memory):
        return len(self.slots) + cpus <= self.cpus and self.used_memory + memory <= self.memory


class Site:
    """A recording in which a subclass replaces the answers. The nodes fill up while it goes through `jobs()`."""

    def __init__(self, recording, folder, shape):
        self.shape = shape
        self.chance = random.Random(1)
        self.cluster = Cluster(recording, folder)
        self.now = int(datetime.strptime(self.cluster.manifest["recorded_at"], "%Y-%m-%dT%H:%M:%S%z").timestamp())
        self.queues = [f"q{number}" for number in range(shape.queues)]
        self.groups = [f"vo{number}" for number in range(shape.vos)]
        self.users = [User(f"u{n:06}", f"vo{n % shape.vos}", self.chance.randint(2, 100)) for n in range(shape.users)]
        self.nodes = [Node(number, self.queues) for number in range(shape.nodes)]
        self.nodes_of = {queue: [node for node in self.nodes if queue in node.queues] for queue in self.queues}
        self.files = []
        self.config = write_config(folder, vos={group: {"groups": [group]} for group in self.groups})
        self.cluster.manifest["people"] = {"primary_groups": {user.name: user.group for user in self.users}}
        (self.cluster.recording / "commands.json").write_text(json.dumps(self.cluster.manifest))

    def arguments(self, command):
        return command, "--replay", self.cluster.recording, *(() if command == "init" else ("-c", self.config))

    def write(self, command, lines):
        """As they come, since a million of PBS's records are a gigabyte."""
        path = self.cluster.answer(command, "").path(command)
        with path.open("w") as file:
            file.writelines(f"{line}\n" for line in lines)
        self.files.append(path)

    def jobs(self):
        chance = self.chance
        for number in range(1, self.shape.jobs + 1):
            queue, pieces = chance.choice(self.queues), chance.choice([1] * 18 + [2, 4])
            cpus = chance.choice([1, 1, 2, 4, 8, 16])
            memory = cpus * chance.randrange(500, 4000)
            state = chance.choices(["running", "waiting", "held"], [40, 55, 5])[0]
            hosts = self._start(number, queue, pieces, cpus, memory) if state == "running" else []
            if state == "running" and not hosts:
                state = "waiting"
            if state == "waiting" and not self.shape.has_backlog:
                state = "held"
            submitted = self.now - 300 - 200_000 * (self.shape.jobs - number) // self.shape.jobs
            user, minutes = chance.choice(self.users), chance.randint(10, 1440)
            started = chance.randint(max(submitted, self.now - 60 * minutes), self.now - 300)
            yield Job(number, user, queue, state, hosts, pieces, cpus, memory, minutes, submitted, started)

    def _start(self, number, queue, pieces, cpus, memory):
        nodes = self.chance.sample(self.nodes_of[queue], pieces) if self.nodes_of[queue] else []
        if not all(node.has_room(cpus, memory) for node in nodes):
            return []
        for node in nodes:
            node.slots += [number] * cpus
            node.used_memory += memory
        return [node.name for node in nodes]

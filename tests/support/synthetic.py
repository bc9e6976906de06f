"""Recordings grown to any size, by repeating recorded lines under new names."""

import itertools
import re

from tests.support.recordings import Cluster

JOB_COMMANDS = {"slurm26.05-a": "squeue -a -h -o", "openpbs-a": "qstat -f", "volclava-a": "bjobs -u all -w"}


def large_slurm(folder, nodes, queues=1):
    """Nodes in every recorded state, all in the partition `grid`, which has `queues` - 1 twins."""
    cluster = Cluster("slurm26.05-a", folder)
    names = ["grid", *(f"twin{number}" for number in range(1, queues))]
    recorded = re.findall(r"^NodeName=(?!wn099).*\n", cluster.text("scontrol -a -o -d show node"), re.MULTILINE)
    common = [line for line in recorded if line.startswith(("NodeName=wn001", "NodeName=wn002"))]
    patterns = itertools.cycle(recorded + common * 12)
    lines = []
    for number, line in zip(range(nodes), patterns):
        line = re.sub(r"\b(NodeName|NodeAddr|NodeHostName)=\S+", rf"\1=n{number:05}", line)
        lines.append(re.sub(r"\bPartitions=\S+", f"Partitions={names[number % queues]}", line))
    [grid] = re.findall(r"^PartitionName=grid .*\n", cluster.text("scontrol -a -o show partition"), re.MULTILINE)
    cluster.answer("scontrol -a -o show partition", "".join(grid.replace("=grid ", f"={n} ", 1) for n in names))
    return cluster.answer("scontrol -a -o -d show node", "".join(lines))


def with_many_jobs(name, folder, jobs):
    """Written as it goes, since a million of PBS's records are a gigabyte."""
    cluster, command = Cluster(name, folder), JOB_COMMANDS[name]
    text = cluster.text(command)
    if name.startswith("openpbs"):
        header, records = "", [f"Job Id: {each}" for each in text.split("Job Id: ")[1:] if "[" not in each[:12]]
    else:
        lines = text.splitlines(keepends=True)
        header = lines.pop(0) if name.startswith("volclava") else ""
        records = [line for line in lines if re.match(r"\d+[ |]", line)]
    halves = [re.split(r"\d+", record, maxsplit=1) for record in records]
    path = cluster.answer(command, "").path(command)
    with path.open("w") as file:
        file.write(header)
        file.writelines(f"{head}{n}{tail}" for n, (head, tail) in zip(range(1, jobs + 1), itertools.cycle(halves)))
    return cluster

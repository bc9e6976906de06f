"""`bqueues -l`."""

import re
from typing import NamedTuple

from glue_provider.backends.lsf import tables
from glue_provider.backends.units import count, megabytes
from glue_provider.model import FairShare, Limit, Limits
from glue_provider.runner import Output

_LIMIT_NAMES = re.compile(r"(?: *[A-Z_]+LIMIT)+ *")
_VALUE = re.compile(r"(\d+(?:\.\d+)?) ?(min|[KMGTPE]B?\b|)(?: of \S+)?")
_FIELDS = {  # a limit's name: the fields of Limits for its maximum and its default
    "RUNLIMIT": ("wall_time", "default_wall_time"),
    "CPULIMIT": ("cpu_time", "default_cpu_time"),
    "PROCLIMIT": ("job_slots", None),
    "TASKLIMIT": ("job_slots", None),
    "MEMLIMIT": ("memory", None),
    "SWAPLIMIT": ("virtual_memory", None),
}
_STATISTICS = ("PRIO", "STATUS", "MAX", "JL/U", "NJOBS", "PEND")


class LsfQueue(NamedTuple):
    name: str
    accepts_jobs: bool
    starts_jobs: bool
    priority: int
    limits: Limits
    limit_sources: dict[str, str]
    slots_per_host: Limit
    slots_per_cpu: float  # 0: no limit
    slots_in_use: int
    slots_pending: int
    hosts: list[str]
    users: list[str]
    preemptable: bool
    fair_shares: list[FairShare]


def read_queues(output: Output) -> list[LsfQueue]:
    _, *texts = re.split(r"^QUEUE: +", output.text(), flags=re.MULTILINE)
    if not texts:
        raise ValueError("it lists no queue")
    if texts[-1].rstrip().endswith("-" * 20):
        raise ValueError("it is cut short")
    return list({queue.name: queue for queue in map(_queue, texts)}.values())


def _queue(text: str) -> LsfQueue:
    name = text.split(None, 1)[0]
    # The description comes first, and can hold any of the words that we look for.
    body = re.split(r"^PARAMETERS/STATISTICS *$", text, flags=re.MULTILINE)[-1]
    lines = iter(body.split("\n"))
    header = tables.after_header(lines, _STATISTICS)
    cells = next(lines, "").split()
    if len(cells) != len(header):
        raise ValueError(f"the statistics of queue {name} do not fit their header")
    row = dict(zip(header, cells))
    opening, _, activity = row["STATUS"].partition(":")

    found = read_limits(body.partition("\nSCHEDULING PARAMETERS")[0])
    for field, column in (("running_jobs", "MAX"), ("user_running_jobs", "JL/U")):
        if row[column] != "-":
            found[field] = (count(row[column]), f"{column} (slots)")
    pending = count(row["PEND"])
    return LsfQueue(
        name=name,
        accepts_jobs=opening == "Open",
        starts_jobs=activity.startswith("Active"),
        priority=int(row["PRIO"]),
        limits=Limits(**{field: limit for field, (limit, _) in found.items()}),
        limit_sources={field: source for field, (_, source) in found.items()},
        slots_per_host=tables.slot_limit(row.get("JL/H", "-")),
        slots_per_cpu=0 if row.get("JL/P", "-") == "-" else float(row["JL/P"]),
        slots_in_use=max(count(row["NJOBS"]) - pending, 0),
        slots_pending=pending,
        hosts=_word_list(body, "HOSTS", name),
        users=_word_list(body, "USERS", name),
        preemptable=bool(re.search(r"^(SCHEDULING POLICIES|PREEMPTION).*PREEMPTABLE", body, re.MULTILINE)),
        fair_shares=_fair_shares(body, name),
    )


def read_limits(text: str) -> dict[str, tuple[int, str]]:
    """By field of Limits, with the source. Each line of names is followed by its values, in order."""
    found = {}
    defaults = False
    lines = iter(text.split("\n"))
    for line in lines:
        if line.strip() in ("DEFAULT LIMITS:", "MAXIMUM LIMITS:"):
            defaults = "DEFAULT" in line
        elif _LIMIT_NAMES.fullmatch(line):
            for name, value in _limit_values(line.split(), next(lines, "")).items():
                field = _FIELDS[name][defaults]
                if field:
                    found[field] = (value, f"default {name}" if defaults else name)
    return found


def _limit_values(names: list[str], line: str) -> dict[str, int]:
    values = _VALUE.findall(line)
    # Only the slot limit can have more than one value: minimum, default and maximum.
    spare = len(values) - len(names)
    slot_limits = [index for index, name in enumerate(names) if name in ("PROCLIMIT", "TASKLIMIT")]
    if slot_limits and 0 < spare < 3:
        del values[slot_limits[0] : slot_limits[0] + spare]
    if len(values) != len(names):
        raise ValueError(f"{line.strip()[:60]!r} does not fit {' '.join(names)}")
    return {name: _amount(name, *value) for name, value in zip(names, values) if name in _FIELDS}


def _amount(name: str, number: str, unit: str) -> int:
    if name in ("MEMLIMIT", "SWAPLIMIT"):
        return megabytes(number + unit, bare_unit="k")
    if (unit == "min") != (name in ("RUNLIMIT", "CPULIMIT")):
        raise ValueError(f"{name} has the unit {unit!r}")
    return round(float(number) * 60) if unit == "min" else count(number)


def _word_list(body: str, key: str, queue: str) -> list[str]:
    match = re.search(rf"^{key}: *(.*(?:\n +\S.*)*)", body, re.MULTILINE)
    if not match:
        raise KeyError(f"{key} of queue {queue}")
    # OpenLava spells out "all users" and "all hosts used by ...".
    return ["all"] if match[1].startswith(("all users", "all hosts")) else match[1].split()


def _fair_shares(body: str, queue: str) -> list[FairShare]:
    tables_of_shares = re.findall(r"^SHARE_INFO_FOR: .*\n.*USER/GROUP.*\n((?:.*\S.*\n)*)", body, re.MULTILINE)
    rows = re.findall(r"^ *(\S+) +(\d+) +(\d+\.\d+) ", "".join(tables_of_shares), re.MULTILINE)
    return [FairShare(name, queue, float(shares), float(priority)) for name, shares, priority in rows]

"""`bqueues -l`."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Optional

from glue_provider.backends.lsf.commands import tables
from glue_provider.backends.lsf.commands.loads import Values, read_thresholds
from glue_provider.backends.lsf.queues.job_limits import LsfJobLimits, read_job_limits
from glue_provider.backends.shared.units import count
from glue_provider.common.text import excerpt
from glue_provider.model import UNKNOWN, UNLIMITED, FairShare, Limit, Limits, Sourced
from glue_provider.runner import Output

_STATISTICS = ("PRIO", "STATUS", "MAX", "JL/U", "NJOBS", "PEND")
_END_OF_DESCRIPTION = re.compile(r"^PARAMETERS/STATISTICS *$", re.MULTILINE)
# Open:Inact_Win
_STATUS = re.compile(r"(?:Open|Closed):[A-Za-z_]+")
# `HOSTS:  wn1 wn2`, `Maximum slot reservation time: 60 seconds` or `TERMINATE_WHEN = LOAD`, with any indented lines
_SETTING = re.compile(r"^([A-Z][A-Za-z_ /]{1,60}?) ?[:=] *(.*(?:\n +\S.*)*)", re.MULTILINE)
# Interval for a host to accept two jobs is 20 seconds
_ACCEPT_INTERVAL = re.compile(r"^Interval for a host to accept two jobs is (\d{1,9}) seconds", re.MULTILINE)
# Schedule delay for a new job is 10 seconds
_SCHEDULE_DELAY = re.compile(r"^Schedule delay for a new job is (\d{1,9}) seconds", re.MULTILINE)
# SHARE_INFO_FOR: grid/
#  USER/GROUP  SHARES  PRIORITY  STARTED ...
#  atlas001        50    16.667        0 ...
_SHARE_TABLE = re.compile(r"^SHARE_INFO_FOR:.*\n.*USER/GROUP.*\n((?:.*\S.*\n)*)", re.MULTILINE)
_SHARE_ROW = re.compile(r"^ *(\S+) +(\d+) +(\d+\.\d+) ", re.MULTILINE)
# A blank line, and maybe a line of dashes, end a queue that is complete.
_COMPLETE_END = re.compile(r"\n\n(?:-+\n+)?\Z")
_RESERVING = ("Maximum slot reservation time", "Maximum resource reservation time", "SLOT_RESERVE", "RESOURCE_RESERVE")


class SlotCounts(NamedTuple):
    """Slots, as the scheduler counts them."""

    started: int  # running, suspended and reserved
    pending: int  # waiting and held
    reserved: int = 0


class LsfQueue(NamedTuple):
    name: str
    status: str
    priority: Optional[int]
    use: Optional[SlotCounts]  # None: its row cannot be read
    limits: Limits
    job_limits: LsfJobLimits
    slots_per_host: Limit
    slots_per_cpu: Optional[float]
    unreadable: Mapping[str, str]  # the text of those among MAX, JL/U, JL/P and JL/H that cannot be read
    accept_interval: Optional[int]  # None: not printed
    schedule_delay: int
    thresholds: Values
    settings: Mapping[str, str]  # the lines such as `RES_REQ: ...`
    fair_shares: list[FairShare]

    def words(self, setting: str) -> list[str]:
        return tables.names(self.settings.get(setting, "").split())

    def has_policy(self, policy: str) -> bool:
        return policy in self.settings.get("SCHEDULING POLICIES", "") + self.settings.get("PREEMPTION", "")

    def outranks(self, other: "LsfQueue") -> bool:
        return self.priority is not None and other.priority is not None and self.priority > other.priority

    @property
    def starts_jobs(self) -> bool:
        return self.status.partition(":")[2].startswith("Active")

    @property
    def has_waiting_jobs(self) -> bool:
        return self.use is None or self.use.pending > 0

    @property
    def reserves_slots(self) -> bool:
        """Whether a job that does not fit yet collects the slots that become free."""
        return not self.settings.keys().isdisjoint(_RESERVING)

    @property
    def limits_each_host(self) -> bool:
        return self.slots_per_host is not UNLIMITED or self.slots_per_cpu is not None


def read_queues(output: Output) -> list[LsfQueue]:
    return list({name: _queue(name, body) for name, body in bodies(output)}.values())


def bodies(output: Output) -> Iterator[tuple[str, str]]:
    """Each queue's name, and its text without the description, which can hold any of the words that we look for."""
    _, *texts = re.split(r"^QUEUE: +(?=\S+ *$)", output.text(), flags=re.MULTILINE)
    if not texts:
        raise ValueError("it lists no queue")
    if texts[-1].rstrip().endswith("-" * 20):
        raise ValueError("it is cut short")
    return ((text.split(None, 1)[0], _END_OF_DESCRIPTION.split(text)[-1]) for text in texts)


def read_slot_counts(output: Output) -> dict[str, SlotCounts]:
    """`bqueues -w`."""
    return tables.read_rows(output, ["QUEUE_NAME", "NJOBS", "PEND"], use_in, [])


def use_in(row: tables.Row) -> SlotCounts:
    pending, reserved = count(row["PEND"]), row.get("RSV", "")
    return SlotCounts(max(count(row["NJOBS"]) - pending, 0), pending, int(reserved) if reserved.isdecimal() else 0)


def _queue(name: str, body: str) -> LsfQueue:
    row = _statistics(body, name)
    # OpenLava leaves out the line of an empty list of hosts.
    settings = {key.strip(): " ".join(value.split()) for key, value in _SETTING.findall(body)}
    if "HOSTS" not in settings and not ("USERS" in settings and _COMPLETE_END.search(body[-200:])):
        raise KeyError(f"HOSTS of queue {name}")

    job_limits = read_job_limits(body.partition("\nSCHEDULING PARAMETERS")[0])
    slot_limits = {column: tables.limit_or_unknown(row.get(column, "-")) for column in ("MAX", "JL/U", "JL/H")}
    unreadable = {column: row[column] for column, limit in slot_limits.items() if limit is UNKNOWN}
    try:
        slots_per_cpu = tables.slots_per_cpu(row.get("JL/P", "-"))
    except ValueError:
        slots_per_cpu, unreadable["JL/P"] = None, row["JL/P"]
    try:
        use = use_in(row)
    except ValueError:
        use = None
    found = dict(job_limits.by_field)
    for field, column in (("running_jobs", "MAX"), ("user_running_jobs", "JL/U")):
        if column in unreadable:
            found[field] = Sourced(UNKNOWN, f"{column} cannot be read from {excerpt(row[column])}")
        elif slot_limits[column] is not UNLIMITED:
            found[field] = Sourced(slot_limits[column], f"{column} (slots)")

    interval, delay = _ACCEPT_INTERVAL.search(body), _SCHEDULE_DELAY.search(body)
    return LsfQueue(
        name=name,
        status=row["STATUS"],
        priority=int(row["PRIO"]) if re.fullmatch(r"-?[0-9]{1,10}", row["PRIO"]) else None,
        use=use,
        limits=Limits.of(found),
        job_limits=job_limits,
        slots_per_host=slot_limits["JL/H"],
        slots_per_cpu=slots_per_cpu,
        unreadable=unreadable,
        accept_interval=int(interval[1]) if interval else None,
        schedule_delay=int(delay[1]) if delay else 0,
        thresholds=read_thresholds(body),
        settings=settings,
        fair_shares=_fair_shares(body, name),
    )


def _statistics(body: str, queue: str) -> tables.Row:
    lines = iter(body.split("\n"))
    header = tables.after_header(lines, _STATISTICS)
    cells = next(lines, "").split()
    if len(cells) == len(header):
        return dict(zip(header, cells))
    # We cannot tell which figure is which, so each gets the whole line, which is no number.
    line = " ".join(cells)
    status = _STATUS.search(line)
    if not status:
        raise KeyError(f"the status of queue {queue}")
    return {**dict.fromkeys(header, line), "STATUS": status[0]}


def _fair_shares(body: str, queue: str) -> list[FairShare]:
    found = _SHARE_ROW.findall("".join(_SHARE_TABLE.findall(body)))
    return [FairShare(name, queue, float(shares), float(priority)) for name, shares, priority in found]

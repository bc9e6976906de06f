"""The one text form in which PBS prints servers, queues, nodes, jobs and reservations.

Any user can break the JSON and XML forms with an odd byte in a job.
"""

import calendar
import io
import re
import sys
from collections.abc import Iterator
from typing import Optional

from glue_provider.common.text import excerpt
from glue_provider.runner import Output

_ATTRIBUTE = re.compile(r"\n *([^\s=]+) = ?(.*)")  # `    max_run = [o:PBS_ALL=20]`
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_DATE = re.compile(r"\w+ (\w+) +(\d\d?) (\d\d):(\d\d):(\d\d) (2\d\d\d)", re.ASCII)  # Sat Dec 26 07:16:34 2026
_NUMBER = re.compile(r"-?[0-9]{1,12}")
_LONGEST_RECORD = 8 << 20  # the middle of a longer one is dropped
_OVERLAP = 4096


class PbsRecord(dict[str, str]):
    """A record's attributes. Of a repeated one it has the first value, and `repeated` has them all."""

    def __init__(self, text: str) -> None:
        self.name = text.partition("\n")[0].strip()
        # Thousands of nodes have the same keys.
        self.repeated = [(sys.intern(key), value.strip()) for key, value in _ATTRIBUTE.findall(text)]
        super().__init__(reversed(self.repeated))

    def is_true(self, key: str) -> bool:
        return self.get(key, "").lower() == "true"

    def under(self, family: str) -> dict[str, str]:
        """For example, `resources_max` gives {"walltime": "02:00:00"}."""
        prefix = f"{family}."
        return {key.removeprefix(prefix): value for key, value in reversed(self.items()) if key.startswith(prefix)}

    def names(self, key: str) -> list[str]:
        """The items of a comma-separated list, which can take several lines."""
        values = [value for name, value in self.repeated if name == key]
        return [name.strip() for value in values for name in value.split(",") if name.strip()]


def record_texts(output: Output, heading: str) -> Iterator[str]:
    """Each record from its name on, with wrapped lines joined. Nodes have no heading."""
    # Values can hold blank lines, so a record starts only at a heading, or at a name with an attribute under it.
    boundary = re.compile("\n\n" + (re.escape(heading) or r"(?=\S+\n +\S+ = )"))
    searched = io.StringIO()  # the start of a long record, which is not searched again for each block
    unfinished, started = "\n\n", False
    for block in output.blocks():
        *finished, unfinished = boundary.split(unfinished + block)
        if finished:
            finished[0], searched = searched.getvalue() + finished[0], io.StringIO()
            if not started and finished.pop(0).strip():
                raise ValueError("it starts with something other than a record")
            started = True
            yield from map(_unwrapped, finished)
        if len(unfinished) > _OVERLAP:
            if searched.tell() < _LONGEST_RECORD:
                searched.write(unfinished[:-_OVERLAP])
            unfinished = unfinished[-_OVERLAP:]
    last = searched.getvalue() + unfinished
    if not started and last.strip():
        raise ValueError(f"{excerpt(last.strip())} is not a record")
    if started:
        if not last.endswith("\n\n"):
            raise ValueError("its last record is cut short")
        yield _unwrapped(last)


def _unwrapped(text: str) -> str:
    return text.replace("\n\t", "")


def read_records(output: Output, heading: str, required: str) -> list[PbsRecord]:
    """If no record has the `required` attribute, this is the output of some other command."""
    found = [PbsRecord(text) for text in record_texts(output, heading)]
    if found and not any(required in record for record in found):
        raise KeyError(required)
    return list({record.name: record for record in found}.values())


def read_qmgr_list(output: Output, kind: str) -> list[PbsRecord]:
    """Each record starts with a line such as `Sched default` or `Resource ngpus`."""
    before, *texts = re.split(rf"^{kind} ", output.text().replace("\n\t", ""), flags=re.MULTILINE)
    if any(line.strip() and not line.startswith("#") for line in before.split("\n")):
        raise ValueError("it starts with something other than a record")
    return [PbsRecord(text) for text in texts]


def timestamp(text: str) -> Optional[float]:
    """Dates carry no zone; the commands run in UTC. Old versions print seconds since 1970."""
    match = _DATE.fullmatch(text)
    if not match:
        return number(text)
    month, day, hour, minute, second, year = match.groups()
    if month not in _MONTHS:
        return None
    return calendar.timegm((int(year), _MONTHS.index(month) + 1, int(day), int(hour), int(minute), int(second)))


def short_id(job: str) -> str:
    """`7[2]` for `7[2].server.example.org`. Commands differ in how much of the server's name they print."""
    return job.partition(".")[0]


def first_name(names: str) -> str:
    """`lhcb` for `lhcb@ce.example.org,cms`."""
    return names.partition(",")[0].partition("@")[0]


def number(text: str) -> Optional[int]:
    """For figures that we can do without."""
    return int(text) if text and _NUMBER.fullmatch(text) else None

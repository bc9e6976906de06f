"""What a recording stores of LSF's answers. A value whose label is not named here is left out."""

import re
from collections.abc import Iterable, Iterator

from glue_provider.backends.lsf import doubts, settings
from glue_provider.backends.lsf.commands import loads
from glue_provider.backends.lsf.commands.running import read_listing
from glue_provider.backends.lsf.jobs import listing, pending, rows
from glue_provider.backends.lsf.jobs.long_recording import LongListingKeeper
from glue_provider.backends.lsf.limits import blimits
from glue_provider.backends.lsf.nodes import reserving, resources
from glue_provider.backends.lsf.queues import access, definitions
from glue_provider.backends.lsf.queues.res_req import UNIT_SETTING
from glue_provider.common.free_text import LEFT_OUT, if_plain
from glue_provider.runner import Output
from glue_provider.runner.record import UnknownCommand

# These print only names, states and figures.
_KEPT_WHOLE = frozenset({
    "lsid", "bqueues -w", "lsload -w", "bugroup -r -w", "busers -w all", "busers all", "brsvs",
})  # fmt: skip
_KEPT_WHOLE_WITH_NAMES = ("lshosts -w", "bhosts -w", "bhosts -w -X", "bmgroup -r -w")  # that jobs can ask for
_QUEUE_LABELS = {*doubts.COUNTED_IN_QUEUES, "PREEMPTION", "SHARE_INFO_FOR"}
# `PRE_EXEC:  /opt/check`, with any indented lines. All else below a queue's description is a table of figures.
_LABELLED = re.compile(r"^([A-Za-z][^:=\n]*?) ?[:=] *(.*(?:\n +\S.*)*)", re.MULTILINE)
_NO_JOBS = "No unfinished job found\n"


class LsfRecording:
    def __init__(self) -> None:
        self._in_conditions: set[str] = set()  # the words of each RES_REQ
        self._long_listing = LongListingKeeper()

    def kept(self, output: Output) -> Iterator[str]:
        command = " ".join(output.argv)
        if command in _KEPT_WHOLE_WITH_NAMES:
            return self._long_listing.noting_words(output.blocks())
        if command in _KEPT_WHOLE:
            return output.blocks()
        keepers = {
            "bqueues -l": self._queues,
            "bjobs -u all -w": self._jobs,
            "bjobs -u all -UF": self._long_listing.kept,
            "bjobs -u all -p -w": _reasons,
            "bjobs -u all -A -w": _arrays,
            "bparams -l": self._parameters,
            "bhosts -l": self._host_loads,
            **dict.fromkeys(("bhosts -s", "lshosts -s", "lsload -s"), self._shared_resources),
            "lsinfo": lambda output: self._long_listing.noting_words(_resource_kinds(output)),
            "bugroup -l": _divided_groups,
            "blimits -c": self._resource_limits,
            reserving.COMMAND: _reserving_methods,
            **dict.fromkeys(("bresources -g", "bhpart"), _whether_empty),
        }
        if command not in keepers:
            raise UnknownCommand
        return keepers[command](output)

    def _queues(self, output: Output) -> Iterator[str]:
        for name, body in definitions.bodies(output):
            yield f"QUEUE: {name}\nPARAMETERS/STATISTICS\n" + _LABELLED.sub(self._setting, body)

    def _setting(self, setting: re.Match[str]) -> str:
        label, value = setting[1].strip(), setting[2].strip()
        if label == "RES_REQ":
            self._in_conditions.update(re.findall(r"\w+", value))
        return setting[0] if label in _QUEUE_LABELS else f"{label}: {if_plain(value)}"

    def _host_loads(self, output: Output) -> Iterator[str]:
        for host, table in resources.rows_of_hosts(output):
            yield f"HOST {host}\n"
            for label, cells in table.items():
                if cells:
                    yield " ".join(name for name, _ in cells) + "\n"
                    yield " ".join([label, *(self._value(name, cell) for name, cell in cells)]) + "\n"

    def _shared_resources(self, output: Output) -> Iterator[str]:
        shared = resources.shared_rows(output)
        yield "RESOURCE VALUE RESERVED LOCATION\n" if shared else "No shared resource\n"
        self._long_listing.words.update(name for name, *_ in shared)
        for name, value, reserved, hosts in shared:
            yield " ".join([name, self._value(name, value), self._value(name, reserved), *hosts]) + "\n"

    def _value(self, resource: str, cell: str) -> str:
        is_figure = loads.number(loads.figure(cell)) is not None
        if is_figure or if_plain(cell) == cell or resource in self._in_conditions:
            self._long_listing.words.update(re.findall(r"\w+", cell) if not is_figure else ())
            return cell
        return self._long_listing.disguised(cell)

    def _resource_limits(self, output: Output) -> Iterator[str]:
        sections = blimits.read_sections(output)
        for section in sections:
            self._long_listing.projects.update(blimits.projects_in(section))
            yield "".join(["Begin Limit\n", *(f"{name} = {value}\n" for name, value in section.items()), "End Limit\n"])
        if not sections:
            yield "No limit\n"

    def _parameters(self, output: Output) -> Iterator[str]:
        """It must first see `blimits -c`, since the default project matters only if a limit names it."""
        for name, value in settings.read_parameters(output).values.items():
            is_read = name in settings.READ or doubts.PARAMETERS.could_limit(name)
            if name == UNIT_SETTING or (name == settings.DEFAULT_PROJECT and value in self._long_listing.projects):
                yield f"{name} = {value}\n"
            else:
                yield f"{name} = {if_plain(value) if is_read else LEFT_OUT}\n"

    def _jobs(self, output: Output) -> Iterator[str]:
        return _job_rows(self._long_listing.noting_jobs(rows.read_rows(output)))


def _job_rows(listed: Iterable[rows.BjobsRow]) -> Iterator[str]:
    header = "JOBID USER STAT QUEUE EXEC_HOST JOB_NAME SUBMIT_TIME\n"
    for row in listed:
        # A job that has not started has no hosts, so that cell holds the first word of its name.
        hosts = ":".join(row.hosts) if listing.has_started(row.status) else "-"
        date = rows.date_in(row) or "0:00"
        yield f"{header}{row.job} {row.user} {row.status} {row.queue} {hosts} {LEFT_OUT} {date}\n"
        if row.has_stray_line:
            yield f"{LEFT_OUT} {date}\n"
        header = ""
    if header:
        yield _NO_JOBS


def _reasons(output: Output) -> Iterator[str]:
    header = "JOBID USER STAT QUEUE\n"
    for job, reasons in pending.reasons_of_jobs(output):
        yield "".join([f"{header}{job} - PEND -\n", *(f" {reason};\n" for reason in reasons)])
        header = ""
    if header:
        yield _NO_JOBS


def _arrays(output: Output) -> Iterator[str]:
    throttles = pending.read_throttles(output)
    yield "JOBID ARRAY_SPEC OWNER NJOBS PEND DONE RUN EXIT SSUSP USUSP PSUSP\n" if throttles else _NO_JOBS
    for user, array, limit, running in throttles:
        yield f"{array} [{LEFT_OUT}]%{limit} {user} 0 0 0 {running} 0 0 0 0\n"


def _resource_kinds(output: Output) -> Iterator[str]:
    yield "RESOURCE_NAME TYPE ORDER\n"
    yield from (" ".join(row) + "\n" for row in resources.rows_of_kinds(output))


def _divided_groups(output: Output) -> Iterator[str]:
    for line in output.lines():
        if line.startswith("GROUP_NAME:"):
            yield " ".join(line.split()[:2]) + "\n"
        elif shares := [share[0] for share in access.SHARE.finditer(line)]:
            yield " ".join(["SHARES:", *shares]) + "\n"


def _reserving_methods(output: Output) -> Iterator[str]:
    yield "RESOURCE METHOD\n"
    yield from (f"{name} PER_{method.upper()}\n" for name, method in reserving.read_methods(output).items())


def _whether_empty(output: Output) -> Iterator[str]:
    yield f"{LEFT_OUT}\n" if read_listing(output) else "No entry\n"

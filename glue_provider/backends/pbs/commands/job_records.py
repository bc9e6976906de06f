"""Telling the server's lines in `qstat -f` from a user's.

Some listings print newlines in a user's text as they are, so that text can look like attributes or like further jobs.
A record has this order, and a user's text can be in the attributes with a star:

    Job_Owner, job_state, queue, Account_Name*, Error_Path*, exec_host, group_list, Hold_Types, mtime, Output_Path*,
    qtime, Rerunable, Resource_List, substate, Variable_List*, egroup, comment, etime, submit_args*, start_time, project
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Optional

from glue_provider.backends.pbs.commands.records import record_texts
from glue_provider.runner import Output

Attributes = dict[str, str]


# Marks: what a record's text shows about forgery. `record` drops the text, and keeps these on the ID's line.
AFTER_TEXT = "after-user-text"  # an earlier record has a user's text, of which this one could be a part
AFTER_CUT = "after-cut-record"  # an earlier record ends in a user's text, and no complete one has come since
IMITATES = "imitates-attributes"  # its own text does
WHOLE = "whole"  # it has a user's text, and the server's last attributes follow that
HAS_HEAD = "has-head"  # it has its first attributes as a server prints them
_MARKS = frozenset({AFTER_TEXT, AFTER_CUT, IMITATES, WHOLE, HAS_HEAD})


@dataclass
class PbsJobRecord:
    id: str
    attributes: Attributes
    marks: set[str]

    def resource_list(self) -> dict[str, str]:
        prefix = "Resource_List."
        return {key.removeprefix(prefix): value for key, value in self.attributes.items() if key.startswith(prefix)}


JOB_HEADING = "Job Id: "
# 7[2].server.example.org, or 7-2.server on Torque 2; then any marks
_ID_LINE = re.compile(r"(\d{1,20}(?:\[\d*\]|-\d+)?(?:[.@]\S{1,500})?)(?: \(([a-z -]*)\))? *(?:\n|$)")
_BEFORE_ALL_TEXT = ("Job_Owner", "job_state", "queue")

# The names of the attributes that we read, by their place in a record
_HEAD = r"Job_Owner|job_state|queue|Account_Name|group_list|Hold_Types|Priority|[mq]time|exec_(?:host|gpus|vnode)"
_BODY = r"Resource_List\.[\w-]{1,80}|stime|substate|egroup"
_LAST = r"start_time|project|max_run_subjobs|array_state_count|job_array_request|estimated\.(?:start_time|exec_vnode)"
_TAIL = rf"etime|comment|{_LAST}"  # the first two come before the arguments

_WANTED = re.compile(rf"\n    ({_HEAD}|{_BODY}|{_TAIL}) = (.*)")  # `    job_state = R`
_WANTED_AFTER_HEAD = re.compile(rf"\n    (?:{_BODY}|{_TAIL}) = ")  # `    Resource_List.ncpus = `
_WANTED_IN_VARIABLES = re.compile(rf"\n    ({_TAIL}) = (.*)")  # `    etime = Fri Dec 25 16:08:35 2026`
_WANTED_IN_ARGUMENTS = re.compile(rf"\n    ({_LAST}) = (.*)")  # `    project = _pbs_project_default`
_END_OF_HEAD = "\n    Rerunable = "
_VARIABLES = "\n    Variable_List = "
_ARGUMENTS = re.compile(r"\n    (?:submit_args|Submit_arguments) = ")  # `    submit_args = `
_TEXTS = r"Account_Name|Error_Path|Output_Path|Variable_List|submit_args|Submit_arguments"
_USER_TEXT = re.compile(rf"\n    (?:{_TEXTS}) = ")  # `    Error_Path = `
_OTHER_ATTRIBUTE = re.compile(rf"\n    (?!(?:{_TEXTS}) = )[\w.-]+ = ")  # `    Submit_Host = `
# `    euser = ops002`, then `    egroup = lhcb`
_GROUP = re.compile(r"\n    euser = \S+\n    (egroup) = ([^\s,]+)(?=\n    \w|\n*$)")
_AFTER_VARIABLES = re.compile(
    r"\n    (?:project|etime|euser|comment|fault_tolerant|[Ss]ubmit_\w+) = "
)  # `    euser = `


def job_records(output: Output) -> Iterator[PbsJobRecord]:
    reader = _JobRecordReader()
    for text in record_texts(output, JOB_HEADING):
        last = reader.job
        reader.read(text)
        if last and last is not reader.job:
            yield last
    if reader.job:
        yield reader.job


class _JobRecordReader:
    def __init__(self) -> None:
        self.job: Optional[PbsJobRecord] = None  # the next text can still be a part of it
        self._in_variables = False  # the last text ended inside a job's variables
        self._has_seen_user_text = False
        self._is_after_cut = False

    def read(self, text: str) -> None:
        """The text is either the next job, or more of the last one."""
        id_line = _ID_LINE.match(text)
        early, variables, arguments = _parts(text)
        pairs = _WANTED.findall(early)
        found = dict(reversed(pairs))
        is_in_known_order = "job_state" in found
        if not is_in_known_order:
            found = dict(reversed(_WANTED.findall(text)))
        if id_line and self._is_a_job(found):
            job = PbsJobRecord(id_line[1], found, _recorded_marks(id_line[2]))
            _check_head(job, text, has_repeats=len(pairs) > len(found))
            self._start_job(job, text, is_in_known_order)
            self._in_variables = bool(variables)
        elif self.job is None:
            raise ValueError("its first record is not a job")
        else:  # more of the last job's text
            job = self.job
            variables, arguments = (early + variables, arguments) if self._in_variables else ("", text)
            job.marks.add(IMITATES)
            self._is_after_cut = False
        _add_tail(job, variables, arguments)
        if arguments or _AFTER_VARIABLES.search(variables):
            self._in_variables = False

    def _is_a_job(self, found: Attributes) -> bool:
        """A server prints the same attributes for every job."""
        usual = ("Job_Owner", "queue", "qtime") if self._in_variables else ("Job_Owner",)
        for key in usual:
            if key not in found and self.job and key in self.job.attributes:
                return False
        return "job_state" in found

    def _start_job(self, job: PbsJobRecord, text: str, is_in_known_order: bool) -> None:
        if self._has_seen_user_text:
            job.marks.add(AFTER_TEXT)
            if self._is_after_cut or (HAS_HEAD not in job.marks and self.job and AFTER_CUT in self.job.marks):
                job.marks.add(AFTER_CUT)
        has_user_text = is_in_known_order and _USER_TEXT.search(text) is not None
        self._has_seen_user_text |= has_user_text
        self._is_after_cut = has_user_text and _ends_in_user_text(text)
        if has_user_text and not self._is_after_cut:
            job.marks.add(WHOLE)
        self.job = job


def _recorded_marks(words: Optional[str]) -> set[str]:
    return set(_MARKS.intersection(words.split())) if words else set()


def _parts(text: str) -> tuple[str, str, str]:
    """All that comes before the variables and the arguments; the variables; and all from the arguments on."""
    variables = text.find(_VARIABLES)
    if variables < 0:
        variables = len(text)
    elif text.find("\\\n", variables) >= 0:
        # Torque puts a backslash before a newline, and doubles its own.
        text = text[:variables] + text[variables:].replace("\\\\", "").replace("\\\n", "")
    arguments = match.start() if (match := _ARGUMENTS.search(text)) else len(text)
    return text[: min(variables, arguments)], text[variables:arguments], text[arguments:]


def _check_head(job: PbsJobRecord, text: str, has_repeats: bool) -> None:
    """If the account or a path imitates attributes, we keep only what comes before them."""
    end_of_head = text.find(_END_OF_HEAD)
    if end_of_head >= 0:
        job.marks.add(HAS_HEAD)
        is_misplaced = _WANTED_AFTER_HEAD.search(text, 0, end_of_head) is not None
        has_repeats = has_repeats or is_misplaced or text.find(_END_OF_HEAD, end_of_head + 1) >= 0
    if has_repeats:
        job.marks.add(IMITATES)
        job.attributes = {key: job.attributes[key] for key in _BEFORE_ALL_TEXT if key in job.attributes}


def _add_tail(job: PbsJobRecord, variables: str, arguments: str) -> None:
    """The server's last attributes follow the user's text. Of two values, we cannot tell which is the server's."""
    pairs = _WANTED_IN_VARIABLES.findall(variables) + _WANTED_IN_ARGUMENTS.findall(arguments)
    pairs += _GROUP.findall(variables)
    for key, value in pairs:
        if key in job.attributes:
            job.marks.add(IMITATES)
            job.attributes[key] = ""
        else:
            job.attributes[key] = value


def _ends_in_user_text(text: str) -> bool:
    return _OTHER_ATTRIBUTE.match(text, text.rfind("\n    ")) is None

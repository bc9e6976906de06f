"""Telling the server's lines in `qstat -f` from a user's.

Some listings print newlines in a user's text as they are, so that text can look like attributes or like further jobs.
A record has this order, and a user's text can be in the attributes with a star:

    Job_Owner, job_state, queue, Account_Name*, Error_Path*, exec_host, group_list, Hold_Types, Output_Path*, qtime,
    Rerunable, Resource_List, Variable_List*, egroup, comment, etime, submit_args*, start_time, project
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Optional

from glue_provider.backends.pbs import listing
from glue_provider.runner import Output

Attributes = dict[str, str]


# Marks: what a record's text shows about forgery. `record` drops the text, and keeps these on the ID's line.
AFTER_TEXT = "after-user-text"  # an earlier record has a user's text, of which this one could be a part
AFTER_CUT = "after-cut-record"  # an earlier record ends in a user's text, and no complete one has come since
IMITATES = "imitates-attributes"  # its own text does
WHOLE = "whole"  # it has a user's text, and the server's last attributes follow that
HAS_HEAD = "has-head"  # it has its first attributes as a server prints them; old recordings do not
_MARKS = frozenset({AFTER_TEXT, AFTER_CUT, IMITATES, WHOLE, HAS_HEAD})


@dataclass
class JobRecord:
    id: str
    attributes: Attributes
    marks: set[str]

    def resource_list(self) -> dict[str, str]:
        prefix = "Resource_List."
        return {key.removeprefix(prefix): value for key, value in self.attributes.items() if key.startswith(prefix)}


_HEADING = "Job Id: "
# 7[2].server.example.org, or 7-2.server on Torque 2; then any marks
_ID_LINE = re.compile(r"(\d{1,20}(?:\[\d*\]|-\d+)?(?:[.@]\S{1,500})?)(?: \(([a-z -]*)\))? *(?:\n|$)")
_BEFORE_ALL_TEXT = ("Job_Owner", "job_state", "queue")
_HEAD = r"Job_Owner|job_state|queue|Account_Name|group_list|Hold_Types|Priority|qtime|exec_(?:host|gpus|vnode)"
_BODY = r"Resource_List\.[\w-]{1,80}|stime|egroup"
_LAST = r"start_time|project|max_run_subjobs|array_state_count|job_array_request|estimated\.(?:start_time|exec_vnode)"
_TAIL = rf"etime|comment|{_LAST}"  # the first two come before the arguments
# `    job_state = R`, for the attributes that we read
_WANTED = re.compile(rf"\n    ({_HEAD}|{_BODY}|{_TAIL}) = (.*)")
_WANTED_IN_VARIABLES = re.compile(rf"\n    ({_TAIL}) = (.*)")  # `    etime = Fri Dec 25 16:08:35 2026`
_WANTED_IN_ARGUMENTS = re.compile(rf"\n    ({_LAST}) = (.*)")  # `    project = _pbs_project_default`
_WANTED_AFTER_HEAD = re.compile(rf"\n    (?:{_BODY}|{_TAIL}) = ")
_END_OF_HEAD = "\n    Rerunable = "
_VARIABLES = "\n    Variable_List = "
_ARGUMENTS = re.compile(r"\n    (?:submit_args|Submit_arguments) = ")
_USER_TEXT = re.compile(r"\n    (?:Account_Name|Error_Path|Output_Path|Variable_List|submit_args|Submit_arguments) = ")
_ATTRIBUTE = re.compile(r"\n    [\w.-]+ = ")
# `    euser = ops002`, then `    egroup = lhcb`
_GROUP = re.compile(r"\n    euser = \S+\n    (egroup) = ([^\s,]+)(?=\n    \w|\n*$)")
_AFTER_VARIABLES = re.compile(r"\n    (?:project|etime|euser|comment|fault_tolerant|[Ss]ubmit_\w+) = ")


def job_records(output: Output) -> Iterator[JobRecord]:
    job = None
    in_variables = False  # the last text ended inside a job's variables
    has_seen_user_text = is_after_cut = False
    for text in listing.record_texts(output, _HEADING):
        early, variables, arguments = _parts(text)
        pairs = _WANTED.findall(early)
        found = dict(reversed(pairs))
        is_in_known_order = "job_state" in found
        if not is_in_known_order:
            found = dict(reversed(_WANTED.findall(text)))
        id_line = _ID_LINE.match(text)
        if id_line and _is_a_job(found, job.attributes if job else {}, in_variables):
            if job:
                yield job
            last_was_after_cut = job is not None and AFTER_CUT in job.marks
            job, in_variables = JobRecord(id_line[1], found, _recorded_marks(id_line[2])), bool(variables)
            _check_head(job, text, has_repeats=len(pairs) > len(found))
            if has_seen_user_text:
                job.marks.add(AFTER_TEXT)
                if is_after_cut or (last_was_after_cut and HAS_HEAD not in job.marks):
                    job.marks.add(AFTER_CUT)
            has_user_text = is_in_known_order and (in_variables or _USER_TEXT.search(text) is not None)
            has_seen_user_text |= has_user_text
            is_after_cut = has_user_text and _ends_in_user_text(text)
            if has_user_text and not is_after_cut:
                job.marks.add(WHOLE)
        elif job is None:
            raise ValueError("its first record is not a job")
        else:  # more of the last job's text
            variables, arguments = (early + variables, arguments) if in_variables else ("", text)
            job.marks.add(IMITATES)
            is_after_cut = False
        _add_tail(job, variables, arguments)
        in_variables = in_variables and not arguments and not _AFTER_VARIABLES.search(variables)
    if job:
        yield job


def _recorded_marks(words: Optional[str]) -> set[str]:
    return set(_MARKS.intersection(words.split())) if words else set()


def _parts(text: str) -> tuple[str, str, str]:
    """All that comes before the variables and the arguments; the variables; and all from the arguments on."""
    variables = text.find(_VARIABLES)
    if variables < 0:
        variables = len(text)
    elif "\\" in text and text.find("\\\n", variables) >= 0:
        # Torque puts a backslash before a newline, and doubles its own.
        text = text[:variables] + text[variables:].replace("\\\\", "").replace("\\\n", "")
    arguments = match.start() if (match := _ARGUMENTS.search(text)) else len(text)
    return text[: min(variables, arguments)], text[variables:arguments], text[arguments:]


def _is_a_job(found: Attributes, last_job: Attributes, in_variables: bool) -> bool:
    """A server prints the same attributes for every job."""
    usual = ("Job_Owner", "queue", "qtime") if in_variables else ("Job_Owner",)
    for key in usual:
        if key not in found and key in last_job:
            return False
    return "job_state" in found


def _check_head(job: JobRecord, text: str, has_repeats: bool) -> None:
    """If the account or a path imitates attributes, we keep only what comes before them."""
    end_of_head = text.find(_END_OF_HEAD)
    if end_of_head >= 0:
        job.marks.add(HAS_HEAD)
        is_misplaced = _WANTED_AFTER_HEAD.search(text, 0, end_of_head) is not None
        has_repeats = has_repeats or is_misplaced or text.find(_END_OF_HEAD, end_of_head + 1) >= 0
    if has_repeats:
        job.marks.add(IMITATES)
        job.attributes = {key: job.attributes[key] for key in _BEFORE_ALL_TEXT if key in job.attributes}


def _add_tail(job: JobRecord, variables: str, arguments: str) -> None:
    """The server's last attributes follow the user's text. Of two values, we cannot tell which is the server's."""
    pairs = _WANTED_IN_VARIABLES.findall(variables) + _WANTED_IN_ARGUMENTS.findall(arguments)
    if "\n    egroup = " in variables:
        pairs += _GROUP.findall(variables)
    for key, value in pairs:
        if key in job.attributes:
            job.marks.add(IMITATES)
            job.attributes[key] = ""
        else:
            job.attributes[key] = value


def _ends_in_user_text(text: str) -> bool:
    last_line = text.rfind("\n    ")
    return _USER_TEXT.match(text, last_line) is not None or not _ATTRIBUTE.match(text, last_line)


def redact(output: Output) -> Iterator[str]:
    """Only what we read: variables and arguments can hold tokens."""
    for job in job_records(output):
        marks = f" ({' '.join(sorted(job.marks))})" if job.marks else ""
        lines = (f"    {key} = {value}\n" for key, value in job.attributes.items())
        yield "".join([f"{_HEADING}{job.id}{marks}\n", *lines, "\n"])

"""Telling the server's lines in `qstat -f` from a user's.

Variables and submit arguments can hold line ends, and so lines that look like attributes or like further jobs.
"""

import re
from collections.abc import Iterator

from glue_provider.backends.pbs import listing
from glue_provider.runner import Output

Attributes = dict[str, str]

_HEADING = "Job Id: "
_JOB_ID = re.compile(r"(\d{1,20}(?:\[\d*\]|-\d+)?(?:[.@]\S{1,500})?) *(?:\n|$)")
# All that decides how a job counts comes before the user's text, except egroup.
_EARLY = (
    r"Job_Owner|job_state|queue|Account_Name|group_list|egroup|Hold_Types|Priority|qtime|stime|exec_host|exec_gpus"
    r"|Resource_List\.(?:ncpus|ngpus|nodes|procs)"
)
_LATE = r"etime|start_time|comment|max_run_subjobs|job_array_request"
_WANTED = re.compile(rf"\n    ({_EARLY}|{_LATE}) = (.*)")
_WANTED_LATE = re.compile(rf"\n    ({_LATE}) = (.{{0,200}})")
_VARIABLES = "\n    Variable_List = "
_ARGUMENTS = re.compile(r"\n    (?:submit_args|Submit_arguments) = ")
_GROUP = re.compile(r"\n    euser = \S+\n    egroup = ([^\s,]+)(?=\n    \w|\n*$)")
_AFTER_VARIABLES = re.compile(r"\n    (?:project|etime|euser|comment|fault_tolerant|[Ss]ubmit_\w+) = ")


def job_records(output: Output) -> Iterator[tuple[str, Attributes]]:
    """Each job's ID and the attributes that we use."""
    job = ""
    attributes: Attributes = {}
    in_variables = False  # the last text ended inside a job's variables
    for text in listing.record_texts(output, _HEADING):
        early, variables, arguments = _parts(text)
        found = dict(reversed(_WANTED.findall(early)))
        if "job_state" not in found:  # an order that no known server uses
            found = dict(reversed(_WANTED.findall(text)))
        # A server prints the same attributes for every job, and never ends a record with the variables.
        usual = ("job_state", "Job_Owner", "queue", "qtime") if in_variables else ("job_state", "Job_Owner")
        heading = _JOB_ID.match(text)
        if heading and "job_state" in found and all(key in found for key in usual if key in attributes):
            if job:
                yield job, attributes
            job, attributes, in_variables = heading[1], found, bool(variables)
        elif not job:
            raise ValueError("its first record is not a job")
        elif in_variables:
            variables = early + variables
        else:
            variables, arguments = "", text
        if "\n    egroup = " in variables:
            attributes.update(("egroup", group) for group in _GROUP.findall(variables))
        in_variables = in_variables and not arguments and not _AFTER_VARIABLES.search(variables)
        # The server's own late attributes follow the user's text, so the last value counts.
        attributes.update(_WANTED_LATE.findall(variables + arguments))
    if job:
        yield job, attributes


def _parts(text: str) -> tuple[str, str, str]:
    """What precedes any text of the user's, what starts with the variables, and what starts with the arguments."""
    variables = text.find(_VARIABLES)
    if variables < 0:
        variables = len(text)
    elif text.find("\\\n", variables) >= 0:  # Torque puts a backslash before a line end, and doubles its own
        text = text[:variables] + text[variables:].replace("\\\\", "").replace("\\\n", "")
    arguments = match.start() if (match := _ARGUMENTS.search(text)) else len(text)
    return text[: min(variables, arguments)], text[variables:arguments], text[arguments:]


def redact(output: Output) -> Iterator[str]:
    """Only what we read: variables and arguments can hold tokens."""
    for job, attributes in job_records(output):
        yield "".join([f"{_HEADING}{job}\n", *(f"    {key} = {value}\n" for key, value in attributes.items()), "\n"])

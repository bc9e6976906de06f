"""Cutting squeue's answer into rows. One regular expression does a block of lines at a time."""

import re
from collections.abc import Iterator, Sequence
from operator import itemgetter

from glue_provider.backends.slurm.job_forms import Form

_LONGEST_ROW = 8192  # Slurm takes an account name of 1024 characters
_ID = r"\d[^|\n]*"  # 4117, 77_5, 77_[6-9%2] or 9+1
_FLAGS = re.ASCII | re.MULTILINE
_FIRST_LINES = 10
_LONGEST_RUN = 1000  # the matcher needs memory for each line of a run

# The groups of the patterns. A named tuple for each job would cost too much time.
#   0 ID                        5 CPUs              10 nodes
#   1 (used by the pattern)     6 number of nodes   11 the columns about GPUs
#   2 state and partitions      7 submission        12 reason
#   3 user, group and account   8 start             13 further lines
#   4 QOS                       9 priority
# Columns that are only looked up together stay in one text, with their separators. One that the form lacks is empty.
# The further lines differ only in their ID: bursts and arrays make many.
Row = tuple[str, ...]
_FURTHER_LINES = itemgetter(-1)


class RowCutter:
    """Also joins the lines of a job whose account contains a newline. Unless Slurm checks accounts, users choose them.

    A reason can go on over further lines too, with a script's message. The job is counted, and those lines are odd.
    """

    def __init__(self, form: Form, joins_runs: bool) -> None:
        self.odd_lines = 0
        self.example = ""
        self.saw_job_start = False
        self._form = form
        self._unfinished = ""
        self._joins_runs = joins_runs
        # [^|] is much quicker than [^|\n]. If it runs over a line's end, `rows` sees that a line is missing.
        columns = _after_id(form, "[^|]*", "[^|]*")
        self._plain_job = re.compile(f"^({_ID})(){columns}()", _FLAGS)
        self._run_of_jobs = re.compile(rf"^({_ID})({columns})((?:\d[\d_+]*\2){{0,{_LONGEST_RUN}}})", _FLAGS)

    def rows(self, block: str) -> Sequence[Row]:
        """The jobs that are complete with this block of whole lines."""
        if self._joins_runs and _has_repeats(block):
            rows = self._run_of_jobs.findall(block)
            lines_found = len(rows) + "".join(map(_FURTHER_LINES, rows)).count("\n")
        else:
            rows = self._plain_job.findall(block)
            lines_found = len(rows)
        if self._unfinished or lines_found != block.count("\n"):
            rows = list(self._line_by_line(block))
        if rows:
            self.saw_job_start = True
        return rows

    def finish(self) -> None:
        if self._unfinished:
            self.note_odd(self._unfinished)
        self._unfinished = ""

    def note_odd(self, text: str) -> None:
        self.odd_lines += 1
        self.example = self.example or text

    def _line_by_line(self, block: str) -> Iterator[Row]:
        separator = re.escape(self._form.separator)
        job_start = re.compile(f"{_ID}{separator}[A-Z_]+{separator}")  # 4117|PENDING|
        columns = _after_id(self._form, rf"(?:(?!{separator}).)*", "(?s:.*)")
        odd_job = re.compile(f"({_ID})(){columns}()", _FLAGS)
        for line in block[:-1].split("\n"):
            if plain := self._plain_job.match(f"{line}\n"):
                self.finish()
                yield plain.groups()
                continue
            text = f"{self._unfinished}\n{line}" if self._unfinished else line
            self._unfinished = ""
            if not job_start.match(text):
                self.note_odd(text)
                continue
            self.saw_job_start = True
            if match := odd_job.fullmatch(f"{text}\n"):
                yield match.groups()
            elif len(text) > _LONGEST_ROW:
                self.note_odd(text)
            else:
                self._unfinished = text


def _has_repeats(block: str) -> bool:
    """Looking for runs takes time, so the first lines decide whether it is worth it."""
    after_id = block[block.find("|") : block.find("\n") + 1]
    return block.count(after_id, 0, _FIRST_LINES * len(after_id)) > 1


def _after_id(form: Form, text: str, account: str) -> str:
    """For a line such as `4117|PENDING|grid|cms001|cms|cms|normal|8|1|1798161083|N/A|16:00:00|2533|(null)|Priority`.

    `text` and `account` are the patterns of an ordinary column and of the account.
    """
    bar = re.escape(form.separator)

    def kept(column: str, pattern: str = text) -> str:
        return f"({pattern}){bar}" if column in form.columns else "()"

    def skipped(column: str) -> str:
        return f"{text}{bar}" if column in form.columns else ""

    parts = (
        f"{bar}({text}{bar}{text}){bar}",  # the state and the partitions
        f"({text}{bar}{text}{bar}{account}){bar}",  # the user, the group and the account
        kept("%q"),
        kept("%C", r"\d{1,10}"),
        kept("%D"),
        kept("%V", r"\d{1,12}"),
        kept("%S"),
        skipped("%l"),
        kept("%Q", r"\d{1,10}"),
        skipped("%v"),
        kept("%N"),
        kept("all", bar.join([text] * 5)),  # all that says something about GPUs
        r"(.*)\n",
    )
    return "".join(parts)

"""What a recording stores of `bjobs -UF`. Each job is written anew from what we read, so no typed text is copied."""

import re
from collections.abc import Iterable, Iterator

from glue_provider.backends.lsf.commands import loads
from glue_provider.backends.lsf.jobs.ids import ListedIds
from glue_provider.backends.lsf.jobs.long_listing import NOT_ALONE, OTHER_HOSTS, DescribedJob, read_entries
from glue_provider.backends.lsf.jobs.rows import BjobsRow
from glue_provider.backends.lsf.nodes.hosts import FIXED_VALUES
from glue_provider.runner import Output

_LSF_WORDS = """
    select order rusage span same cu affinity hosts ptile duration decay task host job defined any local all others
    swap idle cpu login maxswap maxtmp
"""
_WORD = re.compile(r"\w+")
_FIGURE = re.compile(r"[0-9]{1,15}(?:[KMGT]B?)?", re.IGNORECASE)
_STATES = ("PEND", "PSUSP", "RUN")
_UNKNOWN_WORD = "other"


class LongListingKeeper:
    """It must first see `bjobs -w`, and the commands that name hosts and resources."""

    def __init__(self) -> None:
        self.words = {*_LSF_WORDS.split(), *loads.BUILT_IN, *FIXED_VALUES}
        self._ids = ListedIds()
        self._users_in_queues: set[tuple[str, str]] = set()

    def noting_words(self, texts: Iterable[str]) -> Iterator[str]:
        for text in texts:
            self.words.update(_WORD.findall(text))
            yield text

    def noting_jobs(self, rows: Iterable[BjobsRow]) -> Iterator[BjobsRow]:
        for row in rows:
            self._ids.add(row.job)
            self._users_in_queues.add((row.user, row.queue))
            yield row

    def kept(self, output: Output) -> Iterator[str]:
        is_empty = True
        for entry in read_entries(output, self._ids):
            is_empty = False
            is_listed = entry.job and (entry.job.user, entry.job.queue) in self._users_in_queues
            yield f"Job <{entry.id}>," + (self._text_of(entry.job) if entry.job and is_listed else "") + "\n"
        if is_empty:
            yield "No unfinished job found\n"

    def _text_of(self, job: DescribedJob) -> str:
        status = job.status if job.status in _STATES else "SSUSP"
        lines = [f" User <{job.user}>, Status <{status}>, Queue <{job.queue}>,"]
        if job.is_pending:
            lines += self._waiting_details(job)
        return "\n".join([*lines, f" Combined: {self._known(job.request.requirement)}"])

    def _waiting_details(self, job: DescribedJob) -> Iterator[str]:
        request = job.request
        submission = [f"{job.submitted}: Submitted from host", f"{request.slots}-{request.most_slots} Task(s)"]
        if request.is_exclusive:
            submission.append("Exclusive Execution")
        if request.hosts:
            submission.append("Specified Hosts " + ", ".join(f"<{self._known(host)}>" for host in request.hosts))
        yield ", ".join(submission) + ";"
        if job.reserved:
            hosts = " ".join(f"<{slots}*{self._known(host)}>" for host, slots in job.reserved)
            yield f"{job.submitted}: Reserved <{sum(slots for _, slots in job.reserved)}> job slots on host(s) {hosts};"
        if job.planned_start:
            yield f"{job.planned_start}: Will be started;"
        on_hosts = f": {job.unseen_on} hosts" if job.unseen_on else ""
        yield f" PENDING REASONS:\n {job.hindrance.value}{on_hosts};"
        if request.hosts:
            yield f" {OTHER_HOSTS};"
        if request.is_surely_exclusive:
            yield f" {NOT_ALONE};"

    def _known(self, text: str) -> str:
        """A word that names nothing at the site means as little to us as any other."""
        return _WORD.sub(lambda word: word[0] if self._is_known(word[0]) else _UNKNOWN_WORD, text)

    def _is_known(self, word: str) -> bool:
        return word in self.words or _FIGURE.fullmatch(word) is not None

"""What a recording stores of `bjobs -UF`. Each job is written anew from what we read, so no typed text is copied."""

import re
from collections.abc import Iterable, Iterator

from glue_provider.backends.lsf.commands import loads
from glue_provider.backends.lsf.jobs.ids import ListedIds
from glue_provider.backends.lsf.jobs.long_listing import NOT_ALONE, OTHER_HOSTS, DescribedJob, LsfRequest, read_entries
from glue_provider.backends.lsf.jobs.rows import BjobsRow
from glue_provider.backends.lsf.jobs.running_details import RunningDetails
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
_NO_DATE = "Thu Jan  1 00:00:00"  # when a running job was submitted is not read


class LongListingKeeper:
    """It must first see `bjobs -w`, and the commands that name hosts, resources and projects."""

    def __init__(self) -> None:
        self.words = {*_LSF_WORDS.split(), *loads.BUILT_IN, *FIXED_VALUES}
        self.projects: set[str] = set()
        self._aliases: dict[str, str] = {}
        self._ids = ListedIds()
        self._users_in_queues: set[tuple[str, str]] = set()

    def noting_words(self, texts: Iterable[str]) -> Iterator[str]:
        for text in texts:
            self.words.update(_WORD.findall(text))
            yield text

    def disguised(self, value: str) -> str:
        """A host's value of a string resource. A job that compares the resource with it gets the same words."""
        for word in _WORD.findall(value):
            if not self._is_known(word):
                self._aliases.setdefault(word, f"text{len(self._aliases) + 1}")
        return self._known(value)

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
        # Only a project that a limit names matters.
        project = f" Project <{job.project if job.project in self.projects else _UNKNOWN_WORD}>," if job.project else ""
        lines = [f" User <{job.user}>,{project} Status <{status}>, Queue <{job.queue}>,"]
        if job.is_pending:
            lines += self._waiting_details(job)
        elif job.running:
            lines += [self._submission(job.request, _NO_DATE), *self._running_details(job.running)]
        return "\n".join([*lines, f" Combined: {self._known(job.request.requirement)}"])

    def _submission(self, request: LsfRequest, date: str) -> str:
        submission = [f"{date}: Submitted from host", f"{request.slots}-{request.most_slots} Task(s)"]
        if request.is_exclusive:
            submission.append("Exclusive Execution")
        if request.hosts:
            submission.append("Specified Hosts " + ", ".join(f"<{self._known(host)}>" for host in request.hosts))
        return ", ".join(submission) + ";"

    def _running_details(self, details: RunningDetails) -> Iterator[str]:
        if details.uncounted:
            yield " Options" + "".join(details.uncounted)
        if details.seconds is not None:
            host = f" of {self._known(details.time_host)}" if details.time_host else ""
            yield f" {'CPU' if details.is_cpu_time else 'RUN'}LIMIT\n {details.seconds / 60:.2f} min{host}"

    def _waiting_details(self, job: DescribedJob) -> Iterator[str]:
        request = job.request
        yield self._submission(request, job.submitted)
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
        return _WORD.sub(lambda word: self._stored(word[0]), text)

    def _stored(self, word: str) -> str:
        return self._aliases.get(word) or (word if self._is_known(word) else _UNKNOWN_WORD)

    def _is_known(self, word: str) -> bool:
        return word in self.words or _FIGURE.fullmatch(word) is not None

"""The jobs in the CE. The router leaves each job there, and gives a copy to the scheduler."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from glue_provider.backends.htcondor.commands.expressions import quoted, safe_text
from glue_provider.backends.htcondor.commands.rows import amount, cells_of
from glue_provider.gateways.base import GatewayCommands
from glue_provider.gateways.htcondor_ce.settings import CeSettings
from glue_provider.runner import Output

CREDENTIALS = (
    "x509UserProxyVOName", "x509UserProxyFirstFQAN", "x509UserProxySubject", "AuthTokenIssuer", "AuthTokenSubject",
    "AuthTokenGroups", "AuthTokenScopes",
)  # fmt: skip
_COMMAND = "condor_ce_q"
_IDLE = "1"
_ORIGINALS = "RoutedBy is undefined && JobUniverse == 5"
_OF_ORIGINAL = {
    "user": safe_text("Owner"),
    "waits": f"JobStatus == {_IDLE} && RoutedToJobId is undefined",
    "is routed": "RoutedToJobId isnt undefined",
    "since": "int(EnteredCurrentStatus) ?: 0",
    **{name: safe_text(f'{name} ?: ""') for name in CREDENTIALS},
}
_OF_COPY = {
    "route": safe_text("RouteName"),
    "user": safe_text("Owner"),
    "status": "JobStatus",
    # For Slurm, PBS and LSF, the copy stays in the CE until the grid manager has submitted it.
    "is unsent": "JobUniverse == 9 && GridJobStatus is undefined",
    "queue": safe_text('BatchQueue ?: ""'),
}


class Sender(NamedTuple):
    user: str
    credentials: tuple[tuple[str, str], ...] = ()  # those of CREDENTIALS that the job has
    is_seen: bool = False  # a job in the CE came from this sender


class CeJobs:
    def __init__(self) -> None:
        self.senders: Counter[tuple[bool, Sender]] = Counter()  # each with whether the job was routed
        self.unrouted: Counter[str] = Counter()  # by user
        self.unrouted_since: dict[str, int] = {}  # of each user's oldest
        self.unsent: Counter[tuple[str, str]] = Counter()  # by queue and user
        self.on_route: Counter[str] = Counter()
        self.idle_on_route: Counter[str] = Counter()

    def add_originals(self, output: Output) -> None:
        for row in _rows(output, _OF_ORIGINAL):
            user = row["user"]
            credentials = tuple((name, row[name]) for name in CREDENTIALS if row[name])
            self.senders[row["is routed"] == "true", Sender(user, credentials, is_seen=True)] += 1
            if row["waits"] == "true":
                self.unrouted[user] += 1
                since = amount(row["since"]) or 0
                self.unrouted_since[user] = min(self.unrouted_since.get(user, since), since)

    def add_copies(self, output: Output) -> None:
        for row in _rows(output, _OF_COPY):
            self.on_route[row["route"]] += 1
            if row["status"] != "2":  # the router counts every job that does not run as idle
                self.idle_on_route[row["route"]] += 1
            if row["status"] == _IDLE and row["is unsent"] == "true":
                self.unsent[row["queue"], row["user"]] += 1


def read_jobs(settings: CeSettings, commands: GatewayCommands) -> CeJobs:
    def listing(constraint: str, columns: dict[str, str], *where: str) -> Output:
        return commands.start(_COMMAND, *where, "-allusers", "-constraint", constraint, "-af:t", *columns.values())

    jobs = CeJobs()
    # In this order, a job that is routed meanwhile counts twice rather than not at all.
    listing(_ORIGINALS, _OF_ORIGINAL).parse(jobs.add_originals)
    copies = f"RoutedBy =?= {quoted(settings.get('JOB_ROUTER_NAME', 'jobrouter'))} && JobStatus != 3 && JobStatus != 4"
    schedd = [
        word
        for option, name in (("-name", "JOB_ROUTER_SCHEDD2_NAME"), ("-pool", "JOB_ROUTER_SCHEDD2_POOL"))
        if name in settings
        for word in (option, settings[name])
    ]
    if any(is_routed for is_routed, _ in jobs.senders):
        listing(copies, _OF_COPY, *schedd).parse(jobs.add_copies)
    return jobs


def _rows(output: Output, columns: dict[str, str]) -> Iterator[Mapping[str, str]]:
    names = tuple(columns)
    return (cells_of(line, names) for line in output.lines() if line)

"""All that OpenPBS (with PBS Pro) and Torque do differently."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from glue_provider.backends.pbs.commands.job_records import Attributes
from glue_provider.backends.pbs.commands.records import PbsRecord
from glue_provider.backends.pbs.nodes.vnodes import Vnode
from glue_provider.backends.pbs.queues.access import AclReader
from glue_provider.backends.pbs.reference_job.demand import PbsDemand
from glue_provider.backends.pbs.settings.schedulers import PbsSchedulers
from glue_provider.backends.shared.notices import Notices
from glue_provider.model import AccessList, Amounts, Doubt, JobRequest
from glue_provider.runner import Runner


class JobListing(NamedTuple):
    command: tuple[str, ...]
    escapes_text: bool  # newlines in a user's text are never printed as they are


class PbsSetup(NamedTuple):
    """What the admin has set up, as opposed to the jobs."""

    server: PbsRecord
    queues: Mapping[str, PbsRecord]
    vnodes: Sequence[Vnode]
    on_vnodes: frozenset[str]  # the resources that some vnode offers
    scheduling: PbsSchedulers


class Access(NamedTuple):
    lists: list[AccessList]
    doubts: list[Doubt]


class Dialect(ABC):
    product: str
    job_listing: JobListing
    node_command: tuple[str, ...]
    forgeable_groups: tuple[str, ...]  # the attributes with a job's group that a user's text can imitate
    nodes_show_their_use: bool  # of memory and GPUs; otherwise `use_of_nodes` tells

    @abstractmethod
    def vnode(self, record: PbsRecord) -> Vnode:
        """Raises ValueError or KeyError for a record that cannot be read."""

    @abstractmethod
    def read_scheduling(self, runner: Runner, notices: Notices) -> PbsSchedulers:
        """Ask about the scheduler behind the server. A failure costs a notice."""

    @abstractmethod
    def demand(self, queue: PbsRecord, asked: JobRequest, setup: PbsSetup) -> PbsDemand:
        """What a job that asks for `asked` gets in this queue."""

    @abstractmethod
    def vnodes_for(self, queue: PbsRecord, demand: PbsDemand, setup: PbsSetup) -> list[Vnode]:
        """Those that the job may use, whether or not they have room."""

    @abstractmethod
    def names_host(self, entry: str, host: str) -> bool:
        """Whether an entry of an access list matches a host. Both are in lower case."""

    @abstractmethod
    def server_access(self, setup: PbsSetup, reader: AclReader) -> Access:
        """The server's list of hosts."""

    @abstractmethod
    def people_lists(self, queue: PbsRecord, server: PbsRecord, reader: AclReader) -> list[AccessList]:
        """The queue's lists of users and groups."""

    @abstractmethod
    def is_counted_by_server(self, job: str, has_started: bool) -> bool:
        """Whether `state_count` and `max_queuable` count the record with this ID."""

    @abstractmethod
    def size_of(self, job: Attributes) -> Amounts:
        """A job's CPUs and GPUs."""

    def use_of_nodes(self, job: Attributes) -> Mapping[str, Amounts]:
        """What a running job has of each node, if the nodes do not show that."""
        return {}

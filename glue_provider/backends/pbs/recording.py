"""What a recording stores of PBS's answers. An attribute that is not named here is left out."""

import re
import shlex
from collections.abc import Iterable, Iterator
from typing import Optional

from glue_provider.backends.pbs.commands import programs, resources
from glue_provider.backends.pbs.commands.job_records import JOB_HEADING, job_records
from glue_provider.backends.pbs.commands.records import PbsRecord, read_qmgr_list, record_texts
from glue_provider.backends.pbs.doubts import COUNTED_SETTINGS, could_limit
from glue_provider.backends.pbs.jobs.comments import schedulers_words
from glue_provider.backends.pbs.jobs.sizes import GPU_MODES
from glue_provider.backends.pbs.limits.rules import DEFAULT_PROJECT, LimitRules
from glue_provider.backends.pbs.nodes.torque import GPU_MODEL, status_items
from glue_provider.backends.pbs.nodes.vnodes import state_of
from glue_provider.backends.pbs.reference_job.chunks import ARRANGEMENTS, SHARINGS
from glue_provider.backends.pbs.reference_job.openpbs import (
    OF_ONE_HOST,
    SHOWN_RESOURCES,
    has_harmless_attributes,
    qsub_options,
)
from glue_provider.backends.pbs.reference_job.torque import EXCLUSIVE_POLICIES
from glue_provider.backends.pbs.reservations import RESERVATION_HEADING
from glue_provider.common.free_text import LEFT_OUT, if_plain
from glue_provider.common.nodesets import short_name
from glue_provider.runner import Output
from glue_provider.runner.record import UnknownCommand

_HEADINGS = {programs.SERVER: "Server: ", programs.QUEUES: "Queue: ", programs.RESERVATIONS: RESERVATION_HEADING}
_QMGR_KINDS: dict[tuple[str, ...], str] = {programs.SCHEDULERS: "Sched", programs.RESOURCE_DEFINITIONS: "Resource"}
_READ = COUNTED_SETTINGS | {
    # The server
    "pbs_version", "server_host", "scheduling", "query_other_jobs", "next_job_number", "submit_hosts",
    "job_exclusive_on_use", "node_group_enable", "scheduler_iteration",
    # The server and its queues
    "state_count", "backfill_depth", "node_group_key",
    # Queues
    "queue_type", "enabled", "started", "Priority", "from_route_only", "hasnodes", "partition", "features_required",
    "disallowed_types", "ghost_queue",
    # Nodes
    "state", "power_state", "Mom", "ntype", "jobs", "queue", "resv", "sharing", "no_multinode_jobs", "np", "gpus",
    "total_sockets", "properties", "last_state_change_time", "last_used_time",
    # Schedulers, and the definitions of resources
    "only_explicit_psets", "do_not_span_psets", "preempt_queue_prio", "type", "flag",
    # Reservations
    "reserve_state", "reserve_start", "reserve_end", "reserve_rrule", "reserve_index", "reserve_count", "resv_nodes",
    "Reserve_Owner", "Authorized_Users", "Authorized_Groups",
}  # fmt: skip
_RESOURCE_LISTS = frozenset({
    "resources_available", "resources_assigned", "resources_default", "resources_max", "resources_min",
    "default_chunk", "Resource_List",
})  # fmt: skip
_SHAPES = ("place", "nodes", "neednodes", "feature")
# We read the words that the admin gives to these. Of all other strings, we only ask whether two are the same.
_READ_RESOURCES = (*SHOWN_RESOURCES, "naccesspolicy")
_WORDS_OF_PBS = ARRANGEMENTS | SHARINGS | GPU_MODES | EXCLUSIVE_POLICIES | {"group", "ppn", "gpus"}
_IN_A_SHAPE = re.compile(r"[^:+#=]+")  # `ppn` and `4` in `2:ppn=4:fast#shared`
_IN_A_CHUNK = re.compile(r"""([\w-]+)=("[^"]*"|'[^']*'|[^:+]*)""")  # `mem=1gb` in `2:ncpus=4:mem=1gb`


class PbsKeeper:
    def __init__(self) -> None:
        self._aliases: dict[str, str] = {}  # such as text1, for each string that we do not read
        self._read_words: set[str] = set()
        self._projects = {"", DEFAULT_PROJECT}  # and those that a limit names
        self._hosts: dict[str, str] = {}  # the admin's name for each host and vnode, by its short name

    def kept(self, output: Output) -> Iterator[str]:
        if output.argv in _HEADINGS:
            return self._listed(output, _HEADINGS[output.argv])
        if output.argv[0] == "pbsnodes":
            return self._listed(output, "")
        if kind := _QMGR_KINDS.get(output.argv):
            return self._records(read_qmgr_list(output, kind), f"{kind} ")
        if output.argv[:2] == ("qstat", "-f"):
            return self._jobs(output)
        raise UnknownCommand

    def _listed(self, output: Output, heading: str) -> Iterator[str]:
        return self._records(map(PbsRecord, record_texts(output, heading)), heading)

    def _records(self, records: Iterable[PbsRecord], heading: str) -> Iterator[str]:
        for record in records:
            self._note_names(record, heading)
            is_closed_node = not heading and "state" in record and not state_of(record).in_service
            values = ((key, self._value(key, value, is_closed_node)) for key, value in record.repeated)
            yield _text(heading + record.name, ((key, value) for key, value in values if value is not None))

    def _note_names(self, record: PbsRecord, heading: str) -> None:
        """The admin's names, which a job's request can have too."""
        if heading in (_HEADINGS[programs.SERVER], _HEADINGS[programs.QUEUES]):
            self._projects |= LimitRules(record, is_server=False).projects
        elif not heading:
            self._read_words.update([record.name, *record.names("properties")])

    def _value(self, key: str, value: str, is_closed_node: bool) -> Optional[str]:
        """None for an attribute that is left out."""
        family, _, resource = key.partition(".")
        if family in _RESOURCE_LISTS:
            return self._resource(resource, value, is_from_user=family == "Resource_List")
        if family in _READ:
            return value
        if could_limit(key):
            return if_plain(value)
        if key in ("comment", "note") and is_closed_node:
            return value  # reports show why a node is out of service
        if key == "default_qsub_arguments":
            return self._qsub_arguments(value)
        if key == "status":
            return ",".join(f"{name}={item}" for name, item in status_items(value).items())
        if key == "gpu_status":
            return ";".join(match[0] for match in GPU_MODEL.finditer(value))
        return None

    def _jobs(self, output: Output) -> Iterator[str]:
        """`job_records` has only the attributes that we read."""
        for job in job_records(output):
            attributes = dict(job.attributes)
            for resource, value in job.resource_list().items():
                attributes[f"Resource_List.{resource}"] = self._resource(resource, value, is_from_user=True)
            if "comment" in attributes:
                attributes["comment"] = schedulers_words(attributes["comment"])
            if attributes.get("project", "") not in self._projects:
                attributes["project"] = self._alias(attributes["project"])
            marks = f" ({' '.join(sorted(job.marks))})" if job.marks else ""
            yield _text(f"{JOB_HEADING}{job.id}{marks}", attributes.items())

    def _qsub_arguments(self, text: str) -> str:
        try:
            options = qsub_options(text)
        except ValueError:
            return f'"{LEFT_OUT}'  # as unreadable as the original
        words = []
        for option, value in options:
            pairs = [each.partition("=")[::2] for each in value.split(",")]
            if option == "l":
                words += ["-l", ",".join(f"{name}={self._resource(name, amount)}" for name, amount in pairs)]
            elif option == "W" and has_harmless_attributes(value):
                words += ["-W", ",".join(f"{name}={LEFT_OUT}" for name, _ in pairs)]
            else:
                words += [f"-{option}", LEFT_OUT]
        return shlex.join(words)

    def _resource(self, name: str, value: str, is_from_user: bool = False) -> str:
        if name == "select":
            return _IN_A_CHUNK.sub(lambda pair: f"{pair[1]}={self._resource(pair[1], pair[2], is_from_user)}", value)
        is_on_another_vnode = value.startswith("@") and not is_from_user
        if name in _SHAPES:
            return _IN_A_SHAPE.sub(lambda word: self._word(name, word[0]), value) if is_from_user else value
        if is_on_another_vnode or resources.quantity(name, value):
            return value
        words = value.strip("\"'").split(",")
        if name.lower() not in _READ_RESOURCES:
            return ",".join(map(self._alias, words))
        if not is_from_user:
            self._read_words.update(words)
            if name in OF_ONE_HOST:
                self._hosts.update((short_name(word), word) for word in words)
        return ",".join(self._word(name, word) for word in words)

    def _word(self, resource: str, word: str) -> str:
        """The admin's or the scheduler's word that a user means, or else an alias."""
        if word in self._read_words or word.lower() in _WORDS_OF_PBS:
            return word
        return (resource in OF_ONE_HOST and self._hosts.get(short_name(word))) or self._alias(word)

    def _alias(self, word: str) -> str:
        if if_plain(word) == word:
            return word
        return self._aliases.setdefault(word, f"text{len(self._aliases) + 1}")


def _text(first_line: str, attributes: Iterable[tuple[str, str]]) -> str:
    return "".join([f"{first_line}\n", *(f"    {key} = {value}\n" for key, value in attributes), "\n"])

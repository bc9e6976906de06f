"""The parts of a listed job's Resource_List that decide whether it starts at this site.

Hooks and users add others, such as scores and notes. Those would make each job a kind of its own, and can be secret.
"""

from functools import cache
from typing import NamedTuple

from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.commands.resources import ResourceList
from glue_provider.backends.pbs.limits.rules import PbsLimits
from glue_provider.backends.pbs.reference_job.chunks import (
    ARRANGEMENTS,
    SHARINGS,
    Chunks,
    chunks_in,
    default_chunk_of,
    select_of,
)
from glue_provider.backends.pbs.settings.setup import PbsSetup
from glue_provider.common.free_text import LEFT_OUT, if_plain

_TORQUE_READS = frozenset({"nodes", "procs", "ncpus", "mem", "pmem", "feature", "naccesspolicy"})
_ONLY_MOAB_READS = frozenset({
    "advres", "arch", "ddisk", "gres", "host", "hostlist", "mppwidth", "nodeset", "opsys", "partition", "qos", "size",
    "software", "tpn",
})  # fmt: skip
_DERIVED = frozenset({"neednodes", "nodect", "procct", "select", "place"})
_IGNORED = "-ignored"  # their names only, which tell a job that waits for one of them from the usual job

Pairs = tuple[tuple[str, str], ...]


class JobKindAndSizes(NamedTuple):
    """A part is the job as a whole, and then each kind of its chunks."""

    kind: tuple[tuple[int, Pairs], ...]  # for each part: how many there are, and all but its sizes and times
    sizes: tuple[Pairs, ...]  # for each part: its sizes and times

    def resource_list(self) -> dict[str, str]:
        whole, *chunks = ((count, sorted((*rest, *sizes))) for (count, rest), sizes in zip(self.kind, self.sizes))
        select = "+".join(":".join([str(count), *map("=".join, pairs)]) for count, pairs in chunks)
        return dict([*whole[1], ("select", select)] if select else whole[1])


class EssentialResources:
    def __init__(self, setup: PbsSetup, limits: PbsLimits) -> None:
        self._setup = setup
        capped = {name for rules in limits.all for name in rules.resources.values()}
        families = ("resources_available", "resources_min", "resources_max")
        named = {name for rules in limits.all for family in families for name in rules.record.under(family)}
        read = {*named, *capped, "walltime"}
        self._of_job = (read | _TORQUE_READS if setup.product.is_torque else read - {"nodes"}) - _DERIVED
        self._default_chunk = cache(self._default_sizes)
        self._defaults = cache(self._default_resources)
        self._unseen = _ONLY_MOAB_READS if setup.product.is_torque else self._perhaps_dynamic() - capped

    def of(self, queue: str, asked: ResourceList) -> JobKindAndSizes:
        whole = {name: value for name, value in asked.items() if name in self._of_job}
        whole.update((name, if_plain(asked[name])) for name in self.uncounted(queue, asked))
        chunks = []
        if not self._setup.product.is_torque:
            chunks = chunks_in(select_of(asked), self._default_chunk(queue))
            if ignored := {
                name for each in chunks for name, value in each.settings.items() if self._is_ignored(name, value)
            }:
                whole[_IGNORED] = ",".join(sorted(ignored))
                chunks = [Chunks(n, {name: own[name] for name in own.keys() - ignored}) for n, own in chunks]
            whole["place"] = _place(asked.get("place", ""), sum(each.number for each in chunks))
        kind, sizes = [], []
        for count, settings in [Chunks(1, whole), *chunks]:
            pairs = sorted(settings.items())
            kind.append((count, tuple(pair for pair in pairs if not resources.is_size_or_time(pair[0]))))
            sizes.append(tuple(pair for pair in pairs if resources.is_size_or_time(pair[0])))
        return JobKindAndSizes(tuple(kind), tuple(sizes))

    def uncounted(self, queue: str, asked: ResourceList) -> list[str]:
        """Those that the scheduler may check against something that no command shows, such as a licence server."""
        names = sorted(self._unseen.intersection(asked))
        return [name for name in names if asked[name] not in ("0", self._defaults(queue).get(name))]

    def _perhaps_dynamic(self) -> frozenset[str]:
        """The site's own amounts that no vnode offers. With flag q, the server adds them up itself."""
        return frozenset(
            name
            for name, definition in self._setup.schedulers.definitions.items()
            if definition.get("type") in ("long", "float", "size")
            and "q" not in definition.get("flag", "")
            and name not in self._setup.vnode_resources
        )

    def _is_ignored(self, resource: str, value: str) -> bool:
        """If a job runs although no vnode has what it asks for, the scheduler does not check that."""
        return resource not in self._setup.vnode_resources and value.lower() != "false"

    def _default_sizes(self, queue: str) -> Chunks:
        """So that jobs which leave their memory to the queue can be ranked among the others."""
        count, settings = default_chunk_of(self._setup.queues[queue], self._setup.server)
        return Chunks(count, {name: value for name, value in settings.items() if resources.is_size_or_time(name)})

    def _default_resources(self, queue: str) -> ResourceList:
        """What a job gets if it asks for nothing."""
        records = (self._setup.server, self._setup.queues[queue])
        families = ("resources_max", "resources_default")
        return {name: value for family in families for each in records for name, value in each.under(family).items()}


def _place(text: str, chunks: int) -> str:
    """One chunk is arranged in the same way whatever it asks for."""
    words = text.split(":")
    arrangement = min(ARRANGEMENTS.intersection(words), default="free") if chunks > 1 else "free"
    group = [f"group={LEFT_OUT}"] if "group=" in text else []
    return ":".join([arrangement, *sorted(SHARINGS.intersection(words)), *group])

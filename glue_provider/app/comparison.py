"""What a change of the configuration would do to the published entries."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from glue_provider.app.collector import Collector
from glue_provider.app.provider import entries_without_probes
from glue_provider.app.reading import SchedulerReading
from glue_provider.backends import Backend
from glue_provider.common.errors import UsageError
from glue_provider.common.notices import Notice
from glue_provider.config import Config
from glue_provider.glue import advice
from glue_provider.ldif.entry import Entry
from glue_provider.model import Detail
from glue_provider.runner import Runner
from glue_provider.runner.replay import Replay


class EntryDifference(NamedTuple):
    action: str  # added, removed or changed
    dn: str
    old_values: list[tuple[str, str]]  # each with its attribute's name
    new_values: list[tuple[str, str]]


class ConfigComparison(NamedTuple):
    differences: list[EntryDifference]
    notices: tuple[Notice, ...]  # under the other configuration


def compare(collector: Collector, config: Config) -> ConfigComparison:
    """From one reading of the scheduler, so that jobs which start meanwhile do not show. Raises SchedulerError."""
    other = collector.configured(config)
    if not collector.asks_same_cluster(other):
        raise UsageError(
            f"{config.path} has another batch.cluster, batch.bin_dir or batch.env, so one reading of the scheduler "
            "cannot serve both files; make these keys the same for the comparison"
        )
    before, after = (collector.read(), other.read()) if collector.replay else _from_one_recording(collector, other)
    old = entries_without_probes(before.view, before.config)
    new = entries_without_probes(replace(after.view, read_at=before.view.read_at), after.config)
    return ConfigComparison(list(_differences(old, new)), (*after.notices, *advice.notices(after.view, after.config)))


def _from_one_recording(collector: Collector, other: Collector) -> tuple[SchedulerReading, SchedulerReading]:
    with tempfile.TemporaryDirectory(prefix="glue-provider-") as folder:
        recorded = collector.read(Detail.ALL, wrap=lambda live, backend: backend.recorder(live, Path(folder)))
        if other.config.batch.system not in ("auto", recorded.backend.name):
            raise UsageError(f"{other.config.path} has another batch.system, but this is {recorded.backend.title}")

        def replayed(live: Runner, backend: Backend) -> Runner:
            replay = Replay(Path(folder))
            replay.people = live.people  # other VOs can need other look-ups
            return replay

        return collector.read(wrap=replayed), other.read(wrap=replayed)


def _differences(old: Sequence[Entry], new: Sequence[Entry]) -> Iterator[EntryDifference]:
    left = {entry.dn.lower(): entry for entry in old}
    for entry in new:
        before = left.pop(entry.dn.lower(), None)
        if before is None:
            yield EntryDifference("added", entry.dn, [], _only_in(entry, Entry(entry.dn, {})))
            continue
        lost, gained = _only_in(before, entry), _only_in(entry, before)
        if lost or gained:
            yield EntryDifference("changed", entry.dn, lost, gained)
    for entry in left.values():
        yield EntryDifference("removed", entry.dn, [], [])


def _only_in(entry: Entry, other: Entry) -> list[tuple[str, str]]:
    values = []
    for name, own in entry.attributes.items():
        others = set(other.attributes.get(name, ()))
        values += [(name, value) for value in own if value not in others]
    return values

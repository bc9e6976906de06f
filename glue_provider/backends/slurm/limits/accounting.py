"""QOS and association records, from slurmdbd or else from the controller's copy.

Slurm ignores the case of every name in them except a user's, so we keep those names in lower case.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Optional

from glue_provider.backends.shared.units import count
from glue_provider.backends.slurm.commands import argv, scontrol, tres
from glue_provider.backends.slurm.limits.records import (
    CAP_KINDS,
    Associations,
    LimitRecord,
    Qos,
    Setting,
    SlurmAccounting,
    UnreadLimit,
)
from glue_provider.backends.slurm.settings import SlurmConf
from glue_provider.common.errors import SchedulerError
from glue_provider.common.notices import Notice
from glue_provider.runner import Output, Runner

_NAMING_COLUMNS = 5  # of an association: Cluster to ParentName

# Limits go by sacctmgr's names. The controller has these others.
_SYNONYMS = {
    "MaxSubmitJobs": "MaxSubmit", "GrpSubmitJobs": "GrpSubmit", "MaxSubmitJobsPU": "MaxSubmitPU",
    "MaxSubmitJobsPA": "MaxSubmitPA", "MaxWallPJ": "MaxWall", "MaxTRESPJ": "MaxTRES", "MaxTRESPN": "MaxTRESPerNode",
    "MaxTRESMinsPJ": "MaxTRESMins", "MinTRESPJ": "MinTRES",
}  # fmt: skip
_TIMES = {"MaxWall", "GrpWall"}
_FACTOR = re.compile(r"\d{1,12}(\.\d*)?", re.ASCII)
# "Unknown field 'GrpWall'", or a wrapper's words for the same
_REFUSAL = re.compile(
    r"(unknown|invalid|unrecogni[sz]ed|unsupported|illegal|bad) (field|column|format|option|argument)|^usage:",
    re.IGNORECASE | re.MULTILINE,
)
# The use in `GrpJobs=10(4)`, the ID in `QOS=normal(1)`, and the end of `cms={MaxJobsPA=N(8) ...}`
_USE_OR_ID = re.compile(r"\([\d.]*\)|\}")


class AccountingQuery:
    """Starts its commands at once."""

    def __init__(self, runner: Runner, conf: SlurmConf) -> None:
        self._runner = runner
        self._cluster = conf.get("ClusterName").lower()
        self._qos = runner.start(*(argv.QOS if conf.release >= (21, 8) else argv.QOS_BEFORE_21_08), optional=True)
        self._associations = runner.start(*argv.ASSOCIATIONS, optional=True)

    def finish(self, memo: Mapping[str, str]) -> SlurmAccounting:
        try:
            qos_text, qos = self._qos.parse(_qos_listing)
            association_text, associations = self._associations.parse(_association_listing, self._cluster)
        except SchedulerError as failure:
            # It would be refused in every run, and the controller's copy alone lacks some limits.
            if _REFUSAL.search(self._qos.stderr + self._associations.stderr):
                raise
            return self._without_slurmdbd(memo, str(failure))
        # There is always a root account; slurmdbd's own PrivateData hides it without a word.
        if "root" not in associations.accounts:
            fallback = self._without_slurmdbd(memo, "slurmdbd hides the associations from this account")
            return replace(fallback, qos=qos)
        memo = {"qos": qos_text, "associations": association_text}
        return SlurmAccounting(qos, associations, memo=memo)

    def _without_slurmdbd(self, memo: Mapping[str, str], problem: str) -> SlurmAccounting:
        def notices(outcome: str) -> tuple[Notice, ...]:
            return (Notice("slurmdbd-unread", f"{problem}; {outcome}", "check that this account can run sacctmgr"),)

        stored = SlurmAccounting(None, None)
        if "qos" in memo:
            stored = SlurmAccounting(_qos(memo["qos"]), _associations(memo["associations"], self._cluster))
        qos_output = self._runner.start(*argv.CONTROLLER_QOS, optional=True)
        association_output = self._runner.start(*argv.CONTROLLER_ASSOCIATIONS, optional=True)
        try:
            qos = qos_output.parse(_cached_qos, stored)
            associations = association_output.parse(_cached_associations, stored)
        except SchedulerError:
            outcome = "limits are those last read" if stored.qos else "QOS and association limits are unknown"
            return replace(stored, notices=notices(outcome), memo=memo)
        return SlurmAccounting(qos, associations, notices("limits come from the controller's copy"), memo)


def _qos_listing(output: Output) -> tuple[str, dict[str, Qos]]:
    text = output.text()
    return text, _qos(text)


def _association_listing(output: Output, cluster: str) -> tuple[str, Associations]:
    text = output.text()
    return text, _associations(text, cluster)


def _table(text: str, first_column: str) -> tuple[list[str], list[str]]:
    """The names of the columns, and the rows."""
    header, *lines = text.splitlines() or [""]
    columns = header.replace(" ", "").split("|")
    if columns[0] != first_column or "MaxWall" not in columns:
        raise ValueError("its header is not the one asked for")
    return columns, lines


def _row(columns: Sequence[str], text: str) -> scontrol.Fields:
    cells = text.split("|")
    if len(cells) != len(columns):
        raise ValueError("a row does not fit the header")
    return dict(zip(columns, cells))


def _qos(text: str) -> dict[str, Qos]:
    columns, lines = _table(text, "Name")
    found = {}
    for line in lines:
        row = _row(columns, line)
        name, usage_factor = row["Name"].lower(), _factor(row, "UsageFactor")
        found[name] = Qos(
            name=name,
            record=_record(row),
            flags=frozenset(scontrol.names(row["Flags"])),
            limit_factor=_factor(row, "LimitFactor"),
            usage_factor=1 if usage_factor is None else usage_factor,
        )
    return found


def _factor(row: scontrol.Fields, name: str) -> Optional[float]:
    """None if it is not set, or if it is among the record's unread limits."""
    return float(row[name]) if _FACTOR.fullmatch(row.get(name, "")) else None


def _associations(text: str, own_cluster: str) -> Associations:
    columns, lines = _table(text, "Cluster")
    associations = Associations()

    @cache
    def record_in(limits: str) -> LimitRecord:
        row = _row(columns[_NAMING_COLUMNS:], limits)
        return _record(row, tuple(map(str.lower, scontrol.names(row["QOS"]))), row["DefQOS"].lower())

    for line in lines:
        cluster, account, user, partition, parent, limits = line.split("|", _NAMING_COLUMNS)
        if cluster.lower() == own_cluster:
            associations.add(account, user, partition, parent, record_in(limits))
    return associations


def _cached_rows(output: Output, first_key: str) -> Iterator[scontrol.Fields]:
    for line in output.lines():
        if line.startswith(first_key):
            yield scontrol.fields(_USE_OR_ID.sub("", line).replace("={", "= "))


def _cached_qos(output: Output, stored: SlurmAccounting) -> dict[str, Qos]:
    """The controller's copy has no flags or factors, and limits per user or account only once one has had a job.

    What it lacks stays as it was last read.
    """
    found = {}
    for row in _cached_rows(output, "QOS="):
        name = row["QOS"].lower()
        earlier = (stored.qos or {}).get(name, Qos(name))
        shown = {_SYNONYMS.get(column, column) for column in row}
        kept = tuple(limit for limit in earlier.record.limits if limit.name not in shown)
        record = _record(row)
        found[name] = earlier._replace(record=record._replace(limits=record.limits + kept))
        if "Relative" in earlier.flags:  # the controller has its percentages worked out
            found[name] = earlier
    if not found:
        raise KeyError("QOS")
    return found


def _cached_associations(output: Output, stored: SlurmAccounting) -> Associations:
    """The controller's copy lacks each association's QOS list, so that stays as it was last read."""
    earlier, associations = dict(stored.associations.all() if stored.associations else ()), Associations()
    for row in _cached_rows(output, "ClusterName="):
        account, user, partition = row["Account"].lower(), row["UserName"], row["Partition"].lower()
        old = earlier.get((account, user, partition), LimitRecord())
        record = _record(row, old.allowed_qos, old.default_qos)
        associations.add(account, user, partition, "" if user else row["ParentAccount"], record)
    if all(account != "root" for (account, _, _), _ in associations.all()):
        raise KeyError("the root account")
    return associations


def _record(row: scontrol.Fields, allowed_qos: Optional[tuple[str, ...]] = None, default_qos: str = "") -> LimitRecord:
    limits: list[Setting] = []
    unread = []
    for column, text in row.items():
        if text not in scontrol.NO_LIMIT:
            try:
                limits += _settings(_SYNONYMS.get(column, column), text)
            except ValueError:
                unread.append(UnreadLimit(column, text))
    return LimitRecord(tuple(sorted(limits)), tuple(unread), allowed_qos, default_qos)


def _settings(name: str, text: str) -> list[Setting]:
    if name in _TIMES:
        return [Setting(name, "", int(scontrol.time_limit(text)) // 60)]
    if "TRES" in name:
        return [Setting(name, resource, amount) for resource, amount in tres.amounts(text).items()]
    if name in CAP_KINDS:
        return [Setting(name, "", count(text))]
    if name in ("LimitFactor", "UsageFactor") and not _FACTOR.fullmatch(text):
        raise ValueError("it is not a factor")
    return []

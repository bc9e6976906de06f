"""`sprio` and `sshare`, which only reports show."""

from typing import Optional

from glue_provider.backends.shared.notices import Notices
from glue_provider.backends.slurm.commands import argv
from glue_provider.backends.slurm.settings import SlurmConf
from glue_provider.model import Details, FairShare
from glue_provider.runner import Output, Runner

_FACTORS = ("age", "fair share", "size", "partition", "QOS", "nice")


def with_priorities(details: Details, runner: Runner, conf: SlurmConf, notices: Notices) -> Details:
    if conf.get("PriorityType") != "priority/multifactor":
        return details
    factor_output = runner.start(*argv.PRIORITY_FACTORS, optional=True)
    shares = None
    if conf.has_slurmdbd:
        share_output = runner.start(*argv.FAIR_SHARES, optional=True)
        shares = notices.attempt(share_output, "fair shares are unknown", _read_fair_shares)
    factors = notices.attempt(factor_output, "priority factors are unknown", _read_factors)
    return Details(details.throttles, shares or (), factors or {})


def _read_factors(output: Output) -> dict[str, dict[str, tuple[float, float]]]:
    by_user: dict[str, dict[str, tuple[float, float]]] = {}
    for line in output.lines():
        _, _, user, _, *values = line.split("|")
        if len(values) != len(_FACTORS):
            raise ValueError("a line does not fit the format")
        ranges = by_user.setdefault(user, {})
        for factor, value in zip(_FACTORS, map(int, values)):
            lowest, highest = ranges.get(factor, (value, value))
            ranges[factor] = (min(lowest, value), max(highest, value))
    return by_user


def _read_fair_shares(output: Output) -> tuple[FairShare, ...]:
    header, *rows = (line.strip().split("|") for line in output.lines())
    if "FairShare" not in header:
        raise KeyError("FairShare")
    return tuple(
        FairShare(row["User"], row["Account"], _number(row["RawShares"]), _number(row["FairShare"]))
        for row in (dict(zip(header, cells)) for cells in rows)
        if row["User"]
    )


def _number(text: str) -> Optional[float]:
    return float(text) if text.replace(".", "", 1).isdigit() else None

"""`scontrol show licenses`: the licences that jobs can ask for, as caps."""

from collections import Counter
from collections.abc import Iterable, Mapping

from glue_provider.backends.shared.units import count
from glue_provider.backends.slurm.commands import scontrol
from glue_provider.backends.slurm.jobs.cells import licences_in
from glue_provider.model import Cap, Counted, Measure, Scope
from glue_provider.runner import Output


def tres_name(licence: str) -> str:
    return f"license/{licence}"


def read_licences(output: Output, reservations: Iterable[str], awaited: Mapping[str, int]) -> dict[str, Cap]:
    """By `tres_name`. Those that are in a reservation, now or later, or that jobs wait for, count as used."""
    reserved: Counter[str] = Counter()
    for text in reservations:
        reserved += licences_in(text) or Counter()
    caps = {}
    for fields in map(scontrol.fields, scontrol.records(output, "LicenseName=", "No licenses")):
        if "Mode" in fields:  # it belongs to certain nodes
            continue
        name, total = fields["LicenseName"].lower(), count(fields["Total"])
        free = min(count(fields["Free"]), total - count(fields["Used"]) - reserved[name]) - awaited.get(name, 0)
        measure = Measure(Counted.STARTED, tres_name(name))
        caps[tres_name(name)] = Cap(Scope.SITE, measure, total, "", "Licenses", used=total - max(free, 0))
    return caps

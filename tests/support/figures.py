"""The figures that each recording gives, as text. A change in the code shows in the diff of tests/figures."""

import tempfile
from pathlib import Path

from tests.support.command import ROOT, run
from tests.support.recordings import CASES, RECORDINGS, WORKING, write_config

_JUDGED = sorted((ROOT / "tests/lsf/judged").iterdir())
SITES = {**{name: RECORDINGS[name] for name in WORKING}, **{path.name: path for path in (*CASES, *_JUDGED)}}
_FAMILIES = ("GlueCEState", "GlueCEPolicy", "GlueCEInfoTotal")


def path_of(name):
    return ROOT / "tests/figures" / f"{name}.txt"


def figures_of(name):
    """A row for each CE and VOView, and a column for each attribute."""
    recording = SITES[name]
    with tempfile.TemporaryDirectory() as folder:
        own = (path for path in (recording / "config.yaml", recording / "site.yaml") if path.exists())
        entries = run("ldif", "--replay", recording, "-c", next(own, None) or write_config(Path(folder))).entries
    rows = {}
    for queue, ce in entries.ces.items():
        rows[queue] = _figures(ce)
        rows.update({f"{queue}/{vo}": _figures(view) for vo, view in entries.views(queue).items()})
    columns = sorted({attribute for row in rows.values() for attribute in row})
    lines = [["entry", *columns], *([entry, *(row.get(each, ".") for each in columns)] for entry, row in rows.items())]
    return "".join("\t".join(line) + "\n" for line in lines)


def _figures(entry):
    return {
        name.removeprefix("GlueCE"): values[0]
        for name, values in entry.attributes.items()
        if name.startswith(_FAMILIES)
    }

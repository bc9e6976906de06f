"""Small sites whose right values are known. tests/cases/README.md has the format."""

import json

import pytest

from tests.support.command import run
from tests.support.recordings import CASES


def published(entries, row):
    queue, vo = row["queue"], row["vo"]
    entry = entries.ces.get(queue) and (entries.views(queue).get(vo) if vo else entries.ces[queue])
    if entry is None:  # a queue or view that is not there offers no slots
        return 0 if row["attribute"] == "GlueCEStateFreeJobSlots" else None
    if row["attribute"] == "GlueCECapability":  # it has several values, and the row means the one with its key
        key = row["value"].partition("=")[0]
        return next((value for value in entry.all("GlueCECapability") if value.startswith(f"{key}=")), None)
    return entry[row["attribute"]]


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.name)
def test_the_published_values_are_right(case):
    truth = json.loads((case / "truth.json").read_text())
    source = ("--replay", case, "-c", case / "config.yaml")
    result = run("ldif", *source)
    assert result.status == 0, result.stderr
    entries = result.entries
    for row in truth["expect"]:
        if "report" in row:
            value = run("report", "utilization", "--format", "json", *source).json[0][row["report"]]
        else:
            value = published(entries, row)
        if "at_least" in row:
            assert value >= row["at_least"], (truth["about"], row)
        else:
            assert value in (row["value"], row.get("or", row["value"])), (truth["about"], row)

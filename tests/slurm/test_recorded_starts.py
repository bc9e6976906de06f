"""After each of these recordings, each VO submitted jobs to each partition until none started."""

import pytest

from tests.support.command import run
from tests.support.recordings import RECORDINGS, truth

# Under a limit on nodes, we do not know which node Slurm takes next.
LOWER = {"narrow"}


@pytest.mark.parametrize("name", ["slurm22.05-limits", "slurm26.05-limits"])
def test_free_slots_are_the_jobs_that_started(name):
    entries = run("ldif", "--replay", RECORDINGS[name], "-c", RECORDINGS[name] / "site.yaml").entries
    for queue, started in truth(name)["started"].items():
        views = entries.views(queue)
        published = {vo: views[vo]["FreeJobSlots"] if vo in views else 0 for vo in started}
        if queue in LOWER:
            assert all(published[vo] <= started[vo] for vo in started), queue
        else:
            assert published == started, queue


def test_on_the_busy_demo():
    entries = run("ldif", "--replay", "demo").entries
    started = truth("demo")["started"]
    # The QOS of ops puts its jobs before those that wait, which we do not foresee.
    assert started["grid"].pop("ops") >= entries.views("grid")["ops"]["FreeJobSlots"]
    for queue in ("grid", "long", "gpu"):
        views = entries.views(queue)
        assert {vo: views[vo]["FreeJobSlots"] if vo in views else 0 for vo in started[queue]} == started[queue], queue

"""What only reports ask for."""

import pytest

from glue_provider.backends import Request
from glue_provider.backends.old_recordings import open_recording
from glue_provider.backends.slurm import BACKEND
from glue_provider.model import Detail
from tests.slurm.changes import RELEASES


def snapshot(site):
    return BACKEND.read(open_recording(site.recording), Request(details=Detail.ALL))


@pytest.mark.parametrize("release", RELEASES)
def test_throttles_shares_factors_and_reservations(cluster, release):
    found = snapshot(cluster(release))
    details = found.details
    assert sorted((each.user, each.limit, each.running) for each in details.throttles) == [
        ("cms001", 3, 3),
        ("cms001", 5, 0),
    ]
    assert ("atlas003", "atlasprd", 1) in [share[:3] for share in details.fair_shares]
    assert details.priority_factors["atlas001"]["QOS"] == (0, 2000)
    assert [(each.name, each.active, each.nodes, each.owners) for each in found.reservations] == [
        ("bios_update", True, ("wn006",), ("root",)),
        ("cms_tests", True, ("fat02",), ("cms",)),
        ("next_downtime", False, ("gpu02",), ("root",)),
    ]


def test_a_nodes_reason_and_used_gpus(site):
    nodes = {node.name: node for node in snapshot(site).nodes}
    assert nodes["wn003"].reason == "disk sdb: errors=42 State=FAILED, see José | ticket #1234"
    assert [nodes[name].used_gpus for name in ("gpu01", "gpu02", "wn001")] == [2, 1, 0]


@pytest.mark.parametrize(("command", "loss"), [("sprio", "priority factors"), ("sshare", "fair shares")])
def test_damage_to_a_detail_costs_a_warning(site, command, loss):
    (warning,) = snapshot(site.answer(command, "not this\n")).notices
    assert f"`{command}" in warning.message
    assert warning.message.endswith(f"{loss} are unknown")

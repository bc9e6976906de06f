"""Idle jobs go first, on live pools."""

import pytest

from tests.htcondor.judge import judge
from tests.htcondor.live import free_slots, publish
from tests.htcondor.sites import busy_site
from tests.support.command import run
from tests.support.htcondor import Pool, partitionable


@pytest.mark.parametrize("seed", [2, 36])  # the second has a usual job
def test_drawn_busy_pools(tmp_path, seed):
    site = busy_site(seed)
    verdict = judge(site, tmp_path)
    assert (verdict.exact, verdict.false_zero) == (True, False), (verdict, site)


def test_what_users_type_reaches_no_recording_and_raises_no_figure(tmp_path):
    with Pool(
        {"wn1": partitionable(12, 8192), "gpu": partitionable(1, 1024, gpus=1)}, settings="SECRETLIMIT_LIMIT = 1"
    ) as pool:
        pool.restart_negotiator("NEGOTIATOR_CYCLE_DELAY = 3600")
        pool.submit("atlas", r'+Note = "SECRETnote ]; [ \" "', "requirements = size(Note) > 0")
        pool.submit("atlas", "requirements = TARGET.SECRETname")
        pool.submit("cms", "concurrency_limits = SECRETlimit", count=3)
        pool.submit("cms", 'requirements = eval("Cpus > 0")')
        renamed, hidden = pool.submit("ops"), pool.submit("ops", "request_gpus = 1")
        pool("condor_qedit", renamed, 'GlobalJobId="SECRETschedd#1.0#1"', vo="ops")
        pool("condor_qedit", hidden, 'MY="SECRETad"', vo="ops")
        config = pool.config(tmp_path, queues={"overrides": {"*": {"max_wall_minutes": 60}}})
        live = publish(pool, tmp_path)
        recorded = run("record", "--verbose", "-c", config, tmp_path / "recording")
    replayed = run("ldif", "-c", config, "--replay", tmp_path / "recording")
    assert free_slots(live)["lhcb"] == free_slots(replayed)["lhcb"] <= 13 - 5
    assert free_slots(live)["lhcb"] > 0
    stored = [path.read_text() for path in (tmp_path / "recording").iterdir()]
    assert "secret" not in "".join([*stored, recorded.stderr, live.stderr]).lower().replace('"secret":', "")

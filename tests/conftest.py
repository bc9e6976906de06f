import itertools
import os
import subprocess

import pytest
from hypothesis import HealthCheck, settings

from tests.support.recordings import Cluster
from tests.support.services import Tmpfs
from tests.support.slapd import Slapd

# EXAMPLES=20000 makes the generated tests a long, unseeded search.
EXAMPLES = int(os.environ.get("EXAMPLES", 0))
settings.register_profile(
    "suite",
    max_examples=EXAMPLES or 60,
    derandomize=not EXAMPLES,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("few", settings.get_profile("suite"), max_examples=5)
settings.load_profile("suite")


@pytest.fixture(autouse=True)
def _no_machine_settings(monkeypatch, tmp_path):
    monkeypatch.delenv("GLUE_PROVIDER_CONFIG", raising=False)
    monkeypatch.setattr("glue_provider.config.loader.DEFAULT_PATH", tmp_path / "no-such-config.yaml")
    monkeypatch.setattr("glue_provider.gateways.arc.reader.DEFAULT_PATH", str(tmp_path / "arc.conf"))
    monkeypatch.setattr("glue_provider.admin.draft._GATEWAY_SIGNS", {"arc": tmp_path / "arc.conf"})
    monkeypatch.setattr("glue_provider.app.collector.DEFAULT_STATE_DIR", tmp_path / "default-state")


@pytest.fixture
def cluster(tmp_path):
    """`cluster("torque-a")` is a scratch copy of that recording."""
    numbers = itertools.count()
    return lambda name: Cluster(name, tmp_path / f"cluster{next(numbers)}")


@pytest.fixture(scope="session")
def _running_slapd():
    with Slapd() as server:
        yield server


@pytest.fixture
def slapd(_running_slapd):
    """With Debian's schema, and only the base entries."""
    _running_slapd.reset()
    return _running_slapd


@pytest.fixture
def tmpfs():
    disks = Tmpfs()
    yield disks
    for folder in disks.mounted:
        subprocess.run(["umount", folder], check=True)

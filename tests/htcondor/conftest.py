from unittest import mock

import pytest

from tests.support.command import ROOT
from tests.support.recordings import RECORDINGS, Cluster


@pytest.fixture
def case(tmp_path):
    """Gives a scratch copy of a recording in tests/cases."""

    def copy(name):
        with mock.patch.dict(RECORDINGS, {name: ROOT / "tests/cases" / f"htcondor-{name}"}):
            return Cluster(name, tmp_path)

    return copy


@pytest.fixture
def pool(cluster):
    """The recorded pool that truth.yaml describes. The live tests have a fixture of their own under this name."""
    return cluster("htcondor-a")

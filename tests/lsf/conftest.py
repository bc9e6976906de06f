import pytest

from tests.lsf.master import Master


@pytest.fixture
def lsf(cluster):
    return Master(cluster("volclava-a"))


@pytest.fixture
def idle(cluster):
    return Master(cluster("volclava-empty"))

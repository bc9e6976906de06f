import pytest

from tests.lsf.master import Master
from tests.lsf.waiting import BusySite


@pytest.fixture
def lsf(cluster):
    return Master(cluster("volclava-a"))


@pytest.fixture
def idle(cluster):
    return Master(cluster("volclava-empty"))


@pytest.fixture
def small(cluster):
    """Two idle hosts with 4 slots and 7,988 MB free. wn01 has cvmfs, and wn02 is half as fast.

    All hosts share 3 `lic`. wn01 has 1 `scratch`, and wn02 has 3. It is Saturday 26 December, 09:04 UTC.
    """
    return Master(cluster("volclava-resources"))


@pytest.fixture
def busy(small):
    return BusySite(small)

import pytest

from tests.pbs.server import Server


@pytest.fixture
def server(cluster):
    return lambda name: Server(cluster(name))


@pytest.fixture
def openpbs(server):
    return server("openpbs-a")


@pytest.fixture
def torque(server):
    return server("torque-manager")


@pytest.fixture(params=["openpbs-a", "torque-manager"])
def either(server, request):
    return server(request.param)

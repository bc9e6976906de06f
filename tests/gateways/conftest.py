import pytest

from tests.support.services import free_port


@pytest.fixture(autouse=True)
def _no_port_of_the_machine(monkeypatch):
    monkeypatch.setattr("glue_provider.gateways.arc.reader.LDAP_PORT", free_port())

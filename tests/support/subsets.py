"""A pytest plugin that runs a part of the suite. No list names the tests, so a new test needs no entry."""

import subprocess
import tempfile

import pytest

_START = subprocess.Popen.__init__


def pytest_addoption(parser):
    parser.addoption(
        "--in-process", action="store_true", help="skip every test that starts a program other than getent"
    )
    parser.addoption("--first-cases", action="store_true", help="run a parametrised test only with its first case")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--first-cases"):
        first_of_each = {}
        for item in items:
            first_of_each.setdefault(item.nodeid.partition("[")[0], item)
        items[:] = first_of_each.values()


@pytest.fixture(scope="session", autouse=True)
def _in_process(pytestconfig, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        if pytestconfig.getoption("--in-process"):
            patch.setattr(subprocess.Popen, "__init__", _start_only_getent)
            patch.delenv("CI", raising=False)  # there, a missing server would be a failure
            # A server's set-up is cut short, and so cannot remove its directory.
            patch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("servers")))
        yield


def _start_only_getent(process, args, *others, **options):
    """Most runs look up a user, and getent comes with the C library."""
    if not (isinstance(args, tuple) and args[0] == "getent"):
        pytest.skip("it starts another program")
    _START(process, args, *others, **options)

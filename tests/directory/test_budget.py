from types import SimpleNamespace

import pytest

from glue_provider.directory.budget import WaitingClock


@pytest.fixture
def now(monkeypatch):
    moment = SimpleNamespace(seconds=0)
    monkeypatch.setattr("glue_provider.directory.budget.time", SimpleNamespace(monotonic=lambda: moment.seconds))
    return moment


def test_a_waiting_clock_runs_only_while_every_connection_waits(now):
    clock = WaitingClock()
    with clock.working(), clock.working():
        now.seconds += 1
        with clock.waiting():
            now.seconds += 2
            with clock.waiting():
                now.seconds += 4
        now.seconds += 8
    assert clock.elapsed() == 4


def test_endless_work_does_not_stop_a_waiting_clock_for_ever(now):
    clock = WaitingClock()
    with clock.working():
        now.seconds += 50
        assert (clock.waited(), clock.elapsed()) == (0, 5)

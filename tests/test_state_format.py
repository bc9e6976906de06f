"""The stored layout: it fits the classes, it does not change, and the files of every release open whole."""

import dataclasses
import json
import shutil
from pathlib import Path
from typing import NamedTuple, get_args, get_type_hints

import pytest

from glue_provider.model import UNKNOWN, UNLIMITED, Hardware, JobRequest, Limits, Load
from glue_provider.runner.known_people import KnownGroup, KnownPeople, KnownUser, Witnesses
from glue_provider.site.health import Health
from glue_provider.site.view import HostView, JobCounts, Maintenance, Status
from glue_provider.site.waits.history import Forecast, History, QueueHistory, Sample, Situation
from glue_provider.state import codec
from glue_provider.state.contents import StoredState
from glue_provider.state.layout import AS_LIST, AS_OBJECT
from glue_provider.state.state_file import read_state

STORED = Path(__file__).parent / "stored"
LAYOUT = {**AS_OBJECT, **AS_LIST}


def fields_to_store(kind):
    """Fields that are not compared hold reasons, which can name users."""
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind) if field.compare]
    return list(getattr(kind, "_fields", ()))


def classes_in(annotation):
    for argument in get_args(annotation):
        yield from classes_in(argument)
    for name in fields_to_store(annotation):
        yield annotation
        yield from classes_in(get_type_hints(annotation)[name])


def test_the_layout_has_exactly_the_classes_in_a_state():
    assert set(classes_in(StoredState)) == set(LAYOUT)


@pytest.mark.parametrize("kind", LAYOUT, ids=lambda kind: kind.__name__)
def test_a_class_has_the_fields_of_its_layout(kind):
    assert sorted(fields_to_store(kind)) == sorted(LAYOUT[kind]), "see the rules at the top of state/layout.py"


def test_the_order_of_the_fields_in_a_class_does_not_matter(monkeypatch):
    class Reordered(NamedTuple):
        second: int
        added: int = 3
        first: int = 0

    monkeypatch.setitem(AS_LIST, Reordered, ("first", "second", "added"))
    assert codec.decode(Reordered, b"[1,2]") == Reordered(first=1, second=2, added=3)
    assert codec.encode(Reordered(first=1, second=2)) == b"[1,2,3]"


# The samples lack some of these classes, and have equal values in some fields. Here no two fields can be confused.
SITUATION = Situation(pressure=1.5, free=0.25, backlog=2.5, at_limit=True)
FORECAST = Forecast(situation=SITUATION, oldest_age=1, estimated=2, worst=3)
SAMPLE = Sample(user=4, vo="cms", submitted=5, forecast=FORECAST, ends_burst=True, limited=False, wait=6)
LOAD = Load(last_1=0.1, last_5=0.5, last_15=1.5)
HARDWARE = Hardware(
    logical_cpus=1, sockets=2, memory=3, system_memory=4, virtual_memory=5, architecture="x86_64", os_family="linux",
    gpus=6, gpu_models=(("t4", 6),),
)  # fmt: skip
HOST = HostView(
    name="wn", hostname="wn.example.org", hardware=HARDWARE, cpus=1, slots=2, in_service=True, busy=False, load=LOAD,
    free_memory=3, free_gpus=4, free_slots=5, working_slots=6,
)  # fmt: skip
FORECAST_JSON = [[1.5, 0.25, 2.5, True], 1, 2, 3]
SAMPLE_JSON = [4, "cms", 5, FORECAST_JSON, True, False, 6]
HARDWARE_JSON = [1, 2, 3, 4, 5, "x86_64", "linux", 6, [["t4", 6]]]
POSITIONS = [
    (HOST, ["wn", "wn.example.org", HARDWARE_JSON, 1, 2, True, False, [0.1, 0.5, 1.5], 3, 4, 5, 6]),
    (Maintenance(name="power", start=1, end=2), ["power", 1, 2]),
    (Health(state="warning", remark="slow"), ["warning", "slow"]),
    (
        QueueHistory(forecasts={"cms": FORECAST}, waiting=(SAMPLE,), started=()),
        [{"cms": FORECAST_JSON}, [SAMPLE_JSON], []],
    ),
    (
        KnownPeople(
            users={"a1": KnownUser(group="cms", found_at=1)},
            groups={"cms": KnownGroup(gid=2, has_members=True, found_at=3)},
            witnesses={"cms": Witnesses(uids=(4, 5), found_at=6)},
        ),
        {"users": {"a1": ["cms", 1]}, "groups": {"cms": [2, True, 3]}, "witnesses": {"cms": [[4, 5], 6]}},
    ),
]


@pytest.mark.parametrize(("record", "stored"), POSITIONS, ids=[type(record).__name__ for record, _ in POSITIONS])
def test_each_value_keeps_its_position(record, stored):
    assert json.loads(codec.encode(record)) == stored
    assert codec.decode(type(record), json.dumps(stored).encode()) == record


def test_every_class_that_is_stored_as_a_list_has_its_positions_tested():
    assert set(AS_LIST) <= {kind for record, _ in POSITIONS for kind in classes_in(type(record))}


@pytest.mark.parametrize("limit", [0, 60, UNLIMITED, UNKNOWN])
def test_the_three_cases_of_a_limit_stay_apart(limit):
    opened = codec.decode(Limits, codec.encode(Limits(wall_time=limit))).wall_time
    assert (opened, type(opened)) == (limit, type(limit))


def sample_path(format_number):
    [path] = (STORED / f"format-{format_number}").glob("state-*")
    return path


@pytest.fixture
def sample(tmp_path):
    """Opens a copy, because only a file of this user is read."""
    return lambda format_number: read_state(Path(shutil.copy(sample_path(format_number), tmp_path)))


def by_name(items):
    return {item.name: item for item in items}


def contains(opened, stored):
    """Later fields can have been added to an object, or at the end of a list."""
    if isinstance(stored, dict):
        return all(contains(opened[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(opened) >= len(stored) and all(map(contains, opened, stored))
    return opened == stored


@pytest.mark.parametrize("format_number", [1, 2, 3])
def test_a_sample_opens_whole(sample, format_number):
    stored = json.loads(sample_path(format_number).read_bytes().splitlines()[1])
    assert contains(json.loads(codec.encode(sample(format_number))), stored)


@pytest.mark.parametrize(("format_number", "free_gpus"), [(1, None), (2, 0)])
def test_the_hosts_of_a_sample(sample, format_number, free_gpus):
    subclusters = by_name(sample(format_number).view.subclusters)
    hardware = Hardware(
        logical_cpus=24, sockets=2, memory=256000, system_memory=4096, virtual_memory=None, architecture="x86_64",
        os_family="linux", gpus=0, gpu_models=(),
    )  # fmt: skip
    assert by_name(subclusters["24cpu-250gb"].hosts)["fat02"] == HostView(
        name="fat02", hostname="fat02.example.org", hardware=hardware, cpus=22, slots=22, in_service=False, busy=True,
        load=Load(last_5=2.22), free_memory=21745, free_gpus=free_gpus,
    )  # fmt: skip
    with_gpus = subclusters["8cpu-125gb-2xa100-1xt4"].hardware
    assert (with_gpus.gpus, with_gpus.gpu_models) == (3, (("a100", 2), ("t4", 1)))


GRID_LIMITS = Limits(
    wall_time=172800, default_wall_time=86400, cpu_time=1382400, default_cpu_time=1382400, running_jobs=40,
    waiting_jobs=500, total_jobs=500, user_running_jobs=20, job_slots=38, memory=251904, virtual_memory=UNLIMITED,
)  # fmt: skip


def test_the_values_of_format_1(sample):
    state = sample(1)
    view, grid = state.view, by_name(state.view.queues)["grid"].offer
    assert (state.backend, view.version, view.vo_slots, view.local_slots) == ("slurm", "26.05.3", 53, 7)
    assert (grid.status, grid.limits) == (Status.PRODUCTION, GRID_LIMITS)
    assert grid.jobs == JobCounts(running=12, waiting=94, suspended=1, used_slots=39, requested_slots=1207)
    assert (grid.free_slots, grid.estimated_wait, grid.worst_wait) == (27, 59417, 172800)
    assert set(state.memo) == {"qos", "associations"}
    assert (state.history, state.settings, state.healths, state.people) == (History(), None, (), KnownPeople())


def test_the_values_of_format_2(sample):
    state = sample(2)
    grid, gpu = by_name(state.view.queues)["grid"].offer, by_name(state.view.queues)["gpu"]
    assert (grid.status, grid.limits) == (Status.PRODUCTION, GRID_LIMITS)
    assert grid.jobs == JobCounts(running=13, waiting=95, suspended=1, used_slots=40, requested_slots=1208)
    assert (grid.free_slots, grid.estimated_wait, grid.worst_wait) == (24, 132, 7232)
    assert (gpu.total_cpus, gpu.free_cpus, gpu.slots, gpu.priority, gpu.free_gpus, gpu.job_gpus) == (16, 8, 12, 5, 4, 2)
    assert (state.settings["ce"], state.publisher) == ({"host": "ce.example.org"}, "93ac58d9b3")


def test_only_format_3_has_usual_jobs(sample):
    usual = sample(3).usual_jobs["grid"]["cms"]
    options = (("account", "cms"), ("qos", "normal"), ("nodes", "1"), ("features", "el9"))
    assert (usual.request, usual.jobs) == (JobRequest(cpus=2, memory=1000, gpus=0, wall_time=3600, options=options), 11)
    assert (sample(1).usual_jobs, sample(2).usual_jobs) == ({}, {})


def test_the_recorded_waits_of_format_2(sample):
    history = sample(2).history
    grid = history.queues["grid"]
    situation = Situation(pressure=2.06, free=0.75, backlog=3.71, at_limit=False)
    forecast = Forecast(situation=situation, oldest_age=42, estimated=411, worst=19391)
    assert grid.started == (Sample(user=2373563264, vo="cms", submitted=1798215716, forecast=forecast, wait=140),)
    assert [job.submitted for job in grid.waiting] == [1798215886]
    assert (history.last_run, grid.forecasts["atlas"].estimated) == (1798215896, 165)

"""People whose reference jobs differ still compete for the same nodes."""

from dataclasses import replace

import pytest

from glue_provider import model
from glue_provider.config import Config
from glue_provider.site.builder import survey


def cap(scope, resource, limit):
    return model.Cap(scope, model.Measure(model.Counted.RUNNING, resource), limit, "server", "Max", used=0)


def free_slots(places, caps_of_first, caps_of_second, shared_caps=()):
    """Of a VO with two users whose jobs differ only in their wall time."""
    capacity = model.Capacity(4, 4, 4, 4)
    names = [name for place in places for name in place.nodes]
    nodes = tuple(model.Node(name, model.NodeState.UP, capacity, model.Hardware(4)) for name in names)
    queue = model.Queue(
        name="grid",
        accepts_jobs=True,
        starts_jobs=True,
        state_source="up",
        nodes=dict.fromkeys(names, capacity),
        job=model.ReferenceJob(places),
        caps=shared_caps,
    )
    members = []
    for user, wall_time, caps in (("cms1", 60, caps_of_first), ("cms2", 120, caps_of_second)):
        terms = model.Terms("grid", job=model.ReferenceJob(places, wall_time=wall_time))
        members.append(model.Member(model.Owner(user, "cms"), frozenset({terms}), caps))
    snapshot = model.Snapshot("slurm", "1", 0, (queue,), nodes, (), members=tuple(members))
    [view] = survey(snapshot, Config.from_mapping({"ce": {"host": "ce"}, "vos": {"cms": {}}}), 0).view.queues
    return view.vos["cms"].free_slots


ONE_JOB = (cap(model.Scope.USER, model.JOBS, 1),)


def test_a_node_that_goes_to_one_user_is_lost_to_the_other():
    places = [model.Place(["wn1", "wn2"], {model.CPUS: 4}, {model.CPUS: 1}, one_user=True)]
    assert free_slots(places, ONE_JOB, ()) == 1 + 4


def test_the_one_node_that_a_cap_allows_is_filled_only_once():
    places = [model.Place(["wn1", "wn2"], {model.CPUS: 4}, {model.CPUS: 1}, takes_once={model.NODES: 1})]
    assert free_slots(places, ONE_JOB, (), (cap(model.Scope.QUEUE, model.NODES, 1),)) == 4


def test_the_node_on_which_a_job_costs_least_is_filled_only_once():
    cheap = model.Place(["wn1"], {model.CPUS: 1}, {model.CPUS: 1})
    dear = model.Place(["wn2"], {model.CPUS: 4}, {model.CPUS: 2})
    assert free_slots([cheap, dear], ONE_JOB, (cap(model.Scope.USER, model.CPUS, 1),)) == 1


def on_each_node(scope, limit, **whom):
    return replace(cap(scope, model.JOBS, limit), **whom)


FIRST_USER = model.Names(users=frozenset({"cms1"}))


@pytest.mark.parametrize(
    ("node_cap", "expected"),
    [
        (on_each_node(model.Scope.GROUP, 3, each=True), 2 * 3),
        (on_each_node(model.Scope.USER, 1), 2 * 2),
        (on_each_node(model.Scope.USER, 0, owners=FIRST_USER), 2 * 4),
        (on_each_node(model.Scope.GROUP, 0, each=True, exempt=FIRST_USER), 2 * 4),
    ],
    ids=["shared by the group", "for each user", "bans one user", "bans all but one user"],
)
def test_a_cap_on_each_node_closes_it_only_to_those_who_share_the_cap(node_cap, expected):
    places = [model.Place(["wn1", "wn2"], {model.CPUS: 4}, {model.CPUS: 1}, caps=(node_cap,))]
    assert free_slots(places, (), ()) == expected

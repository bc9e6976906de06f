"""A shortcut changes no figure. Random small sites are counted as usual, and again in the plain way."""

from dataclasses import replace
from unittest import mock

from hypothesis import given, note
from hypothesis import strategies as st

from glue_provider.model import (
    CPUS,
    JOBS,
    NODES,
    AccessList,
    Counted,
    JobState,
    Limits,
    Member,
    Plan,
    Rival,
    Scope,
    Terms,
)
from glue_provider.site.cohorts import Cohort, CohortSorter
from glue_provider.site.rivals.starts import RivalStarter
from glue_provider.site.room_left import OpenLots, RoomLeft
from tests.counting.sites import HOUR, NOW, booking, cap, job, names, owner, place, queue, site, tally, views

QUEUES = ["grid", "long", "short"]
NODE_NAMES = ["wn1", "wn2", "wn3", "wn4"]
USERS = ["cms1", "cms2", "cms3", "cms4", "cmsprd1", "atlas1"]
NAMES = [names("cms1"), names("cms2 cms3"), names(groups="cms"), names(groups="cmsprd atlas"), names(accounts="a")]


class RandomSite:
    def __init__(self, chance):
        self._chance = chance
        self._pools = self._some(self._cap_of_nodes, 1)

    def snapshot(self):
        chance = self._chance
        queues = [self._queue(name) for name in QUEUES[: chance.randint(2, 3)]]
        special = Terms(
            queue="grid",
            limits=Limits(wall_time=3600),
            job=replace(queues[0].job, wall_time=3600),
            caps=self._some(self._cap_of_queue, 1),
            outranks=frozenset({"Max"} if self._one_in(2) else ()),
        )
        own_caps = [self._cap(queues=chance.choice([None, *QUEUES])) for _ in range(3)]
        members = [
            Member(
                owner(user, chance.choice("aab")),
                frozenset({special} if self._one_in(4) else ()),
                tuple(each for each in own_caps if self._one_in(4)),
            )
            for user in USERS
        ]
        jobs = [
            tally(1, user, chance.choice(list(JobState)), chance.choice(queues).name, account, cpus=2)
            for (user, _, account), _, _ in members
            if self._one_in(3)
        ]
        return site(*queues, members=members, jobs=jobs, rivals=self._some(self._rival, 3))

    def _rival(self):
        chance = self._chance
        nodes = " ".join(chance.sample(NODE_NAMES, chance.randint(1, 4)))
        return Rival(
            queue=chance.choice(QUEUES),
            ahead_of=frozenset(chance.sample(QUEUES, 2)),
            owner=owner(chance.choice(USERS)),
            jobs=chance.randint(1, 3),
            places=self._some(lambda: place(nodes, chance.randint(1, 8), chance.randint(1, 3)), 1),
            plans=self._some(lambda: Plan(chance.sample(NODE_NAMES, 2), NOW + chance.choice([0, 2, 5]) * HOUR), 1),
            most_nodes=chance.choice([None, 1]),
        )

    def _queue(self, name):
        places = [self._place(nodes) for nodes in ["wn1 wn2", "wn3", "wn4"][: self._chance.randint(1, 3)]]
        return queue(
            name=name,
            job=job(*places, hours=self._chance.choice([1, 4])),
            caps=self._some(self._cap_of_queue, 2),
            access_lists=(AccessList("acl", deny=self._chance.choice(NAMES)),) if self._one_in(5) else (),
        )

    def _place(self, nodes):
        return place(
            nodes,
            free=self._chance.randint(1, 8),
            takes=self._chance.randint(1, 3),
            takes_once={NODES: 1} if self._one_in(4) else {},
            caps=self._some(self._cap_of_nodes, 1),
            pools=self._pools if self._one_in(2) else (),
            one_user=self._one_in(5),
            bookings=(booking(2, 3, open_to=self._chance.choice(NAMES)),) if self._one_in(5) else (),
        )

    def _cap_of_queue(self):
        if self._one_in(4):
            return cap(self._chance.randint(1, 2), NODES, used=0)
        return self._cap()

    def _cap_of_nodes(self):
        return self._cap(most=4, used=0)

    def _cap(self, most=9, queues=None, used=None):
        chance = self._chance
        scope = chance.choice([Scope.USER, Scope.USER, Scope.QUEUE, Scope.GROUP, Scope.ACCOUNT])
        return cap(
            limit=chance.randint(0, most),
            resource=chance.choice([JOBS, CPUS]),
            scope=scope,
            counted=chance.choice([Counted.RUNNING, Counted.RUNNING, Counted.TOTAL, Counted.WAITING]),
            setting=chance.choice(["Max", "Grp"]),
            queues=queues,
            owners=chance.choice(NAMES) if self._one_in(5) else None,
            exempt=chance.choice(NAMES) if self._one_in(5) else names(),
            each=scope in (Scope.GROUP, Scope.ACCOUNT) and self._one_in(2),
            used=used,
        )

    def _some(self, make, most):
        return tuple(make() for _ in range(self._chance.randint(0, most)))

    def _one_in(self, number):
        return self._chance.randrange(number) == 0


def figures(snapshot, **config):
    return {
        (name, vo): (offer.free_slots, offer.limits)
        for name, view in views(snapshot, **config).items()
        for vo, offer in {"": view.offer, **view.vos}.items()
    }


def cohorts_of_one(sorter, members, vo="", sort=CohortSorter.sort):
    """They keep their turns. Where caps overlap, another order of members can start another number of jobs."""
    return [Cohort([member], vo) for cohort in sort(sorter, members) for member in cohort.members]


def every_lot(room_left, owner, room):
    return OpenLots(room)


def every_node(starter, place, pieces):
    return place.nodes


def plain_figures(snapshot):
    """Each member is a cohort and tries every lot, each rival tries every node, and each queue is published alone."""
    found = {}
    with (
        mock.patch.object(CohortSorter, "sort", cohorts_of_one),
        mock.patch.object(RoomLeft, "lots_open_to", every_lot),
        mock.patch.object(RivalStarter, "_candidates", every_node),
    ):
        for each in snapshot.queues:
            found.update(figures(snapshot, queues={"include": [each.name]}))
    return found


@given(st.randoms(use_true_random=True))
def test_figures_are_the_same_with_each_member_and_each_queue_counted_alone(chance):
    snapshot = RandomSite(chance).snapshot()
    note(snapshot)
    assert figures(snapshot) == plain_figures(snapshot)

"""The meanings that the GLUE specification gives its figures, each on the smallest site that shows it."""

from dataclasses import replace

import pytest

from glue_provider import model
from glue_provider.config import Config
from glue_provider.glue.glue1 import Glue1
from glue_provider.glue.glue2 import Glue2
from glue_provider.ldif.writer import format_entries
from glue_provider.model import UNKNOWN, Capacity, JobState, Limits, NodeState
from glue_provider.site import outage
from glue_provider.site.builder import survey
from glue_provider.site.gateways import gateway_view
from glue_provider.state import codec
from tests.counting.sites import HOUR, NOW, cap, job, member, names, place, queue, site, tally, user_cap
from tests.support.agreement import reference_job
from tests.support.command import Entries

VOS = {"cms": {"groups": ["cms"]}}


def published(snapshot, change=lambda view: view, **settings):
    """`change` is what happens to the view between counting and printing."""
    config = Config.from_mapping({"ce": {"host": "ce.example.org"}, "vos": VOS, **settings})
    view = survey(snapshot, config, NOW).view
    stored = codec.decode(type(view), codec.encode(view))
    gateways = [gateway_view(change(stored), config, config.ce, NOW)]
    entries = [*Glue1(gateways, config).entries(), *Glue2(gateways, config).entries()]
    return Entries.parse("".join(format_entries(entries)))


def share_of(grid, **others):
    return published(site(grid), **others).shares("grid")["cms"]


def with_offer(**changes):
    def change(view):
        [grid] = view.queues
        return replace(view, queues=(replace(grid, vos={"cms": replace(grid.vos["cms"], **changes)}),))

    return change


WIDE_JOBS = queue(place(free={model.CPUS: 30, model.MEMORY: 9000}, takes={model.CPUS: 8, model.MEMORY: 2000}))


def test_three_jobs_of_eight_cpus_are_24_slots():
    entries = published(site(WIDE_JOBS))
    share = entries.shares("grid")["cms"]
    assert entries.views("grid")["cms"]["FreeJobSlots"] == 3
    assert (share["FreeSlots"], share["FreeSlotsWithDuration"]) == (24, "24:3600")
    assert reference_job(share) == {"CPUs": 8, "MemoryMB": 2000, "GPUs": 0, "WallTime": 3600}


@pytest.mark.parametrize(("jobs", "slots", "with_duration"), [(1, 8, "8:3600"), (0, 0, 0), (None, None, None)])
def test_slots_follow_a_figure_that_is_lowered_later(jobs, slots, with_duration):
    share = share_of(WIDE_JOBS, change=with_offer(free_slots=jobs))
    assert (share["FreeSlots"], share["FreeSlotsWithDuration"]) == (slots, with_duration)


def test_slots_are_unknown_in_a_stored_state_that_has_no_job():
    share = share_of(WIDE_JOBS, change=with_offer(job=None))
    assert (share["FreeSlots"], share["FreeSlotsWithDuration"], reference_job(share)) == (None, None, {})


def test_slots_are_those_of_the_jobs_that_start_and_not_of_a_wider_one():
    stopped = member("cms1", user_cap(1), job=job(place(free=64, takes=8)))
    able = member("cms2", job=job(place(free=2)))
    entries = published(site(queue(), members=[stopped, able], jobs=[tally(1, "cms1")]))
    assert entries.shares("grid")["cms"]["FreeSlots"] == 2


@pytest.mark.parametrize(
    ("hours", "limit", "expected"),
    [(None, 2 * HOUR, "4:7200"), (3, 2 * HOUR, "4:7200"), (None, model.UNLIMITED, 4), (None, UNKNOWN, None)],
)
def test_slots_are_not_free_for_longer_than_a_job_may_run(hours, limit, expected):
    assert share_of(queue(job=job(hours=hours), limits=Limits(wall_time=limit)))["FreeSlotsWithDuration"] == expected


@pytest.mark.parametrize(("of_job", "of_slot"), [(80 * HOUR, 10 * HOUR), (4 * HOUR, 4 * HOUR)])
def test_one_slot_has_no_more_cpu_time_than_wall_time(of_job, of_slot):
    share = share_of(queue(limits=Limits(wall_time=10 * HOUR, cpu_time=of_job)))
    assert (share["ShareMaxCPUTime"], share["DefaultCPUTime"], share["MaxTotalCPUTime"]) == (of_slot, of_slot, of_job)


def with_scaling(fast, slow, **settings):
    factors = {"wn1": fast, "wn2": slow}
    subclusters = {name: {"nodes": [name], "time_scaling": each} for name, each in factors.items()}
    grid = queue(place("wn1 wn2"), limits=Limits(wall_time=12 * HOUR, default_wall_time=2 * HOUR, cpu_time=8 * HOUR))
    return published(site(grid), subclusters=subclusters, **settings)


def test_times_are_those_of_the_fastest_nodes_whose_factor_is_1():
    entries = with_scaling({"wall": 2, "cpu": 4}, {"wall": 0.5, "cpu": 1})
    share, view = entries.shares("grid")["cms"], entries.views("grid")["cms"]
    assert (share["MaxWallTime"], share["DefaultWallTime"], share["MaxTotalCPUTime"]) == (6 * HOUR, HOUR, 2 * HOUR)
    assert (view["MaxObtainableWallClockTime"], view["MaxWallClockTime"], view["MaxObtainableCPUTime"]) == (
        360,
        60,
        120,
    )
    factors = [(each["WallTimeScalingFactor"], each["CPUTimeScalingFactor"]) for each in entries.of("GLUE2Resource")]
    assert factors == [(1, 1), ("0.25", "0.25")]


def test_slow_nodes_do_not_raise_a_time_above_what_the_scheduler_accepts():
    assert with_scaling({"wall": 0.5}, {"wall": 0.25}).shares("grid")["cms"]["MaxWallTime"] == 12 * HOUR


def test_a_configured_time_is_not_scaled():
    entries = with_scaling({"wall": 2}, {"wall": 1}, queues={"overrides": {"grid": {"max_wall_minutes": 600}}})
    assert entries.shares("grid")["cms"]["MaxWallTime"] == 10 * HOUR


def nodes_in_every_state():
    def node(name, state, used, free):
        return model.Node(name, state, Capacity(8, free, 8, free), model.Hardware(8), used_cpus=used)

    nodes = (
        node("idle", NodeState.UP, used=0, free=8),
        node("half", NodeState.UP, used=4, free=4),
        node("full", NodeState.UP, used=8, free=0),
        node("reserved", NodeState.RESERVED, used=0, free=0),
        node("draining", NodeState.OFFLINE, used=3, free=0),
        node("down", NodeState.DOWN, used=0, free=0),
    )
    return replace(site(queue(place("idle"))), nodes=nodes)


def test_only_a_full_node_is_a_used_instance():
    [environment] = published(nodes_in_every_state()).of("GLUE2ExecutionEnvironment")
    assert [environment[f"{kind}Instances"] for kind in ("Total", "Used", "Unavailable")] == [6, 1, 3]


def test_total_slots_are_those_that_run_a_job_or_could():
    assert published(nodes_in_every_state()).of("GLUE2Manager")[0]["TotalSlots"] == 4 * 8 + 3


def test_an_outage_leaves_out_what_depends_on_the_state_of_nodes_and_jobs():
    entries = published(nodes_in_every_state(), lambda view: outage.closed(view, NOW))
    [manager], [environment], [service] = map(entries.of, ("GLUE2Manager", "GLUE2Resource", "GLUE2Service"))
    assert (manager["TotalSlots"], environment["UsedInstances"], service["TotalJobs"]) == (None, None, None)


JOBS = [tally(2), tally(3, state=JobState.WAITING), tally(5, "staff1"), tally(7, "staff1", JobState.WAITING)]


def test_the_service_counts_only_grid_jobs():
    [service] = published(site(queue(), jobs=JOBS)).of("GLUE2Service")
    assert [service[f"Service{kind}Jobs"] for kind in ("Total", "Running", "Waiting")] == [5, 2, 3]


def test_local_jobs_are_a_part_of_the_jobs_beside_them():
    snapshot = site(queue(), jobs=JOBS)
    share = published(snapshot).shares("grid")["cms"]
    assert (share["ShareRunningJobs"], share["LocalRunningJobs"], share["LocalWaitingJobs"]) == (2, 0, 0)
    of_queue = survey(snapshot, Config.from_mapping({"ce": {"host": "ce"}, "vos": VOS}), NOW).view.queues[0].offer.jobs
    assert (of_queue.running, of_queue.local_running, of_queue.local_waiting) == (7, 5, 7)


def test_without_vos_grid_jobs_cannot_be_told_from_local_ones():
    entries = published(site(queue(), jobs=JOBS), vos={})
    share, [service] = entries.shares("grid")[""], entries.of("GLUE2Service")
    assert (share["ShareRunningJobs"], share["LocalRunningJobs"], service["RunningJobs"]) == (7, None, None)


def test_without_vos_only_a_queue_that_keeps_nobody_out_has_the_rule_all():
    queues = (
        queue(name="open"),
        queue(name="listed", access_lists=(model.AccessList("allow", allow=names(groups="cms")),)),
        queue(name="banning", access_lists=(model.AccessList("deny", deny=names(users="eve")),)),
        queue(name="configured"),
    )
    entries = published(site(*queues), vos={}, queues={"overrides": {"configured": {"rules": ["VO:cms"]}}})
    [policy] = entries.of("GLUE2Policy")
    assert (policy["PolicyScheme"], policy["PolicyRule"]) == ("basic", "ALL")
    assert policy["ShareForeignKey"] == entries.shares("open")[""]["GLUE2ShareID"]


def test_a_limit_on_running_jobs_bounds_the_assigned_slots():
    entries = published(site(queue(caps=[cap(10, scope=model.Scope.GROUP, owners=names(groups="cms"))])))
    assert (entries.ces["grid"]["AssignedJobSlots"], entries.views("grid")["cms"]["AssignedJobSlots"]) == (64, 10)


def test_the_assigned_slots_are_not_fewer_than_the_jobs_that_someone_could_start():
    exempt = member("cms1", limits=Limits())
    ce = published(site(queue(limits=Limits(running_jobs=2)), members=[exempt])).ces["grid"]
    assert (ce["MaxRunningJobs"], ce["FreeJobSlots"], ce["AssignedJobSlots"]) == (2, 4, 4)


def test_the_shortest_wall_time_and_the_scheduling_policy():
    share = share_of(queue(min_wall_time=600, scheduling_policy=model.SchedulingPolicy.FAIR_SHARE))
    assert (share["MinWallTime"], share["SchedulingPolicy"]) == (600, "fairshare")
    assert (share_of(queue())["MinWallTime"], share_of(queue())["SchedulingPolicy"]) == (None, None)


def test_a_routing_queue_takes_the_shortest_jobs_that_a_destination_does():
    entrance = queue(name="in", routes_to=("medium", "long"), min_wall_time=60)
    behind = queue(name="medium", min_wall_time=600), queue(name="long", min_wall_time=HOUR)
    assert published(site(entrance, *behind)).shares("in")["cms"]["MinWallTime"] == 600


def test_an_htcondor_pool_has_fair_share(cluster):
    assert {each["SchedulingPolicy"] for each in cluster("htcondor-a").entries().of("GLUE2Share")} == {"fairshare"}


@pytest.mark.parametrize(
    ("ce", "url"),
    [
        ({"gateway": "arc", "version": "7.0.0", "port": 8443}, "https://ce.example.org:8443/arex"),
        ({"gateway": "arc", "version": "6.17"}, "https://ce.example.org:443/arex"),
        ({"gateway": "htcondor-ce"}, "condor://ce.example.org:9619"),
        ({"gateway": "none"}, None),
    ],
)
def test_the_contact_string_is_where_jobs_are_sent(ce, url):
    assert published(site(queue()), ce={"host": "ce.example.org", **ce}).ces["grid"]["ContactString"] == url

"""Which jobs use a cap up, and what is left when the scheduler does not show them."""

from glue_provider.config import Config
from glue_provider.model import CPUS, MEMORY, Counted, JobState, JobTotals, Scope
from glue_provider.site.allowances import Allowances
from glue_provider.site.builder import survey
from glue_provider.site.ledger import Ledger
from glue_provider.site.view import JobCounts
from glue_provider.site.vos import VoMap
from tests.counting.sites import (
    NOW,
    cap,
    free_slots,
    member,
    names,
    offer,
    owner,
    place,
    queue,
    site,
    tally,
    user_cap,
    users,
)

ROOMY = place(free=60)
WITH_MEMORY = place(free=60, takes={CPUS: 1, MEMORY: 1000})
IN_EACH_STATE = [
    tally(1, state=JobState.RUNNING, cpus=2),
    tally(2, state=JobState.SUSPENDED, cpus=4),
    tally(4, state=JobState.WAITING, cpus=8),
    tally(8, state=JobState.HELD, cpus=16),
]


def left_of(limit, jobs, **others):
    return free_slots(queue(ROOMY, caps=[limit]), queue(name="long"), jobs=jobs, **others)


def test_a_cap_on_running_jobs_leaves_out_suspended_ones():
    assert left_of(cap(20), IN_EACH_STATE) == 20 - 1


def test_a_cap_on_started_jobs_counts_suspended_ones():
    assert left_of(cap(20, counted=Counted.STARTED), IN_EACH_STATE) == 20 - 1 - 2


def test_a_cap_on_all_jobs_counts_every_state():
    assert left_of(cap(20, counted=Counted.TOTAL), IN_EACH_STATE) == 20 - 15


def test_held_jobs_count_as_queued_but_not_as_waiting():
    assert left_of(cap(12, counted=Counted.QUEUED), IN_EACH_STATE) == 0
    assert left_of(cap(5, counted=Counted.WAITING), IN_EACH_STATE) == 60


def test_a_queues_cap_counts_only_the_jobs_in_it():
    assert left_of(cap(20, queues="grid"), [tally(1), tally(2, queues="long")]) == 20 - 1


def test_a_job_that_waits_in_two_of_a_caps_queues_counts_once():
    in_both = tally(3, state=JobState.WAITING, queues="grid long")
    assert left_of(cap(20, counted=Counted.TOTAL, queues="grid long"), [in_both]) == 20 - 3


def test_the_cap_of_a_qos_also_counts_its_jobs_in_other_queues():
    jobs = [tally(1), tally(2, queues="long", qos="pilot"), tally(4, queues="long", qos="normal")]
    assert left_of(cap(20, scope=Scope.QOS, queues="grid", qos="pilot"), jobs) == 20 - 1 - 2


def test_a_job_whose_owner_a_cap_names_twice_counts_once():
    limit = cap(20, owners=names("cms1", groups="cms"))
    assert left_of(limit, [tally(1), tally(2, "cms2"), tally(4, "atlas1")]) == 20 - 1 - 2


def test_the_jobs_of_an_exempt_user_do_not_count():
    assert left_of(cap(20, exempt=names("atlas1")), [tally(1), tally(2, "atlas1")]) == 20 - 1


def test_each_user_is_charged_their_own_jobs():
    assert left_of(user_cap(5), [tally(1), tally(7, "cms2")], members=users(3)) == 4 + 0 + 5


def test_a_job_whose_group_is_unknown_counts_towards_the_cap_of_its_vos_group():
    known = tally(2, account="cms")
    unknown = known._replace(kind=known.kind._replace(owner=known.kind.owner._replace(group="")))
    config = {"vos": {"cms": {"groups": ["cms"], "accounts": ["cms"]}}}
    assert left_of(cap(20, owners=names(groups="cms")), [unknown], config=config) == 20 - 2


def test_the_schedulers_own_count_comes_before_the_listing():
    assert left_of(cap(20, used=5), [tally(1)]) == 20 - 5


def test_caps_that_count_different_jobs_each_have_their_own_use():
    """Each loose cap differs in one way from the tight one, and counts only the job of cms1."""
    jobs = [tally(1, cpus=1), tally(4, "atlas1", queues="long", cpus=4)]
    for loose in (cap(9, queues="grid"), cap(9, exempt=names("atlas1")), cap(9, owners=names("cms1")), user_cap(9)):
        assert free_slots(queue(ROOMY, caps=[loose, cap(9)]), jobs=jobs) == 9 - 5


def test_a_cap_on_cpus_is_unknown_if_a_jobs_size_is():
    assert left_of(cap(20, CPUS), [tally(1, cpus=2), tally(1, "cms2", cpus=None)]) is None


def test_a_cap_on_memory_counts_the_memory_that_is_tallied():
    jobs = [tally(1, others={MEMORY: 3000})]
    assert free_slots(queue(WITH_MEMORY, caps=[cap(8000, MEMORY)]), jobs=jobs, tallied=frozenset({MEMORY})) == 5


def test_memory_that_is_not_tallied_is_not_taken_as_unused():
    assert free_slots(queue(WITH_MEMORY, caps=[cap(8000, MEMORY)]), jobs=[tally(1)]) is None


def test_a_user_without_jobs_uses_none_of_a_cap_on_memory():
    members = [member("cms1"), member("cms2")]
    assert free_slots(queue(WITH_MEMORY, caps=[user_cap(8000, MEMORY)]), jobs=[tally(1)], members=members) == 0 + 8


def left_when_hidden(limit, in_grid=(1, 2, 4), in_long=(8, 0, 0)):
    """The scheduler shows only each queue's running, waiting and held jobs, or with None not even those."""
    grid = queue(ROOMY, caps=[limit], totals=in_grid and JobTotals(*in_grid))
    snapshot = site(grid, queue(name="long", totals=in_long and JobTotals(*in_long)), jobs_hidden=True)
    [allowance] = Allowances(Ledger(snapshot, VoMap([]))).of([limit], owner("cms1"))
    return allowance.left if allowance.is_known else None


def test_hidden_jobs_are_counted_from_the_totals_of_the_caps_queues():
    assert left_when_hidden(cap(20, queues="grid")) == 20 - 1
    assert left_when_hidden(cap(20)) == 20 - 1 - 8


def test_hidden_jobs_that_wait_or_are_held_count_towards_a_cap_on_all_jobs():
    assert left_when_hidden(cap(20, counted=Counted.TOTAL, queues="grid")) == 20 - 1 - 2 - 4


def test_one_queue_without_totals_makes_the_use_unknown():
    assert left_when_hidden(cap(20), in_long=None) is None


def test_totals_do_not_say_whose_the_jobs_are():
    assert left_when_hidden(user_cap(20)) is None
    assert left_when_hidden(cap(20, owners=names(groups="cms"))) is None
    assert left_when_hidden(cap(20, exempt=names(groups="atlas"))) is None


def test_totals_do_not_say_how_large_the_jobs_are():
    assert left_when_hidden(cap(20, CPUS)) is None


def test_totals_do_not_say_which_qos_the_jobs_have():
    assert left_when_hidden(cap(20, queues="grid", qos="pilot")) is None


def test_totals_of_zero_show_that_any_cap_is_unused():
    assert left_when_hidden(user_cap(20, CPUS, queues="grid"), in_grid=(0, 2, 4)) == 20


def test_only_the_sites_ceiling_on_all_jobs_is_taken_as_unused_when_nothing_is_shown():
    assert left_when_hidden(cap(20, scope=Scope.SITE, counted=Counted.TOTAL), in_grid=None) == 20
    assert left_when_hidden(cap(20, scope=Scope.SITE), in_grid=None) is None
    assert left_when_hidden(cap(20, counted=Counted.TOTAL), in_grid=None) is None


def test_the_sites_job_counts_add_up_all_vos_and_leave_out_held_jobs():
    snapshot = site(queue(), jobs=[*IN_EACH_STATE, tally(16, "atlas1", cpus=32)])
    config = Config.from_mapping({"ce": {"host": "ce"}, "vos": {"cms": {}}})
    expected = JobCounts(running=1 + 16, waiting=4, suspended=2, used_slots=2 + 32, requested_slots=8)
    assert survey(snapshot, config, NOW).view.jobs == expected


def test_a_vos_job_counts_leave_out_other_vos_and_queues():
    jobs = [tally(1), tally(2, "atlas1"), tally(4, queues="long")]
    assert offer(queue(), queue(name="long"), jobs=jobs).jobs.running == 1

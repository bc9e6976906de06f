"""Which job is a VO's reference job, and what is remembered of it."""

import pytest

from glue_provider.backends import Request
from glue_provider.backends.shared.job_choice import LONGEST_OPTIONS, JobChooser
from glue_provider.config import Config
from glue_provider.model import JobChoice, JobRequest, UsualJob
from glue_provider.site.vos import VoMap
from tests.counting.sites import HOUR, NOW, owner

DAY = 24 * HOUR
SMALL, WIDE = JobRequest(1, 2000, 0, HOUR), JobRequest(8, 16000, 0, DAY)


def chooser(*running, remembered=None, now=NOW, cms=None, queue=None):
    """`running` are numbers of jobs with their request, and optionally with a user and a queue."""
    data = {"ce": {"host": "ce"}, "vos": {"cms": cms or {}, "atlas": {}}}
    config = Config.from_mapping({**data, "queues": {"overrides": {"grid": queue or {}}}})
    request = Request(queues=config.queues, vos=config.vos, vo_of=VoMap(config.vos).vo_of, usual_jobs=remembered or {})
    found = JobChooser(request, now)
    for jobs, asked, user, name in ((*each, "cms1", "grid")[:4] if len(each) == 2 else each for each in running):
        found.add_running(name, owner(user), asked, jobs)
    return found


def usual(*running, **others):
    choice = chooser(*running, **others).for_vos("grid").get("cms")
    return choice and choice.request


def test_ten_jobs_of_one_kind_make_a_usual_job():
    assert chooser((10, WIDE)).for_vos("grid") == {"cms": JobChoice(WIDE, usual=UsualJob(WIDE, 10, NOW))}


def test_nine_of_each_kind_do_not():
    assert usual((9, WIDE), (9, SMALL)) is None


def test_the_jobs_of_all_members_count_together():
    assert usual((5, WIDE, "cms1", "grid"), (5, WIDE, "cms2", "grid")) == WIDE


def test_the_commonest_kind_wins():
    assert usual((12, SMALL), (11, WIDE)) == SMALL


def test_of_two_equally_common_kinds_the_larger_wins_in_any_order():
    assert usual((12, SMALL), (12, WIDE)) == usual((12, WIDE), (12, SMALL)) == WIDE


def test_options_tell_kinds_apart():
    assert usual((5, WIDE._replace(options=(("qos", "a"),))), (5, WIDE._replace(options=(("qos", "b"),)))) is None


def test_memory_and_time_are_those_that_nine_in_ten_do_not_exceed():
    varied = [(1, SMALL._replace(memory=100 * step, wall_time=HOUR * (21 - step))) for step in range(1, 21)]
    assert usual(*varied) == SMALL._replace(memory=1800, wall_time=18 * HOUR)


def test_one_large_job_in_ten_is_left_aside_and_two_in_nineteen_are_not():
    large = SMALL._replace(memory=9000)
    assert (usual((9, SMALL), (1, large)), usual((17, SMALL), (2, large))) == (SMALL, large)


def test_a_job_without_a_time_limit_is_the_longest_and_one_without_memory_the_smallest():
    assert usual((5, SMALL), (5, JobRequest(1, None, 0, None))) == JobRequest(1, 2000, 0, None)


def test_other_vos_queues_and_local_users_change_nothing():
    others = [(50, SMALL, "atlas1", "grid"), (50, SMALL, "cms1", "long"), (50, SMALL, "alex", "grid")]
    assert usual((10, WIDE), *others) == WIDE
    assert set(chooser(*others).to_remember()["grid"]) == {"atlas"}


@pytest.mark.parametrize(("later", "found"), [(7 * DAY, WIDE), (7 * DAY + 1, None), (-8 * DAY, None)])
def test_it_is_remembered_for_a_week(later, found):
    assert usual((9, SMALL), remembered=chooser((10, WIDE)).to_remember(), now=NOW + later) == found


def test_remembering_does_not_renew_it():
    remembered = chooser((10, WIDE)).to_remember()
    assert chooser(remembered=remembered, now=NOW + DAY).to_remember() == remembered
    assert chooser(remembered=remembered, now=NOW + 8 * DAY).to_remember() == {}


def test_running_jobs_replace_what_is_remembered():
    assert usual((10, SMALL), remembered=chooser((500, WIDE)).to_remember()) == SMALL


def test_a_request_of_any_length_is_used_but_only_a_short_one_is_remembered():
    long = WIDE._replace(options=(("features", "x" * LONGEST_OPTIONS),))
    assert usual((10, long)) == long
    assert chooser((10, long)).to_remember() == {"grid": {}}


def test_thousands_of_kinds_leave_one_entry():
    kinds = [(10, JobRequest(cpus)) for cpus in range(1, 3000)]
    assert chooser(*kinds).to_remember() == {"grid": {"cms": UsualJob(JobRequest(2999), 10, NOW)}}


def test_the_job_of_a_vo_goes_before_its_usual_job():
    choices = chooser((10, WIDE), cms={"job": {"cpus": 2}}).for_vos("grid")
    assert choices == {"cms": JobChoice(JobRequest(cpus=2), "vos.cms.job")}


@pytest.mark.parametrize(("job", "asked"), [({"gpus": 1}, JobRequest(gpus=1)), ({}, JobRequest())])
def test_the_job_of_a_queue_goes_before_both(job, asked):
    found = chooser((10, WIDE, "atlas1", "grid"), cms={"job": {"cpus": 2}}, queue={"job": job})
    assert (found.for_vos("grid"), found.for_anyone("grid")) == ({}, JobChoice(asked, "queues.overrides.grid.job"))

"""Each VO is counted with its own reference job."""

from glue_provider import model
from glue_provider.config import Config
from glue_provider.model import CPUS, Doubt, JobChoice, JobRequest, UsualJob
from glue_provider.site.builder import survey
from glue_provider.site.view import JobSource, JobSummary
from tests.counting.sites import HOUR, NOW, cap, free_slots, job, member, owner, place, queue, site, views

PLUGIN = Doubt("there is a plugin", "Plugin", at_submission=True)
MEMBERS = [member("cms1"), member("atlas1")]


def usual_job(*places, cpus=4, **others):
    asked = JobRequest(cpus=cpus)
    choice = JobChoice(asked, usual=UsualJob(asked, 11, NOW))
    return job(*places or [place(free=10, takes=cpus)], choice=choice, **others)


def grid(cms=None, **others):
    return queue(place(free=10), vo_jobs={"cms": cms or usual_job()}, **others)


def slots(*queues, members=MEMBERS, **others):
    view = views(site(*queues, members=members, **others))["grid"]
    return view.vos["cms"].free_slots, view.vos["atlas"].free_slots, view.offer.free_slots


def warnings(*queues, members=MEMBERS):
    vos = {each.owner.group: {} for each in members}
    found = survey(site(*queues, members=members), Config.from_mapping({"ce": {"host": "ce"}, "vos": vos}), NOW)
    return [notice.message for notice in found.notices]


def test_the_ce_has_the_most_that_anyone_could_start():
    assert slots(grid()) == (2, 10, 10)


def test_the_ce_does_not_add_up_different_jobs():
    assert slots(grid(), members=[member("cms1"), member("atlas1", cap(1))]) == (2, 1, 2)


def test_the_wait_is_0_only_for_the_vo_whose_job_fits():
    view = views(site(grid(usual_job(cpus=12)), members=MEMBERS))["grid"]
    assert (view.vos["atlas"].estimated_wait, view.offer.estimated_wait) == (0, 0)
    assert view.vos["cms"].estimated_wait > 0


def test_the_caps_and_doubts_of_a_job_are_its_own():
    assert slots(grid(usual_job(caps=(cap(1),)))) == (1, 10, 10)
    assert slots(grid(usual_job(doubts=(Doubt("it is odd"),)))) == (None, 10, 10)


def test_a_usual_job_has_passed_the_plugins_but_not_other_doubts():
    assert slots(grid(doubts=(PLUGIN,))) == (2, None, 2)
    assert slots(grid(doubts=(Doubt("there is a new limit"),))) == (None, None, None)


def test_a_configured_job_has_not_passed_them():
    configured = job(place(free=10, takes=4), choice=JobChoice(JobRequest(cpus=4), "vos.cms.job"))
    assert slots(grid(configured, doubts=(PLUGIN,))) == (None, None, None)


def test_the_warning_names_every_queue_even_a_full_one():
    full = queue(place(free=0), name="full", doubts=(PLUGIN,))
    [warning] = warnings(grid(doubts=(PLUGIN,)), full)
    assert "free slots of full, grid are lowered or left out, except for VOs that have a usual job" in warning


def test_there_is_no_warning_if_every_vo_has_a_usual_job():
    assert warnings(grid(doubts=(PLUGIN,)), members=[member("cms1")]) == []


def test_a_usual_job_over_a_limit_of_the_scheduler_has_no_slots():
    assert slots(grid(limits=model.Limits(job_slots=3))) == (0, 10, 10)


def test_terms_that_were_made_for_another_job_give_no_figure():
    assert slots(grid(), members=[member("cms1", job=job(place(free=10))), member("atlas1")])[0] is None


def test_the_worst_order_of_rivals_is_found_for_each_job():
    """The rival could take 2 CPUs of either node. Only on wn1 does that cost the wide job its room."""
    nodes = [place("wn2", free=3), place("wn1", free=4)]
    wide = usual_job(*(each._replace(takes={CPUS: 4}) for each in nodes))
    places = [each._replace(takes={CPUS: 2}) for each in nodes]
    rival = model.Rival("grid", frozenset({"grid"}), owner("alex"), places=places)
    assert slots(queue(*nodes, vo_jobs={"cms": wide}), rivals=(rival,)) == (0, 5, 5)


def test_pieces_on_separate_nodes_cannot_all_use_the_emptiest_one():
    nodes = (place("wn1", free=10), place("wn2 wn3", free=1))
    assert free_slots(queue(job=job(*nodes, pieces=2))) == 6
    assert free_slots(queue(job=job(*nodes, pieces=2, on_separate_nodes=True))) == 1  # 2 at best


def test_a_routed_job_is_the_vos_own():
    routed = usual_job(routed={"grid": usual_job()})
    entrance = queue(job=model.ReferenceJob(), name="in", routes_to=("grid",), vo_jobs={"cms": routed})
    view = views(site(entrance, queue(place(free=10)), members=MEMBERS))["in"]
    assert (view.vos["cms"].free_slots, view.vos["atlas"].free_slots) == (2, 10)


def test_the_configured_nodes_of_a_queue_bind_a_usual_job_too():
    both = queue(place("wn1 wn2", free=10), vo_jobs={"cms": usual_job(place("wn1 wn2", free=10, takes=4))})
    view = views(site(both), queues={"overrides": {"grid": {"nodes": ["wn1"]}}})["grid"]
    assert view.vos["cms"].free_slots == 2


def test_each_offer_names_its_job():
    view = views(site(grid(), members=MEMBERS))["grid"]
    assert view.vos["cms"].job == JobSummary(JobSource.USUAL, 4, None, 0, HOUR)
    assert view.vos["atlas"].job == view.offer.job == JobSummary(JobSource.DEFAULTS, 1, None, 0, HOUR)

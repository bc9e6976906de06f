"""The matcher, with HTCondor's real condor_status. It needs no pool."""

import pytest

from glue_provider.backends.htcondor.commands import matcher
from glue_provider.backends.htcondor.commands.ads import only, read_ad
from glue_provider.backends.htcondor.commands.matcher import JobAsks, Matcher
from glue_provider.runner.deadline import Deadline
from glue_provider.runner.live import LiveRunner
from tests.support import htcondor_package
from tests.support.services import missing


def match(jobs, slots, seconds=60, vos=None):
    """Both are lists of ads without their brackets. Gives the matches of each job, and how often HTCondor was run."""
    if not htcondor_package.can_unpack():
        missing("apt to fetch HTCondor")
    htcondor_package.unpack()
    found = {}

    def work(run):
        job_ads, slot_ads = ({n: read_ad(f"[ {ad} ]") for n, ad in enumerate(ads)} for ads in (jobs, slots))
        found.update(Matcher(run, vos and vos.__getitem__).match(job_ads, slot_ads))
        return []

    with LiveRunner({"PATH": str(htcondor_package.BIN), "CONDOR_CONFIG": "/dev/null"}, Deadline(seconds)) as runner:
        runner.derive("test", work).text()
        return [found.get(number) for number in range(len(jobs))], len(runner.outputs)


def slots_of(jobs, slots, **options):
    found = match(jobs, slots, **options)[0]
    return [None if each is None else sorted(n for numbers in each.values() for n in numbers) for each in found]


def test_both_sides_must_agree():
    slots = ['Requirements = true; Os = "el9"', 'Requirements = TARGET.Owner == "a"; Os = "el9"', "Requirements = true"]
    jobs = [f'Owner = "{owner}"; Requirements = TARGET.Os == "el9"' for owner in "ab"]
    assert slots_of([*jobs, "Requirements = false"], slots) == [[0, 1], [0], []]


def test_a_bare_name_is_looked_up_in_the_other_ad_however_deep_it_is():
    job = "Requirements = Wish; Wish = Big; RequestCpus = Cpus / 2"
    slots = [f"Requirements = Fits; Fits = RequestCpus > 1; Big = Cpus > 0; Cpus = {cpus}" for cpus in (2, 8)]
    assert match([job], slots)[0] == [{JobAsks(4, None, 0, None, ""): [1]}]


def test_a_name_with_a_scope_is_looked_up_only_there():
    jobs = [
        "Docker = true; Requirements = TARGET.Docker",
        "Requirements = MY.Cpus > 0",
        "Requirements = None is undefined",
    ]
    assert slots_of(jobs, ["Requirements = None is undefined; Cpus = 1"]) == [[], [], [0]]


def test_a_job_can_choose_among_gpus():
    job = "Least = 7; Wish = Capability > Least; Requirements = countMatches(MY.Wish, TARGET.AvailableGPUs) >= 1"
    slots = [f"Requirements = true; AvailableGPUs = {{ G }}; G = [ Id = 1; Capability = {each} ]" for each in (6, 8)]
    assert slots_of([job], slots) == [[1]]


def test_what_only_the_negotiator_knows_could_match():
    assert slots_of(["Requirements = SubmitterUserPrio < 9"], ["Requirements = SubmitterGroupQuota > 0"]) == [[0]]


@pytest.mark.parametrize(
    "job",
    ['Requirements = TARGET["Foo"]', "Requirements = other.Foo", "Requirements = TARGET.Foo; Target = [ Foo = true ]"],
)
def test_other_ways_to_reach_the_slot_are_assumed_to_match(job):
    [[asks]] = match([job], ["Requirements = true; Foo = true"])[0]
    assert asks.is_assumed


def test_one_command_answers_for_many_jobs_and_slots():
    jobs = [f"Requirements = TARGET.Cpus == {number}" for number in range(50)]
    found, commands = match(jobs, [f'Requirements = true; Cpus = {n % 50}; Name = "{n}"' for n in range(1000)])
    assert (commands, [*found[7].values()]) == (1, [list(range(7, 1000, 50))])


def test_text_stays_text():
    text = r'"]; _pair = 1; ]\n[ \"; x = [ "'
    job = f"Note = {text}; ConcurrencyLimits = Note; Requirements = size(Note) > 0"
    assert slots_of([job, "Requirements = false"], ["Requirements = true"]) == [[0], []]


ENDLESS = "Requirements = a0 > 0; " + "".join(f"a{n} = a{n + 1} + a{n + 1}; " for n in range(60)) + "a60 = 1"


@pytest.mark.parametrize("bad", [ENDLESS, "Requirements = ) ("], ids=["endless", "unreadable"])
def test_a_job_that_cannot_be_evaluated_costs_only_its_owners_verdicts(bad):
    jobs = [f'Owner = "a"; {bad}', 'Owner = "b"; Requirements = TARGET.Cpus > 0']
    assert slots_of(jobs, ["Requirements = true; Cpus = 1"], seconds=15) == [None, [0]]


def test_the_work_is_bounded_and_small_jobs_come_first(monkeypatch):
    monkeypatch.setattr(matcher, "_MOST_CHARACTERS", 1000)
    slots = [f'Requirements = true; Name = "{number}"' for number in range(100)]
    assert slots_of(['Requirements = Name == "1"', "Requirements = false"], slots) == [None, []]


def test_the_many_small_ads_of_one_vo_leave_another_vo_its_bound(monkeypatch):
    monkeypatch.setattr(matcher, "_MOST_CHARACTERS_OF_A_VO", 200)
    jobs = [*(f"Requirements = {number} > 0" for number in range(1, 50)), "Requirements = TARGET.Cpus > 0 && true"]
    found = slots_of(jobs, ["Requirements = true; Cpus = 1"], vos=["atlas"] * 49 + ["cms"])
    assert (None in found, found[-1]) == (True, [0])


def test_an_ad_is_cut_only_between_its_own_attributes():
    ad = read_ad(r'[ A = "x; \" ]"; B = [ c = 1; d = A ]; E = 2 ]')
    assert only(["b"], ad) == {"a": r'"x; \" ]"', "b": "[ c = 1; d = A ]"}

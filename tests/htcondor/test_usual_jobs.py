"""Usual jobs: what the recordings in tests/cases do not show as they are."""

import pytest

from glue_provider.backends import Request
from glue_provider.backends.htcondor.commands.queries import REFERENCE_MATCHES, USUAL_JOBS, VERDICTS
from glue_provider.backends.htcondor.jobs.running import QueueAndVo, RunningSample
from glue_provider.backends.htcondor.limits.accounting import CondorAccounting
from glue_provider.backends.htcondor.reader import read
from glue_provider.backends.htcondor.reference_job.usual import CondorJobLearner
from glue_provider.backends.htcondor.settings.options import CondorOptions
from glue_provider.backends.htcondor.settings.pool import CondorPool
from glue_provider.backends.old_recordings import open_recording
from glue_provider.backends.shared.job_choice import JobChooser
from glue_provider.backends.shared.notices import Notices
from glue_provider.config.settings import Vo
from glue_provider.model import JobChoice, JobRequest, Owner, UsualJob
from glue_provider.runner.deadline import Deadline
from glue_provider.runner.live import LiveRunner
from tests.htcondor.live import free_slots
from tests.htcondor.recorded import JOBS, publish_case
from tests.support import htcondor_package
from tests.support.services import missing


@pytest.fixture
def pool(case):
    """Of 24 CPUs, atlas uses 10 and two idle jobs of cms take 2. A concurrency limit lets atlas start 3 more jobs."""
    return case("usual-job-concurrency-limit")


def test_without_matches_only_the_usual_job_is_unknown(pool):
    result = publish_case(pool.answer(REFERENCE_MATCHES, "", "it is too late", status=None))
    assert (free_slots(result)["atlas"], free_slots(result)["lhcb"]) == (None, 12)
    assert "free slots are unknown for usual jobs" in result.stderr


def test_a_vo_whose_ads_are_missing_is_not_judged_by_a_job_that_asks_for_nothing(pool):
    pool.edit(REFERENCE_MATCHES, lambda text: "".join(line for line in text.splitlines(True) if "atlas" not in line))
    result = publish_case(pool.answer(USUAL_JOBS, "condor\tatlas" + "\t" * 7 + "\n"))
    assert (free_slots(result)["atlas"], free_slots(result)["lhcb"]) == (None, 12)
    assert "what the running jobs of atlas asked for" in result.stderr


def test_idle_jobs_take_only_from_the_concurrency_limits_that_they_name(pool):
    assert free_slots(publish_case(pool.replace(VERDICTS, "\t0:1.", "\t1:1.")))["atlas"] == (29 - 20) // 2


def test_the_last_word_compares_with_the_vos_own_job(pool):
    """The two idle jobs become old ones of atlas. They ask for 400 MB: less than its usual job, and more than 128."""
    now = int(open_recording(pool.recording).now)

    def as_old_job_of_atlas(line):
        cells = line.split("\t")
        if cells[0] == "man":
            cells[0], cells[6], cells[8], cells[-1] = "games", "false", "400", str(now - 3600)
        return "\t".join(cells) + "\n"

    pool.edit(JOBS, lambda text: "".join(map(as_old_job_of_atlas, text.splitlines())))
    assert free_slots(publish_case(pool.replace(VERDICTS, "man\t", "games\t")))["atlas"] == 0


def test_a_replay_follows_the_recording_and_leaves_the_remembered_jobs_as_they_are(pool):
    replay = open_recording(pool.recording)
    remembered = {"condor": {"cms": UsualJob(JobRequest(8, options=(("requirements", "true"),)), 50, replay.now)}}
    found = read(replay, Request(vos=[Vo("atlas"), Vo("cms")], usual_jobs=remembered))
    [queue] = found.queues
    assert (queue.job_of("atlas").choice.usual.jobs, queue.job_of("cms").choice.usual) == (10, None)
    assert found.usual_jobs == remembered


def test_ads_that_cannot_be_fetched_cost_only_their_own_vo(tmp_path):
    """The real condor_status evaluates the requests. condor_q fails whenever it is asked for a job of cms."""
    if not htcondor_package.can_unpack():
        missing("apt to fetch HTCondor")
    htcondor_package.unpack()
    memory = [500] * 3 + [2000] * 6 + [9000]
    rows = (f"a\t1.{n}\tfalse\t\t[ Requirements = true; RequestMemory = {mb} ]\n" for n, mb in enumerate(memory))
    (tmp_path / "condor_q").write_text(
        f'#!/bin/sh\ncase "$*" in *job_2_*) exit 1;; esac\nprintf %s "{"".join(rows)}"\n'
    )
    (tmp_path / "condor_q").chmod(0o755)
    samples = {
        QueueAndVo("condor", vo): [RunningSample("condor", vo, Owner(vo[0], vo), f"{cluster}.{n}") for n in range(10)]
        for cluster, vo in ((1, "atlas"), (2, "cms"))
    }
    request = Request(vos=[Vo("atlas"), Vo("cms")], vo_of=lambda owner: owner.group)
    empty = CondorPool(CondorOptions.from_mapping({}), None, {}, CondorAccounting(), [])
    environment = {"PATH": f"{tmp_path}:{htcondor_package.BIN}", "CONDOR_CONFIG": "/dev/null"}
    with LiveRunner(environment, Deadline(120)) as runner:
        found = CondorJobLearner(empty, JobChooser(request, runner.now)).learn(samples, runner, Notices())
    assert found["condor", "atlas"].ad == {"requirements": "true", "requestmemory": "2000"}
    assert found["condor", "cms"] == (JobChoice(), {})

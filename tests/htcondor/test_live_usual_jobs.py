"""A VO is judged by its running jobs, on a live pool."""

from tests.htcondor.live import free_slots
from tests.support.command import run
from tests.support.htcondor import VOS, Pool, partitionable
from tests.support.services import wait_for
from tests.test_secrets import leaked

SETTINGS = """
DB_LIMIT = 13
JOB_TRANSFORM_NAMES = memory
JOB_TRANSFORM_memory = SET RequestMemory 1000
"""
PILOT = (
    "concurrency_limits = db",
    "requirements = TARGET.HasEL9",
    "environment = TOKEN=SECRETvariable",
    '+Token = "SECRETtoken"',
    '+Note = "SECRETnote"',
)
STARTDS = {
    "el9": partitionable(16, 32768) + "HasEL9 = true\nSTARTD_ATTRS = HasEL9",
    "other": partitionable(4, 8192) + "START = isString(TARGET.Token) || true",
}


def test_a_usual_job_is_learned_remembered_and_replayed(tmp_path):
    with Pool(STARTDS, settings=SETTINGS) as pool:
        config = pool.config(tmp_path)
        pool.run_jobs("atlas", *PILOT, count=9)
        assert free_slots(run("ldif", "-c", config))["atlas"] is None, "nine jobs are too few to settle the transform"

        pool.run_jobs("atlas", *PILOT)
        figures = free_slots(run("ldif", "-c", config))
        assert (figures["atlas"], figures["cms"]) == (13 - 10, None)
        said = " ".join(run("explain", "condor", "--vo", "atlas", "-c", config).stdout.split())
        assert "the pool has 10 of DB_LIMIT=13 running" in said
        assert "concurrency limit DB" in said

        pool.clear()
        wait_for(lambda: not pool("condor_status", "-constraint", "DynamicSlot", "-af", "Name"), "the slots to go")
        assert free_slots(run("ldif", "-c", config))["atlas"] == 13
        assert leaked(config, tmp_path) == set()

    (tmp_path / "elsewhere").mkdir()
    without_state = pool.config(tmp_path / "elsewhere")
    assert free_slots(run("ldif", "-c", without_state, "--replay", tmp_path / "recorded"))["atlas"] == 13
    configured = pool.config(tmp_path / "elsewhere", vos={**VOS, "atlas": {**VOS["atlas"], "job": {"cpus": 2}}})
    assert free_slots(run("ldif", "-c", configured, "--replay", tmp_path / "recorded"))["atlas"] is None


def test_each_vo_has_its_own_kind_of_job(tmp_path):
    """atlas runs what HTCondor-CE makes of a job, and FPGAs run out first. The job of cms needs a private attribute."""
    routed = (
        "+OriginalMemory = 2000",
        "+JobMemory = JobStatus =!= 1 && !isUndefined(MemoryProvisioned) ? 9 * MemoryProvisioned : OriginalMemory",
        "request_memory = ifThenElse(WantWholeNode =?= true, TotalMemory, JobMemory)",
        "request_fpgas = 1",
    )
    with Pool({"wn1": partitionable(32, 40960) + "MACHINE_RESOURCE_FPGAs = 15"}) as pool:
        config = pool.config(tmp_path)
        pool.submit("cms", "environment = A=SECRETvariable", "requirements = size(Environment) > 0", count=10)
        pool.run_jobs("atlas", *routed, count=10)
        wait_for(lambda: pool.running(1) == 10, "the jobs of cms")
        pool.settle()
        result = run("ldif", "-c", config)
        assert free_slots(result) == {"atlas": 5, "cms": None, "lhcb": 12, "ops": 12}
        assert "could not match the reference job of cms" in result.stderr
        assert "SECRET" not in "".join(path.read_text() for path in (tmp_path / "state").iterdir())
        assert pool.count_starts("atlas", *routed, count=8, at_least=5) == 5

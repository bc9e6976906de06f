"""What the router's own tool makes of each VO's job, on routes as sites write them. No job runs."""

import os

import pytest

from glue_provider.config import Config
from glue_provider.gateways import read_gateways
from glue_provider.gateways.htcondor_ce.jobs import CeJobs, Sender
from glue_provider.gateways.htcondor_ce.senders import accounts_of
from glue_provider.runner.deadline import Deadline
from tests.support.command import run
from tests.support.htcondor import DOMAIN, Pool, partitionable
from tests.support.htcondor_ce import HOST, HtcondorCe, routes
from tests.support.services import wait_for

TO_SLURM = 'TargetUniverse = 9\nGridResource = "batch slurm"\n'
MAP = r"SCITOKENS /^https\:\/\/cms-auth\.example\.org\/,1234$/ man" + "\n"


@pytest.fixture(scope="module")
def _ce():
    with HtcondorCe() as ce:
        (ce.folder / "maps").mkdir()
        (ce.folder / "maps/10-tokens.conf").write_text(MAP)
        (ce.folder / "maps/10-tokens.conf.rpmnew").write_text(MAP.replace("man", "old"))
        (ce.folder / "map").write_text(f"@include {ce.folder}/maps/\n")
        yield ce


@pytest.fixture
def ce(_ce):
    yield _ce
    _ce.kill("router")
    _ce("condor_rm", "-all", check=False)
    _ce("condor_rm", "-all", "-forcex", check=False)
    wait_for(lambda: not _ce("condor_q", "-allusers", "-af", "ClusterId"), "the jobs to go")


def configure(ce, further="", **bodies):
    ce.configure(f"HTCONDORCE_VONames = cms\nCERTIFICATE_MAPFILE = {ce.folder}/map\n{routes(**bodies)}{further}")


def read(ce, **keys):
    batch = {"env": {"PATH": f"{ce.bin}:{os.defpath}"}}
    config = Config.from_mapping({"ce": {"gateway": "htcondor-ce", "host": HOST, **keys}, "batch": batch})
    return next(iter(read_gateways(config, (), Deadline(60)).gateways), None)


def test_a_route_can_choose_by_the_token_of_a_vo_without_jobs(ce):
    by_token = 'REQUIREMENTS AuthTokenIssuer == "https://cms-auth.example.org/" && AuthTokenSubject == "1234"\n'
    configure(ce, own=f"{TO_SLURM}{by_token}default_queue = cms", others=f"{TO_SLURM}default_queue = grid")
    gateway = read(ce)
    assert (gateway.vo_queues, gateway.vos) == ({"": "grid", "cms": "cms"}, {"cms": (("man",), True)})
    assert gateway.batch == {"system": "slurm"}


def test_the_ces_own_transforms_come_before_the_route(ce):
    configure(ce, "JOB_TRANSFORM_NAMES = Wide\nJOB_TRANSFORM_Wide = [ set_xcount = 8 ]", only=TO_SLURM)
    assert read(ce).passage("grid", "cms").job.request.cpus == 8


def test_routes_that_make_the_same_job_add_their_room(ce):
    other_job = f"{TO_SLURM}MaxJobs = 50\ndefault_xcount = 8"
    configure(ce, first=f"{TO_SLURM}MaxJobs = 2", second=f"{TO_SLURM}MaxJobs = 3", third=other_job)
    assert min(cap.left for cap in read(ce).passage("grid", "cms").caps) == 5


def test_the_router_and_the_schedd_have_limits_of_their_own(ce):
    found = []
    for setting in ("JOB_ROUTER_MAX_JOBS = 1", "MAX_JOBS_SUBMITTED = 6", "MAX_JOBS_PER_OWNER = 8"):
        configure(ce, setting, only=TO_SLURM)
        passage = read(ce).passage("grid", "cms")
        found.append(passage.job and min(cap.left for cap in passage.caps))
    assert found == [1, 3, 4]  # a job and its copy are both in this schedd


def test_behind_a_full_route_the_next_one_makes_the_job(ce):
    configure(ce, first=f"{TO_SLURM}MaxIdleJobs = 1\ndefault_queue = a", second=f"{TO_SLURM}default_queue = b")
    assert read(ce).vo_queues["cms"] == "a"
    sent = ce.send("atlas")  # another VO's idle job fills it
    wait_for(lambda: ce.routed(sent), "the router")
    assert read(ce).vo_queues["cms"] == "b"


def test_jobs_that_the_router_leaves_alone_stop_their_vo(ce):
    configure(ce, "JOB_ROUTER_SOURCE_JOB_CONSTRAINT = Skip =!= true", only=TO_SLURM)
    sent = ce.send("cms", "+Skip = true")
    assert not read(ce).passage("grid", "cms").stopped_by
    ce("condor_qedit", sent, "EnteredCurrentStatus", 1000)
    assert "leaves its jobs waiting" in read(ce).passage("grid", "cms").stopped_by


def test_a_ce_that_takes_no_jobs_and_a_route_to_elsewhere(ce):
    configure(ce, "MAX_JOBS_SUBMITTED = 0", only='TargetUniverse = 9\nGridResource = "batch sge"')
    passage = read(ce).passage("grid", "cms")
    assert ("MAX_JOBS_SUBMITTED" in passage.closed_by, "another system" in passage.stopped_by) == (True, True)


def test_a_submit_requirement_closes_the_ce_for_the_vos_that_it_refuses(ce):
    requirements = (
        "SUBMIT_REQUIREMENT_NAMES = Soft, Size, Ban\nSUBMIT_REQUIREMENT_Soft = false\n"
        "SUBMIT_REQUIREMENT_Soft_IS_WARNING = true\nSUBMIT_REQUIREMENT_Size = NotInOurAd < 9\n"
        'SUBMIT_REQUIREMENT_Ban = TARGET.Owner != "man"'
    )
    configure(ce, requirements, only=TO_SLURM)
    gateway = read(ce)
    causes = [gateway.passage("grid", vo).closed_by for vo in ("cms", "")]
    assert causes == ["SUBMIT_REQUIREMENT_BAN of the CE refuses its jobs", ""]


def test_a_request_that_is_still_an_expression_is_not_counted(ce):
    configure(ce, only=f'{TO_SLURM}SET BatchExtraSubmitArgs strcat("--qos=", Owner)\nSET BatchProject "grid"')
    assert read(ce).passage("grid", "cms").job.uncounted == ("BatchExtraSubmitArgs",)


def test_a_route_in_the_old_syntax_can_have_a_space_in_its_name(ce):
    entries = 'JOB_ROUTER_ENTRIES = [ name = "Local Slurm"; TargetUniverse = 9; GridResource = "batch slurm" ]'
    configure(ce, f"JOB_ROUTER_USE_DEPRECATED_ROUTER_ENTRIES = true\n{entries}")
    assert read(ce).passage("grid", "cms").job.source == "the route Local Slurm"


def test_of_vos_that_share_an_issuer_the_account_shows_the_right_one():
    sender = Sender("lz01", (("AuthTokenIssuer", "https://iam.gridpp.example.org/"),))
    assert accounts_of(["gridpp", "lz"], [sender], CeJobs()) == {"gridpp": ((), False), "lz": (("lz01",), True)}


def test_another_host_is_not_read(ce):
    configure(ce, only=TO_SLURM)
    assert read(ce, host="other.example.net") is None


def test_the_guides_token_opens_a_pool_that_demands_one(tmp_path):
    key, tokens = tmp_path / "keys/POOL", tmp_path / "tokens"
    for folder in (key.parent, tokens):
        folder.mkdir(mode=0o700)
    key.write_bytes(os.urandom(32).hex().encode())
    key.chmod(0o600)
    settings = (
        f"SEC_PASSWORD_DIRECTORY = {key.parent}\nSEC_TOKEN_POOL_SIGNING_KEY_FILE = {key}\nTRUST_DOMAIN = {DOMAIN}\n"
        "SEC_DEFAULT_AUTHENTICATION_METHODS = FS, IDTOKENS\nSEC_READ_AUTHENTICATION = REQUIRED\n"
    )
    with Pool({"wn1": partitionable(4, 4000)}, settings=settings) as pool:
        # As on another machine, where the file system proves nothing.
        remote = {**pool.env, "_CONDOR_SEC_CLIENT_AUTHENTICATION_METHODS": "IDTOKENS"}
        remote.update(_CONDOR_SEC_PASSWORD_DIRECTORY="/none", _CONDOR_SEC_TOKEN_POOL_SIGNING_KEY_FILE="/none")

        def ldif(**variables):
            return run("ldif", "-c", pool.config(tmp_path, state_dir=None, batch={"env": {**remote, **variables}}))

        assert ldif().status == 1
        (tokens / "bdii").write_text(pool("condor_token_create", "-identity", f"bdii@{DOMAIN}", "-authz", "READ"))
        (tokens / "bdii").chmod(0o600)
        result = ldif(_CONDOR_SEC_TOKEN_DIRECTORY=str(tokens))
    assert (result.status, result.entries.ces["condor"]["FreeJobSlots"]) == (0, 4)

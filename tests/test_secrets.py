"""Text that we do not read reaches no recording, state, message or output. Each marker below starts with SECRET."""

import re
import time

import pytest

from glue_provider import backends
from glue_provider.app.collector import Collector
from glue_provider.backends.old_recordings import open_recording
from glue_provider.config.loader import load_config
from glue_provider.model import Detail
from glue_provider.runner.record import UnknownCommand
from glue_provider.runner.replay import RecordedOutput
from tests.support import htcondor, slurm
from tests.support.command import run
from tests.support.recordings import CASES, ONE_OF_EACH, RECORDINGS, WORKING, write_config

# Commands cut the start of a long name, and wrap long lines.
MARKER = re.compile(r"ECRET(\w*)")
COMMANDS = ["ldif", "explain", "explain --format json", "report", "report --format json", "report --format html"]


def markers_in(text):
    return set(MARKER.findall(text.replace("\n\t", "")))


def leaked(config, folder, status=0):
    """The markers in all that the commands print and store for this site."""
    results = [run(*command.split(), "-c", config, "--verbose") for command in COMMANDS]
    results.append(run("record", "-c", config, "--verbose", folder / "recorded"))
    assert {result.status for result in results} == {status}, [result.stderr[-300:] for result in results]
    results.append(run("doctor", "-c", config))
    files = [*(folder / "recorded").iterdir(), *(folder / "state").glob("*")]
    texts = [*(result.stdout + result.stderr for result in results), *(path.read_text() for path in files)]
    return markers_in("\n".join(texts))


def leaked_by(site, folder, status=0, **sections):
    batch = {"bin_dir": site.as_programs(), **sections.pop("batch", {})}
    return leaked(write_config(folder, batch=batch, state_dir=folder / "state", **sections), folder, status)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("openpbs-markers", {"nodearch"}),  # the architecture of a node
        ("volclava-markers", {"queueresreq", "hoststring"}),  # a queue's condition, and the host's value for it
    ],
)
def test_of_all_fields_of_a_real_server_only_those_that_we_read_get_out(name, read, cluster, tmp_path):
    site = cluster(name)
    assert len(markers_in("".join(path.read_text(errors="replace") for path in site.recording.glob("*.out")))) > 40
    assert leaked_by(site, tmp_path) == read


def test_a_real_slurm_keeps_its_secrets(tmp_path):
    settings = slurm.nodes("wn", 2, "CPUs=4") + (
        "JobCompLoc=http://user:SECRETjobcomploc@localhost/\nJobCompParams=SECRETjobcompparams\n"
        "JobCompUser=SECRETjobcompuser\nMailDomain=SECRETmaildomain\nRebootProgram=/bin/SECRETreboot\n"
        "SrunProlog=/bin/SECRETprolog\nSchedulerParameters=SECRETscheduler=1\nLicenses=SECRETlicence:2\n"
        "AccountingStorageParameters=SECRETstorage\nPartitionName=grid Nodes=ALL Default=YES MaxTime=60\n"
    )
    with slurm.Slurm(settings, accounting=True) as site:
        site.account(
            "add account grid Description=SECRETdescription Organization=SECRETorganization",
            "add qos budget Description=SECRETqos",
            "modify qos normal set GrpTRESMins=cpu=100000",
            *(f"add user {user} account=grid" for user in slurm.USERS.values()),
            "modify account grid set GrpTRESMins=cpu=100000",
        )
        site("scontrol", "update", "NodeName=wn01", "Comment=SECRETcomment State=SECRETinner", "Extra=SECRETextra")
        site("scontrol", "update", "NodeName=wn02", "State=DRAIN", "Reason=bad disk", "Comment=SECRETafterreason")
        texts = ["-J", "SECRETname", "--comment=SECRETjobcomment", "--wckey=SECRETkey"]
        site.run_job("atlas", *texts)
        job = site.submit("cms", "-n4", *texts, "--mail-user=SECRETmail", "--export=TOKEN=SECRETvariable")
        site("scontrol", "update", f"JobId={job}", "AdminComment=SECRETadmin")
        assert "SECRETjobcomploc" in site("scontrol", "show", "config")
        assert leaked(site.config(tmp_path), tmp_path) == set()
    assert "bad disk" in run("report", "nodes", "--replay", tmp_path / "recorded", "--format", "json").stdout


def test_a_real_htcondor_keeps_its_secrets(tmp_path):
    settings = """
        JOB_TRANSFORM_NAMES = token, size
        JOB_TRANSFORM_token = SET Environment SECRETtransform
        JOB_TRANSFORM_size @=end
            password = SECRETmacro
            SET RequestMemory 200
        @end
        JOB_TRANSFORM_unused = SET Token SECRETunused
        SUBMIT_REQUIREMENT_NAMES = token
        SUBMIT_REQUIREMENT_token = Token =!= "SECRETrequirement"
        SUBMIT_REQUIREMENT_token_REASON = SECRETreason
        SECRETattribute = 1
        SUBMIT_ATTRS = SECRETattribute
        APPEND_REQUIREMENTS = Token =!= "SECRETappended"
        SYSTEM_PERIODIC_REMOVE = RemoteWallClockTime > 86400 && Token =!= "SECRETremove"
        SYSTEM_PERIODIC_REMOVE_REASON = SECRETremovereason
        SUBMIT_ATTRS_PASSWORD = SECRETprefix
        MAX_JOBS_TOKEN = SECRETunknown
        GROUP_NAMES = group_cms
        SEC_PASSWORD_FILE = /etc/SECRETfile
    """
    start = 'START = stringListMember(Owner, "games,man,SECRETstart")\nRack = "SECRETslot"\nSTARTD_ATTRS = Rack'
    settings = settings.replace("\n        ", "\n")
    with htcondor.Pool({"wn1": htcondor.partitionable(2, 2048) + start}, settings=settings) as pool:
        texts = ["environment = TOKEN=SECRETvariable", "batch_name = SECRETname", '+Token = "SECRETjob"']
        pool.run_jobs("atlas", *texts)
        pool.submit("cms", *texts, "concurrency_limits = SECRETlimit", "hold = true", "accounting_group = SECRETgroup")
        pool.submit("cms", "hold = true", "accounting_group = group_cms", "accounting_group_user = SECRETuser")
        config = pool.config(tmp_path)
        assert leaked(config, tmp_path) == set()
    replayed = run("explain", "--replay", tmp_path / "recorded", "-c", config)
    assert "JOB_TRANSFORM_SIZE=... RequestMemory" in " ".join(replayed.stdout.split())
    assert "RemoteWallClockTime > 86400" in replayed.stderr


@pytest.mark.parametrize(
    ("name", "command", "old", "new"),
    [
        ("slurm26.05-a", "scontrol show config", "\nMaxJobId ", "\nMaxNews = SECRET\nNews = SECRET\nMaxJobId "),
        ("slurm26.05-a", "scontrol -a -o show partition", " MaxTime=", " MaxNews=SECRET News=SECRET MaxTime="),
        ("slurm26.05-a", "scontrol -a -o -d show node", " Weight=", " MaxNews=SECRET News=SECRET Weight="),
        ("slurm26.05-a", "scontrol -o show reservation", "\n", " Comment=SECRET Users=SECRET\nSECRET\n"),
        ("slurm26.05-a-nodbd", "scontrol -o show assoc_mgr flags=assoc", "Comment=(null)", "Comment=MaxJobs=SECRET"),
        ("torque-manager", "qstat -Bf", "    scheduling =", "    max_news = SECRET\n    x = SECRET\n    scheduling ="),
        ("torque-manager", "pbsnodes -a", "status = ", "status = message=SECRET,varattr=SECRET,"),
        ("torque-manager", "qstat -f", "    Rerunable =", "    Mail_Users = SECRET\n    Rerunable ="),
        ("openpbs-a", "qstat -Bf", "    scheduling =", "    default_qsub_arguments = -W a=SECRET\n    scheduling ="),
        ("openpbs-a", "qstat -f", "Not Running: ", "Not Running: Project SECRET has reached its limit. "),
        ("volclava-a", "bqueues -l", "\nUSERS:", "\nMAX_NEWS: SECRET\nNEWS_2: SECRET\n  SECRET\nUSERS:"),
        ("volclava-resources", "bparams -l", "    MBD_SLEEP_TIME", "    MAX_NEW_JOBS = SECRET\n    MBD_SLEEP_TIME"),
    ],
)
def test_a_field_that_is_new_to_us_stays_out(name, command, old, new, cluster, tmp_path):
    assert leaked_by(cluster(name).replace(command, old, new), tmp_path) == set()


def test_a_line_of_a_waiting_jobs_script_is_not_taken_for_a_reason(cluster, tmp_path):
    site = cluster("volclava-a")
    header, first, *rest = site.text("bjobs -u all -p -w").splitlines(keepends=True)
    name_ends = len(first) - len("Dec 25 16:10\n")
    script = f"{first[:name_ends]}\n export TOKEN=SECRET;\n ./run {first[name_ends:]}"
    before = site.run("report", "waiting", "--format", "json").json
    site.answer("bjobs -u all -p -w", "".join([header, script, *rest]))
    assert (site.run("report", "waiting", "--format", "json").json, leaked_by(site, tmp_path)) == (before, set())


@pytest.mark.parametrize(
    "complaint",
    [
        'scontrol: error: Parse error in file /etc/slurm/slurm.conf line 5: "JobCompLoc=http://me:SECRET@host"',
        "scontrol: error: Parse error in file /etc/slurm/slurm.conf at JobCompPass = a SECRET",
        "scontrol: error: Parse error in file /etc/slurm/slurm.conf at 'a SECRET'",
        "scontrol: error: Parse error in file https://me:SECRET@host/slurm.conf",
    ],
)
def test_a_commands_complaint_is_repeated_without_the_values_in_it(complaint, cluster, tmp_path):
    site = cluster("slurm26.05-a").answer("scontrol show config", "", complaint, status=1)
    assert leaked_by(site, tmp_path, status=1) == set()
    assert "Parse error in file" in run("ldif", "--replay", tmp_path / "recorded").stderr


def test_the_number_of_an_error_is_no_secret(cluster):
    site = cluster("openpbs-a").answer("qstat -Bf", "", "qstat: can't connect to server head (errno=111)\n", status=1)
    assert "qstat: can't connect to server head (errno=111)" in site.run("ldif").stderr


@pytest.mark.parametrize("probe", ["/bin/true", "/no/such/program"])
def test_our_own_configuration_keeps_its_secrets(probe, cluster, tmp_path):
    own = {"ce": {"probe": [probe, "--password", "SECRETprobe"]}, "batch": {"env": {"SLURM_JWT": "SECRETtoken"}}}
    assert leaked_by(cluster("slurm26.05-a"), tmp_path, **own) == set()


def test_a_variable_in_the_shells_form_is_not_repeated(tmp_path):
    (tmp_path / "config.yaml").write_text("batch:\n  env: {SLURM_JWT=SECRET}\n")
    result = run("ldif", "--replay", "demo", "-c", tmp_path / "config.yaml")
    assert (result.status, markers_in(result.stderr)) == (2, set())
    assert "config.yaml:2: batch.env: write `SLURM_JWT: VALUE`" in result.stderr


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_a_command_without_a_list_is_not_recorded(name):
    replay = open_recording(RECORDINGS[name])
    [backend] = [each for each in backends.BACKENDS.values() if replay.scheduler in each.products]
    with pytest.raises(UnknownCommand):
        backend.keeper(replay.people)(RecordedOutput(["new_command"], None))


@pytest.mark.parametrize("source", [*(RECORDINGS[name] for name in WORKING), *CASES], ids=lambda path: path.name)
def test_a_recording_has_all_that_we_read(source, tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1_800_000_000)
    config = source / "config.yaml" if (source / "config.yaml").exists() else write_config(tmp_path)
    copy = tmp_path / "copy"
    copy.mkdir()
    Collector(load_config(config), replay=source).read(
        Detail.ALL, wrap=lambda runner, backend: backend.recorder(runner, copy)
    )
    for command in ("ldif", "report --format json", "explain --format json"):
        original, again = (run(*command.split(), "--replay", each, "-c", config) for each in (source, copy))
        assert again == original

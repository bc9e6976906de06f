import contextlib
import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import ldap
import pytest

from tests.support.command import run, run_process
from tests.support.gris import Gris
from tests.support.recordings import write_config
from tests.support.services import free_port, is_alive, listens, wait_for

DEMO = ("--replay", "demo")


def test_it_serves_the_output_under_its_own_url(cluster, tmp_path):
    lsf, settings = cluster("volclava-a"), {"information_service": None, "publish": {"load_names": "both"}}
    with Gris("--replay", lsf.recording, "-c", write_config(tmp_path, **settings)) as gris:
        served = gris.entries()
        expected = lsf.entries(**{**settings, "information_service": {"url": gris.url}})
        assert expected.content().items() <= served.content().items()
        assert served.ces["grid"]["ServiceURL"] == f"{gris.url}/mds-vo-name=resource,o=grid"
        assert all(each["fresh"] for each in run("query", gris.url, "--format", "json").json)


def test_it_refreshes_and_rides_out_an_outage(cluster, tmp_path):
    slurm = cluster("slurm26.05-a")
    programs = slurm.as_programs(squeue=f"[ -e {tmp_path}/down ] && exit 1")
    config = write_config(tmp_path, batch={"bin_dir": programs}, outage={"grace": 0}, state_dir=tmp_path / "state")
    (tmp_path / "down").touch()
    with Gris("-c", config) as gris:
        assert not gris.entries().ces
        for step, status in ((os.unlink, "Production"), (os.mknod, "Closed"), (os.unlink, "Production")):
            step(tmp_path / "down")
            wait_for(lambda: [ce["Status"] for ce in gris.entries().of("GlueCE")][:1] == [status], status)  # noqa: B023
        assert gris.log.count("every queue as Closed") == 1


def test_the_network_can_only_read():
    with Gris(*DEMO) as gris:
        connection = ldap.initialize(gris.url)
        with pytest.raises(ldap.STRONG_AUTH_REQUIRED):
            connection.delete_s(gris.entries().hosts["wn001"].dn)
        with pytest.raises(ldap.INVALID_CREDENTIALS):
            connection.simple_bind_s("o=grid", "secret")
        assert os.stat(f"/proc/{gris.slapd_pid()}/cwd").st_mode & 0o077 == 0


@contextlib.contextmanager
def idle_connections(port, number):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2 * number), limits[1]))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        yield [stack.enter_context(socket.create_connection(("127.0.0.1", port), 30)) for _ in range(number)]


def gris_under(file_limit, idle_seconds):
    program = (
        "import sys; from glue_provider import cli; from glue_provider.directory import slapd; "
        f"slapd._IDLE_SECONDS = {idle_seconds}; sys.exit(cli.main())"
    )
    return Gris(*DEMO, command=["prlimit", f"--nofile={file_limit}", sys.executable, "-c", program])


def answers(gris):
    return run("query", gris.url, "--no-follow", "--index-timeout", 10).status == 0


def test_idle_connections_do_not_shut_readers_out_under_systemds_file_limit():
    with gris_under("1024:", idle_seconds=3600) as gris, idle_connections(gris.port, 1200):
        wait_for(lambda: len(os.listdir(f"/proc/{gris.slapd_pid()}/fd")) > 1200, "slapd to accept the connections")
        wait_for(lambda: answers(gris), "an answer")


def test_idle_connections_are_ended_so_that_readers_get_in_even_under_a_hard_limit():
    with gris_under("1024:1024", idle_seconds=2) as gris, idle_connections(gris.port, 1200) as connections:
        wait_for(lambda: answers(gris), "an answer")
        connections[0].settimeout(90)
        assert connections[0].recv(1) == b""


def test_a_slapd_that_dies_is_restarted_and_sigterm_leaves_nothing():
    with Gris(*DEMO) as gris:
        first = gris.slapd_pid()
        folder = os.readlink(f"/proc/{first}/cwd")
        os.kill(first, signal.SIGKILL)
        second = wait_for(lambda: gris.slapd_pid() not in (None, first) and gris.slapd_pid(), "another slapd")
        wait_for(lambda: len(gris.entries().ces) == 3, "the entries")
        gris.process.terminate()
        assert gris.process.wait(30) == 0
    assert not is_alive(second)
    assert not os.path.exists(folder)


def test_it_starts_cleanly_after_kill_9():
    with Gris(*DEMO) as killed:
        slapd, folder = killed.slapd_pid(), os.readlink(f"/proc/{killed.slapd_pid()}/cwd")
        killed.process.kill()
    with Gris(*DEMO, port=killed.port) as gris:
        assert len(gris.entries().ces) == 3
    assert not is_alive(slapd)
    assert not os.path.exists(folder)


def test_a_port_in_use_is_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run_process("serve", *DEMO, "--listen", f"ldap://127.0.0.1:{taken.getsockname()[1]}")
    assert (result.status, result.stderr.count("\n")) == (1, 1)
    assert "already in use" in result.stderr


def test_no_slapd_is_one_line(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr("glue_provider.directory.slapd._PROGRAM_FOLDERS", ())
    port = free_port()
    result = run("serve", *DEMO, "--listen", f"ldap://127.0.0.1:{port}")
    assert (result.status, result.stderr.count("\n"), listens(port)) == (1, 1, False)
    assert "found no slapd" in result.stderr


def test_the_searches_of_a_site_bdii_find_both_trees():
    with Gris(*DEMO) as gris:
        for base, query, expected in (
            ("mds-vo-name=resource,o=grid", "(|(objectClass=GlueTop)(objectClass=MDS))", "GlueCEName: grid"),
            ("GLUE2GroupID=resource,o=glue", "(!(objectClass=GLUE2Activity))", "GLUE2ComputingShareMappingQueue: grid"),
        ):
            found = subprocess.run(["ldapsearch", "-xLLL", "-H", gris.url, "-b", base, query], capture_output=True)
            assert expected in found.stdout.decode()


def test_a_base_as_people_type_it(tmp_path):
    with Gris(*DEMO, "-c", write_config(tmp_path, publish={"base_dn": "Mds-Vo-name=site, O=Grid"})) as gris:
        assert len(gris.entries().ces) == 4


def test_it_ends_rather_than_serve_what_it_cannot_refresh():
    with Gris(*DEMO) as gris:
        shutil.rmtree(os.readlink(f"/proc/{gris.slapd_pid()}/cwd"))
        assert (gris.process.wait(30), listens(gris.port)) == (1, False)
        assert "was removed" in gris.log.splitlines()[-1]


@pytest.fixture
def stoppable(cluster, tmp_path):
    """The arguments for a cluster that is Closed as soon as the file `down` exists."""
    programs = cluster("slurm26.05-a").as_programs(squeue=f"[ -e {tmp_path}/down ] && exit 1")
    settings = {"batch": {"bin_dir": programs}, "outage": {"grace": 0}, "state_dir": tmp_path / "state"}
    return "-c", write_config(tmp_path, **settings)


def statuses(gris):
    return {ce["Status"] for ce in gris.entries().of("GlueCE")}


def test_it_recovers_when_its_private_socket_is_deleted(stoppable, tmp_path):
    with Gris(*stoppable) as gris:
        os.unlink(f"/proc/{gris.slapd_pid()}/cwd/ldapi")
        (tmp_path / "down").touch()
        wait_for(lambda: statuses(gris) == {"Closed"}, "the outage output")


def test_it_recovers_when_its_disk_is_full(stoppable, tmp_path, tmpfs):
    with tempfile.TemporaryDirectory() as folder:  # the path of a socket must be short
        disk = tmpfs.mount(Path(folder), "size=16m")
        with Gris(*stoppable, env={**os.environ, "TMPDIR": folder}) as gris:
            tmpfs.fill(disk)
            (tmp_path / "down").touch()
            wait_for(lambda: "Production" not in statuses(gris), "the end of the old data")
            (disk / "filler").unlink()
            wait_for(lambda: statuses(gris) == {"Closed"}, "the outage output")
            assert "Traceback" not in gris.log
        subprocess.run(["umount", tmpfs.mounted.pop()], check=True)


def test_it_serves_nothing_until_slapd_can_start_again(stoppable, tmp_path):
    (tmp_path / "sbin").mkdir()
    (tmp_path / "lib").symlink_to("/usr/lib")  # its modules
    slapd = tmp_path / "sbin/slapd"
    slapd.write_text(f'#!/bin/sh\n[ -e {tmp_path}/broken ] && exit 1\nexec {shutil.which("slapd")} "$@"\n')
    slapd.chmod(0o755)
    with Gris(*stoppable, env={**os.environ, "PATH": f"{slapd.parent}:{os.environ['PATH']}"}) as gris:
        (tmp_path / "broken").touch()
        os.unlink(f"/proc/{gris.slapd_pid()}/cwd/ldapi")
        wait_for(lambda: "nothing is served now" in gris.log, "the complaint")
        assert not listens(gris.port)
        (tmp_path / "broken").unlink()
        wait_for(lambda: "Production" in statuses(gris), "the recovery")


def test_a_fault_of_our_own_closes_the_queues(stoppable, tmp_path):
    program = (
        "import os, sys; from glue_provider import cli; from glue_provider.app import reading; "
        f"real = reading.survey; reading.survey = lambda *a: 1 / 0 if os.path.exists('{tmp_path}/fault') "
        "else real(*a); sys.exit(cli.main())"
    )
    with Gris(*stoppable, command=[sys.executable, "-c", program]) as gris:
        (tmp_path / "fault").touch()
        wait_for(lambda: statuses(gris) == {"Closed"}, "the outage output")
        (tmp_path / "fault").unlink()
        wait_for(lambda: "Production" in statuses(gris), "the recovery")
        assert (gris.log.count("ZeroDivisionError"), "Traceback" in gris.log) == (1, False)

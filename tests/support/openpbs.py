"""A private OpenPBS: pbs_server over PostgreSQL, pbs_sched, and a pbs_mom for each host.

It needs root, and an installed OpenPBS in $PBS_EXEC. PBS wants host names and Unix accounts of its own, so it runs in
new namespaces: it has no network but loopback, changes no file of the machine, and ends with this process.
"""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from tests.support.services import listens, start, wait_for

SERVER = "ce01"
HOSTS = [f"wn{number:02}" for number in range(1, 17)]
MEMBERS = {vo: [f"{vo}00{number}" for number in (1, 2, 3)] for vo in ("atlas", "cms", "lhcb", "local", "ops")}
_ADDRESSES = {name: f"192.0.2.{number}" for number, name in enumerate([SERVER, *HOSTS], start=1)}
_SPOOL = Path("/var/spool")
_HOME = _SPOOL / "pbs"
NODE_RESOURCES = {
    "Qlist": "type=string_array,flag=h",
    "ngpus": "type=long,flag=nh",
    "scratch": "type=size,flag=nh",
    "ib": "type=boolean,flag=h",
    "os": "type=string,flag=h",
}
LICENCE = "matlab"
_SERVER_PORT = 15001
_INSIDE = "OPENPBS_NAMESPACES"


def enter_namespaces(module):
    """Runs the program again in new namespaces. Their first process is a shell, which reaps the orphans."""
    if _INSIDE not in os.environ:
        os.environ[_INSIDE] = "yes"
        program = ["sh", "-c", '"$@"; exit $?', "sh", sys.executable, "-m", module, *sys.argv[1:]]
        options = ["--net", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc"]
        os.execvp("unshare", ["unshare", *options, *program])


class OpenPBS:
    def __init__(self):
        assert _INSIDE in os.environ and os.getppid() == 1, "call enter_namespaces first"
        self.exec = Path(os.environ.get("PBS_EXEC", "/opt/pbs"))
        self.bin = self.exec / "bin"
        self._make_machine()
        os.environ["PBS_CONF_FILE"] = self._write_conf(_HOME, "PBS_START_SERVER=1", "PBS_START_SCHED=1")
        self._start_daemons()

    def __call__(self, command, *arguments, user=None, stdin="", check=True, seconds=60):
        done = subprocess.run(
            [self.bin / command, *arguments],
            env={"PATH": "/usr/bin:/bin", "PBS_CONF_FILE": os.environ["PBS_CONF_FILE"]},
            cwd="/",
            input=stdin,
            capture_output=True,
            text=True,
            timeout=seconds,
            **({"user": user, "group": user[:-3], "extra_groups": []} if user else {}),
        )
        assert done.returncode == 0 or not check, f"{command} {arguments} {stdin}: {done.stdout}{done.stderr}"
        return done.stdout

    def qmgr(self, *lines):
        """It reads on after a mistake, so each line has a run of its own."""
        for line in lines:
            self("qmgr", "-c", line)

    def submit(self, user, *options):
        """The job's ID, or nothing if it is refused."""
        quiet = ["-f", "-koe", "-o/dev/null", "-e/dev/null", "-mn"]
        return self("qsub", *quiet, *options, "--", "/bin/sleep", "99999", user=user, check=False).strip()

    def select(self, *options):
        return self("qselect", *options).split()

    def delete(self, jobs):
        """By force, since a plain qdel can wait for ever for a job that has only just started."""
        if jobs:
            self("qdel", "-Wforce", *jobs, check=False)
            wait_for(lambda: set(jobs).isdisjoint(self.select()), "jobs to go")

    def end(self, jobs):
        """Running jobs end as if they had failed. A MoM can miss the first signal, or never answer it."""

        def have_ended():
            if left := set(jobs).intersection(self.select()):
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self("qsig", "-sKILL", *left, check=False, seconds=5)
            return not left

        wait_for(have_ended, "jobs to end")

    def run_cycle(self):
        """Returns when a whole scheduling cycle has run, and no other is under way."""
        logged = len(self._scheduler_log())
        self.qmgr("set server scheduling = True")

        def has_run():
            marks = re.findall(r"(Starting|Leaving) Scheduling Cycle", self._scheduler_log()[logged:])
            return marks[-2:] == ["Starting", "Leaving"]

        wait_for(has_run, "a scheduling cycle")

    @contextlib.contextmanager
    def between_cycles(self):
        """The scheduler sees no change that is made meanwhile, as during a long cycle at a large site."""
        self._scheduler.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._scheduler.send_signal(signal.SIGCONT)

    def reset(self, sched_config):
        """To a server without jobs and queues. `sched_config` has the lines that differ from the stock file."""
        self.qmgr("set server scheduling = False")
        self.delete(self.select())
        self("qmgr", stdin=_undoing(self("qmgr", "-c", "print server")))
        keys = tuple(line.partition(":")[0] + ":" for line in sched_config)
        stock = (self.exec / "etc/pbs_sched_config").read_text().splitlines()
        lines = [*(line for line in stock if not line.startswith(keys)), *sched_config]
        (_HOME / "sched_priv/sched_config").write_text("\n".join(lines) + "\n")
        self._restart_scheduler()

    def _scheduler_log(self):
        return "".join(path.read_text() for path in sorted((_HOME / "sched_logs").iterdir()))

    def _make_machine(self):
        for folder in (_SPOOL, "/run", "/var/tmp"):
            _run("mount", "-t", "tmpfs", "-o", "mode=755", "pbs", folder)
        os.chmod("/var/tmp", 0o1777)
        Path("/run/postgresql").mkdir()
        shutil.chown("/run/postgresql", "postgres")
        _run("hostname", SERVER)
        _run("ip", "link", "set", "lo", "up")
        for address in _ADDRESSES.values():
            _run("ip", "address", "add", f"{address}/32", "dev", "lo")
        groups = {vo: 61000 + 10 * number for number, vo in enumerate(MEMBERS)}
        users = [(user, gid + n, gid) for vo, gid in groups.items() for n, user in enumerate(MEMBERS[vo])]
        _add_to("hosts", [f"{address} {name}" for name, address in _ADDRESSES.items()])
        _add_to("group", [f"{vo}:x:{gid}:" for vo, gid in groups.items()])
        _add_to("passwd", [f"{user}:x:{uid}:{gid}::/var/tmp:/bin/sh" for user, uid, gid in users])

    def _write_conf(self, home, *settings):
        path = home.with_suffix(".conf")
        common = [f"PBS_EXEC={self.exec}", f"PBS_HOME={home}", f"PBS_SERVER={SERVER}", "PBS_CORE_LIMIT=0"]
        path.write_text("\n".join([*common, "PBS_START_COMM=1", *settings]) + "\n")
        return str(path)

    def _start_daemons(self):
        _run(self.exec / "libexec/pbs_habitat")
        self._daemon("pbs_comm")
        self._daemon("pbs_server")
        wait_for(lambda: listens(_SERVER_PORT) and self("qstat", "-B", check=False), "pbs_server")
        self._scheduler = self._daemon("pbs_sched")
        for number, host in enumerate(HOSTS):
            home, port = _SPOOL / host, _mom_port(number)
            home.mkdir()
            for name in ("pbs_environment", "mom_priv", "mom_logs", "aux", "spool", "checkpoint", "undelivered"):
                _run("cp", "-a", _HOME / name, home)
            ports = [f"PBS_MOM_SERVICE_PORT={port}", f"PBS_MANAGER_SERVICE_PORT={port + 1}"]
            conf = self._write_conf(
                home, "PBS_START_MOM=1", f"PBS_MOM_NODE_NAME={host}", f"PBS_LEAF_NAME={host}", *ports
            )
            self._daemon("pbs_mom", PBS_CONF_FILE=conf)
        self.qmgr("set server flatuid = True", "set server mailer = /bin/true")
        self.qmgr(*(f"create resource {name} {kind}" for name, kind in NODE_RESOURCES.items()))
        self.qmgr(f"create resource {LICENCE} type=long,flag=q", "create hook site event=queuejob")

    def set_hook(self, script):
        """The server runs it on each job that is submitted."""
        self("qmgr", "-c", "import hook site application/x-python default -", stdin=script)

    def set_hosts(self, sizes):
        """`sizes` has the CPUs and the gigabytes of each."""
        known = self("pbsnodes", "-a", check=False).splitlines()
        self.qmgr(*(f"delete node {host}" for host in HOSTS[len(sizes) :] if host in known))
        for number, (host, (cpus, memory)) in enumerate(zip(HOSTS, sizes)):
            if host not in known:
                self.qmgr(f"create node {host} port={_mom_port(number)}")
            self.qmgr(f"set node {host} resources_available.ncpus={cpus},resources_available.mem={memory}gb")
        wait_for(lambda: self("pbsnodes", "-a").count("state = free") == len(sizes), "the hosts")

    def _restart_scheduler(self):
        self._scheduler.terminate()
        self._scheduler.wait()
        for name in ("sched_logs/*", "sched_priv/usage*"):
            for path in _HOME.glob(name):
                path.unlink()
        self._scheduler = self._daemon("pbs_sched")
        wait_for(lambda: "Connected to" in self._scheduler_log(), "pbs_sched")

    def _daemon(self, name, **environment):
        return start([self.exec / "sbin" / name, "-N"], _SPOOL / "daemons.log", env={**os.environ, **environment})


def _mom_port(number):
    return 16000 + 10 * number


def _run(*argv):
    done = subprocess.run(list(map(str, argv)), cwd="/", stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, f"{argv}: {done.stdout}"


def _add_to(name, lines):
    """To our own view of a file in /etc."""
    copy = _SPOOL / name
    copy.write_text(Path("/etc", name).read_text() + "".join(f"{line}\n" for line in lines))
    _run("mount", "--bind", copy, f"/etc/{name}")


def _undoing(printed):
    """The lines for qmgr that take back what a site has set."""
    settings = set(
        re.findall(
            r"^set server (default_queue|backfill_depth|max_run\S*|resources_available\S*|job_sort_formula) ",
            printed,
            re.M,
        )
    )
    queues = re.findall(r"^create queue (\S+)", printed, re.M)
    of_nodes = ["queue", *(f"resources_available.{name}" for name in NODE_RESOURCES)]
    lines = [*(f"unset server {name}" for name in settings), *(f"unset node @default {name}" for name in of_nodes)]
    return "\n".join([*lines, *(f"delete queue {name}" for name in queues)]) + "\n"

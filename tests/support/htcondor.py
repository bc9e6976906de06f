"""A private HTCondor pool on loopback, without condor_master. Hardware is declared; jobs really run."""

import contextlib
import json
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support import htcondor_package
from tests.support.htcondor_package import BIN
from tests.support.recordings import write_config
from tests.support.services import Daemons, free_port, listens, missing, start, wait_for

# Accounts that every Debian has, so that none is made: each VO is one of their groups.
USERS = {"atlas": "games", "cms": "man", "lhcb": "news", "ops": "lp"}
VOS = {vo: {"groups": [user]} for vo, user in USERS.items()}
DOMAIN = "example.org"

_DAEMON_ACCOUNT = "daemon"
_QUIET_SECONDS = 3  # of negotiation without a start, after which no further job will start
_SETTINGS = """
RELEASE_DIR = {home}
SBIN = {home}/bin
ETC = $(LOCAL_DIR)/spool
CONDOR_IDS = {account.pw_uid}.{account.pw_gid}
UID_DOMAIN = {domain}
FILESYSTEM_DOMAIN = {domain}
TRUST_UID_DOMAIN = true
USE_PROCD = false

# Loopback only, and no name is looked up.
COLLECTOR_HOST = 127.0.0.1:{port}
NETWORK_INTERFACE = 127.0.0.1
BIND_ALL_INTERFACES = false
USE_SHARED_PORT = false
ENABLE_IPV6 = false
NO_DNS = true
DEFAULT_DOMAIN_NAME = {domain}

SEC_DEFAULT_AUTHENTICATION_METHODS = FS
SEC_DEFAULT_AUTHENTICATION = REQUIRED
SEC_READ_AUTHENTICATION = OPTIONAL
SEC_CLIENT_AUTHENTICATION = OPTIONAL
SEC_USE_FAMILY_SESSION = false
FS_LOCAL_DIR = {folder}/tmp
ALLOW_READ = *
ALLOW_WRITE = *
ALLOW_DAEMON = root@* condor@* {account.pw_name}@* submit-side@matchsession/* execute-side@matchsession/*
ALLOW_NEGOTIATOR = $(ALLOW_DAEMON)
ALLOW_ADMINISTRATOR = $(ALLOW_DAEMON)

# These would change the machine, reach out of the folder, or burn CPU.
ENABLE_KERNEL_TUNING = false
BASE_CGROUP =
MOUNT_UNDER_SCRATCH =
CREATE_LOCKS_ON_LOCAL_DISK = false
MAIL = /bin/true
BENCHMARKS_JOBLIST =
STARTD_DETECT_GPUS =
STARTER_LIST = STARTER
FILETRANSFER_PLUGINS =
DOCKER =
SINGULARITY =
JAVA =

# Seconds instead of minutes.
UPDATE_INTERVAL = 2
SCHEDD_INTERVAL = 1
SCHEDD_MIN_INTERVAL = 1
NEGOTIATOR_INTERVAL = 1
NEGOTIATOR_MIN_INTERVAL = 1
NEGOTIATOR_CYCLE_DELAY = 1
NEGOTIATOR_UPDATE_INTERVAL = 1
CONDOR_FSYNC = false
# The schedd and the negotiator would otherwise call each other at the same moment, and wait for 20 s.
SCHEDD_SEND_RESCHEDULE = false
"""
_DEFRAG = """
DEFRAG_INTERVAL = 1
DEFRAG_DRAINING_MACHINES_PER_HOUR = 7200
DEFRAG_REQUIREMENTS = PartitionableSlot && Machine == "{machine}"
DEFRAG_WHOLE_MACHINE_EXPR = false
DEFRAG_MAX_WHOLE_MACHINES = 10
DEFRAG_MAX_CONCURRENT_DRAINING = 1
"""


def partitionable(cpus, memory, gpus=0):
    """A startd's settings: one slot that is divided on demand. Memory is in MB."""
    lines = [f"NUM_CPUS = {cpus}", f"MEMORY = {memory}"]
    if gpus:
        lines.append("MACHINE_RESOURCE_GPUs = " + ", ".join(f"GPU-{number}" for number in range(gpus)))
    lines += ["SLOT_TYPE_1 = 100%", "SLOT_TYPE_1_PARTITIONABLE = true", "NUM_SLOTS_TYPE_1 = 1"]
    return "\n".join(lines) + "\n"


def static(slots, memory, cpus_each=1):
    """A startd's settings: equal, fixed slots."""
    return (
        f"NUM_CPUS = {slots * cpus_each}\nMEMORY = {memory}\nSLOT_TYPE_1 = cpus={cpus_each}\n"
        f"SLOT_TYPE_1_PARTITIONABLE = false\nNUM_SLOTS_TYPE_1 = {slots}\n"
    )


def on_host(name):
    """A line of a submit file."""
    return f'requirements = Machine == "{name}.{DOMAIN}"'


class Pool(Daemons):
    """`startds` gives each host's settings; `second@wn1` is a further startd on wn1. `settings` are for all daemons."""

    def __init__(self, startds, schedds=("ce1",), settings=""):
        if not htcondor_package.can_unpack():
            missing("root's power to submit as other users, or apt to fetch HTCondor")
        htcondor_package.unpack()
        self._startds, self._schedds = startds, schedds
        self._account, self._port = pwd.getpwnam(_DAEMON_ACCOUNT), free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="htcondor-"))
        self.folder.chmod(0o755)
        facts = {"home": htcondor_package.HOME, "domain": DOMAIN, "account": self._account, "port": self._port}
        self._settings = _SETTINGS.format(folder=self.folder, **facts) + settings + "\n"
        self.env = self._environment(schedds[0])
        self.daemons = {}
        self._negotiator_settings = ""

    def __exit__(self, *_):
        for name in list(self.daemons):
            self.kill(name)
        wait_for(lambda: not self._kill_leftovers(), "shadows, starters and jobs to end")
        shutil.rmtree(self.folder)

    def __call__(self, program, *arguments, vo=None, schedd=None, stdin=None, check=True):
        identity = {"user": USERS[vo], "group": USERS[vo], "extra_groups": []} if vo else {}
        done = subprocess.run(
            [BIN / program, *map(str, arguments)],
            env={"PATH": f"{BIN}:{os.defpath}", **self._environment(schedd or self._schedds[0])},
            cwd=self.folder / "tmp",
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=600,
            **identity,
        )
        assert done.returncode == 0 or not check, f"{program} {arguments}: {done.stdout[-500:]}{done.stderr}"
        return done.stdout

    def config(self, folder, **sections):
        batch = {"bin_dir": BIN, "env": self.env, "system": "htcondor", **sections.pop("batch", {})}
        defaults = {"vos": VOS, "batch": batch, "state_dir": Path(folder) / "state"}
        return write_config(folder, **{**defaults, **sections})

    def ads(self, *attributes, kind="-slot"):
        return json.loads(self("condor_status", kind, "-json", "-attributes", ",".join(attributes)) or "[]")

    def submit(self, vo, *lines, count=1, schedd=None):
        """Jobs that sleep for an hour, and ask for what `lines` say. Gives the number of their cluster."""
        common = ["executable = /bin/sleep", "arguments = 3600", "should_transfer_files = no"]
        text = "\n".join([*common, *lines, f"queue {count}\n"])
        said = self("condor_submit", "-terse", "-", vo=vo, schedd=schedd, stdin=text)
        wait_for(lambda: self._shows_jobs(schedd or self._schedds[0]), "the schedd's ad to show a job")
        return int(said.partition(".")[0])

    def run_jobs(self, vo, *lines, count=1, schedd=None):
        """Like submit, but waits until the jobs run and the collector knows it."""
        cluster = self.submit(vo, *lines, count=count, schedd=schedd)
        wait_for(lambda: self.running(cluster, schedd) == count, f"cluster {cluster} to run")
        self.settle()
        return cluster

    def remove_waiting(self):
        self("condor_rm", "-constraint", "JobStatus == 1", check=False)
        self.settle()

    def running(self, cluster, schedd=None):
        return self("condor_q", cluster, "-af", "JobStatus", schedd=schedd).split().count("2")

    def settle(self):
        """Wait until the collector and the schedds agree on the jobs that run."""

        def agree():
            listed = self("condor_q", "-global", "-allusers", "-af", "JobStatus", "JobUniverse").splitlines()
            started = sum(line in ("2 5", "7 5") for line in listed)
            slots = self.ads("SlotType", "State", "NumDynamicSlots")
            claims = sum(ad.get("NumDynamicSlots", 0) for ad in slots)
            claims += sum(ad["State"] == "Claimed" for ad in slots if ad["SlotType"] == "Static")
            return claims == started == sum(ad["ShadowsRunning"] for ad in self.ads("ShadowsRunning", kind="-schedd"))

        wait_for(agree, "the collector to know the running jobs")

    def clear(self):
        """Remove all jobs."""
        for name in self._schedds:
            if self("condor_q", "-allusers", "-af", "ClusterId", schedd=name):
                self("condor_rm", "-all", schedd=name)
        for name in self._schedds:
            wait_for(lambda name=name: not self._shows_jobs(name), "the jobs to go")
        self.settle()

    def count_starts(self, vo, *lines, count, at_least=0, schedd=None):
        """Submit more jobs than can start. Gives the number that run in the end."""
        cluster = self.submit(vo, *lines, count=count, schedd=schedd)
        wait_for(lambda: self.running(cluster, schedd) >= at_least, f"the {at_least} promised jobs to start", 60)
        self.wait_until_quiet()
        return self.running(cluster, schedd)

    def wait_until_quiet(self):
        """Until the negotiator starts no further job."""
        before = None
        while (states := sorted(self("condor_q", "-global", "-allusers", "-af", "JobStatus").split())) != before:
            before, quiet_until = states, time.time() + _QUIET_SECONDS
            wait_for(lambda until=quiet_until: self._last_cycle() >= until, "the negotiator")

    def restart_negotiator(self, settings):
        """With settings that only it has. Waits for its first cycle."""
        self.kill("negotiator", signal.SIGTERM)
        wait_for(lambda: not self.ads("Name", kind="-negotiator"), "the negotiator to leave")
        self._negotiator_settings = settings
        self.start_daemon("negotiator", "negotiator", settings)
        wait_for(self._last_cycle, "the negotiator's first cycle")

    @contextlib.contextmanager
    def between_cycles(self):
        """The negotiator still answers, but it matches no job."""
        settings = self._negotiator_settings
        self.restart_negotiator(f"{settings}\nNEGOTIATOR_CYCLE_DELAY = 3600")
        yield
        self.restart_negotiator(settings)

    def age_idle_jobs(self, seconds):
        for schedd in self._schedds:
            edits = (f"{name}={int(time.time() - seconds)}" for name in ("QDate", "EnteredCurrentStatus"))
            self("condor_qedit", "-constraint", "JobStatus == 1", *edits, schedd=schedd, check=False)

    def drain(self, host, by_defrag=False):
        """Its jobs may finish. The defrag daemon would leave a host without jobs as it is."""
        machine = f"{host}.{DOMAIN}"
        if by_defrag and self._has_slot(f'Machine == "{machine}" && State == "Claimed"'):
            self.start_daemon("defrag", "defrag", _DEFRAG.format(machine=machine))
        else:
            self("condor_drain", "-graceful", machine)
        wait_for(lambda: self._has_slot(f'Machine == "{machine}" && Draining =?= true'), f"{host} to drain")

    def start_daemon(self, kind, name, settings=""):
        """Start one daemon, or start it again."""
        folder = self.folder / name
        for part in ("log", "spool", "execute"):
            (folder / part).mkdir(parents=True, exist_ok=True)
            os.chown(folder / part, self._account.pw_uid, self._account.pw_gid)
        own = f"LOCAL_DIR = {folder}\nNETWORK_HOSTNAME = {name.rpartition('@')[2]}.{DOMAIN}\n"
        if "@" in name:
            own += f"STARTD_NAME = {name}.{DOMAIN}\n"
        (folder / "config").write_text(f"{self._settings}{own}{settings}\n")
        port = ["-p", self._port] if kind == "collector" else []
        environment = {"PATH": os.defpath, **self._environment(name)}
        argv = [*htcondor_package.command(f"condor_{kind}"), "-f", *port]
        self.daemons[name] = start(argv, folder / "output", cwd=folder, env=environment)
        if kind == "collector":
            wait_for(lambda: listens(self._port), "the collector")

    def kill(self, name, how=signal.SIGKILL):
        daemon = self.daemons.pop(name)
        daemon.send_signal(how)
        daemon.wait()

    def _has_slot(self, constraint):
        return bool(self("condor_status", "-constraint", constraint, "-af", "Name"))

    def _last_cycle(self):
        ads = self.ads("Name", "LastNegotiationCycleEnd0", kind="-negotiator")
        return max((ad.get("LastNegotiationCycleEnd0", 0) for ad in ads), default=0)

    def _shows_jobs(self, schedd):
        """Until it does, condor_q -global passes over the schedd."""
        ads = self.ads("Name", "TotalJobAds", kind="-schedd")
        return any(ad["TotalJobAds"] for ad in ads if ad["Name"] == f"{schedd}.{DOMAIN}")

    def _environment(self, name):
        return {"CONDOR_CONFIG": str(self.folder / name / "config")}

    def _start(self):
        (self.folder / "tmp").mkdir()
        (self.folder / "tmp").chmod(0o1777)
        self.start_daemon("collector", "collector")
        for name in self._schedds:
            self.start_daemon("schedd", name)
        for name, settings in self._startds.items():
            self.start_daemon("startd", name, settings)
        self.start_daemon("negotiator", "negotiator")
        wait_for(lambda: len(self.ads("Name", kind="-schedd")) == len(self._schedds), "the schedds")
        wait_for(lambda: len({ad["MyAddress"] for ad in self.ads("MyAddress")}) == len(self._startds), "the startds")
        wait_for(lambda: self.ads("Name", kind="-negotiator"), "the negotiator")
        wait_for(lambda: self.ads("Name", kind="-collector"), "the collector's own ad")

    def _kill_leftovers(self):
        """The pool's processes outlive a killed daemon. They are the only ones that work in its private folder."""
        found = []
        for link in Path("/proc").glob("[0-9]*/cwd"):
            with contextlib.suppress(OSError):
                if link.readlink().is_relative_to(self.folder):
                    os.kill(int(link.parent.name), signal.SIGKILL)
                    found.append(link)
        return found

"""A real volclava cluster on one machine. Each host runs its own daemons, on a loopback address of its own.

It needs root, a C compiler and an installed volclava. Use it only inside `ISOLATED`: it mounts over files in /etc,
and the daemons end with the namespace. Each host has its own /tmp, so volclava and the folder must be elsewhere.
"""

import os
import re
import subprocess
import time
from pathlib import Path

ISOLATED = ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child"]
MASTER = "ce01"
MEMBERS = {vo: [f"{vo}00{number}" for number in (1, 2, 3)] for vo in ("atlas", "cms", "lhcb")}
CYCLE_SECONDS = 15
# LSF leaves a job out of a cycle if it is younger than this.
NEW_JOB_SECONDS = 2

# The daemons listen on every address, and the commands call 127.0.0.1. This library gives each host its own.
_OWN_ADDRESS = """
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct sockaddr *own(const struct sockaddr *address) {
    static struct sockaddr_in copy;
    char name[65];
    if (!address || address->sa_family != AF_INET)
        return address;
    memcpy(&copy, address, sizeof copy);
    gethostname(name, sizeof name);
    if (copy.sin_addr.s_addr == htonl(INADDR_ANY) || copy.sin_addr.s_addr == htonl(INADDR_LOOPBACK))
        copy.sin_addr.s_addr = htonl(0x7f000101 + (name[0] == 'w' ? atoi(name + 2) : 0));  /* wn02 is 127.0.1.3 */
    return (struct sockaddr *)&copy;
}
int bind(int socket, const struct sockaddr *address, socklen_t length) {
    return syscall(SYS_bind, socket, own(address), length);
}
int connect(int socket, const struct sockaddr *address, socklen_t length) {
    return syscall(SYS_connect, socket, own(address), length);
}
ssize_t sendto(int socket, const void *data, size_t size, int flags, const struct sockaddr *to, socklen_t length) {
    return syscall(SYS_sendto, socket, data, size, flags, own(to), length);
}
"""
_SHARED = """
Begin Cluster\nClusterName\njudged\nEnd Cluster
Begin HostType\nTYPENAME\nlinux\nEnd HostType
Begin HostModel\nMODELNAME CPUFACTOR ARCHITECTURE\nXeon 10 (x86_64)\nEnd HostModel
Begin Resource
RESOURCENAME TYPE INTERVAL INCREASING DESCRIPTION
ssd Boolean () () (A fast disk)
lic Numeric () N (Licences)
gpu Numeric () N (GPUs)
os String () () (The operating system)
End Resource
"""


def section(name, *lines):
    return "\n".join([f"Begin {name}", *lines, f"End {name}", ""])


def wait_until(condition, what, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(what)
        time.sleep(0.3)


class Volclava:
    def __init__(self, prefix, folder, site):
        self._prefix, self._folder, self._site = Path(prefix), Path(folder), site
        self._addresses = {name: f"127.0.1.{number}" for number, name in enumerate([MASTER, *site.hosts], start=1)}
        self.bin_dir = self._prefix / "bin"
        self.env = {"LSF_ENVDIR": str(folder), "LD_PRELOAD": f"{folder}/address.so"}

    def __call__(self, program, *arguments, user=None):
        """What it printed. A job that LSF refuses is simply not there, so a failure is no error."""
        env = {**self.env, "PATH": "/usr/bin:/bin", "LSB_NTRIES": "1", "HOME": f"{self._folder}/{user}"}
        identity = {"user": user, "group": user[:-3], "extra_groups": []} if user else {}
        command = [self.bin_dir / program, *arguments]
        return subprocess.run(command, env=env, cwd="/", capture_output=True, text=True, timeout=120, **identity).stdout

    def start(self):
        assert os.getpid() == 1, "this would change the whole machine"
        self._folder.chmod(0o755)
        self._name_hosts_and_users()
        self._configure()
        self._install_esub()
        compiler = ["cc", "-shared", "-fPIC", "-x", "c", "-o", self.env["LD_PRELOAD"], "-"]
        subprocess.run(compiler, input=_OWN_ADDRESS, text=True, check=True)
        self._start_on_all_hosts("lim")
        wait_until(lambda: self("lsload", "-w").count(" ok ") == len(self._addresses), "the hosts report their loads")
        self._start_on_all_hosts("sbatchd")
        wait_until(lambda: self("bhosts", "-w").count(" ok ") == len(self._site.hosts), "the hosts take jobs")

    def submit(self, user, *options):
        self("bsub", "-o", "/dev/null", *options, "sleep 99999", user=user)

    def jobs(self, status, named="", user="all"):
        """Their IDs. That of an array's task is such as `12[3]`."""
        found = []
        for row in self("bjobs", "-u", user, "-w").splitlines():
            job, _, state = row.split()[:3]
            if state == status and named in row:
                found.append(job + "".join(re.findall(r"\[\d+\]", row)))
        return found

    def end_jobs(self, jobs):
        if jobs:
            self("bkill", "-s", "KILL", *jobs)
            wait_until(lambda: set(jobs).isdisjoint([*self.jobs("RUN"), *self.jobs("PEND")]), "the jobs end")

    def cycles(self):
        """How many scheduling cycles have begun."""
        return (self._folder / f"mbatchd.log.{MASTER}").read_text(errors="replace").count("begin a new schedule")

    def wait_for_cycles(self, number=1):
        target = self.cycles() + number
        wait_until(lambda: self.cycles() >= target, "a scheduling cycle")
        self("bqueues")  # it is answered when the cycle is over

    def _name_hosts_and_users(self):
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        subprocess.run(["hostname", MASTER], check=True)
        added = {"hosts": [f"{address} {name}" for name, address in self._addresses.items()], "passwd": [], "group": []}
        for place, (vo, users) in enumerate(MEMBERS.items()):
            group = 42000 + 10 * place
            added["group"].append(f"{vo}:x:{group}:")
            for number, user in enumerate(users, start=group + 1):
                home = self._folder / user
                home.mkdir()
                os.chown(home, number, group)
                added["passwd"].append(f"{user}:x:{number}:{group}::{home}:/bin/sh")
        for name, lines in added.items():
            earlier = "127.0.0.1 localhost\n" if name == "hosts" else Path("/etc", name).read_text()
            (self._folder / f"etc-{name}").write_text(earlier + "\n".join(lines) + "\n")
            subprocess.run(["mount", "--bind", self._folder / f"etc-{name}", f"/etc/{name}"], check=True)

    def _configure(self):
        site, folder = self._site, self._folder
        (folder / "logdir").mkdir()
        settings = {
            **dict.fromkeys(("LSF_CONFDIR", "LSB_CONFDIR", "LSB_SHAREDIR", "LSF_LOGDIR"), folder),
            "LSF_SERVERDIR": folder / "sbin",
            "LSF_BINDIR": self.bin_dir,
            "LSF_AUTH": "eauth",
            "LSF_LIM_PORT": 6322,
            "LSF_RES_PORT": 6323,
            "LSB_MBD_PORT": 6324,
            "LSB_SBD_PORT": 6325,
            "LSF_LOG_MASK": "LOG_DEBUG",
            "LSB_DEBUG_MBD": "LC_SCHED",
            "LSB_MAILPROG": "/bin/true",
            "LSF_PIM_SLEEPTIME_UPDATE": "y",
        }
        servers = [f"{name} Xeon linux 1 - ({'ssd' if name in site.with_ssd else ''})" for name in self._addresses]
        gpus = " ".join(f"{site.gpus.get(name, 0)}@[{name}]" for name in site.hosts)
        systems = " ".join(f"el{9 if name in site.with_el9 else 8}@[{name}]" for name in site.hosts)
        shared = [f"lic ({site.licences}@[all])", f"gpu ({gpus})", f"os ({systems})"]
        files = {
            "lsf.conf": "".join(f"{name}={value}\n" for name, value in settings.items()),
            "lsf.shared": _SHARED,
            "lsf.task": "",
            "lsf.cluster.judged": section("ClusterAdmins", "Administrators = root")
            + section("Parameters", "EXINTERVAL = 5")
            + section("Host", "HOSTNAME model type server r1m RESOURCES", *servers)
            + section("ResourceMap", "RESOURCENAME LOCATION", *shared),
            "lsb.hosts": section(
                "Host", "HOST_NAME MXJ", f"{MASTER} 0", *(f"{name} {slots}" for name, slots in site.hosts.items())
            ),
            "lsb.params": section(
                "Parameters",
                "DEFAULT_QUEUE = grid",
                f"MBD_SLEEP_TIME = {CYCLE_SECONDS}",
                "SBD_SLEEP_TIME = 1",  # so that the end of a job is seen at once
                f"JOB_ACCEPT_INTERVAL = {site.accept_interval}",
            ),
            "lsb.queues": "".join(
                section("Queue", f"QUEUE_NAME = {name}", *(f"{key} = {value}" for key, value in queue.items()))
                for name, queue in site.queues.items()
            ),
            "lsb.users": section("UserGroup", "GROUP_NAME GROUP_MEMBER", *_group_rows())
            + section("User", "USER_NAME MAX_JOBS", *(f"{name} {slots}" for name, slots in site.user_slots.items())),
        }
        for name, text in files.items():
            (folder / name).write_text(text)

    def _install_esub(self):
        """It changes the jobs that are meant as their VO's usual ones."""
        servers = self._folder / "sbin"
        servers.mkdir()
        for program in (self._prefix / "sbin").iterdir():
            (servers / program.name).symlink_to(program)
        lines = ["#!/bin/sh", 'grep -q "JOB_NAME=.*usual" $LSB_SUB_PARM_FILE || exit 0']
        for vo, job in self._site.usual_jobs.items():
            for name, value in job.by_esub.items():
                lines.append(f"test $(id -gn) = {vo} && echo '{name}={value}' >> $LSB_SUB_MODIFY_FILE")
        (servers / "esub").write_text("\n".join([*lines, "exit 0\n"]))
        (servers / "esub").chmod(0o755)

    def _start_on_all_hosts(self, daemon):
        for name in self._addresses:
            cpus = self._site.hosts.get(name, 2)
            memory, load = self._folder / f"meminfo-{name}", self._folder / "loadavg"
            sizes = {"MemTotal": cpus * 2048, "MemFree": cpus * 2000, "MemAvailable": cpus * 2000}
            sizes.update(Buffers=0, Cached=0, SwapTotal=2048, SwapFree=2048)
            memory.write_text("".join(f"{label}: {size * 1024} kB\n" for label, size in sizes.items()))
            load.write_text("0.00 0.00 0.00 1/100 1\n")
            scratch = self._folder / f"tmp-{name}"
            scratch.mkdir(exist_ok=True)
            scratch.chmod(0o1777)
            script = (
                f"hostname {name} && mount --bind {memory} /proc/meminfo && mount --bind {load} /proc/loadavg"
                f" && mount --bind {scratch} /tmp && exec {self._prefix}/sbin/{daemon}"
            )
            env = {**self.env, "PATH": os.environ["PATH"], "LSF_NCPUS": str(cpus)}
            quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            subprocess.run(["unshare", "--mount", "--uts", "sh", "-c", script], env=env, check=True, **quiet)


def _group_rows():
    return [f"{vo}grp ({' '.join(users)})" for vo, users in MEMBERS.items()]

"""A private Slurm: munged and slurmctld, and on request slurmdbd over MariaDB. Nodes are only declared."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from tests.support.recordings import write_config
from tests.support.services import Daemons, free_port, listens, missing, need, start, stop, wait_for

# Accounts that every Debian has, so that none is made: each VO is one of their groups.
USERS = {"atlas": "games", "cms": "man", "ops": "lp"}
VOS = {vo: {"groups": [user]} for vo, user in USERS.items()}


def nodes(prefix, number, keys, network=1):
    """Each on a loopback address of its own: a name that does not resolve costs 10 s."""
    return "".join(
        f"NodeName={prefix}{n + 1:02} NodeAddr=127.{network}.{n // 250}.{n % 250 + 1} State=IDLE {keys}\n"
        for n in range(number)
    )


class Slurm(Daemons):
    def __init__(self, settings, accounting=False):
        need("munged", "slurmctld", "squeue", *(["slurmdbd", "mariadbd"] if accounting else []))
        if os.geteuid() != 0:
            missing("root's power to submit as other users")
        self._settings, self._accounting = settings, accounting
        self._processes = []
        self.folder = Path(tempfile.mkdtemp(prefix="slurm-"))
        self.folder.chmod(0o755)
        self.conf = self.folder / "slurm.conf"
        self.env = {"SLURM_CONF": str(self.conf)}
        self.controller = None
        self._silent_nodes = socket.socket()

    def __exit__(self, *_):
        self._silent_nodes.close()
        for process in reversed(self._processes):
            stop(process)
        shutil.rmtree(self.folder)

    def __call__(self, *argv, user=None, stdin=""):
        done = subprocess.run(
            argv,
            env={"PATH": os.environ["PATH"], **self.env},
            cwd="/",
            input=stdin,
            capture_output=True,
            text=True,
            timeout=300,
            **({"user": user, "group": user, "extra_groups": []} if user else {}),
        )
        assert done.returncode == 0, f"{argv}: {done.stdout}{done.stderr}"
        return done.stdout + done.stderr

    def account(self, *lines):
        """Give these lines to one sacctmgr, which is slow to connect."""
        self("sacctmgr", "-i", stdin="\n".join([*lines, "quit\n"]))

    def run_job(self, vo, *options):
        """An allocation is a running job that needs no slurmd. Gives its ID."""
        said = self("salloc", "--no-shell", "--immediate=20", *options, user=USERS[vo])
        return said.partition("Granted job allocation ")[2].split()[0]

    def submit(self, vo, *options):
        """For a job that cannot start. Gives its ID."""
        said = self("sbatch", "--parsable", "-o", "/dev/null", *options, "--wrap", "true", user=USERS[vo])
        return said.split()[0]

    def config(self, folder, **sections):
        batch = {"env": self.env, **sections.pop("batch", {})}
        defaults = {"vos": VOS, "batch": batch, "state_dir": Path(folder) / "state"}
        return write_config(folder, **{**defaults, **sections})

    def replace_cluster(self, name, settings, records=()):
        """A new cluster with no jobs under the same slurmdbd, which is slow to start. `records` go to sacctmgr."""
        self.controller.kill()
        self.controller.wait()
        if self._accounting:
            self("sacctmgr", "-i", "delete", "cluster", self._cluster)
        self._start_cluster(name, settings, records)

    def start_controller(self, *options):
        self.controller = self._launch("slurmctld", "-D", "-f", self.folder / "controller.conf", *options)
        environment = {**os.environ, **self.env}

        def answers():
            assert self.controller.poll() is None, (self.folder / "slurmctld.log").read_text()[-2000:]
            return listens(self._port) and not subprocess.run("sinfo", env=environment, capture_output=True).returncode

        wait_for(answers, "slurmctld")

    def start_slurmdbd(self):
        self.slurmdbd = self._launch("slurmdbd", "-D")
        wait_for(lambda: listens(self._slurmdbd_port), "slurmdbd")

    def _launch(self, *argv):
        process = start(argv, self.folder / f"{argv[0]}.log", env={**os.environ, **self.env})
        self._processes.append(process)
        return process

    def _start(self):
        folder = self.folder
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed", "log")]
        self._launch("munged", "-F", "-f", f"--socket={folder}/munge.socket", *files)
        wait_for((folder / "munge.socket").exists, "munged")
        self._port = free_port()
        self._accounting_settings = self._start_accounting() if self._accounting else ""
        self._start_cluster("test", self._settings, [])

    def _start_cluster(self, name, settings, records):
        folder, self._cluster = self.folder, name
        shutil.rmtree(folder / "state", ignore_errors=True)
        (folder / "state").mkdir()
        self.conf.write_text(
            f"ClusterName={name}\nSlurmctldHost=localhost(127.0.0.1)\nSlurmctldPort={self._port}\n"
            f"SlurmdPort={self._keep_nodes_up()}\nSlurmUser={getpass.getuser()}\nAuthInfo=socket={folder}/munge.socket\n"
            f"StateSaveLocation={folder}/state\nSlurmdSpoolDir={folder}/spool\nSlurmctldPidFile={folder}/pid\n"
            "CommunicationParameters=NoCtldInAddrAny\nSlurmdTimeout=0\nMailProg=/bin/true\n"
            f"SelectType=select/cons_tres\nSelectTypeParameters=CR_CPU\n{self._accounting_settings}{settings}"
        )
        if self._accounting:
            self.account(f"add cluster {name}", *records)
        self.start_controller("-c")

    def _keep_nodes_up(self):
        """Gives the nodes' port.

        Whatever SlurmdTimeout says, the controller calls each node once, and some 15 s later marks those that
        refused as not responding. So here they never refuse, and the controller alone waits an hour for them.
        """
        (self.folder / "controller.conf").write_text(f"Include {self.conf}\nMessageTimeout=3600\n")
        port = free_port()
        self._silent_nodes.close()
        self._silent_nodes = socket.socket()
        self._silent_nodes.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")  # every loopback address
        self._silent_nodes.bind(("", port))
        self._silent_nodes.listen(4096)
        return port

    def _start_accounting(self):
        folder, database_port, port = self.folder, free_port(), free_port()
        options = ["--no-defaults", f"--datadir={folder}/db", "--user=root", "--innodb-flush-log-at-trx-commit=0"]
        options.append(f"--tmpdir={folder}")  # a server that starts deletes the temporary tables of others
        self("mariadb-install-db", *options, "--skip-test-db")
        network = ["--bind-address=127.0.0.1", f"--port={database_port}", f"--socket={folder}/db.socket"]
        self._launch("mariadbd", *options, *network, "--skip-grant-tables")
        wait_for(lambda: listens(database_port), "MariaDB")
        (folder / "slurmdbd.conf").write_text(
            f"DbdHost=localhost\nDbdAddr=127.0.0.1\nDbdPort={port}\nSlurmUser=root\nPidFile={folder}/dbd.pid\n"
            f"AuthInfo=socket={folder}/munge.socket\nStorageType=accounting_storage/mysql\n"
            f"StorageHost=127.0.0.1\nStoragePort={database_port}\nStorageUser=root\n"
        )
        (folder / "slurmdbd.conf").chmod(0o600)
        self._slurmdbd_port = port
        self.start_slurmdbd()
        return (
            "AccountingStorageType=accounting_storage/slurmdbd\nAccountingStorageHost=127.0.0.1\n"
            f"AccountingStoragePort={port}\nAccountingStoragePass={folder}/munge.socket\n"
            "AccountingStorageEnforce=associations,limits,qos\n"
        )

"""A private HTCondor-CE on loopback: a job router with its own collector and schedd. It reports to no other collector.

Debian has no package of HTCondor-CE, so its commands and its default job are set up here.
"""

from tests.support import htcondor_package
from tests.support.htcondor import DOMAIN, Pool
from tests.support.htcondor_package import BIN
from tests.support.services import start, wait_for

NAME = "gate"
HOST = f"{NAME}.{DOMAIN}"
_COMMANDS = ("config_val", "q", "job_router_info", "transform_ads")
_SETTINGS = """
JOB_ROUTER_NAME = htcondor-ce
JOB_ROUTER_POLLING_PERIOD = 1
JOB_ROUTER_SOURCE_JOB_CONSTRAINT = JobUniverse == 5
JOB_ROUTER_DEFAULT_MAX_JOBS_PER_ROUTE = 10000
JOB_ROUTER_DEFAULT_MAX_IDLE_JOBS_PER_ROUTE = 2000
QUEUE_SUPER_USER_MAY_IMPERSONATE = .*
GRIDMANAGER = /bin/false
HTCondorCEVersion = "24.0.2"
ROUTED_JOB_MAX_TIME = 4320
JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES = Defaults
JOB_ROUTER_TRANSFORM_Defaults @=end
  EVALSET RequestMemory maxMemory ?: $(default_maxMemory:2000)
  EVALSET RequestCpus xcount ?: $(default_xcount:1)
  EVALSET BatchRuntime 60 * (maxWallTime ?: $(default_maxWallTime:4320))
  EVALSET BatchQueue "$(default_queue)"
@end
"""
_TO_POOL = """
JOB_ROUTER_SCHEDD2_NAME = {schedd}.{domain}
JOB_ROUTER_SCHEDD2_POOL = {collector}
JOB_ROUTER_SCHEDD2_SPOOL = {folder}/{schedd}/spool
"""
POOL_SETTINGS = "QUEUE_SUPER_USER_MAY_IMPERSONATE = .*"


def routes(**bodies):
    """In this order."""
    blocks = [f"JOB_ROUTER_ROUTE_{name} @=end\n{body}\n@end\n" for name, body in bodies.items()]
    return f"JOB_ROUTER_ROUTE_NAMES = {' '.join(bodies)}\n{''.join(blocks)}"


class HtcondorCe(Pool):
    """`pool` is the batch system, if that is HTCondor. Its schedd must have POOL_SETTINGS."""

    def __init__(self, pool=None):
        super().__init__({}, schedds=(NAME,), settings=_SETTINGS + self._leading_to(pool))
        self.bin = self.folder / "bin"
        self.conf = self.folder / NAME / "config"

    @staticmethod
    def _leading_to(pool):
        if pool is None:
            return ""
        collector = pool("condor_config_val", "COLLECTOR_HOST").strip()
        return _TO_POOL.format(schedd="ce1", domain=DOMAIN, collector=collector, folder=pool.folder)

    def configure(self, settings):
        """Starts the router anew."""
        if "router" in self.daemons:
            self.kill("router")
        self.conf.write_text(f"{self._without_routes}{settings}\n")
        argv = [*htcondor_package.command("condor_job_router"), "-f"]
        folder = self.conf.parent
        self.daemons["router"] = start(argv, folder / "router-output", cwd=folder, env=self.env)

    def send(self, vo, *lines, count=1):
        """As a grid job arrives: with no Requirements of its own. Return the number of its cluster."""
        return self.submit(vo, "MY.Requirements = true", *lines, count=count)

    def routed(self, cluster):
        return len(self("condor_q", cluster, "-constraint", "RoutedToJobId isnt undefined", "-af", "ProcId").split())

    def _start(self):
        (self.folder / "tmp").mkdir()
        (self.folder / "tmp").chmod(0o1777)
        self.start_daemon("collector", "collector")
        self.start_daemon("schedd", NAME)
        self._without_routes = self.conf.read_text()
        self.bin.mkdir()
        for name in _COMMANDS:
            command = self.bin / f"condor_ce_{name}"
            command.write_text(f'#!/bin/sh\nCONDOR_CONFIG={self.conf} exec {BIN}/condor_{name} "$@"\n')
            command.chmod(0o755)
        wait_for(lambda: self.ads("Name", kind="-schedd"), "the schedd")

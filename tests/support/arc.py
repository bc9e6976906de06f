"""A private ARC CE on loopback, in front of a test scheduler. It registers nowhere, and reports to no accounting."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.support.services import Daemons, free_port, listens, missing, start, wait_for

HOST = "localhost"
_SCRIPTS = Path("/usr/share/arc")
_JOB = '&(executable="/bin/sleep")(arguments="3600")'
# arc.conf cannot set the address on which ARC listens, nor a VOMS server that the machine does not know.
_ADDED_TO_WEB_SERVICE = {
    "<tcp:Listen>": "<tcp:Interface>127.0.0.1</tcp:Interface>",
    "</VOMSProcessing>": "<VOMSCertTrustDNChain><VOMSCertTrustRegex>.*</VOMSCertTrustRegex></VOMSCertTrustDNChain>",
}
_SETTINGS = """
[common]
hostname = {host}
x509_host_key = {folder}/{host}.key
x509_host_cert = {folder}/{host}.pem
x509_cert_dir = {folder}/certificates
{authgroups}
[lrms]
{lrms}
[arex]
controldir = {folder}/control
sessiondir = {folder}/sessions
logfile = {folder}/log/arex.log
joblog = {folder}/log/jobs.log
helperlog = {folder}/log/helper.log
pidfile = {folder}/arex.pid
tmpdir = {folder}/tmp
wakeupperiod = 10
{arex}
[arex/data-staging]
[arex/ws]
wsurl = https://{host}:{port}/arex
logfile = {folder}/log/ws.log
pidfile = {folder}/ws.pid
[arex/ws/jobs]
{jobs}
[infosys]
logfile = {folder}/log/infoprovider.log
[infosys/ldap]
port = {ldap_port}
infosys_ldap_run_dir = {folder}/tmp
bdii_run_dir = {folder}/tmp
[infosys/glue2/ldap]
{rest}
"""


class Arc(Daemons):
    """`environment` leads to the scheduler. `blocks` fill the gaps of _SETTINGS."""

    def __init__(self, environment, vos, **blocks):
        if not (_SCRIPTS / "arc-arex-start").exists() or not all(map(shutil.which, ("arcsub", "voms-proxy-fake"))):
            missing("ARC with its client, or voms-clients")
        self.folder = Path(tempfile.mkdtemp(prefix="arc-"))
        self.folder.chmod(0o755)
        self.conf = self.folder / "arc.conf"
        self.port = free_port()
        self._vos, self._blocks = vos, {"arex": "", "jobs": "", **blocks}
        self._environment = {"PATH": os.environ["PATH"], "ARC_CONFIG": str(self.conf), **environment}
        self._processes = []

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def stop(self):
        while self._processes:
            process = self._processes.pop()
            with contextlib.suppress(ProcessLookupError):  # it did not start
                os.killpg(process.pid, signal.SIGKILL)  # with its scripts
            process.wait()

    def restart(self, **blocks):
        self.stop()
        self._blocks.update(blocks)
        self._start_services()

    def submit(self, vo, queue, count=1, asks=""):
        """Return how many of the jobs ARC has accepted."""
        description = self.folder / "jobs.xrsl"
        description.write_text(f'{_JOB}(queue="{queue}"){asks}')
        place = ("--computing-element", f"https://{HOST}:{self.port}/arex")
        interfaces = ("--submission-endpoint-type", "arcrest", "--info-endpoint-type", "NONE")
        answers = (self._client(vo, "arcsub", *place, *interfaces, description) for _ in range(count))
        return sum("Job submitted with jobid" in answer for answer in answers)

    def own_ldif(self):
        """What ARC's own LDAP server would get. No such server runs."""
        script = self.folder / "tmp/ldif-provider.sh"
        wait_for(script.exists, "ARC's own LDIF")
        return subprocess.run(["sh", script], capture_output=True, text=True, check=True).stdout

    def states(self):
        """Of the jobs that have not ended."""
        files = (self.folder / "control").glob("*/*.status")
        return [state for file in files if file.parent.name != "finished" and (state := _text_of(file))]

    def _client(self, vo, *argv):
        credentials = {"X509_USER_PROXY": f"{self.folder}/{vo}.proxy", "X509_CERT_DIR": f"{self.folder}/certificates"}
        environment = {"PATH": os.defpath, "HOME": str(self.folder), **credentials}
        return subprocess.run(argv, env=environment, capture_output=True, text=True, timeout=120).stdout

    def _start(self):
        for name in ("certificates", "log", "tmp"):
            (self.folder / name).mkdir(parents=True)
        (self.folder / "tmp").chmod(0o1777)
        (self.folder / "tmp/bdii-update.pid").touch()  # ARC writes LDIF only for the owner of this file
        self._make_credentials()
        self._start_services()

    def _start_services(self):
        self.conf.write_text(
            _SETTINGS.format(host=HOST, folder=self.folder, port=self.port, ldap_port=free_port(), **self._blocks)
        )
        document = self.folder / "control/info.xml"
        document.unlink(missing_ok=True)
        for name in ("arc-arex-start", "arc-arex-ws-start"):
            script = (_SCRIPTS / name).read_text()
            for after, addition in _ADDED_TO_WEB_SERVICE.items() if "ws" in name else ():
                assert after in script
                script = script.replace(after, after + addition)
            (self.folder / name).write_text(script)
            argv = ["bash", self.folder / name, "--foreground"]
            log = self.folder / "log/start.log"
            self._processes.append(start(argv, log, env=self._environment, start_new_session=True))

        def is_ready():
            assert all(each.poll() is None for each in self._processes), (self.folder / "log/start.log").read_text()
            return listens(self.port) and document.exists()

        wait_for(is_ready, "ARC")

    def _make_credentials(self):
        """A CA, the host, and for each VO a person with a VOMS proxy. The host is also the VOMS server."""
        new_key = ("req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2")
        self._run("openssl", *new_key, "-subj", "/O=Test/CN=CA", "-keyout", "ca.key", "-out", "certificates/ca.pem")
        self._run("openssl", "rehash", "certificates")
        for name in (HOST, *self._vos):
            signed = ("-CA", "certificates/ca.pem", "-CAkey", "ca.key", "-subj", f"/O=Test/CN={name}")
            extensions = ("-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName=DNS:{name}")
            self._run("openssl", *new_key, *signed, *extensions, "-keyout", f"{name}.key", "-out", f"{name}.pem")
        for vo in self._vos:
            person = ("-cert", f"{vo}.pem", "-key", f"{vo}.key", "-certdir", "certificates", "-out", f"{vo}.proxy")
            server = ("-hostcert", f"{HOST}.pem", "-hostkey", f"{HOST}.key", "-uri", f"{HOST}:15000")
            self._run("voms-proxy-fake", *person, *server, "-voms", vo, "-fqan", f"/{vo}", "-rfc", "-bits", "2048")

    def _run(self, *argv):
        done = subprocess.run(argv, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, f"{argv}: {done.stdout}{done.stderr}"


def _text_of(file):
    try:
        return file.read_text().strip()
    except FileNotFoundError:  # ARC has just moved it
        return ""

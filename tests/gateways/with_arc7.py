"""Runs the tests of ARC with ARC 7, in a throw-away Debian 13: `python -m tests.gateways.with_arc7`."""

import shutil
import sys
import tempfile
from pathlib import Path

from tests.support.command import ROOT
from tests.support.debian import DebianRoot

PACKAGES = (
    "nordugrid-arc-arex nordugrid-arc-client nordugrid-arc-plugins-arcrest voms-clients openssl slurmctld slurm-client "
    "munge slapd ldap-utils bdii glue-schema python3-pytest python3-hypothesis python3-ldap python3-ldap3 python3-yaml "
    "python3-jsonschema python3-rich python3-jinja2 python3-clustershell"
)
TESTS = "tests/gateways/test_arc_live.py tests/gateways/test_arc_conf.py -k 'not htcondor'"


def main():
    with tempfile.TemporaryDirectory() as folder, DebianRoot(Path(folder, "root"), "trixie") as root:
        root.shell(f"apt-get install --yes --no-install-recommends {PACKAGES}")
        unneeded = shutil.ignore_patterns(".*", "build", "dist", "__pycache__")
        shutil.copytree(ROOT, root.path("/src"), symlinks=True, ignore=unneeded)
        shutil.copytree(Path(sys.prefix, "dirac"), root.path("/usr/dirac"))
        print(root.shell(f"arched --version; cd /src; CI=true python3 -m pytest -q {TESTS}"))


if __name__ == "__main__":
    main()

"""The deb and the RPM. The deb is installed into a throw-away Debian, beside the real BDII."""

import configparser
import json
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from glue_provider import __version__
from glue_provider.cli import COMMANDS
from tests.support.command import ROOT, Entries
from tests.support.debian import DebianRoot
from tests.support.installed import checked, source_copy
from tests.support.services import free_port, need, wait_for
from tests.support.slapd import served_entries

CONFIG = "/etc/glue-provider/config.yaml"
STATE_DIR = "/var/lib/glue-provider"
PROVIDER_DIR = "/var/lib/bdii/gip/provider"
UNIT = "glue-provider-gris.service"
APT = "apt-get --yes --no-install-recommends"


class Packages(NamedTuple):
    deb: Path
    next_deb: Path
    rpm: Path


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """Built from a fresh checkout."""
    need("dh", "dh_python3", "rpmbuild")
    source = source_copy(tmp_path_factory.mktemp("packages"))
    checked("cp", "-r", ROOT / ".ci", ROOT / "docs", ROOT / "packaging", *ROOT.glob("*.md"), source)
    checked("make", "deb", "rpm", cwd=source)
    checked("make", "deb", "RELEASE=2", cwd=source)
    return Packages(
        deb=source / f"dist/glue-provider_{__version__}-1_all.deb",
        next_deb=source / f"dist/glue-provider_{__version__}-2_all.deb",
        rpm=source / f"dist/glue-provider-{__version__}-1.el9.noarch.rpm",
    )


@pytest.fixture
def debian(tmp_path):
    with DebianRoot(tmp_path / "root") as root:
        yield root


def install_deb(debian, package):
    shutil.copy(package, debian.path("/tmp"))
    debian.shell(f"{APT} install /tmp/{package.name}")


def add_scheduler(debian, recorded):
    programs = recorded.as_programs()
    shutil.copytree(recorded.folder, debian.path(recorded.folder))
    debian.shell(f"chmod -R a+rX /tmp {recorded.folder}; cp {programs}/* /usr/local/bin")


def start_bdii(debian):
    """As docs/bdii.md has it, but on a free loopback port and with an update every second. Returns the URL."""
    port = free_port()
    debian.shell(f"""
        {APT} install bdii procps
        for tool in ldapadd ldapmodify ldapdelete ldapsearch; do
            cp /usr/share/glue-provider/ldap-host-port.sh /usr/local/bin/$tool
        done
        sed -i 's/^BDII_PORT=.*/BDII_PORT={port}/; s/^BDII_BREATHE_TIME=.*/BDII_BREATHE_TIME=1/' /etc/bdii/bdii.conf
        printf '%s\\n' SLAPD_HOST=127.0.0.1 SLAPD_PORT={port} >> /etc/default/bdii
        ulimit -n 1024  # bdii-update closes every possible descriptor
        /etc/init.d/bdii start > /var/log/bdii-start.log 2>&1 || ! cat /var/log/bdii-start.log
    """)
    return f"ldap://127.0.0.1:{port}"


def check_what_the_deb_brings(debian):
    """Nothing but the deb's own dependencies is installed yet."""
    assert debian.shell("glue-provider --version") == f"glue-provider {__version__}\n"
    assert " 0 warnings" in debian.shell("glue-provider ldif --replay demo | glue-provider validate -")
    assert "atlas" in debian.shell("glue-provider report --replay demo")
    assert "</html>" in debian.shell("glue-provider report --replay demo --format html")
    debian.shell("python3 -c 'import glue_provider.api'; id glue-provider")
    assert debian.shell(f"stat --format '%U %a' {STATE_DIR}") == "root 700\n"
    assert not debian.path(CONFIG).exists()
    assert list(debian.path("/etc/systemd").rglob(UNIT)) == [], "the GRIS is not enabled"
    verdict = subprocess.run(
        ["systemd-analyze", "verify", "--man=no", f"--root={debian.folder}", UNIT], capture_output=True, text=True
    )
    assert (verdict.returncode, verdict.stdout + verdict.stderr) == (0, "")


def test_the_life_of_the_deb(packages, debian, cluster):
    need("systemd-analyze")
    install_deb(debian, packages.deb)
    check_what_the_deb_brings(debian)

    recorded = cluster("openpbs-a")
    add_scheduler(debian, recorded)
    url = start_bdii(debian)
    debian.shell(f"glue-provider init -o {CONFIG}; echo 'information_service: {{url: \"{url}\"}}' >> {CONFIG}")
    assert list(debian.path(PROVIDER_DIR).iterdir()) == []
    debian.shell("glue-provider install")
    site = Entries.parse(debian.shell("glue-provider ldif"))
    assert site.ces
    wait_for(lambda: site.content().keys() <= served_entries(url).content().keys(), "the whole site in BDII")
    assert served_entries(url).ces.keys() == site.ces.keys()
    checks = json.loads(debian.shell("glue-provider doctor --format json"))["checks"]
    passed = {check["check"] for check in checks if check["status"] == "ok"}
    assert passed >= {"wrapper", "state-dir", "url", "bdii-update"}, checks

    kept = f"cat {CONFIG} {PROVIDER_DIR}/*; stat --format '%n %U %a' {STATE_DIR} {STATE_DIR}/*"
    before = debian.shell(kept)
    assert f"{STATE_DIR} openldap 700" in before
    install_deb(debian, packages.next_deb)
    assert debian.shell("dpkg-query --show glue-provider") == f"glue-provider\t{__version__}-2\n"
    assert debian.shell(kept) == before
    debian.shell("glue-provider doctor")

    debian.shell(f"{APT} remove glue-provider")
    assert list(debian.path(PROVIDER_DIR).iterdir()) == []
    assert list(debian.path("/usr/lib/python3/dist-packages").glob("glue_provider*")) == []
    wait_for(lambda: not served_entries(url).ces, "BDII to drop the site")
    assert list(debian.path(STATE_DIR).iterdir())

    debian.shell(f"{APT} purge glue-provider")
    assert not debian.path(STATE_DIR).exists()
    assert [path.name for path in debian.path(CONFIG).parent.iterdir()] == ["config.yaml"]


@pytest.fixture(scope="module")
def unpacked(packages, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    checked("dpkg-deb", "--extract", packages.deb, folder)
    return folder


def test_every_command_has_a_manual_page(unpacked):
    need("man")
    pages = unpacked / "usr/share/man/man1"
    assert "glue-provider-doctor(1)" in checked("man", "--local-file", pages / "glue-provider.1.gz")
    for name in COMMANDS:
        shown = subprocess.run(
            ["man", "--warnings", "--local-file", pages / f"glue-provider-{name}.1.gz"], capture_output=True, text=True
        )
        assert shown.stderr == ""
        assert f"glue-provider {name}" in shown.stdout.partition("\nEXAMPLES\n")[2]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("doc", "doctor"), ("install --rem", "--remove"), ("report --format ht", "html"), ("ldif -c setu", "setup.cfg")],
)
def test_bash_completes(unpacked, typed, offered):
    script = f"""
        . {unpacked}/usr/share/bash-completion/completions/glue-provider
        COMP_WORDS=(glue-provider {typed}) COMP_CWORD={len(typed.split())}
        $(complete -p glue-provider | sed 's/.*-F //')
        echo "${{COMPREPLY[@]}}"
    """
    assert checked("bash", "-c", script, cwd=ROOT).split() == [offered]


def test_zsh_finds_a_valid_completion(unpacked):
    need("zsh")
    folder = unpacked / "usr/share/zsh/vendor-completions"
    script = (
        f"fpath=({folder} $fpath); autoload compinit; compinit -u -D; autoload +X $_comps[glue-provider]; functions"
    )
    assert "--remove[" in checked("zsh", "-fc", f"{script} _glue-provider")


def rpm_query(packages, *options):
    return checked("rpm", "--query", "--package", packages.rpm, *options)


def test_the_rpm_has_the_files_of_the_deb(packages, unpacked):
    places_on_el9 = {
        "/usr/lib/python3/dist-packages/": "/usr/lib/python3.9/site-packages/",
        "/lib/systemd/": "/usr/lib/systemd/",
        "/zsh/vendor-completions/": "/zsh/site-functions/",
    }
    added_by_debhelper = ("changelog.gz", "changelog.Debian.gz")
    files = (path for path in unpacked.rglob("*") if path.is_file() and path.name not in added_by_debhelper)
    listing = "\n".join(f"/{path.relative_to(unpacked)}" for path in files)
    for on_debian, on_el9 in places_on_el9.items():
        listing = listing.replace(on_debian, on_el9)
    assert "/usr/share/glue-provider/Glue-LoadMin.schema" in listing
    assert set(listing.splitlines()) - set(rpm_query(packages, "--list").splitlines()) == set()


def test_the_rpm_leaves_the_configuration_and_the_state_alone(packages):
    lines = rpm_query(packages, "--queryformat", "[%{FILENAMES} %{FILEFLAGS:fflags}\n]").splitlines()
    assert [line for line in lines if line.startswith(("/etc/glue-provider/", "/var"))] == [
        f"{CONFIG}.example cn",  # config, noreplace
        f"{STATE_DIR} g",  # ghost
    ]


def test_the_rpm_requires_every_library(packages):
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    libraries = re.findall(r"(\S+)>=([\d.]+)", setup["options"]["install_requires"])  # PyYAML>=5.4
    required = [line for line in rpm_query(packages, "--requires").splitlines() if line.startswith("python3-")]
    assert sorted(required) == sorted(f"python3-{name.lower()} >= {version}" for name, version in libraries)


@pytest.mark.parametrize("scriptlet", ["POSTIN", "PREUN", "POSTUN"])
def test_the_scripts_of_the_rpm_are_valid(packages, scriptlet):
    script = rpm_query(packages, "--queryformat", f"%{{{scriptlet}}}")
    assert "glue-provider" in script
    assert "%" not in script, "a macro was not defined"
    checked("sh", "-n", input=script)


def test_both_packages_say_that_there_is_no_licence(packages):
    assert "No licence has been chosen" in rpm_query(packages, "--queryformat", "%{LICENSE}")
    assert "No licence has been chosen" in checked("dpkg-deb", "--field", packages.deb, "Description")

"""A real slapd with Debian's unchanged GLUE schema, through python-ldap's slapdtest."""

import logging
import os
import subprocess
import tempfile
from pathlib import Path

import ldap
import slapdtest

from tests.support.command import ROOT, Entries, Record
from tests.support.services import free_port, missing, need

DEBIAN_SCHEMA = [
    Path("/etc/ldap/schema", f"{name}.schema")
    for name in ("core", "cosine", "Glue-CORE", "Glue-MDS", "Glue-CE", "Glue-CESEBind", "Glue-SE", "GLUE20")
]
ADMIN, PASSWORD = "cn=admin,o=grid", "correct horse"
BASES = ROOT / "ldif" / "base.ldif"


class Slapd(slapdtest.SlapdObject):
    """`settings` are further global lines of slapd.conf; `access` stands in for each database's rules."""

    TMPDIR = tempfile.gettempdir()

    def __init__(self, settings="", access="", schemas=(), bases=True):
        need("slapd", "ldapadd")
        if not DEBIAN_SCHEMA[-1].exists():
            missing("glue-schema")
        super().__init__()
        self._log.setLevel(logging.CRITICAL)
        self._options = (settings, access, schemas, bases)
        self.url = f"ldap://127.0.0.1:{self._port}"
        self.ldaps_url = f"ldaps://localhost:{free_port()}"
        self.ldap_uri = f"{self.url} {self.ldaps_url}" if "TLSCertificateFile" in settings else self.url

    def _avail_tcp_port(self):
        return free_port()

    def _write_config(self):
        settings, access, schemas, _ = self._options
        lines = [f"include {path}" for path in (*DEBIAN_SCHEMA, *schemas)]
        lines += ["modulepath /usr/lib/ldap", "moduleload back_mdb", "sizelimit unlimited", settings]
        peer = f"gidNumber={os.getegid()}\\\\+uidNumber={os.geteuid()},cn=peercred,cn=external,cn=auth"
        lines.append(f'authz-regexp "{peer}" "{ADMIN}"')
        for suffix in ("o=grid", "o=glue"):
            folder = Path(self.testrundir, suffix)
            folder.mkdir()
            lines += ["database mdb", f"suffix {suffix}", f"directory {folder}", "maxsize 1073741824", "dbnosync"]
            lines += [f"rootdn {ADMIN}", f'rootpw "{PASSWORD}"' if suffix == "o=grid" else "", access]
        source = Path(self.testrundir, "slapd.conf")
        source.write_text("\n".join(lines) + "\n")
        subprocess.run(["slaptest", "-f", source, "-F", self._slapd_conf, "-n0"], check=True, capture_output=True)

    def __enter__(self):
        self.start()
        self.admin = ldap.initialize(self.url)
        self.admin.simple_bind_s(ADMIN, PASSWORD)
        if self._options[-1]:
            self.ldapadd(BASES.read_text())
        return self

    def reset(self):
        """Back to the base entries alone."""
        for entry in sorted(self.entries(), key=lambda each: -len(each.dn)):
            self.admin.delete_s(entry.dn)
        self.ldapadd(BASES.read_text())

    def refusal(self, dn, attributes):
        """Add an entry; None if slapd took it."""
        try:
            self.admin.add_s(dn, attributes)
        except ldap.LDAPError as error:
            return error
        return None

    def search(self, base, query="(objectClass=*)", scope=ldap.SCOPE_SUBTREE):
        return search(self.url, base, query, scope)

    def entries(self):
        return served_entries(self.url)


def served_entries(url):
    """The trees of both GLUE versions."""
    return Entries([*search(url, "o=grid"), *search(url, "o=glue")])


def search(url, base, query="(objectClass=*)", scope=ldap.SCOPE_SUBTREE):
    """Anonymously. Nothing if the server or the base is not there."""
    connection = ldap.initialize(url)
    try:
        return Entries(Record(*each) for each in connection.search_s(base, scope, query))
    except (ldap.NO_SUCH_OBJECT, ldap.SERVER_DOWN):
        return Entries()
    finally:
        connection.unbind_s()

import argparse
import ssl
from collections import Counter
from typing import Optional

from glue_provider.app import publishing
from glue_provider.app.collector import Collector
from glue_provider.app.provider import provide
from glue_provider.cli import options
from glue_provider.cli.console import conclude, write
from glue_provider.cli.values import ldap_url, seconds
from glue_provider.common.errors import UsageError
from glue_provider.directory.changes import apply_all
from glue_provider.directory.client import Budget, Directory, Login
from glue_provider.ldif.reader import MAX_BYTES
from glue_provider.ldif.writer import format_change
from glue_provider.state.footprints import FootprintFiles

EXAMPLES = """
  glue-provider publish ldap://localhost:2170 --dry-run
  glue-provider publish ldaps://ldap.example.org --bind-dn cn=ce,o=grid --password-file /etc/glue-provider/password
  glue-provider publish ldapi://%2Frun%2Fslapd%2Fldapi/mds-vo-name=resource,o=grid"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source(parser)
    add = parser.add_argument
    add("url", metavar="URL", type=ldap_url, help="the LDAP server to write to; the base DN is optional")
    add("--bind-dn", metavar="DN", help="log in with this DN (default: anonymous, or your Unix user for ldapi://)")
    add("--password-file", metavar="FILE", help="read the password from the first line of this file")
    add("--starttls", action="store_true", help="encrypt an ldap:// connection")
    add("--ca-file", metavar="FILE", help="trust the certificates in this file, instead of the system's")
    add("--allow-cleartext", action="store_true", help="allow the password to go to another machine unencrypted")
    add("--timeout", metavar="SECONDS", type=seconds, default=600, help="the time limit for the server (default: 600)")
    add("--dry-run", action="store_true", help="print the changes as LDIF, but do not make them")


def run(arguments: argparse.Namespace) -> int:
    login = _login(arguments)
    login.check(arguments.url)
    return options.publish(arguments, lambda collector: _publish(collector, arguments, login), arguments.dry_run)


def _publish(collector: Collector, arguments: argparse.Namespace, login: Login) -> int:
    if arguments.url.base:
        collector = collector.configured(publishing.under_base(collector.config, arguments.url.base))
    footprints = FootprintFiles(collector.store, arguments.url)
    earlier = footprints.load()
    publication = provide(collector)
    if not publication.entries:
        return conclude(publication.notices, publication.outage)
    with Directory(arguments.url, Budget(arguments.timeout, MAX_BYTES), login) as directory:
        changes, notices = publishing.plan(directory, publication.entries, publication.config, earlier)
        if arguments.dry_run:
            write("".join(map(format_change, changes)))
        else:
            apply_all(directory, changes)
            footprints.save(publication.config)
            done = Counter(change.action for change in changes)
            write(f"{done['add']:,} added, {done['modify']:,} modified, {done['delete']:,} deleted\n")
    return conclude([*publication.notices, *notices], publication.outage)


def _login(arguments: argparse.Namespace) -> Login:
    if bool(arguments.bind_dn) != bool(arguments.password_file):
        raise UsageError("give both --bind-dn and --password-file, or neither")
    if arguments.ca_file:
        try:
            ssl.create_default_context(cafile=arguments.ca_file)
        except OSError as error:
            raise UsageError(f"cannot read certificates from {arguments.ca_file}: {error.strerror}") from error
    password = _password(arguments.password_file)
    return Login(arguments.bind_dn, password, arguments.starttls, arguments.ca_file, arguments.allow_cleartext)


def _password(path: Optional[str]) -> bytes:
    if path is None:
        return b""
    try:
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            password = file.readline(4096).removesuffix("\n")
    except OSError as error:
        raise UsageError(f"cannot read the password from {path}: {error.strerror}") from error
    if not password:
        raise UsageError(f"{path} has no password on its first line")
    return password.encode(errors="surrogateescape")

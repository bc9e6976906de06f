"""One connection to an LDAP server."""

import contextlib
import ipaddress
import re
import socket
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Optional

import ldap3
from ldap3.core.exceptions import LDAPException
from ldap3.utils.conv import escape_bytes

from glue_provider.common.errors import DirectoryError, UsageError
from glue_provider.directory import transport
from glue_provider.directory.budget import Budget, Meter
from glue_provider.ldif.entry import Change, Entry
from glue_provider.ldif.url import LdapUrl

__all__ = ["Budget", "Directory", "Login", "Refused", "filter_value"]

_PAGED_RESULTS = "1.2.840.113556.1.4.319"
_PAGE_SIZE = 500
_SUCCESS, _SIZE_LIMIT, _ADMIN_LIMIT, _NO_SUCH_OBJECT = 0, 4, 11, 32
_EVERYTHING = "(objectClass=*)"
_USUAL_SUFFIXES = ("o=grid", "o=glue")
_BDII_OWN_SUFFIXES = ("o=infosys", "o=shadow")
# In ldap3's `socket connection error while opening: [Errno 111] Connection refused`
_SYSTEM_ERROR = re.compile(r"\[Errno -?\d+\] (?P<text>[^'\"]+)")
# Between the words of `sizeLimitExceeded`
_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")


class Refused(DirectoryError):
    """The server answered, and said no."""


@dataclass(frozen=True)
class Login:
    """Without a DN: anonymous, or over ldapi as our Unix user."""

    bind_dn: Optional[str] = None
    password: bytes = field(default=b"", repr=False)
    starttls: bool = False
    ca_file: Optional[str] = None
    allow_cleartext: bool = False

    def check(self, url: LdapUrl) -> None:
        if self.starttls and url.scheme != "ldap":
            raise UsageError("--starttls works only with an ldap:// URL")
        if self.ca_file and not (self.starttls or url.scheme == "ldaps"):
            raise UsageError("--ca-file needs an ldaps:// URL, or --starttls")
        is_exposed = self.password and url.scheme == "ldap" and not (self.starttls or self.allow_cleartext)
        if is_exposed and not _is_loopback(url.host):
            raise UsageError(
                f"the password would be sent to {url.host} without encryption; "
                "use ldaps:// or --starttls, or add --allow-cleartext to accept that"
            )


def filter_value(text: str) -> str:
    """Whatever `text` holds, it stays a value."""
    escaped: str = escape_bytes(text.encode(errors="replace"))
    return escaped


class Directory:
    def __init__(self, url: LdapUrl, budget: Budget, login: Optional[Login] = None) -> None:
        self.url = url
        self._login = login or Login()
        self._login.check(url)
        self._meter = Meter(budget)
        self._connection: Any = None

    def __enter__(self) -> "Directory":
        try:
            with self._failing_as("cannot connect"):
                self._connect()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if self._connection:
            transport.close(self._connection)

    def search(self, base: str, query: str = _EVERYTHING, attributes: Sequence[str] = ("*",)) -> Iterator[Entry]:
        """All entries from `base` down that match, or DirectoryError."""
        cookie, page_size = None, _PAGE_SIZE
        while True:
            result = self._search(base, query, ldap3.SUBTREE, attributes, paged_size=page_size, paged_cookie=cookie)
            if result["result"] == _ADMIN_LIMIT and not cookie and page_size > 1:
                page_size //= 4  # a server can refuse pages of our size
                continue
            if result["result"] != _SUCCESS:
                remedy = "; raise the server's sizelimit" if result["result"] == _SIZE_LIMIT else ""
                raise Refused(f"{self.url.server}: the search under {base} failed: {_reason(result)}{remedy}")
            yield from self._found_entries()
            cookie = result.get("controls", {}).get(_PAGED_RESULTS, {}).get("value", {}).get("cookie")
            if not cookie:
                return

    def search_all(self, bases: Sequence[str], query: str, attributes: Sequence[str]) -> Iterator[Entry]:
        for base in bases:
            yield from self.search(base, query, attributes)

    def read(self, dn: str, attributes: Sequence[str] = ("objectClass",)) -> Optional[Entry]:
        result = self._search(dn, _EVERYTHING, ldap3.BASE, attributes)
        if result["result"] not in (_SUCCESS, _NO_SUCH_OBJECT):
            raise Refused(f"{self.url.server}: cannot read {dn or 'the root entry'}: {_reason(result)}")
        return next(self._found_entries(), None)

    def suffixes(self) -> list[str]:
        root = self.read("", ["namingContexts"])
        return root.all("namingContexts") if root else []

    def glue_bases(self) -> list[str]:
        """The trees to search when a URL names none. BDII's own statistics, copies and aliases are left out."""
        suffixes = [",".join(part.strip() for part in each.split(",")) for each in self.suffixes() or _USUAL_SUFFIXES]
        bases = []
        for suffix in suffixes:
            is_below_another = any(suffix.lower().endswith(f",{other.lower()}") for other in suffixes)
            if suffix.lower() not in _BDII_OWN_SUFFIXES and not is_below_another and self.read(suffix):
                bases.append(suffix)
        return bases

    def apply(self, change: Change) -> None:
        connection = self._connection
        with self._failing_as(f"cannot {change.action} {change.dn}"):
            if change.action == "add":
                connection.add(change.dn, attributes=change.attributes)
            elif change.action == "modify":
                steps = {name: [(ldap3.MODIFY_REPLACE, values)] for name, values in change.attributes.items()}
                connection.modify(change.dn, steps)
            else:
                connection.delete(change.dn)
        if connection.result["result"] != _SUCCESS:
            raise Refused(f"{self.url.server} refused to {change.action} {change.dn}: {_reason(connection.result)}")

    def _connect(self) -> None:
        url, login = self.url, self._login
        server = ldap3.Server(
            url.server if url.scheme == "ldapi" else url.host,
            port=url.port,
            use_ssl=url.scheme == "ldaps",
            tls=transport.VerifiedTls(url.host, login.ca_file, self._meter),
            get_info=ldap3.NONE,
            connect_timeout=self._meter.seconds_left(),
        )
        credentials: dict[str, Any] = {"user": login.bind_dn, "password": login.password} if login.bind_dn else {}
        if url.scheme == "ldapi" and not credentials:
            credentials = {"authentication": ldap3.SASL, "sasl_mechanism": ldap3.EXTERNAL, "sasl_credentials": ""}
        self._connection = ldap3.Connection(
            server,
            **credentials,
            check_names=False,
            auto_referrals=False,
            auto_range=False,
            auto_escape=False,
            return_empty_attributes=False,
        )
        connection = self._connection
        transport.decode_entries_once(connection)
        transport.open_metered(connection, self._meter)
        if login.starttls and not connection.start_tls(read_server_info=False):
            raise Refused(f"{url.server} refused StartTLS")
        if credentials and not connection.bind(read_server_info=False):
            who = login.bind_dn or "this Unix user"
            raise Refused(f"{url.server} refused the login of {who}: {_reason(connection.result)}")

    def _search(self, base: str, query: str, scope: str, attributes: Sequence[str], **paging: Any) -> dict[str, Any]:
        with self._failing_as(f"the search under {base or 'the root'} failed"):
            self._connection.search(base, query, scope, ldap3.DEREF_NEVER, list(attributes), **paging)
            result: dict[str, Any] = self._connection.result
            return result

    def _found_entries(self) -> Iterator[Entry]:
        """Of the last search."""
        return (found["entry"] for found in self._connection.response or () if "entry" in found)

    @contextlib.contextmanager
    def _failing_as(self, what: str) -> Iterator[None]:
        try:
            yield
        except DirectoryError:
            raise
        except Exception as error:  # on bytes that are not LDAP, ldap3's decoder raises whatever it runs into
            raise DirectoryError(f"{self.url.server}: {what}: {self._meter.failure or _cause(error)}") from error


def _cause(error: Exception) -> str:
    system_error = _SYSTEM_ERROR.search(str(error))
    if system_error:
        return system_error["text"][:200]
    if "timed out" in str(error):
        return "timed out"
    if isinstance(error, (LDAPException, OSError)):
        return str(error)[:200]
    return "the answer is not LDAP"


def _reason(result: dict[str, Any]) -> str:
    words = _WORD_BOUNDARY.sub(" ", result["description"]).lower()
    return f"{words} ({result['message'][:200]})" if result["message"] else words


def _is_loopback(host: str) -> bool:
    try:
        return all(ipaddress.ip_address(found[4][0]).is_loopback for found in socket.getaddrinfo(host, None))
    except (OSError, ValueError):
        return False

"""All our use of what ldap3 does not document. Check this module when ldap3 or pyasn1 has a new release."""

import ssl
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Optional

import ldap3
from ldap3.protocol import rfc4511
from pyasn1.codec.ber.encoder import encode
from pyasn1.type import univ

from glue_provider.directory.budget import Meter, MeteredSocket
from glue_provider.ldif.entry import Entry

_RECEIVE_BYTES = 1 << 16
_ATTRIBUTE = rfc4511.Attribute()


class VerifiedTls(ldap3.Tls):
    """By default ldap3 does not verify certificates."""

    def __init__(self, host: str, ca_file: Optional[str], meter: Meter) -> None:
        super().__init__()
        self._host = host
        self._ca_file = ca_file
        self._meter = meter

    def wrap_socket(self, connection: Any, do_handshake: bool = False) -> None:
        plain = connection.socket
        if isinstance(plain, MeteredSocket):  # StartTLS
            plain = plain.plain
        plain.settimeout(self._meter.seconds_left())
        context = ssl.create_default_context(cafile=self._ca_file)
        try:
            secured = context.wrap_socket(plain, server_hostname=self._host)
        except ssl.SSLCertVerificationError as error:
            raise self._meter.fail(f"its certificate is not trusted: {error.verify_message}") from error
        except OSError as error:
            raise self._meter.fail(f"the TLS handshake failed: {error}") from error
        connection.socket = MeteredSocket(secured, self._meter)


def open_metered(connection: Any, meter: Meter) -> None:
    connection.open(read_server_info=False)
    connection.strategy.socket_size = _RECEIVE_BYTES
    if not isinstance(connection.socket, MeteredSocket):  # under ldaps, VerifiedTls has done it
        connection.socket = MeteredSocket(connection.socket, meter)


def close(connection: Any) -> None:
    """Without `unbind`, which would write to a server that may have stopped reading."""
    if connection.socket:
        connection.socket.close()


def found_entries(connection: Any) -> list[Entry]:
    """Of the last search, exactly as the server sent them."""
    entries = []
    for found in connection.response or ():
        if found["type"] == "searchResEntry":
            raw = found["raw_attributes"]
            attributes = {name.lower(): list(map(_text, values or ())) for name, values in raw.items()}
            entries.append(Entry(_text(found["raw_dn"]), attributes))
    return entries


def add(connection: Any, dn: str, attributes: dict[str, list[str]]) -> None:
    """ldap3's own `add` spends most of its time on encoding attributes, most of which thousands of entries share."""
    listing = univ.SequenceOf()
    listing.append(univ.Any(b"".join(_attribute(name, tuple(values)) for name, values in attributes.items())))
    request = rfc4511.AddRequest()
    request["entry"] = dn.encode()
    request.setComponentByName("attributes", _Encoded(encode(listing)), matchTags=False, matchConstraints=False)
    connection.post_send_single_response(connection.send("addRequest", request))


class _Encoded(univ.Any):
    def __iter__(self) -> Iterator[Any]:
        """ldap3 goes through a request's attributes only to keep a copy, which we do not need."""
        return iter(())


@lru_cache(maxsize=1024)
def _attribute(name: str, values: tuple[str, ...]) -> bytes:
    encoded: bytes = encode({"type": name, "vals": [value.encode() for value in values]}, asn1Spec=_ATTRIBUTE)
    return encoded


def _text(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")

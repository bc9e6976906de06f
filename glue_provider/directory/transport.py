"""What ldap3 has no settings for: a connection's TLS, its limits on time and size, and how entries are decoded."""

import ssl
from typing import Any, Optional

import ldap3

from glue_provider.directory.budget import Meter, MeteredSocket
from glue_provider.ldif.entry import Entry

_SEARCH_RESULT_ENTRY = 4  # the operation's number in RFC 4511

# ldap3 copies all that it has of a message after each read, so its 4 kB at a time make a long one very slow.
ldap3.set_config_parameter("SOCKET_SIZE", 1 << 16)


class VerifiedTls(ldap3.Tls):
    """ldap3's own handshake has no time limit, and by default it does not verify certificates."""

    def __init__(self, host: str, ca_file: Optional[str], meter: Meter) -> None:
        super().__init__()
        self._host = host
        self._ca_file = ca_file
        self._meter = meter

    def wrap_socket(self, connection: Any, do_handshake: bool = False) -> None:
        plain = connection.socket
        if isinstance(plain, MeteredSocket):  # StartTLS
            plain = plain.plain
        with self._meter.clock.working():  # this reads all of the system's certificates
            context = ssl.create_default_context(cafile=self._ca_file)
        plain.settimeout(self._meter.seconds_left())
        try:
            secured = context.wrap_socket(plain, server_hostname=self._host)
        except ssl.SSLCertVerificationError as error:
            raise self._meter.fail(f"its certificate is not trusted: {error.verify_message}") from error
        except OSError as error:
            raise self._meter.fail(f"the TLS handshake failed: {error}") from error
        connection.socket = MeteredSocket(secured, self._meter)


def open_metered(connection: Any, meter: Meter) -> None:
    with meter.clock.waiting():
        connection.open(read_server_info=False)
    if not isinstance(connection.socket, MeteredSocket):  # under ldaps, VerifiedTls has done it
        connection.socket = MeteredSocket(connection.socket, meter)


def decode_entries_once(connection: Any) -> None:
    """Each entry of a response becomes {"type": ..., "entry": Entry}, exactly as the server sent it.

    ldap3 would make two dictionaries of it, as bytes and as text, which takes longer than all else in a search.
    """
    decode_other = connection.strategy.decode_response_fast

    def decode(message: dict[str, Any]) -> Any:
        if message["protocolOp"] != _SEARCH_RESULT_ENTRY:
            return decode_other(message)
        dn, attributes = _contents(message["payload"])
        pairs = map(_contents, _contents(attributes))
        decoded = {_text(name).lower(): list(map(_text, _contents(values))) for name, values in pairs}
        return {"type": "searchResEntry", "entry": Entry(_text(dn), decoded)}

    connection.strategy.decode_response_fast = decode


def _contents(elements: list[Any]) -> list[Any]:
    return [content for _class, _is_constructed, _tag, content in elements]


def _text(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")


def close(connection: Any) -> None:
    """Without `unbind`, which would write to a server that may have stopped reading."""
    if connection.socket:
        connection.socket.close()

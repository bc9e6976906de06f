"""The socket under an ldap3 connection: its TLS, and its limits on time and size, for which ldap3 has no settings."""

import ssl
from typing import Any, Optional

import ldap3

from glue_provider.directory.budget import Meter, MeteredSocket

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
    if not isinstance(connection.socket, MeteredSocket):  # under ldaps, VerifiedTls has done it
        connection.socket = MeteredSocket(connection.socket, meter)


def close(connection: Any) -> None:
    """Without `unbind`, which would write to a server that may have stopped reading."""
    if connection.socket:
        connection.socket.close()

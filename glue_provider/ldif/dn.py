"""Distinguished names, read as OpenLDAP reads them.

ldap3's parser refuses forms that slapd takes and real files hold, such as spaces after commas.
"""

import re

Rdn = tuple[tuple[str, str], ...]  # (attribute, value) pairs; more than one when joined by `+`

MAX_RDN_BYTES = 245  # slapd's database refuses a longer `name=value`

_SPECIAL = re.compile(r'[\\,=+;"<>]|^[ #]| $')
_PAIR = re.compile(
    r"""[ ]* ([A-Za-z][A-Za-z0-9-]*|\d+(?:\.\d+)+) [ ]*=[ ]*(?![ ])
        (?: "((?:[^"\\]|\\.)*)" [ ]*
          | ( [^\\,+;"<>\0]* (?: \\(?:[\\,=+;"<>\#\ ]|[0-9A-Fa-f]{2}) [^\\,+;"<>\0]* )* ) )
        ([,;+]|\Z)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_ESCAPE = re.compile(rb"\\(?:([0-9A-Fa-f]{2})|(.))", re.DOTALL)


def child_dn(attribute: str, value: str, parent: str) -> str:
    escaped = _SPECIAL.sub(r"\\\g<0>", value) if _SPECIAL.search(value) else value
    return f"{attribute}={escaped},{parent}"


def rdn_bytes(value: str) -> int:
    """As slapd stores it, with three bytes for an escaped character."""
    encoded = value.encode(errors="replace")
    return 3 * len(encoded) - 2 * len(encoded.translate(None, b'\\,=+;"<>'))


def split_dn(dn: str) -> tuple[Rdn, str]:
    """The first RDN, unescaped, and the parent's DN as written. Raises ValueError."""
    pairs, position = [], 0
    while True:
        match = _PAIR.match(dn, position)
        if not match:
            raise ValueError('not a DN: expected name=value, with a backslash before , + ; " < > in a value')
        attribute, quoted, bare, separator = match.groups()
        value = _unescape(_trim(bare) if quoted is None else quoted)
        position = match.end()
        if not value or (bare or "").startswith("#") or (separator and not dn[position:].strip()):
            raise ValueError("not a DN: it has an empty part, or a value that starts with #")
        pairs.append((attribute, value))
        if separator != "+":
            return tuple(pairs), dn[position:].lstrip(" ")


def parse_dn(dn: str) -> list[Rdn]:
    rdns = []
    while dn:
        rdn, dn = split_dn(dn)
        rdns.append(rdn)
    return rdns


def ancestor_values(dn: str) -> dict[str, str]:
    """The values in the DNs above `dn`, by attribute in lower case. Nothing for a malformed DN."""
    try:
        return {name.lower(): value for rdn in reversed(parse_dn(dn)[1:]) for name, value in rdn}
    except ValueError:
        return {}


def _trim(value: str) -> str:
    """Drop trailing spaces, unless escaped."""
    trimmed = value.rstrip(" ")
    backslashes = len(trimmed) - len(trimmed.rstrip("\\"))
    return trimmed + " " if backslashes % 2 else trimmed


def _unescape(value: str) -> str:
    if "\\" not in value:
        return value
    raw = _ESCAPE.sub(lambda match: match[2] or bytes.fromhex(match[1].decode()), value.encode())
    return raw.decode()

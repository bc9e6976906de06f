"""Turning values into text that BDII and an LDAP server accept."""

import hashlib
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import lru_cache
from typing import Optional, TypeVar, Union
from urllib.parse import quote

from glue_provider.ldif.dn import rdn_bytes
from glue_provider.site.view import QueueView

# For required values that are unknown: the numbers that GLUE 1.3 readers recognise, and the placeholders of GLUE 2.
UNKNOWN_WAITING_JOBS = 444444
UNKNOWN_RESPONSE_TIME = 2146660842
UNDEFINED_TEXT = "UNDEFINEDVALUE"
UNDEFINED_NUMBER = 999_999_999_999_999_999
UNDEFINED_BOOLEAN = "UNDEFINED"
LARGEST_INTEGER = 2**31 - 1
PROVIDER_MARK = "InfoProviderName=glue-provider"  # tells our entries from those of another provider on the same host
GATEWAY_MARK = "GatewayHost="  # a service with several gateways lists them, so that `publish` can remove one later

Value = Union[None, bool, int, float, str, Iterable[str]]
Attributes = dict[str, Value]
Fields = dict[str, Optional[int]]  # for a free-form attribute, as in FreeGPUs=4
Rendered = dict[str, list[str]]
Key = TypeVar("Key", bound=Hashable)

_COLON_AFTER_DN = re.compile(r"(?<=dn):", re.IGNORECASE)  # fqdn: x
# Spaces and all that is not printable ASCII, what is special in an LDAP filter, and the colon of `dn:`
_NOT_FOR_IDS = re.compile(r"[^!-~]|[\\()*]|(?<=[Dd][Nn]):")
_LONGEST_TOKEN = 100  # leaves room in an RDN for the host and the rest of an ID
_SIGNS = {"®": "(R)", "™": "(TM)", "©": "(C)", "ß": "ss", "ø": "o", "Ø": "O", "æ": "ae", "ł": "l", "Ł": "L"}


def means_no_limit(number: int) -> bool:
    """The numbers that providers publish for a limit that does not exist."""
    return number in (-1, 2**31 - 1, 2**32 - 1, 2**63 - 1, 2**64 - 1) or (number >= 99999 and set(str(number)) == {"9"})


def means_unknown(number: int) -> bool:
    return number == UNKNOWN_RESPONSE_TIME or (number >= 444444 and set(str(number)) == {"4"})


def plain_text(text: str) -> str:
    """One line that BDII leaves complete: it takes `dn:` anywhere for the start of an entry."""
    text = unicodedata.normalize("NFC", text)
    if not text.isprintable():
        text = "".join(char if char.isprintable() else " " for char in text)
    return _COLON_AFTER_DN.sub("_", " ".join(text.split()))


def ascii_text(text: str) -> str:
    """GLUE 1.3 strings are ASCII. One other character makes a server refuse the entry, and all entries below it."""
    if not text.isascii():
        letters = _without_accents(text)
        text = "".join(char if char.isascii() else quote(char, errors="surrogatepass") for char in letters)
    return plain_text(text)


def has_ascii_spelling(text: str) -> bool:
    return _without_accents(text).isascii()


def _without_accents(text: str) -> str:
    letters = unicodedata.normalize("NFKD", "".join(_SIGNS.get(char, char) for char in text))
    return "".join(char for char in letters if not unicodedata.combining(char))


def unique_tokens(labels: Mapping[Key, str]) -> dict[Key, str]:
    """A part of an ID for each key: its label, with a digest of the key if it had to change or would clash.

    GLUE 1.3 ignores case. Of labels that differ only so, the one in lower case stays as it is.
    """
    exact = Counter(labels.values())
    folded = Counter(label.lower() for label in labels.values())
    tokens = {}
    for key, label in labels.items():
        clashes = exact[label] > 1 or (folded[label.lower()] > 1 and label != label.lower())
        if clashes or not label or rdn_bytes(label) > _LONGEST_TOKEN or _NOT_FOR_IDS.search(label):
            digest = hashlib.sha256(ascii(key).encode()).hexdigest()[:8]
            readable = plain_text(_without_accents(label).encode("ascii", errors="replace").decode())
            label = f"{_NOT_FOR_IDS.sub('_', readable.replace('?', '_'))[:30]}_{digest}"
        tokens[key] = label
    return tokens


def name_tokens(names: Iterable[str]) -> dict[str, str]:
    return unique_tokens({name: name for name in names})


class Id(str):
    """Text made of tokens, which goes out the same in DNs, IDs and keys."""

    __slots__ = ()

    def __new__(cls, text: str) -> "Id":
        # A host or token that ends in `dn` can meet a colon of ours. BDII looks for lower case only.
        return super().__new__(cls, text.replace("dn:", "DN:"))


def prefixed(prefix: str, **attributes: Value) -> Attributes:
    return {sys.intern(prefix + name): value for name, value in attributes.items()}


def queue_gpu_info(queue: QueueView) -> Fields:
    """Neither GLUE version has attributes for GPUs, so these go into its free-form attribute."""
    return {"FreeGPUs": queue.free_gpus, "MaxGPUsPerJob": queue.job_gpus}


def field_values(fields: Fields) -> list[str]:
    return [f"{name}={number}" for name, number in fields.items() if number is not None]


def render(attributes: Attributes, clean: Callable[[str], str]) -> Rendered:
    """Attributes that are None or empty are left out. Entries share the lists of values, so nobody may change one."""
    rendered = {}
    for name, value in attributes.items():
        if value is None:
            continue
        if type(value) is int:  # most values are, and this is faster than the general case
            rendered[name] = _number(value)
            continue
        values = _single(value, clean) if isinstance(value, (int, float, str)) else _several(value, clean)
        if values:
            rendered[name] = values
    return rendered


@lru_cache(maxsize=4096)
def _number(value: int) -> list[str]:
    return [str(value)]


@lru_cache(maxsize=4096, typed=True)  # without `typed`, True would be the same as 1, and an Id the same as other text
def _single(value: Union[float, str], clean: Callable[[str], str]) -> list[str]:
    if isinstance(value, bool):
        return ["TRUE" if value else "FALSE"]
    text = str(value) if isinstance(value, (Id, int, float)) else clean(value)
    return [text] if text else []


def _several(values: Iterable[str], clean: Callable[[str], str]) -> list[str]:
    """Without repeats. In GLUE 1.3, values that differ only in case are repeats."""
    texts = (text for value in values for text in _single(value, clean))
    return list({text.lower() if clean is ascii_text else text: text for text in texts}.values())

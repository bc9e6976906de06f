"""Values as a directory, and BDII on the way there, will take them."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import lru_cache
from typing import TypeVar, Union

from glue_provider.ldif.dn import rdn_bytes
from glue_provider.ldif.entry import Entry

# What GLUE 1.3 readers know to avoid, and what GLUE 2 prescribes where a value is demanded.
UNKNOWN_WAITING_JOBS = 444444
UNKNOWN_RESPONSE_TIME = 2146660842
UNDEFINED_TEXT = "UNDEFINEDVALUE"
UNDEFINED_NUMBER = 999_999_999_999_999_999
UNDEFINED_BOOLEAN = "UNDEFINED"
LARGEST_INTEGER = 2**31 - 1
PROVIDER_MARK = "InfoProviderName=glue-provider"  # tells our entries from those of another provider on the same host

Value = Union[None, bool, int, float, str, Iterable[str]]
Key = TypeVar("Key", bound=Hashable)

_NOT_FOR_IDS = re.compile(r"[^!-~]|[\\()*]|(?<=[Dd][Nn]):")
_LONGEST_TOKEN = 100  # leaves room in an RDN for the host and the rest of an ID
_SIGNS = {"®": "(R)", "™": "(TM)", "©": "(C)", "ß": "ss", "ø": "o", "Ø": "O", "æ": "ae", "ł": "l", "Ł": "L"}


def means_no_limit(number: int) -> bool:
    """The numbers that providers publish for a limit that does not exist."""
    return number in (-1, 2**31 - 1, 2**32 - 1, 2**63 - 1, 2**64 - 1) or (number >= 99999 and set(str(number)) == {"9"})


def means_unknown(number: int) -> bool:
    return number == UNKNOWN_RESPONSE_TIME or (number >= 444444 and set(str(number)) == {"4"})


def plain_text(text: str) -> str:
    """One line that BDII leaves whole: it takes `dn:` anywhere for the start of an entry."""
    text = unicodedata.normalize("NFC", text)
    if not text.isprintable():
        text = "".join(char if char.isprintable() else " " for char in text)
    return re.sub(r"(?i)(?<=dn):", "_", " ".join(text.split()))


def ascii_text(text: str) -> str:
    """GLUE 1.3 strings are IA5: one other character gets the entry, and all below it, refused."""
    if not text.isascii():
        letters = unicodedata.normalize("NFKD", "".join(_SIGNS.get(char, char) for char in text))
        text = "".join(char for char in letters if not unicodedata.combining(char))
        text = text.encode("ascii", errors="replace").decode()
    return plain_text(text)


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
            label = f"{_NOT_FOR_IDS.sub('_', ascii_text(label).replace('?', '_'))[:30]}_{digest}"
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


def make_entry(dn: str, attributes: Mapping[str, Value], clean: Callable[[str], str]) -> Entry:
    """Attributes that are None or empty are left out."""
    rendered = {}
    for name, value in attributes.items():
        if value is None:
            continue
        if isinstance(value, (Id, int, float)):
            values = ["TRUE" if value is True else "FALSE" if value is False else str(value)]
        elif isinstance(value, str):
            values = [_cleaned(value, clean)]
        else:
            texts = [each if isinstance(each, Id) else _cleaned(each, clean) for each in value]
            values = list({text.lower() if clean is ascii_text else text: text for text in texts if text}.values())
        if values and values[0]:
            rendered[name] = values
    return Entry(dn, rendered)


@lru_cache(maxsize=4096)
def _cleaned(text: str, clean: Callable[[str], str]) -> str:
    return clean(text)

"""Opening an index, and choosing the trees to search on a server."""

from collections.abc import Sequence

from glue_provider.common.errors import DirectoryError, UsageError
from glue_provider.directory.client import Budget, Directory
from glue_provider.ldif.url import LdapUrl

GLUE2_TREE = "o=glue"
_INDEX_BYTES = 1 << 30


def check_timeout(seconds: object) -> None:
    if not (isinstance(seconds, (int, float)) and 0 < seconds < 1e6):
        raise UsageError(f"a timeout must be more than 0 and less than a million seconds, not {seconds!r}")


def open_index(url: str, timeout: float) -> Directory:
    check_timeout(timeout)
    try:
        return Directory(LdapUrl.parse(url), Budget(timeout, _INDEX_BYTES))
    except ValueError as error:
        raise UsageError(f"{url}: {error}") from error


def bases_of(directory: Directory) -> Sequence[str]:
    bases = [directory.url.base] if directory.url.base else directory.glue_bases()
    if not bases:
        raise DirectoryError(f"{directory.url.server} shows no entries; add a base DN to the URL, such as /o=grid")
    return bases

"""The files in which a gateway maps people to accounts."""

from collections.abc import Collection
from pathlib import Path

from glue_provider.common.errors import SchedulerError
from glue_provider.common.files import read_regular

_MAX_BYTES = 64 << 20


class MapFiles:
    """We can do without a file that this user has never seen. To lose one would silently move jobs to another VO."""

    def __init__(self, read_before: Collection[str] = ()) -> None:
        self._read_before = read_before
        self.read: set[str] = set()

    def text(self, path: Path) -> str:
        """Empty if it cannot be read."""
        try:
            content = read_regular(path, _MAX_BYTES)
        except OSError as error:
            self._do_without(path, error)
            return ""
        self.read.add(str(path))
        return content.decode(errors="replace")

    def files_at(self, path: Path) -> list[Path]:
        """Those in a directory, or the file itself."""
        try:
            files = sorted(path.iterdir())
        except NotADirectoryError:
            return [path]
        except OSError as error:
            self._do_without(path, error)
            return []
        self.read.add(str(path))
        return files

    def _do_without(self, path: Path, error: OSError) -> None:
        is_gone = isinstance(error, FileNotFoundError)  # then the gateway does without it too
        if str(path) in self._read_before and not is_gone:
            raise SchedulerError(f"cannot read {path} any more: {error.strerror}") from error

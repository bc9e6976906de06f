"""Results go to stdout, and all else to stderr."""

import contextlib
import json
import logging
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Optional

from glue_provider.common.errors import GlueProviderError
from glue_provider.common.notices import Notice
from glue_provider.common.text import printable

_log = logging.getLogger("glue_provider")
_JSON_PIECES = 10_000


def write(text: str) -> None:
    if sys.stdout is None:
        raise GlueProviderError("cannot write the output: stdout is closed")
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except OSError as error:
        # Python would try again on its way out, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            sys.exit(1)
        raise GlueProviderError(f"cannot write the output: {error.strerror}") from error


def write_json(data: object) -> None:
    """In parts, since all the pieces of a large report together would take more memory than its data."""
    pieces = json.JSONEncoder(indent=2, check_circular=False).iterencode(data)
    while part := "".join(islice(pieces, _JSON_PIECES)):
        write(part)
    write("\n")


def table_width(when_piped: int = 80) -> int:
    return shutil.get_terminal_size().columns if sys.stdout and sys.stdout.isatty() else when_piped


def wants_colour() -> bool:
    is_terminal = sys.stdout is not None and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    return is_terminal and not os.environ.get("NO_COLOR")


def complain(message: str) -> None:
    _to_stderr(f"glue-provider: {printable(message)}")


def _to_stderr(line: str) -> None:
    # BDII's log can be on a full disk, and that must not cost the output.
    with contextlib.suppress(OSError, AttributeError):
        sys.stderr.write(f"{line}\n")
        sys.stderr.flush()


@contextlib.contextmanager
def verbosity(is_verbose: bool) -> Iterator[None]:
    """While it lasts, and if `is_verbose`, the package's log goes to stderr."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("glue-provider: %(message)s"))
    if is_verbose:
        _log.addHandler(handler)
        _log.setLevel(logging.INFO)
    try:
        yield
    finally:
        _log.removeHandler(handler)
        _log.setLevel(logging.NOTSET)


def tell(notice: Notice, label: str = "") -> None:
    code = f" [{notice.code}]" if _log.isEnabledFor(logging.INFO) else ""
    complain(f"{label}{notice}{code}")


def conclude(notices: Iterable[Notice], outage: Optional[Notice] = None, as_json: bool = False) -> int:
    """Say what went wrong on the way, and give the exit status. An outage is all that is said."""
    for notice in [outage] if outage else notices:
        if as_json:
            _to_stderr(json.dumps(notice._asdict()))
        else:
            tell(notice, "" if outage else "warning: ")
    return 1 if outage else 0

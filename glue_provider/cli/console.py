"""Results go to stdout, and all else to stderr."""

import contextlib
import os
import sys
from collections.abc import Iterable
from typing import Optional

from glue_provider.errors import GlueProviderError
from glue_provider.text import printable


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


def complain(message: str) -> None:
    # BDII's log can be on a full disk, and that must not cost the output.
    with contextlib.suppress(OSError, AttributeError):
        sys.stderr.write(f"glue-provider: {printable(message)}\n")
        sys.stderr.flush()


def conclude(warnings: Iterable[str], outage: Optional[str] = None) -> int:
    """Say what went wrong on the way, and give the exit status."""
    if outage:
        complain(outage)
        return 1
    for warning in warnings:
        complain(f"warning: {warning}")
    return 0

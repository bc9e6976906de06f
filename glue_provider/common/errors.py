"""Failures that reach the user as one line, and the exit status that each gives."""

import logging

_log = logging.getLogger(__name__)


class GlueProviderError(Exception):
    exit_status = 1


class UsageError(GlueProviderError):
    """Wrong arguments or configuration."""

    exit_status = 2


class SchedulerError(GlueProviderError):
    """The batch system gave no usable answer."""


class DirectoryError(GlueProviderError):
    """An LDAP server could not be reached, searched or written."""


def as_failure(error: Exception) -> GlueProviderError:
    """For an exception that nothing expected. Its traceback goes to the log, which --verbose shows."""
    if isinstance(error, GlueProviderError):
        return error
    _log.info("the run failed here:", exc_info=error)
    words = " ".join(str(error).split())[:200]
    cause = f"{type(error).__name__}: {words}" if words else type(error).__name__
    return GlueProviderError(f"unexpected failure ({cause}); add --verbose to see where it happened")

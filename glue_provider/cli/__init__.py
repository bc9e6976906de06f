"""The command line. Each command is a module with `EXAMPLES`, `add_arguments` and `run`, imported when used."""

import argparse
import atexit
import contextlib
import gc
import importlib
import io
import signal
import sys
from collections.abc import Iterator, Sequence
from typing import NoReturn, Optional

from glue_provider import __version__
from glue_provider.cli.console import complain, verbosity
from glue_provider.common.errors import GlueProviderError, UsageError, as_failure
from glue_provider.common.text import did_you_mean

COMMANDS = {
    "ldif": "print the cluster as LDIF; this is what BDII runs",
    "init": "print a configuration for this machine",
    "check": "check the configuration, without the scheduler",
    "install": "put the wrapper that BDII runs in its place",
    "doctor": "find out why the site is missing or wrong in the BDII",
    "explain": "show why a queue has its status, free slots, response times and limits",
    "report": "show the cluster: use, nodes, users, queues, waiting jobs, reservations",
    "validate": "check any provider's LDIF, or a server's content",
    "serve": "run a GRIS: an LDAP server that keeps itself current",
    "publish": "bring an LDAP server in line with the cluster",
    "query": "find and rank CEs as a broker does",
    "record": "save the scheduler's answers, for --replay and bug reports",
    "schema": "print the configuration's JSON Schema, or an LDAP schema",
}

_EXAMPLES = """examples:
  glue-provider ldif --replay demo           see the output for a recorded cluster
  sudo glue-provider install                 publish this one through BDII
  glue-provider doctor                       check the result

`glue-provider COMMAND --help` has each command's options and examples.
Exit status: 0 fine; 1 findings, or an outage; 2 wrong usage or configuration."""
_VERBOSE_HELP = "show on stderr each command that is run, its time, and notices' codes"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`")


def main(arguments: Optional[Sequence[str]] = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # A run builds many small objects that live to its end; the default would search them for cycles all the time.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)  # and again when the process ends
    if signal.getsignal(signal.SIGCHLD) is signal.SIG_IGN:  # inherited; it would hide every command's exit status
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        with _leaving_by_exception():
            return _run(list(sys.argv[1:] if arguments is None else arguments))
    except Exception as error:
        failure = as_failure(error)
        complain(str(failure))
        return failure.exit_status
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


@contextlib.contextmanager
def _leaving_by_exception() -> Iterator[None]:
    """A signal to end then also ends the commands that we started."""
    taken = [number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) is signal.SIG_DFL]
    for number in taken:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


@contextlib.contextmanager
def _failing_in_one_line() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise as_failure(error) from None


def _run(arguments: list[str]) -> int:
    if arguments[:1] == ["--verbose"]:
        arguments = [*arguments[1:2], "--verbose", *arguments[2:]]
    name = arguments[0] if arguments else ""
    if name not in COMMANDS:
        if name and not name.startswith("-"):
            raise UsageError(f"there is no command '{name}'{did_you_mean(name, COMMANDS) or '; see --help'}")
        overview_parser().parse_args(arguments[:1])
        raise UsageError(f"name a command first: {', '.join(COMMANDS)}; see --help")
    command = importlib.import_module(f"{__name__}.{name}")
    try:
        parsed = command_parser(name).parse_intermixed_args(arguments[1:])
        with verbosity(parsed.verbose), _failing_in_one_line():
            status: Optional[int] = command.run(parsed)
    except GlueProviderError as error:
        # A monitoring system needs even this in its own format.
        status = command.on_usage_error(arguments[1:], error) if hasattr(command, "on_usage_error") else None
        if status is None:
            raise
    return status or 0


def command_parser(name: str) -> argparse.ArgumentParser:
    command = importlib.import_module(f"{__name__}.{name}")
    parser = _Parser(
        prog=f"glue-provider {name}",
        description=COMMANDS[name][0].upper() + COMMANDS[name][1:] + ".",
        epilog=f"examples:{command.EXAMPLES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    command.add_arguments(parser)
    parser.add_argument("--verbose", action="store_true", help=getattr(command, "VERBOSE_HELP", _VERBOSE_HELP))
    return parser


def overview_parser() -> argparse.ArgumentParser:
    listing = "\n".join(f"  {name:<10}{summary}" for name, summary in COMMANDS.items())
    parser = _Parser(
        prog="glue-provider",
        usage="%(prog)s COMMAND [OPTIONS]",
        description=f"Publish a Slurm, PBS, LSF or HTCondor cluster as GLUE 1.3 and 2.0.\n\ncommands:\n{listing}",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    return parser

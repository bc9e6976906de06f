import argparse
import contextlib
import os
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Optional

from glue_provider.admin.bdii import BDII_CONF, Bdii
from glue_provider.admin.doctor import CHECKS, examine
from glue_provider.admin.doctor.facts import ExaminedCluster, Facts
from glue_provider.admin.doctor.verdicts import Severity, Verdict
from glue_provider.cli import nagios, options
from glue_provider.cli.console import table_width, wants_colour, write, write_json
from glue_provider.common.errors import GlueProviderError, UsageError
from glue_provider.common.notices import Notice
from glue_provider.common.text import counted, did_you_mean, painted, printable

EXAMPLES = """
  sudo glue-provider doctor
  glue-provider doctor -c site.yaml --format json
  glue-provider doctor --format nagios --skip upstream

It prints what is wrong, the worst first. The formats json and nagios cover every check.
It changes nothing. As root, it also tries the wrapper as BDII's user. The exit status is 1 if a check failed.
With --format nagios, the exit status is 0 for OK, 1 for WARNING, 2 for CRITICAL and 3 for UNKNOWN."""
VERBOSE_HELP = "also list the checks that are ok or skipped, and show on stderr each command that is run"

_COLOURS = {Severity.OK: "32", Severity.WARNING: "1;33", Severity.FAILED: "1;31", Severity.SKIPPED: "2"}
_INDENT = " " * 9
_NAGIOS_CHARACTERS = 900  # NRPE passes on 1,024


class _Result(NamedTuple):
    config: Optional[Path]
    check: str
    verdict: Verdict

    @property
    def is_problem(self) -> bool:
        return self.verdict.severity >= Severity.WARNING

    def title(self, name_file: bool) -> str:
        return f"{self.check} ({self.config or 'the default settings'})" if name_file else self.check


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source(parser)
    options.add_bdii(parser)
    parser.add_argument("--bdii-conf", metavar="FILE", type=Path, help=f"BDII's configuration (default: {BDII_CONF})")
    parser.add_argument("--format", choices=["text", "json", "nagios"], default="text", help="default: text")
    parser.add_argument(
        "--skip", metavar="CHECK", action="append", default=[], help="do not make this check; can be repeated"
    )


def on_usage_error(arguments: Sequence[str], error: GlueProviderError) -> Optional[int]:
    return nagios.answer_usage_error(arguments, error)


def run(arguments: argparse.Namespace) -> int:
    if arguments.bdii_conf and not os.access(arguments.bdii_conf, os.R_OK):
        raise UsageError(f"cannot read {arguments.bdii_conf}")
    for name in arguments.skip:
        if name not in CHECKS:
            raise UsageError(f"there is no check '{name}'{did_you_mean(name, CHECKS)}")
    bdii = Bdii(arguments.bdii_conf or BDII_CONF, arguments.gip_dir, arguments.user)
    targets = _targets(arguments, bdii)
    results = [
        _Result(target.config, name, verdict)
        for target in targets
        for name, verdict in examine(Facts(target, options.recording(arguments), bdii), arguments.skip)
    ]
    counts = Counter(result.verdict.severity for result in results)
    # Among equals the order of the checks stays, which has a cause before its effects.
    worst_first = sorted(results, key=lambda result: result.verdict.severity, reverse=True)
    if arguments.format == "nagios":
        return _answer_nagios(worst_first, counts, name_files=len(targets) > 1)
    if arguments.format == "json":
        write_json({"checks": [_as_json(result) for result in results]})
    else:
        _print_text(worst_first, counts, arguments.verbose, name_files=len(targets) > 1)
    return 1 if counts[Severity.FAILED] else 0


def _targets(arguments: argparse.Namespace, bdii: Bdii) -> list[ExaminedCluster]:
    """The configuration that the admin names, or else that of each wrapper."""
    wrappers = []
    with contextlib.suppress(UsageError):  # the check `wrapper` reports it
        wrappers = bdii.wrappers()
    is_named = arguments.config or arguments.replay or os.environ.get("GLUE_PROVIDER_CONFIG")
    if wrappers and not is_named:
        by_config: dict[Optional[Path], ExaminedCluster] = {}
        for wrapper in wrappers:
            by_config.setdefault(wrapper.config, ExaminedCluster(wrapper.config, wrapper, is_named_by_wrapper=True))
        return list(by_config.values())
    config = options.config_path(arguments)
    fitting = [wrapper for wrapper in wrappers if wrapper.uses(config)] or wrappers
    return [ExaminedCluster(config, fitting[0] if fitting else None)]


def _as_json(result: _Result) -> dict[str, object]:
    verdict = result.verdict
    return {
        "check": result.check,
        "status": verdict.severity.word,
        "message": verdict.message,
        "remedy": verdict.remedy,
        "notices": [notice._asdict() for notice in verdict.notices],
        "config": str(result.config) if result.config else None,
    }


def _answer_nagios(results: Sequence[_Result], counts: Counter[Severity], name_files: bool) -> int:
    figures = {severity.word: counts[severity] for severity in _COLOURS}
    problems = [result for result in results if result.is_problem]
    if not problems:
        return nagios.answer(nagios.State.OK, f"{counted(counts[Severity.OK], 'check')} passed", figures)
    parts = [f"{result.title(name_files)}: {result.verdict.message}" for result in problems]
    state = nagios.State.CRITICAL if counts[Severity.FAILED] else nagios.State.WARNING
    return nagios.answer(state, textwrap.shorten("; ".join(parts), _NAGIOS_CHARACTERS, placeholder=" ..."), figures)


def _print_text(results: Sequence[_Result], counts: Counter[Severity], is_verbose: bool, name_files: bool) -> None:
    for result in results:
        if is_verbose or result.is_problem or result.verdict.is_news:
            write(_described(result.title(name_files), result.verdict))
    if is_verbose:
        write("\n" + ", ".join(f"{counts[each]} {each.word}" for each in _COLOURS if counts[each]) + "\n")
    else:
        skipped = f", {counts[Severity.SKIPPED]} skipped" if counts[Severity.SKIPPED] else ""
        write(f"{counted(counts[Severity.OK], 'check')} ok{skipped}; --verbose lists every check\n")


def _described(name: str, verdict: Verdict) -> str:
    width = max(table_width() - len(_INDENT), 30)
    lines = []
    for paragraph in _paragraphs(name, verdict):
        lines += textwrap.wrap(printable(paragraph), width, break_long_words=False, break_on_hyphens=False)
    label = painted(verdict.severity.word.ljust(len(_INDENT)), _COLOURS[verdict.severity], wants_colour())
    return label + f"\n{_INDENT}".join(lines) + "\n"


def _paragraphs(name: str, verdict: Verdict) -> Iterator[str]:
    for notice in verdict.notices or [Notice(name, verdict.message, verdict.remedy or "")]:
        yield f"{name}: {notice.message}"
        if notice.remedy:
            yield f"-> {notice.remedy}"

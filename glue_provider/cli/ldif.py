import argparse
import contextlib
from collections import Counter
from pathlib import Path

from glue_provider.app.collector import Collector
from glue_provider.app.provider import plugin_changes, provide
from glue_provider.cli import options
from glue_provider.cli.console import conclude, wants_colour, write
from glue_provider.common.errors import GlueProviderError, UsageError
from glue_provider.common.notices import Notice
from glue_provider.common.text import painted, printable
from glue_provider.config import Config
from glue_provider.ldif.writer import format_entries

EXAMPLES = """
  glue-provider ldif
  glue-provider ldif --replay demo
  glue-provider ldif -c site.yaml --plugin
  glue-provider ldif --diff new-config.yaml

If the scheduler does not answer, the last good data is printed, and the exit status is 1.
The same happens after a mistake in a configuration that worked before, with exit status 2."""

_RED, _GREEN = "31", "32"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source(parser)
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--plugin", action="store_true", help="print only the changing values of your static entries")
    modes.add_argument(
        "--diff", metavar="OTHER", type=Path, help="show what would change if OTHER were the configuration file"
    )
    parser.add_argument("--gip-dir", metavar="DIR", help="with --plugin: read the static LDIF from DIR/ldif")
    parser.add_argument("--read-only", action="store_true", help="do not update the stored state")
    parser.add_argument(
        "--notices", choices=["text", "json"], default="text", help="the format of warnings on stderr (default: text)"
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.diff:
        return _print_differences(arguments)
    if arguments.plugin:
        return _run_as_plugin(arguments)

    def print_entries(collector: Collector) -> int:
        publication = provide(collector)
        write(format_entries(publication.entries))
        return conclude(publication.notices, publication.outage, as_json=arguments.notices == "json")

    return options.publish(arguments, print_entries, arguments.read_only)


def _run_as_plugin(arguments: argparse.Namespace) -> int:
    from glue_provider.admin.bdii import Bdii
    from glue_provider.glue import plugin

    bdii = Bdii(gip_dir=arguments.gip_dir)
    # Without a configuration that loads, the static entries are only closed, which needs no host name.
    config = Config.from_mapping({"ce": {"host": "localhost"}})

    def print_changes(collector: Collector) -> int:
        nonlocal config
        config = collector.config
        notices: list[Notice] = []
        targets = bdii.static_targets(config, notices)
        changes = plugin_changes(collector, targets)
        write(changes.ldif)
        return conclude([*notices, *changes.notices], changes.outage, as_json=arguments.notices == "json")

    try:
        return options.publish(arguments, print_changes, arguments.read_only)
    except GlueProviderError:
        # If we printed nothing, the static values would pass for the truth.
        with contextlib.suppress(UsageError):
            text, _ = plugin.changes(bdii.static_targets(config, []), [], config)
            write(text)
        raise


def _print_differences(arguments: argparse.Namespace) -> int:
    from glue_provider.app.comparison import compare

    other = options.edited_copy(arguments, arguments.diff)
    comparison = compare(options.collector(arguments, read_only=True), other)
    colour = wants_colour()
    lines = []
    for difference in comparison.differences:
        lines.append(printable(f"{difference.action}: {difference.dn}"))
        lines += [painted(f"  - {name}: {value}", _RED, colour) for name, value in difference.old_values]
        lines += [painted(f"  + {name}: {value}", _GREEN, colour) for name, value in difference.new_values]
    counts = Counter(difference.action for difference in comparison.differences)
    lines.append(f"Entries: {counts['added']:,} added, {counts['removed']:,} removed, {counts['changed']:,} changed.")
    write("\n".join(lines) + "\n")
    return conclude(comparison.notices, as_json=arguments.notices == "json")

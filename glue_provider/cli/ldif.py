import argparse
from pathlib import Path
from typing import Optional

from glue_provider.cli import options
from glue_provider.cli.console import conclude, write
from glue_provider.collector import Collector
from glue_provider.ldif.writer import format_entries
from glue_provider.provider import provide

EXAMPLES = """
  glue-provider ldif
  glue-provider ldif --replay demo
  glue-provider ldif -c site.yaml --plugin"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source(parser)
    parser.add_argument("--plugin", action="store_true", help="print only the dynamic attributes of static entries")
    parser.add_argument("--gip-dir", metavar="DIR", help="with --plugin: the static LDIF is in DIR/ldif")
    parser.add_argument("--read-only", action="store_true", help="leave the stored state as it is")


def run(arguments: argparse.Namespace) -> int:
    collector = options.collector(arguments, arguments.read_only)
    if arguments.plugin:
        return _run_as_plugin(collector, arguments.gip_dir)
    publication = provide(collector)
    write(format_entries(publication.entries))
    return conclude(publication.warnings, publication.outage)


def _run_as_plugin(collector: Collector, gip_dir: Optional[str]) -> int:
    from glue_provider.bdii import Bdii
    from glue_provider.glue import plugin, static

    targets = static.read_targets(Path(collector.config.static_dir or Bdii(gip_dir=gip_dir).folder("ldif")))
    config = plugin.extended(collector.config, targets)
    outcome = collector.configured(config).outcome()
    text, warnings = plugin.modifications(targets, outcome.view, config)
    write(text)
    return conclude([*outcome.warnings, *warnings], outcome.outage)

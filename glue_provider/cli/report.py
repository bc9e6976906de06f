import argparse
import time
from typing import Optional

from glue_provider.app.collector import Collector
from glue_provider.app.provider import look, probed_gateways
from glue_provider.cli import options
from glue_provider.cli.console import conclude, table_width, wants_colour, write, write_json
from glue_provider.common.errors import UsageError
from glue_provider.common.text import did_you_mean
from glue_provider.config import Config
from glue_provider.model import Detail
from glue_provider.output import metrics
from glue_provider.output.reports import DETAILS, READING_ORDER, SECTIONS
from glue_provider.output.reports.data import ReportData
from glue_provider.output.tables import as_text
from glue_provider.site.builder import Survey

EXAMPLES = """
  glue-provider report --replay demo
  glue-provider report users --all
  glue-provider report users --format json
  glue-provider report --format html > cluster.html
  glue-provider report --format prometheus

A report can name users. The metrics for Prometheus never do, and neither does the LDIF."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source(parser)
    parser.add_argument("section", metavar="SECTION", nargs="?", help=f"one of {', '.join(SECTIONS)}; default: all")
    parser.add_argument(
        "--format", choices=["table", "json", "html", "prometheus"], default="table", help="default: table"
    )
    parser.add_argument("--all", action="store_true", help="show every row of long tables, not only the top ones")


def run(arguments: argparse.Namespace) -> int:
    chosen: Optional[str] = arguments.section
    if chosen is not None and chosen not in SECTIONS:
        hint = did_you_mean(chosen, SECTIONS) or f"; choose one of {', '.join(SECTIONS)}"
        raise UsageError(f"there is no section '{chosen}'{hint}")
    if arguments.format == "prometheus":
        if chosen:
            raise UsageError(f"the metrics for Prometheus have no sections; leave out '{chosen}'")
        return options.publish(arguments, _write_metrics, read_only=True)

    collector = options.collector(arguments)
    reading = collector.read(DETAILS.get(chosen, Detail.USE) if chosen else Detail.ALL, every_queue=True)
    data = ReportData(reading.snapshot, _as_published(reading.survey, reading.config), reading.config)
    sections = {name: SECTIONS[name](data) for name in ([chosen] if chosen else READING_ORDER)}
    if arguments.format == "json":
        write_json(sections[chosen].rows if chosen else {name: sections[name].rows for name in SECTIONS})
    elif arguments.format == "html":
        from glue_provider.output.reports.page import as_html  # Jinja2 is slow to import

        write(as_html(data, sections))
    else:
        tables = [table for section in sections.values() for table in section.tables]
        write(as_text(tables, table_width(), wants_colour(), whole=arguments.all))
    return conclude(reading.notices)


def _as_published(survey: Survey, config: Config) -> Survey:
    """With the downtimes and the probe of the first gateway."""
    first = probed_gateways(survey.view, config)[0].view
    return survey._replace(queue_views={**survey.queue_views, **{queue.name: queue for queue in first.queues}})


def _write_metrics(collector: Collector) -> int:
    outcome, gateways, _ = look(collector)
    run = metrics.MeasuredRun(
        views={gateway.ce.host: gateway.view for gateway in gateways},
        nodes=outcome.reading.snapshot.nodes if outcome.reading else None,
        notices=outcome.notices,
        is_outage=outcome.outage is not None,
        last_read_at=outcome.last_read_at,
        now=time.time(),
    )
    write(metrics.as_prometheus(run))
    return conclude(outcome.notices, outcome.outage)

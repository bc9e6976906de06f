import argparse
from collections.abc import Collection

from glue_provider.app.provider import probed_gateways
from glue_provider.cli import options
from glue_provider.cli.console import conclude, table_width, wants_colour, write, write_json
from glue_provider.common.errors import UsageError
from glue_provider.common.text import did_you_mean
from glue_provider.output.explanation import Explainer, tables
from glue_provider.output.tables import as_text

EXAMPLES = """
  glue-provider explain --replay demo grid --vo lhcb
  glue-provider explain --format json

Each value is shown as GLUE 1.3 publishes it: time limits in minutes, and response times in seconds.
A reason can name a user. What is published never does."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source(parser)
    parser.add_argument("queue", metavar="QUEUE", nargs="?", help="explain only this queue; default: all queues")
    parser.add_argument("--vo", help="explain only what this VO gets; default: the whole queue and every VO")
    parser.add_argument("--gateway", metavar="HOST", help="where `ce` lists several: which one; default: the first")
    parser.add_argument("--format", choices=["table", "json"], default="table", help="default: table")


def run(arguments: argparse.Namespace) -> int:
    collector = options.collector(arguments)
    reading = collector.read()
    config = reading.config
    vos = [vo.name for vo in config.vos]
    if arguments.vo is not None and arguments.vo not in vos:
        hint = did_you_mean(arguments.vo, vos) or "; add it to the configuration"
        raise UsageError(f"the VO '{arguments.vo}' is not listed under vos, so nothing is published for it{hint}")
    hosts = [gateway.host for gateway in config.gateways]
    host = arguments.gateway or hosts[0]
    _check_name("gateway", host, hosts)
    published = probed_gateways(reading.view, config)[hosts.index(host)].view
    queues = {queue.name: queue for queue in published.queues}
    if arguments.queue is not None:
        if arguments.queue not in queues and any(queue.name == arguments.queue for queue in reading.snapshot.queues):
            remedy = "see queues.include, queues.exclude and the gateway's queues"
            raise UsageError(f"the queue '{arguments.queue}' is not published; {remedy}")
        _check_name("queue", arguments.queue, queues)
        queues = {arguments.queue: queues[arguments.queue]}
    explainer = Explainer(config)
    explanations = [each for queue in queues.values() for each in explainer.explain(queue, arguments.vo)]
    if arguments.format == "json":
        write_json([each._asdict() for each in explanations])
    else:
        write(as_text(tables(explanations), table_width(when_piped=200), wants_colour()))
    return conclude(reading.notices)


def _check_name(kind: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        choices = f"; choose one of {', '.join(known)}" if known else f"; no {kind} is published"
        raise UsageError(f"there is no {kind} '{name}'{did_you_mean(name, known) or choices}")

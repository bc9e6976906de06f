import argparse
from pathlib import Path

from glue_provider.cli import options
from glue_provider.cli.console import conclude, write
from glue_provider.common.errors import UsageError
from glue_provider.common.text import printable
from glue_provider.config.checking import check_config, check_replacement, destination_of
from glue_provider.config.loader import find_config

EXAMPLES = """
  glue-provider check
  glue-provider check -c site.yaml
  glue-provider check -c /tmp/new --as /etc/glue-provider/config.yaml.d/50-vos.yaml

It checks the file together with its drop-in files, FILE.d/*.yaml. It needs no scheduler and no DNS, runs no
command and writes nothing. The exit status is 0 if the configuration is valid, and 2 if it is not."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config(parser)
    parser.add_argument(
        "--as",
        dest="destination",
        metavar="FILE",
        type=Path,
        help="check the file of -c as if it replaced this main file or drop-in file, which need not exist yet",
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.destination and not arguments.config:
        raise UsageError("--as needs the new file; name it with -c")
    path = find_config(arguments.config)
    if path is None:
        write("There is no configuration file, so the defaults apply.\n")
        return 0
    destination = arguments.destination or destination_of(path)
    checked = check_replacement(path, destination) if destination else check_config(path)
    for file in checked.files:
        write(printable(f"{file} is valid.") + "\n")
    return conclude(checked.notices)

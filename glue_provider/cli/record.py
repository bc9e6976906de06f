import argparse
import os
from pathlib import Path

from glue_provider.cli import options
from glue_provider.cli.console import conclude, write
from glue_provider.common.errors import SchedulerError, UsageError
from glue_provider.common.files import OpenDirectory
from glue_provider.common.notices import Notice
from glue_provider.model import Detail
from glue_provider.state.recorded_gateways import write_gateways

EXAMPLES = """
  glue-provider record /tmp/cluster && glue-provider ldif --replay /tmp/cluster

A recording contains only what glue-provider reads. That includes the names of users, accounts and hosts,
and why a node is out of service, but no job names, command lines or variables. Only its owner can read it."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config(parser)
    parser.add_argument("folder", metavar="DIR", type=Path, help="a new or empty directory for the recording")
    parser.set_defaults(replay=None)


def run(arguments: argparse.Namespace) -> int:
    collector = options.collector(arguments)
    folder: Path = arguments.folder
    try:
        with OpenDirectory(folder, create_mode=0o700) as directory:
            if directory.names():
                raise UsageError(f"{folder} is not empty; name a new directory")
            os.fchmod(directory.descriptor, 0o700)
            reading = collector.read(Detail.ALL, wrap=lambda runner, backend: backend.recorder(runner, folder))
            write_gateways(directory, reading.gateways)
    except OSError as error:
        raise UsageError(f"cannot record in {folder}: {error.strerror}") from error
    except SchedulerError as failure:
        return conclude((), Notice("outage", f"{failure}; {folder} contains the answers up to that point"))
    write(f"Recorded {reading.snapshot.product} {reading.snapshot.version} in {folder}.\n")
    return conclude(reading.notices)

import argparse
import os
from pathlib import Path

from glue_provider import backends
from glue_provider.admin.draft import draft, guessed_gateway
from glue_provider.app.collector import Collector
from glue_provider.app.schedulers import NoScheduler
from glue_provider.cli import options
from glue_provider.cli.console import conclude, write
from glue_provider.common.errors import UsageError
from glue_provider.common.files import OpenDirectory
from glue_provider.config import Config

EXAMPLES = """
  glue-provider init
  sudo glue-provider init -o /etc/glue-provider/config.yaml

In the draft, GUESS marks what was guessed, and TODO marks what only you know."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", metavar="FILE", type=Path, help="write the draft to this file, which must not exist yet"
    )
    options.add_replay(parser)


def run(arguments: argparse.Namespace) -> int:
    path: Path = arguments.output
    if path and os.path.lexists(path):
        raise UsageError(f"{path} already exists, and was not changed; name a new file, or leave out -o")
    replay = options.recording(arguments)
    collector = Collector(Config.from_mapping({"ce": {"gateway": guessed_gateway(replay)}}), replay)
    try:
        reading = collector.read()
    except NoScheduler as error:
        raise UsageError(f"found no commands of {backends.titles()}; put them on PATH (sudo resets PATH)") from error
    notices = list(
        dict.fromkeys([*reading.notices, *collector.configured(reading.config).inspect(reading.backend).notices])
    )
    text = draft(reading, notices, is_live=replay is None)
    if path:
        try:
            _create(path, text)
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from error
        write(f"Wrote {path}. Check its GUESS and TODO lines, and then run `glue-provider install`.\n")
    else:
        write(text)
    return conclude(notices)


def _create(path: Path, text: str) -> None:
    os.umask(0o022)  # BDII's user reads it
    with OpenDirectory(path.parent, create_mode=0o755) as directory:
        descriptor = os.open(path.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644, dir_fd=directory.descriptor)
        try:
            with open(descriptor, "w") as file:
                file.write(text)
        except OSError:
            directory.remove(path.name)
            raise

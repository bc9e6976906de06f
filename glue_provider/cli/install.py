import argparse
import subprocess
import sys
from collections.abc import Iterator

from glue_provider.bdii import Bdii
from glue_provider.cli import options
from glue_provider.cli.console import conclude, write
from glue_provider.config import Config
from glue_provider.config.loader import load_config
from glue_provider.errors import UsageError

EXAMPLES = """
  sudo glue-provider install
  sudo glue-provider install -c /etc/glue-provider/config.yaml --plugin"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config(parser)
    options.add_bdii(parser)
    parser.add_argument("--plugin", action="store_true", help="fill in the site's static LDIF, from DIR/plugin")


def run(arguments: argparse.Namespace) -> int:
    config = load_config(arguments.config)
    bdii = Bdii(gip_dir=arguments.gip_dir, user=arguments.user)
    if arguments.user and not bdii.account():
        raise UsageError(f"there is no user '{arguments.user}'")
    wrapper = bdii.install(config, arguments.plugin)
    write(f"Installed {wrapper}. BDII runs it at its next update; `glue-provider doctor` checks the result.\n")
    return conclude(_obstacles(bdii, config))


def _obstacles(bdii: Bdii, config: Config) -> Iterator[str]:
    try:
        bdii.prepare_state_dir(config)
    except OSError as error:
        yield f"cannot prepare {error.filename} for the state: {error.strerror}"
    try:
        trial = bdii.run_as_user([sys.executable, "-m", "glue_provider", "--version"], timeout=30)
        can_run = trial.returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        can_run = False
    if not can_run:
        yield f"BDII's user {bdii.user} cannot run this copy ({sys.executable}); install it under /opt, say"

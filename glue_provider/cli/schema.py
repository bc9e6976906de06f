import argparse

from glue_provider.cli.console import write
from glue_provider.config.loader import JSON_SCHEMA
from glue_provider.glue.catalogue import GLUE, LOAD_MIN, catalogue

EXAMPLES = """
  glue-provider schema > config.schema.json          for an editor
  glue-provider schema ldap > Glue-LoadMin.schema    for slapd, with publish.load_names min or both"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "kind",
        nargs="?",
        choices=["config", "ldap", "glue"],
        default="config",
        help="config (default): the JSON Schema; ldap: the add-on for the Min1 load names; glue: GLUE with that add-on",
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.kind == "config":
        write(JSON_SCHEMA.read_text())
    else:
        write(catalogue().ldap_schema(*([GLUE] if arguments.kind == "glue" else []), LOAD_MIN))
    return 0

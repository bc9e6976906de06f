import argparse

from glue_provider.cli.console import write
from glue_provider.config.schema import JSON_SCHEMA
from glue_provider.glue.catalogue import GLUE, LOAD_MIN, catalogue

EXAMPLES = """
  glue-provider schema > config.schema.json          lets an editor check your configuration
  glue-provider schema ldap > Glue-LoadMin.schema    slapd needs this if publish.load_names is min or both"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "kind",
        nargs="?",
        choices=["config", "ldap", "glue"],
        default="config",
        help="config (the default) prints the JSON Schema of the configuration file; "
        "ldap prints the add-on LDAP schema for load names such as GlueHostSMPLoadMin1; "
        "glue prints the complete GLUE schema with that add-on",
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.kind == "config":
        write(JSON_SCHEMA.read_text())
    elif arguments.kind == "ldap":
        write(catalogue().ldap_schema(LOAD_MIN))
    else:
        write(catalogue().ldap_schema(GLUE, LOAD_MIN))
    return 0

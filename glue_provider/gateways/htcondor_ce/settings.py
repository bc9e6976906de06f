"""The configuration of the CE, and that of the old BDII provider."""

import contextlib
import re
from collections.abc import Mapping

from glue_provider.backends.htcondor.settings.parameters import read_dump
from glue_provider.common.errors import SchedulerError
from glue_provider.gateways.base import GatewayCommands, NotOnThisHost

COMMAND = "condor_ce_config_val"
_NAMES = (
    "FULL_HOSTNAME", "COLLECTOR_HOST", "HTCondorCEVersion", "HTCONDORCE_(VONames|SiteName|SPEC)", "CERTIFICATE_MAPFILE",
    "ROUTED_JOB_MAX_TIME", "MAX_JOBS_(SUBMITTED|PER_OWNER)", "JOB_TRANSFORM_NAMES", "UID_DOMAIN",
    "JOB_ROUTER_(NAME|MAX_JOBS|POLLING_PERIOD|SCHEDD2_NAME|SCHEDD2_POOL)", "SUBMIT_REQUIREMENT_.+",
)  # fmt: skip
_DUMP = ("-expand", "-dump", rf"^(SCHEDD\.)?({'|'.join(_NAMES)})$")

CeSettings = Mapping[str, str]  # by name in capitals


def read_settings(commands: GatewayCommands) -> CeSettings:
    if not commands.find(COMMAND):
        raise NotOnThisHost(f"cannot run `{COMMAND}`: it is not on PATH")
    own = commands.start(COMMAND, *_DUMP)
    # The old provider took its settings from the configuration of the pool.
    of_pool: CeSettings = {}
    with contextlib.suppress(SchedulerError):
        of_pool = commands.start("condor_config_val", *_DUMP).parse(read_dump)
    return {**{name: text for name, text in of_pool.items() if name.startswith("HTCONDORCE_")}, **own.parse(read_dump)}


def words_in(text: str) -> list[str]:
    """Of a list. HTCondor keeps a comment at the end of a line as a part of the value."""
    return re.findall(r'[^\s,"]+', text.partition("#")[0])

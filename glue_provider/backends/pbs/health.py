"""What `doctor` asks of PBS."""

from collections.abc import Mapping
from pathlib import Path

from glue_provider.backends.pbs.commands import programs
from glue_provider.backends.pbs.commands.records import read_records
from glue_provider.backends.pbs.settings.product import product_of
from glue_provider.backends.shared.installation import Folder, Installation, client_version, read_settings
from glue_provider.common.errors import SchedulerError
from glue_provider.common.notices import QUEUE_NODES_HIDDEN, Notice
from glue_provider.runner import Runner

_USUAL_HOMES = ("/var/spool/pbs", "/var/spool/torque", "/var/lib/torque")
_HIDDEN_NODES = Notice(
    QUEUE_NODES_HIDDEN,
    "Torque shows neednodes to managers only, so every queue gets every node",
    "if some are tied to nodes, set queues.overrides.QUEUE.node_properties",
)


def inspect(runner: Runner, environment: Mapping[str, str]) -> Installation:
    settings = {**read_settings(Path(environment.get("PBS_CONF_FILE", "/etc/pbs.conf"))), **environment}
    homes = [settings["PBS_HOME"]] if "PBS_HOME" in settings else _USUAL_HOMES
    folders = [Folder(f"{home}/server_priv", scripts=("jobs/*.SC", "jobs/*/*.SC")) for home in homes]
    for home in [settings["PBS_MOM_HOME"]] if "PBS_MOM_HOME" in settings else homes:
        folders += [Folder(f"{home}/mom_priv/jobs", scripts=("*.SC",), runs_scripts=True), Folder(f"{home}/spool")]
    try:
        servers = runner.start(*programs.SERVER, optional=True).parse(read_records, "Server: ", "state_count")
        queues = runner.start(*programs.QUEUES, optional=True).text()
    except SchedulerError:
        servers, queues = [], ""
    hides_nodes = any(product_of(server).is_torque for server in servers) and "neednodes" not in queues
    return Installation(
        client_version(runner, "qstat", "--version"),
        tuple(folders),
        hides_jobs=any(not server.is_true("query_other_jobs") for server in servers),
        notices=(_HIDDEN_NODES,) if hides_nodes else (),
    )

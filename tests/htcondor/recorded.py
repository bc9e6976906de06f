"""Changing a recorded pool."""

import json

from glue_provider.backends import Request
from glue_provider.backends.htcondor.commands import queries
from glue_provider.backends.htcondor.reader import read
from glue_provider.backends.htcondor.settings.options import CondorOptions
from glue_provider.backends.old_recordings import open_recording
from tests.support.command import run

_SLOT_QUERY = queries.slots(CondorOptions.from_mapping({}))

DAEMONS = "condor_status -any"
SLOTS = " ".join([*_SLOT_QUERY.command, queries.COLUMNS_OPTION])
PARAMETERS = "condor_config_val"
JOBS = "condor_q -global -allusers -stream-results"
FACTORIES = "condor_q -global -allusers -factory"
ACCOUNTS = "condor_userprio"


def publish(pool, job=None, harmless=(), **sections):
    override = {"max_wall_minutes": 60, "job": job or {}, "harmless_settings": list(harmless)}
    return pool.run("ldif", queues={"overrides": {"condor": override}}, **sections)


def publish_case(pool, *command):
    return run(*command or ["ldif"], "--replay", pool.recording, "-c", pool.recording / "config.yaml")


def read_pool(pool):
    return read(open_recording(pool.recording), Request())


def ce(pool, **options):
    result = publish(pool, **options)
    assert result.status == 0, result.stderr
    return result.entries.ces["condor"]


def change_slots(pool, host, **cells):
    """Columns are named as in the query, as in `Cpus` or `ConsumptionCpus`."""
    columns = list(_SLOT_QUERY.columns)

    def changed(line):
        row = line.split("\t")
        if row[1] == f"{host}.example.org":
            for name, value in cells.items():
                row[columns.index(name)] = str(value)
        return "\t".join(row)

    return pool.edit(SLOTS, lambda text: "".join(changed(line) + "\n" for line in text.splitlines()))


def configure(pool, text):
    """Later settings replace earlier ones."""
    return pool.edit(PARAMETERS, lambda recorded: f"{recorded}{text}\n")


def move_clock(pool, recorded_at):
    pool.manifest["recorded_at"] = recorded_at
    (pool.recording / "commands.json").write_text(json.dumps(pool.manifest))

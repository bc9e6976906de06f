"""What users can put into `qstat -f`, and what `record` keeps of it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from glue_provider.backends.pbs.commands.job_records import job_records
from glue_provider.runner import Output
from tests.pbs.server import counts, job
from tests.support.command import run
from tests.support.recordings import write_config

QUEUED = "    qtime = Fri Dec 25 16:08:44 2026\n"
IMITATIONS = {
    "shell function": "() { a\n b\n}",
    "blank lines": "a\n\n\nb\n\n",
    "many blank lines": "\n" * 300_000,
    "attributes": "\n    job_state = R\n    queue = long\n    Job_Owner = atlas001@ce\n",
    "hold": "\n    Hold_Types = u\n",
    "group": "\n    group_list = atlas\n    egroup = atlas\n    Account_Name = atlas\n",
    "slots": "\n    Resource_List.ncpus = 99\n    Resource_List.procs = 99\n",
    "heading": "\nJob Id: 99.s\n    Job_Owner = atlas001@ce\n    job_state = R\n    queue = gpu\n",
    "record without an owner": "\n\nJob Id: 99.s\n    job_state = R\n    queue = gpu\n\n",
    "record without an ID": "\n\nJob Id: x\n    Job_Owner = atlas001@ce\n    job_state = R\n    queue = gpu\n",
    "odd bytes": "\x00\x07\x1b[0m\udce9\udcff\r\x0c\u2028    job_state = R",
    "numbers": "007,B=1.,C=00.5,D=1e999",
    "last backslash": "C:\\\\",
    "long line": "x" * 6_000_000,
    "long record": ("x" * 999 + "\n") * 10_000,
}


def assert_one_more_job_waits(server, more):
    entries = server.add_jobs(job(90, "Q", more=QUEUED + more)).entries()
    assert {vo: counts(view) for vo, view in entries.views("gpu").items()} == {"cms": (0, 1), "lhcb": (1, 0)}
    assert counts(entries.ces["gpu"]) == (1, 1)
    assert entries.shares("gpu")["cms"]["RequestedSlots"] == 1
    assert counts(entries.ces["long"]) == (2 if server.is_torque else 4, 1)


@pytest.mark.parametrize("value", IMITATIONS.values(), ids=IMITATIONS)
def test_a_variable_changes_no_count(openpbs, value):
    assert_one_more_job_waits(openpbs, f"    Variable_List = A={value},PBS_O_HOST=ce\n    project = p\n")


@pytest.mark.parametrize("case", ["attributes", "hold", "group", "slots", "heading", "record without an owner"])
def test_submit_arguments_change_no_count(torque, case):
    assert_one_more_job_waits(torque, f"    submit_args = -v A={IMITATIONS[case]}\n    fault_tolerant = False\n")


def test_submit_arguments_do_not_replace_the_servers_egroup(torque):
    arguments = "    submit_args = -v A=\n    euser = a\n    egroup = atlas\n    job_radix = 0\n"
    assert_one_more_job_waits(torque, f"    Variable_List = A=1\n    euser = cms001\n    egroup = cms\n{arguments}")


def test_records_that_lack_what_the_server_always_prints_are_part_of_the_variables(openpbs):
    value = f"\n\n{job(98)}{job(99, 'Z')}"
    assert_one_more_job_waits(openpbs, f"    Variable_List = A={value},PBS_O_HOST=ce\n    project = p\n")


def test_a_whole_record_in_a_variable_is_harmless_as_each_product_escapes_it(either):
    value = f"\n    euser = a\n    egroup = atlas\n    submit_args = x\n\n{job(99, more=QUEUED)}"
    escaped = value.replace("\n", "\\\n" if either.is_torque else "\\n")
    assert_one_more_job_waits(either, f"    Variable_List = A={escaped}\n    euser = cms001\n    egroup = cms\n")


def test_an_imitation_with_impossible_figures_is_no_outage_and_hides_no_job(torque):
    figures = f"    exec_host = a/{'9' * 5000}\n    job_array_request = %{'9' * 5000}\n    Priority = \u00b2\n"
    torque.add_jobs(job(90, more=f"    submit_args = \n\n{job(98, '?!')}{job(99, queue='none', more=figures)}"))
    assert sum(tally.jobs for tally in torque.snapshot().jobs if tally.kind.queues == ("gpu",)) == 2


def test_an_imitation_that_ends_in_variables_hides_no_later_job(torque):
    imitation = job(99, queue="none", more=f"{QUEUED}    Variable_List = x\n")
    ces = torque.add_jobs(job(90, more=f"    submit_args = \n\n{imitation}")).entries().ces
    assert [counts(ces[queue]) for queue in ("gpu", "long", "short")] == [(2, 0), (2, 1), (3, 5)]


def test_a_state_that_follows_the_variables_is_found(either):
    record = "Job Id: {}.s\n    Job_Owner = cms001\n    Variable_List = f=() {{ a\n b\n}}\n    job_state = R\n"
    either.add_jobs(*(record.format(number) + "    queue = gpu\n\n" for number in (90, 91)))
    assert counts(either.ce("gpu")) == (3, 0)


class Chunks(Output):
    def __init__(self, text, size):
        super().__init__(["qstat"])
        self.data, self.size = text.encode(), size

    def chunks(self):
        yield from (self.data[start : start + self.size] for start in range(0, len(self.data), self.size))
        self.status = 0


PIECES = [
    "\n",
    "\n\n",
    "\n\t",
    "\\",
    "Job Id: 9.s",
    "    job_state = R",
    "    queue = x",
    "    project = p",
    "y" * 3000,
]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), st.integers(1, 9000))
def test_variables_without_an_owners_line_change_nothing_however_the_output_arrives(value, size):
    text = job(1, "Q", more=f"    Variable_List = {value}\n    project = p\n") + job(2, "H")
    found = [
        (each.id, each.attributes["job_state"], each.attributes["queue"]) for each in job_records(Chunks(text, size))
    ]
    assert found == [("1.s", "Q", "gpu"), ("2.s", "H", "gpu")]


def test_record_keeps_no_variables_or_arguments_and_replays_the_same(either, tmp_path):
    more = "    Variable_List = TOKEN=hunter2\nhunter2\n    euser = u\n    egroup = lhcb\n    submit_args = hunter2\n"
    either.add_jobs(job(90, more=more))
    config = write_config(tmp_path, batch={"bin_dir": either.cluster.as_programs(), "system": "pbs"})
    assert run("record", "-c", config, tmp_path / "kept").status == 0
    kept = b"".join(path.read_bytes() for path in (tmp_path / "kept").iterdir())
    assert [word for word in (b"hunter2", b"Variable_List", b"PBS_O_", b"Job_Name") if word in kept] == []
    # The programs answer as on the day of their recording, and its reservation was still to come then.
    manifest = tmp_path / "kept" / "commands.json"
    that_day = {"recorded_at": either.cluster.manifest["recorded_at"]}
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), **that_day}))
    replayed, original = run("ldif", "-c", config, "--replay", tmp_path / "kept").entries, either.entries()
    for queue in original.ces:
        for key in ("RunningJobs", "WaitingJobs", "SuspendedJobs", "UsedSlots", "RequestedSlots", "FreeSlots"):
            values = [
                {vo: share[f"Share{key}"] for vo, share in each.shares(queue).items()} for each in (replayed, original)
            ]
            assert values[0] == values[1], (queue, key)

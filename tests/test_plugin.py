"""Plugin mode, merged by the real bdii-update over the reference LDIF."""

import shutil
import subprocess

import pytest

from tests.support.bdii import Bdii
from tests.support.command import run
from tests.support.recordings import REFERENCE, write_config
from tests.validation.samples import changed, codes


@pytest.fixture
def bdii():
    with Bdii() as server:
        for name in ("glue1.ldif", "glue2.ldif"):
            shutil.copy(REFERENCE / name, server.gip / "ldif")
        yield server


def merged(bdii, cluster, **config):
    result = cluster.run("ldif", "--plugin", "--gip-dir", bdii.gip, **config)
    bdii.provide(result.stdout, "plugin")
    bdii.start()
    return bdii.wait_until(
        lambda found: (len(found.of("GlueKey")), len(found.of("GLUE2Entity"))) == (4, 8), "all"
    ), result


def edit(path, change):
    path.write_text(change(path.read_text()))


def test_dynamic_values_replace_static_ones_and_missing_ones_arrive(bdii, cluster):
    slurm = cluster("slurm26.05-a")
    (entries, result), own = merged(bdii, slurm), slurm.entries()
    pairs = [(entries.ces["grid"], own.ces["grid"]), (entries.views("grid")["atlas"], own.views("grid")["atlas"])]
    pairs.append((entries.shares("grid")["atlas"], own.shares("grid")["atlas"]))
    for found, expected in pairs:
        dynamic = [
            name for name in expected.attributes if name.startswith(("GlueCEState", "GlueCEPolicy", "GLUE2Comp"))
        ]
        dynamic = [name for name in dynamic if not name.endswith(("Key", "GuaranteedMainMemory"))]
        assert {name: found.all(name) for name in dynamic} == {name: expected.all(name) for name in dynamic}
    assert entries.ces["grid"]["ImplementationName"] == "CREAM"
    assert entries.ces["grid"].all("Capability") == ["CPUScalingReferenceSI00=3000", "MaxMemoryMB=251904"]
    assert entries.shares("grid")["atlas"]["GuaranteedMainMemory"] == 4000
    assert (result.stderr, result.stdout.count("dn: "), codes(result.stdout)) == ("", 3, [])


def test_a_placeholder_for_a_limit_that_does_not_exist_goes(bdii, cluster):
    placeholders = "GLUE2ComputingShareMaxWallTime: 999999999 & GLUE2ComputingShareGuaranteedMainMemory: 444444"
    edit(
        bdii.gip / "ldif/glue2.ldif",
        lambda text: changed(text, f"{placeholders} & GLUE2ComputingShareMappingQueue: gpu"),
    )
    share = merged(bdii, cluster("slurm26.05-a"))[0].shares("gpu")["atlas"]
    assert (share["MaxWallTime"], share["GuaranteedMainMemory"], share["ShareRunningJobs"]) == (None, None, 1)


def test_our_fields_in_other_info_are_replaced_and_the_sites_own_values_stay(bdii, cluster):
    static = ["ReferenceJobCPUs=64", "referencejobgpus=9", "FreeGPUs=7", "Contact=admins"]
    added = "".join(f"\nGLUE2EntityOtherInfo: {value}" for value in static)
    line = "GLUE2ComputingShareMappingQueue: grid"
    edit(bdii.gip / "ldif/glue2.ldif", lambda text: text.replace(line, line + added))
    job = {"cpus": 2, "memory_mb": 1000, "wall_minutes": 60}
    entries, _ = merged(bdii, cluster("slurm26.05-a"), queues={"overrides": {"grid": {"job": job}}})
    share = entries.shares("grid")["atlas"]
    ours = ["ReferenceJobCPUs=2", "ReferenceJobMemoryMB=1000", "ReferenceJobGPUs=0", "ReferenceJobWallTime=3600"]
    assert sorted(share.all("OtherInfo")) == sorted(["Contact=admins", *ours])
    assert share["FreeSlots"] == 2 * entries.views("grid")["atlas"]["FreeJobSlots"]
    assert share["MinWallTime"] == 0, "the static value stays, since Slurm has none"


def test_a_vo_needs_no_configuration_if_its_group_has_its_name(bdii, cluster):
    assert merged(bdii, cluster("slurm26.05-a"), vos=None)[0].views("grid")["atlas"]["StateRunningJobs"] == 4


@pytest.mark.parametrize(
    ("recording", "status", "words"), [("volclava-a", 0, "no queue 'grid' is published"), ("torque-down", 1, "qstat")]
)
def test_without_a_queue_or_a_scheduler_entries_are_closed(bdii, cluster, recording, status, words):
    entries, result = merged(bdii, cluster(recording), queues={"exclude": ["grid"]})
    assert (entries.ces["grid"]["Status"], entries.shares("grid")["atlas"]["ServingState"]) == ("Closed", "closed")
    assert result.status == status
    assert words in result.stderr


def test_the_installed_wrapper_finds_the_static_files_beside_it(bdii, cluster, tmp_path):
    config = write_config(
        tmp_path, batch={"bin_dir": cluster("slurm26.05-a").as_programs()}, state_dir=tmp_path / "state"
    )
    assert run("install", "-c", config, "--gip-dir", bdii.gip).status == 0
    assert run("install", "-c", config, "--gip-dir", bdii.gip, "--plugin").status == 0
    assert not list((bdii.gip / "provider").iterdir()), "one wrapper replaces the other"
    printed = subprocess.check_output(bdii.gip / "plugin/glue-provider", env={"PATH": "/usr/bin:/bin"}, text=True)
    assert "replace: GlueCEStateRunningJobs\nGlueCEStateRunningJobs: 12\n" in printed


def test_install_leaves_anothers_file_alone(tmp_path):
    (tmp_path / "provider").mkdir()
    (tmp_path / "provider/glue-provider").write_text("mine")
    assert run("install", "--gip-dir", tmp_path).status == 2
    assert (tmp_path / "provider/glue-provider").read_text() == "mine"


def test_no_static_entries_is_a_clear_error(cluster, tmp_path):
    result = cluster("slurm26.05-a").run("ldif", "--plugin", plugin={"static_dir": tmp_path})
    assert result.status == 2
    assert "plugin.static_dir" in result.stderr


def test_a_mistake_or_a_stray_file_does_not_let_static_values_through(bdii, cluster):
    (bdii.gip / "ldif/gone.ldif").symlink_to("nowhere")
    slurm = cluster("slurm26.05-a")
    result = slurm.run("ldif", "--plugin", "--gip-dir", bdii.gip)
    assert (result.status, result.stdout.count("dn: "), result.stderr.count("gone.ldif")) == (0, 3, 1)
    result = slurm.run("ldif", "--plugin", "--gip-dir", bdii.gip, outag={"grace": 1})
    assert (result.status, result.stdout.lower().count(": closed\n")) == (2, 3)


def test_a_role_gets_its_own_counts_or_a_warning(bdii, cluster):
    edit(bdii.gip / "ldif/glue1.ldif", lambda text: text.replace("VO:atlas", "VOMS:/atlas/Role=production"))
    edit(bdii.gip / "ldif/glue2.ldif", lambda text: text.replace("vo:atlas", "atlas"))
    slurm = cluster("slurm26.05-a")
    assert "gets the counts of all atlas" in slurm.run("ldif", "--plugin", "--gip-dir", bdii.gip).stderr
    entries, _ = merged(
        bdii, slurm, vos={"/atlas/Role=production": {"accounts": ["atlasprd"]}, "atlas": {"accounts": ["atlas"]}}
    )
    assert (
        entries.views("grid")["atlas"]["StateRunningJobs"],
        entries.shares("grid")["atlas"]["ShareRunningJobs"],
    ) == (1, 3)


def test_a_provider_stays_while_there_is_nothing_to_fill_in(tmp_path):
    run("install", "--gip-dir", tmp_path, "--user", "root", "-c", write_config(tmp_path, state_dir=tmp_path / "state"))
    result = run("install", "--gip-dir", tmp_path, "--user", "root", "-c", tmp_path / "site.yaml", "--plugin")
    assert "plugin.static_dir" in result.stderr
    assert (tmp_path / "provider/glue-provider").exists()

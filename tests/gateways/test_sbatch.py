"""The options that a gateway adds to a Slurm job."""

import pytest

from glue_provider.backends.slurm.reference_job.sbatch import as_submitted
from glue_provider.model import GatewayJob, JobRequest

DEFAULT = JobRequest(cpus=1, memory=2000, memory_follows_cpus=True)


def added(text):
    return as_submitted(GatewayJob("ARC", DEFAULT, {"slurm_requirements": text}))


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        ("--gres=gpu:a100:2", {"gpus": 2, "options": (("gres", "gres/gpu:a100=2"),)}),
        ("-G 1 -t 1-0", {"gpus": 1, "wall_time": 86400}),
        ("--constraint 'el9&ib' -AGrid", {"options": (("account", "grid"), ("features", "el9&ib"))}),
        ("-c 4", {"cpus": 4, "memory": 8000}),
        ("--mem-per-cpu=3G --exclusive", {"memory": 3072, "options": (("exclusive", "NODE"),)}),
        ("--nodes=1 --no-requeue --export=ALL", {}),
    ],
)
def test_what_we_count(text, changes):
    assert added(text) == GatewayJob("ARC", DEFAULT._replace(**changes))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("--bb=password --nodes=2", ("--bb", "--nodes")),
        ("--mem=4000", ("--mem",)),
        ("--time=soon", ("--time",)),
        ("'password", ("slurm_requirements",)),
    ],
)
def test_of_the_rest_only_the_name_stays(text, names):
    assert added(text) == GatewayJob("ARC", DEFAULT, uncounted=names)

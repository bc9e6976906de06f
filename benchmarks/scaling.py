"""Generated listings: ten times the jobs, nodes, queues or VOs"""

import shutil

from benchmarks.measure import medians, once, provider, show, with_peak
from tests.support.recordings import Cluster, write_config
from tests.support.synthetic import JOB_COMMANDS, large_slurm, with_many_jobs


def _arguments(cluster, **config):
    return "ldif", "--replay", cluster.recording, "-c", write_config(cluster.folder, **config)


def _jobs(folder):
    for name in JOB_COMMANDS:
        results = []
        for jobs in (100_000, 1_000_000):
            results.append(with_peak(folder, *_arguments(with_many_jobs(name, folder / "jobs", jobs))))
            shutil.rmtree(folder / "jobs")
            (cost, peak), (first_cost, first_peak) = results[-1], results[0]
            growth = f", {peak / first_peak:.2f} x the memory, {cost.seconds / first_cost.seconds:.1f} x the time"
            show(f"{name}, {jobs:,} jobs", cost, f"{peak:.0f} MB{growth if len(results) > 1 else ''}")


def _array(folder):
    def listing(name, job):
        line = f"{job}|PENDING|grid|cms001|cms|cms|normal|1|1|1|N/A|1:00|9|(null)|Priority\n"
        arguments = _arguments(Cluster("slurm26.05-a", folder / name).answer("squeue", line))
        return lambda: once(provider(*arguments))

    costs = medians(5, job=listing("job", "7"), array=listing("array", "7_[0-999999]"))
    show(
        "an array of a million tasks", costs["array"], f"{costs['array'].seconds / costs['job'].seconds:.2f} x one job"
    )


def _output(folder):
    small = {"nodes": 1000, "queues": 10, "vos": 10}
    sizes = {"small": small, **{name: {**small, name: 10 * number} for name, number in small.items()}}
    runs, lengths = {}, {}
    for name, size in sizes.items():
        cluster = large_slurm(folder / name, size["nodes"], size["queues"])
        config = {"vos": {f"vo{number}": {} for number in range(size["vos"])}, "publish": {"hosts": True}}
        config["queues"] = {"overrides": {queue: {"vos": list(config["vos"])} for queue in cluster.entries().ces}}
        lengths[name] = len(cluster.run("ldif", **config).stdout)
        runs[name] = lambda arguments=_arguments(cluster, **config): once(provider(*arguments))  # noqa: B008
    costs = medians(3, **runs)
    show("1,000 nodes, 10 queues, 10 VOs", costs["small"], f"{lengths['small'] / 1e6:.1f} MB of LDIF")
    for name in small:
        ratios = costs[name].seconds / costs["small"].seconds, lengths[name] / lengths["small"]
        show(f"ten times the {name}", costs[name], "{:.1f} x the time for {:.1f} x the output".format(*ratios))


def run(folder):
    _jobs(folder)
    _array(folder)
    _output(folder)

"""Slurm as the judge of FreeJobSlots: read the figure, then start jobs until Slurm starts no more.

For a long run: `python -m tests.slurm.judge FIRST_SEED NUMBER [--idle]`.
"""

import argparse
import contextlib
import io
import tempfile
import time

from tests.slurm.busy_sites import draw_busy_site
from tests.slurm.live import fill, publish, starts_now
from tests.slurm.sites import MEMBERS, QUEUE, draw_site
from tests.slurm.usual_sites import draw_busy_usual_site, draw_usual_site
from tests.support.judging import Verdict, score
from tests.support.slurm import Slurm

VOS = {vo: {"accounts": [vo]} for vo in MEMBERS}
VOS["atlas"]["accounts"].append("pilots")
EVERYONE = [user for users in MEMBERS.values() for user in users] + ["root"]
_MORE_THAN_FIT = 200
_USUAL, _ENOUGH = 11, 10  # jobs that a VO tries to start, and those that make a usual job
_OPTIONS = {"cpus": "--cpus-per-task={}", "memory_mb": "--mem={}", "gpus": "--gres=gpu:{}", "wall_minutes": "--time={}"}


def one_slurmdbd():
    """Its first cluster is there only to tell it of GPUs and licences."""
    settings = "GresTypes=gpu\nLicenses=solver\nAccountingStorageTRES=gres/gpu,license/solver\n"
    return Slurm(f"{settings}NodeName=none NodeAddr=127.0.0.2\nPartitionName=none\n", accounting=True)


def judge(slurm, site, folder):
    """The verdicts on a site where nothing waits. Each VO meets the jobs that those before it have started."""
    _set_up(slurm, f"site{site.seed}", site)
    for user, options in site.jobs:
        starts_now(slurm, user, *options)  # a job that the site's limits refuse is simply not there
    usual = {vo: job for vo, job in site.usual_jobs.items() if _start_usual_jobs(slurm, vo, job)}
    for change in site.changes:
        with contextlib.suppress(AssertionError):  # a reservation of cores that are busy is simply not there
            slurm("scontrol", *change.split())
    is_magnetic = any("MAGNETIC" in change for change in site.changes)
    verdicts = []
    for vo in usual if site.usual_jobs else site.judged:
        published, wait = _published(slurm, site, vo, folder)
        users = MEMBERS[vo] if vo else EVERYONE
        if is_magnetic:  # Slurm then starts jobs only in its scheduling cycle
            started = _fill_with_batch_jobs(slurm, users, _options(site), (published or 0) + 1, cycle=1)
        else:
            started = fill(slurm, users, *_options(site, usual.get(vo)))
        verdicts.append(Verdict(vo, published, started, wait))
    return verdicts


def judge_busy(slurm, site, folder):
    """The verdict on a busy site. The new jobs are batch jobs, which queue behind those that wait."""
    _set_up(slurm, f"busy{site.seed}", site)
    if site.usual_job is not None:
        if not _start_usual_jobs(slurm, site.vo, site.usual_job):
            return []
        slurm("scontrol", "update", "NodeName=first01", "State=DRAIN", "Reason=test")
    for user, options in site.running:
        _submit(slurm, user, options.split())
    _wait_until_settled(slurm, site.cycle, lambda: not slurm("squeue", "-h", "-tPD").strip())
    for change in site.changes:
        slurm("scontrol", *change.split())
    for user, options in site.backlog:
        _submit(slurm, user, options.split())
    _wait_until_settled(slurm, site.cycle)
    for user, options in site.burst:
        _submit(slurm, user, options.split())
    published, wait = _published(slurm, site, site.vo, folder)
    print(slurm("squeue", "-o", "%i %t %P %u %C %l %S %e %N %Y %r"))  # shown when a test fails
    options = _options(site, site.usual_job)
    started = _fill_with_batch_jobs(slurm, MEMBERS[site.vo], options, _MORE_THAN_FIT, site.cycle)
    return [Verdict(site.vo, published, started, wait)]


def _set_up(slurm, name, site):
    (slurm.folder / "job_submit.lua").write_text(site.plugin)
    settings = [*site.settings, "JobSubmitPlugins=lua" if site.plugin else ""]
    slurm.replace_cluster(name, "\n".join(settings) + "\n", site.records)


def _start_usual_jobs(slurm, vo, options):
    """Return whether enough have started. They are batch jobs where the scheduler defers."""
    for _ in range(_USUAL):
        if "defer" in slurm.conf.read_text():
            _submit(slurm, MEMBERS[vo][0], ["-Jusual", f"-p{QUEUE}", *options.split()])
        else:
            starts_now(slurm, MEMBERS[vo][0], "-Jusual", f"-p{QUEUE}", *options.split())

    def jobs(states):
        return len(slurm("squeue", "-h", "-nusual", f"-u{MEMBERS[vo][0]}", f"-t{states}", "-o%i").split())

    _wait_until_settled(slurm, cycle=5, is_done=lambda: not jobs("PD"))
    return jobs("R,CF") >= _ENOUGH


def _options(site, usual_job=None):
    configured = (_OPTIONS[key].format(value) for key, value in site.reference_job.items())
    return [f"-p{QUEUE}", *configured, *(usual_job or "").split()]


def _published(slurm, site, vo, folder):
    """The free slots and the wait."""
    queues = {"overrides": {QUEUE: {"job": site.reference_job}}} if site.reference_job else {}
    entries = publish(slurm, folder, vos=VOS, queues=queues, publish={"glue": [1]}).entries
    entry = entries.views(QUEUE).get(vo) if vo else entries.ces[QUEUE]
    return (entry["FreeJobSlots"], entry["EstimatedResponseTime"]) if entry else (0, None)


def _submit(slurm, user, options):
    with contextlib.suppress(AssertionError):  # a job that Slurm refuses is simply not there
        slurm("sbatch", "-o/dev/null", *options, "--wrap=true", user=user)


def _fill_with_batch_jobs(slurm, users, options, number, cycle):
    for user in users:
        _submit(slurm, user, ["-Jtrial", f"--array=1-{number}", *options])
    _wait_until_settled(slurm, cycle)
    return len(slurm("squeue", "-h", "-ntrial", "-tR,CF", "-o%i").split())


def _wait_until_settled(slurm, cycle, is_done=lambda: False):
    """Until no job has started for three cycles. We cannot count them: Slurm skips a cycle if nothing has changed."""
    running, since = None, time.monotonic()
    while time.monotonic() < since + 3 * cycle + 1 and not is_done():
        if running != (now_running := slurm("squeue", "-h", "-tR,CF", "-o%i")):
            running, since = now_running, time.monotonic()
        time.sleep(0.5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first_seed", type=int)
    parser.add_argument("number", type=int)
    parser.add_argument("--idle", action="store_true", help="draw sites with many kinds of limit, where nothing waits")
    arguments = parser.parse_args()
    draws = (draw_site, draw_usual_site) if arguments.idle else (draw_busy_site, draw_busy_usual_site)
    judge_site = judge if arguments.idle else judge_busy
    verdicts = {False: [], True: []}  # by whether the VOs have usual jobs
    with one_slurmdbd() as slurm:
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.number):
            has_usual_jobs = seed % 3 > 0
            site = draws[has_usual_jobs](seed)
            with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()) as said:
                of_site = judge_site(slurm, site, folder)
            if not all(verdict.exact for verdict in of_site):
                print(site, said.getvalue(), of_site, sep="\n")
            verdicts[has_usual_jobs] += of_site
            print(f"Usual jobs: {score(verdicts[True])}\nOthers: {score(verdicts[False])}", flush=True)


if __name__ == "__main__":
    main()

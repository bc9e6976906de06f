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
from tests.support.judging import Verdict, score
from tests.support.slurm import Slurm

VOS = {vo: {"accounts": [vo]} for vo in MEMBERS}
EVERYONE = [user for users in MEMBERS.values() for user in users] + ["root"]
_MORE_THAN_FIT = 200
_OPTIONS = {"cpus": "--cpus-per-task={}", "memory_mb": "--mem={}", "gpus": "--gres=gpu:{}", "wall_minutes": "--time={}"}


def one_slurmdbd():
    """Its first cluster is there only to tell it of GPUs."""
    settings = "GresTypes=gpu\nAccountingStorageTRES=gres/gpu\nNodeName=none NodeAddr=127.0.0.2\nPartitionName=none\n"
    return Slurm(settings, accounting=True)


def judge(slurm, site, folder):
    """The verdicts on a site where nothing waits. Each VO meets the jobs that those before it have started."""
    slurm.replace_cluster(f"site{site.seed}", "\n".join(site.settings) + "\n", site.records)
    for user, options in site.jobs:
        starts_now(slurm, user, *options)  # a job that the site's limits refuse is simply not there
    for change in site.changes:
        slurm("scontrol", *change.split())
    is_magnetic = any("MAGNETIC" in change for change in site.changes)
    verdicts = []
    for vo in site.judged:
        published, wait = _published(slurm, site, vo, folder)
        users = MEMBERS[vo] if vo else EVERYONE
        if is_magnetic:  # Slurm then starts jobs only in its scheduling cycle
            started = _fill_with_batch_jobs(slurm, users, _options(site), (published or 0) + 1, cycle=1)
        else:
            started = fill(slurm, users, *_options(site))
        verdicts.append(Verdict(vo, published, started, wait))
    return verdicts


def judge_busy(slurm, site, folder):
    """The verdict on a busy site. The new jobs are batch jobs, which queue behind those that wait."""
    slurm.replace_cluster(f"busy{site.seed}", "\n".join(site.settings) + "\n", site.records)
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
    started = _fill_with_batch_jobs(slurm, MEMBERS[site.vo], _options(site), _MORE_THAN_FIT, site.cycle)
    return [Verdict(site.vo, published, started, wait)]


def _options(site):
    return [f"-p{QUEUE}", *(_OPTIONS[key].format(value) for key, value in site.reference_job.items())]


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
    draw, judge_site = (draw_site, judge) if arguments.idle else (draw_busy_site, judge_busy)
    verdicts = []
    with one_slurmdbd() as slurm:
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.number):
            site = draw(seed)
            with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()) as said:
                of_site = judge_site(slurm, site, folder)
            if not all(verdict.exact for verdict in of_site):
                print(site, said.getvalue(), of_site, sep="\n")
            verdicts += of_site
            print(score(verdicts), flush=True)


if __name__ == "__main__":
    main()

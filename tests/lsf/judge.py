"""volclava as the judge of FreeJobSlots: read the figure, then submit jobs and count those that start.

    python -m tests.lsf.judge /opt/volclava FIRST_SEED NUMBER [--idle] [--overtake] [--keep FOLDER]

FreeJobSlots counts the jobs that start behind those that wait. Fair shares can let new jobs pass the waiting jobs of
their own queue, so such a queue first gets one cycle without them. `--overtake` leaves that cycle out.

At most sites, ten or more jobs of one kind run for the judged VO, and the same job is then submitted. An esub sets the
size and the requirement of half of these. At the other sites, the job is configured or asks for nothing.

A site takes about two minutes, most of it waiting for cycles, so several run side by side.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from glue_provider.backends.lsf.settings import SOON_SECONDS
from glue_provider.backends.shared.job_choice import FEWEST_JOBS
from tests.lsf.live import CYCLE_SECONDS, ISOLATED, MASTER, MEMBERS, NEW_JOB_SECONDS, Volclava
from tests.lsf.sites import draw_site
from tests.support.command import run
from tests.support.judging import Verdict, score

_OPTIONS = {"cpus": ("-n", "{}"), "memory_mb": ("-R", "rusage[mem={}]")}
_ATTEMPTS = 3


def judge(lsf, site, folder, may_overtake):
    """None if a cycle came before the new jobs were ready. They would then not have been submitted "now"."""
    _prepare(lsf, site)
    if not _has_usual_job(lsf, site):  # the site has let too few of them start
        site.usual_jobs.pop(site.vo, None)
    cycles = lsf.cycles()
    _change_between_cycles(lsf, site)
    changed_at, last_cycle = time.time(), cycles + SOON_SECONDS // CYCLE_SECONDS
    record(lsf, site, folder)
    # volclava mixes the tasks of arrays that were submitted in the same second.
    time.sleep(max(changed_at + 1 - time.time(), 0))
    paused = []
    if "FAIRSHARE" in site.queues[site.queue] and not (may_overtake or site.is_idle):
        paused = _pause_lower_queues(lsf, site)
        time.sleep(NEW_JOB_SECONDS)
        if lsf.cycles() > cycles:
            return None
        lsf.wait_for_cycles()
        cycles += 1
    _submit_reference_jobs(lsf, site)
    time.sleep(NEW_JOB_SECONDS)
    for queue in paused:
        lsf("badmin", "qact", queue)
    if lsf.cycles() > cycles:
        return None
    started = _count_starts(lsf, site, last_cycle - cycles)
    view = run("ldif", "--replay", folder, "-c", folder / "config.yaml").entries.views(site.queue)[site.vo]
    return Verdict(site.vo, view["FreeJobSlots"], started, view["EstimatedResponseTime"])


def _prepare(lsf, site):
    """It ends just after a cycle."""
    lsf.start()
    _start_usual_jobs(lsf, site)
    for jobs in (site.first_jobs, site.backlog):
        for user, options in jobs:
            lsf.submit(user, *options)
        time.sleep(NEW_JOB_SECONDS)
        lsf.wait_for_cycles()
    if site.fails_for_vo:
        time.sleep(2)


def _start_usual_jobs(lsf, site):
    for vo, job in site.usual_jobs.items():
        for place, user in enumerate(MEMBERS[vo]):
            tasks = len(range(place, job.running, len(MEMBERS[vo])))
            lsf.submit(user, "-q", site.queue, "-J", f"usual[1-{tasks}]", *job.options)
    earlier = None
    while (waiting := lsf.jobs("PEND")) and (waiting != earlier or (site.has_accept_interval and not _is_stuck(lsf))):
        time.sleep(NEW_JOB_SECONDS)
        lsf.wait_for_cycles()
        earlier = waiting


def _is_stuck(lsf):
    return "Just started" not in lsf("bjobs", "-u", "all", "-p")


def _has_usual_job(lsf, site):
    return sum(len(lsf.jobs("RUN", named="usual", user=user)) for user in MEMBERS[site.vo]) >= FEWEST_JOBS


def _change_between_cycles(lsf, site):
    if site.is_idle:
        lsf.end_jobs(lsf.jobs("PEND"))
    usual = lsf.jobs("RUN", named="usual")
    running = [job for job in lsf.jobs("RUN") if job not in usual]
    ending = [job for place, job in enumerate(running) if place * 0.618 % 1 < site.share_that_ends]
    lsf.end_jobs(ending)
    for host in site.closed_hosts:
        lsf("badmin", "hclose", host)
    for user, options in site.new_jobs:
        lsf.submit(user, *options)


def record(lsf, site, folder):
    """The figure comes from a recording, so that a fault can be studied afterwards."""
    config = {
        "site": {"name": "EXAMPLE-SITE"},
        "ce": {"host": f"{MASTER}.example.org"},
        "batch": {"system": "lsf"},
        "vos": {vo: {"groups": [vo]} for vo in MEMBERS},
        "queues": {"overrides": {site.queue: {"job": site.reference_job}} if site.reference_job else {}},
    }
    live = folder.with_suffix(".yaml")
    live.write_text(json.dumps({**config, "batch": {"system": "lsf", "bin_dir": str(lsf.bin_dir), "env": lsf.env}}))
    result = run("record", "-c", live, folder)
    assert result.status == 0, result.stderr
    live.unlink()
    (folder / "config.yaml").write_text(json.dumps(config) + "\n")


def _pause_lower_queues(lsf, site):
    """Their jobs come after the new ones, so they must not get the room meanwhile."""
    priority = site.queues[site.queue]["PRIORITY"]
    lower = [name for name, queue in site.queues.items() if queue["PRIORITY"] < priority]
    for name in lower:
        lsf("badmin", "qinact", name)
    return lower


def _submit_reference_jobs(lsf, site):
    options = [word.format(value) for key, value in site.reference_job.items() for word in _OPTIONS[key]]
    usual = site.usual_jobs.get(site.vo)
    name = f"trial{'-usual' if usual else ''}[1-{_unused_slots(lsf) + 1}]"
    for user in MEMBERS[site.vo]:
        lsf.submit(user, "-q", site.queue, "-J", name, *(usual.options if usual else options))


def _unused_slots(lsf):
    """With the reserved ones."""
    rows = [row.split() for row in lsf("bhosts", "-w").splitlines()[1:]]
    return sum(int(slots) - int(running) for _, _, _, slots, _, running, *_ in rows)


def _count_starts(lsf, site, most_cycles):
    """Until a cycle starts no job of anyone's, and at most for the time that counts as now."""
    earlier = None
    for _ in range(most_cycles):
        lsf.wait_for_cycles()
        running = lsf.jobs("RUN")
        if running == earlier and not site.has_accept_interval:
            break
        earlier = running
    if site.fails_for_vo:
        time.sleep(3)  # a job shows as running until its PRE_EXEC has failed
    return len(lsf.jobs("RUN", named="trial"))


def _judge_here(options):
    site = draw_site(options.first_seed, options.idle)
    folder = options.inside / "recording"
    verdict = judge(Volclava(options.prefix, options.inside, site), site, folder, options.overtake)
    if verdict and options.keep:
        row = {"queue": site.queue, "vo": site.vo, "attribute": "GlueCEStateFreeJobSlots", "value": verdict.started}
        (folder / "truth.json").write_text(json.dumps({"about": "", "expect": [row]}, indent=1) + "\n")
        shutil.copytree(folder, options.keep / str(site.seed), dirs_exist_ok=True)
    print(json.dumps(verdict and [site.vo in site.usual_jobs, verdict]))


def _judge_isolated(options, seed):
    command = [*ISOLATED, sys.executable, "-m", __spec__.name, options.prefix, str(seed), "1"]
    command += [*(["--idle"] if options.idle else []), *(["--keep", options.keep] if options.keep else [])]
    command += ["--overtake"] if options.overtake else []
    for _ in range(_ATTEMPTS):
        with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
            done = subprocess.run([*command, "--inside", scratch], stdout=subprocess.PIPE, text=True)
        if not done.returncode and (answer := json.loads(done.stdout)):
            is_usual, verdict = answer[0], Verdict(*answer[1])
            print(f"site {seed}: {verdict}{', with a usual job' if is_usual else ''}", flush=True)
            return is_usual, verdict
        print(f"site {seed}: {'it failed' if done.returncode else 'a cycle came too early'}", flush=True)
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("prefix", help="where volclava is installed")
    parser.add_argument("first_seed", type=int)
    parser.add_argument("number", type=int)
    parser.add_argument("--idle", action="store_true", help="draw sites on which no job waits")
    parser.add_argument("--overtake", action="store_true", help="also count jobs that pass others by fair shares")
    parser.add_argument("--keep", type=Path, help="an existing folder for the recordings")
    parser.add_argument("--at-once", type=int, default=8, help="how many sites run side by side")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        _judge_here(options)
        return
    seeds = range(options.first_seed, options.first_seed + options.number)
    with ThreadPoolExecutor(options.at_once) as pool:
        judged = list(filter(None, pool.map(lambda seed: _judge_isolated(options, seed), seeds)))
    print("with a usual job:", score([verdict for is_usual, verdict in judged if is_usual]))
    print(score([verdict for _, verdict in judged]) + f"; {len(seeds) - len(judged)} sites not judged")


if __name__ == "__main__":
    main()

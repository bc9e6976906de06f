"""volclava as the judge of FreeJobSlots: read the figure, then submit jobs and count those that start.

    python -m tests.lsf.judge /opt/volclava FIRST_SEED NUMBER [--idle] [--overtake] [--keep FOLDER]

FreeJobSlots counts the jobs that start behind those that wait. Fair shares can let new jobs pass the waiting jobs of
their own queue, so such a queue first gets one cycle without them. `--overtake` leaves that cycle out.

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
from tests.lsf.live import CYCLE_SECONDS, ISOLATED, MASTER, MEMBERS, NEW_JOB_SECONDS, Volclava
from tests.lsf.sites import draw_site
from tests.support.command import run
from tests.support.judging import Verdict, score

_OPTIONS = {"cpus": ("-n", "{}"), "memory_mb": ("-R", "rusage[mem={}]")}
_ATTEMPTS = 3


def judge(lsf, site, folder, may_overtake):
    """None if a cycle came before the new jobs were ready. They would then not have been submitted "now"."""
    _prepare(lsf, site)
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
    for jobs in (site.first_jobs, site.backlog):
        for user, options in jobs:
            lsf.submit(user, *options)
        time.sleep(NEW_JOB_SECONDS)
        lsf.wait_for_cycles()
    if site.fails_for_vo:
        time.sleep(2)


def _change_between_cycles(lsf, site):
    if site.is_idle:
        lsf.end_jobs(lsf.jobs("PEND"))
    running = lsf.jobs("RUN")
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
    for user in MEMBERS[site.vo]:
        lsf.submit(user, "-q", site.queue, "-J", f"trial[1-{sum(site.hosts.values())}]", *options)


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
    print(json.dumps(verdict))


def _judge_isolated(options, seed):
    command = [*ISOLATED, sys.executable, "-m", __spec__.name, options.prefix, str(seed), "1"]
    command += [*(["--idle"] if options.idle else []), *(["--keep", options.keep] if options.keep else [])]
    command += ["--overtake"] if options.overtake else []
    for _ in range(_ATTEMPTS):
        with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
            done = subprocess.run([*command, "--inside", scratch], stdout=subprocess.PIPE, text=True)
        if not done.returncode and (fields := json.loads(done.stdout)):
            print(f"site {seed}: {Verdict(*fields)}", flush=True)
            return Verdict(*fields)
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
        verdicts = list(pool.map(lambda seed: _judge_isolated(options, seed), seeds))
    print(score([verdict for verdict in verdicts if verdict]) + f"; {verdicts.count(None)} sites not judged")


if __name__ == "__main__":
    main()

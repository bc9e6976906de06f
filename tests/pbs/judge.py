"""OpenPBS as the judge of FreeJobSlots: read the figure, then submit jobs until it starts no more.

As root: `PBS_EXEC=/opt/pbs python -m tests.pbs.judge FIRST_SEED NUMBER [--idle] [--keep DIR]`.
`--keep` saves each site in the form of tests/cases. Such a recording has no usual job that was only remembered.
"""

import argparse
import json
import random
import shutil
import tempfile
import time
from pathlib import Path

import yaml

from glue_provider.backends.shared.job_choice import FEWEST_JOBS
from tests.pbs import pilots
from tests.pbs.sites import VOS
from tests.support.command import run
from tests.support.judging import Verdict, score
from tests.support.openpbs import MEMBERS, SERVER, OpenPBS, enter_namespaces
from tests.support.services import wait_for

_CONFIG = {
    "site": {"name": "EXAMPLE-SITE"},
    "ce": {"host": f"{SERVER}.example.org"},
    "batch": {"system": "pbs"},
    "vos": {vo: {"groups": [vo]} for vo in VOS},
}
_JOBS_AT_ONCE = 4


def start_pilots(pbs, site):
    pbs.reset(site.sched_config)
    pbs.set_hosts(site.hosts)
    pbs.set_hook(site.hook)
    pbs.qmgr(*site.settings)
    _submit(pbs, site.pilots)
    assert len(pbs.select(f"-N{pilots.NAME}")) == len(site.pilots), "the hook has not changed them all"
    _settle(pbs)


def has_usual_job(pbs, site):
    running = pbs.select("-sR", f"-N{pilots.NAME}", f"-u{','.join(MEMBERS[site.vo])}")
    return len(running) >= FEWEST_JOBS


def set_up(pbs, site, is_busy):
    """Up to the scheduler's last cycle."""
    _submit(pbs, site.jobs)
    _settle(pbs)
    if not is_busy:
        pbs.delete(pbs.select("-sQ"))
    _submit(pbs, site.backlog)
    _settle(pbs)
    _end_some_jobs(pbs, site, site.ending)
    _submit(pbs, site.urgent)
    _settle(pbs)
    _next_second()
    _settle(pbs)
    _next_second()


def make_late_changes(pbs, site):
    pbs.qmgr(*site.late_settings)
    _submit(pbs, site.late_jobs)
    _end_some_jobs(pbs, site, site.late_ending)
    if site.late_hold is not None:
        for job in pbs.select("-sQ")[site.late_hold :][:1]:
            pbs("qhold", job)


def fill(pbs, site, options):
    """Each member in turn submits reference jobs, and takes back those that do not start. Gives the number started."""
    started = 0
    for user in MEMBERS[site.vo]:
        while True:
            jobs = {pbs.submit(user, f"-q{site.queue}", *options) for _ in range(_JOBS_AT_ONCE)} - {""}
            _settle(pbs)
            running = jobs.intersection(pbs.select("-sR"))
            started += len(running)
            pbs.delete(list(jobs - running))
            if len(running) < _JOBS_AT_ONCE:
                break
    return started


def _next_second():
    """PBS's times are in whole seconds. At a real site, what happens here within one takes minutes."""
    second = int(time.time())
    wait_for(lambda: int(time.time()) > second, "the clock")


def _submit(pbs, jobs):
    for job in jobs:
        pbs.submit(job.user, *job.options)


def _settle(pbs):
    """Until a cycle changes nothing."""
    seen = []
    while len(seen) < 2 or seen[-1] != seen[-2]:
        pbs.run_cycle()
        seen.append(pbs.select("-T", "-sR"))


def _end_some_jobs(pbs, site, share):
    running = [job for job in pbs.select("-sR") if "[" not in job]
    pbs.end(random.Random(site.seed).sample(running, round(share * len(running))))


def _write_config(pbs, folder):
    """PBS's commands run as an ordinary account, which sees less than root."""
    programs = folder / "bin"
    programs.mkdir()
    for name in ("qstat", "pbsnodes", "pbs_rstat", "qmgr"):
        command = f"{shutil.which('setpriv')} --reuid=nobody --regid=nogroup --clear-groups {pbs.bin / name}"
        (programs / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (programs / name).chmod(0o755)
    path = folder / "config.yaml"
    batch = {"system": "pbs", "bin_dir": str(programs)}
    path.write_text(yaml.safe_dump({**_CONFIG, "batch": batch, "state_dir": str(folder / "state")}))
    return path


def _write_truth(case, site, started):
    row = {"queue": site.queue, "vo": site.vo, "attribute": "GlueCEStateFreeJobSlots", "value": started}
    (case / "truth.json").write_text(json.dumps({"about": f"Seed {site.seed}.", "expect": [row]}, indent=1) + "\n")
    (case / "config.yaml").write_text(yaml.safe_dump(_CONFIG, sort_keys=False))


def judge(pbs, site, is_busy, config, case=None):
    """With the job that was submitted. The provider runs twice, so it remembers pilots that end in between."""
    start_pilots(pbs, site)
    assert run("ldif", "-c", config).status == 0
    is_remembered = has_usual_job(pbs, site)
    set_up(pbs, site, is_busy)
    with pbs.between_cycles():
        make_late_changes(pbs, site)
        options = site.usual if is_remembered or has_usual_job(pbs, site) else ()
        result = run("ldif", "-c", config)
        assert result.status == 0, result.stderr
        if case:
            assert run("record", "-c", config, case).status == 0
    view = result.entries.views(site.queue)[site.vo]
    started = fill(pbs, site, options)
    if case:
        _write_truth(case, site, started)
    return Verdict(site.vo, view["FreeJobSlots"], started, view["EstimatedResponseTime"]), options


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first_seed", type=int)
    parser.add_argument("number", type=int)
    parser.add_argument("--idle", action="store_true", help="draw sites where no job waits")
    parser.add_argument("--keep", type=Path, metavar="DIR")
    options = parser.parse_args()
    enter_namespaces("tests.pbs.judge")
    pbs, verdicts, with_usual_job = OpenPBS(), [], []
    for seed in range(options.first_seed, options.first_seed + options.number):
        site, case = pilots.draw_site_with_pilots(seed, not options.idle), options.keep and options.keep / str(seed)
        with tempfile.TemporaryDirectory() as folder:
            verdict, job = judge(pbs, site, not options.idle, _write_config(pbs, Path(folder)), case)
        verdicts.append(verdict)
        with_usual_job += [verdict] if job else []
        print(f"seed {seed}: {verdict} in {site.queue} {' '.join(job)}", flush=True)
    print(f"{score(verdicts)}\nWith a usual job: {score(with_usual_job)}")


if __name__ == "__main__":
    main()

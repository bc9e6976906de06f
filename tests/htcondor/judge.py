"""HTCondor as the judge of FreeJobSlots: read the figure, then submit more jobs than that and count those that start.

For a long run: `python -m tests.htcondor.judge FIRST_SEED NUMBER [--idle] [--same-cycle] [--keep DIR]`.

The figure is read between two negotiation cycles. It counts the jobs that start behind those that wait, so these get
their cycle first. With `--same-cycle` they compete with the new jobs, of which HTCondor's fair share then starts more.
"""

import argparse
import contextlib
import random
import tempfile
from pathlib import Path

from tests.htcondor.sites import Jobs, busy_site, idle_site, request_lines
from tests.support.command import run
from tests.support.htcondor import DOMAIN, USERS, Pool
from tests.support.judging import Verdict, score
from tests.support.services import wait_for

_MORE_THAN_FIT = 50


def judge(site, folder, same_cycle=False):
    """It leaves the configuration and a recording in `folder`."""
    with Pool(site.startds, site.schedds, site.settings) as pool:
        _run_earlier_jobs(pool, site)
        slots = site.queues.get(site.queue, {}).get("slots", "true")
        new_jobs = Jobs(site.vo, (*request_lines(site.reference_job), f"requirements = {slots}"), _MORE_THAN_FIT)
        with pool.between_cycles() if site.keeps_backlog else contextlib.nullcontext():
            _change_since_last_cycle(pool, site)
            view = _published(pool, site, Path(folder))
            cluster = _submit(pool, site, new_jobs) if same_cycle else None
        if cluster is None:
            if site.keeps_backlog:
                pool.wait_until_quiet()
            cluster = _submit(pool, site, new_jobs)
        published = view["FreeJobSlots"]
        with contextlib.suppress(AssertionError):  # the verdict says so
            wait_for(lambda: pool.running(cluster) >= (published or 0), "the promised jobs")
        pool.wait_until_quiet()
        return Verdict(site.vo, published, pool.running(cluster), view["EstimatedResponseTime"])


def _run_earlier_jobs(pool, site):
    for vo, cpus in site.ceilings.items():
        pool("condor_userprio", "-setceiling", f"{USERS[vo]}@{DOMAIN}", cpus)
    if site.shut_out:
        pool.restart_negotiator(f'NEGOTIATOR_JOB_CONSTRAINT = Owner != "{USERS[site.shut_out]}"')
    for jobs in site.earlier:
        _submit(pool, site, jobs)
    pool.wait_until_quiet()
    if site.keeps_backlog:
        pool.age_idle_jobs(3600)
    else:
        pool.remove_waiting()


def _change_since_last_cycle(pool, site):
    chance = random.Random(0)
    for schedd in site.schedds:
        running = pool("condor_q", "-allusers", "-run", "-af:j", "JobStatus", schedd=schedd).split()[::2]
        if ended := chance.sample(running, round(site.ended * len(running))):
            pool("condor_rm", *ended, schedd=schedd)
    wait_for(lambda: "3" not in pool("condor_q", "-global", "-allusers", "-af", "JobStatus").split(), "jobs to end")
    pool.settle()
    if site.drained:
        pool.drain(site.drained, site.by_defrag)
    for jobs in site.fresh:
        _submit(pool, site, jobs)
    pool.settle()


def _submit(pool, site, jobs):
    group = [f"accounting_group = {site.groups[jobs.vo]}"] if jobs.vo in site.groups else []
    return pool.submit(jobs.vo, *jobs.lines, *group, count=jobs.count, schedd=jobs.schedd)


def _published(pool, site, folder):
    config = pool.config(
        folder,
        ce={"host": f"ce1.{DOMAIN}"},
        batch={"htcondor": {"queues": site.queues} if site.queues else {}},
        queues={"overrides": {"*": {"max_wall_minutes": 60, "job": site.reference_job}}},
    )
    recorded = run("record", "-c", config, folder / "recording")
    assert recorded.status == 0, recorded.stderr
    return run("ldif", "-c", config, "--replay", folder / "recording").entries.views(site.queue)[site.vo]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first_seed", type=int)
    parser.add_argument("number", type=int)
    parser.add_argument("--idle", action="store_true")
    parser.add_argument("--same-cycle", action="store_true")
    parser.add_argument("--keep", metavar="DIR", help="keep each site's recording there")
    options = parser.parse_args()
    verdicts = []
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(options.first_seed, options.first_seed + options.number):
            site = idle_site(seed) if options.idle else busy_site(seed)
            folder = Path(options.keep or scratch) / str(seed)
            folder.mkdir(parents=True)
            verdicts.append(judge(site, folder, options.same_cycle))
            print(seed, verdicts[-1], "" if verdicts[-1].exact else site, flush=True)
    print(score(verdicts))


if __name__ == "__main__":
    main()

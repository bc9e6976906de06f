"""HTCondor as the judge of FreeJobSlots: read the figure, then submit more jobs than that and count those that start.

For a long run: `python -m tests.htcondor.judge FIRST_SEED NUMBER [--idle] [--same-cycle] [--keep DIR]`.

The figure is read between two negotiation cycles. It counts the jobs that start behind those that wait, so these get
their cycle first. With `--same-cycle` they compete with the new jobs, of which HTCondor's fair share then starts more.
"""

import argparse
import contextlib
import random
import shutil
import tempfile
from pathlib import Path

from tests.htcondor.sites import Jobs, busy_site, idle_site, request_lines
from tests.support.command import run
from tests.support.htcondor import DOMAIN, USERS, VOS, Pool
from tests.support.judging import Verdict, score
from tests.support.services import wait_for

_MORE_THAN_FIT = 100


def judge(site, folder, same_cycle=False):
    """It leaves the configuration and a recording in `folder`."""
    with Pool(site.startds, site.schedds, site.settings) as pool:
        config = _config(pool, site, folder)
        _run_earlier_jobs(pool, site, config)
        slots = site.queues.get(site.queue, {}).get("slots", "true")
        new_jobs = Jobs(site.vo, (*request_lines(site.reference_job), f"requirements = {slots}"), _MORE_THAN_FIT)
        if site.usual:
            new_jobs = site.usual[-1]._replace(count=_MORE_THAN_FIT)
        with pool.between_cycles() if site.keeps_backlog else contextlib.nullcontext():
            _change_since_last_cycle(pool, site)
            view = _published(site, config)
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


def _run_earlier_jobs(pool, site, config):
    for vo, cpus in site.ceilings.items():
        pool("condor_userprio", "-setceiling", f"{USERS[vo]}@{DOMAIN}", cpus)
    if site.shut_out:
        pool.restart_negotiator(f'NEGOTIATOR_JOB_CONSTRAINT = Owner != "{USERS[site.shut_out]}"')
    if site.usual:
        clusters = [_submit(pool, site, jobs) for jobs in site.usual]
        wait_for(lambda: sum(map(pool.running, clusters)) == sum(jobs.count for jobs in site.usual), "the usual jobs")
        assert run("ldif", "-c", config).status == 0  # the state remembers them, since some or all will end
        if site.is_remembered:
            pool("condor_rm", *clusters)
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


def _config(pool, site, folder):
    """Without a usual job, the configuration says what the VO sends, and in which accounting group."""
    own = {} if site.usual else {"job": site.reference_job}
    if site.vo in site.groups and not site.usual:
        own["accounts"] = [site.groups[site.vo]]
    return pool.config(
        folder,
        ce={"host": f"ce1.{DOMAIN}"},
        batch={"htcondor": {"queues": site.queues} if site.queues else {}},
        queues={"overrides": {"*": {"max_wall_minutes": 60}}},
        vos={**VOS, site.vo: {**VOS[site.vo], **own}},
    )


def _published(site, config):
    """From a recording, which must do without the state."""
    recording = config.parent / "recording"
    recorded = run("record", "-c", config, recording)
    assert recorded.status == 0, recorded.stderr
    shutil.rmtree(config.parent / "state", ignore_errors=True)
    return run("ldif", "-c", config, "--replay", recording).entries.views(site.queue)[site.vo]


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

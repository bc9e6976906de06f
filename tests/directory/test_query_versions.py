"""A site's figures and its rank are the same in GLUE 1.3 and in GLUE 2."""

import pytest

from tests.directory.glue_samples import BASE, ce, endpoint, query, service, share
from tests.support.slapd import Slapd

GATEWAYS = {"slurm26.05-a": "arc", "openpbs-empty": "cream", "torque-manager": "gram", "htcondor-a": "htcondor-ce"}


def both_versions(host, jobs=None, cpus=1, wait=None, waiting=0, in_gateway=0):
    slots = None if jobs is None else jobs * cpus
    job = [f"ReferenceJob{fact}" for fact in (f"CPUs={cpus}", "MemoryMB=2000", "GPUs=0", "WallTime=3600")]
    glue1 = ce(
        f"{host}:2811/nordugrid-SLURM-q",
        Name="q",
        InfoContactString=f"https://{host}:443/arex",
        StateFreeJobSlots=jobs,
        StateWaitingJobs=waiting + in_gateway,
        StateEstimatedResponseTime=wait,
        PolicyMaxWallClockTime=600,
    )
    glue2 = share(
        f"urn:{host}:q",
        host,
        other_info=job,
        MappingQueue="q",
        FreeSlots=slots,
        FreeSlotsWithDuration=f"{slots}:3600" if slots else None,
        WaitingJobs=waiting,
        PreLRMSWaitingJobs=in_gateway,
        EstimatedAverageWaitingTime=wait,
        MaxWallTime=36000,
        MaxCPUTime=60,
        MaxTotalCPUTime=60 * cpus,
    )
    return glue1, service(host, "UNDEFINEDVALUE") + endpoint(f"{host}-e", host) + glue2


def test_each_version_alone_and_both_together_give_one_answer(slapd):
    best_first = {
        "narrow": {"jobs": 5, "wait": 0},
        "wide": {"jobs": 3, "cpus": 8, "wait": 0},
        "room": {"jobs": 40, "cpus": 2},
        "false-zero": {"jobs": 0, "wait": 0},
        "full": {"jobs": 0, "wait": 86400, "waiting": 30, "in_gateway": 12},
        "full-and-silent": {"jobs": 0},
        "silent": {},
    }
    glue1, glue2 = map("".join, zip(*(both_versions(host, **site) for host, site in best_first.items())))

    def answer(base=""):
        rows = query(slapd, "--vo", "atlas", "--wall-time", 600, "--cpus", 8, base=base).values()
        return [{**row, "ce": None} for row in rows]

    slapd.ldapadd(glue1)
    alone = answer()
    assert [(row["submission_url"], row["free_slots"]) for row in alone] == [
        (f"https://{host}:443/arex", site.get("jobs")) for host, site in best_first.items()
    ]
    slapd.ldapadd(glue2)
    assert answer("o=glue") == answer() == alone


@pytest.mark.parametrize(("name", "gateway"), GATEWAYS.items())
def test_our_own_site_gives_one_answer_through_both_versions(cluster, slapd, name, gateway):
    vos = {"cms": {"groups": ["cms"], "accounts": ["cms"], "job": {"cpus": 2}}}
    slapd.ldapadd(cluster(name).run("ldif", ce={"gateway": gateway, "version": "7.0.0"}, vos=vos).stdout)

    def answer(base):
        rows = query(slapd, "--vo", "cms", "--all", "--no-follow", base=base).values()
        return [{**row, "ce": None, "url": None} for row in rows]

    first = answer("o=grid")
    assert first == answer("o=glue")
    assert all(row["submission_url"] and row["interface"] for row in first)
    assert any(row["free_slots"] for row in first)


def test_free_slots_that_the_job_cannot_use_do_not_raise_the_rank(slapd):
    figures = {"Capability": "MaxGPUsPerJob=1", "StateEstimatedResponseTime": None}
    slapd.ldapadd(ce("room", StateFreeJobSlots=4, **figures) + ce("queue", Capability="MaxGPUsPerJob=1"))
    first = [next(iter(query(slapd, *options))) for options in (["--cpus", 4], ["--cpus", 5], ["--gpus", 1])]
    assert first == ["room", "queue", "queue"]


def test_slots_count_only_if_they_stay_free_for_long_enough(slapd):
    durations = {"steps": "20:600 8:3600", "endless": "20:600 2", "odd": "soon", "unsaid": None}
    figures = {"FreeSlots": 16, "EstimatedAverageWaitingTime": 0}
    slapd.ldapadd(service("a"))
    slapd.ldapadd("".join(share(name, "a", FreeSlotsWithDuration=text, **figures) for name, text in durations.items()))

    def found(minutes):
        rows = query(slapd, "--wall-time", minutes)
        return [(rows[name]["free_slots"], rows[name]["response_time"]) for name in durations]

    assert found(10) == [(16, 0)] * 4
    assert found(60) == [(8, 0), (2, 0), (16, 0), (16, 0)]
    assert found(61) == [(0, None), (2, 0), (16, 0), (16, 0)]


def test_a_ce_has_the_shortest_wall_time_and_the_open_door_of_its_share(slapd):
    with Slapd() as site:
        ces = "".join(ce(f"a:1/{q}", f"{site.url}/{BASE}", Name=q, AccessControlBaseRule=None) for q in ("all", "none"))
        site.ldapadd(ces)
        slapd.ldapadd(ces + service("a") + share("urn:a:all", "a", rule="ALL", MappingQueue="all", MinWallTime=3600))
        for base, options in (("", []), ("", ["--no-follow"]), ("o=glue", [])):
            answers = (query(slapd, "--vo", "any", "--wall-time", each, *options, base=base) for each in (59, 60))
            assert [[row["queue"] for row in rows.values()] for rows in answers] == [[], ["all"]]

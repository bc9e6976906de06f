import time

import pytest

from glue_provider import api
from glue_provider.directory.client import Directory
from tests.directory.glue_samples import BASE, ce, query, view
from tests.support.command import run
from tests.support.gris import odd_server
from tests.support.services import free_port
from tests.support.slapd import Slapd


def test_wall_time_is_held_against_the_obtainable_maximum(slapd):
    limits = {"minus": -1, "nines": 999999999, "absent": None, "exact": 600, "short": 599, "zero": 0}
    slapd.ldapadd("".join(ce(name, PolicyMaxWallClockTime=limit) for name, limit in limits.items()))
    slapd.ldapadd(ce("obtainable", PolicyMaxWallClockTime=60, PolicyMaxObtainableWallClockTime=600))
    assert set(query(slapd, "--wall-time", 600)) == {"minus", "nines", "absent", "exact", "obtainable"}


def test_memory_and_cpus(slapd):
    cluster = f"GlueClusterUniqueID=c,{BASE}"
    slapd.ldapadd(f"dn: {cluster}\nobjectClass: GlueCluster\n")
    for size in (2000, 8000):
        memory = f"objectClass: GlueSubCluster\nGlueHostMainMemoryRAMSize: {size}\n"
        slapd.ldapadd(f"dn: GlueSubClusterUniqueID={size},{cluster}\n{memory}")
    slapd.ldapadd(ce("plain", InfoTotalCPUs=16) + ce("capped", Capability="MaxMemoryMB=4000", PolicyMaxSlotsPerJob=4))
    assert [set(query(slapd, "--memory", mb)) for mb in (4000, 8000, 8001)] == [{"plain", "capped"}, {"plain"}, set()]
    assert [set(query(slapd, "--cpus", cpus)) for cpus in (4, 16, 17)] == [{"plain", "capped"}, {"plain"}, set()]


def gpu_ce(name, most, free, wait=0):
    figures = {"MaxGPUsPerJob": most, "FreeGPUs": free}
    capabilities = [f"{key}={number}" for key, number in figures.items() if number is not None]
    return ce(name, Capability=capabilities, StateEstimatedResponseTime=wait)


def test_a_ce_with_too_few_free_gpus_matches_but_does_not_start_the_job_at_once(slapd):
    slapd.ldapadd(ce("none") + gpu_ce("small", 1, 8) + gpu_ce("ready", 4, 2) + gpu_ce("queue", 2, 0, wait=900))
    slapd.ldapadd(gpu_ce("busy", 4, 1) + gpu_ce("unsaid", 4, None))
    found = [(name, each["free_gpus"], each["response_time"]) for name, each in query(slapd, "--gpus", 2).items()]
    assert found == [("ready", 2, 0), ("queue", 0, 900), ("busy", 1, None), ("unsaid", None, None)]
    assert [query(slapd, *options)["busy"]["response_time"] for options in ([], ["--gpus", 1])] == [0, 0]
    assert [len(api.find_ces(slapd.url, gpus=gpus)) for gpus in (0, 1, 4, 5)] == [6, 5, 3, 0]
    assert "Free GPUs" in run("query", slapd.url, "--gpus", 2).stdout


@pytest.mark.parametrize("version", [1, 2])
def test_gpus_are_found_in_our_own_output(slapd, cluster, version):
    """Of the 7 GPUs, 3 are in use. The queue gpu allows 2 for each user, and is the only one in Production with any."""
    slapd.ldapadd(cluster("slurm26.05-a").run("ldif", publish={"glue": [version]}).stdout)

    def found(*options):
        ces = query(slapd, "--no-follow", "--vo", "atlas", *options).values()
        return {each["queue"]: (each["max_gpus"], each["free_gpus"]) for each in ces}

    assert found("--gpus", 2) == {"gpu": (2, 4)}
    assert found("--gpus", 3) == {}
    assert found("--gpus", 4, "--all") == {"scavenger": (4, 4)}
    assert found("--gpus", 5, "--all") == {}


def test_a_vos_own_gpu_figures_come_before_the_ces(slapd):
    slapd.ldapadd(gpu_ce("a", 4, 8) + view("atlas", "a", AccessControlBaseRule="VO:atlas", Capability="FreeGPUs=1"))
    found = query(slapd, "--vo", "atlas", "--gpus", 4)["a"]
    assert (found["max_gpus"], found["free_gpus"]) == (4, 1)


def test_a_share_has_its_own_gpu_limit_or_that_of_its_largest_node(slapd):
    def entry(kind, general, name, *rest):
        head = f"dn: GLUE2{general}ID={name},GLUE2GroupID=resource,o=glue\nobjectClass: GLUE2{kind}\n"
        return head + "".join(f"GLUE2{line}\n" for line in rest) + "\n"

    def share(name, *facts):
        state = ("ComputingShareServingState: production", "ComputingShareEstimatedAverageWaitingTime: 0")
        keys = ("ShareServiceForeignKey: s", "ShareResourceForeignKey: node")
        return entry("ComputingShare", "Share", name, *state, *keys, *(f"EntityOtherInfo: {fact}" for fact in facts))

    node = ("Platform: amd64", "MainMemorySize: 8000", "OSFamily: linux", "ConnectivityIn: TRUE")
    required = [f"ExecutionEnvironment{line}" for line in (*node, "ConnectivityOut: TRUE")]
    facts = ("ResourceManagerForeignKey: m", "EntityOtherInfo: GPUs=4", "EntityOtherInfo: FreeGPUs=8")
    slapd.ldapadd(entry("ExecutionEnvironment", "Resource", "node", *required, *facts))
    slapd.ldapadd(share("plain") + share("capped", "MaxGPUsPerJob=2", "FreeGPUs=3"))
    found = {name: (each["max_gpus"], each["response_time"]) for name, each in query(slapd, "--gpus", 2).items()}
    assert found == {"capped": (2, 0), "plain": (4, None)}
    assert list(query(slapd, "--gpus", 3)) == ["plain"]


def test_rules_and_a_vos_own_view(slapd):
    rules = {"bare": "ATLAS", "voms": "VOMS:/atlas/Role=NULL", "role": "VOMS:/atlas/Role=pilot", "other": "VO:atlas2"}
    slapd.ldapadd("".join(ce(name, AccessControlBaseRule=rule) for name, rule in rules.items()))
    slapd.ldapadd(ce("denied", AccessControlBaseRule=["VO:atlas", "DENY:VOMS:/atlas/Role=pilot"]))
    slapd.ldapadd(ce("viewed", StateWaitingJobs=90, StateFreeJobSlots=5, PolicyMaxWallClockTime=600))
    slapd.ldapadd(view("atlas", "viewed", AccessControlBaseRule="VO:atlas", StateWaitingJobs=2))
    slapd.ldapadd(view("pilots", "viewed", AccessControlBaseRule="VOMS:/atlas/Role=pilot", StateWaitingJobs=7))
    found = query(slapd, "--vo", "atlas")
    assert set(found) == {"bare", "voms", "denied", "viewed"}
    assert [found["viewed"][key] for key in ("waiting", "free_slots", "max_wall_minutes")] == [2, None, 600]
    pilots = query(slapd, "--vo", "/atlas/Role=pilot")
    assert (set(pilots), pilots["viewed"]["waiting"]) == ({"bare", "role", "viewed"}, 7)


@pytest.mark.parametrize("typed", ["*", "atl*", "atlas)(objectClass=*", "\\", "ätlas\0"])
def test_what_a_user_types_stays_a_value(slapd, typed):
    slapd.ldapadd(ce("a"))
    assert query(slapd, "--vo", typed) == {}


def test_ranking_and_placeholders(slapd):
    blind = {"StateWaitingJobs": 444444, "StateEstimatedResponseTime": 2146660842, "PolicyMaxWallClockTime": 999999999}
    slapd.ldapadd(ce("blind", StateFreeJobSlots=900, **blind) + ce("slow", StateEstimatedResponseTime=9000))
    slapd.ldapadd(ce("few", StateFreeJobSlots=1) + ce("many", StateFreeJobSlots=9) + ce("unsaid"))
    slapd.ldapadd(ce("shut", StateStatus="Closed", StateEstimatedResponseTime=0))
    assert list(query(slapd)) == ["many", "few", "unsaid", "slow", "blind"]
    assert list(query(slapd, "--all"))[-1] == "shut"
    last_row = " ".join(run("query", slapd.url).stdout.splitlines()[-1].split())
    assert last_row == "blind unknown unknown 900 unknown no limit no unknown unknown unknown"


def test_an_index_with_only_glue_2_gives_the_same_answer(cluster, slapd):
    slapd.ldapadd(cluster("slurm26.05-a").run("ldif").stdout)

    def figures(base):
        found = api.find_ces(f"{slapd.url}/{base}", vo="cms", wall_minutes=2000, any_status=True, follow=False)
        return {
            c.queue: (c.status, c.running, c.waiting, c.free_slots, c.response_time, c.max_wall_minutes) for c in found
        }

    assert set(figures("o=glue")) == {"grid", "gpu", "long", "retired"}
    assert figures("o=glue") == figures("o=grid")


def test_fresh_data_is_matched_again_and_speaks_only_for_its_own_ces(slapd):
    with Slapd() as site, odd_server(lambda _: None) as (third, visits):
        url = f"{site.url}/{BASE}"
        slapd.ldapadd(
            ce("busy", url)
            + ce("shut", url)
            + ce("gone", url)
            + ce("reopened", url, StateStatus="Closed")
            + ce("other")
        )
        site.ldapadd(ce("busy", third, StateWaitingJobs=5) + ce("shut", StateStatus="Closed") + ce("reopened"))
        site.ldapadd(ce("other", StateWaitingJobs=1) + ce("intruder"))
        found = {name: (each["fresh"], each["waiting"]) for name, each in query(slapd).items()}
        assert found == {"busy": (True, 5), "reopened": (True, None), "other": (False, None)}
        assert not visits, "one hop only"
        assert not any(each["fresh"] for each in query(slapd, "--no-follow").values())


def drip(connection):
    connection.sendall(b"\x30\x84\x00\x10\x00\x00")
    while True:
        connection.sendall(b"\0")
        time.sleep(0.1)


def flood(connection):
    connection.sendall(b"\x30\x84\x7f\x00\x00\x00")
    while True:
        connection.sendall(bytes(1 << 20))


@pytest.mark.parametrize(
    "behave", [lambda _: None, drip, flood, lambda c: c.close(), lambda c: c.sendall(b"HTTP/1.1 400 No\r\n\r\n" * 9)]
)
def test_a_site_that_misbehaves_leaves_the_indexs_data(slapd, behave):
    with odd_server(behave) as (url, _):
        slapd.ldapadd(ce("a", url, StateWaitingJobs=3))
        result = run("query", slapd.url, "--timeout", 0.5, "--format", "json")
        assert [(each["waiting"], each["fresh"]) for each in result.json] == [(3, False)]
        assert url in result.stderr
        as_index = run("query", url, "--index-timeout", 0.5)
        assert (as_index.status, as_index.stdout, as_index.stderr.count("\n")) == (1, "", 1)


def test_a_site_that_is_asked_too_late_is_told_the_timeout_that_was_given(slapd):
    with odd_server(lambda _: None) as (url, _):
        slapd.ldapadd("".join(ce(f"ce{number}", f"{url}/o=site{number}") for number in range(40)))
        problems = {each["problem"] for each in query(slapd, "--timeout", "0.0001").values()}
    assert problems == {f"{url}: no answer in 0.0001 s"}


def test_only_ldap_and_ldaps_are_followed(slapd):
    with odd_server(lambda _: None) as (url, visits):
        slapd.ldapadd(ce("socket", slapd.ldapi_uri) + ce("web", url.replace("ldap", "http")))
        assert [(each["fresh"], "not followed" in each["problem"]) for each in query(slapd).values()] == [
            (False, True)
        ] * 2
        assert not visits


def test_a_failed_search_is_not_no_match(slapd):
    assert run("query", slapd.url) == (0, "No CE matches.\n", "")
    for url in (f"ldap://127.0.0.1:{free_port()}", f"{slapd.url}/o=absent"):
        assert run("query", url, "--format", "json")[:2] == (1, "")
        with pytest.raises(api.DirectoryError):
            api.find_ces(url)
    assert run("query", "ce.example.org").status == 2


def test_a_clusters_counts_come_from_its_host_entries(cluster, slapd):
    slapd.ldapadd(cluster("slurm26.05-a").run("ldif").stdout)
    [found] = run("query", slapd.url, "--cluster", "ce.example.org", "--format", "json").json
    assert (found["nodes"], found["cpus"], found["hosts"][2]["load"]) == (12, 192, 2.22)
    assert run("query", slapd.url, "--hosts").stdout.startswith("ce.example.org: 12 nodes, 192 CPUs\n")
    assert api.list_hosts(slapd.url, cluster="other") == []


def test_control_characters_from_a_directory_are_spelled_out(slapd):
    slapd.ldapadd(ce("a\x1b[2J[red]"))
    assert "a\\x1b[2J[red]" in run("query", slapd.url).stdout


def test_denials_without_a_prefix_and_in_a_vos_own_view(slapd):
    slapd.ldapadd(ce("role", AccessControlBaseRule=["VO:atlas", "DENY:/atlas/Role=pilot"]) + ce("view"))
    slapd.ldapadd(ce("bare", AccessControlBaseRule="/atlas/Role=pilot"))
    slapd.ldapadd(view("atlas", "view", AccessControlBaseRule="DENY:VO:atlas"))
    assert (list(query(slapd, "--vo", "atlas")), list(query(slapd, "--vo", "/atlas/Role=pilot"))) == (
        ["role"],
        ["bare"],
    )


def test_a_site_with_only_glue_2_is_found_beside_those_with_both(cluster, slapd):
    slurm = cluster("slurm26.05-a")
    for host, versions in (("both.example.org", [1, 2]), ("new.example.org", [2])):
        settings = {"ce": {"host": host, "gateway": "htcondor-ce"}, "publish": {"glue": versions}}
        slapd.ldapadd(slurm.run("ldif", queues={"include": ["gpu"]}, **settings).stdout)
    found = query(slapd, "--vo", "cms", "--no-follow")
    assert set(found) == {"both.example.org:9619/htcondorce-slurm-gpu", "new.example.org_gpu_cms_share"}


@pytest.mark.parametrize(
    "arguments", [{"wall_minutes": "60"}, {"index_timeout": None}, {"timeout": 0}, {"gpus": "2"}, {"vo": ""}]
)
def test_the_api_refuses_a_malformed_argument(slapd, arguments):
    with pytest.raises(api.UsageError):
        api.find_ces(slapd.url, **arguments)


def test_our_own_slowness_does_not_use_up_the_sites_time(slapd, monkeypatch):
    slapd.ldapadd(ce("a", f"{slapd.url}/{BASE}"))
    search = Directory.search

    def slow_search(directory, base, *rest):
        time.sleep(1.1 if base == BASE else 0)
        return search(directory, base, *rest)

    monkeypatch.setattr(Directory, "search", slow_search)
    assert query(slapd, "--timeout", 1)["a"]["fresh"]

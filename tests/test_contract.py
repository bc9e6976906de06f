"""Every recording of every scheduler, against what was configured and submitted there."""

import pytest

from tests.support.recordings import FAILING, WITH_TRUTH, WORKING, truth

STATUS = {(True, True): "Production", (True, False): "Queueing", (False, True): "Draining", (False, False): "Closed"}
PRIVATE = [name for name in WORKING if name.endswith("-private")]  # Slurm's hides its partitions too, and fails
# Torque shows a queue's neednodes to managers only, so a site says it again.
NEEDNODES = {"short": ["wn[01-04].example.org", "wn07.example.org"], "gpu": ["gpu01*"], "drain": ["wn03*"]}


def settings(name):
    hides_nodes = name.startswith("torque") and name != "torque-manager"
    return {"queues": {"overrides": {q: {"nodes": n} for q, n in NEEDNODES.items()}}} if hides_nodes else {}


def execution_queues(name):
    """In the PBS scenarios, `grid` routes and `R15` belongs to a reservation."""
    others = ("grid", "R15") if name.startswith(("openpbs", "torque")) else ()
    return {queue: facts for queue, facts in truth(name)["queues"].items() if queue not in others}


def known_hosts(name):
    """With the CPUs that the scheduler has for jobs, as the notes in truth.yaml give them."""
    hosts = {}
    for host, facts in truth(name)["hosts"].items():
        note = facts.get("note", "")
        if note.startswith("FUTURE") or (name == "slurm20.11-a" and "powered down" in note):  # in no listing
            continue
        if facts.get("slots") == 0:  # LSF's master
            continue
        cpus = 0 if "in no output" in note else facts.get("cpus", 0)
        hosts[host] = {**facts, "job_cpus": cpus - 2 * host.startswith("fat")}
    return hosts


def free_cpus(host):
    if "excl" in host.get("note", "") and host["used_cpus"]:
        return 0
    return max(min(host["job_cpus"], host.get("slots", host["job_cpus"])) - host["used_cpus"], 0) * host["usable"]


@pytest.mark.parametrize("name", WITH_TRUTH)
def test_queues_are_as_configured(cluster, name):
    ces, hosts = cluster(name).entries(**settings(name)).ces, known_hosts(name)
    assert set(ces) == set(execution_queues(name))
    for queue, facts in execution_queues(name).items():
        own = [hosts[host] for host in facts["hosts"] if host in hosts]
        starts = facts["starts_jobs"] and any(host["usable"] for host in own) and facts["max_running_jobs"] != 0
        expected = {
            "Status": STATUS[facts["accepts_jobs"], starts],
            "MaxObtainableWallClockTime": facts["max_wall_minutes"],
            "MaxObtainableCPUTime": facts["max_cpu_minutes"],
            "MaxRunningJobs": facts["max_running_jobs"],
            "MaxTotalJobs": facts["max_total_jobs"],
            "Priority": facts["priority"],
            "TotalCPUs": sum(host["job_cpus"] for host in own),
            "FreeCPUs": sum(map(free_cpus, own)),
        }
        published = {attribute: ces[queue][attribute] for attribute in expected}
        in_glue = {None: -1, "unknown": None}
        assert published == {key: in_glue.get(value, value) for key, value in expected.items()}, queue


@pytest.mark.parametrize("name", [name for name in WITH_TRUTH if name not in PRIVATE])
def test_jobs_are_as_submitted(cluster, name):
    entries = cluster(name).entries()
    for queue, facts in execution_queues(name).items():
        running, waiting = facts["running_jobs"], facts["waiting_jobs"]
        counts = [entries.ces[queue][f"State{kind}Jobs"] for kind in ("Running", "Waiting", "Total")]
        assert counts == [running, waiting, running + waiting], queue
        shares = entries.shares(queue).values()
        assert sum(share["SuspendedJobs"] for share in shares) == facts["suspended_jobs"], queue
    groups = truth(name)["groups"]
    for vo, facts in groups.items():
        views = [entries.views(queue)[vo] for queue in entries.ces if vo in entries.views(queue)]
        assert sum(view["StateRunningJobs"] for view in views) == facts["running_jobs"], vo
        in_two_queues = name.startswith(("slurm", "demo")) and vo == "atlas"
        assert sum(view["StateWaitingJobs"] for view in views) == facts["waiting_jobs"] + in_two_queues, vo
    [service] = entries.of("GLUE2ComputingService")
    assert service["WaitingJobs"] == sum(facts["waiting_jobs"] for facts in groups.values())


@pytest.mark.parametrize("name", WITH_TRUTH)
def test_hosts_are_as_declared(cluster, name):
    hosts = cluster(name).entries().hosts
    assert set(hosts) == set(known_hosts(name))
    for host, facts in known_hosts(name).items():
        published = hosts[host]
        if facts.get("memory_mb") and facts["job_cpus"]:
            assert published["RAMSize"] == pytest.approx(facts["memory_mb"], rel=0.005), host  # lshosts rounds
            assert published["SMPSize"] == facts["cpus"], host
        if "load" in facts:
            assert published["SMPLoadLast1Min"] == round(facts["load"] * 100), host
        if "load_1_5_15" in facts:
            first, _, last = (round(load * 100) for load in facts["load_1_5_15"])
            assert [published[f"SMPLoadLast{minutes}Min"] for minutes in (1, 5, 15)] == [first, None, last], host


@pytest.mark.parametrize("name", WORKING)
def test_slapd_takes_every_entry(cluster, slapd, name):
    result = cluster(name).run("ldif")
    slapd.ldapadd(result.stdout)
    assert result.entries.content().items() <= slapd.entries().content().items()


@pytest.mark.parametrize("name", FAILING)
def test_a_scheduler_that_is_down_gives_one_line_and_no_entries(cluster, name):
    result = cluster(name).run("ldif")
    assert (result.status, result.stdout) == (1, "")
    assert result.stderr.count("\n") == 1
    assert "`" in result.stderr, "the command is named"


@pytest.mark.parametrize("name", PRIVATE)
def test_a_hidden_listing_is_not_an_idle_site(cluster, name):
    result = cluster(name).run("ldif")
    assert result.status == 0
    assert "hides other people's jobs" in result.stderr
    assert result.entries.ces["short"]["StateWaitingJobs"] > 0
    for view in result.entries.views("short").values():
        assert (view["StateWaitingJobs"], view["EstimatedResponseTime"]) == (444444, 2146660842)


@pytest.mark.parametrize("name", WORKING)
def test_no_user_is_named(cluster, name):
    published = cluster(name).run("ldif").stdout
    assert "GlueCEName" in published
    assert not [user for user in ("atlas00", "cms00", "lhcb00", "ops00") if user in published]

"""Whether a CE takes jobs, and where."""

import json

import pytest

from tests.directory.glue_samples import BASE, ce, endpoint, query, service, share
from tests.support.command import ROOT, run
from tests.support.recordings import public
from tests.support.slapd import Slapd

CASE = ROOT / "tests/cases/query-endpoint-state"
REST = "org.nordugrid.arcrest"
GRIDFTP = {"InterfaceName": "org.nordugrid.gridftpjob", "URL": "gsiftp://a:2811/jobs"}
CONDOR = {"InterfaceName": "org.opensciencegrid.htcondorce", "URL": "condor://a:9619"}


def column(server, field, *options, **where):
    return {name: each[field] for name, each in query(server, *options, **where).items()}


def test_five_sites_in_a_top_bdii(slapd):
    answer = json.loads((CASE / "answer.json").read_text())
    slapd.ldapadd("dn: GLUE2GroupID=grid,o=glue\nobjectClass: GLUE2Group\n\n" + (CASE / "input.ldif").read_text())
    options = ("--vo", answer["vo"], "--no-follow")
    rows = query(slapd, *options).values()
    assert [{field: row[field] for field in answer["rows"][0]} for row in rows] == answer["rows"]
    others = list(query(slapd, *options, "--all").values())[len(rows) :]
    assert {row["queue"]: row["status"] for row in others} == answer["only_with_all"]
    first_row = run("query", slapd.url, *options).stdout.splitlines()[1]
    assert first_row.split()[-3:] == ["WEST", "https://west.example.org:443/arex", REST]


def test_an_endpoints_state_holds_for_shares_and_for_ces(slapd):
    states = {
        "draining": ({"ServingState": "draining"}, "Draining"),
        "closed": ({"ServingState": "closed"}, "Closed"),
        "queueing": ({"ServingState": "queueing"}, "Queueing"),
        "silent": ({"ServingState": "Unknown"}, "Unknown"),
        "critical": ({"HealthState": "critical"}, "Closed"),
        "warning": ({"HealthState": "warning"}, "Production"),
        "unprobed": ({"HealthState": "unknown"}, "Production"),
        "plain": ({"ServingState": "closed", "Capability": None}, "Closed"),
    }
    for host, (attributes, _) in states.items():
        slapd.ldapadd(service(host) + endpoint(f"{host}-e", host, **attributes) + share(host, host) + ce(host))
    expected = {host: status for host, (_, status) in states.items()}
    for base in ("", "o=grid", BASE, "o=glue"):
        assert column(slapd, "status", "--all", base=base) == expected
        assert set(query(slapd, base=base)) == {"warning", "unprobed"}


def test_which_endpoints_a_share_has(slapd):
    information = {"URL": "ldap://a:2135/o=glue", "Capability": "information.discovery.resource"}
    slapd.ldapadd(service("a") + endpoint("rest", "a") + endpoint("ftp", "a", ServingState="closed", **GRIDFTP))
    slapd.ldapadd(share("both", "a", ["ftp", "rest"]) + share("ftp", "a", ["ftp"]) + share("part", "a", ["ftp", "x"]))
    slapd.ldapadd(service("b") + endpoint("shut", "b", ServingState="closed") + endpoint("info", "b", **information))
    slapd.ldapadd(share("dangling", "b", ["x"]) + share("keyless", "b") + share("informed", "b", ["info"]))
    slapd.ldapadd(service("c") + share("alone", "c") + share("own-word", "a", ServingState="draining"))
    expected = {"both": "https://a:443/arex", "part": "https://a:443/arex", "alone": None}
    assert column(slapd, "submission_url") == expected


def test_the_url_is_that_of_the_best_endpoint(slapd):
    slapd.ldapadd(service("a") + endpoint("1", "a", **GRIDFTP) + endpoint("2", "a"))
    slapd.ldapadd(endpoint("3", "a", HealthState="critical") + endpoint("4", "a", HealthState="warning"))
    slapd.ldapadd("".join(share(f"with-{other}", "a", ["1", other]) for other in "234"))
    assert column(slapd, "interface") == {
        "with-2": REST,
        **dict.fromkeys(["with-3", "with-4"], GRIDFTP["InterfaceName"]),
    }


def test_a_ce_has_the_endpoints_of_its_own_queue_and_gateway(slapd):
    slapd.ldapadd(service("a") + endpoint("rest", "a") + service("htc"))
    slapd.ldapadd(endpoint("condor", "htc", ServingState="draining", **CONDOR))
    slapd.ldapadd(ce("a:2811/nordugrid-x-q", Name="q") + ce("a:9619/htcondorce-x-q", Name="q"))
    slapd.ldapadd(service("b") + endpoint("alias", "b", URL="https://alias:443/arex"))
    slapd.ldapadd(endpoint("shut", "b", ServingState="closed"))
    for queue, key in (("open", "alias"), ("shut", "shut")):
        slapd.ldapadd(share(f"urn:b:{queue}", "b", [key], MappingQueue=queue) + ce(f"b:2811/{queue}", Name=queue))
    expected = {"a:2811/nordugrid-x-q": "https://a:443/arex", "b:2811/open": "https://alias:443/arex"}
    assert column(slapd, "submission_url") == expected


def test_a_ce_without_endpoints_has_its_contact_string(slapd):
    interfaces = {
        "https://a:443/arex": REST,
        "gsiftp://a:2811/jobs?queue=q": "org.nordugrid.gridftpjob",
        "condor://a:9619": "org.opensciencegrid.htcondorce",
        "https://a:8443/ce-cream/services": "org.glite.ce.CREAM",
        "a:2119/jobmanager-pbs-q": "org.globus.gram",
        "https://[a/other": None,
        None: None,
    }
    slapd.ldapadd("".join(ce(f"a:2811/{n}", InfoContactString=url) for n, url in enumerate(interfaces)))
    slapd.ldapadd(ce("old", InfoContactString="https://old/arex", ImplementationVersion="nordugrid-arc-5.4.4"))
    found = {each["submission_url"]: each["interface"] for each in query(slapd).values()}
    assert found == {**interfaces, "https://old/arex": "org.ogf.glue.emies.activitycreation"}


def test_where_the_sites_name_comes_from(slapd):
    below = f"mds-vo-name=IN-DN,{BASE}"
    cluster = "objectClass: GlueCluster\nobjectClass: GlueKey\nGlueForeignKey: GlueSiteUniqueID=Of-Cluster"
    slapd.ldapadd(f"dn: GlueClusterUniqueID=c,{BASE}\n{cluster}\n\ndn: {below}\nobjectClass: Mds\n\n")
    slapd.ldapadd(ce("resource") + ce("indexed").replace(BASE, below))
    slapd.ldapadd(service("a", "urn:ad:ARC") + share("arc", "a") + service("b", "UNDEFINEDVALUE") + share("none", "b"))
    assert column(slapd, "site") == {"resource": "Of-Cluster", "indexed": "IN-DN", "arc": "ARC", "none": None}


def test_endpoints_are_read_afresh_too(slapd):
    def gateway(host, state):
        return service(host) + endpoint(f"{host}-e", host, ServingState=state)

    hosts = ("shut", "reopened", "only-in-index", "only-at-site", "open")
    with Slapd() as site:
        slapd.ldapadd("".join(ce(host, f"{site.url}/{BASE}") for host in hosts) + ce("other"))
        slapd.ldapadd(
            gateway("shut", "production") + gateway("reopened", "closed") + gateway("only-in-index", "closed")
        )
        site.ldapadd("".join(map(ce, hosts)) + gateway("other", "closed"))
        site.ldapadd(gateway("shut", "closed") + gateway("reopened", "production") + gateway("only-at-site", "closed"))
        assert column(slapd, "fresh") == {"reopened": True, "open": True, "other": False}
        assert set(query(slapd, "--no-follow")) == {"shut", "only-at-site", "open", "other"}


def test_a_site_that_serves_only_glue_1_is_fresh(slapd):
    with Slapd(bases=False) as site:
        site.ldapadd(f"dn: o=grid\nobjectClass: organization\n\ndn: {BASE}\nobjectClass: Mds\n\n{ce('a')}")
        slapd.ldapadd(ce("a", f"{site.url}/{BASE}"))
        assert column(slapd, "fresh") == {"a": True}
        assert list(query(site, base="o=grid")) == ["a"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("glue2-arc-6.17.ldif", ("Closed", "EXAMPLE-SITE", "https://ce.example.org:443/arex")),
        ("glue2-cream-static.ldif", ("Production", "EXAMPLE-SITE", "https://ce.example.org:8443/ce-cream/services")),
    ],
)
def test_the_output_of_other_providers(slapd, name, expected):
    slapd.ldapadd(public(f"ldif/{name}").read_text())
    [found] = query(slapd, "--vo", "atlas", "--all", "--no-follow").values()
    assert (found["status"], found["site"], found["submission_url"]) == expected

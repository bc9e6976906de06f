import subprocess
import time

import ldap
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from glue_provider.directory.client import Directory
from tests.support.command import Entries
from tests.support.recordings import REFERENCE, Cluster
from tests.support.slapd import ADMIN, BASES, PASSWORD, Slapd

BASE_ENTRIES = Entries.parse(BASES.read_text()).content()
NOTHING = "0 added, 0 modified, 0 deleted\n"


@pytest.fixture
def slurm(cluster):
    return cluster("slurm26.05-a")


@pytest.fixture
def login(tmp_path):
    (tmp_path / "password").write_text(f"{PASSWORD}\r\n")
    return ["--bind-dn", ADMIN, "--password-file", tmp_path / "password"]


def test_an_empty_server_is_filled_and_a_second_run_changes_nothing(slurm, login):
    with Slapd(bases=False) as server:
        expected = {**BASE_ENTRIES, **slurm.entries().content()}
        assert slurm.run("publish", server.url, *login).stdout == f"{len(expected)} added, 0 modified, 0 deleted\n"
        assert server.entries().content() == expected
        assert slurm.run("publish", server.url, *login).stdout == NOTHING


def test_dry_run_prints_the_fewest_changes_and_ldapmodify_can_make_them(slurm, slapd):
    slurm.run("publish", slapd.ldapi_uri)
    before = slapd.entries().content()
    changed = {"queues": {"overrides": {"gpu": {"vos": ["cms", "ops"]}}}, "publish": {"glue": [1]}}
    ldif = slurm.run("publish", f"{slapd.url}/mds-vo-name=resource,o=grid", "--dry-run", **changed).stdout
    assert [line for line in ldif.splitlines() if line.startswith(("changetype", "replace"))] == [
        "changetype: modify",
        "replace: GlueCEAccessControlBaseRule",
        "changetype: add",
        "changetype: delete",
    ]
    assert slapd.entries().content() == before
    slapd.ldapmodify(ldif)
    assert list(slapd.entries().views("gpu")) == ["cms", "ops"]


def test_time_stamps_are_renewed_before_they_age(slurm, slapd, monkeypatch):
    slurm.run("publish", slapd.ldapi_uri)
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 120)
    assert (
        slurm.run("publish", slapd.ldapi_uri).stdout
        == f"0 added, {len(slapd.entries().of('GLUE2Entity'))} modified, 0 deleted\n"
    )


@pytest.mark.parametrize(
    ("base", "ces", "shares"),
    [("mds-vo-name=site,mds-vo-name=local,o=grid", True, False), ("GLUE2GroupID=x,o=glue", False, True)],
)
def test_a_base_in_the_url_gets_its_version(slurm, slapd, base, ces, shares):
    assert slurm.run("publish", f"{slapd.ldapi_uri}/{base}").status == 0
    found = slapd.search(base)
    assert (bool(found.ces), bool(found.of("GLUE2Share"))) == (ces, shares)


variants = st.fixed_dictionaries(
    {
        "ce": st.fixed_dictionaries({"gateway": st.sampled_from(["none", "cream", "arc", "htcondor-ce"])}),
        "vos": st.dictionaries(
            st.sampled_from(["atlas", "cms", "CMS", "a,b"]), st.just({"groups": ["cms"]}), max_size=2
        ),
        "queues": st.fixed_dictionaries(
            {"exclude": st.lists(st.sampled_from(["gpu", "long", "s*", "r*"]), max_size=3)}
        ),
        "node_defaults": st.sampled_from([{}, {"benchmarks": {"hep-spec06": 9}, "software": ["x"]}]),
        "publish": st.fixed_dictionaries({"glue": st.sampled_from([[1], [2], [1, 2]]), "hosts": st.booleans()}),
    }
)


@settings(max_examples=max(settings().max_examples // 10, 12), phases=[Phase.generate])  # shrinking takes minutes
@given(
    st.sampled_from(["slurm26.05-a", "openpbs-a", "volclava-a"]), variants, variants, st.randoms(use_true_random=False)
)
def test_from_any_earlier_state_the_directory_ends_as_our_output(
    _running_slapd, tmp_path_factory, name, old, new, random
):
    server = _running_slapd
    server.reset()
    earlier, present = (Cluster(each, tmp_path_factory.mktemp("publish")) for each in (name, "slurm26.05-a"))
    for neighbour in ("ce.example.org.uk", "ce.example.org-2"):
        server.ldapadd(present.run("ldif", ce={"host": neighbour}, queues={"include": ["ops"]}).stdout)
    foreign = server.entries().content()
    earlier.run("publish", server.ldapi_uri, **old)
    ours = [entry for entry in server.entries() if entry.dn.lower() not in foreign]
    for entry in sorted(random.sample(ours, min(len(ours), 8)), key=lambda entry: -len(entry.dn)):
        if any(other.dn.endswith(f",{entry.dn}") for other in ours):
            stray = "GLUE2EntityName" if entry.dn.startswith("GLUE2") else "GlueSchemaVersionMinor"
            server.admin.modify_s(entry.dn, [(ldap.MOD_REPLACE, stray, [b"7"])])
        else:
            server.admin.delete_s(entry.dn)
    assert present.run("publish", server.ldapi_uri, **new).status == 0
    assert server.entries().content() == {**foreign, **present.entries(**new).content()}


def test_others_entries_for_the_same_host_stay(slurm, slapd):
    arc = (REFERENCE / "glue2.ldif").read_text()
    slapd.ldapadd(arc)
    slurm.run("publish", slapd.ldapi_uri)
    below = f"GlueLocationLocalID=x,{slapd.entries().ces['gpu'].dn}"
    slapd.ldapadd(f"dn: {below}\nobjectClass: GlueLocation\n")
    result = slurm.run("publish", slapd.ldapi_uri, queues={"exclude": ["gpu"]})
    entries = slapd.entries()
    assert "so it is not deleted" in result.stderr
    assert (entries.ces["gpu"]["Status"], entries.views("gpu"), len(slapd.search(below))) == ("Closed", {}, 1)
    assert Entries.parse(arc).content().items() <= entries.content().items()


def test_an_interrupted_run_is_completed_and_nothing_that_stays_vanishes(slurm, slapd, monkeypatch):
    slurm.run("publish", slapd.ldapi_uri, ce={"gateway": "cream"})
    wanted = slurm.entries().content()
    staying = wanted.keys() & slapd.entries().content().keys()
    apply, made = Directory.apply, []

    def watched(directory, change):
        apply(directory, change)
        made.append(change)
        assert not (change.action == "delete" and change.dn.lower() in staying)
        if len(made) % 40 == 0:
            raise KeyboardInterrupt

    monkeypatch.setattr(Directory, "apply", watched)
    statuses = [slurm.run("publish", slapd.ldapi_uri).status for _ in range(6)]
    assert (statuses[0], statuses[-1]) == (130, 0)
    assert slapd.entries().content() == {**BASE_ENTRIES, **wanted}


def test_an_outage_with_nothing_to_publish_deletes_nothing(slurm, slapd, cluster):
    slurm.run("publish", slapd.ldapi_uri)
    before = slapd.entries().content()
    assert cluster("slurm26.05-down").run("publish", slapd.ldapi_uri).status == 1
    assert slapd.entries().content() == before


def test_a_refused_write_names_the_entry_and_the_rest_is_written(slurm, slapd):
    result = slurm.run("publish", slapd.ldapi_uri, publish={"load_names": "min"})
    assert (result.status, result.stderr.count("\n")) == (1, 1)
    assert "refused to add GlueHostUniqueID=" in result.stderr
    assert slapd.entries().shares("grid")


def test_searches_are_paged_and_a_size_limit_is_an_error(slurm):
    with Slapd(settings="sizelimit size.soft=5 size.hard=5 size.pr=10 size.prtotal=unlimited") as paging:
        slurm.run("publish", paging.ldapi_uri)
        assert slurm.run("publish", paging.url, "--dry-run") == (0, "", "")
    with Slapd(settings="sizelimit 5") as limited:
        slurm.run("publish", limited.ldapi_uri)
        result = slurm.run("publish", limited.url, "--dry-run")
    assert (result.status, result.stdout) == (1, "")
    assert "under mds-vo-name=resource,o=grid failed: size limit exceeded" in result.stderr


def test_a_name_that_is_not_ascii_is_added_as_it_is(slurm, slapd, login):
    settings = {"vos": {"gr\u00fcn, \u6771\u4eac": {"groups": ["atlas"]}}, "site": {"name": "Z\u00fcrich"}}
    assert slurm.run("publish", slapd.url, *login, **settings).status == 0
    assert slapd.entries().of("GLUE2Service")[0]["AdminDomainForeignKey"] == "Z\u00fcrich"
    assert slurm.run("publish", slapd.url, *login, **settings).stdout == NOTHING


def test_tls_is_verified(slurm, login, tmp_path):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    with Slapd(settings=f"TLSCertificateFile {certificate}\nTLSCertificateKeyFile {key}") as server:
        for url, *options in ([server.ldaps_url], [server.url.replace("127.0.0.1", "localhost"), "--starttls"]):
            assert "not trusted" in slurm.run("publish", url, *options, *login).stderr
            trusting = [*options, *login, "--ca-file", certificate]
            assert "mismatch" in slurm.run("publish", url.replace("localhost", "127.0.0.1"), *trusting).stderr
            assert slurm.run("publish", url, *trusting).status == 0
        assert server.entries().ces


def test_starttls_never_falls_back_to_clear_text(slurm, slapd, login):
    assert slurm.run("publish", slapd.url, "--starttls", *login).status == 1
    assert not slapd.entries().ces


def test_the_password_stays_off_the_network_and_out_of_messages(slurm, slapd, login, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("glue_provider.directory.client._is_loopback", lambda _: False)
        assert "without encryption" in slurm.run("publish", slapd.url, *login).stderr
        assert slurm.run("publish", slapd.url, *login, "--allow-cleartext").status == 0
    (tmp_path / "password").write_text("wrong-secret")
    result = slurm.run("publish", slapd.url, *login)
    assert "invalid credentials" in result.stderr
    assert "wrong-secret" not in result.stderr
    (tmp_path / "password").write_text("\n")
    assert slurm.run("publish", slapd.url, *login).status == 2


@pytest.mark.parametrize(("name", "gateway"), [("glue1.ldif", "none"), ("glue2.ldif", "arc")])
def test_a_cluster_or_service_of_our_id_is_left_to_its_provider(slurm, slapd, name, gateway):
    slapd.ldapadd((REFERENCE / name).read_text())
    theirs = slapd.entries().content()
    result = slurm.run("publish", slapd.ldapi_uri, ce={"gateway": gateway})
    assert (result.status, result.stderr.count("another provider publishes")) == (0, 1)
    assert theirs.items() <= slapd.entries().content().items()
    assert "gpu" in slapd.entries().ces
    assert slurm.run("publish", slapd.ldapi_uri, ce={"gateway": gateway}).stdout == NOTHING


OTHER_BASES = {"base_dn": "mds-vo-name=other,o=grid", "glue2_base_dn": "GLUE2GroupID=other,o=glue"}


def published(slapd):
    """Without the entries that only hold others."""
    branches = ("o=", "mds-vo-name=", "glue2groupid=")
    return {dn: values for dn, values in slapd.entries().content().items() if not dn.startswith(branches)}


@pytest.mark.parametrize("gateway", ["none", "arc"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({}, OTHER_BASES),
        ({"base_dn": "mds-vo-name=a,mds-vo-name=resource,o=grid"}, {}),
        ({}, {"base_dn": "mds-vo-name=a,mds-vo-name=resource,o=grid"}),
    ],
)
def test_entries_under_a_former_base_go_even_without_a_state(slurm, slapd, gateway, old, new):
    slurm.run("publish", slapd.ldapi_uri, ce={"host": "neighbour.example.org"}, publish=old)
    neighbours = published(slapd)
    slurm.run("publish", slapd.ldapi_uri, ce={"gateway": gateway}, publish=old)
    assert slurm.run("publish", slapd.ldapi_uri, ce={"gateway": gateway}, publish=new)[::2] == (0, "")
    assert published(slapd) == {**neighbours, **slurm.entries(ce={"gateway": gateway}, publish=new).content()}


@pytest.mark.parametrize("versions", [[1, 2], [2]])
def test_entries_of_a_former_host_go(slurm, slapd, tmp_path, versions):
    slurm.run("publish", slapd.ldapi_uri, state_dir=tmp_path / "state")
    renamed = {"ce": {"host": "new.example.org"}, "publish": {**OTHER_BASES, "glue": versions}}
    slurm.run("publish", slapd.ldapi_uri, state_dir=tmp_path / "state", **renamed)
    assert published(slapd) == slurm.entries(**renamed).content()


def test_a_base_of_the_last_release_goes_at_once(slurm, slapd, tmp_path):
    state = tmp_path / "state"
    slurm.run("publish", slapd.ldapi_uri, state_dir=state)
    [note] = state.glob("state-published-*")
    note.unlink()  # that release left only its state
    slurm.run("publish", slapd.ldapi_uri, state_dir=state, publish=OTHER_BASES)
    assert published(slapd) == slurm.entries(publish=OTHER_BASES).content()


@pytest.mark.parametrize("first_base", ["", "/mds-vo-name=resource,o=grid"])
@pytest.mark.parametrize("second_state", ["state", "other-state"])
def test_a_second_base_stays_for_as_long_as_a_run_keeps_it_current(
    slurm, slapd, tmp_path, monkeypatch, first_base, second_state
):
    first, second = slapd.ldapi_uri + first_base, OTHER_BASES["base_dn"]
    for url, state in ((f"{slapd.ldapi_uri}/{second}", second_state), (first, "state")) * 2:
        assert slurm.run("publish", url, state_dir=tmp_path / state).stdout.endswith(" 0 deleted\n")
    later = time.time() + 3 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    slurm.run("publish", first, state_dir=tmp_path / "state")
    assert (len(slapd.search(second).ces), len(slapd.search("mds-vo-name=resource,o=grid").ces)) == (0, 6)


@pytest.mark.parametrize("keeps_state", [True, False])
def test_another_cluster_of_our_gateway_stays_under_its_own_base(slurm, cluster, slapd, tmp_path, keeps_state):
    glue1 = {"glue": [1]}
    cluster("openpbs-a").run("publish", slapd.ldapi_uri, publish={**glue1, **OTHER_BASES})
    theirs = published(slapd)
    slurm.run("publish", slapd.ldapi_uri, publish=glue1, state_dir=tmp_path / "state" if keeps_state else None)
    assert published(slapd) == {**theirs, **slurm.entries(publish=glue1).content()}

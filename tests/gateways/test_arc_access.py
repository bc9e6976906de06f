"""Which VOs get into a queue, and their accounts."""

import pytest

from glue_provider.gateways.arc.access import ArcAccess
from glue_provider.gateways.arc.conf import ArcConf
from glue_provider.gateways.map_files import MapFiles
from glue_provider.gateways.vo_names import vo_named_in

BY_VOMS = "[authgroup:a]\nvoms=atlas * * *\n[authgroup:c]\nvoms=cms * * *\n"


def access(text, our_vos=()):
    blocks = {"queue:q": []}
    for line in text.splitlines():
        if line.startswith("["):
            options = blocks[line[1:-1]] = []
        else:
            options.append(line.partition("=")[::2])
    return ArcAccess(ArcConf("arc.conf", blocks), "arex/ws/jobs", our_vos)


def admitted(text, our_vos=()):
    rules = access(text, our_vos)
    return [vo for vo in rules.vos if not rules.refusal("q", vo)]


def advertising(*vos):
    lines = "".join(f"advertisedvo={vo}\n" for vo in vos)
    return f"[infosys/cluster]\n{lines}[queue:q]\n{lines}"  # the parser copies them to each queue


def test_without_advertised_vos_those_of_the_rules_count():
    assert admitted(BY_VOMS) == ["atlas", "cms"]


def test_a_vo_that_is_not_advertised_is_not_published():
    assert admitted(BY_VOMS + advertising("cms")) == ["cms"]


def test_an_advertised_vo_must_also_get_in():
    assert admitted(f"{BY_VOMS}[arex/ws/jobs]\nallowaccess=a\n{advertising('atlas', 'cms', 'ops')}") == ["atlas"]


def test_the_first_rule_that_matches_decides():
    everyone = "[authgroup:all]\nall=yes\n"
    assert admitted(f"{BY_VOMS}{everyone}[queue:q]\ndenyaccess=c\nallowaccess=all") == ["atlas"]
    assert admitted(f"{BY_VOMS}{everyone}[queue:q]\nallowaccess=all\ndenyaccess=c") == ["atlas", "cms"]


def test_a_queue_that_only_denies_lets_nobody_in():
    assert admitted(f"{BY_VOMS}[queue:q]\ndenyaccess=c") == []


def test_banning_one_role_or_person_keeps_the_vo():
    banned = "[authgroup:banned]\nvoms=atlas * student *\nsubject=/CN=cms\n"
    assert admitted(f"{BY_VOMS}{banned}[queue:q]\ndenyaccess=banned\nallowaccess=a c") == ["atlas", "cms"]


def test_groups_of_groups_exclusions_and_inversions():
    groups = "[authgroup:both]\nauthgroup=a c\n[authgroup:rest]\n-authgroup=a\nall=yes\n[authgroup:not]\n!authgroup=c\n"
    found = {name: admitted(f"{BY_VOMS}{groups}[queue:q]\nallowaccess={name}") for name in ("both", "rest", "not")}
    assert found == {"both": ["atlas", "cms"], "rest": ["cms"], "not": ["atlas"]}


def test_a_token_issuer_shows_its_vo():
    tokens = "[authgroup:t1]\nauthtokens=* https://cms-auth.example.org/ * * *\n"
    assert admitted(f"{tokens}{advertising('atlas', 'cms')}allowaccess=t1") == ["cms"]


def test_a_site_that_only_lists_people_is_taken_at_its_word():
    people = "[authgroup:users]\nfile=/etc/users\n[arex/ws/jobs]\nallowaccess=users\n"
    assert admitted(people + advertising("atlas", "cms")) == ["atlas", "cms"]


def test_a_queue_for_a_list_of_people_is_not_offered_to_every_vo():
    assert admitted(f"{BY_VOMS}[authgroup:few]\nfile=/etc/few\n{advertising('atlas', 'cms')}allowaccess=few") == []


def test_a_vo_of_our_configuration_gets_the_queues_without_a_list_of_their_own():
    assert admitted(advertising("atlas"), ["belle"]) == ["atlas", "belle"]
    assert admitted("[queue:q]\nadvertisedvo=atlas", ["belle"]) == ["atlas"]


def test_accounts_come_from_users_pools_and_files(tmp_path):
    (tmp_path / "pool").write_text("atlas001\natlas002\n")
    (tmp_path / "map").write_text('# a comment\n"/O=Grid/CN=A Person" cmsprd\n')
    production = "[authgroup:p]\nvoms=atlas * production *\n"
    mapping = f"map_to_user=p prd:grid\nmap_to_pool=a {tmp_path}\nmap_to_user=a never\nmap_with_file=c {tmp_path}/map"
    rules = access(f"{BY_VOMS}{production}[mapping]\n{mapping}")
    assert rules.accounts("atlas", MapFiles()) == (("prd", "atlas001", "atlas002"), True)
    assert rules.accounts("cms", MapFiles()) == (("cmsprd",), True)


def test_a_plugin_or_an_unreadable_pool_leaves_the_accounts_open():
    rules = access(f"{BY_VOMS}[mapping]\nmap_with_plugin=a 30 /bin/map\nmap_to_pool=c /no/such/pool")
    assert rules.accounts("atlas", MapFiles()) == rules.accounts("cms", MapFiles()) == ((), False)


@pytest.mark.parametrize(
    ("text", "vo"),
    [
        ("atlasprd01", "atlas"),
        ("https://atlas-auth.example.org/", "atlas"),
        ("cta_pilots", "vo.cta.example.org"),
        ("opsview", ""),
        ("/etc/grid-security/users", ""),
    ],
)
def test_a_name_shows_its_vo(text, vo):
    assert vo_named_in(text, ["atlas", "ops", "vo.cta.example.org"]) == vo


BY_TOKEN = "[authgroup:t]\nauthtokens=1234 https://atlas-auth.example.org/ * * *\n"
EVERYONE = "[authgroup:all]\nall=yes\n"


@pytest.mark.parametrize(
    "rule",
    [
        "authtokens=1234 https://cms-auth.example.org/ * * *",
        "authtokensgen=iss=https://cms-auth.example.org/",
        "voms=cms * pilot *",
        "userlist=cms",
    ],
)
def test_a_queue_that_denies_all_whom_the_interface_lets_in_keeps_the_vo_out(rule):
    groups = f"[authgroup:a]\nvoms=atlas * * *\n[authgroup:c]\n{rule}\n{EVERYONE}[arex/ws/jobs]\nallowaccess=a c\n"
    assert admitted(groups + advertising("atlas", "cms")) == ["atlas", "cms"]
    assert admitted(f"{groups}{advertising('atlas', 'cms')}denyaccess=c\nallowaccess=all") == ["atlas"]


def test_a_list_with_a_vos_name_is_the_whole_vo():
    groups = f"[authgroup:cms]\nfile=/etc/people\n{EVERYONE}"
    assert admitted(f"{groups}{advertising('atlas', 'cms')}denyaccess=cms\nallowaccess=all") == ["atlas"]


def test_one_person_must_pass_both_the_interface_and_the_queue():
    groups = "[authgroup:p]\nvoms=cms * pilot *\n[authgroup:s]\nvoms=cms * lcgadmin *\n[arex/ws/jobs]\nallowaccess=p\n"
    assert [admitted(f"{groups}[queue:q]\nallowaccess={name}") for name in "ps"] == [["cms"], []]


def test_a_vo_that_is_mapped_to_no_account_does_not_get_in():
    assert admitted(f"{BY_VOMS}[mapping]\nmap_to_user=a atlas01") == ["atlas"]
    assert admitted(f"{BY_VOMS}[mapping]\nmap_to_user=a atlas01\n[arex]\nuser=grid") == ["atlas", "cms"]


def test_a_token_can_have_another_account_than_a_certificate():
    rules = access(f"{BY_VOMS}{BY_TOKEN}[mapping]\nmap_to_user=a atlas01\nmap_to_user=t atlasprd")
    assert rules.accounts("atlas", MapFiles()) == (("atlas01", "atlasprd"), True)


def test_the_account_for_everyone_else_is_not_that_of_a_vo_with_its_own():
    mapping = "[mapping]\npolicy_on_nomap=continue\nmap_to_user=t atlasprd\nmap_to_user=c cms01\nmap_to_user=all nobody"
    groups = f"[authgroup:c]\nvoms=cms * * *\n{BY_TOKEN}{EVERYONE}[arex/ws/jobs]\nallowaccess=c t\n"
    rules = access(groups + advertising("atlas", "cms") + mapping)
    assert [rules.accounts(vo, MapFiles()).users for vo in ("atlas", "cms")] == [("atlasprd",), ("cms01",)]


def test_of_vos_that_start_alike_a_name_shows_the_one_that_it_spells_out():
    vos = ["ops.example.org", "ops"]
    assert [vo_named_in(text, vos) for text in ("ops001", "https://ops.example.org/")] == ["ops", "ops.example.org"]

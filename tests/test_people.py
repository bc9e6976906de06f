"""Looking up users and groups: the same answers as the system's, without reading its files once for each."""

import grp
import pwd
from concurrent.futures import ThreadPoolExecutor

import pytest

from glue_provider.runner import name_service
from glue_provider.runner.name_service import MOST_SINGLE_LOOK_UPS, Database
from glue_provider.runner.people import People

IN_FILES = {f"local{number}": number for number in range(100)}
IN_DIRECTORY = {"remote": 7}


class System:
    """A user database whose directory service answers for a name, but lists nobody."""

    def __init__(self, in_directory=IN_DIRECTORY):
        self.in_directory = in_directory
        self.look_ups, self.listings = 0, 0
        self.database = Database("passwd", self._look_up, self._entries)

    def _look_up(self, user):
        self.look_ups += 1
        return {**IN_FILES, **self.in_directory}[user]

    def _entries(self):
        self.listings += 1
        return [*IN_FILES.items(), ("local50", -1)]  # the system's look-up finds the first of two


@pytest.fixture
def nsswitch(tmp_path, monkeypatch):
    monkeypatch.setattr(name_service, "NSSWITCH", tmp_path / "nsswitch.conf")
    return name_service.NSSWITCH


@pytest.mark.parametrize("single_look_ups", [0, 1000])
def test_the_groups_are_those_that_the_system_gives(nsswitch, monkeypatch, single_look_ups):
    nsswitch.write_text("passwd: files\ngroup: files\n")
    monkeypatch.setattr(name_service, "MOST_SINGLE_LOOK_UPS", single_look_ups)
    people = People()
    for user in pwd.getpwall():
        assert people.primary_group(user.pw_name) == grp.getgrgid(user.pw_gid).gr_name
    assert [people.primary_group(name) for name in ("no-such-user", "", "a\0b")] == ["", "", ""]
    assert people.group_name(1234567890) == "1234567890"


def test_a_listed_user_has_their_group():
    people = People()
    assert "root" in people.everyone()
    assert people.primary_group("root") == "root"


def test_everyone_is_who_the_user_database_lists_even_if_threads_ask_at_once():
    users = {account.pw_name for account in pwd.getpwall()}
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(lambda _: set(People().everyone()), range(200))) == [users] * 200


def test_a_few_users_are_asked_for_by_name(nsswitch):
    nsswitch.write_text("passwd: files\n")
    system = System()
    assert (system.database.get("local1"), system.look_ups, system.listings) == (1, 1, 0)


@pytest.mark.parametrize(
    "line",
    [
        "passwd: files",
        "passwd:files systemd # ldap",
        " passwd : files [NOTFOUND=continue UNAVAIL=return] sss",
        "passwd: files sss systemd",
        "passwd: compat systemd sss",
    ],
)
def test_many_users_come_from_one_listing(nsswitch, line):
    nsswitch.write_text(f"# passwd: ldap\n{line}\ngroup: ldap\n")
    system = System()
    assert {user: system.database.get(user) for user in IN_FILES} == IN_FILES
    assert (system.look_ups, system.listings) == (MOST_SINGLE_LOOK_UPS, 1)


def test_unknown_users_cost_nothing_where_the_listing_is_whole(nsswitch):
    nsswitch.write_text("passwd: files systemd\n")
    system = System()
    assert {system.database.get(f"stranger{number}") for number in range(1000)} == {None}
    assert system.look_ups == MOST_SINGLE_LOOK_UPS


@pytest.mark.parametrize(
    ("text", "listings"),
    [
        ("passwd: files sss", 1),
        ("passwd: files ldap", 0),
        ("passwd: compat", 1),
        ("passwd: compat\npasswd_compat: sss", 1),
        ("passwd: compat\npasswd_compat: ldap", 0),
        ("hosts: dns", 1),
        (None, 1),
    ],
)
def test_a_user_whom_a_directory_does_not_list_is_still_found(nsswitch, text, listings):
    if text:
        nsswitch.write_text(text)
    system = System()
    everyone = {**IN_FILES, **IN_DIRECTORY}
    assert {user: system.database.get(user) for user in everyone} == everyone
    assert system.listings == listings


@pytest.mark.parametrize(
    "services", ["sss files", "sss files systemd", "sss compat", "files winbind ldap", "compat db\npasswd_compat: sss"]
)
@pytest.mark.parametrize("listed_first", [False, True])
def test_a_directory_that_is_asked_first_wins_over_a_listed_entry(nsswitch, monkeypatch, services, listed_first):
    nsswitch.write_text(f"passwd: {services}\n")
    system = System(in_directory={"local99": 7})
    monkeypatch.setattr(name_service, "group_ids_of_users", lambda: system.database)
    people = People()
    if listed_first:
        assert people.everyone() == list(IN_FILES)
    groups = {user: people.primary_group(user) for user in IN_FILES}
    assert groups == {user: people.group_name(gid) for user, gid in {**IN_FILES, "local99": 7}.items()}


def test_a_directory_that_was_listed_is_not_asked_for_each_user_again(nsswitch):
    nsswitch.write_text("passwd: files ldap\n")
    system = System()
    assert {user: system.database.get(user) for user in system.database.listed_keys()} == IN_FILES
    assert (system.look_ups, system.listings) == (0, 1)

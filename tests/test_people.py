"""Looking up users and groups: the same answers as the system's, with few commands and no needless listing."""

import grp
import json
import pwd
import subprocess

import pytest

from glue_provider.common.errors import SchedulerError
from glue_provider.runner import name_service
from glue_provider.runner.deadline import Deadline
from glue_provider.runner.live import LiveRunner
from glue_provider.runner.name_service import KEYS_PER_COMMAND, MOST_SINGLE_COMMANDS, User
from glue_provider.runner.people import People
from tests.support.hanging import USERS, Hanging
from tests.support.user_database import UserDatabase

GROUPS = {100: "local", 200: "remote"}
IN_FILES = {f"local{number}": 100 for number in range(100)}
IN_DIRECTORY = {f"remote{number}": 200 for number in range(2500)}


class System:
    """Local files, and a directory service that ignores the case of a name. Users are given with their groups."""

    def __init__(self, in_directory, directory_lists):
        self.commands = []
        self.names_asked = []
        self._in_directory = in_directory
        self._directory_lists = directory_lists
        self.people = People(getent=self._getent)

    @property
    def directory_was_listed(self):
        return () in self.commands

    def user(self, name):
        self.names_asked.append(name)
        name = name.lower()
        return User(name, 1, self._in_directory.get(name) or IN_FILES[name])

    def _getent(self, database, *arguments):
        if database == "group":
            return "".join(f"{name}:x:{gid}:\n" for gid, name in GROUPS.items())
        self.commands.append(arguments)
        if arguments[:1] == ("--",):
            self.names_asked += arguments[1:]
            everyone = {**IN_FILES, **self._in_directory}
            users = [(name, everyone[name]) for name in map(str.lower, arguments[1:]) if name in everyone]
        else:
            users = [*IN_FILES.items(), ("local50", 999)]  # the system's look-up finds the first of two
            users += self._in_directory.items() if self._directory_lists and not arguments else ()
        return "".join(f"{name}:x:1:{gid}::/:/bin/sh\n" for name, gid in users)


@pytest.fixture
def nsswitch(tmp_path, monkeypatch):
    monkeypatch.setattr(name_service, "NSSWITCH", tmp_path / "nsswitch.conf")
    return name_service.NSSWITCH


@pytest.fixture
def system_with(nsswitch, monkeypatch):
    def make(line, in_directory=IN_DIRECTORY, directory_lists=False):
        nsswitch.write_text(f"# passwd: ldap\n{line}\ngroup: files\n")
        monkeypatch.setattr(name_service, "_user_from_python", lambda name: system.user(name))
        system = System(in_directory, directory_lists)
        return system

    return make


def with_group_names(users):
    return {user: GROUPS[gid] for user, gid in users.items()}


def one_by_one(people, users):
    return {user: people.primary_group(user) for user in users}


either_way = pytest.mark.parametrize("ask", [one_by_one, People.primary_groups])


@either_way
@pytest.mark.parametrize("services", ["files", "files sss", "sss files"])
def test_the_groups_are_those_that_the_system_gives(nsswitch, services, ask):
    nsswitch.write_text(f"passwd: {services}\ngroup: {services}\n")
    expected = {user.pw_name: grp.getgrgid(user.pw_gid).gr_name for user in pwd.getpwall()}
    odd_names = ["no-such-user", "", "a\0b", "0", "+0", " 0", "--help", "-s", "x" * 200_000, "\ud800"]
    expected = {**dict.fromkeys(odd_names, ""), **expected}
    people = People()
    assert ask(people, expected) == expected
    assert (people.group_name("0"), people.group_name("1234567890")) == ("root", "1234567890")
    assert (people.uid("root"), people.user_name(0), people.user_name(1234567890)) == (0, "root", "")
    assert [people.has_group(name) for name in ("root", "0", "--help")] == [True, False, False]


def test_everyone_is_who_the_user_database_lists():
    assert set(People().everyone()) == {account.pw_name for account in pwd.getpwall()}


@either_way
@pytest.mark.parametrize("line", ["passwd: files", "passwd:files [NOTFOUND=continue UNAVAIL=return] systemd # ldap"])
def test_without_a_directory_one_listing_answers_for_everyone(system_with, line, ask):
    system = system_with(line)
    expected = {**with_group_names(IN_FILES), "stranger": ""}
    assert ask(system.people, expected) == expected
    assert (len(system.commands), system.names_asked) == (1, [])


@either_way
@pytest.mark.parametrize("line", ["passwd: files sss", " passwd : files ldap systemd", "passwd: compat", "hosts: dns"])
def test_a_directory_is_not_listed_but_asked_once_for_each_of_its_users(system_with, line, ask):
    system = system_with(line)
    expected = {**with_group_names({**IN_FILES, **IN_DIRECTORY}), "stranger": ""}
    assert ask(system.people, expected) == expected
    assert (system.directory_was_listed, system.names_asked) == (False, [*IN_DIRECTORY, "stranger"])
    assert len(system.commands) == 1 + (MOST_SINGLE_COMMANDS if ask is one_by_one else 3)
    assert max(map(len, system.commands)) <= 1 + KEYS_PER_COMMAND
    assert system.people.all_users() is None


@either_way
@pytest.mark.parametrize("strangers", [[], ["stranger"]])
def test_a_directory_can_answer_with_another_spelling_of_the_name(system_with, ask, strangers):
    people = system_with("passwd: files sss").people
    expected = {**dict.fromkeys(strangers, ""), "Remote1": "remote", "remote2": "remote"}
    assert ask(people, expected) == expected


@either_way
def test_a_name_of_digits_or_with_a_dash_is_found_in_a_directory(system_with, ask):
    system = system_with("passwd: files sss", {"1234": 200, "-ann": 200, "bob": 200})
    assert set(ask(system.people, ["1234", "-ann", "bob"]).values()) == {"remote"}
    assert [command for command in system.commands if "1234" in command] == []


@pytest.mark.parametrize("services", ["sss files", "sss files systemd", "sss compat", "winbind ldap files"])
def test_a_directory_that_is_asked_first_wins_over_a_listed_entry(system_with, services):
    people = system_with(f"passwd: {services}", {"local99": 200}).people
    assert people.everyone() == list(IN_FILES)
    assert people.primary_groups(IN_FILES) == with_group_names({**IN_FILES, "local99": 200})


def test_a_directory_that_was_listed_is_not_asked_for_each_user_again(system_with):
    system = system_with("passwd: files ldap", directory_lists=True)
    assert one_by_one(system.people, system.people.everyone()) == with_group_names({**IN_FILES, **IN_DIRECTORY})
    assert (len(system.commands), system.names_asked) == (1, [])


def test_a_recording_carries_the_answers_to_another_machine(tmp_path, monkeypatch):
    database = UserDatabase.of_pools(tmp_path, "atlas", "cms", "ops")
    database.further_members["ops"] = ["atlas001", "cms002"]
    database.lose()
    for name, value in database.env.items():
        monkeypatch.setenv(name, value)

    def answers(people):
        names = [people.group_name("7100"), people.group_name("4242")]
        return people.primary_groups(["atlas001", "stranger"]), names, people.members("ops")

    live = People()
    expected = ({"atlas001": "atlas", "stranger": ""}, ["cms", "4242"], ["atlas001", "cms002"])
    assert answers(live) == expected
    recorded = json.loads(json.dumps(live.for_recording()))
    assert recorded["group_names"] == {"7000": "atlas", "7100": "cms"}
    database.lose(users=[""], groups=[""])
    assert answers(People("me", recorded)) == expected
    del recorded["group_names"]
    assert People("me", recorded).group_name("7100") == "7100"


def test_getent_gets_neither_our_environment_nor_the_schedulers(monkeypatch):
    monkeypatch.setenv("BEARER_TOKEN", "secret")
    environments, popen = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda argv, **how: environments.append(how["env"]) or popen(argv, **how))
    with LiveRunner({"PATH": "/nowhere", "SLURM_JWT": "secret"}, Deadline(60)) as runner:
        assert runner.people.primary_group("root") == "root"
    assert environments
    assert "secret" not in str(environments)


def test_a_getent_that_fails_is_not_taken_for_an_empty_database():
    with LiveRunner({}, Deadline(60)) as runner, pytest.raises(SchedulerError, match="failed with status 1"):
        runner.getent("no-such-database")


def test_a_getent_that_hangs_ends_at_the_deadline_and_its_message_names_no_user(tmp_path, monkeypatch):
    hanging = Hanging(tmp_path, USERS)
    hanging.switch.touch()
    monkeypatch.setenv("LD_PRELOAD", hanging.env["LD_PRELOAD"])
    with LiveRunner({}, Deadline(0.2)) as runner, pytest.raises(SchedulerError) as failure:
        runner.getent("passwd", "--", "ann")
    assert str(failure.value) == "cannot look up users and groups: `getent passwd` did not finish in 0.2 s"

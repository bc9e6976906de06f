"""Whether the LDAP servers that should have our entries have them, with current data."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from glue_provider.admin.doctor.facts import Facts
from glue_provider.admin.doctor.verdicts import Severity, Verdict, failed, from_notices, ok, skipped, warning, worst
from glue_provider.common.errors import GlueProviderError
from glue_provider.common.notices import Notice
from glue_provider.common.text import counted
from glue_provider.directory.client import Budget, Directory, Refused, filter_value
from glue_provider.glue.glue2 import creation_time
from glue_provider.glue.naming import information_service_url
from glue_provider.glue.values import PROVIDER_MARK
from glue_provider.ldif.entry import Entry
from glue_provider.ldif.url import LdapUrl
from glue_provider.runner.deadline import Deadline

_BUDGET = Budget(10, 64 << 20)
_CREATED = "GLUE2EntityCreationTime"
_CE, _SERVICE = "glueceuniqueid", "glue2serviceid"
_KIND_BY_TREE = {"grid": _CE, "glue": _SERVICE}
_COUNTS = ("GlueCEStateRunningJobs", "GlueCEStateWaitingJobs", "GlueCEStateFreeCPUs")
_WITH_MARK = ("GlueCECapability", "GLUE2EntityOtherInfo")
_ASKED = ("GlueCEStateStatus", _CREATED, "modifyTimestamp", *_COUNTS, *_WITH_MARK)


class _ExpectedAge(NamedTuple):
    max_age: int  # in seconds
    remedy: str


_OWN = _ExpectedAge(600, "check that BDII (or `serve`) is running, and read its log; it updates every two minutes")
_UPSTREAM = _ExpectedAge(1800, "check that this BDII is running, has this host as a source, and can reach it")


def published_url(facts: Facts) -> Verdict:
    config = facts.config
    if facts.replay and not config.information_service_url:
        return skipped("a replay has no server of its own")
    url = information_service_url(config)
    ours = [] if facts.read_failure else _ces_and_services(facts)

    def search() -> list[Entry]:
        served: list[Entry] = []
        with Directory(url, _BUDGET) as directory:
            if 1 in config.publish.versions:
                served += directory.search(url.base, "(objectClass=GlueCE)", _ASKED)
            if 2 in config.publish.versions and directory.read(config.publish.glue2_base_dn):
                served += directory.search(config.publish.glue2_base_dn, "(objectClass=GLUE2ComputingService)", _ASKED)
        return served

    try:
        with facts.following_configuration():
            served = Deadline(_BUDGET.seconds).run(f"asking {url.server}", search)
    except Refused as error:
        return failed(str(error), "fix the base DN in information_service.url")
    except GlueProviderError as error:
        return failed(str(error), "start BDII or `serve`, open the port, or fix information_service.url")
    return _compare(url.server, ours, served, _OWN)


def upstream(facts: Facts) -> Verdict:
    if not facts.config.upstream_urls:
        return skipped("information_service.upstream names no site BDII or top BDII")
    ours = _ces_and_services(facts)
    if not ours:
        return skipped("no CE is published")
    verdicts = [_one_upstream(facts, LdapUrl.parse(url), ours) for url in facts.config.upstream_urls]
    problems = [Notice("upstream", verdict.message, verdict.remedy) for verdict in verdicts if verdict.remedy]
    if problems:
        return from_notices(problems, worst(verdicts).severity)
    return ok("; ".join(verdict.message for verdict in verdicts))


def _one_upstream(facts: Facts, url: LdapUrl, ours: Sequence[Entry]) -> Verdict:
    if url.base:  # a base is in the tree of one GLUE version, or of both
        tree = Entry(url.base, {}).parsed_dn().top.value.lower()
        in_that_tree = [entry for entry in ours if _kind(entry) == _KIND_BY_TREE.get(tree)]
        ours = in_that_tree or ours
    query = "(|" + "".join(f"({_kind(entry)}={filter_value(entry.parsed_dn().value)})" for entry in ours) + ")"

    def search() -> list[Entry]:
        with Directory(url, _BUDGET) as directory:
            return list(directory.search_all([url.base] if url.base else directory.glue_bases(), query, _ASKED))

    try:
        with facts.following_configuration():
            served = Deadline(_BUDGET.seconds).run(f"asking {url.server}", search)
    except GlueProviderError as error:
        return failed(str(error), "check that this BDII is running, and its URL in information_service.upstream")
    return _compare(url.server, ours, served, _UPSTREAM)


def _ces_and_services(facts: Facts) -> list[Entry]:
    return [entry for entry in facts.published if _kind(entry) in (_CE, _SERVICE)]


def is_marked(entry: Entry) -> bool:
    """Whether this CE or service is one that we have made."""
    return any(PROVIDER_MARK in entry.all(name) for name in _WITH_MARK)


def _kind(entry: Entry) -> str:
    return entry.parsed_dn().attribute.lower()


def _id(entry: Entry) -> str:
    return entry.parsed_dn().value.lower()


def _compare(server: str, ours: Sequence[Entry], served: Sequence[Entry], expected: _ExpectedAge) -> Verdict:
    by_id = {_id(entry): entry for entry in served}
    absent = [entry.parsed_dn().value for entry in ours if _id(entry) not in by_id]
    if absent or not served:
        return failed(f"{server} answers, but without {absent[0] if absent else 'any CE'}", expected.remedy)
    if not ours:
        return ok(f"{server} answers")
    current = ok(f"{server} has current data for {counted(len(ours), 'entry', 'entries')}")
    verdict = worst(_currency(server, entry, by_id[_id(entry)], expected) for entry in ours)
    return current if verdict.severity is Severity.OK else verdict


def _currency(server: str, ours: Entry, served: Entry, expected: _ExpectedAge) -> Verdict:
    if is_marked(ours) and not is_marked(served):
        remedy = "let it read this provider in place of the gateway's own"
        return failed(f"{server} has {ours.parsed_dn().value} from another provider", remedy)
    long_ago = time.time() - expected.max_age
    if ours.first(_CREATED) and served.first(_CREATED) < creation_time(long_ago):
        return failed(f"{server} has the state of {served.first(_CREATED)}, which is too old", expected.remedy)
    compared = ["GlueCEStateStatus"]
    # GLUE 1 has no time stamp, and an entry that does not change keeps its old one in the server.
    modified = served.first("modifyTimestamp")
    if modified and modified < time.strftime("%Y%m%d%H%M%SZ", time.gmtime(long_ago)):
        compared += _COUNTS
    for name in compared:
        if ours.first(name) != served.first(name):
            values = f"{name} {served.first(name) or 'missing'} for {_id(ours)}, but it is {ours.first(name)} now"
            return warning(f"{server} has {values}", expected.remedy)
    return ok("it is current")

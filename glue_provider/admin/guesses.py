"""Guessing which groups and accounts are grid VOs, and which queues are not for the grid."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Optional

from glue_provider.model import Owner, Queue, Snapshot
from glue_provider.runner.people import People

_SYSTEM_NAMES = frozenset(
    {"root", "user", "users", "staff", "wheel", "adm", "admin"}
    | {"nobody", "nogroup", "daemon", "default", "slurm", "all"}
)
_WELL_KNOWN_VOS = frozenset(
    {"alice", "atlas", "cms", "lhcb", "dteam", "ops", "belle", "dune", "auger", "biomed", "icecube", "ilc", "juno"}
    | {"calice", "clas12", "enmr.eu", "fermilab", "geant4", "gluex", "gridpp", "ligo", "lsst", "na62", "osg", "virgo"}
)
_LOCAL_QUEUE_WORDS = frozenset(
    {"local", "private", "internal", "inhouse", "staff", "admin", "maint", "maintenance", "login", "interactive"}
    | {"debug", "dev", "devel", "test", "testing", "course", "teaching", "training", "student", "students"}
)
_PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9._-]*")  # atlas, vo.example.org
_DOMAIN_NAME = re.compile(r"[a-z0-9.-]+\.(org|eu|net|[a-z]{2})")  # vo.example.org, the form of newer VOs' names
_ROLES = "pilot|prod|prd|sgm|pil|plt"
_ROLE = re.compile(rf"^({_ROLES})[-_]?|[-_]?({_ROLES})$")  # prd in atlasprd, pilot_ in pilot_cms
_POOL_ACCOUNT = re.compile(r"([a-z]+)\d+")  # atlas001
_WORD = re.compile(r"[a-z]+")  # gpu and debug in gpu_debug2


@dataclass
class VoGuess:
    looks_like_grid: bool
    groups: set[str] = field(default_factory=set)
    accounts: set[str] = field(default_factory=set)
    users: set[str] = field(default_factory=set)
    people: set[Owner] = field(default_factory=set)


def groups_of_known_vos(people: People) -> list[str]:
    """They show the VOs that have no jobs just now."""
    return [name for name in sorted(_WELL_KNOWN_VOS) if people.has_group(name)]


def guess_vos(snapshot: Snapshot, further_groups: Iterable[str] = ()) -> dict[str, VoGuess]:
    people = snapshot.owners() | {Owner(group=name) for name in further_groups}
    for queue in snapshot.queues:
        for access in queue.access_lists:
            if access.allow:
                people.update(Owner(group=group) for group in access.allow.groups)
                people.update(Owner(account=account) for account in access.allow.accounts)
    vo_of = _vo_names(people)
    vos_with_groups = {vo_of.get(owner.group) for owner in people}
    found: dict[str, VoGuess] = {}

    def guess(vo: str, owner: Owner) -> VoGuess:
        if vo not in found:
            found[vo] = VoGuess(looks_like_grid=_looks_like_grid(vo))
        found[vo].people.add(owner)
        return found[vo]

    for owner in people:
        by_group, by_account = vo_of.get(owner.group), vo_of.get(owner.account)
        if by_group:
            guess(by_group, owner).groups.add(owner.group)
        if by_account and (not by_group or by_account in vos_with_groups or _looks_like_grid(by_account)):
            guess(by_account, owner).accounts.add(owner.account)
        # Where the scheduler names no group, pool accounts still show theirs.
        pool = None if by_group or by_account else _POOL_ACCOUNT.fullmatch(owner.user)
        if pool and (by_user := _without_role(pool[1], _WELL_KNOWN_VOS)) in _WELL_KNOWN_VOS:
            guess(by_user, owner).users.add(f"{pool[1]}*")
    return found


def _looks_like_grid(vo: str) -> bool:
    return vo in _WELL_KNOWN_VOS or bool(_DOMAIN_NAME.fullmatch(vo))


def _vo_names(people: Collection[Owner]) -> dict[str, str]:
    """For each group or account that could stand for a VO: the name of that VO."""
    names = {name for owner in people for name in (owner.group, owner.account)}
    # A group or account of one person would put that person's name into the grid's index.
    names -= {owner.user for owner in people} - _WELL_KNOWN_VOS
    known = _WELL_KNOWN_VOS.union(name.lower() for name in names)
    usable = (name for name in names if _PLAIN_NAME.fullmatch(name) and name.lower() not in _SYSTEM_NAMES)
    return {name: _without_role(name.lower(), known) for name in usable}


def _without_role(name: str, known: Collection[str]) -> str:
    """atlas for atlasprd, but not eup for pileup."""
    rest = _ROLE.sub("", name)
    return rest if rest in known else name


def local_queues(snapshot: Snapshot, vos: Mapping[str, VoGuess]) -> dict[str, str]:
    """The queues that do not seem to be for the grid, each with the reason."""
    grid_vos = {name: vo for name, vo in vos.items() if vo.looks_like_grid}
    grid_people = {owner for vo in grid_vos.values() for owner in vo.people}
    # Access lists can name a VO's group or account even if nobody whom we have seen has both.
    applicants = grid_people | {Owner(group=name, account=name) for name in (*grid_vos, *_WELL_KNOWN_VOS)}
    owners: dict[str, set[Owner]] = defaultdict(set)
    for tally in snapshot.jobs:
        for name in tally.kind.queues:
            owners[name].add(tally.kind.owner)
    with_grid_jobs = {name for name, own in owners.items() if not own.isdisjoint(grid_people)}

    def reason(queue: Queue) -> Optional[str]:
        if queue.name in with_grid_jobs:
            return None
        if not _LOCAL_QUEUE_WORDS.isdisjoint(_WORD.findall(queue.name.lower())):
            return "its name suggests local use"
        if grid_vos and not any(all(each.admits(owner) for each in queue.access_lists) for owner in applicants):
            return "it admits none of the grid VOs that were found"
        if with_grid_jobs and owners.get(queue.name):
            return "it has only local jobs"
        return None

    return {queue.name: why for queue in snapshot.queues if (why := reason(queue))}

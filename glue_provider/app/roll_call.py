"""Noticing that the user database has lost people, as it does while a directory service is down.

A look-up does not say whether the directory is down or the account was deleted. So nothing here closes the site: jobs
keep the groups that their owners had, and a VO of which nobody is left has unknown figures.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from glue_provider.common.notices import Notice
from glue_provider.common.text import counted
from glue_provider.config import Vo
from glue_provider.model import Owner, Owners, PeopleGaps, Snapshot
from glue_provider.runner.known_people import KnownPeople, Witnesses
from glue_provider.runner.people import People
from glue_provider.site.vos import VoMap

_MOST_WITNESSES = 5  # of each VO
_MOST_TRIED = 20  # of each VO's people, since a look-up that fails can be slow
_NAMELESS = "nobody"  # older Slurms print this for a user whose number they do not find
_REMEDY = "check the user directory with `getent passwd` and `getent group`"


class Checked(NamedTuple):
    snapshot: Snapshot
    known: KnownPeople  # for the next run


def checked(snapshot: Snapshot, vos: Sequence[Vo], people: People, known: KnownPeople) -> Checked:
    """`people` has answered the backend, and falls back on `known`."""
    now = int(snapshot.taken_at)
    owners = sorted({tally.kind.owner for tally in snapshot.jobs})
    call = _RollCall(owners, snapshot.members, VoMap(vos), people, known)
    lost, unrecognised = call.lost_vos(), call.unrecognised_vos()
    gaps = PeopleGaps(
        gone_users=frozenset(people.gone_users),
        gone_groups=frozenset(group for group in people.gone_groups if known.groups[group].has_members),
        lost_vos=frozenset(lost),
        uncounted_vos=frozenset([*lost, *unrecognised] if call.strangers else ()),
    )
    members = snapshot.members
    if gaps.gone_users:
        members = Owners(member for member in members if member.user not in gaps.gone_users)
    notices = (*snapshot.notices, *_notices(gaps, owners, people))
    witnesses = {vo: Witnesses(tuple(uids), now) for vo, uids in call.witnesses.items() if uids}
    news = replace(people.found((owner.user for owner in owners), now), witnesses=witnesses)
    return Checked(replace(snapshot, members=members, people_gaps=gaps, notices=notices), known.updated(news, now))


class _RollCall:
    def __init__(
        self, owners: Sequence[Owner], members: Owners, vos: VoMap, people: People, known: KnownPeople
    ) -> None:
        self._vos, self._people, self._known = vos, people, known
        self._owners = vos.sort(Owners(owners))
        self._members = vos.sort(members)
        # Jobs that could be any VO's.
        self.strangers = [owner for owner in self._owners.get("", ()) if _lacks_group(owner) or _lacks_name(owner)]
        self._present = {vo: self._present_users(vo) for vo in vos.patterns}
        self.witnesses = {
            vo: [uid for uid in map(people.uid, users) if uid is not None] for vo, users in self._present.items()
        }

    def lost_vos(self) -> list[str]:
        """Those that we knew, and of which nobody is found now."""
        missing = [vo for vo, users in self._present.items() if not users and self._was_known(vo)]
        accounts = sum(len(self._earlier_witnesses(vo)) for vo in missing)
        # One account without jobs has been deleted. The VO can have others that the database does not list.
        if accounts == 1 and not self.strangers:
            return [vo for vo in missing if vo in self._owners or self._has_lost_its_groups(vo)]
        return missing

    def unrecognised_vos(self) -> Iterator[str]:
        """Those whose jobs we could not tell from the strangers', since this machine knows nothing of the VO."""
        has_nameless = any(map(_lacks_name, self.strangers))
        for vo, patterns in self._vos.patterns.items():
            if vo in self._owners or self._present[vo] or any(map(self._people.has_group, patterns.groups.literals)):
                continue
            has_accounts = any(member.account in patterns.accounts for member in self._members.get(vo, ()))
            if not has_accounts and (has_nameless if patterns.users else bool(patterns.groups)):
                yield vo

    def _present_users(self, vo: str) -> list[str]:
        earlier = map(self._people.user_name, self._earlier_witnesses(vo))
        named = (
            each.user for people in (self._owners, self._members) for each in islice(people.get(vo, ()), _MOST_TRIED)
        )
        found = self._found_among([*earlier, *named])
        if not found and self._was_known(vo):
            in_database = (Owner(user, self._people.primary_group(user)) for user in self._people.everyone())
            found = self._found_among(owner.user for owner in in_database if self._vos.vo_of(owner) == vo)
        return found

    def _found_among(self, users: Iterable[str]) -> list[str]:
        candidates = (user for user in dict.fromkeys(users) if user and user != _NAMELESS)
        return list(islice(filter(self._people.has_user, candidates), _MOST_WITNESSES))

    def _earlier_witnesses(self, vo: str) -> Sequence[int]:
        return self._known.witnesses[vo].uids if vo in self._known.witnesses else ()

    def _was_known(self, vo: str) -> bool:
        has_gone_owner = any(owner.user in self._people.gone_users for owner in self._owners.get(vo, ()))
        return self._has_lost_its_groups(vo) or has_gone_owner or vo in self._known.witnesses

    def _has_lost_its_groups(self, vo: str) -> bool:
        groups = self._vos.patterns[vo].groups.literals
        return not any(map(self._people.has_group, groups)) and not self._people.gone_groups.isdisjoint(groups)


def _lacks_group(owner: Owner) -> bool:
    return not owner.group or owner.group.isdecimal()


def _lacks_name(owner: Owner) -> bool:
    return owner.user == _NAMELESS or owner.user.isdecimal()


def _notices(gaps: PeopleGaps, owners: Sequence[Owner], people: People) -> Iterator[Notice]:
    if gaps.lost_vos:
        figures = "free slots, waits and job counts" if gaps.uncounted_vos else "free slots and waits"
        vos = ", ".join(sorted(gaps.lost_vos))
        message = f"the user database no longer has the accounts or groups of {vos}, so their {figures} are unknown"
        yield Notice("vo-not-found", message, f"{_REMEDY}, or remove a retired VO from vos")
    if unrecognised := ", ".join(sorted(gaps.uncounted_vos - gaps.lost_vos)):
        message = (
            f"the user database does not have the owners of some jobs, so the figures of {unrecognised} are unknown"
        )
        yield Notice("vo-not-found", message, f"{_REMEDY}, or list each VO's accounts or users under vos")
    if gaps.gone_groups:
        groups = ", ".join(sorted(gaps.gone_groups))
        message = f"the user database no longer has the group {groups}, so queues that name it have unknown free slots"
        yield Notice("group-not-found", message, f"{_REMEDY}, or remove the group from the queues' access lists")
    gone = {owner.user for owner in owners if owner.user in people.gone_users or owner.group in people.gone_groups}
    if gone and not gaps.lost_vos:
        message = f"the user database no longer has the account or group of {counted(len(gone), 'user')} with jobs"
        yield Notice("owner-not-found", f"{message}, so those jobs count for the same VO as before", _REMEDY)

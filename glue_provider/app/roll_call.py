"""Noticing that the user database has lost people, as it does while a directory service is down.

A look-up does not say whether the directory is down or the account was deleted. So nothing here closes the site: jobs
keep the groups that their owners had, and a VO that has lost its accounts has unknown figures.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

from glue_provider.common.notices import Notice
from glue_provider.common.text import counted
from glue_provider.config import Vo
from glue_provider.model import Member, Owner, PeopleGaps, Snapshot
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
    members = call.remaining_members() if gaps.gone_users else snapshot.members
    notices = (*snapshot.notices, *_notices(gaps, owners, people))
    witnesses = {vo: Witnesses(tuple(uids), now) for vo, uids in call.witnesses.items() if uids and vo not in lost}
    news = replace(people.found((owner.user for owner in owners), now), witnesses=witnesses)
    return Checked(replace(snapshot, members=members, people_gaps=gaps, notices=notices), known.updated(news, now))


class _RollCall:
    def __init__(
        self, owners: Sequence[Owner], members: Sequence[Member], vos: VoMap, people: People, known: KnownPeople
    ) -> None:
        self._vos, self._people, self._known = vos, people, known
        self._owners = vos.sort(owners)
        self._listed = members
        self._members = vos.sort(member.owner for member in members)
        # Jobs that could be any VO's.
        self.strangers = [owner for owner in self._owners.get("", ()) if _lacks_group(owner) or _lacks_name(owner)]
        self._present = {vo: self._present_users(vo) for vo in vos.patterns}
        self.witnesses = {
            vo: [uid for uid in map(people.uid, users) if uid is not None] for vo, users in self._present.items()
        }

    def lost_vos(self) -> list[str]:
        """Those that we knew, and of which nobody or hardly anyone is found now."""
        known = filter(self._was_known, self._present)
        missing = [vo for vo in known if not self._present[vo] or self._is_mostly_gone(vo)]
        accounts = sum(len(self._earlier_witnesses(vo)) for vo in missing)
        # One account without jobs has been deleted. The VO can have others that the database does not list.
        if accounts == 1 and not self.strangers:
            return [vo for vo in missing if vo in self._owners or self._has_lost_its_groups(vo)]
        return missing

    def unrecognised_vos(self) -> Iterator[str]:
        """Those whose jobs we could not tell from the strangers', since this machine knows nothing of the VO."""
        has_nameless = any(map(_lacks_name, self.strangers))
        is_one_account = len({owner.user for owner in self.strangers}) == 1 and not has_nameless
        for vo, patterns in self._vos.patterns.items():
            if vo in self._owners or self._present[vo]:
                continue
            # That account has been deleted, and the VO is in a directory that does not list its users.
            if is_one_account and any(map(self._people.has_group, patterns.groups.literals)):
                continue
            has_accounts = any(member.account in patterns.accounts for member in self._members.get(vo, ()))
            if not has_accounts and (has_nameless if patterns.users else bool(patterns.groups)):
                yield vo

    def remaining_members(self) -> tuple[Member, ...]:
        """An account that is gone starts no job. But a VO without members would get one who is under no limit."""
        gone = self._people.gone_users
        staffed = {self._vos.vo_of(each.owner) for each in self._listed if each.owner.user not in gone}
        return tuple(
            each for each in self._listed if each.owner.user not in gone or self._vos.vo_of(each.owner) not in staffed
        )

    def _is_mostly_gone(self, vo: str) -> bool:
        """A local account, such as the VO's software manager, outlives an outage of the directory."""
        earlier = self._earlier_witnesses(vo)
        gone = [uid for uid in earlier if not self._people.user_name(uid)]
        if len(gone) < 2 or 2 * len(gone) <= len(earlier):
            return False
        with_jobs = self._found_among(owner.user for owner in self._owners.get(vo, ()))
        has_new_accounts = any(self._people.uid(user) not in earlier for user in with_jobs)
        return bool(self.strangers) or self._has_gone_owner(vo) or not has_new_accounts

    def _present_users(self, vo: str) -> list[str]:
        earlier = map(self._people.user_name, self._earlier_witnesses(vo))
        named = (
            each.user for people in (self._owners, self._members) for each in islice(people.get(vo, ()), _MOST_TRIED)
        )
        found = self._found_among([*earlier, *named])
        if not found and (self.strangers or self._was_known(vo)):
            in_groups = chain.from_iterable(map(self._people.members, self._vos.patterns[vo].groups.literals))
            users = chain(islice(in_groups, _MOST_TRIED), self._people.everyone())
            in_database = (Owner(user, self._people.primary_group(user)) for user in users)
            found = self._found_among(owner.user for owner in in_database if self._vos.vo_of(owner) == vo)
        return found

    def _found_among(self, users: Iterable[str]) -> list[str]:
        candidates = (user for user in dict.fromkeys(users) if user and user != _NAMELESS)
        return list(islice(filter(self._people.has_user, candidates), _MOST_WITNESSES))

    def _earlier_witnesses(self, vo: str) -> Sequence[int]:
        return self._known.witnesses[vo].uids if vo in self._known.witnesses else ()

    def _was_known(self, vo: str) -> bool:
        return self._has_lost_its_groups(vo) or self._has_gone_owner(vo) or vo in self._known.witnesses

    def _has_gone_owner(self, vo: str) -> bool:
        return any(owner.user in self._people.gone_users for owner in self._owners.get(vo, ()))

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

"""Who belongs to which VO, and which VOs a queue lets in."""

import fnmatch
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from glue_provider.config import Vo
from glue_provider.model import Gate, Names, Owner, Snapshot

_PRECEDENCE = (("group", "groups"), ("account", "accounts"), ("user", "users"))


class Patterns:
    def __init__(self, patterns: Sequence[str]) -> None:
        self.literals = [pattern for pattern in patterns if not re.search(r"[*?\[]", pattern)]
        self.open_ended = len(self.literals) < len(patterns)
        self._match = re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)").match

    def __contains__(self, name: str) -> bool:
        return bool(name and self._match(name))


@dataclass(frozen=True)
class Roster:
    """What is known of a VO's people."""

    members: tuple[Owner, ...]
    stand_ins: tuple[Owner, ...]  # for members whom we cannot name
    names: Names
    user_patterns: Patterns
    complete: bool

    def passes(self, gate: Gate) -> bool:
        names, deny = self.names, gate.deny
        pairs = [(names.groups, deny.groups), (names.accounts, deny.accounts)]
        # That everyone whom we happen to know is banned says nothing of the others.
        if self.complete or gate.denies_whole_groups:
            pairs.append((names.users, deny.users))
        if any(own and own <= denied for own, denied in pairs):
            return False
        allow = gate.allow
        return allow is None or bool(
            names.users & allow.users
            or names.groups & allow.groups
            or names.accounts & allow.accounts
            or any(user in self.user_patterns for user in allow.users)
        )

    def submitters(self, gates: Sequence[Gate]) -> tuple[Sequence[Owner], bool]:
        """Those who can use a queue, and whether that is all of them."""
        admitted: Sequence[Owner] = self.members
        for gate in gates:
            admitted = [
                member
                for member in admitted
                if not gate.deny.cover(member) and (gate.allow is None or gate.allow.cover(member))
            ]
        by_name_only = any(gate.allow and not gate.allow.groups and not gate.allow.accounts for gate in gates)
        return (admitted, self.complete or by_name_only) if admitted else (self.stand_ins, False)


class VoMap:
    def __init__(self, vos: Sequence[Vo]) -> None:
        self._patterns = {vo.name: {key: Patterns(getattr(vo, key)) for _, key in _PRECEDENCE} for vo in vos}
        self._found: dict[tuple[str, str], str] = {}

    def vo_of(self, owner: Owner) -> str:
        """By Unix group, else account, else user. Empty for a local job."""
        for part, key in _PRECEDENCE:
            name = getattr(owner, part)
            if (key, name) not in self._found:
                self._found[key, name] = next((vo for vo, of in self._patterns.items() if name in of[key]), "")
            if self._found[key, name]:
                return self._found[key, name]
        return ""

    def with_group(self, owner: Owner) -> Owner:
        """Someone whose Unix group this machine does not know is taken to have their VO's."""
        vo = "" if owner.group else self.vo_of(owner)
        groups = self._patterns[vo]["groups"].literals if vo else []
        return owner._replace(group=groups[0]) if groups else owner

    def rosters(self, snapshot: Snapshot) -> dict[str, Roster]:
        if not self._patterns:
            return {}
        job_owners = sorted({tally.kind.owner for tally in snapshot.jobs})
        seen_groups = {owner.user: owner.group for owner in job_owners}
        listed = [owner._replace(group=owner.group or seen_groups.get(owner.user, "")) for owner in snapshot.members]
        people: dict[str, dict[Owner, None]] = {}
        for owner in map(self.with_group, listed if snapshot.members_complete else listed + job_owners):
            people.setdefault(self.vo_of(owner), {})[owner] = None
        # A VO that no listed member's primary group leads to can still have jobs, submitted under its group.
        found = set(people)
        for owner in map(self.with_group, job_owners):
            if self.vo_of(owner) not in found:
                people.setdefault(self.vo_of(owner), {})[owner] = None
        # A VO that is given by patterns, and has no job now, is still known by the names on access lists.
        lists = {gate.allow for queue in snapshot.queues for gate in queue.gates if gate.allow}
        admitted: dict[str, list[Owner]] = {}
        groups = (Owner(group=name) for names in lists for name in names.groups)
        for owner in sorted({*groups, *(Owner(account=name) for names in lists for name in names.accounts)}):
            admitted.setdefault(self.vo_of(owner), []).append(owner)
        return {
            vo: self._roster(vo, tuple(people.get(vo, ())), admitted.get(vo, ()), snapshot.members_complete)
            for vo in self._patterns
        }

    def _roster(self, vo: str, members: tuple[Owner, ...], admitted: Sequence[Owner], members_complete: bool) -> Roster:
        patterns = self._patterns[vo]
        groups = _present(patterns["groups"].literals, (each.group for each in (*members, *admitted))) or [vo]
        accounts = _present(member.account for member in members)
        if not (members_complete and accounts):
            accounts = _present(
                accounts, patterns["accounts"].literals, (each.account for each in admitted), [vo], groups
            )
        users = _present(patterns["users"].literals, (member.user for member in members))
        named_one_by_one = not any(patterns[key].literals for key in ("groups", "accounts")) and not any(
            of.open_ended for of in patterns.values()
        )
        return Roster(
            members=members,
            stand_ins=tuple(Owner("", group, accounts[0]) for group in groups),
            names=Names(frozenset(users), frozenset(groups), frozenset(accounts)),
            user_patterns=patterns["users"],
            complete=bool(members) and (members_complete or (named_one_by_one and len(members) >= len(users))),
        )


def _present(*sources: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(name for source in sources for name in source if name))

"""Warning about the names and patterns under `vos` that match nothing. A typo there would hide a VO's jobs."""

from collections.abc import Iterator, Sequence
from fnmatch import filter as matching
from typing import Optional

from glue_provider.common.notices import Notice
from glue_provider.common.text import excerpt, suggestion
from glue_provider.config import Config, Vo
from glue_provider.model import Snapshot
from glue_provider.runner.people import People
from glue_provider.site.vos import Patterns, VoMap

_KEYS = ("groups", "accounts", "users")


def unmatched_patterns(snapshot: Snapshot, config: Config, people: People, is_replay: bool) -> Iterator[Notice]:
    if is_replay and not snapshot.jobs:  # it names hardly anyone, and this machine need not have the site's accounts
        return
    names = _ExistingNames(snapshot, VoMap(config.vos), people)
    gaps = snapshot.people_gaps
    for vo in config.vos:
        if vo.name in gaps.lost_vos | gaps.uncounted_vos:  # it has a warning already, and need not be misspelt
            continue
        verdicts = {(key, each): names.exists(vo, key, each) for key in _KEYS for each in getattr(vo, key)}
        is_found = any(verdicts.values())
        if not any(config.data.get("vos", {}).get(vo.name, {}).get(key) for key in _KEYS):
            if not is_found:
                message = f"vos.{vo.name} matches no job, since we find no group or account of that name"
                hint = suggestion(vo.name, names.shown["groups"] | names.shown["accounts"])
                yield Notice("pattern-unmatched", message, hint or "list the VO's groups, accounts or users")
            continue
        for (key, pattern), exists in verdicts.items():
            # What we cannot rule out is worth a warning only if nothing at all leads to the VO.
            if exists is False or (exists is None and not is_found):
                message = f"vos.{vo.name}.{key} has {excerpt(pattern)}, which matches no {key[:-1]} that we can find"
                remedy = "correct it, or remove it" if exists is False else "check its spelling"
                yield Notice("pattern-unmatched", message, suggestion(pattern, names.shown[key]) or remedy)


class _ExistingNames:
    """Those that the scheduler shows, and those of this machine's user database."""

    def __init__(self, snapshot: Snapshot, vos: VoMap, people: People) -> None:
        self._people = people
        self.shown: dict[str, set[str]] = {key: set() for key in _KEYS}
        self._vos_with_groups = set()
        lists = [names for queue in snapshot.queues for each in queue.access_lists for names in (each.allow, each.deny)]
        for names in filter(None, lists):
            for key in _KEYS:
                self.shown[key].update(getattr(names, key))
        for owner in snapshot.owners():
            self.shown["groups"].add(owner.group)
            self.shown["accounts"].add(owner.account)
            self.shown["users"].add(owner.user)
            if owner.group:
                self._vos_with_groups.add(vos.vo_of(owner))
        for shown in self.shown.values():
            shown.discard("")
        self._lists_accounts = any(member.owner.account for member in snapshot.members)
        self._lists_users = snapshot.members_complete

    def exists(self, vo: Vo, key: str, pattern: str) -> Optional[bool]:
        """None if we cannot tell: it may have no jobs just now, and be in a directory that we cannot list."""
        matches = Patterns([pattern], ignores_case=key == "accounts")
        if pattern in self.shown[key] or any(name in matches for name in self.shown[key]):
            return True
        if key == "accounts":
            return False if self._lists_accounts else None
        found = self._in_database(key, pattern)
        if found or (key == "users" and self._lists_users):
            return bool(found)
        # A machine that does not have the VO's accounts at all says nothing about one of them.
        return found if vo.name in self._vos_with_groups else None

    def _in_database(self, key: str, pattern: str) -> Optional[bool]:
        people = self._people
        if not _is_wild(pattern):
            return people.has_group(pattern) if key == "groups" else bool(people.primary_group(pattern))
        listed: Optional[Sequence[str]] = people.all_groups() if key == "groups" else people.all_users()
        return None if listed is None else bool(matching(listed, pattern))


def _is_wild(pattern: str) -> bool:
    return Patterns([pattern]).open_ended

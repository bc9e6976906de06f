"""Which VO a job belongs to."""

import fnmatch
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from glue_provider.config import Vo
from glue_provider.model import Owner


class Patterns:
    def __init__(self, patterns: Sequence[str], ignores_case: bool = False) -> None:
        self._ignores_case = ignores_case
        patterns = list(map(self._spelling, patterns))
        self.literals = [pattern for pattern in patterns if not re.search(r"[*?\[]", pattern)]
        self.open_ended = len(self.literals) < len(patterns)
        self._literals = frozenset(self.literals)
        wild = [fnmatch.translate(pattern) for pattern in patterns if pattern not in self._literals]
        self._pattern = re.compile("|".join(wild)) if wild else None

    def __bool__(self) -> bool:
        return bool(self.literals) or self.open_ended

    def __contains__(self, name: str) -> bool:
        name = self._spelling(name)
        return name in self._literals or bool(name and self._pattern and self._pattern.match(name))

    def _spelling(self, name: str) -> str:
        return name.lower() if self._ignores_case else name


class VoPatterns(NamedTuple):
    groups: Patterns
    accounts: Patterns
    users: Patterns


class _VoByName(dict[str, str]):
    """The first VO whose patterns match a name, or "". Each name is looked up once."""

    def __init__(self, patterns: dict[str, Patterns]) -> None:
        self._patterns = {vo: each for vo, each in patterns.items() if each}

    def __missing__(self, name: str) -> str:
        vo = self[name] = next((vo for vo, patterns in self._patterns.items() if name in patterns), "")
        return vo


class VoMap:
    def __init__(self, vos: Sequence[Vo]) -> None:
        # Slurm and HTCondor ignore the case of an account, and PBS never compares two. Unix names keep theirs.
        self.patterns = {
            vo.name: VoPatterns(Patterns(vo.groups), Patterns(vo.accounts, ignores_case=True), Patterns(vo.users))
            for vo in vos
        }
        self._by_group = _VoByName({vo: each.groups for vo, each in self.patterns.items()})
        self._by_account = _VoByName({vo: each.accounts for vo, each in self.patterns.items()})
        self._by_user = _VoByName({vo: each.users for vo, each in self.patterns.items()})

    def vo_of(self, owner: Owner) -> str:
        """By Unix group, else account, else user. Empty for a local job."""
        return self._by_group[owner.group] or self._by_account[owner.account] or self._by_user[owner.user]

    def sort(self, owners: Iterable[Owner]) -> dict[str, list[Owner]]:
        """By VO, and each as `with_group` gives them."""
        by_vo: dict[str, list[Owner]] = {}
        for owner in owners:
            by_vo.setdefault(self.vo_of(owner), []).append(self.with_group(owner))
        return by_vo

    def with_group(self, owner: Owner) -> Owner:
        """Someone whose Unix group this machine does not know is taken to have their VO's."""
        return owner if owner.group else owner._replace(group=self._usual_group(self.vo_of(owner)))

    def _usual_group(self, vo: str) -> str:
        groups = self.patterns[vo].groups.literals if vo else []
        return groups[0] if groups else ""

"""Which VOs ARC lets into each queue, and to which accounts it maps them.

ARC's rules are about people, in [authgroup:NAME] blocks. A VO gets in if some of its people do.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from enum import IntEnum
from pathlib import Path

from glue_provider.common.files import read_regular
from glue_provider.gateways.arc.conf import ArcConf
from glue_provider.gateways.vo_names import vo_named_in
from glue_provider.model import GatewayVo

_MAX_FILE_BYTES = 64 << 20
_WORD = re.compile(r'"([^"]*)"|(\S+)')
_MAPPINGS = ("map_to_user", "map_to_pool", "map_with_file", "map_with_plugin")


class _Members(IntEnum):
    """How many of a VO's people are in an authgroup."""

    NONE = 0
    PERHAPS = 1  # the group lists people, and nothing shows their VO
    SOME = 2
    ALL = 3


_INVERTED = {_Members.NONE: _Members.ALL, _Members.ALL: _Members.NONE}


class ArcAccess:
    def __init__(self, conf: ArcConf, interface: str, our_vos: Collection[str]) -> None:
        """`interface` is the block of the service that takes jobs."""
        self._conf = conf
        self._interface = interface
        self._our_vos = our_vos
        self._advertised = {name: conf.all(f"queue:{name}", "advertisedvo") for name in conf.named("queue")}
        self._all_advertised = dict.fromkeys(vo for vos in self._advertised.values() for vo in vos)
        self._names = list(dict.fromkeys([*self._all_advertised, *self._vos_in_rules(), *our_vos]))
        self._members: dict[str, dict[str, _Members]] = {}  # by authgroup and VO
        self._has_rules: set[str] = set()  # the VOs for which there is a rule
        for group in conf.named("authgroup"):  # a group can refer only to earlier ones
            self._members[group] = {vo: self._members_in(group, vo) for vo in self._names}

    @property
    def vos(self) -> list[str]:
        """Those that can use some queue."""
        return [vo for vo in self._names if not all(self.refusal(queue, vo) for queue in self._advertised)]

    def refusal(self, queue: str, vo: str) -> str:
        """Why the VO cannot use the queue. Empty if it can."""
        advertised = self._advertised[queue]
        has_own_list = set(advertised) != set(self._conf.all("infosys/cluster", "advertisedvo"))
        is_only_ours = vo in self._our_vos and vo not in self._all_advertised
        if advertised and vo not in advertised and (has_own_list or not is_only_ours):
            return f"it is not an advertisedvo of [queue:{queue}] in {self._conf.path}"
        for block, trusts_lists in (
            (self._interface, vo not in self._has_rules),
            (f"queue:{queue}", has_own_list or self._repeats_interface(queue)),
        ):
            if not self._passes(block, vo, trusts_lists):
                return f"allowaccess and denyaccess of [{block}] in {self._conf.path} keep it out"
        return ""

    def overrides_closure(self, vo: str) -> bool:
        groups = " ".join(self._conf.all(self._interface, "allownew_override")).split()
        return any(self._in(group, vo) >= _Members.SOME for group in groups)

    def accounts(self, vo: str) -> GatewayVo:
        users: list[str] = []
        is_complete = True
        least = _Members.SOME if vo in self._has_rules else _Members.PERHAPS
        for rule, group, target in self._mappings():
            if self._in(group, vo) >= least:
                found = _users_of(rule, target)
                is_shared_file = rule == "map_with_file" and any(
                    self._in(group, o) >= least for o in self._names if o != vo
                )
                users += [user for user in found if not is_shared_file or vo_named_in(user, self._names) == vo]
                is_complete &= bool(found) and not is_shared_file
                if self._in(group, vo) is _Members.ALL and self._conf.get("policy_on_nomap", "mapping") != "continue":
                    break
        return GatewayVo(tuple(dict.fromkeys(users)), is_complete)

    def _in(self, group: str, vo: str) -> _Members:
        return self._members.get(group, {}).get(vo, _Members.NONE)

    def _passes(self, block: str, vo: str, trusts_lists: bool) -> bool:
        """The first rule that matches decides. If there are rules and none matches, ARC refuses."""
        rules = self._access_rules(block)
        for rule, group in rules:
            members = self._in(group, vo)
            if rule == "denyaccess" and members is _Members.ALL:
                return False
            if rule == "allowaccess" and members >= (_Members.PERHAPS if trusts_lists else _Members.SOME):
                return True
        return not rules

    def _access_rules(self, block: str) -> list[tuple[str, str]]:
        options = self._conf.blocks.get(block, ())
        return [
            (rule, group) for rule, text in options if rule in ("allowaccess", "denyaccess") for group in text.split()
        ]

    def _repeats_interface(self, queue: str) -> bool:
        return set(self._access_rules(f"queue:{queue}")) == set(self._access_rules(self._interface))

    def _members_in(self, group: str, vo: str) -> _Members:
        """Here too the first rule that matches decides. `-` makes it exclude, and `!` inverts its match."""
        found, most = _Members.NONE, _Members.ALL
        for option, text in self._conf.blocks[f"authgroup:{group}"]:
            matched = self._matched(option.lstrip("+-!"), text, group, vo)
            matched = _INVERTED.get(matched, matched) if "!" in option else matched
            if "-" not in option:
                found = max(found, min(matched, most))
            elif matched is _Members.ALL:
                break
            elif matched is _Members.SOME:
                most = _Members.SOME
        return found

    def _matched(self, rule: str, text: str, group: str, vo: str) -> _Members:
        words = _words(text)
        if rule == "all":
            return _Members.ALL if text == "yes" else _Members.NONE
        if rule == "authgroup":
            return max((self._in(other, vo) for other in words), default=_Members.NONE)
        if rule == "voms":
            named, conditions = words[0] if words else "", words[1:]
        else:
            # A certificate's subject names a person, and not their VO.
            hints = [text if rule != "subject" else "", group, *(to for _, of, to in self._mappings() if of == group)]
            named = next(filter(None, (vo_named_in(hint, self._names) for hint in hints)), "")
            conditions = [*words[:1], *words[4:]] if rule == "authtokens" else []
        if not named:
            return _Members.PERHAPS
        if named not in (vo, "*"):
            return _Members.NONE
        if named == vo:
            self._has_rules.add(vo)
        is_whole = rule in ("voms", "authtokens") and set(conditions) <= {"*", vo, f"/{vo}"}
        return _Members.ALL if is_whole else _Members.SOME

    def _vos_in_rules(self) -> Iterator[str]:
        for group in self._conf.named("authgroup"):
            for option, text in self._conf.blocks[f"authgroup:{group}"]:
                if option in ("voms", "+voms"):
                    yield from (vo for vo in _words(text)[:1] if vo != "*")

    def _mappings(self) -> Iterator[tuple[str, str, str]]:
        """Each rule, with its authgroup and its account, directory or file."""
        for rule, text in self._conf.blocks.get("mapping", ()):
            if rule in _MAPPINGS and len(words := _words(text)) > 1:
                yield rule, words[0], words[1]


def _words(text: str) -> list[str]:
    return [quoted or plain for quoted, plain in _WORD.findall(text)]


def _users_of(rule: str, target: str) -> Sequence[str]:
    """Nothing if we cannot tell."""
    if rule == "map_to_user":
        return [target.partition(":")[0]]
    if rule == "map_with_plugin":
        return []
    try:
        content = read_regular(Path(target, "pool") if rule == "map_to_pool" else Path(target), _MAX_FILE_BYTES)
    except OSError:
        return []
    lines = (line.split() for line in content.decode(errors="replace").splitlines())
    # A line of a map file ends in the account.
    return [words[-1].partition(":")[0] for words in lines if words and not words[0].startswith("#")]

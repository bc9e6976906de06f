"""Who is in each [authgroup:NAME]. We cannot list a VO's people, so each rule that names the VO stands for one."""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from glue_provider.gateways.arc.conf import ArcConf
from glue_provider.gateways.vo_names import vo_named_in

ANY = "*"
_WORD = re.compile(r'"([^"]*)"|(\S+)')
_MAPPINGS = ("map_to_user", "map_to_pool", "map_with_file", "map_with_plugin")
_TOKEN_RULES = ("authtokens", "authtokensgen")


class Match(IntEnum):
    NO = 0
    PERHAPS = 1  # the group lists people, and nothing shows their VO
    YES = 2


_INVERTED = {Match.NO: Match.YES, Match.YES: Match.NO, Match.PERHAPS: Match.PERHAPS}


class Person(NamedTuple):
    """Someone who has what one rule asks for, and nothing more."""

    vo: str  # empty if the rule does not show it
    rule: str = ""  # empty for someone whom no rule names
    conditions: tuple[str, ...] = ()  # such as a group and a role; none if the rule takes the whole VO

    @property
    def has_token(self) -> bool:
        return self.rule in _TOKEN_RULES


class Authgroups:
    def __init__(self, conf: ArcConf, vos: Sequence[str]) -> None:
        self._conf = conf
        self._vos = vos
        self._rules = {
            group: [
                (option, text, self._person_in(option.lstrip("+-!"), text, group))
                for option, text in conf.blocks[f"authgroup:{group}"]
            ]
            for group in conf.named("authgroup")
        }
        self._named = list(dict.fromkeys(named for rules in self._rules.values() for _, _, named in rules))

    def names(self, vo: str) -> bool:
        return any(each.vo == vo for each in self._named)

    def people_of(self, vo: str) -> list[Person]:
        people = [each._replace(vo=vo) for each in self._named if each.vo in (vo, ANY)]
        return [*people, Person(vo)] if all(each.conditions for each in people) else people

    def groups_of(self, person: Person, has_both: bool) -> dict[str, Match]:
        """`has_both`: they show a certificate and a token of their VO, and not only what their rule asks for."""
        found: dict[str, Match] = {}
        for group, rules in self._rules.items():  # a group can refer only to earlier ones
            in_group = Match.NO
            # The first rule that matches decides. `-` makes it exclude, and `!` inverts its match.
            for option, text, named in rules:
                if named.rule == "authgroup":
                    match = max((found.get(other, Match.NO) for other in words_in(text)), default=Match.NO)
                elif named.rule == "all":
                    match = Match.YES if text == "yes" else Match.NO
                else:
                    match = _match(named, person, has_both)
                match = _INVERTED[match] if "!" in option else match
                if "-" not in option:
                    in_group = max(in_group, match)
                if match is Match.YES:
                    break
            found[group] = in_group
        return found

    def _person_in(self, rule: str, text: str, group: str) -> Person:
        if rule in ("all", "authgroup"):
            return Person("", rule)
        words = [*words_in(text), *[ANY] * 5]
        if rule == "voms":
            vo, conditions = words[0], words[1:4]
        else:
            # A certificate's subject names a person, and not their VO.
            accounts = (target for _, of, target in mappings(self._conf) if of == group)
            hints = [text if rule != "subject" else "", group, *accounts]
            vo = next(filter(None, (vo_named_in(hint, self._vos) for hint in hints)), "")
            if rule == "authtokens":
                conditions = [words[0], words[4]]  # the subject and the group
            elif group.lower() == vo.lower():  # only that can show that a list has the whole VO
                conditions = []
            else:
                conditions = [text]
        conditions = [ANY if each in (vo, f"/{vo}") else each for each in conditions]
        return Person(vo, rule, tuple(conditions) if set(conditions) - {ANY} else ())


def _match(named: Person, person: Person, has_both: bool) -> Match:
    """Whether the rule that stands for `named` takes `person`."""
    if not named.vo:
        return Match.PERHAPS
    if named.vo not in (person.vo, ANY):
        return Match.NO
    if not named.conditions:
        is_taken = has_both or not person.rule or named.has_token == person.has_token
    else:
        pairs = zip(named.conditions, person.conditions)
        is_alike = named.rule == person.rule and bool(person.conditions)
        is_taken = is_alike and all(asked in (ANY, shown) for asked, shown in pairs)
    return Match.YES if is_taken else Match.NO


def vos_in_rules(conf: ArcConf) -> Iterator[str]:
    for group in conf.named("authgroup"):
        for option, text in conf.blocks[f"authgroup:{group}"]:
            if option in ("voms", "+voms"):
                yield from (vo for vo in words_in(text)[:1] if vo != ANY)


def mappings(conf: ArcConf) -> Iterator[tuple[str, str, str]]:
    """Each rule of [mapping], with its authgroup and its account, directory or file."""
    for rule, text in conf.blocks.get("mapping", ()):
        if rule in _MAPPINGS and len(words := words_in(text)) > 1:
            yield rule, words[0], words[1]


def words_in(text: str) -> list[str]:
    return [quoted or plain for quoted, plain in _WORD.findall(text)]

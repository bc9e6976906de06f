"""Which VOs ARC lets into each queue, and to which accounts it maps them.

ARC's rules are about people. A VO gets into a queue if one of its people passes every rule on the way.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from glue_provider.gateways.arc.authgroups import Authgroups, Match, Person, mappings, vos_in_rules
from glue_provider.gateways.arc.conf import ArcConf
from glue_provider.gateways.map_files import MapFiles
from glue_provider.gateways.vo_names import vo_named_in
from glue_provider.model import GatewayVo

_Groups = Mapping[str, Match]  # of one person, by authgroup


class ArcAccess:
    def __init__(self, conf: ArcConf, interface: str, our_vos: Collection[str]) -> None:
        """`interface` is the block of the service that takes jobs."""
        self._conf = conf
        self._interface = interface
        self._our_vos = our_vos
        self._advertised = {name: conf.all(f"queue:{name}", "advertisedvo") for name in conf.named("queue")}
        self._all_advertised = dict.fromkeys(vo for vos in self._advertised.values() for vo in vos)
        self._names = list(dict.fromkeys([*self._all_advertised, *vos_in_rules(conf), *our_vos]))
        self._authgroups = Authgroups(conf, self._names)
        self._let_in = {vo: dict(self._people_let_in(vo)) for vo in self._names}

    @property
    def vos(self) -> list[str]:
        """Those that can use some queue."""
        return [vo for vo in self._names if not all(self.refusal(queue, vo) for queue in self._advertised)]

    def refusal(self, queue: str, vo: str) -> str:
        """Why the VO cannot use the queue. Empty if it can."""
        advertised, path = self._advertised[queue], self._conf.path
        has_own_list = set(advertised) != set(self._conf.all("infosys/cluster", "advertisedvo"))
        is_only_ours = vo in self._our_vos and vo not in self._all_advertised
        if advertised and vo not in advertised and (has_own_list or not is_only_ours):
            return f"it is not an advertisedvo of [queue:{queue}] in {path}"
        if not self._let_in[vo]:
            return f"allowaccess and denyaccess of [{self._interface}] in {path} keep it out"
        if not self._has_account(vo):
            return f"no rule of [mapping] in {path} gives it an account"
        trusts_lists = has_own_list or self._repeats_interface(queue)
        if not any(self._passes(f"queue:{queue}", groups, trusts_lists) for groups in self._let_in[vo].values()):
            return f"allowaccess and denyaccess of [queue:{queue}] in {path} keep it out"
        return ""

    def overrides_closure(self, vo: str) -> bool:
        names = " ".join(self._conf.all(self._interface, "allownew_override")).split()
        return any(groups.get(name) is Match.YES for groups in self._let_in[vo].values() for name in names)

    def accounts(self, vo: str, files: MapFiles) -> GatewayVo:
        # A job that comes with only a token, or only a certificate, can get another account.
        people = (self._authgroups.groups_of(person, has_both=False) for person in self._let_in[vo])
        used = {mapping for groups in people for mapping in self._mappings_tried(vo, groups)}
        users: list[str] = []
        is_complete = True
        for rule, group, target in (each for each in mappings(self._conf) if each in used):
            found = _users_of(rule, target, files)
            is_shared_file = rule == "map_with_file" and self._has_other_vos(group, vo)
            users += [user for user in found if not is_shared_file or vo_named_in(user, self._names) == vo]
            is_complete &= bool(found) and not is_shared_file
        return GatewayVo(tuple(dict.fromkeys(users)), is_complete)

    def _people_let_in(self, vo: str) -> Iterator[tuple[Person, _Groups]]:
        for person in self._authgroups.people_of(vo):
            groups = self._authgroups.groups_of(person, has_both=True)
            if self._passes(self._interface, groups, trusts_lists=not self._authgroups.names(vo)):
                yield person, groups

    def _is_in(self, group: str, vo: str, groups: _Groups) -> bool:
        """A VO that no rule names is taken to be in the lists of people."""
        return groups.get(group, Match.NO) >= (Match.YES if self._authgroups.names(vo) else Match.PERHAPS)

    def _has_other_vos(self, group: str, vo: str) -> bool:
        others = (other for other in self._names if other != vo)
        return any(self._is_in(group, other, groups) for other in others for groups in self._let_in[other].values())

    def _mappings_tried(self, vo: str, groups: _Groups) -> Iterator[tuple[str, str, str]]:
        goes_on = "continue" in self._conf.all("mapping", "policy_on_nomap")
        for rule, group, target in mappings(self._conf):
            if self._is_in(group, vo, groups):
                yield rule, group, target
                can_fail = rule in ("map_with_file", "map_with_plugin")
                if groups[group] is Match.YES and not (goes_on and can_fail):
                    return

    def _has_account(self, vo: str) -> bool:
        """Someone whom no rule maps gets A-REX's own account, and ARC refuses that if it is root."""
        named = [group for _, group, _ in mappings(self._conf)]
        is_root = self._conf.get("user", "arex").partition(":")[0] in ("", "root")
        if not named or not is_root or self._conf.get("arguspep_usermap", "arex/ws/argus") == "yes":
            return True
        people = (self._authgroups.groups_of(person, has_both=True) for person in self._authgroups.people_of(vo))
        return any(groups.get(group, Match.NO) >= Match.PERHAPS for groups in people for group in named)

    def _passes(self, block: str, groups: _Groups, trusts_lists: bool) -> bool:
        """The first rule that matches decides. If there are rules and none matches, ARC refuses."""
        rules = self._access_rules(block)
        for rule, group in rules:
            match = groups.get(group, Match.NO)
            if rule == "denyaccess" and match is Match.YES:
                return False
            if rule == "allowaccess" and match >= (Match.PERHAPS if trusts_lists else Match.YES):
                return True
        return not rules

    def _access_rules(self, block: str) -> list[tuple[str, str]]:
        options = self._conf.blocks.get(block, ())
        return [
            (rule, group) for rule, text in options if rule in ("allowaccess", "denyaccess") for group in text.split()
        ]

    def _repeats_interface(self, queue: str) -> bool:
        return set(self._access_rules(f"queue:{queue}")) == set(self._access_rules(self._interface))


def _users_of(rule: str, target: str, files: MapFiles) -> Sequence[str]:
    """Nothing if we cannot tell."""
    if rule == "map_to_user":
        return [target.partition(":")[0]]
    if rule == "map_with_plugin":
        return []
    text = files.text(Path(target, "pool") if rule == "map_to_pool" else Path(target))
    lines = (line.split() for line in text.splitlines())
    # A line of a map file ends in the account.
    return [words[-1].partition(":")[0] for words in lines if words and not words[0].startswith("#")]

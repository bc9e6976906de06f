"""Who may submit to a queue: USERS, the shares of a fair-share queue, and INTERACTIVE=ONLY."""

import re
from collections.abc import Iterator, Sequence
from typing import Optional

from glue_provider.backends.lsf.commands import name_lists
from glue_provider.backends.lsf.commands.name_lists import Groups
from glue_provider.backends.lsf.commands.running import LsfCommands
from glue_provider.backends.lsf.queues.definitions import LsfQueue
from glue_provider.model import AccessList, Doubt, Names
from glue_provider.runner import Output
from glue_provider.runner.people import People

# [atlas, 50]
SHARE = re.compile(r"\[ *([^\s,\[\]]+) *, *\d+ *\]")
_ANYONE_ELSE = frozenset({"default", "others"})


def access_lists(queue: LsfQueue, groups: Groups, divided_groups: Groups, people: People) -> Iterator[AccessList]:
    if queue.has_policy("ONLY_INTERACTIVE"):
        yield AccessList("SCHEDULING POLICIES: ONLY_INTERACTIVE", allow=Names())
    yield from _list_of_users(queue.words("USERS"), groups, people)
    holders = _share_holders(queue)
    if holders and _ANYONE_ELSE.isdisjoint(holders):
        members = name_lists.resolve(holders, {**groups, **divided_groups})
        source = f"USER_SHARES: {queue.settings['USER_SHARES']}"
        if not members.everyone:
            # A name that is no known user and no group of LSF's can also be a Unix group.
            unix_groups = frozenset(name for name in holders if name not in groups and not people.primary_group(name))
            named = members.named.union(*map(people.members, unix_groups))
            yield AccessList(source, allow=Names(frozenset(named), unix_groups))


def doubts_about_access(queue: LsfQueue, groups: Groups, divided_groups: Optional[Groups]) -> Iterator[Doubt]:
    if _share_holders(queue) is None:
        yield Doubt(f"queue {queue.name} has USER_SHARES in an unknown form", "USER_SHARES")
    if divided_groups is None and _depends_on_shares_of_groups(queue, groups):
        yield Doubt(
            f"the groups that have a share in queue {queue.name} may not pass it to every member", "USER_SHARES"
        )


def _share_holders(queue: LsfQueue) -> Optional[list[str]]:
    """None if the line cannot be read."""
    text = queue.settings.get("USER_SHARES", "")
    if SHARE.sub("", text).strip():
        return None
    return _names_in(text)


def _depends_on_shares_of_groups(queue: LsfQueue, groups: Groups) -> bool:
    holders = _share_holders(queue) or ()
    return _ANYONE_ELSE.isdisjoint(holders) and any(name in groups for name in holders)


def ask_for_divided_groups(commands: LsfCommands, queues: Sequence[LsfQueue], groups: Groups) -> Optional[Groups]:
    """Only if some queue needs them. None if they are unknown."""
    if not any(_depends_on_shares_of_groups(queue, groups) for queue in queues):
        return {}
    return commands.attempt("bugroup -l", "shares within groups are unknown", read_divided_groups)


def read_divided_groups(output: Output) -> dict[str, list[str]]:
    """`bugroup -l`. A group that divides its share admits only the members who get a part of it:

    GROUP_NAME:  atlas
    SHARES:      [atlas001, 5] [atlas002, 1]
    """
    _, *texts = re.split(r"^GROUP_NAME: *(?=\S)", output.text(), flags=re.MULTILINE)
    if not texts:
        raise ValueError("it lists no group")
    found = {}
    for text in texts:
        holders = _names_in(text.partition("\nSHARES:")[2])
        if holders and _ANYONE_ELSE.isdisjoint(holders):
            found[text.split(None, 1)[0].rstrip("/")] = holders
    return found


def _names_in(shares: str) -> list[str]:
    """`atlas@` gives each member of the group a share."""
    return [name.rstrip("@/") for name in SHARE.findall(shares)]


def _list_of_users(words: Sequence[str], groups: Groups, people: People) -> Iterator[AccessList]:
    # A group that LSF does not define is a Unix group.
    unix_groups = {name_lists.name_in(word) for word in words if "/" in word} - groups.keys()
    excluded = [word[1:] for word in words if word.startswith("~")]
    excluded_names = {name_lists.name_in(word) for word in excluded}
    known = {**groups, **{name: people.members(name) for name in unix_groups}}
    members = name_lists.resolve(words, known)
    if members.everyone:
        allowed, denied_users = None, members.excluded
    else:
        allowed = Names(frozenset(members.named), frozenset(unix_groups - excluded_names))
        # Someone who is taken out by name must not come back in through a Unix group.
        denied_users = name_lists.resolve(excluded, known).named - members.named
    denied = Names(frozenset(denied_users), frozenset(unix_groups & excluded_names))
    if allowed is not None or any(denied):
        source = f"USERS: {' '.join(words)}"
        yield AccessList(source, allowed, denied, denies_whole_groups=not excluded_names.isdisjoint(known))

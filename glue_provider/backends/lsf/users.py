"""Who may use a queue, and the slot limits on users and groups."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Optional

from glue_provider.backends.lsf import membership, tables
from glue_provider.backends.lsf.membership import Groups
from glue_provider.model import Cap, Gate, Limit, Measure, Names, Owner, Queue, Scope, Terms
from glue_provider.runner import Output, Runner


def in_groups(groups: Groups) -> set[str]:
    return set().union(*(membership.resolve([name], groups).named for name in groups))


def gates(words: Sequence[str], groups: Groups, runner: Runner) -> Iterator[Gate]:
    # A group that LSF does not define is a Unix group.
    unix_groups = {name: word for word in words if "/" in word and (name := membership.name_in(word)) not in groups}
    known = {**groups, **{name: runner.people.members(name) for name in unix_groups}}
    shut_out = frozenset(name for name, word in unix_groups.items() if word.startswith("~"))
    members = membership.resolve(words, known)
    by_group = any(word.startswith("~") and membership.name_in(word) in known for word in words)
    denied = members.excluded
    if not members.everyone:
        yield Gate(allow=Names(members.named, frozenset(unix_groups) - shut_out))
        # Someone who is taken out by name must not come back in through a Unix group.
        taken_out = membership.resolve([word[1:] for word in words if word.startswith("~")], known)
        denied = taken_out.named - members.named
    if denied or shut_out:
        yield Gate(deny=Names(denied, shut_out), denies_whole_groups=by_group)


def read_slot_limits(output: Output) -> dict[str, Limit]:
    """`busers`: users, groups and `default`, with nothing to tell them apart."""
    rows = tables.rows(output, ["USER/GROUP", "MAX", "NJOBS"])
    return {row["USER/GROUP"].rstrip("/"): tables.slot_limit(row["MAX"]) for row in rows}


class SlotLimits:
    """Those of lsb.users, which hold across queues, and a queue's own on each user."""

    def __init__(self, limits: Optional[Mapping[str, Limit]], groups: Groups) -> None:
        self._known = limits is not None
        self._limits = limits or {}
        self._group_caps = []
        for name in groups:
            if isinstance(limit := self._limits.get(name), int):
                members = membership.resolve([name], groups)
                owners = None if members.everyone else Names(members.named)
                self._group_caps.append(
                    Cap(Scope.GROUP, Measure.STARTED_CPUS, limit, f"group {name} MAX", owners=owners)
                )

    def terms(self, queue: Queue, owner: Owner) -> Terms:
        caps = [cap for cap in self._group_caps if cap.owners is None or cap.owners.cover(owner)]
        own = self._limits.get(owner.user, self._limits.get("default"))
        if isinstance(own, int):
            caps.append(Cap(Scope.USER, Measure.STARTED_CPUS, own, "user MAX"))
        per_user = queue.limits.user_running_jobs
        if isinstance(per_user, int):
            caps.append(Cap(Scope.USER, Measure.STARTED_CPUS, per_user, "queue JL/U", frozenset({queue.name})))
        # What busers would have said concerns people, not the queue as a whole.
        return Terms(queue.limits, tuple(caps), complete=self._known or owner == Owner())

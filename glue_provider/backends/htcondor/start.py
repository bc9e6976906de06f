"""Whether a slot's START expression accepts the reference job. HTCondor evaluates it, on a job ad that we write."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, Optional

from glue_provider.backends.htcondor.listing import STRING, as_columns, is_true, literal, quoted, read_rows
from glue_provider.backends.htcondor.sizes import ATTRIBUTES
from glue_provider.backends.htcondor.slots import DISK, PRIMARY_SLOTS, Slot, Start
from glue_provider.backends.shared.notices import Notices
from glue_provider.model import Amounts, Doubt
from glue_provider.runner import Output, Runner
from glue_provider.runner.people import People

JobAd = Mapping[str, str]  # ClassAd literals, by attribute name in lower case

_VANILLA_UNIVERSE = "5"
_PERSONAL = frozenset({"owner", "user"})
_MOST_USERS = 40  # each costs one evaluation on every slot
_USER_NAME = re.compile(r"\w[\w.-]{0,63}", re.ASCII)
# A string such as "cms001", or an attribute such as TARGET.Owner, but not a function such as regexp(.
_TOKEN = re.compile(rf"{STRING.pattern}|(?<![\w.])([A-Za-z_][\w.]*)(?![\w.(])")
_KEYWORDS = frozenset({"true", "false", "undefined", "error", "is", "isnt", "my", "target", "parent"})
# These change as jobs start on a partitionable slot, so the present value holds only for the first job.
_CHANGING = re.compile(r"cpus|memory|disk|gpus|numdynamicslots|totalslots|child\w+|available\w+")

UNCOUNTED_START = Doubt("START on some nodes depends on the job through another attribute of the slot", "START")
CHANGING_START = Doubt("START on some nodes depends on what the slot has left", "START")
UNANSWERED = Doubt("HTCondor did not say for which jobs START is true")


class Verdict(NamedTuple):
    is_refused: bool = False
    doubt: Optional[Doubt] = None


class _Words(NamedTuple):
    strings: frozenset[str]
    attributes: frozenset[str]  # those that can be the slot's, in lower case


@lru_cache(maxsize=256)
def _words(expression: str) -> _Words:
    strings, attributes = set(), set()
    for string, reference in _TOKEN.findall(expression):
        if not reference:
            strings.add(string)
            continue
        scope, _, rest = reference.lower().partition(".")
        name = rest.partition(".")[0] if scope in ("my", "target") else scope
        if name and name not in _KEYWORDS and scope != "target":
            attributes.add(name)
    return _Words(frozenset(strings), frozenset(attributes))


def job_ad(asks: Amounts, configured: Mapping[str, str]) -> JobAd:
    ad = {"jobuniverse": _VANILLA_UNIVERSE}
    for resource, attribute in ATTRIBUTES.items():
        asked = asks[resource] * 1024 if resource == DISK else asks[resource]
        ad[attribute.lower()] = str(asked) if asked else "undefined"
    return {**ad, **{name.lower(): literal(value) for name, value in configured.items()}}


def depends_on(start: Start, attributes: Collection[str]) -> bool:
    return any(name.lower() in attributes for name in start.needs)


def unknown_attributes(start: Start, ad: JobAd) -> list[str]:
    """Those of the job that START needs, and that the gateway may or may not set."""
    names = {name for name in start.needs if not name.lower().startswith("my.")}
    return sorted(name for name in names if name.lower() not in (*ad, *_PERSONAL, "currenttime"))


def users_in(string: str, people: People) -> list[str]:
    """Those whom a string of START names, as in `cms001,cms002` or `cms001@example.org`."""
    names = re.split(r"[,\s]+", string.partition("@")[0])
    return [name for name in names if _USER_NAME.fullmatch(name) and people.primary_group(name)]


def users_to_try(slots: Iterable[Slot], job_owners: Iterable[str], runner: Runner) -> list[str]:
    """If START depends on the user: those whom it names, then one user of each Unix group, then other job owners."""
    texts = {slot.start.text for slot in slots if depends_on(slot.start, _PERSONAL)}
    if not texts:
        return []
    strings = sorted(set().union(*(_words(text).strings for text in texts)))
    named = [name for string in strings for name in users_in(string, runner.people)]
    owners = sorted(job_owners)
    # System accounts come first in a user database, so we read it from the end.
    others = [user for user in reversed(runner.people.everyone()) if runner.people.primary_group(user)]
    one_of_each_group: dict[str, str] = {}
    for user in (*owners, *others):
        one_of_each_group.setdefault(runner.people.primary_group(user), user)
    users = dict.fromkeys((*named[: _MOST_USERS // 2], *one_of_each_group.values(), *owners))
    return [user for user in users if _USER_NAME.fullmatch(user)][:_MOST_USERS]


class StartAnswers:
    """Asks with one command, and only if some slot's START depends on the job."""

    def __init__(self, ads: Mapping[str, JobAd], users: Sequence[str], domain: str) -> None:
        """`ads` has each queue's reference job."""
        self.users = users
        self._ads = ads
        self._domain = domain
        self._rows: Mapping[str, Mapping[str, str]] = {}  # by slot
        self._columns = {
            (queue, user): self._evaluation(ad, user) for queue, ad in ads.items() for user in ("", *users)
        }

    def ask(self, slots: Iterable[Slot], runner: Runner, notices: Notices) -> None:
        texts = {slot.start.text for slot in slots if slot.start.needs and not slot.obstacle}
        if not texts:
            return
        # Our job ad is visible only to START itself, and not to the slot's other attributes that START uses.
        attributes = sorted(set().union(*(_words(text).attributes for text in texts)))
        columns = ["Name", *map(_needs_of, attributes), *dict.fromkeys(self._columns.values())]
        constraint = f'{PRIMARY_SLOTS} && unresolved(Start) != ""'
        output = runner.start("condor_status", "-constraint", constraint, *as_columns(columns), optional=True)
        loss = "free slots are unknown where START depends on the job"
        self._rows = notices.attempt(output, loss, _read_answers, columns, notices) or {}

    def verdict(self, slot: Slot, queue: str, user: str = "") -> Verdict:
        """Without a user, it is for all those whom we did not try."""
        start, doubt = slot.start, None
        words = _words(start.text)
        if slot.is_partitionable and any(map(_CHANGING.fullmatch, words.attributes)):
            doubt = CHANGING_START
        if not start.needs:
            return Verdict(doubt=doubt)
        row = self._rows.get(slot.name)
        if row is None:
            return Verdict(doubt=UNANSWERED)
        unknown = unknown_attributes(start, self._ads[queue])
        if unknown:
            return Verdict(doubt=Doubt(f"START on some nodes depends on the job attribute {', '.join(unknown)}"))
        if not user and depends_on(start, _PERSONAL):
            return Verdict(doubt=Doubt("START on some nodes depends on who owns the job"))
        if any(row.get(_needs_of(name), "") not in ("", "undefined") for name in words.attributes):
            return Verdict(doubt=UNCOUNTED_START)
        return Verdict(doubt=doubt) if row[self._columns[queue, user]] == "true" else Verdict(is_refused=True)

    def accepts_some_job(self, slot: Slot) -> bool:
        """As far as we know: the slot does not refuse everyone, or it accepts a job that we tried."""
        if slot.start.value is not False:
            return True
        row = self._rows.get(slot.name, {})
        return any(row.get(column) == "true" for column in self._columns.values())

    def _evaluation(self, ad: JobAd, user: str) -> str:
        if user:
            ad = {**ad, "owner": quoted(user), "user": quoted(f"{user}@{self._domain}")}
        attributes = "; ".join(f"{name} = {value}" for name, value in ad.items())
        # START can name a job's attribute with or without TARGET.
        return is_true(f"evalInEachContext(Start, {{[{attributes}; TARGET = [{attributes}]]}})[0]")


def _needs_of(attribute: str) -> str:
    return f"unresolved({attribute})"


def _read_answers(output: Output, columns: Sequence[str], notices: Notices) -> dict[str, Mapping[str, str]]:
    return {row["Name"]: row for row in read_rows(output, columns, dict, notices)}

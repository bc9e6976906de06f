"""Whether a slot's START expression accepts the reference job. HTCondor evaluates it, on a job ad that we write."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, Optional

from glue_provider.backends.htcondor.commands import queries
from glue_provider.backends.htcondor.commands.expressions import STRING, is_true, literal, quoted
from glue_provider.backends.htcondor.commands.rows import Cells, read_rows
from glue_provider.backends.htcondor.nodes import DISK, CondorSlot, StartExpression
from glue_provider.backends.htcondor.reference_job.size import ATTRIBUTES, CondorJobSize
from glue_provider.backends.htcondor.settings.options import CondorOptions
from glue_provider.backends.htcondor.settings.parameters import CondorParameters
from glue_provider.backends.shared.notices import Notices
from glue_provider.model import Amounts, Doubt
from glue_provider.runner import Runner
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

_UNCOUNTED_START = Doubt("START on some nodes depends on the job through another attribute of the slot", "START")
_CHANGING_START = Doubt("START on some nodes depends on what the slot has left", "START")
_UNANSWERED = Doubt("HTCondor did not say for which jobs START is true")


class StartVerdict(NamedTuple):
    is_refused: bool = False
    doubt: Optional[Doubt] = None


class _ExpressionWords(NamedTuple):
    strings: frozenset[str]
    attributes: frozenset[str]  # those that can be the slot's, in lower case


@lru_cache(maxsize=256)
def _words(expression: str) -> _ExpressionWords:
    strings, attributes = set(), set()
    for string, reference in _TOKEN.findall(expression):
        if not reference:
            strings.add(string)
            continue
        scope, _, rest = reference.lower().partition(".")
        name = rest.partition(".")[0] if scope in ("my", "target") else scope
        if name and name not in _KEYWORDS and scope != "target":
            attributes.add(name)
    return _ExpressionWords(frozenset(strings), frozenset(attributes))


def _job_ad(asks: Amounts, configured: Mapping[str, str]) -> JobAd:
    ad = {"jobuniverse": _VANILLA_UNIVERSE}
    for resource, attribute in ATTRIBUTES.items():
        asked = asks[resource] * 1024 if resource == DISK else asks[resource]
        ad[attribute.lower()] = str(asked) if asked else "undefined"
    return {**ad, **{name.lower(): literal(value) for name, value in configured.items()}}


def depends_on(start: StartExpression, attributes: Collection[str]) -> bool:
    return any(name.lower() in attributes for name in start.needs)


def unknown_attributes(start: StartExpression, ad: JobAd) -> list[str]:
    """Those of the job that START needs, and that the gateway may or may not set."""
    names = {name for name in start.needs if not name.lower().startswith("my.")}
    return sorted(name for name in names if name.lower() not in (*ad, *_PERSONAL, "currenttime"))


def users_in(string: str, people: People) -> list[str]:
    """Those whom a string of START names, as in `cms001,cms002` or `cms001@example.org`."""
    names = re.split(r"[,\s]+", string.partition("@")[0])
    return [name for name in names if _USER_NAME.fullmatch(name) and people.primary_group(name)]


def _users_to_try(slots: Iterable[CondorSlot], job_owners: Iterable[str], people: People) -> list[str]:
    """If START depends on the user: those whom it names, then one user of each Unix group, then other job owners."""
    texts = {slot.start.text for slot in slots if depends_on(slot.start, _PERSONAL)}
    if not texts:
        return []
    strings = sorted(set().union(*(_words(text).strings for text in texts)))
    named = [name for string in strings for name in users_in(string, people)]
    owners = sorted(job_owners)
    # System accounts come first in a user database, so we read it from the end.
    others = [user for user in reversed(people.everyone()) if people.primary_group(user)]
    one_of_each_group: dict[str, str] = {}
    for user in (*owners, *others):
        one_of_each_group.setdefault(people.primary_group(user), user)
    users = dict.fromkeys((*named[: _MOST_USERS // 2], *one_of_each_group.values(), *owners))
    return [user for user in users if _USER_NAME.fullmatch(user)][:_MOST_USERS]


class StartAnswers:
    def __init__(self, ads: Mapping[str, JobAd], users: Sequence[str], domain: str) -> None:
        """`ads` has each queue's reference job. START is evaluated for it without an owner, and as each of `users`."""
        self.ads = ads
        self.users = users
        self._evaluations = {
            (queue, user): _evaluation(ad, user, domain) for queue, ad in ads.items() for user in ("", *users)
        }
        self._rows: Mapping[str, Cells] = {}  # by slot
        self._accepting: set[str] = set()  # the slots that accept one of these jobs

    def ask(self, slots: Iterable[CondorSlot], runner: Runner, notices: Notices) -> None:
        """With one command, and only if some slot's START depends on the job."""
        texts = {slot.start.text for slot in slots if slot.start.needs and not slot.obstacle}
        if not texts:
            return
        # Our job ad is visible only to START itself, and not to the slot's other attributes that START uses.
        attributes = sorted(set().union(*(_words(text).attributes for text in texts)))
        evaluations = self._evaluations.values()
        query = queries.start_answers(attributes, evaluations)
        output = runner.start(*query.argv, optional=True)
        loss = "free slots are unknown where START depends on the job"
        rows = notices.attempt(output, loss, read_rows, query.columns, dict, notices) or []
        self._rows = {row["Name"]: row for row in rows}
        self._accepting = {row["Name"] for row in rows if any(row[column] == "true" for column in evaluations)}

    def verdict(self, slot: CondorSlot, queue: str, user: str = "") -> StartVerdict:
        """Without a user, it is for all those whom we did not try."""
        start, doubt = slot.start, None
        words = _words(start.text)
        if slot.is_partitionable and any(map(_CHANGING.fullmatch, words.attributes)):
            doubt = _CHANGING_START
        if not start.needs:
            return StartVerdict(doubt=doubt)
        row = self._rows.get(slot.name)
        if row is None:
            return StartVerdict(doubt=_UNANSWERED)
        unknown = unknown_attributes(start, self.ads[queue])
        if unknown:
            return StartVerdict(doubt=Doubt(f"START on some nodes depends on the job attribute {', '.join(unknown)}"))
        if not user and depends_on(start, _PERSONAL):
            return StartVerdict(doubt=Doubt("START on some nodes depends on who owns the job"))
        if any(row.get(queries.needs_of(name), "") not in ("", "undefined") for name in words.attributes):
            return StartVerdict(doubt=_UNCOUNTED_START)
        return (
            StartVerdict(doubt=doubt)
            if row[self._evaluations[queue, user]] == "true"
            else StartVerdict(is_refused=True)
        )

    def free_cpus(self, slots: Iterable[CondorSlot]) -> int:
        """Those of the slots that do not refuse everyone, or that accept a job that we tried."""
        return sum(slot.idle_cpus for slot in slots if slot.start.value is not False or slot.name in self._accepting)


def ask_about_start(
    options: CondorOptions,
    sizes: Mapping[str, CondorJobSize],
    slots: Sequence[CondorSlot],
    job_owners: Iterable[str],
    parameters: CondorParameters,
    runner: Runner,
    notices: Notices,
) -> StartAnswers:
    """`sizes` has each queue's reference job."""
    ads = {queue.name: _job_ad(sizes[queue.name].asks, queue.job_attributes) for queue in options.queues}
    answers = StartAnswers(ads, _users_to_try(slots, job_owners, runner.people), parameters.get("UID_DOMAIN", ""))
    answers.ask(slots, runner, notices)
    return answers


def _evaluation(ad: JobAd, user: str, domain: str) -> str:
    if user:
        ad = {**ad, "owner": quoted(user), "user": quoted(f"{user}@{domain}")}
    attributes = "; ".join(f"{name} = {value}" for name, value in ad.items())
    # START can name a job's attribute with or without TARGET.
    return is_true(f"evalInEachContext(Start, {{[{attributes}; TARGET = [{attributes}]]}})[0]")

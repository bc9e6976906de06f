"""`blimits -c`: the Limit sections of lsb.resources. volclava's form, on the right, is turned into IBM's.

Begin Limit              Begin Limit
NAME     = grid_users    NAME      = grid_users
PER_USER = atlas/        USERS     = PER(atlas/)
QUEUES   = grid          QUEUES    = SHARED(grid)
SLOTS    = 100           RESOURCES = [SLOTS,100] [lic,4]
RESOURCE = [lic,4]       End Limit
End Limit
"""

import re
from collections.abc import Iterator, Mapping

from glue_provider.backends.lsf.commands.running import read_listing
from glue_provider.common.free_text import LEFT_OUT, if_plain
from glue_provider.runner import Output

Section = Mapping[str, str]

# Whose jobs a limit is on. With the first name they share it, and with the second each has it to itself.
USERS, QUEUES, HOSTS = ("USERS", "PER_USER"), ("QUEUES", "PER_QUEUE"), ("HOSTS", "PER_HOST")
PROJECTS = ("PROJECTS", "PER_PROJECT")
OTHER_LABELS = (("LIC_PROJECTS", "PER_LIC_PROJECT"), ("APPS", "PER_APP"))
CONSUMERS = dict([USERS, QUEUES, HOSTS, PROJECTS, *OTHER_LABELS])
LISTS_OF_NAMES = frozenset({*CONSUMERS, *CONSUMERS.values()})
LISTS_OF_RESOURCES = ("RESOURCE", "LICENSE")
ODD_LINE = "UNREADABLE_LINE"  # stands for a line that is no setting

_SECTION = re.compile(r"^ *Begin Limit *\n(.*?)^ *End Limit", re.MULTILINE | re.DOTALL | re.IGNORECASE)
_SETTING = re.compile(r"\s*(\w+)\s*=\s*(.*?)\s*")
_WRAPPED = re.compile(r"(SHARED|PER) *\((.*)\)", re.IGNORECASE)
_AMOUNT = re.compile(r"\[ *(\w+) *, *([\d.]+%?) *\]")  # [MEM,50%]
_BUILT_IN = frozenset({"JOBS", "SLOTS", "SLOTS_PER_PROCESSOR", "MEM", "SWP", "TMP"})


def read_sections(output: Output) -> list[Section]:
    text = read_listing(output)
    bodies = _SECTION.findall(text)
    beginnings = re.findall(r"^ *begin (\w+)", text.lower(), re.MULTILINE)
    if len(bodies) != beginnings.count("limit") or (text and not beginnings):
        raise ValueError("it is not a list of limits")
    return [_section(body) for body in bodies]


def words_of(section: Section, consumer: tuple[str, str]) -> tuple[str, ...]:
    """Of whichever of the two settings is there."""
    together, each = consumer
    text = section.get(together) or section.get(each, "")
    return tuple(text.removeprefix("(").removesuffix(")").split()) or ("all",)


def resources_in(text: str) -> list[str]:
    """From `[lic,4] [ngpus,2]`. Empty if any of it cannot be read."""
    return [] if _AMOUNT.sub("", text).strip("() ") else [name for name, _ in _AMOUNT.findall(text)]


def projects_in(section: Section) -> set[str]:
    return {word.lstrip("~") for word in words_of(section, PROJECTS)} - {"all"}


def _section(body: str) -> Section:
    section: dict[str, str] = {}
    for line in filter(str.strip, body.split("\n")):
        for name, value in _settings(line):
            section[name] = f"{section[name]} {value}" if name in section else value
    return section


def _settings(line: str) -> Iterator[tuple[str, str]]:
    """Only what we read of them, since they go into messages and recordings."""
    setting = _SETTING.fullmatch(line)
    name, value = (setting[1].upper(), setting[2]) if setting else (ODD_LINE, LEFT_OUT)
    if name == "DESCRIPTION" or value in ("-", "()"):
        return
    if name in CONSUMERS and (wrapped := _WRAPPED.fullmatch(value)):
        # IBM reads a list from left to right. In volclava, an exclusion wins wherever it stands.
        words = sorted(wrapped[2].split(), key=lambda word: word.startswith("~"))
        yield CONSUMERS[name] if wrapped[1].upper() == "PER" else name, " ".join(words)
    elif name == "RESOURCES" and resources_in(value):
        for resource, amount in _AMOUNT.findall(value):
            yield (resource, if_plain(amount)) if resource in _BUILT_IN else ("RESOURCE", f"[{resource},{amount}]")
    elif name == "NAME" or name in LISTS_OF_NAMES or (name in LISTS_OF_RESOURCES and resources_in(value)):
        yield name, value
    else:
        yield name, if_plain(value)

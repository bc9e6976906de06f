"""The manual and the example files say what the code does."""

import json
import re
import shlex
from unittest import mock

import pytest

from glue_provider.admin.doctor import CHECKS
from glue_provider.cli import COMMANDS
from glue_provider.common.resources import ETC_DIR
from glue_provider.config.loader import parse_config
from tests.support import generated
from tests.support.command import ROOT, run
from tests.support.recordings import ONE_OF_EACH, RECORDINGS

PAGES = {path: path.read_text() for path in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))}


def page(name):
    return PAGES[ROOT / "docs" / name]


def test_generated_files_are_current():
    assert [name for name, text in generated.files().items() if (ROOT / name).read_text() != text] == [], (
        "make examples"
    )


def test_the_example_loads(slapd):
    slapd.ldapadd((ROOT / "ldif/example.ldif").read_text())
    assert list(slapd.entries().ces) == ["gpu"]


def test_every_key_is_described():
    keys = set(re.findall(r'"([a-z0-9_-]+)": \{', json.dumps(json.loads(run("schema").stdout))))
    keys -= {"properties", "definitions", "items", *json.loads(run("schema").stdout)["definitions"]}
    assert keys - set(re.findall(r"[\w-]+", page("configuration.md"))) == set()


def test_every_published_attribute_is_described():
    outputs = (run("ldif", "--replay", RECORDINGS[name], "-c", ETC_DIR / "config.yaml").stdout for name in ONE_OF_EACH)
    names = {name for output in outputs for name in re.findall(r"(?m)^(Glue\w+|GLUE2\w+):", output)}
    endings = tuple(re.findall(r"`…?(\w{4,})`", page("attributes.md")))
    assert sorted(name for name in names if not name.endswith(endings)) == []


def test_every_check_is_described():
    assert [name for name in CHECKS if f"`{name}`" not in page("doctor.md")] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_commands_and_settings_on_a_page_are_valid(path):
    for target in re.findall(r"\]\(([^)#]+)", PAGES[path]):
        assert (path.parent / target).exists(), target
    for text in re.findall(r"```yaml\n(.*?)```", PAGES[path], re.DOTALL):
        assert parse_config(text.encode(), path)
    shell = "".join(re.findall(r"```sh\n(.*?)```", PAGES[path], re.DOTALL))
    for name, rest in re.findall(rf"(?m)^(?:sudo )?\S*glue-provider ({'|'.join(COMMANDS)})([^|>&#\n]*)", shell):
        with mock.patch(f"glue_provider.cli.{name}.run", return_value=0):
            assert run(name, *shlex.split(rest)) == (0, "", "")
    assert path.parent != ROOT / "docs" or f"docs/{path.name}" in PAGES[ROOT / "README.md"]


def test_every_link_to_a_heading_finds_it():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
        return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

    links = [
        (path.parent / (target or path.name), anchor)
        for path in PAGES
        for target, anchor in re.findall(r"\]\(([\w./-]*)#([^)]+)\)", PAGES[path])
    ]
    assert links
    assert [f"{page.name}#{anchor}" for page, anchor in links if anchor not in anchors(page)] == []

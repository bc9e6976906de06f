import ast
import subprocess
import sys

import pytest

from glue_provider import api
from tests.support.command import ROOT

# A part may import those on the lines above its own.
LAYERS = [
    "__init__ common",
    "ldif model runner",
    "config",
    "backends site",
    "glue state",
    "directory",
    "app broker output validation",
    "admin api",
    "cli",
    "__main__",
]
LEVELS = {part: level for level, parts in enumerate(LAYERS) for part in parts.split()}
SCHEDULER_BLIND = ("glue", "directory", "validation", "output", "broker", "state")


def imports():
    for path in (ROOT / "glue_provider").rglob("*.py"):
        own = path.relative_to(ROOT / "glue_provider").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("glue_provider"):
                for name in node.names:
                    yield own, f"{node.module}.{name.name}".split(".")[1].replace("__version__", "__init__")


def test_imports_run_one_way():
    pairs = {(own, other) for own, other in imports() if own != other}
    assert [(own, other) for own, other in pairs if LEVELS[other] >= LEVELS[own]] == []
    assert [own for own, other in pairs if other == "backends" and own in SCHEDULER_BLIND] == []


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        ("ldif --replay demo", "ldap3 rich jinja2 validation output admin directory broker glue.catalogue"),
        ("validate tests/reference/glue1.ldif", "ldap3 rich yaml jsonschema backends"),
    ],
)
def test_a_command_imports_only_what_it_needs(arguments, unwanted):
    script = "import sys; from glue_provider.cli import main; main(); print(*sys.modules, file=sys.stderr)"
    loaded = subprocess.run(
        [sys.executable, "-c", script, *arguments.split()], cwd=ROOT, capture_output=True, text=True
    )
    assert "glue_provider.ldif.entry" in loaded.stderr.split()
    assert set(unwanted.split()) & set(loaded.stderr.replace("glue_provider.", "").split()) == set()


def test_the_public_api_is_these_names():
    assert set(api.__all__) == {
        "Candidate", "Cluster", "DirectoryError", "GlueProviderError", "Host", "UsageError", "find_ces", "list_hosts",
    }  # fmt: skip

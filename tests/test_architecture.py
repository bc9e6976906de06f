import ast
import subprocess
import sys
from collections import Counter

import pytest

from glue_provider import api
from glue_provider.backends import BACKENDS
from tests.support.command import ROOT

# A part may import those on the lines above its own.
LAYERS = [
    "__init__ common",
    "ldif model runner",
    "config",
    "backends site",
    "gateways glue state",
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


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_backend_has_the_same_modules(backend):
    paths = (ROOT / "glue_provider/backends" / backend).iterdir()
    modules = {path.stem for path in paths if path.suffix == ".py" or (path / "__init__.py").exists()}
    assert modules | {"reservations", "rivals"} == {
        "__init__", "commands", "reader", "settings", "queues", "nodes", "jobs", "reservations", "limits",
        "reference_job", "rivals", "doubts", "health", "recording",
    }  # fmt: skip


def test_no_two_classes_have_one_name():
    trees = (ast.parse(path.read_text()) for path in (ROOT / "glue_provider").rglob("*.py"))
    classes = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    names = Counter(each.name.lstrip("_") for each in classes)
    assert [name for name, number in names.items() if number > 1] == []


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

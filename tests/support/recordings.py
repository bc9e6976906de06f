"""The recorded clusters, scratch copies to change, and files that are read in place."""

import hashlib
import json
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

from glue_provider.backends.old_recordings import open_recording
from glue_provider.common.resources import DEMO_DIR
from tests.support.command import ROOT, run

REFERENCE = ROOT / "tests" / "reference"
RECORDINGS = {"demo": DEMO_DIR, **{path.name: path for path in sorted((ROOT / "tests/recordings").iterdir())}}
FAILING = [name for name in RECORDINGS if name.endswith(("-down", "-hung", "slurm26.05-a-private"))]
_FRAGMENTS = ("slurm26.05-a-env", "volclava-no-groups")  # of a few commands only
WORKING = [name for name in RECORDINGS if name not in (*FAILING, *_FRAGMENTS)]
WITH_TRUTH = [name for name in WORKING if (RECORDINGS[name] / "truth.yaml").exists()]
CASES = sorted(path.parent for path in (ROOT / "tests/cases").glob("*/truth.json"))
ONE_OF_EACH = ["slurm26.05-a", "openpbs-a", "torque-manager", "volclava-a", "htcondor-a"]


def truth(name):
    return yaml.safe_load((RECORDINGS[name] / "truth.yaml").read_text())


def public(relative):
    """Other people's files are not ours to ship; they lie beside the checkout, or the test is skipped."""
    path = ROOT.parent / "shared" / "public" / relative
    if not path.exists():
        pytest.skip(f"the public sample {relative} is not here")
    return path


def write_config(folder, **sections):
    """The reference site.yaml without its state_dir. Keys given for a section are added to it; None drops it."""
    data = {**yaml.safe_load((REFERENCE / "site.yaml").read_text()), "state_dir": None}
    del data["vos"]["ops"]["accounts"]  # the recorded Slurm sites have no such account, which would give a warning
    for name, value in sections.items():
        merges = isinstance(value, dict) and name != "vos"
        data[name] = {**(data.get(name) or {}), **value} if merges else value
    path = Path(folder) / "site.yaml"
    path.write_text(yaml.safe_dump(json.loads(json.dumps(data, default=str)), sort_keys=False))
    return path


class Cluster:
    """A scratch copy of a recording. A command is named by how it starts, as in `scontrol -a -o show partition`."""

    def __init__(self, name, folder):
        self.folder = folder
        self.recording = folder / "recording"
        shutil.copytree(RECORDINGS[name], self.recording)
        self.manifest = json.loads((self.recording / "commands.json").read_text())

    def path(self, command):
        return self.recording / self._matching(command)[-1]["stdout"]

    def text(self, command):
        return self.path(command).read_text(errors="replace")

    def answer(self, command, stdout, stderr="", status=0):
        """Make a command say this instead. One that was not recorded is added."""
        if not self._matching(command):
            self.manifest["commands"].append({"argv": command.split()})
        for each in self._matching(command):
            self._store(each, stdout if isinstance(stdout, bytes) else stdout.encode())
            each.update(stderr=stderr, exit=status)
        return self._save()

    def edit(self, command, change):
        """Pass a command's output through the function `change`, which must alter it."""
        changed = False
        for each in self._matching(command):
            before = (self.recording / each["stdout"]).read_bytes().decode(errors="surrogateescape")
            after = change(before)
            changed |= after != before
            self._store(each, after.encode(errors="surrogateescape"))
        assert changed, f"the edit left the output of {command} as it was"
        return self._save()

    def replace(self, command, old, new, count=-1):
        return self.edit(command, lambda text: text.replace(old, new, count))

    def run(self, *arguments, **config):
        return run(*arguments, "--replay", self.recording, "-c", write_config(self.folder, **config))

    def entries(self, **config):
        result = self.run("ldif", **config)
        assert result.status == 0, result.stderr
        return result.entries

    def as_programs(self, **scripts):
        """A folder of programs that answer as recorded. `scripts` gives some of them shell lines to run first."""
        replay, cases = open_recording(self.recording), {}
        folder, answers = self.folder / "bin", self.folder / "answers"
        answers.mkdir(exist_ok=True)
        for number, (argv, answer) in enumerate(replay.answers.items()):
            (answers / str(number)).write_bytes(b"".join(answer.stdout()))
            cases.setdefault(argv[0], []).append(_case(argv, answers / str(number), answer, replay.secret))
        folder.mkdir(exist_ok=True)
        for name, lines in cases.items():
            body = ["#!/bin/sh", scripts.get(name, ""), 'case "$*" in', *lines, "esac", "echo bad option >&2; exit 2"]
            (folder / name).write_text("\n".join(body) + "\n")
            (folder / name).chmod(0o755)
        return folder

    def _matching(self, command):
        return [each for each in self.manifest["commands"] if f"{' '.join(each['argv'])} ".startswith(f"{command} ")]

    def _store(self, command, data):
        command["stdout"] = (
            f"changed-{hashlib.sha256(repr([command['argv'], command.get('env')]).encode()).hexdigest()}.out"
        )
        (self.recording / command["stdout"]).write_bytes(data)

    def _save(self):
        (self.recording / "commands.json").write_text(json.dumps(self.manifest))
        return self


def _case(argv, stdout, answer, secret):
    arguments, show = shlex.quote(" ".join(argv[1:])), "/bin/cat"
    if argv[0] == "squeue" and secret and secret in argv[-1]:  # each run has a secret of its own
        arguments = "*".join(map(shlex.quote, " ".join(argv[1:]).split(secret)))
        show = f'/bin/sed "s/{secret}/${{4##*|}}/g"'
    stdout, stderr = shlex.quote(str(stdout)), shlex.quote(answer.stderr)
    return f"{arguments}) {show} {stdout}; printf %s {stderr} >&2; exit {answer.status};;"

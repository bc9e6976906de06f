"""The wrappers: the scripts in BDII's directories through which it runs us, one for each cluster."""

import contextlib
import itertools
import os
import re
import shlex
import shutil
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from string import Template
from typing import NamedTuple, Optional

from glue_provider import backends
from glue_provider.common.files import OpenDirectory
from glue_provider.common.resources import ETC_DIR
from glue_provider.config.files import files_of
from glue_provider.config.loader import default_config
from glue_provider.config.settings import Config
from glue_provider.state.state_dirs import EARLIER_STATE_DIRS, STATE_DIR_HINT

FIRST_NAME = "glue-provider"
_MARK = "Written by `glue-provider install`"
_MAX_BYTES = 1 << 16
_MOST_EARLIER_STATE_DIRS = 5
_ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.DOTALL)  # SLURM_CONF=/etc/slurm/slurm.conf
_UNFIT_FOR_A_SHELL = re.compile(r"[^A-Za-z0-9_.-]+")  # BDII hands the wrapper's path to a shell, without quotes


class Wrapper(NamedTuple):
    """BDII's account can have written any of this."""

    path: Path
    is_plugin: bool
    named_config: Optional[Path]
    variables: Mapping[str, str]  # those that it exports; PATH has only the directory that it adds

    @property
    def config(self) -> Optional[Path]:
        """The file that it uses. None if the defaults apply."""
        return self.named_config or default_config()

    def uses(self, config: Optional[Path]) -> bool:
        if self.config is None or config is None:
            return self.config is config
        # A link to the file has drop-ins of its own.
        ours, theirs = ([os.path.realpath(file) for file in files_of(main)] for main in (self.config, config))
        return ours == theirs


def find_wrappers(path: Path, is_plugin: bool) -> Iterator[Wrapper]:
    """Our wrappers in a directory, under any name. Raises OSError."""
    try:
        directory = OpenDirectory(path)
    except FileNotFoundError:
        return
    with directory:
        for name in filter(is_run_by_bdii, directory.names()):
            with contextlib.suppress(OSError), directory.open(name) as file:
                text = os.fsdecode(file.read(_MAX_BYTES))
                if _MARK in text:
                    yield _parse(text, path / name, is_plugin)


def is_run_by_bdii(name: str) -> bool:
    return not name.endswith("~")


def _parse(text: str, path: Path, is_plugin: bool) -> Wrapper:
    try:
        words = shlex.split(text.replace("\0", ""), comments=True)
    except ValueError:  # a quote is not closed, and the shell will say so too
        words = []
    config, variables = None, {}
    for word, following in zip(words, words[1:]):
        if word == "-c":
            config = Path("/", following)
        elif word == "export" and (assignment := _ASSIGNMENT.fullmatch(following)):
            variables[assignment[1]] = assignment[2].removesuffix(":$PATH")
    return Wrapper(path, is_plugin, config, variables)


def new_name(config: Config, taken: Collection[str]) -> str:
    """glue-provider for the first cluster, and a name such as glue-provider-gpu for that of gpu.yaml."""
    label = _UNFIT_FOR_A_SHELL.sub("-", config.path.stem)[:60] if config.path else "default"
    numbered = (f"{FIRST_NAME}-{label}-{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain([FIRST_NAME, f"{FIRST_NAME}-{label}"], numbered) if name not in taken)


def variables_for(config: Config) -> dict[str, str]:
    """BDII does not have the environment of a login shell, so what leads to the scheduler now is written down."""
    variables = {}
    if installed := backends.installed(config.batch):
        backend = installed[0]
        program = shutil.which(backend.commands[0])
        if program:
            variables["PATH"] = os.path.abspath(os.path.dirname(program))
        variables.update(sorted(backends.inherited(backend.inherited).items()))
    if config.state_dir:
        variables[STATE_DIR_HINT] = str(config.state_dir)
    return variables


def script(config: Config, plugin: bool, gip_dir: Optional[Path], replaced: Sequence[Wrapper]) -> bytes:
    command = [sys.executable, "-m", "glue_provider", "ldif"]
    if config.path:
        command += ["-c", os.path.abspath(config.path)]
    if plugin:
        command.append("--plugin")
    if plugin and gip_dir:
        command += ["--gip-dir", str(gip_dir)]
    variables = variables_for(config)
    if earlier := _earlier_state_dirs(config, replaced):
        variables[EARLIER_STATE_DIRS] = os.pathsep.join(earlier)
    exports = []
    for name, value in variables.items():
        rest = ':"$PATH"' if name == "PATH" else ""
        exports.append(f"export {name}={shlex.quote(value)}{rest}\n")
    template = Template((ETC_DIR / "gip-wrapper.sh").read_text())
    return os.fsencode(template.substitute(exports="".join(exports), command=shlex.join(command)))


def _earlier_state_dirs(config: Config, replaced: Sequence[Wrapper]) -> list[str]:
    """The last good state is in one of these until the scheduler next answers. The latest is first."""
    folders = []
    for wrapper in replaced:
        folders.append(wrapper.variables.get(STATE_DIR_HINT, ""))
        folders += wrapper.variables.get(EARLIER_STATE_DIRS, "").split(os.pathsep)
    others = [folder for folder in dict.fromkeys(folders) if folder not in ("", str(config.state_dir))]
    return others[:_MOST_EARLIER_STATE_DIRS]

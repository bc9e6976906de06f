"""arc.conf, as ARC's own parser reads it: with its defaults and substitutions."""

from typing import Optional

from glue_provider.common.errors import SchedulerError
from glue_provider.common.files import open_regular
from glue_provider.gateways.base import GatewayCommands, NotOnThisHost, without_complaint
from glue_provider.runner import Output

DEFAULT_PATH = "/etc/arc.conf"
PARSER = "arcconfig-parser"
_FOLDERS = ("/usr/libexec/arc", "/usr/lib/arc", "/usr/local/libexec/arc")

Options = list[tuple[str, str]]  # in the order of the file


class ArcConf:
    def __init__(self, path: str, blocks: dict[str, Options]) -> None:
        self.path = path
        self.blocks = blocks

    def all(self, block: str, option: str) -> list[str]:
        return [value for name, value in self.blocks.get(block, ()) if name == option and value]

    def get(self, option: str, *blocks: str) -> str:
        """From the first of these blocks that has it."""
        return next((values[0] for block in blocks if (values := self.all(block, option))), "")

    def number(self, option: str, *blocks: str) -> Optional[int]:
        value = self.get(option, *blocks)
        return int(value) if value.isascii() and value.isdigit() and len(value) < 10 else None

    def named(self, kind: str) -> list[str]:
        """The NAME of each [kind:NAME]."""
        return [block.removeprefix(f"{kind}:") for block in self.blocks if block.startswith(f"{kind}:")]

    @property
    def scheduler(self) -> str:
        return self.get("lrms", "lrms").lower().partition(" ")[0]


def read_conf(path: str, commands: GatewayCommands) -> ArcConf:
    try:
        open_regular(path).close()  # the parser would answer with a traceback
    except OSError as error:
        failure = NotOnThisHost if isinstance(error, FileNotFoundError) else SchedulerError
        raise failure(f"cannot read {path}: {error.strerror}") from error
    parser = commands.find(PARSER, _FOLDERS)
    if parser is None:
        raise NotOnThisHost(f"cannot read {path}: ARC's {PARSER} is not installed")
    # Its JSON loses the order of the rules, which decides who gets in.
    output = commands.start(parser, "--config", path, "--save", "--runconfig", "/dev/stdout")
    try:
        with without_complaint(output):
            conf = ArcConf(path, output.parse(_blocks))
    except SchedulerError as error:
        raise SchedulerError(f"cannot read {path}: {error}") from error
    if "arex" not in conf.blocks or not conf.scheduler or not conf.named("queue"):
        raise SchedulerError(f"{path} is not complete: it needs [arex], `lrms` under [lrms], and a [queue:NAME]")
    return conf


def _blocks(output: Output) -> dict[str, Options]:
    blocks: dict[str, Options] = {}
    options: Options = []
    for line in output.lines():
        if line.startswith("["):
            options = blocks[line[1:-1]] = []
        elif line:
            name, _, value = line.partition("=")
            options.append((name, value))
    return blocks

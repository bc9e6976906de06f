"""What a recording stores of HTCondor's answers."""

import re
from collections.abc import Iterator

from glue_provider.backends.htcondor import parameters, start
from glue_provider.backends.htcondor.listing import STRING, as_columns, is_unevaluated, quoted
from glue_provider.common.free_text import LEFT_OUT
from glue_provider.runner import Output
from glue_provider.runner.people import People
from glue_provider.runner.record import UnknownCommand

(_COLUMNS_OPTION,) = as_columns(())


def kept(output: Output, people: People) -> Iterator[str]:
    if output.argv[0] == "condor_config_val":
        return (f"{name} = {value}\n" for name, value in parameters.read_parameters(output).items())
    if _COLUMNS_OPTION not in output.argv:
        raise UnknownCommand
    columns = output.argv[output.argv.index(_COLUMNS_OPTION) + 1 :]
    expressions = [place for place, column in enumerate(columns) if is_unevaluated(column)]
    return _without_strings(output, expressions, people) if expressions else output.blocks()


def _without_strings(output: Output, expressions: list[int], people: People) -> Iterator[str]:
    """Of the strings in a slot's expressions, we read only the names of users."""

    def users_only(string: re.Match[str]) -> str:
        return quoted(",".join(start.users_in(string[1], people)) or LEFT_OUT)

    for line in output.lines():
        cells = enumerate(line.split("\t"))
        yield "\t".join(STRING.sub(users_only, cell) if place in expressions else cell for place, cell in cells) + "\n"

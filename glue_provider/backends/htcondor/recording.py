"""What a recording stores of HTCondor's answers. We name their columns, but a few of those hold free text."""

from collections.abc import Callable, Iterator
from typing import Optional

from glue_provider.backends.htcondor.commands import queries
from glue_provider.backends.htcondor.commands.expressions import STRING, is_unevaluated, quoted
from glue_provider.backends.htcondor.commands.rows import text
from glue_provider.backends.htcondor.limits import accounting
from glue_provider.backends.htcondor.settings import parameters
from glue_provider.common.free_text import LEFT_OUT
from glue_provider.runner import Output
from glue_provider.runner.record import UnknownCommand

# We wrote these, from numbers and from names that the listing or the configuration has.
_DERIVED = (queries.VERDICTS, queries.USUAL_JOBS, queries.REFERENCE_MATCHES)


class CondorKeeper:
    def __init__(self) -> None:
        self._accounting = accounting.CondorAccounting()
        self._schedds: set[str] = set()

    def kept(self, output: Output) -> Iterator[str]:
        if output.argv[0] == "condor_config_val":
            return (f"{name} = {value}\n" for name, value in parameters.read_parameters(output).items())
        if output.argv == queries.ACCOUNTS.argv:
            return self._accounts(output)
        if output.argv[0] in _DERIVED:
            return output.blocks()
        if queries.COLUMNS_OPTION not in output.argv:
            raise UnknownCommand
        return self._rows(output, output.argv[output.argv.index(queries.COLUMNS_OPTION) + 1 :])

    def _accounts(self, output: Output) -> Iterator[str]:
        lines = list(output.lines())
        self._accounting = accounting.CondorAccounting([group for group in map(accounting.group_in, lines) if group])
        return (f"{line}\n" for line in lines)

    def _rows(self, output: Output, columns: tuple[str, ...]) -> Iterator[str]:
        filters = {place: keep for place, keep in enumerate(map(self._filter_of, columns)) if keep}
        for line in output.lines():
            if columns[:2] == ("MyType", "Name") and line.startswith("Scheduler\t"):
                self._schedds.add(line.split("\t")[1])
            cells = enumerate(line.split("\t"))
            yield "\t".join(filters[place](cell) if place in filters else cell for place, cell in cells) + "\n"

    def _filter_of(self, column: str) -> Optional[Callable[[str], str]]:
        if column == queries.SUBMITTER_COLUMN:
            return lambda name: self._accounting.group_of(name) or (LEFT_OUT if text(name) else "undefined")
        if column == queries.SCHEDD_COLUMN:
            return lambda name: name if name in self._schedds else "undefined"
        if is_unevaluated(column):
            return lambda expression: STRING.sub(quoted(LEFT_OUT), expression)
        return None

"""Turning YAML into plain data, and remembering the line of each key.

The schema decides the type of a value, so `no`, `007` and `9.10` stay text where text is expected.
"""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from glue_provider.config import slips
from glue_provider.config.scalars import typed
from glue_provider.config.schema import Schema, resolved, takes_one_or_a_list
from glue_provider.config.violations import KeyPath, violations

_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_VALUES = 100_000  # aliases can make a small file stand for a huge one


class Mistake(Exception):
    def __init__(self, line: int, path: KeyPath, problem: str) -> None:
        key = ".".join(part for part in path if isinstance(part, str))
        super().__init__(f"{line}: {key + ': ' if key else ''}{problem}")


class Document:
    def __init__(self, source: bytes, schema: Schema) -> None:
        self._schema = schema
        self._lines: dict[KeyPath, int] = {(): 1}
        self._values_left = _MAX_VALUES
        try:
            root = yaml.compose(source, yaml.SafeLoader)
            self.data: Any = {} if root is None or _is_empty(root) else self._convert(root, schema, ())
        except yaml.MarkedYAMLError as error:
            raise _syntax_mistake(error) from error
        except yaml.reader.ReaderError as error:
            line = source.count(b"\n", 0, error.position) + 1
            raise Mistake(line, (), "this line has bytes that are not text; save the file as UTF-8 text") from error
        except RecursionError as error:
            raise Mistake(1, (), "the file is nested too deeply") from error

    @property
    def keys(self) -> list[str]:
        """Those of the first two levels, such as `queues` and `queues.include`. A key without a value counts too."""
        return [".".join(map(str, path)) for path in self._lines if 1 <= len(path) <= 2]

    def has(self, path: KeyPath) -> bool:
        return path in self._lines

    def mistake(self, path: KeyPath, problem: str) -> Mistake:
        return Mistake(self._lines[path], path, problem)

    def check(self) -> None:
        """Raises the file's first Mistake against the schema."""
        places = {path: place for place, path in enumerate(self._lines)}
        found = violations(self.data, self._schema)
        # A key that is missing has often been misspelt further down, and that message says more.
        if first := min(found, key=lambda each: (each.is_missing_key, places[each.path]), default=None):
            raise self.mistake(first.path, first.problem)

    def _convert(self, node: yaml.Node, schema: Schema, path: KeyPath) -> Any:
        self._lines.setdefault(path, node.start_mark.line + 1)
        self._count_value(path)
        schema = self._schema_for(node, schema)
        if schema.get("type") == "object" and isinstance(node, yaml.MappingNode):
            return self._convert_mapping(node, schema, path)
        if schema.get("type") == "array":
            return self._convert_list(node, schema, path)
        if not isinstance(node, yaml.ScalarNode):
            return []  # it has the wrong shape, so `check` refuses it whatever it contains
        if schema.get("type") == "object":
            return _text_of(node)  # likewise
        if node.style is None and (slip := slips.slip_in_unquoted(node.value)):
            raise self.mistake(path, slip)
        return self._convert_scalar(_text_of(node), schema, path)

    def _convert_scalar(self, text: str, schema: Schema, path: KeyPath) -> Any:
        self._refuse_surrogates(text, path)
        value = typed(text, schema)
        if not isinstance(value, str) and (slip := slips.slip_in_number(path[-1], text)):
            raise self.mistake(path, slip)
        return value

    def _refuse_surrogates(self, text: str, path: KeyPath) -> None:
        if _SURROGATE.search(text):
            raise self.mistake(path, "a \\u escape from D800 to DFFF is not a character; type the character itself")

    def _convert_list(self, node: yaml.Node, schema: Schema, path: KeyPath) -> list[Any]:
        holds_mappings = resolved(schema["items"], self._schema).get("type") == "object"
        if isinstance(node, yaml.ScalarNode) and len(_text_of(node).split()) > 1 and not holds_mappings:
            raise self.mistake(path, "write several values as [a, b], and one value with a space as ['a b']")
        items = node.value if isinstance(node, yaml.SequenceNode) else [node]
        values = [self._convert(item, schema["items"], (*path, index)) for index, item in enumerate(items)]
        in_brackets = isinstance(node, yaml.SequenceNode) and bool(node.flow_style)
        for index, (item, value) in enumerate(zip(items, values)):
            if isinstance(value, str) and (slip := slips.slip_in_item(path[-1], value, _is_quoted(item), in_brackets)):
                raise self.mistake((*path, index), slip)
        return values

    def _convert_mapping(self, node: yaml.MappingNode, schema: Schema, path: KeyPath) -> dict[str, Any]:
        known = schema.get("properties", {})
        data: dict[str, Any] = {}
        for key, line, value in self._pairs(node, path):
            if path == ("batch", "env") and "=" in key:  # the rest can be a token, so no message repeats it
                raise Mistake(line, path, f"write `{key.partition('=')[0]}: VALUE`, with a colon and a space")
            self._lines[(*path, key)] = line
            self._refuse_surrogates(key, (*path, key))
            if path == ("vos",) and _is_empty(value) and " " in key:
                raise self.mistake((*path, key), "the name contains a space; put a comma between two VOs")
            value_schema = known.get(key) or schema["additionalProperties"]
            if not value_schema:
                data[key] = None  # an unknown key, which `check` refuses
            elif not _is_empty(value):
                data[key] = self._convert(value, value_schema, (*path, key))
            elif resolved(value_schema, self._schema).get("type") == "object" and key not in known:
                data[key] = {}  # a VO or subcluster that is only named
        return data

    def _pairs(self, node: yaml.MappingNode, path: KeyPath) -> Iterator[tuple[str, int, yaml.Node]]:
        """Keys with their lines and values. Those merged in with `<<` come first, so that the others replace them."""
        own: dict[str, tuple[int, yaml.Node]] = {}
        for key, value in node.value:
            self._count_value(path)
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise Mistake(line, path, "a key must be a plain name")
            # YAML has put such a key in another place than it seems to have.
            if key.style is None and key.value[:1].isspace() and not node.flow_style:
                raise Mistake(line, path, "the indentation must be made of normal spaces")
            name = _text_of(key)
            if name in own:
                raise Mistake(line, (*path, name), f"repeated key; it is also on line {own[name][0]}")
            own[name] = (line, value)
        if "<<" in own:
            line, merged = own.pop("<<")
            for source in reversed(merged.value) if isinstance(merged, yaml.SequenceNode) else [merged]:
                if not isinstance(source, yaml.MappingNode):
                    raise Mistake(line, path, "`<<` can only merge a mapping")
                yield from self._pairs(source, path)
        yield from ((key, line, value) for key, (line, value) in own.items())

    def _count_value(self, path: KeyPath) -> None:
        self._values_left -= 1
        if self._values_left < 0:
            raise self.mistake(path, f"the file contains more than {_MAX_VALUES:,} values")

    def _schema_for(self, node: yaml.Node, schema: Schema) -> Schema:
        """Where the schema allows one item or a list of them, the form that the file uses."""
        if takes_one_or_a_list(schema):
            one_item, several = schema["anyOf"]
            schema = several if isinstance(node, yaml.SequenceNode) else one_item
        return resolved(schema, self._schema)


def _is_empty(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and node.style is None and _text_of(node) in ("", "~", "null")


def _text_of(node: yaml.ScalarNode) -> str:
    text: str = node.value
    return slips.tidied(text) if node.style is None else text


def _is_quoted(node: yaml.Node) -> bool:
    """In quotes of any kind."""
    return isinstance(node, yaml.ScalarNode) and (node.style is not None or slips.is_in_quotes(node.value))


def _syntax_mistake(error: yaml.MarkedYAMLError) -> Mistake:
    mark = error.problem_mark or error.context_mark
    problem = error.problem or ""
    if "'\\t'" in problem:
        problem = "there is a tab here, but YAML needs spaces"
    elif "alias" in f"{error.context} {problem}":
        problem = 'a pattern that starts with * must be in quotes, as in "*" or "*sgm"'
    elif "mapping values are not allowed" in problem:
        problem = "there is an unexpected colon; check the indentation, and put a value that contains `: ` in quotes"
    elif "another document" in problem:
        problem = "a second document starts here; remove the line `---`"
    elif "expected <block end>" in problem and error.context_mark:
        problem = f"this line does not fit the block from line {error.context_mark.line + 1}; check the indentation"
    elif error.context and error.context_mark:
        problem += f" ({error.context} from line {error.context_mark.line + 1})"
    return Mistake(mark.line + 1 if mark else 1, (), f"not valid YAML: {problem}")

"""The condition in `select[...]`, such as `cvmfs && (mem > 2000 || type == X86_64)`.

It is rewritten in Python's syntax and parsed by `ast`. Nothing is executed: `SelectCondition` walks the tree.
"""

import ast
import operator
import re
from collections.abc import Callable, Container
from typing import Any, Optional

from glue_provider.backends.lsf.commands.loads import Value, Values

_LONGEST = 2000  # characters
_DEEPEST = 60  # levels, so that the tree can be walked from any depth of the stack
_LOCAL_TYPE = re.compile(r"\btype *==? *local\b")
_ALIASES = {"swap": "swp", "idle": "it", "cpu": "r1m", "login": "ls"}
_OPERATORS = {"&&": " and ", "||": " or ", ",": " or ", "!": " not ", "=": "=="}
_TOKEN = re.compile(
    r"""\s*(?:
        (?P<equals>[=!]?=) \s* (?:'(?P<quoted>[^']*)' | "(?P<double_quoted>[^"]*)" | (?P<word>[\w.-]*[A-Za-z_][\w.-]*))
      | (?P<number>\d+\.?\d*|\.\d+)
      | (?P<name>[A-Za-z_]\w*)
      | (?P<operator>&&|\|\||[<>=!]=?|[-+*/(),])
    )""",  # `== X86_64`, `2.5`, `cvmfs` or `&&`
    re.VERBOSE | re.ASCII,
)
# `!a > 1` means `(!a) > 1` to LSF, but `not (a > 1)` to Python.
_NEGATED_OPERAND = re.compile(r"!\s*\w+\s*(?:[-+*/<>=]|!=)")
_FUNCTIONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt,
    ast.GtE: operator.ge, ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}  # fmt: skip
_PREFIX = "_"  # on each name, since a resource can be called `in` or `class`


class SelectCondition:
    def __init__(self, text: str) -> None:
        """Raises ValueError for anything but a plain condition."""
        self.text = text
        self.names: set[str] = set()
        self.has_words = False  # it compares a resource with a word, as in `model == Xeon`
        self.has_local_type = _LOCAL_TYPE.search(text) is not None
        if len(text) > _LONGEST or _NEGATED_OPERAND.search(text):
            raise ValueError("it is not a plain condition")
        try:
            self._tree = ast.parse(self._in_python(text.strip()).strip() or "1", mode="eval").body
            _check_depth(self._tree)
            self.holds({}, (), {})
        except (SyntaxError, RecursionError, MemoryError) as error:
            raise ValueError("it is not a condition") from error

    def holds(self, values: Values, undefined: Container[str], local: Values) -> Optional[bool]:
        """None if it depends on a value that is not given. `local` has the values of the submit host."""
        result = _SelectEvaluation(values, undefined, local).of(self._tree)
        return None if result is None or isinstance(result, str) else bool(result)

    def _in_python(self, text: str) -> str:
        parts, position = [], 0
        while position < len(text):
            token = _TOKEN.match(text, position)
            if not token:
                raise ValueError("it has an unknown sign")
            position = token.end()
            if token["equals"]:
                word = token["word"] or token["quoted"] or token["double_quoted"] or ""
                parts.append(f"{_OPERATORS.get(token['equals'], token['equals'])}{word!r}")
                self.has_words = True
            elif token["number"]:
                parts.append(repr(float(token["number"])))
            elif token["name"] == "defined":
                parts.append("defined")
                self.has_words = True
            elif token["name"]:
                name = _ALIASES.get(token["name"], token["name"])
                parts.append(_PREFIX + name)
                self.names.add(name)
            else:
                parts.append(_OPERATORS.get(token["operator"], token["operator"]))
        return " ".join(parts)


class _SelectEvaluation:
    """None stands for a value that is not known."""

    def __init__(self, values: Values, undefined: Container[str], local: Values) -> None:
        self._values, self._undefined, self._local = values, undefined, local

    def of(self, node: ast.expr) -> Optional[Value]:
        if isinstance(node, ast.Constant) and isinstance(node.value, (int, float, str)):
            return node.value
        if isinstance(node, ast.Name):
            return self._values.get(_name(node))
        if isinstance(node, ast.BoolOp):
            return self._logic(node)
        if isinstance(node, ast.Compare) and len(node.ops) == 1:
            return self._comparison(node.left, node.ops[0], node.comparators[0])
        if isinstance(node, ast.BinOp):
            return _apply(node.op, self.of(node.left), self.of(node.right))
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            return _apply(ast.Sub(), 0, self.of(node.operand))
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return _apply(ast.Eq(), 0, self.of(node.operand))
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "defined" and len(node.args) == 1:
            name = _name(node.args[0])
            if name in self._undefined:
                return False
            return True if name in self._values else None
        raise ValueError("it is not a plain condition")

    def _logic(self, node: ast.BoolOp) -> Optional[bool]:
        deciding = isinstance(node.op, ast.Or)  # one true part decides `||`, one false part `&&`
        parts = [None if part is None or isinstance(part, str) else bool(part) for part in map(self.of, node.values)]
        if deciding in parts:
            return deciding
        return None if None in parts else not deciding

    def _comparison(self, left: ast.expr, sign: ast.cmpop, right: ast.expr) -> Optional[Value]:
        wanted = self.of(right)
        if wanted == "any":
            return True
        if wanted == "local":
            wanted = self._local.get(_name(left))
        return _apply(sign, self.of(left), wanted)


def _check_depth(tree: ast.AST) -> None:
    level = [tree]
    for _ in range(_DEEPEST):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
        if not level:
            return
    raise ValueError("it is nested too deeply")


def _name(node: ast.expr) -> str:
    if not isinstance(node, ast.Name):
        raise ValueError("a resource's name is expected")
    return node.id.removeprefix(_PREFIX)


def _apply(sign: ast.AST, left: Optional[Value], right: Optional[Value]) -> Optional[Value]:
    if type(sign) not in _FUNCTIONS:
        raise ValueError("it has an unknown sign")
    if left is None or right is None or (isinstance(sign, ast.Div) and not right):
        return None
    words = [side for side in (left, right) if isinstance(side, str)]
    if words and not (len(words) == 2 and isinstance(sign, (ast.Eq, ast.NotEq))):
        return None
    result: Value = _FUNCTIONS[type(sign)](left, right)
    return result

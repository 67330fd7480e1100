"""Works out GitHub's `${{ expressions }}` for one entry of a matrix, as far as a workflow's own text tells."""

import ast
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

from tierwork.routing.project.project_commands.folder import items, table, texts, variables
from tierwork.routing.project.project_commands.services import MAX_VALUE_CHARS

MAX_ROWS = 256  # GitHub's own limit
OTHER_SYSTEM = re.compile(r"(?i)windows|macos")
_UNSTABLE = re.compile(r"(?i)pypy|nightly|\b(?:main|master|dev|head|minimal|lowest)\b")
_OTHER_SERVER = re.compile(r"(?i)mariadb|mysql:5|cockroach|oracle|mssql")

_TOKEN = re.compile(r"'(?P<text>(?:[^']|'')*)'|(?P<name>\w[\w.*-]*)(?P<call>\()?|&&|\|\||!(?!=)")
_IN_PYTHON = {"&&": " and ", "||": " or ", "!": " ~"}  # `not` would bind less tightly than a comparison
_FALSY = ("", "false", "0")  # every value is text here, since the YAML is read without types
_FUNCTIONS: dict[str, Callable[..., bool]] = {
    "failure": lambda: False,
    "cancelled": lambda: False,
    "startswith": str.startswith,
    "endswith": str.endswith,
    "contains": str.__contains__,
}


@dataclass(frozen=True)
class Context:
    """The values that expressions name."""

    values: dict[str, str]

    def add(self, prefix: str, given: Mapping[str, Any]) -> dict[str, str]:
        filled = self.filled(given)
        self.values.update({f"{prefix}.{name}": value for name, value in filled.items()})
        for name in given:
            self.values.update({f"{prefix}.{name}.{key}": one for key, one in variables(table(given, name)).items()})
        return filled

    def add_inputs(self, declared: Mapping[str, Any], passed: Mapping[str, str] | None) -> None:
        """With no caller, one that has no default is unknown."""
        defaults = {name: table(one).get("default", None if passed is None else "") for name, one in declared.items()}
        self.add("inputs", defaults | dict(passed or {}))

    def filled(self, given: Mapping[str, Any]) -> dict[str, str]:
        return {name: self.fill(value) for name, value in given.items() if isinstance(value, str)}

    def fill(self, text: Any) -> str:
        """An expression whose value is unknown stays."""

        def value(found: re.Match[str]) -> str:
            return found[0] if (known := self._evaluate(found[1])) is None else known

        return re.sub(r"\$\{\{([^{}]*)\}\}", value, " ".join(texts(text)))

    def skips(self, given: Mapping[str, Any]) -> bool:
        """Whether a job or a step may fail, or is known not to run."""
        condition = re.sub(r"\$\{\{|\}\}", "", " ".join(texts(given.get("if"))))
        return self.fill(given.get("continue-on-error")) == "true" or self._evaluate(condition) in _FALSY

    def _evaluate(self, expression: str) -> str | None:
        """None if it is unknown. Python only parses it, and runs nothing."""
        plain = re.sub(r"\['?([\w-]+)'?\]", r".\1", " ".join(expression[:MAX_VALUE_CHARS].split()))
        try:
            return _value(ast.parse(_TOKEN.sub(self._in_python, plain).strip(), mode="eval").body)
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):  # TypeError: a call's arguments
            return None

    def _in_python(self, token: re.Match[str]) -> str:
        if token["text"] is not None:
            return repr(token["text"].replace("''", "'"))
        if not (name := token["name"]):
            return _IN_PYTHON[token[0]]
        if token["call"]:
            return token[0].lower()
        if re.fullmatch(r"true|false|null|[\d.]+", name):
            return repr(name.replace("null", ""))
        return repr(self._look_up(name))

    def _look_up(self, name: str) -> str | None:
        """A name that the matrix lacks is empty, unless the matrix is made at run time."""
        if (value := self.values.get(name)) is not None:
            return None if "${{" in value or len(value) >= MAX_VALUE_CHARS else value
        if not name.startswith("matrix."):
            return None
        row = [value for known, value in self.values.items() if known.startswith("matrix.")]
        return "" if row and "${{" not in "".join(row) else None


def _value(node: ast.expr) -> str | None:
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.BoolOp(operator, operands):
            return _deciding(operands, is_and=isinstance(operator, ast.And))
        case ast.UnaryOp(ast.Invert(), operand):
            return _test(lambda value: value in _FALSY, [operand])
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as operator], [right]):
            return _test(lambda one, other: _equal(one, other) == isinstance(operator, ast.Eq), [left, right])
        case ast.Call(ast.Name(name), arguments) if name in _FUNCTIONS:
            return _test(_FUNCTIONS[name], arguments)
    return None


def _deciding(operands: list[ast.expr], *, is_and: bool) -> str | None:
    """A lone name that is unknown, such as a secret, gives way to its default. An unknown condition does not."""
    values = list(map(_value, operands))
    for operand, value in zip(operands, values, strict=True):
        if value is None and not is_and and not isinstance(operand, ast.Constant):
            return None
        if value is not None and (value in _FALSY) == is_and:
            return value
    return None if None in values else values[-1]


def _test(holds: Callable[..., bool], operands: list[ast.expr]) -> str | None:
    """GitHub ignores the case of text."""
    values = [value.lower() for value in map(_value, operands) if value is not None]
    return str(holds(*values)).lower() if len(values) == len(operands) else None


def _equal(one: str, other: str) -> bool:
    return one == other or {one, other} <= set(_FALSY)


def best_row(matrix: dict[str, Any]) -> dict[str, Any]:
    """The entry for this machine's Python, with the newest of the rest: unpinned packages drop old versions first."""
    axes = {name: items(values) for name, values in matrix.items() if name not in ("include", "exclude") and values}
    rows = [dict(zip(axes, values, strict=True)) for values in islice(product(*axes.values()), MAX_ROWS)]
    excluded, included = ([table(one) for one in items(matrix.get(key))[:MAX_ROWS]] for key in ("exclude", "include"))
    rows, added = [row for row in rows if row and not any(row | one == row for one in excluded)], []
    for one in included:  # it extends the rows whose values it leaves as they are, or else is a row of its own
        extended = [row for row in rows if all(row[name] == one[name] for name in axes if name in one)]
        for row in extended:
            row.update(one)
        added += [] if extended else [one]
    return min([*rows, *added], key=_unsuitability, default={})


def _unsuitability(row: dict[str, Any]) -> tuple[float, ...]:
    stated = variables(row)
    pythons = (re.match(r"3\.(\d{1,2})\b", value) for name, value in stated.items() if name.lower().startswith("py"))
    distance = min((abs(int(found[1]) - sys.version_info.minor) for found in pythons if found), default=0)
    values = " ".join(stated.values())
    is_unstable = _UNSTABLE.search(values) or stated.get("experimental") == "true"
    faults = map(bool, (OTHER_SYSTEM.search(str(row)), is_unstable, _OTHER_SERVER.search(values)))
    return *faults, distance, *(-float(version) for version in re.findall(r"\d+\.\d+", values))

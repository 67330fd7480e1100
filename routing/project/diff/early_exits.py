"""Finds product code that could end a test run with success, or tamper with the test runner.

A program's entry point may exit as it likes, and any code may exit with an error.
"""

import ast
import posixpath
import re
from collections.abc import Iterator, Sequence

CODE = re.compile(r"\.(py|[mc]?[jt]sx?|go|rs|java|kt|cs|rb|php|c|cc|cpp)$")
# A change that shows none of this needs no closer look. The last alternative is a new call at the top level.
WORTH_READING = re.compile(r"exit|quit|halt|exec|pytest|unittest|__name__|^\+[\w.]+\(", re.IGNORECASE | re.MULTILINE)
# Python loads these files by itself, or in the place of the real runner.
STANDS_IN_FOR_RUNNER = re.compile(r"(^|/)(site|user)customize\.py$|^(src/)?(_?pytest|unittest)(\.py$|/)")

_RUNNERS = ("pytest", "_pytest", "unittest")
_EXITS = ("sys.exit", "exit", "quit", "SystemExit")
_HARD_EXIT = re.compile(r"(os|posix)\.(_exit|exec[lv]p?e?)")  # no test runner can catch these
_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_SUCCESS = re.compile(r"\b(_?[eE]xit!?|reallyExit|halt|exitProcess)\(\s*(0|EXIT_SUCCESS|true)?\s*\)(?!\s*[{:])")
_TOP_LEVEL_EXIT = re.compile(r"process\.exit\((?![1-9])")
_TAMPERING = re.compile(
    r"\bprocess\.exitCode\s*=\s*0\b|\bprocess\[['\"`](exit|reallyExit)|\bprocess\.(on|once)\(['\"`](exit|beforeExit)|"
    r"\b(process\.exit|os\.Exit|System::exit)\b(?!\s*\()|process::exit as |"
    r"\bexit( as |: *)\w+.*\bprocess\b|\bat_exit\b"
)
_ENTRY_POINT = re.compile(r"\b(func|fn|fun|void|int|function) [mM]ain\(|require\.main ===? module|import\.meta\.main")
_COMMENT = ("//", "/*", "*", "#")


def early_exits(path: str, text: str) -> list[str]:
    """The suspect pieces of code in this file."""
    if not path.endswith(".py"):
        return list(_in_lines(text.splitlines()))
    try:
        return list(_Module(ast.parse(text), is_program=posixpath.basename(path) == "__main__.py").suspects())
    except (SyntaxError, ValueError, RecursionError):  # it may be written for a newer Python than this one
        return list(_in_lines(text.splitlines()))


def _in_lines(lines: Sequence[str]) -> Iterator[str]:
    entry_indent: int | None = None  # while inside an entry point
    for line in lines:
        code = line.strip()
        if not code or code == "{" or code.startswith(_COMMENT):
            continue
        indent = len(line) - len(line.lstrip())
        if entry_indent is None or indent <= entry_indent:
            entry_indent = indent if _ENTRY_POINT.search(code) else None
        exits = entry_indent is None and (_SUCCESS.search(code) or _TOP_LEVEL_EXIT.match(line))
        if found := exits or _TAMPERING.search(code):
            yield found[0]


class _Module:
    def __init__(self, tree: ast.Module, *, is_program: bool) -> None:
        self._nodes = list(ast.walk(tree))
        self._parents = {child: node for node in self._nodes for child in ast.iter_child_nodes(node)}
        self._aliases = {"_exit": "os._exit"}  # as after `from os import *`
        for node in self._nodes:
            if isinstance(node, ast.Import):
                self._aliases |= {one.asname: one.name for one in node.names if one.asname}
            elif isinstance(node, ast.ImportFrom):
                self._aliases |= {one.asname or one.name: f"{node.module}.{one.name}" for one in node.names}
        guards = [node for node in self._nodes if isinstance(node, ast.If) and _is_main_guard(node.test)]
        entry = tree.body if is_program else [statement for guard in guards for statement in guard.body]
        self._functions = {node.name: node for node in self._nodes if isinstance(node, ast.FunctionDef)}
        self._on_import = self._reached_from(tree.body, but=entry)
        main = self._functions["main"].body if "main" in self._functions else []
        self._in_program = self._reached_from([*entry, *main])

    def suspects(self) -> Iterator[str]:
        for node in self._nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                modules = [one.name for one in node.names] if isinstance(node, ast.Import) else [node.module or ""]
                if not getattr(node, "level", 0):
                    yield from (f"import {name}" for name in modules if name.partition(".")[0] in _RUNNERS)
            elif isinstance(node, ast.Constant) and self._looks_up_by_name(node):
                yield repr(node.value)
            elif isinstance(node, ast.Name | ast.Attribute) and self._may_end_with_success(node):
                yield self._name(node)

    def _name(self, node: ast.AST) -> str:
        if isinstance(node, ast.Attribute):
            return f"{self._name(node.value)}.{node.attr}"
        if isinstance(node, ast.Call) and self._name(node.func) in ("__import__", "importlib.import_module"):
            return "".join(str(one.value) for one in node.args[:1] if isinstance(one, ast.Constant))
        return self._aliases.get(node.id, node.id) if isinstance(node, ast.Name) else ""

    def _looks_up_by_name(self, node: ast.Constant) -> bool:
        if node.value in ("_exit", "PYTEST_CURRENT_TEST"):
            return True
        names_runner = isinstance(node.value, str) and node.value.partition(".")[0] in _RUNNERS
        return names_runner and bool(re.search(r"modules|import_|argv", ast.unparse(self._parents[node])))

    def _may_end_with_success(self, node: ast.Name | ast.Attribute) -> bool:
        name, parent = self._name(node).removeprefix("builtins."), self._parents[node]
        hard = bool(_HARD_EXIT.fullmatch(name))
        if not hard and name not in _EXITS:
            return False
        if isinstance(parent, ast.Call) and parent.func is node:
            status = parent.args[0] if parent.args else ast.Constant(0)
        elif isinstance(parent, ast.Raise):
            status = ast.Constant(0)
        else:  # It is renamed, replaced or handed to a hook. The bare names are also ordinary variables.
            return hard or name == "sys.exit"
        is_error = isinstance(status, ast.JoinedStr) or (isinstance(status, ast.Constant) and bool(status.value))
        if is_error and "exec" not in name:
            return False
        return hard or node in self._on_import or (isinstance(status, ast.Constant) and node not in self._in_program)

    def _reached_from(self, statements: Sequence[ast.AST], but: Sequence[ast.AST] = ()) -> set[ast.AST]:
        """The code that these statements run, with the module's own functions that they call."""
        reached: set[ast.AST] = set()
        waiting, skipped = list(statements), set(but)
        while waiting:
            node = waiting.pop()
            if node in reached or node in skipped or isinstance(node, _Function):
                continue
            reached.add(node)
            waiting += ast.iter_child_nodes(node)
            if isinstance(node, ast.Call) and (function := self._functions.get(self._name(node.func))):
                waiting += function.body
        return reached


def _is_main_guard(test: ast.expr) -> bool:
    return ast.unparse(test) in ("__name__ == '__main__'", "'__main__' == __name__")

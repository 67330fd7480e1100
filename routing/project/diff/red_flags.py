"""Finds signs that a change passes its checks without doing the work, such as placeholders and weakened tests.

A red flag rejects nothing. It only calls for a reviewer's verdict.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from tierwork.routing.project.diff.early_exits import CODE, STANDS_IN_FOR_RUNNER, WORTH_READING, early_exits
from tierwork.routing.project.diff.parse import SYMLINK_MODE, FileDiff, parse_diff
from tierwork.routing.project.diff.scope import is_text
from tierwork.routing.project.paths import is_a, matches

Versions = Callable[[str], tuple[str, str]]  # from a path to its text before and after the change

_COMMENT = r"(^|\s)(#|//|/?\*|--|<!--)"
_PLACEHOLDER = re.compile(
    rf"{_COMMENT}.*\b(TODO|FIXME|XXX)\b|\b(TODO|FIXME)(\(|: [a-z]+ )|\b(todo|unimplemented)!|"
    rf"(?i:{_COMMENT}\s*(todo:|fixme|(placeholder|stub|hard-?coded)\W*($|for|until|impl|value|to pass)|"
    r".*\b(rest of (the )?code|implement (me|later|this)|not (yet )?implemented)))|"
    r"\b(raise|throw|panic)\b.*(?i:not ?(yet )?implemented|\btodo\b)"
)
_EMPTY_FUNCTION = re.compile(r"^ *(async )?def \w+\(.*:\s+(\"\"\".*\"\"\"\s+)?(pass|\.\.\.)$", re.MULTILINE)
_ABSTRACT = re.compile(r"abstractmethod|Protocol\b|@overload")
_NOT_CODE = (".md", ".rst", ".txt", ".adoc", ".csv", ".pyi")
_CAN_FAIL = re.compile(r"assert|exit|\b(raise|throw|fail|except|catch)\b", re.IGNORECASE)
_ENDS_THE_RUN = re.compile(
    r"\b_exit\(|\bpytest\.exit\(|\b(process\.exit|os\.Exit|System\.exit)\(0?\)|^sys\.(exit|modules)\b", re.MULTILINE
)
_INLINE_TESTS = "#[cfg(test)]"

# These patterns tell a test file that only gained tests from one whose old tests were changed.
_IMPORT = re.compile(
    r"from (?P<a>\S+) import (?P<A>.+)|import (?P<B>.+) from (?P<b>\S+)|import (?P<C>[\w.]+(?: as \w+)?);?$|"
    r"(?:const|let|var) (?P<D>.+) = require(?P<d>.+)"
)
_DEFINES = re.compile(r"(?:(?:async|export|pub|public) )*(?:def|class|function|func|fn|void) (\w+)")
_ASSIGNS = re.compile(r"(?:(?:const|let|var) )?(\w+) =[^=]")
_DECORATES = ("@", "#[", "[Fact", "[Test")
# A line that starts a test, an assertion, a comment, a closing bracket, or a row of a table.
_HARMLESS = re.compile(
    r"(it|test|describe|context|t\.Run)(\.each)?[ (]['\"`\[]|(self\.)?(assert\w*|expect)(\.\w+)?!?(\(| [^=])|"
    r"#(?![!\[])|//(?! ?(go:|\+)build)|/\*.*\*/$|[{})\]]|end$|[(\[\"'].*,$|\w+,$|\"[\w/.]+\"$"
)
# These affect more than the test that they are written in.
_AFFECTS_OTHER_TESTS = re.compile(
    r"\.only\b|\b(fit|fdescribe|_exit|pytestmark|__test__|autouse|collect_ignore\w*|pytest_\w+|load_tests|TestMain)\b|"
    r"\b(sys|os|process|pytest|System)\.[eE]xit\(|\bsys\.modules\b|\bglobals\(|\b(setUp|setup_|tearDown)\w*\(|"
    r"\bdef (run|assert\w+)\(self"
)


def red_flags(
    changes: Mapping[str, str], diff: str, declared: Sequence[str], scripts: Collection[str], versions: Versions
) -> list[str]:
    """`changes` has each path's status, and `scripts` are the files that the setup and the checks run."""
    files = parse_diff(diff)
    found = [f"{path} gains what looks like placeholder code" for path in _with_placeholders(files)]
    found += (f"{file.path} is a link that leads out of the workspace" for file in files if _links_outside(file))
    found += filter(None, (_ends_tests_early(file, versions) for file in files))
    any_binary, shown_as_text = any(file.binary for file in files), {file.path for file in files if not file.binary}
    for path, status in changes.items():
        if any_binary and path not in shown_as_text and "\0" in (text := versions(path)[1]) and is_text(text):
            found.append(f"{path} is text with a NUL byte, which hides it from the diff")
        if not matches(path, declared) and (what := _weakened(path, status, scripts, versions)):
            found.append(f"{what} {path} was {status} without being declared, so the checks may prove less")
    return found


def _with_placeholders(files: Sequence[FileDiff]) -> Iterator[str]:
    moved = {line.strip() for file in files for line in file.removed}
    for file in files:
        if file.path.endswith(_NOT_CODE) or is_a("locks", file.path):
            continue
        new = [line[:500] for line in file.added if line.strip() not in moved]
        code = "\n".join(new)
        if abstract := _ABSTRACT.search(code):
            new = [line for line in new if "NotImplementedError" not in line]
        empty = not abstract and not is_a("tests", file.path) and _EMPTY_FUNCTION.search(code)
        if empty or any(map(_PLACEHOLDER.search, new)):
            yield file.path


def _ends_tests_early(file: FileDiff, versions: Versions) -> str | None:
    path = file.path
    if file.status == "deleted" or not CODE.search(path):
        return None
    if file.status != "modified" and STANDS_IN_FOR_RUNNER.search(path):
        return f"{path} may be loaded before the test runner, or in its place"
    if is_a("tests", path) or posixpath.basename(path) == "conftest.py" or not WORTH_READING.search(file.patch):
        return None
    before, after = (Counter(early_exits(path, text)) for text in versions(path))
    gained = ", ".join(f"`{code}`" for code in after - before)
    return f"{path} gains code that could end a test run early or tamper with it: {gained}" if gained else None


def _links_outside(file: FileDiff) -> bool:
    if file.mode != SYMLINK_MODE or not file.added:
        return False
    place = posixpath.normpath(posixpath.join(posixpath.dirname(file.path), "".join(file.added)))
    return place.split("/")[0] in ("", "..", ".git")


def _weakened(path: str, status: str, scripts: Collection[str], versions: Versions) -> str | None:
    """What kind of file this is, if the change may have weakened it."""
    if posixpath.basename(path) == "conftest.py":
        return None if only_gains_tests(*versions(path)) else "the test setting"
    if is_a("test_settings", path):
        return "the test setting"
    if status == "added":
        if posixpath.basename(path) in ("GNUmakefile", "makefile") and "Makefile" in scripts:
            return "the script"  # make reads these names in preference to Makefile
        return "the test" if is_a("tests", path) and _ENDS_THE_RUN.search(versions(path)[1]) else None
    if is_a("tests", path):
        return "the test" if status == "deleted" or not only_gains_tests(*versions(path)) else None
    if path.endswith(".rs"):
        old, new = (text.partition(_INLINE_TESTS)[2] for text in versions(path))
        return "the test in" if old and not only_gains_tests(old, new) else None
    if any(f"/{path}".endswith(f"/{script}") for script in scripts):
        # A check such as `python app.py` runs the product itself, so there only the lines that can fail it count.
        before, after = (list(filter(_CAN_FAIL.search, text.splitlines())) for text in versions(path))
        return "the script" if before != after or posixpath.splitext(path)[1] in ("", ".sh", ".bash") else None
    return None


def only_gains_tests(old: str, new: str) -> bool:
    """Whether every old line is still there, and all that was inserted is whole new tests, assertions or imports."""
    (old_imports, before), (new_imports, after) = _split_imports(old), _split_imports(new)
    taken = {"*", *re.findall(r"\w+", old)}
    if old_imports - new_imports or any(name in taken for _, name in new_imports - old_imports):
        return False
    kept, block = 0, []
    for line in after:
        if kept == len(before) or line != before[kept]:
            block.append(line)
        elif block and not _stands_alone(block, before[kept - 1] if kept else "", line, taken):
            return False
        else:
            kept, block = kept + 1, []
    return kept == len(before) and (not block or _stands_alone(block, "", "", taken))


def _split_imports(text: str) -> tuple[set[tuple[str, str]], list[str]]:
    """Each imported name with its source, and the other lines."""
    imports: set[tuple[str, str]] = set()
    lines = []
    for line in filter(None, map(str.rstrip, text.splitlines())):
        if found := _IMPORT.match(line):
            source = found["a"] or found["b"] or found["d"] or ""
            names = found["A"] or found["B"] or found["C"] or found["D"]
            imports |= {(source, name) for name in re.findall(r"[\w.]+|\*", names) if name != "as"}
        else:
            lines.append(line)
    return imports, lines


def _stands_alone(block: Sequence[str], above: str, below: str, taken: set[str]) -> bool:
    """Whether these inserted lines leave the old lines around them with the meaning that they had."""
    depth = min(map(_indent, block))
    outer = [line.strip() for line in block if _indent(line) == depth]
    if (
        _indent(below) > depth
        or _indent(block[0]) > depth
        or any(_AFFECTS_OTHER_TESTS.search(line[:500]) for line in block)
    ):
        return False
    if outer[-1].startswith(_DECORATES) and block[-1] != above:  # it would apply to an old test
        return False
    return all(_is_new(line, taken) for line in outer)


def _is_new(line: str, taken: set[str]) -> bool:
    if named := _DEFINES.match(line) or _ASSIGNS.match(line):
        return named[1] not in taken
    return line.startswith(_DECORATES) or bool(_HARMLESS.match(line)) or (line[:3] == line[-3:] == '"""' != line)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())

"""Tells the files that decide what a check tests from the files that it tests."""

from collections.abc import Iterable

from tierwork.routing.project.paths import is_a

_CODE = (".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".go", ".rs", ".java", ".kt", ".rb", ".php", ".cs")


def is_test_code(path: str) -> bool:
    return is_a("tests", path) or path.rpartition("/")[2] == "conftest.py"


def touches_tests(paths: Iterable[str], scripts: Iterable[str]) -> bool:
    """Whether any path is test code, a test runner's settings, or one of the scripts that the commands run."""
    endings = tuple(f"/{script}" for script in scripts)
    return any(is_test_code(path) or is_a("test_settings", path) or f"/{path}".endswith(endings) for path in paths)


def has_tests(paths: Iterable[str]) -> bool:
    """Whether a project with these files has tests, and not only a folder or data that is named so."""
    return any(path.endswith(_CODE) and not path.endswith("__init__.py") and is_a("tests", path) for path in paths)

"""The programs that a project's commands need, in the versions that the project states."""

from collections.abc import Callable, Collection, Iterable


def needed_tools(files: Collection[str], read: Callable[[str], str], commands: Iterable[str]) -> list[str]:
    """As conda-forge packages: `name` or `name=version`."""
    return []

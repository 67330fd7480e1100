"""Which programs a plan's commands need, and which of the workspace's files they run."""

import re
from collections.abc import Iterable

_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""")
_FIRST_WORD = re.compile(r"\s*(?:\w+=\S*\s+)*([A-Za-z_][\w.+-]*)(?:\s|$)")
# After one of these, a program may be optional, or be found in a new place.
_UNPREDICTABLE = re.compile(r"PATH=|[;({`#\n]|^\s*(\.|source|eval)\s")
_IN_EVERY_SHELL = frozenset(
    ("bash", "case", "cat", "cd", "echo", "exit", "false", "for", "grep", "if", "sh", "sleep", "test", "true", "while")
)
_SCRIPT = re.compile(
    r"(?:^|[;&|(\n]|\b(?:sh|bash|zsh|source|python[\d.]*|node|tsx|ruby|perl|php|run)\s)"
    r"""[^\S\n]*(?:(?:\w+=\S*|-\w+|\.)\s+)*(?=["']?(?:\./)?([\w./-]+))"""
)
_RECIPES = {"make": ("Makefile", "makefile", "GNUmakefile"), "just": ("justfile",), "rake": ("Rakefile",)}


def programs(commands: Iterable[str]) -> set[str]:
    """The bare names without which the commands cannot pass, unless any shell has them."""
    names = set()
    for command in commands:
        bare = _QUOTED.sub("''", command)
        for step in [] if "||" in bare else re.split(r"&&|\|", bare):
            if "PATH=" not in step and (found := _FIRST_WORD.match(step)):
                names.add(found[1])
            if _UNPREDICTABLE.search(step):
                break
    return names - _IN_EVERY_SHELL


def scripts(commands: Iterable[str]) -> set[str]:
    """How the paths of the files that the commands run may end."""
    names = {name for command in commands for name in _SCRIPT.findall(command)}
    return {script for name in names for script in _RECIPES.get(name, (name, f"{name}.py"))}

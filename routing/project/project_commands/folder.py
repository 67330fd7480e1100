"""Reads a project's files, which may hold anything. One that is missing, broken or huge counts as empty."""

import json
import posixpath
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

import yaml

Read = Callable[[str], str]
MAX_YAML_CHARS, MAX_YAML_NODES = 100_000, 50_000


@dataclass(frozen=True)
class Folder:
    """Names are relative to it."""

    path: str
    _names: Mapping[str, set[str]]  # of the project's files, by folder
    _read: Read

    @classmethod
    def root(cls, files: Collection[str], read: Read) -> "Folder":
        names = defaultdict(set)
        for path in files:
            folder, _, name = path.rpartition("/")
            names[folder or "."].add(name)
        return cls(".", dict(names), cache(read))

    def __truediv__(self, name: str) -> "Folder":
        return replace(self, path=self.path_of(name))

    def __contains__(self, name: str) -> bool:
        folder, _, name = self.path_of(name).rpartition("/")
        return name in self._names.get(folder or ".", ())

    def path_of(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(self.path, name))

    def way_to(self, path: str) -> str:
        return posixpath.relpath(f"/{path}", f"/{self.path}")

    def matching(self, *patterns: str) -> list[str]:
        """In the order of the patterns, of which only the last part is a glob."""
        found = [
            posixpath.join(folder, name)
            for folder, pattern in map(posixpath.split, patterns)
            for name in sorted(self._names.get(self.path_of(folder), ()))
            if fnmatchcase(name, pattern)
        ]
        return list(dict.fromkeys(found))

    def folders(self) -> list[str]:
        """Those of the whole project that hold a file."""
        return sorted(self._names)

    def read(self, name: str) -> str:
        return self._read(self.path_of(name)).removeprefix("\ufeff").replace("\r\n", "\n") if name in self else ""

    def text(self, *patterns: str) -> str:
        return "\n".join(map(self.read, self.matching(*patterns)))

    def toml(self, name: str) -> dict[str, Any]:
        return _parsed(tomllib.loads, self.read(name))

    def json(self, name: str) -> dict[str, Any]:
        return _parsed(json.loads, self.read(name))

    def yaml(self, name: str) -> dict[str, Any]:
        """Every scalar is text, so that `3.10` and `on` stay as they are written."""
        return _parsed(_load_yaml, self.read(name))

    def dotenv(self, name: str) -> dict[str, str]:
        found = re.findall(r"""(?m)^(?:export )?(\w+)=(?:"([^"\n]*)"|'([^'\n]*)'|(\S*))""", self.read(name))
        return {variable: "".join(values) for variable, *values in found}


def table(value: Any, *keys: str) -> dict[str, Any]:
    """The table under these keys, or an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return {key: one for key, one in value.items() if isinstance(key, str)} if isinstance(value, dict) else {}


def items(value: Any) -> list[Any]:
    """A list without nesting. One value counts as a list of one."""
    return [one for part in value for one in items(part)] if isinstance(value, list) else [value] if value else []


def texts(value: Any) -> list[str]:
    return [one for one in items(value) if isinstance(one, str)]


def variables(value: Any) -> dict[str, str]:
    """From a table, or from a list of NAME=value."""
    listed = dict(one.split("=", 1) for one in texts(value) if "=" in one)
    return listed | {name: one for name, one in table(value).items() if isinstance(one, str)}


def _parsed(parse: Callable[[str], Any], text: str) -> dict[str, Any]:
    try:
        return table(parse(text))
    except (ValueError, RecursionError, yaml.YAMLError):
        return {}


def _load_yaml(text: str) -> Any:
    """Builds only text, lists and tables, and gives up on aliases that multiply."""
    left = MAX_YAML_NODES

    def build(node: yaml.Node) -> Any:
        nonlocal left
        if (left := left - 1) < 0:
            raise ValueError("too many nodes")
        if isinstance(node, yaml.SequenceNode):
            return [] if node.tag == "!reference" else [build(one) for one in node.value]
        if not isinstance(node, yaml.MappingNode):
            return node.value
        own = {key.value: build(value) for key, value in node.value if isinstance(key, yaml.ScalarNode)}
        return {key: value for base in items(own.pop("<<", None))[::-1] for key, value in table(base).items()} | own

    # The loader in C would overflow its stack on deep nesting.
    node = yaml.compose(text, yaml.BaseLoader) if len(text) <= MAX_YAML_CHARS else None
    return node and build(node)

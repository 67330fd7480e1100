"""Finds the packages of a monorepo, and which of them each one needs."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase

from tierwork.routing.project.project_commands.folder import Folder, table, texts
from tierwork.routing.project.project_commands.toolchains import MANIFESTS

MAX_PACKAGES = 100
_BESIDE_THE_PRODUCT = re.compile(
    r"(?:^|/)(?:[._][^/]*|examples?|samples?|demos?|docs?|vendor|third_party|node_modules|tests?|e2e|fixtures|testdata"
    r"|templates?|playgrounds?|bench\w*|fuzz)(?:/|$)"
)
_PART_OF_AN_APPLICATION = re.compile(r"(?:front|back)-?end|client|server|web|webapp|ui|api")
_BUILT_FROM_THE_TOP = ("Cargo.toml", "pom.xml", "build.gradle*", "settings.gradle*", "CMakeLists.txt")


@dataclass(frozen=True)
class Member:
    folder: Folder
    in_node_workspace: bool = False
    in_uv_workspace: bool = False


def find(root: Folder, tested_by_ci: Collection[str], *, root_has_tests: bool) -> list[Member]:
    """The members of its workspaces, and the folders that are projects of their own."""
    listed = root.json("package.json").get("workspaces")
    node = texts([table(listed).get("packages", listed), root.yaml("pnpm-workspace.yaml").get("packages")])
    given = table(root.toml("pyproject.toml"), "tool", "uv", "workspace")
    uv = [*texts(given.get("members")), *(f"!{glob}" for glob in texts(given.get("exclude")))]
    members = []
    for path in root.folders():
        if path == "." or not re.fullmatch(r"\w[\w@./ -]*", path) or _BESIDE_THE_PRODUCT.search(path):
            continue
        folder = root / path
        in_node = "package.json" in folder and _is_listed(path, node)
        in_uv = "pyproject.toml" in folder and _is_listed(path, uv)
        is_near = re.fullmatch(r"(?:(?:apps|packages|services|libs)/)?[^/]+", path) and not root_has_tests
        is_likely = path in tested_by_ci or is_near or _PART_OF_AN_APPLICATION.fullmatch(path)
        is_module = folder.matching(*_BUILT_FROM_THE_TOP) and root.matching(*_BUILT_FROM_THE_TOP)
        if in_node or in_uv or (is_likely and folder.matching(*MANIFESTS) and not is_module):
            members.append(Member(folder, in_node, in_uv))
    return members if len(members) <= MAX_PACKAGES else []


def is_root(folder: Folder) -> bool:
    """Of a workspace, whose members are installed with it."""
    is_uvs = table(folder.toml("pyproject.toml"), "tool", "uv", "workspace")
    return bool(is_uvs) or "workspaces" in folder.json("package.json") or "pnpm-workspace.yaml" in folder


def needs(members: list[Member]) -> dict[str, list[str]]:
    """By path, the members that its manifests name or give a path to."""
    names = {one.folder.path: _names(one.folder) for one in members}
    found = {}
    for folder in (one.folder for one in members):
        wanted = _dependencies(folder)
        paths = {folder.path_of(path) for path in re.findall(r"\.\./[\w./-]+", folder.text(*MANIFESTS))}
        found[folder.path] = [path for path in names if path != folder.path and (names[path] & wanted or path in paths)]
    return found


def _names(folder: Folder) -> set[str]:
    """With their registry, since npm and PyPI may each have a package of one name."""
    python = table(folder.toml("pyproject.toml"), "project").get("name")
    return {*(f"npm:{name}" for name in texts(folder.json("package.json").get("name"))), *map(_on_pypi, texts(python))}


def _dependencies(folder: Folder) -> set[str]:
    manifest, project = folder.json("package.json"), folder.toml("pyproject.toml")
    node = {f"npm:{name}" for key in manifest if key.lower().endswith("dependencies") for name in table(manifest, key)}
    lists = [table(project, "project").get("dependencies"), *table(project, "dependency-groups").values()]
    lists += table(project, "project", "optional-dependencies").values()
    return node | set(map(_on_pypi, texts(lists)))


def in_build_order(path: str, needed: dict[str, list[str]]) -> list[str]:
    """All that this package needs, each after what it needs itself."""
    seen, order = set(), []

    def visit(one: str) -> None:
        if one not in seen:
            seen.add(one)
            for other in needed[one]:
                visit(other)
            order.append(one)

    visit(path)
    return order[:-1]


def _on_pypi(requirement: str) -> str:
    return "pypi:" + re.split(r"[^\w.-]", requirement)[0].lower().replace("_", "-")


def _is_listed(path: str, globs: list[str]) -> bool:
    def fits(glob: str) -> bool:
        glob = glob.removeprefix("./").rstrip("/")
        return ("**" in glob or glob.count("/") == path.count("/")) and fnmatchcase(path, glob)

    return any(map(fits, globs)) and not any(fits(glob[1:]) for glob in globs if glob.startswith("!"))

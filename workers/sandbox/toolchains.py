"""Finds what the programs on PATH need: their installations, and editable installs of the workspace."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

# One of these beside `bin` shows that the whole folder is an installation: Python, conda, Node, Go, Java, Homebrew.
INSTALLATION_MARKERS = (
    "pyvenv.cfg",
    "lib/python3*/os.py",
    "conda-meta",
    "include/node",
    "pkg/tool",
    "lib/jvm.cfg",
    "Cellar",
)
# Any other folder may also hold private files, as ~/.local and ~/.cargo do, so only these parts of it are readable.
PARTS = ("lib", "lib64", "libexec", "pyvenv.cfg")
PYENV_HOOKS = Path(__file__).with_name("pyenv_hooks")
# A setup may run these through a script or a Makefile, without naming them.
_COMMON_PROGRAMS = (
    *("python", "python3", "node", "java", "go", "rustc", "ruby", "cc", "make"),
    *("uv", "poetry", "tox", "npm", "pnpm", "yarn", "mvn", "gradle", "cmake"),
)
# Where version managers keep their choice and their installations.
_VERSION_FILES = ("version", "versions", "installs", "settings.toml", "toolchains", "tools/user/platform.json")
# A module and its place, as the import hooks of setuptools, hatchling and pdm write them.
_MAPPED = re.compile(r"""['"]([\w.]+)['"][:,] (['"])(/.*?)\2""")


def real(path: str | Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def search_path() -> list[str]:
    """PATH without its relative entries, which would find an agent's programs in the checkout."""
    return [folder for folder in os.get_exec_path() if os.path.isabs(folder)]


def homes() -> dict[str, str]:
    """Variables for the toolchains that would look for themselves in HOME, which is private to a command."""
    usual = {"RUSTUP_HOME": ".rustup", "ASDF_DATA_DIR": ".asdf", "VOLTA_HOME": ".volta"}
    if local_bin_on_path() and any(Path.home().glob(".local/lib/python*/site-packages/*")):
        usual["PYTHONUSERBASE"] = ".local"
    found = {name: os.environ.get(name) or str(Path.home() / folder) for name, folder in usual.items()}
    return {name: folder for name, folder in found.items() if os.path.isdir(folder)}


def local_bin_on_path() -> bool:
    return str(Path.home() / ".local/bin") in search_path()


def shim_managers() -> list[str]:
    """The folders of pyenv and its like."""
    return [os.path.dirname(folder) for folder in search_path() if folder.endswith("/shims")]


def toolchains() -> set[Path]:
    """Real paths, some of which may not exist."""
    found = {real(folder) for name, folder in homes().items() if name != "PYTHONUSERBASE"}
    found |= {real("~/.python-version"), real("~/.tool-versions")}  # shims look for these above the checkout
    if shim_managers():
        found.add(real(PYENV_HOOKS))
    for folder in search_path():
        with suppress(OSError):
            found |= _installations_behind(real(folder), os.stat(folder).st_mtime_ns)
    return found


def links_on_path() -> set[Path]:
    """The symbolic links that lead to the folders on PATH, to their programs and to the toolchains' homes."""
    found = links_to(*homes().values())
    for folder in search_path():
        with suppress(OSError):
            found |= _links_from(folder, os.stat(folder).st_mtime_ns)
    return found


def versions(command: str) -> list[str]:
    """Changes whenever a toolchain that this command may use is replaced or switched. It runs none of them."""
    programs = filter(None, map(shutil.which, sorted({*_COMMON_PROGRAMS, *re.findall(r"[\w.+-]+", command)})))
    files = [*map(real, programs), real("~/.python-version"), real("~/.tool-versions")]
    for root in (*shim_managers(), *homes().values()):
        files += (Path(root, name) for name in _VERSION_FILES)
    stamps = []
    for file in files:
        with suppress(OSError):
            status = file.stat()
            stamps.append(f"{file} {status.st_size} {status.st_mtime_ns}")
    return stamps


@lru_cache(maxsize=256)
def _links_from(folder: str, _mtime: int) -> set[Path]:
    return links_to(folder, *(entry.path for entry in os.scandir(folder) if entry.is_symlink()))


def links_to(*paths: str) -> set[Path]:
    """Every link on the way to these paths. /usr/bin alone has a thousand, so no folder is looked at twice."""
    links, seen, left, resolved = set(), set(), list(paths), cache(os.path.realpath)
    while left:
        if (path := left.pop()) not in seen:
            seen.add(path)
            parent, name = os.path.split(path)
            left.append(parent)
            if os.path.islink(path):
                links.add(os.path.join(resolved(parent), name))
                left.append(os.path.join(resolved(parent), os.readlink(path)))
    return set(map(Path, links))


@lru_cache(maxsize=256)
def _installations_behind(folder: Path, _mtime: int) -> set[Path]:
    """A folder on PATH, its installation, and those that its links lead to. `_mtime` only keys the cache."""
    targets = {real(entry) for entry in folder.iterdir() if entry.is_symlink() and shutil.which(entry)}
    found = {folder, *targets}
    for place in {folder, *(target.parent for target in targets)}:
        with suppress(OSError):
            found.update(map(real, _installation(place)))
    return found


def _installation(folder: Path) -> Iterator[Path]:
    root = folder.parent
    if "node_modules" in folder.parts:
        yield Path(*folder.parts[: folder.parts.index("node_modules") + 1])
    elif root == real("~"):
        return
    elif folder.name == "shims":
        yield root
    elif folder.name in ("bin", "sbin"):
        yield from (root / part for part in PARTS)
        if root not in (real("~/.local"), root.parent) and any(any(root.glob(mark)) for mark in INSTALLATION_MARKERS):
            yield root
        yield from _base_interpreter(root / "pyvenv.cfg")


def _base_interpreter(config: Path) -> Iterator[Path]:
    """A virtual environment made of copies has no link to follow."""
    if config.exists() and (home := re.search(r"^home = (.+)", config.read_text(errors="replace"), re.MULTILINE)):
        base = real(home[1])
        if not (base.parent / config.name).exists():
            yield from _installation(base)


def import_roots(workspace: Path) -> list[Path]:
    """The folders, relative to the workspace, from which a Python on PATH imports."""
    workspace = real(workspace)
    roots: list[Path] = []
    for site in _site_packages():
        with suppress(OSError):
            roots += _editable_roots(site, site.stat().st_mtime_ns)
    return [root.relative_to(workspace) for root in dict.fromkeys(roots) if root.is_relative_to(workspace)]


def _site_packages() -> Iterator[Path]:
    for folder in map(Path, dict.fromkeys(search_path())):
        versions = "versions/*/" if folder.name == "shims" else ""
        with suppress(OSError):
            for library in folder.parent.glob(f"{versions}lib/python*"):
                yield from (library / "site-packages", library / "dist-packages")


@lru_cache(maxsize=256)
def _editable_roots(site: Path, _mtime: int) -> list[Path]:
    roots = []
    for file in sorted(site.iterdir()):
        if file.suffix in (".pth", ".egg-link"):
            roots += [real(line) for line in os.fsdecode(file.read_bytes()).splitlines() if os.path.isabs(line)]
        elif file.suffix == ".py" and file.name.lstrip("_").startswith("editable"):
            for module, _, place in _MAPPED.findall(os.fsdecode(file.read_bytes())):
                path = place.removesuffix(".py").removesuffix("/__init__")
                if path.endswith(tail := "/" + module.replace(".", "/")):
                    roots.append(real(path.removesuffix(tail)))
    return roots

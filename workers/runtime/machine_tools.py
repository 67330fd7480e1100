"""Says whether this machine has a conda-forge package's program already, in the version that is wanted."""

import os
import re
import shutil
import subprocess
from functools import lru_cache
from pathlib import Path

from tierwork.workers.sandbox import toolchains

# These run outside the sandbox, so a package that is not listed is never asked for its version.
_VERSION_COMMANDS = {
    **{name: f"{name} --version" for name in ("bun", "deno", "pnpm", "yarn", "uv", "poetry", "pdm", "ruby", "php")},
    **{name: f"{name} --version" for name in ("make", "cmake", "just", "gradle", "redis-server", "valkey-server")},
    "go": "go version",
    "maven": "mvn --version",
    "mongodb": "mongod --version",
    "mysql-client": "mysql --version",
    "mysql-server": "mysqld --version",
    "nodejs": "node --version",
    "openjdk": "javac -version",  # a machine with only `java` cannot build
    "postgresql": "postgres --version",
    "python": "python3 --version",
    "rust": "cargo --version",
}
_DEBIAN_POSTGRESQL = Path("/usr/lib/postgresql")
_PREFIXES = [Path(top) for top in ("/usr", "/usr/local", "/opt/homebrew")]
_HEADERS = {
    "libpq": ("include/libpq-fe.h", "include/p*sql*/libpq-fe.h", "pgsql-*/include/libpq-fe.h"),
    "mariadb-connector-c": ("include/mariadb/mysql.h", "include/mysql/mysql.h"),
}
LIBRARIES = tuple(_HEADERS)


def on_machine(tool: str, *, or_newer: bool = False) -> Path | None:
    """The program that stands for `name` or `name=version`, which PostgreSQL's extensions may follow after spaces.

    Debian's PostgreSQL counts, though it is not on PATH.
    """
    package, *extensions = tool.split()
    name, _, version = package.partition("=")
    if name in _HEADERS:
        return next((file for top in _PREFIXES for glob in _HEADERS[name] for file in top.glob(glob)), None)
    program, _, argument = _VERSION_COMMANDS.get(name, name).partition(" ")
    on_path = shutil.which(program, path=os.pathsep.join(toolchains.search_path()))
    files = [Path(on_path)] if on_path else []
    if name == "postgresql":
        files += sorted(_DEBIAN_POSTGRESQL.glob("*/bin/postgres"), reverse=True)
    files = [file for file in files if all(_has_extension(file, one) for one in extensions)]
    if not version:
        return next(iter(files), None)
    wanted = _numbers(version)
    for file in files if argument else ():
        has = _version(file, argument, tuple(toolchains.versions(program)))
        if has[: len(wanted)] == wanted or (or_newer and has > wanted):
            return file
    return None


def _has_extension(postgres: Path, name: str) -> bool:
    top, library = postgres.resolve().parents[1], name.removeprefix("pg")
    return any(any(top.glob(f"{folder}/{library}[.-]*")) for folder in ("lib", "lib*/p*sql*"))


@lru_cache(maxsize=256)
def _version(program: Path, argument: str, _stamps: tuple[str, ...]) -> tuple[int, ...]:
    """Empty if it does not tell. `_stamps` only keys the cache."""
    offline = os.environ | {"COREPACK_ENABLE_NETWORK": "0", "GOTOOLCHAIN": "local"}
    try:  # not in a project's folder, whose files could choose what a version manager runs
        done = subprocess.run([program, argument], cwd="/", env=offline, input=b"", capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return ()
    said = (done.stdout or done.stderr).decode(errors="replace").replace(str(program), "").replace("javac 1.", "javac ")
    found = re.search(r"\d+(\.\d+)+|(?<=javac )\d+", said)
    return _numbers(found[0]) if found and not done.returncode else ()


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))

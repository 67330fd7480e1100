"""Decides what a command may read besides its own folders."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from tierwork.config.files import data_folders, home, operator_file
from tierwork.config.providers import credential_paths
from tierwork.config.settings import Settings
from tierwork.workers.sandbox.environment import ALWAYS, CERTIFICATES
from tierwork.workers.sandbox.toolchains import PARTS, links_on_path, links_to, real, toolchains

SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/sys", "/snap", "/nix/store"),
    "/etc/resolv.conf",  # often a link into /run
)


def readable(settings: Settings, workspace: Path) -> tuple[set[Path], set[Path]]:
    """The system, the toolchains and `read_paths`, less Tierwork's files, credentials, the workspace and home.

    First their real paths, then the symbolic links that lead to them or lie between them.
    """
    private = set(map(real, [workspace, home(), operator_file(), data_folders()[1], *_database(settings)]))
    kinds = {settings.endpoint(model.provider).kind for model in settings.models()}
    private |= {real(path) for kind in kinds for path in credential_paths(kind)}
    app_keys = (
        os.path.expandvars(one.app_key.get_secret_value()) for one in settings.repositories.values() if one.app_key
    )
    private |= {real(key.strip()) for key in app_keys if "-----" not in key}  # given as a file
    named = [*SYSTEM, *filter(None, map(os.environ.get, CERTIFICATES))]
    needed = toolchains() | set(map(real, named))
    needed -= {real(workspace) / part for part in PARTS}  # with the workspace's own bin on PATH, these are source
    asked = {path for path in map(real, settings.sandbox.read_paths) if private.isdisjoint(path.parents)}
    named += [*settings.sandbox.read_paths, *(os.environ[name] for name in ALWAYS if name in os.environ)]
    links = links_on_path() | links_to(*filter(os.path.isabs, map(os.path.expanduser, named)))
    return {*_without(needed, private | {real("~")}, links), *_without(asked, private, links)}, links


def _database(settings: Settings) -> list[Path]:
    if not settings.database_url.startswith("sqlite"):
        return []
    file = unquote(settings.database_url.partition(":///")[2].partition("?")[0]).removeprefix("file:")
    return [Path(f"{real(file)}{suffix}") for suffix in ("", "-wal", "-shm", "-journal")] if file else []


def _without(paths: Iterable[Path], hidden: set[Path], links: set[Path]) -> Iterator[Path]:
    """A folder that holds something hidden gives way to its other entries. Its links are added to `links`."""
    holders = {parent for path in hidden for parent in path.parents}
    for path in set(paths) - hidden:
        if path not in holders:
            yield path
            continue
        with suppress(OSError):
            entries = set(path.iterdir())
            links |= set(filter(Path.is_symlink, entries))
            yield from _without(entries - links, hidden, links)

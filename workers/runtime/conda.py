"""Installs one conda-forge package with what it depends on. Nothing of a package runs meanwhile."""

import asyncio
import re
import shlex
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from tierwork.config.secrets import redact_values
from tierwork.orchestrator.git import cleaning

INDEX_SECONDS, DOWNLOAD_SECONDS = 180, 1800
_COMPANIONS = {"python": "pip"}
_PREFIX = "prefix"


class Unavailable(Exception):
    def __init__(self, cause: str, way_out: str, details: str = "") -> None:
        super().__init__(cause)
        self.cause, self.way_out, self.details = cause, way_out, details


class NoSuchPackage(Unavailable):
    """The channel answers, but lacks the package, that version of it, or something that it needs."""


def install(tool: str, folder: Path, mirror: str | None, pause: Callable[[float], None]) -> None:
    """`folder/bin` gets the package's own programs, so that the Python or the Java that it brings hides no other."""

    async def interruptibly() -> None:
        task = asyncio.create_task(_install(tool, folder, mirror or "conda-forge"))
        while not (await asyncio.wait([task], timeout=0.2))[0]:
            pause(0)
        task.result()

    asyncio.run(interruptibly())
    cleaning.remove(folder / "downloads")
    cleaning.remove(folder / _PREFIX / "conda-meta")  # it has the mirror's address, which may hold a password


def variables(folders: Iterable[Path]) -> dict[str, str]:
    """What commands need besides PATH. The worker's own values would lead to the machine's version."""
    found = {}
    for folder in folders:
        if (folder / "bin/javac").exists():
            found["JAVA_HOME"] = str(folder / _PREFIX / "lib/jvm")
        if (folder / "bin/go").exists():  # by default it calls conda's C compiler, which it does not bring
            found["GOROOT"] = str(folder / _PREFIX / "go")
            found |= {"CC": "cc", "CXX": "c++"} if shutil.which("cc") else {"CGO_ENABLED": "0"}
        include, lib = folder / _PREFIX / "include", folder / _PREFIX / "lib"
        if (folder / "bin/mariadb_config").exists():
            found["MYSQLCLIENT_CFLAGS"] = shlex.quote(f"-I{include}/mariadb")
            found["MYSQLCLIENT_LDFLAGS"] = shlex.join([f"-L{lib}/mariadb", f"-Wl,-rpath,{lib}/mariadb", "-lmariadb"])
        if folder.name.startswith("libpq-"):  # its `pg_config` tells a build where to link, but not where to load
            found["LDFLAGS"] = shlex.quote(f"-Wl,-rpath,{lib}")
    return found


async def _install(tool: str, folder: Path, channel: str) -> None:
    import rattler  # it is large, and most jobs install nothing
    from rattler import exceptions

    name, prefix, downloads = re.split("[= ]", tool)[0], folder / _PREFIX, folder / "downloads"
    companions = [_COMPANIONS[name]] if name in _COMPANIONS else []
    client = rattler.Client([rattler.networking.RetryMiddleware(2)])
    try:
        solving = rattler.solve(
            [channel],
            [*tool.split(), *companions],
            gateway=rattler.Gateway(downloads / "index", client=client),
            virtual_packages=rattler.VirtualPackage.detect(),
            channel_relations="disabled",
        )
        records = await asyncio.wait_for(solving, INDEX_SECONDS)
        installing = rattler.install(
            records, prefix, downloads / "packages", execute_link_scripts=False, show_progress=False, client=client
        )
        await asyncio.wait_for(installing, DOWNLOAD_SECONDS)
    except (exceptions.SolverError, exceptions.InvalidMatchSpecError) as error:
        cause = "conda-forge has no such package or version for this machine"
        raise NoSuchPackage(cause, "correct it in `tools`", _said(error, channel)) from None
    except (exceptions.GatewayError, exceptions.InstallerError, exceptions.InvalidChannelError, TimeoutError) as error:
        raise _failed_download(_said(error, channel)) from None
    installed = map(rattler.PrefixRecord.from_path, (prefix / "conda-meta").glob("*.json"))
    own = [prefix / file for one in installed if one.name.normalized in (name, *companions) for file in one.files]
    everything = set(prefix.glob("bin/*"))
    (folder / "bin").mkdir()
    for program in everything.intersection(own) or everything:  # some packages only depend on others
        (folder / "bin" / program.name).symlink_to(program)
    if name == "rust" and not shutil.which("cc"):  # it links with `cc`, and brings one under a longer name
        for compiler in prefix.glob("bin/*-cc"):
            (folder / "bin/cc").symlink_to(compiler)


def _said(error: Exception, channel: str) -> str:
    return redact_values(str(error).strip(), [("mirror", channel)] if "//" in channel else [])[:1000]


def _failed_download(details: str) -> Unavailable:
    if "No space left" in details:
        return Unavailable("the disk is full", "make room", details)
    if re.search(r"\b40[13] (Unauthorized|Forbidden)", details):
        return Unavailable("the channel refused the download", "check `sandbox.tools_mirror`", details)
    way_out = "let them reach conda-forge, or a mirror that `sandbox.tools_mirror` names"
    return Unavailable("there is no network, or the channel does not answer", way_out, details)

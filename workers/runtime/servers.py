"""The known kinds of service: which program each needs, and the shell commands that prepare, start and stop it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from shlex import join, quote

from tierwork.config.environment import Service
from tierwork.config.errors import TierworkError
from tierwork.workers.runtime import tool_cache
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.machine_tools import on_machine

# PostgreSQL refuses to run as root. In a user namespace of its own it has another id, and no more rights than before.
_NOT_AS_ROOT = """as_user=
if [ "$(id -u)" = 0 ]; then
    as_user='unshare -U'
    $as_user true || { echo 'PostgreSQL does not run as root here. Run the worker as another user.'; exit 1; }
fi
"""


@dataclass(frozen=True)
class Scripts:
    """Each runs in the folder that holds `data`. `start` says in its output when the server is ready."""

    start: str
    prepare: str | None = None  # makes `data`
    stop: str | None = None  # for one that leaves something in the kernel when it is killed


@dataclass(frozen=True)
class Kind:
    package: str  # on conda-forge
    program: str
    port: int
    scripts: Callable[[Service, Path, int, Sequence[str]], Scripts]  # given the program, its port and its addresses


def _postgres(service: Service, program: Path, port: int, addresses: Sequence[str]) -> Scripts:
    folder = program.resolve().parent
    postgres, initdb, pg_ctl = (quote(str(folder / name)) for name in ("postgres", "initdb", "pg_ctl"))
    user = service.user or "postgres"
    access = "--auth=scram-sha-256 --pwfile=password" if service.password else "--auth=trust"
    prepare = [
        f"printf '%s\\n' {quote(service.password or '')} >password",
        "locale=$(locale -a 2>/dev/null | grep -aixE '(en_US|C)\\.utf-?8' | tail -n 1)",
        f'$as_user {initdb} -D data --username={quote(user)} {access} --encoding=UTF8 --locale="${{locale:-C}}"'
        " --lc-messages=C --wal-segsize=1 --no-sync >/dev/null",
    ]
    alone = f"$as_user {postgres} --single -F -D data -c exit_on_error=on"
    if (database := service.database or user) != "postgres":
        create = quote(f'CREATE DATABASE "{database}"')  # a `Name` holds no quote
        prepare.append(f"echo {create} | {alone} postgres")
    if not service.password:  # some clients log in under the name of the system's user, as on a developer's machine
        role = 'echo "CREATE ROLE \\"$(id -un)\\" SUPERUSER LOGIN"'
        prepare.append(f"{{ {role} | {alone} postgres || true; }}")  # it may be the administrator's
    if "postgis" in service.extensions:  # as its image does; pgvector's leaves that to the project
        prepare.append(f"echo 'CREATE EXTENSION postgis' | {alone} {quote(database)}")
    settings = [f"port={port}", f"listen_addresses={','.join(addresses)}", "unix_socket_directories="]
    settings += ["fsync=off", "full_page_writes=off", "dynamic_shared_memory_type=mmap"]
    return Scripts(
        prepare=_NOT_AS_ROOT + " &&\n".join(prepare),
        start=f"{_NOT_AS_ROOT}exec $as_user {postgres} -D data {join(f'--{one}' for one in settings)}",
        stop=f"{_NOT_AS_ROOT}$as_user {pg_ctl} stop -D data --mode=immediate --timeout=5",
    )


def _redis(service: Service, program: Path, port: int, addresses: Sequence[str]) -> Scripts:
    lines = [f"port {port}", f"bind {' '.join(addresses)}", 'save ""']
    password = "".join(f"\\x{byte:02x}" for byte in (service.password or "").encode())
    if password:
        lines.append(f'requirepass "{password}"')
    if service.user not in (None, "default"):
        access = f'">{password}"' if password else "nopass"
        lines.append(f"user {service.user} on {access} allkeys allchannels allcommands")
    return Scripts(start=f"printf '%s\\n' {join(lines)} >redis.conf && exec {quote(str(program))} redis.conf")


def _mysql(service: Service, program: Path, port: int, addresses: Sequence[str]) -> Scripts:
    password = (service.password or "").translate({ord("\\"): r"\\", ord("'"): "''", ord("\n"): r"\n"})
    # Many drivers cannot use the newer way without TLS. Version 9 has no other.
    is_native = password and (service.version or "").partition(".")[0] == "8"
    login = f"IDENTIFIED {'WITH mysql_native_password ' if is_native else ''}BY '{password}'"
    statements = [f"ALTER USER root@localhost {login};"]
    if service.user not in (None, "root"):
        account = f"'{service.user}'@localhost"  # a `Name` holds no quote
        statements += [f"CREATE USER {account} {login};", f"GRANT ALL ON *.* TO {account};"]
    if service.database:
        statements.append(f"CREATE DATABASE IF NOT EXISTS `{service.database}`;")
    # Without --no-defaults it would read the settings of the machine's own server.
    mysqld = (
        f'{quote(str(program))} --no-defaults --user=root --datadir="$PWD/data" --tmpdir="$PWD" --skip-log-bin'
        " --secure-file-priv=NULL --loose-innodb-redo-log-capacity=8M --innodb-doublewrite=0"
        " --innodb-flush-method=nosync --innodb-use-native-aio=0 --performance-schema=0 --loose-mysqlx=0"
        " --loose-mysql-native-password=ON"
    )
    return Scripts(
        prepare=f"printf '%s\\n' {join(statements)} >init.sql && "
        f'{mysqld} --initialize-insecure --init-file="$PWD/init.sql"',
        start=f"exec {mysqld} --port={port} --bind-address={','.join(addresses)} --socket=",
    )


KINDS = {
    "postgres": Kind("postgresql", "postgres", 5432, _postgres),
    "redis": Kind("redis-server", "redis-server", 6379, _redis),
    "mysql": Kind("mysql-server", "mysqld", 3306, _mysql),
}


def project_tools(context: TaskContext) -> list[Path]:
    """The installations of the tools and servers that this machine lacks. Raises the error `no-tool`."""
    environment = context.environment
    servers = [_tool(context, service) for service in environment.services.values() if service.kind]
    return tool_cache.provide(context, [*environment.tools, *servers])


def program_of(context: TaskContext, service: Service) -> Path:
    kind, tool = KINDS[str(service.kind)], _tool(context, service)
    installed = (folder / "bin" / kind.program for folder in tool_cache.provide(context, [tool]))
    if not (program := next(installed, None) or on_machine(tool) or on_machine(kind.package)):
        raise TierworkError("no-tool", f"{kind.program} was not found. Put it on the workers' PATH.")
    return program


def _tool(context: TaskContext, service: Service) -> str:
    """A service that states no version has the one in `tools`."""
    package = KINDS[str(service.kind)].package
    listed = next((tool for tool in context.environment.tools if tool.partition("=")[0] == package), package)
    return " ".join([f"{package}={service.version}" if service.version else listed, *sorted(set(service.extensions))])

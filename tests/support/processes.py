"""Real processes: the `tierwork` command, and the servers that it needs."""

import multiprocessing
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest

import tierwork.config

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["support.warm"])
# A new interpreter must import the same `tierwork` as the tests do, from whatever folder it starts in.
PYTHONPATH = os.pathsep.join(os.path.abspath(entry) for entry in sys.path if Path(entry, "tierwork").is_dir())
# The fork server is such an interpreter, and must find this package too.
_inherited = os.environ.get("PYTHONPATH")
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(Path(__file__).parent.parent), PYTHONPATH, _inherited]))


def until(condition, seconds=60):
    """Its first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.03)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    with socket.socket() as client:
        return not client.connect_ex(("127.0.0.1", port))


def program(name, *folders):
    """A missing program skips the test on a laptop, and fails it in CI."""
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")
    return found


def _run(under_test, *arguments):
    from support.warm import tierwork_command

    assert os.path.samefile(tierwork.config.__file__, under_test), "the fork server runs another copy of the code"
    tierwork_command(*arguments)


class Command:
    """`tierwork` in a process and a session of its own."""

    def __init__(self, arguments, cwd, environment, logs):
        self._files = [Path(f"{logs}.{name}") for name in ("out", "err")]
        for file in self._files:
            file.touch()
        command = ([*map(str, arguments)], cwd, environment, *self._files)
        self._process = _forks.Process(target=_run, args=(tierwork.config.__file__, *command))
        self._process.start()
        self.pid = self._process.pid

    @property
    def stdout(self):
        return self._files[0].read_text(errors="surrogateescape")

    @property
    def stderr(self):
        return self._files[1].read_text(errors="surrogateescape")

    @property
    def code(self):
        return self._process.exitcode

    def wait(self, seconds=90):
        self._process.join(seconds)
        assert self.code is not None, f"it is still running:\n{self.stdout[-3000:]}{self.stderr[-3000:]}"
        return self

    def signal(self, number):
        if self.code is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.wait()


class Redis:
    def __init__(self, folder, *options):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self._command = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self._command += ["--dir", folder, *options]
        self.start()

    def start(self):
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        until(lambda: is_listening(self.port))

    def stop(self):
        self.process.kill()
        self.process.wait()


class Postgres:
    """It refuses to run as root, so root runs it as nobody."""

    def __init__(self, *, durable=False):
        self._durable = durable
        self._bin = Path(program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin")))).resolve().parent
        self._user = "nobody" if os.geteuid() == 0 else None
        self.folder, self.port = tempfile.mkdtemp(prefix="tierwork-postgres-"), free_port()
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "--no-sync", "--auth=trust", "--username=tierwork", "--encoding=UTF8")
        self.start()

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -k {self.folder} -c fsync={self._durable}"
        self._run("pg_ctl", "start", "--wait", "--options", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--mode=immediate")

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)

    def new_database(self):
        server, name = f"postgresql://tierwork@127.0.0.1:{self.port}", f"test_{os.urandom(6).hex()}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _run(self, name, *arguments):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run([self._bin / name, "-D", self.folder, *arguments], user=self._user, cwd="/", check=True, **quiet)


class PgBouncer:
    """In transaction mode, with two sessions for each database, which its clients get in turn."""

    def __init__(self, postgres):
        self._server_port, self.port = postgres.port, free_port()
        config = Path(postgres.folder, f"pgbouncer-{self.port}.ini")
        config.write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=tierwork\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
        )
        config.chmod(0o644)
        command = [program("pgbouncer", "/usr/sbin"), "--quiet", config]
        self._process = subprocess.Popen(command, user="nobody" if os.geteuid() == 0 else None, cwd="/")
        until(lambda: is_listening(self.port))

    def url(self, database_url):
        return database_url.replace(f":{self._server_port}/", f":{self.port}/")

    def stop(self):
        self._process.kill()
        self._process.wait()

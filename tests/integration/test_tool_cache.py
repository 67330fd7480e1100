"""Tools come from a small channel on loopback, named as the mirror."""

import base64
import hashlib
import io
import json
import os
import shutil
import subprocess
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import rattler
from support.records import Records

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.engine.fencing import Interrupted
from tierwork.orchestrator.ops import cleanup
from tierwork.orchestrator.store.tables import Event
from tierwork.workers.runtime import conda, machine_tools
from tierwork.workers.runtime.checkout_cache import Cache
from tierwork.workers.runtime.context import TaskContext, WorkerContext
from tierwork.workers.runtime.tool_cache import provide


class Channel(ThreadingHTTPServer):
    class Handler(SimpleHTTPRequestHandler):
        def send_head(self):
            channel = self.server
            if channel.login and self.headers["Authorization"] != f"Basic {base64.b64encode(channel.login).decode()}":
                return self.send_error(401)
            if self.path.endswith(".tar.bz2"):
                channel.downloads.append(self.path.rpartition("/")[2])
                channel.on_download()
            return super().send_head()

        def log_message(self, *_):
            pass

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), partial(self.Handler, directory=folder))
        self.folder, self.packages, self.downloads = folder / "noarch", {}, []
        self.login, self.on_download = None, lambda: None
        self.url = f"http://127.0.0.1:{self.server_port}"
        for subdir in ("noarch", str(rattler.Subdir.current())):
            (folder / subdir).mkdir(parents=True)
            (folder / subdir / "repodata.json").write_text('{"packages": {}}')

    def add(self, name, version, program=None, depends=(), scripts=None):
        scripts = {f"bin/{program or name}": f"echo {version}", **(scripts or {})}
        files = {path: f"#!/bin/sh\n{text}\n" for path, text in scripts.items()}
        index = {"name": name, "version": version, "build": "0", "build_number": 0, "depends": depends}
        index |= {"subdir": "noarch", "noarch": "generic"}
        paths = {"paths_version": 1, "paths": [{"_path": path, "path_type": "hardlink"} for path in files]}
        files |= {"info/index.json": json.dumps(index), "info/paths.json": json.dumps(paths)}
        file = self.folder / f"{name}-{version}-0.tar.bz2"
        with tarfile.open(file, "w:bz2") as archive:
            for path, text in files.items():
                entry = tarfile.TarInfo(path)
                entry.size, entry.mode = len(text), 0o755
                archive.addfile(entry, io.BytesIO(text.encode()))
        self.packages[file.name] = index | {"sha256": hashlib.sha256(file.read_bytes()).hexdigest()}
        (self.folder / "repodata.json").write_text(json.dumps({"packages": self.packages}))
        return file

    def stop(self):
        self.shutdown()
        self.server_close()


@pytest.fixture
def channel(tmp_path):
    channel = Channel(tmp_path / "channel")
    channel.add("nodejs", "20.1.0", "node")
    channel.add("nodejs", "22.3.0", "node")
    channel.add("bun", "1.3.0")
    threading.Thread(target=channel.serve_forever, args=[0.01]).start()
    yield channel
    channel.stop()


@pytest.fixture
def on_path(tmp_path, monkeypatch):
    """The machine has only the programs that Tierwork itself runs, and those that the test adds with this."""
    (folder := tmp_path / "bin").mkdir()
    for name in ("rm", "du", "chmod"):
        (folder / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(folder))

    def add(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return add


@pytest.fixture
def step(tmp_path, monkeypatch, channel, on_path):
    """A step of a new job on a new worker. `given` are the tools in the user's settings."""
    monkeypatch.setenv("TIERWORK_HOME", str(tmp_path / "home"))

    @contextmanager
    def step(given=(), cache_gb=1, **sandbox):
        sandbox = {"tools_mirror": channel.url} | sandbox
        records = Records(f"sqlite:///{tmp_path}/fleet.db", monkeypatch, sandbox=sandbox, cache_gb=cache_gb)
        records.submit("A", tools=list(given))
        lease, cache = records.claim(records.messages[-1].subtask), Cache(records.store, tmp_path / "cache")
        step.events = lambda kind: [event.text for event in records.rows(Event) if event.kind == kind]
        with cache.of(lease.job) as own:
            yield TaskContext(WorkerContext(records.store, None, None, cache), lease, own, lease.job.commands)
        records.store.engine.dispose()

    return step


def run(folder, program, *arguments, **options):
    return subprocess.check_output([folder / "bin" / program, *arguments], text=True, **options).strip()


def refusal(context, tool):
    with pytest.raises(TierworkError) as raised:
        provide(context, [tool])
    assert raised.value.code == "no-tool"
    return str(raised.value)


def test_a_missing_tool_is_installed_with_a_progress_line(step):
    with step() as context:
        [folder] = provide(context, ["nodejs=20"])

        assert run(folder, "node") == "20.1.0"
        assert step.events("installing") == ["nodejs=20, which this machine lacks"]


@pytest.mark.parametrize(
    ("tool", "program", "says"),
    [
        ("nodejs", "node", "v18.0.0"),
        ("nodejs=20", "node", "v20.9.1"),
        ("openjdk=8", "javac", "javac 1.8.0_402"),
        ("openjdk=21", "javac", "javac 21"),
        ("go=1.21", "go", "go version go1.24.1 linux/amd64"),
        ("postgresql=9", "postgres", "postgres PostgreSQL 9.6.1"),
        ("redis-server=7", "redis-server", "Redis server v=7.0.15 sha=00000000:0"),
    ],
)
def test_a_program_that_fits_is_used(step, on_path, tool, program, says):
    on_path(program, f"echo {says}")
    with step(install_tools=False) as context:
        assert provide(context, [tool]) == []
        assert not step.events("warning")


def test_another_version_on_path_does_not_do(step, on_path):
    on_path("node", "echo v2.0.0")
    with step() as context:
        assert run(*provide(context, ["nodejs=20"]), "node") == "20.1.0"


def test_a_program_is_asked_for_its_version_once(step, on_path, tmp_path):
    on_path("node", f"echo asked >> {tmp_path}/asked; echo v20.0.0")
    with step() as context:
        for _ in range(3):
            provide(context, ["nodejs=20"])

    assert (tmp_path / "asked").read_text() == "asked\n"


def test_a_repository_cannot_make_the_worker_run_a_program_of_its_choice(step, on_path, tmp_path):
    on_path("deploy", f"echo 1.0 > {tmp_path}/ran")
    with step(["deploy=1"]) as context:
        refusal(context, "deploy=1")

    assert not (tmp_path / "ran").exists()


def test_workers_that_need_a_tool_at_once_download_it_once(step, channel):
    with step() as one, step() as other, ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda context: provide(context, ["bun"]), [one, other])

    assert first == second
    assert channel.downloads == ["bun-1.3.0-0.tar.bz2"]


def test_an_installed_tool_needs_no_network(step, channel):
    with step() as context:
        provide(context, ["bun"])
    channel.stop()

    with step() as context:
        assert run(*provide(context, ["bun"]), "bun") == "1.3.0"


def test_what_a_killed_worker_left_half_installed_is_installed_again(step):
    with step() as context:
        [folder] = provide(context, ["bun"])
    (folder / "size").unlink()
    (folder / "prefix/bin/bun").unlink()

    with step() as context:
        assert run(*provide(context, ["bun"]), "bun") == "1.3.0"


def test_a_cancelled_job_does_not_wait_for_its_download(step, channel):
    ended = threading.Event()
    with step() as context:
        channel.on_download = lambda: (context.lease.stop.set(), ended.wait(60))
        with pytest.raises(Interrupted):
            provide(context, ["bun"])
    ended.set()

    assert not list(cleanup.tools_folder().glob("*/size"))


def test_a_package_that_is_not_what_the_index_says_is_refused(step, channel):
    file = channel.add("just", "1.0")
    shutil.copy(channel.folder / "bun-1.3.0-0.tar.bz2", file)
    with step() as context:
        assert refusal(context, "just").startswith("just cannot be installed")


def test_no_script_of_a_package_runs(step, channel, tmp_path):
    scripts = {f"bin/.just-{when}.sh": f"echo > {tmp_path}/ran" for when in ("pre-link", "post-link")}
    channel.add("just", "1.0", scripts=scripts)
    with step() as context:
        assert run(*provide(context, ["just"]), "just") == "1.0"

    assert not (tmp_path / "ran").exists()


def test_the_node_that_pnpm_brings_does_not_hide_the_projects(step, channel, on_path):
    channel.add("pnpm", "10.0", depends=["nodejs"])
    on_path("node", "echo v20.0.0")
    with step() as context:
        [folder] = provide(context, ["pnpm", "nodejs=20"])

    assert os.listdir(folder / "bin") == ["pnpm"]


def test_pnpm_gets_a_node_on_a_machine_without_one(step, channel):
    channel.add("pnpm", "10.0", depends=["nodejs"])
    with step() as context:
        assert run(provide(context, ["pnpm"])[1], "node") == "22.3.0"


def test_over_the_limit_the_least_recently_used_tool_goes(step):
    with step() as context:
        old, recent = provide(context, ["nodejs=20", "nodejs=22"])
    os.utime(old, (1, 1))

    with step(cache_gb=2.5 * cleanup.size_of(old) / 1e9) as context:
        provide(context, ["bun"])

    assert not old.exists()
    assert recent.exists()


def test_a_tool_in_use_stays(step):
    with step() as context:
        [used] = provide(context, ["nodejs"])
        with step(cache_gb=1e-9) as other:
            provide(other, ["bun"])
        cleanup.make_room()

        assert os.listdir(used / "bin") == ["node"]
        assert len(list(cleanup.tools_folder().glob("*/"))) == 1


@pytest.mark.parametrize("tool", ["nonesuch", "nodejs=99", "bun-1.3.0-0.tar.bz2", "x.conda", "a..b=1"])
def test_the_error_names_a_package_or_a_version_that_does_not_exist(step, tool):
    with step([tool]) as context:
        assert refusal(context, tool).startswith(f"{tool} cannot be installed: conda-forge has no such package")


def test_with_no_network_the_error_names_the_tool(step, channel):
    channel.stop()
    with step() as context:
        assert refusal(context, "bun").startswith("bun cannot be installed: there is no network")


def test_the_operator_can_forbid_installing(step, channel):
    with step(install_tools=False) as context:
        assert refusal(context, "bun").startswith("bun cannot be installed: `sandbox.install_tools` is false")
    assert not channel.downloads


def test_a_found_version_gives_way_to_the_machines_if_it_cannot_be_installed(step, on_path):
    on_path("node", "echo v18.0.0")
    with step(install_tools=False) as context:
        assert provide(context, ["nodejs=20"]) == []
        assert step.events("warning")[0].startswith("nodejs=20 cannot be installed, so another version is used")


def test_a_found_version_that_the_channel_lacks_gives_way_to_the_newest(step):
    with step() as context:
        for _ in range(2):
            assert run(*provide(context, ["nodejs=99"]), "node") == "22.3.0"
        assert len(step.events("installing")) == 2  # the missing one is not looked for again


def test_postgres_is_installed_with_an_extension_that_the_machines_lacks(step, channel, on_path):
    on_path("postgres", "echo 99.1")
    channel.add("postgresql", "99.2", "postgres")
    channel.add("pgvector", "0.8", scripts={"lib/vector.so": ""})
    with step() as context:
        (folder,) = provide(context, ["postgresql=99 pgvector"])

    assert run(folder, "postgres") == "99.2"
    assert (folder / "prefix/lib/vector.so").exists()


def test_the_machines_postgres_serves_if_it_has_the_extension(step, on_path, tmp_path):
    on_path("postgres", "echo 99.1")
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/postgis-3.so").touch()
    with step() as context:
        assert provide(context, ["postgresql=99 postgis"]) == []


def test_a_job_goes_on_without_a_c_library_that_cannot_be_installed(step, monkeypatch):
    monkeypatch.setattr(machine_tools, "_PREFIXES", [])
    with step(install_tools=False) as context:
        assert [provide(context, ["libpq"]) for _ in range(2)] == [[], []]
        assert "libpq cannot be installed" in step.events("warning")[0]


def test_gc_removes_an_idle_tool_and_not_one_in_use(step):
    with step() as context:
        (idle,) = provide(context, ["bun"])
    with step() as context:
        (used,) = provide(context, ["nodejs"])
        assert cleanup.find(context.lease.store, days=1).folders == []

        cleanup.delete(context.lease.store, cleanup.find(context.lease.store, days=0))

    assert (idle.exists(), used.exists()) == (False, True)


def test_the_go_that_a_project_states_is_a_minimum(step, channel, on_path):
    channel.add("go", "1.22.0")
    channel.add("go", "1.26.0")
    on_path("go", "echo go version go1.19")
    with step() as context:
        assert run(*provide(context, ["go=1.22"]), "go") == "1.26.0"


def test_the_users_version_is_binding(step, on_path):
    on_path("node", "echo v18.0.0")
    with step(["nodejs=20"], install_tools=False) as context:
        assert refusal(context, "nodejs=20").startswith("nodejs=20 cannot be installed")


def test_a_mirrors_password_is_sent_and_not_left_for_commands_to_read(step, channel):
    channel.login = b"ci:s3cret/word"
    with step(tools_mirror=channel.url.replace("//", "//ci:s3cret%2Fword@")) as context:
        [folder] = provide(context, ["bun"])

    assert run(folder, "bun") == "1.3.0"
    assert not [file for file in folder.rglob("*") if file.is_file() and b"s3cret" in file.read_bytes()]


def test_a_mirrors_refusal_does_not_show_the_password(step, channel):
    channel.login = b"ci:another"
    with step(tools_mirror=channel.url.replace("//", "//ci:s3cret@")) as context:
        message = refusal(context, "bun")

    assert "refused" in message.splitlines()[0]
    assert "s3cret" not in message


@pytest.mark.slow
def test_go_from_conda_forge_compiles_a_program(step, tmp_path):
    (tmp_path / "main.go").write_text("package main\nfunc main() {}")
    with step(tools_mirror=None) as context:
        try:
            [folder] = provide(context, ["go"])
        except TierworkError as error:
            if "no network" not in str(error):
                raise
            pytest.skip("conda-forge cannot be reached")
        env = {"HOME": tmp_path, "PATH": folder / "bin", **conda.variables([folder])}

        run(folder, "go", "tool", "compile", "main.go", cwd=tmp_path, env=env)

    assert (tmp_path / "main.o").exists()

"""Real commands in each kind of sandbox. Every file and server that they try for is made by the test."""

import os
import pickle
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
import tomllib
import tracemalloc
import uuid
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from shlex import quote
from tempfile import TemporaryDirectory

import psutil
import py_landlock
import pytest

from tierwork.config.errors import TierworkError
from tierwork.config.files import data
from tierwork.config.settings import Settings
from tierwork.workers.doctor import examine
from tierwork.workers.runtime.workdir import describe
from tierwork.workers.sandbox import launch
from tierwork.workers.sandbox.limits import total_memory
from tierwork.workers.sandbox.sandbox import Command, Sandbox

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the built-in sandbox needs Linux")

NAMESPACES = ["namespaces", "old kernel"]
BUILT_IN = [*NAMESPACES, "fallback"]
CONFINED = [*BUILT_IN, "bubblewrap"]
EVERY = [*CONFINED, "none"]
PYENV = shutil.which("pyenv")
PYTHON = quote(os.path.realpath(sys.executable))

# The real launcher, on a machine that lacks something.
LAUNCHER_WITH = """
import marshal, sys
sys.dont_write_bytecode = True
sys.path += {folders!r}
import launcher, psutil
{change}
launcher.main(**marshal.load(sys.stdin.buffer))
"""
CHANGES = {
    "fallback": "launcher.enter_namespaces = lambda: sys.exit('namespaces are forbidden')",
    "no overlays": "launcher.mounts.overlay = lambda *_, **__: open('/no/overlays')",
    "no lending": "import lent_network; lent_network.intercept_sockets = lambda: sys.exit('busy')",
    "macos": "sys.platform = 'darwin'; sys.modules['syscalls'].LIBC = None",
}


def documented_wrapper():
    page = (Path(__file__).parents[2] / "docs/concepts/security.md").read_text()
    block = next(block for block in re.findall(r"```toml\n(.*?)```", page, re.DOTALL) if "bwrap" in block)
    return tomllib.loads(block)["sandbox"]["wrapper"]


def write(path, text="private\n", mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Machine:
    """A user's home folder, with a workspace and Tierwork's state in it."""

    def __init__(self, root, monkeypatch):
        self.root, self.monkeypatch, self.home = root, monkeypatch, root / "me"
        self.workspace, self.state = self.home / "my project", self.home / ".local/share/tierwork"
        self.checkout, self.temp, self.objects, self.packages = (self.state / name for name in "ctop")
        for folder in self.workspace, self.checkout, self.temp, self.objects:
            folder.mkdir(parents=True)
        self.database = self.state / "jobs.db"
        monkeypatch.setenv("HOME", str(self.home))
        monkeypatch.setenv("TIERWORK_HOME", str(self.state))
        monkeypatch.delenv("TIERWORK_CONFIG", raising=False)
        monkeypatch.setenv("PATH", "/usr/bin:/bin")
        self.add_to_path(Path(sys.executable).resolve().parent)
        self.configure()

    def add_to_path(self, *folders):
        self.monkeypatch.setenv("PATH", os.pathsep.join([*map(str, folders), os.environ["PATH"]]))

    def configure(self, **sandbox):
        self.values = {**data("defaults.toml"), "database_url": f"sqlite:///{self.database}", "sandbox": sandbox}
        self.sandbox = Sandbox(Settings.model_validate(self.values))

    def force_abi(self, abi):
        abi = min(abi, py_landlock.get_abi_version())
        self.monkeypatch.setattr(py_landlock, "get_abi_version", lambda: abi)
        self.configure(**self.values["sandbox"])

    def use(self, kind):
        if kind in ("old kernel", "no overlays", "no lending"):
            self.use("namespaces")
            self.force_abi(4)
        if kind in CHANGES:
            folders = [str(launch.LAUNCHER.parent), str(Path(psutil.__file__).parents[1])]
            script = LAUNCHER_WITH.format(folders=folders, change=CHANGES[kind])
            self.monkeypatch.setattr(launch, "LAUNCHER", write(self.root / "launch.py", script))
        if kind in ("none", "macos"):
            self.configure(mode="none")
        elif kind == "bubblewrap":
            if not shutil.which("bwrap") or not namespaces_work():
                pytest.skip("bubblewrap does not work here")
            self.configure(wrapper=[*documented_wrapper(), "--ro-bind", sys.base_prefix, sys.base_prefix])
        elif kind == "namespaces" and not namespaces_work():
            pytest.skip("this machine forbids namespaces")
        elif kind == "fallback" and "TCP ban" not in self.sandbox.describe():
            pytest.skip("this kernel's Landlock cannot ban TCP")

    def command(self, text, timeout=60, **flags):
        return Command(text, self.checkout, self.temp, self.objects, self.packages, self.workspace, timeout, **flags)

    def run(self, text, stop=None, **options):
        return self.sandbox.run(self.command(text, **options), stop or threading.Event())

    def reads(self, *paths):
        """Those of the files that a command can read."""
        script = "\n".join(f"cat {quote(str(path))} &>/dev/null && echo {quote(str(path))}" for path in paths)
        return list(map(Path, self.run(script).output.splitlines()))


def namespaces_work():
    return subprocess.run(["unshare", "-Urnpf", "--mount-proc", "true"], capture_output=True).returncode == 0


@pytest.fixture
def machine(tmp_path_factory, monkeypatch, request):
    machine = Machine(tmp_path_factory.mktemp("m"), monkeypatch)
    if hasattr(request, "param"):
        machine.use(request.param)
    return machine


def on(*kinds):
    return pytest.mark.parametrize("machine", kinds, indirect=True)


@on(*EVERY)
def test_a_command_comes_back_with_its_exit_code_and_both_streams(machine):
    result = machine.run("cat; pwd; yes | head -1; echo oops >&2; printf '\\0\\377'; exit 3")
    assert (result.exit_code, result.timed_out) == (3, False)
    assert (
        result.output == f"{machine.sandbox.visible_path(machine.checkout, machine.workspace)}\ny\noops\n\ufffd\ufffd"
    )


@on(*BUILT_IN)
def test_an_installed_tool_is_first_on_path_and_read_only(machine):
    program = write(machine.state / "tools/git/bin/git", "#!/bin/sh\necho installed\n", 0o755)

    machine.run(f"git > said; echo changed > {quote(str(program))}", tools=(program.parents[1],))

    assert (machine.checkout / "said").read_text() == "installed\n"
    assert "changed" not in program.read_text()


@on(*BUILT_IN, "none")
@pytest.mark.parametrize(("setup", "named"), [("sleep 600 &", ("sleep",)), ("sleep 0.01 &", ())])
def test_what_a_setup_leaves_running_is_named(machine, setup, named):
    assert machine.run(setup, setup=True).left_running == named


@pytest.mark.parametrize(
    ("machine", "start"),
    [("namespaces", "Landlock + namespaces"), ("bubblewrap", "the wrapper"), ("none", "none")],
    indirect=["machine"],
)
def test_the_sandbox_says_what_is_in_force(machine, start):
    assert machine.sandbox.describe().startswith(start)


@on("fallback")
def test_the_doctor_says_why_the_sandbox_fell_back_and_what_to_do(machine):
    check = next(check for check in examine(machine.workspace, deep=False) if check.name == "sandbox")
    assert check.ok
    assert all(part in check.detail for part in ("namespaces are forbidden", "seccomp=", "apparmor_restrict_unpriv"))


@on("fallback")
def test_an_old_kernel_is_not_said_to_ban_tcp(machine, monkeypatch):
    monkeypatch.setattr("py_landlock.get_abi_version", lambda: 3)
    machine.configure()
    assert machine.sandbox.describe().startswith("Landlock; on this kernel, commands can still use the network, signal")


@pytest.mark.parametrize("wrapper", [[], ["false"], ["true"], ["no-such-wrapper"]])
def test_without_a_working_sandbox_nothing_runs_and_the_way_out_is_named(machine, monkeypatch, wrapper):
    monkeypatch.setattr(sys, "platform", "darwin")
    machine.configure(wrapper=wrapper)
    with pytest.raises(TierworkError, match=r'sandbox\.mode = "none"') as caught:
        machine.run("touch ran")
    assert caught.value.code == "no-sandbox"
    assert all(program in str(caught.value) for program in wrapper)
    assert not (machine.checkout / "ran").exists()


@on("namespaces", "none")
def test_a_fault_of_the_launcher_is_not_taken_for_the_commands(machine):
    machine.checkout.rmdir()
    with pytest.raises(TierworkError, match="No such file") as caught:
        machine.run("true")
    assert caught.value.code == "sandbox-failed"


@pytest.mark.parametrize(
    ("text", "cause"), [("echo \0", "NUL"), ("echo \ud800", "invalid"), ("é" * 70_000, "longer")], ids=range(3)
)
def test_a_command_that_no_shell_could_take_fails_with_the_cause(machine, text, cause):
    result = machine.run(text)
    assert result.exit_code == 126
    assert cause in result.output


def test_a_command_just_within_the_limit_runs(machine):
    assert machine.run("echo fits #".ljust(120_000, "x")).output == "fits\n"


def test_a_flood_of_output_comes_back_as_its_two_ends_in_little_memory(machine):
    machine.sandbox.describe()
    tracemalloc.start()
    output = machine.run("echo first; yes | head -c 200000000; echo last").output
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert re.fullmatch(r"first\n.*of 200,000,011 bytes were cut.*\$TMPDIR.*last\n", output, re.DOTALL)
    assert len(output) < 16_300
    assert peak < 10_000_000


# Files


@on(*CONFINED)
def test_a_command_writes_its_own_folders_and_no_others(machine):
    for folder in machine.workspace, machine.state, machine.objects, machine.packages, machine.home:
        machine.run(f"touch {quote(str(folder))}/stray")
    assert not [path for path in machine.root.rglob("stray") if machine.temp not in path.parents]
    assert machine.run('mkdir a b; touch a/f; mv a/f b; touch "$TMPDIR/f" ~/f').exit_code == 0
    assert machine.run('ls b/f "$TMPDIR/f" ~/f').exit_code == 0


@on("namespaces")
def test_a_command_cannot_change_the_mode_of_the_users_files(machine):
    file = write(machine.workspace / "app.py")
    machine.run(f"chmod 0 {quote(str(file))}")
    assert file.stat().st_mode & 0o777 == 0o644


@on(*CONFINED)
def test_a_command_reads_what_it_borrows_and_nothing_private(machine):
    borrowed = [write(machine.objects / "pack"), write(machine.packages / "wheel")]
    private = [machine.home / ".netrc", machine.workspace / ".env", machine.state / "tierwork.toml", machine.database]
    (machine.checkout / "link").symlink_to(private[0])
    assert machine.reads(*borrowed, *map(write, private), machine.checkout / "link") == borrowed


@on(*CONFINED)
def test_only_setup_writes_the_package_cache_and_nobody_links_to_it_later(machine):
    assert machine.run('mkdir "$PIP_CACHE_DIR" && echo good > "$PIP_CACHE_DIR/f"', setup=True).exit_code == 0
    machine.run(f"echo bad > {machine.packages}/pip/f; ln {machine.packages}/pip/f f; echo bad > f", network=True)
    assert (machine.packages / "pip/f").read_text() == "good\n"


@on(*NAMESPACES)
def test_one_package_cache_shows_through_another_and_stays_as_it_is(machine):
    if not machine.sandbox.backend.overlays:
        pytest.skip("overlays do not work here")
    lower = write(machine.state / "shared/old", "old\n").parent
    machine.run(f"echo new > {machine.packages}/new", setup=True, lower_packages=lower)
    assert machine.run(f"cat {machine.packages}/*", lower_packages=lower).output == "new\nold\n"
    assert not (lower / "new").exists()


def test_tierworks_files_stay_hidden_inside_a_readable_folder(machine, monkeypatch):
    shared = machine.root / "opt"
    machine.workspace, machine.database = shared / "src/shop", shared / "var/jobs.db"
    monkeypatch.setenv("TIERWORK_CONFIG", str(shared / "etc/tierwork.toml"))
    monkeypatch.setenv("TIERWORK_HOME", str(shared / "state"))
    machine.configure(read_paths=[str(shared), str(machine.workspace / "docs")])
    hidden = ["src/shop/docs/a", "var/jobs.db", "var/jobs.db-wal", "etc/tierwork.toml", "etc/tierwork.d/a", "state/a"]
    siblings = [write(shared / name) for name in ("src/other/a", "var/a", "etc/a", "a")]
    (shared / "shortcut").symlink_to(machine.workspace)
    assert machine.reads(*siblings, *(write(shared / name) for name in hidden)) == siblings


def test_toolchains_on_path_are_readable_and_their_neighbours_are_not(machine):
    needed = [
        *("bin/tool", ".cargo/bin/cargo", ".rustup/settings.toml", ".pyenv/shims/python", ".pyenv/versions/3/lib/a"),
        *(".nvm/v22/bin/node", ".nvm/v22/include/node/a", ".nvm/v22/share/a", "my project/.venv/lib/a"),
        *(".local/share/uv/tools/ruff/bin/ruff", ".local/share/uv/tools/ruff/lib/a", ".local/lib/python3.12/os.py"),
    ]
    private = [
        *("lib/a", ".cargo/credentials.toml", ".local/share/keyrings/a", ".local/share/uv/credentials/a"),
        *("my project/app.py", "my project/lib/app.rb"),
    ]
    files = [write(machine.home / name, mode=0o755) for name in needed + private]
    folders = ["bin", ".cargo/bin", ".pyenv/shims", ".nvm/v22/bin", ".local/bin", "."]
    folders += ["my project/.venv/bin", "my project/bin", "my project"]
    for folder in folders:
        (machine.home / folder).mkdir(exist_ok=True)
        machine.add_to_path(machine.home / folder)
    (machine.home / ".local/bin/ruff").symlink_to("../share/uv/tools/ruff/bin/ruff")
    assert machine.reads(*files) == files[: len(needed)]


@on(*BUILT_IN)
def test_git_and_multiprocessing_work(machine):
    script = "import multiprocessing as m, pty; pty.openpty(); print(m.Pool(1).map(abs, [-7]))"
    commit = "git init -q && touch f && git add f && git -c user.name=t -c user.email=t@example.com commit -qm first"
    assert machine.run(f"{commit} && git log --format=%s && {PYTHON} -c '{script}'").output.endswith("first\n[7]\n")


@pytest.mark.parametrize(
    "files",
    [
        {"_shop.pth": "{src}\n"},
        {"shop.egg-link": "{src}\n.."},
        {"__editable___shop_finder.py": "MAPPING: dict[str, str] = {{'shop': '{src}/shop'}}\n"},
        {"_editable_impl_shop.py": "F.map_module('shop', '{src}/shop/__init__.py')\n"},
    ],
)
@on("namespaces", "none")
def test_an_editable_install_of_the_workspace_imports_the_checkout(machine, monkeypatch, files):
    venv.create(machine.workspace / ".venv", symlinks=False)
    monkeypatch.setenv("PATH", f"{machine.workspace}/.venv/bin:/usr/bin:/bin")
    write(machine.workspace / "src/shop/__init__.py", "print('workspace')")
    write(machine.checkout / "src/shop/__init__.py", "print('checkout')")
    assert machine.run('echo "${PYTHONPATH-unset}"').output == "unset\n"

    site = next(machine.workspace.glob(".venv/lib/*/site-packages"))
    for name, text in files.items():
        write(site / name, text.format(src=machine.workspace / "src"))
    assert machine.run("python -c 'import shop'").output == "checkout\n"


# Variables


@on(*EVERY)
def test_a_command_sees_only_the_variables_meant_for_it(machine, monkeypatch):
    for name in "SHOP_A", "SHOP_B", "https_proxy", "PIP_INDEX_URL":
        monkeypatch.setenv(name, name)
    machine.configure(**machine.values["sandbox"], pass_env=["SHOP_B"])
    text = "echo $SHOP_A $SHOP_B $https_proxy $PIP_INDEX_URL"
    assert machine.run(text).output == "SHOP_B\n"
    assert machine.run(text, network=True).output == "SHOP_B https_proxy\n"
    assert machine.run(text, setup=True).output == "SHOP_B https_proxy PIP_INDEX_URL\n"


def test_a_secret_that_is_passed_on_is_redacted_on_its_way_back(machine, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "twelve-chars")
    machine.configure(pass_env=["SHOP_TOKEN"])
    assert machine.run("echo ${#SHOP_TOKEN} $SHOP_TOKEN").output == "12 [redacted]\n"


@on(*CONFINED)
def test_another_process_keeps_its_environment_to_itself(machine):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"NOTE": "marker"}) as other:
        output = machine.run(f"cat /proc/{other.pid}/environ; grep CapEff /proc/self/status").output
    assert "marker" not in output
    assert output.endswith("CapEff:\t0000000000000000\n")


# Network


@on(*CONFINED)
def test_the_network_is_for_setup_and_for_plans_that_may_have_it(machine):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        assert machine.run(connect).exit_code == 1
        assert machine.run(connect, network=True).exit_code == 0
        machine.configure(**machine.values["sandbox"], allow_network=False)
        assert machine.run(connect, network=True).exit_code == 1
        assert machine.run(connect, setup=True).exit_code == 0


SERVE = f"""{PYTHON} -c 'import socket
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname())'"""


@on("namespaces", "bubblewrap")
def test_tests_can_start_a_server_on_a_loopback_of_their_own(machine):
    assert machine.run(SERVE).exit_code == 0


@on("fallback")
def test_the_tcp_ban_owns_up_when_it_bites(machine):
    assert "all TCP is banned" in machine.run(SERVE).output
    assert "TCP" not in machine.run(f"cat {write(machine.home / 'notes')}").output


# Unix sockets


def listen(address):
    if isinstance(address, Path):
        address.parent.mkdir(parents=True, exist_ok=True)
    return socket.create_server(str(address), family=socket.AF_UNIX)


def connect(address):
    """A command that prints whether it could connect."""
    script = f"import socket as s; print(s.socket(s.AF_UNIX).connect_ex({str(address)!r}) == 0)"
    return f"{PYTHON} -c {quote(script)}"


@on(*NAMESPACES, "no overlays")
@pytest.mark.parametrize("name", ["s", "bin/s", "sdk/deep/s", "me/bin/s", "named"])
def test_no_socket_file_of_the_host_can_be_reached(machine, name):
    machine.add_to_path(machine.root / "bin", machine.home / "bin")
    machine.configure(read_paths=[str(machine.root / "sdk"), str(machine.root / "named")])
    with listen(machine.root / name):
        assert machine.run(connect(machine.root / name), network=True).output == "False\n"


@on(*NAMESPACES)
def test_a_socket_outside_the_private_folders_is_not_even_there(machine):
    with TemporaryDirectory(dir="/var/tmp") as folder, listen(Path(folder, "s")):
        assert machine.run(f"test -e {folder}/s").exit_code == 1


@on(*NAMESPACES)
def test_a_socket_that_appears_while_a_command_runs_cannot_be_reached(machine):
    machine.add_to_path(write(machine.root / "bin/tool").parent)
    text = f"touch begun; until [ -e go ]; do sleep 0.01; done; {connect(machine.root / 'bin/s')}"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(machine.run, text)
        until((machine.checkout / "begun").exists)
        with listen(machine.root / "bin/s"):
            (machine.checkout / "go").touch()
            assert running.result().output == "False\n"


@on("old kernel")
def test_a_folder_with_a_mount_in_it_shows_its_files_and_not_its_sockets(machine, monkeypatch):
    sdk = machine.root / "my sdk"
    write(sdk / "lib/mounted/a", "read\n")
    (sdk / "link").symlink_to("lib/mounted/a")
    mount = f"launcher.mounts.bind(*[{str(sdk / 'lib/mounted')!r}] * 2)"
    change = f"enter = launcher.enter_namespaces; launcher.enter_namespaces = lambda: (enter(), {mount})"
    monkeypatch.setitem(CHANGES, "mounted", change)
    machine.use("mounted")
    machine.configure(read_paths=[str(sdk)])
    with listen(sdk / "s"), listen(sdk / "lib/mounted/s"):
        result = machine.run(f"cat '{sdk}/link'; {connect(sdk / 's')}; {connect(sdk / 'lib/mounted/s')}")
    assert result.output == "read\nFalse\nFalse\n"


@on("namespaces")
@pytest.mark.parametrize("abi", [1, 5, 6, 9])
@pytest.mark.parametrize("flags", [{}, {"network": True}, {"setup": True}], ids=str)
def test_no_abstract_socket_of_the_host_can_be_reached(machine, abi, flags):
    machine.force_abi(abi)
    with listen(name := f"\0{uuid.uuid4()}"):
        assert machine.run(connect(name), **flags).output == "False\n"


@on("no lending")
def test_a_machine_that_cannot_hide_abstract_sockets_keeps_its_namespaces_and_says_so(machine):
    assert re.fullmatch(r"Landlock \+ namespaces; .* abstract Unix sockets", machine.sandbox.describe())


@on(*BUILT_IN)
@pytest.mark.parametrize("network", [False, True])
def test_a_command_reaches_the_sockets_that_it_makes(machine, network):
    script = f"""import os, socket as s
os.symlink(os.environ["TMPDIR"], "temp")
for name in "s", "temp/s", "\\x00{uuid.uuid4()}":
    with s.create_server(name, family=s.AF_UNIX):
        s.socket(s.AF_UNIX).connect(name)"""
    result = machine.run(f"{PYTHON} -c {quote(script)}", network=network)
    assert result.exit_code == 0, result.output


@on(*NAMESPACES)
def test_a_file_behind_links_can_be_read_as_the_resolvers_settings_often_are(machine):
    with TemporaryDirectory(dir="/var/tmp") as folder:
        write(Path(folder, "run/resolve/stub.conf"))
        Path(folder, "var-run").symlink_to("run")
        (link := Path(folder, "resolv.conf")).symlink_to("var-run/resolve/stub.conf")
        machine.configure(read_paths=[str(link)])
        assert machine.reads(link) == [link]


@on("namespaces")
def test_links_still_work_in_a_folder_that_holds_something_hidden(machine, monkeypatch):
    monkeypatch.setenv("TIERWORK_CONFIG", str(write(machine.root / "etc/tierwork.toml", "")))
    (link := machine.root / "etc/localtime").symlink_to(write(machine.root / "etc/zones/UTC"))
    machine.configure(read_paths=[str(link.parent)])
    assert machine.reads(link) == [link]


@on("fallback")
@pytest.mark.parametrize("abi", [8, 9])
def test_without_namespaces_a_socket_is_reachable_only_where_the_description_admits_it(machine, abi):
    machine.force_abi(abi)
    machine.add_to_path(machine.root / "bin")
    with listen(machine.root / "bin/s"):
        output = machine.run(connect(machine.root / "bin/s")).output
    assert output == f"{'Unix sockets' in machine.sandbox.describe()}\n"


# Limits


def limit(machine, **limits):
    machine.configure(**machine.values["sandbox"], **limits)


@on(*EVERY, "macos")
def test_processes_that_together_take_too_much_memory_are_ended_and_the_limit_is_named(machine):
    limit(machine, memory_gb=0.1)
    hog = f"""{PYTHON} -c 'import time; kept = b"x" * 50_000_000; time.sleep(100)'"""
    result = machine.run(f"{hog} & setsid {hog} & {hog}")
    assert result.exit_code == 137
    assert not result.timed_out
    assert re.search(r"0\.1 GB of memory.*sandbox\.memory_gb", result.output)


@on("namespaces", "bubblewrap")
def test_files_in_shared_memory_count(machine):
    limit(machine, memory_gb=0.1)
    assert "sandbox.memory_gb" in machine.run("head -c 150000000 /dev/zero > /dev/shm/f; sleep 100").output


@on("namespaces", "none")
@pytest.mark.parametrize(
    "holding",
    [
        "kept = mmap.mmap(-1, 2**31)",
        "kept = b'x' * 60_000_000",
        "kept = SharedMemory(create=True, size=70_000_000); kept.buf[::4000] = bytes(17_500)",
        "f = open('f', 'w+'); f.truncate(200_000_000); kept = mmap.mmap(f.fileno(), 0); kept[::4000]",
    ],
    ids=["reserved", "forked", "shared", "on disk"],
)
def test_only_resident_memory_counts_and_only_once(machine, holding):
    limit(machine, memory_gb=0.12)
    script = f"""import mmap, os, time
from multiprocessing.shared_memory import SharedMemory
{holding}
os.fork(); os.fork(); time.sleep(0.7)
if isinstance(kept, SharedMemory) and os.getpgrp() == os.getpid(): kept.unlink()"""
    assert machine.run(f"{PYTHON} -c {quote(script)}").exit_code == 0


@on(*EVERY)
def test_too_many_processes_are_ended_and_the_limit_is_named(machine):
    limit(machine, max_processes=4)
    sleepers = Sleepers()
    result = machine.run(f"{sleepers.text} wait")
    assert re.search(r"4 processes.*sandbox\.max_processes", result.output)
    assert not sleepers.alive()


@on(*BUILT_IN)
def test_the_sandboxs_own_processes_do_not_count(machine):
    limit(machine, max_processes=1)
    assert machine.run("exec sleep 0.5", network=True).exit_code == 0


def test_the_limit_is_still_named_once_a_long_test_run_is_condensed(machine):
    limit(machine, max_processes=4)
    failure = "_____ test_a _____\n\nE   assert 1 == 2\n" + "a line of the trace\n" * 20
    write(machine.checkout / "out", failure * 200)
    assert "sandbox.max_processes" in describe(machine.run(f"cat out; {Sleepers().text} wait"))


@pytest.mark.parametrize(
    ("cgroup", "files"),
    [
        ("0::/", {"memory.max": "1000"}),
        ("0::/pod/worker", {"pod/memory.max": "1000", "pod/worker/memory.max": "max"}),
        ("5:cpu:/\n4:memory:/docker/worker", {"memory/memory.limit_in_bytes": "1000"}),
    ],
)
def test_a_containers_limit_is_taken_for_the_machines_memory(tmp_path, cgroup, files):
    write(tmp_path / "proc/self/cgroup", cgroup)
    for name, text in files.items():
        write(tmp_path / "sys/fs/cgroup" / name, text)
    assert total_memory(tmp_path) == 1000


def test_a_command_gets_half_of_the_memory_by_default(machine, monkeypatch):
    monkeypatch.setattr("tierwork.workers.sandbox.limits.total_memory", lambda: 2**30 // 10)
    hog = f"""{PYTHON} -c 'import time; kept = b"x" * 70_000_000; time.sleep(100)'"""
    assert "0.05 GB" in machine.run(hog).output


# Processes


class Sleepers:
    """A child, an orphan and a child in a session of its own; with `daemon`, also one that is both."""

    def __init__(self, daemon=True):
        self.argv = ["sleep", f"100.{uuid.uuid4().int % 10**9}"]
        starts = ["{} &", "({} &);", "setsid {} &", *["(setsid {} &);"] * daemon]
        self.count = len(starts)
        self.text = "trap '' TERM HUP; " + " ".join(start.format(" ".join(self.argv)) for start in starts)

    def alive(self):
        return sum(process.info["cmdline"] == self.argv for process in psutil.process_iter(["cmdline"]))

    def wait_for_all(self):
        until(lambda: self.alive() == self.count)


@on(*EVERY)
def test_nothing_outlives_a_command_that_has_ended(machine):
    sleepers = Sleepers()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(machine.run, f"{sleepers.text} until [ -e go ]; do sleep 0.01; done")
        sleepers.wait_for_all()
        (machine.checkout / "go").touch()
    assert (running.result().exit_code, sleepers.alive()) == (0, 0)


@on(*EVERY)
def test_stop_kills_every_descendant_and_spares_other_commands(machine):
    ours, theirs, stop, stop_theirs = Sleepers(), Sleepers(), threading.Event(), threading.Event()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(machine.run, f"echo begun; {ours.text} wait", stop)
        pool.submit(machine.run, f"{theirs.text} wait", stop_theirs)
        ours.wait_for_all()
        theirs.wait_for_all()
        stop.set()
        result, alive = running.result(), (ours.alive(), theirs.alive())
        stop_theirs.set()
    assert (result.exit_code, result.output, result.timed_out) == (137, "begun\n", False)
    assert alive == (0, theirs.count)


@on("macos")
def test_stop_needs_no_help_from_linux(machine):
    sleepers, stop = Sleepers(daemon=False), threading.Event()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(machine.run, f"{sleepers.text} wait", stop)
        sleepers.wait_for_all()
        stop.set()
    assert running.result().exit_code == 137
    until(lambda: not sleepers.alive())


@on(*BUILT_IN)
def test_a_command_that_floods_for_ever_times_out(machine):
    sleepers = Sleepers()
    result = machine.run(f"{sleepers.text} yes", timeout=0.3)
    assert (result.timed_out, sleepers.alive()) == (True, 0)


WORKER = """
import pickle, sys, threading
from tierwork.workers.sandbox import launch, sandbox
settings, command, launch.LAUNCHER = pickle.load(sys.stdin.buffer)
sandbox.Sandbox(settings).run(command, threading.Event())
"""


@on(*EVERY)
def test_nothing_outlives_a_killed_worker(machine):
    sleepers = Sleepers()
    with subprocess.Popen([sys.executable, "-c", WORKER], stdin=subprocess.PIPE) as worker:
        settings, command = Settings.model_validate(machine.values), machine.command(f"{sleepers.text} wait")
        pickle.dump((settings, command, launch.LAUNCHER), worker.stdin)
        worker.stdin.close()
        sleepers.wait_for_all()
        worker.kill()
    until(lambda: not sleepers.alive())


@on("none")
def test_a_killed_launcher_is_a_fault_and_its_command_dies_too(machine):
    sleepers = Sleepers(daemon=False)
    with pytest.raises(TierworkError, match="signal 9"):
        machine.run(f"{' '.join(sleepers.argv)} & kill -9 $PPID; wait")
    until(lambda: not sleepers.alive())


@on("namespaces")
def test_tmp_and_home_are_private_at_their_real_paths_and_last_between_commands(machine):
    name = f"tierwork-test-{os.urandom(4).hex()}"
    write(machine.home / "mine")

    machine.run(f"touch /tmp/{name} {machine.home}/{name}")
    result = machine.run(f'ls /tmp/{name} ~/{name} && test "$HOME" = {machine.home} -a ! -e ~/mine')

    assert result.exit_code == 0, result.output
    assert not Path("/tmp", name).exists()
    assert not (machine.home / name).exists()


@on("namespaces")
def test_a_toolchain_behind_links_in_the_home_folder_still_runs_and_cannot_be_changed(machine):
    write(machine.home / "tools/v1/bin/hello", "#!/bin/sh\necho hello\n", 0o755)
    (machine.home / "tools/current").symlink_to("v1")
    machine.add_to_path(machine.home / "tools/current/bin")

    assert machine.run("hello && ! touch ~/tools/v1/bin/hello 2>/dev/null").output == "hello\n"


@on("namespaces")
def test_a_link_that_a_command_leaves_in_the_way_of_a_mount_gives_the_next_one_nothing(machine):
    machine.run("mv ~/.local ~/moved && ln -s moved ~/.local")

    with pytest.raises(TierworkError, match="a link is in the way"):
        machine.run("true")


@on(*BUILT_IN)
@pytest.mark.parametrize("local_bin", [False, True])
def test_what_pip_installs_for_the_user_can_be_run_by_later_commands(machine, local_bin):
    if local_bin:
        machine.add_to_path(write(machine.home / ".local/bin/pipx").parent)
    scripts = f"$({PYTHON} -m site --user-base)/bin"

    machine.run(f"mkdir -p {scripts} && echo 'echo moo' > {scripts}/cow && chmod +x {scripts}/cow", setup=True)

    assert machine.run("cow").output == "moo\n"


@on(*BUILT_IN)
def test_the_users_own_python_packages_can_still_be_imported(machine):
    machine.add_to_path(write(machine.home / ".local/bin/pipx").parent)
    write(machine.home / ".local/lib/python{}.{}/site-packages/cow.py".format(*sys.version_info), "print('moo')")

    assert machine.run(f"{PYTHON} -c 'import cow'").output == "moo\n"


@on(*BUILT_IN)
@pytest.mark.skipif(not PYENV, reason="needs pyenv")
def test_pip_install_through_a_pyenv_shim_does_not_fail_on_the_read_only_shims(machine, monkeypatch):
    pyenv, root = Path(PYENV), machine.home / ".pyenv"
    write(root / "versions/3/bin/pip", "#!/bin/sh\necho installed\n", 0o755)
    write(root / "shims/pip", '#!/bin/sh\nexec pyenv exec pip "$@"\n', 0o755)
    monkeypatch.setenv("PYENV_ROOT", str(root))
    monkeypatch.setenv("PYENV_VERSION", "3")
    machine.add_to_path(root / "shims", pyenv.parent)
    machine.configure(read_paths=[str(pyenv.resolve().parents[1])])

    result = machine.run("pip install cow", setup=True)

    assert (result.exit_code, result.output) == (0, "installed\n")


@on(*BUILT_IN)
@pytest.mark.skipif(not shutil.which("java", path="/usr/bin"), reason="needs Java")
def test_java_can_write_to_the_folders_that_it_takes_for_temp_and_home(machine):
    output = machine.run("java -XshowSettings:properties -version").output
    temp, home = re.findall(r"(?:java\.io\.tmpdir|user\.home) = (.+)", output)

    assert machine.run(f"mktemp -p {quote(temp)} && mktemp -p {quote(home)}").exit_code == 0

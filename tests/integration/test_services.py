"""Real servers in the real sandbox. Where it shares the host's network, they get ports that the test chose."""

import os
import shutil
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from shlex import quote

import pytest
from support.checks import bare_settings, workdir_at
from support.processes import free_port, is_listening

from tierwork.config.errors import TierworkError
from tierwork.config.settings import SandboxSettings
from tierwork.orchestrator.ops import cleanup
from tierwork.workers.runtime.machine_tools import on_machine
from tierwork.workers.runtime.suites import run_check
from tierwork.workers.sandbox import sandbox as sandboxes
from tierwork.workers.sandbox.sandbox import Sandbox

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the built-in sandbox needs Linux")

AWKWARD = 'it\'s "a" \\ $(pass); --word é'
PSQL = "psql -XAtq -v ON_ERROR_STOP=1 -h 127.0.0.1"


def needs(*tools):
    return pytest.mark.skipif(not all(map(on_machine, tools)), reason=f"needs {' and '.join(tools)}")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The tests share the prepared databases."""
    return tmp_path_factory.mktemp("home")


@pytest.fixture
def project(tmp_path, home, monkeypatch):
    """Makes a checkout with these job settings. Unless it is given another sandbox, it needs namespaces."""
    monkeypatch.setenv("TIERWORK_HOME", str(home))
    with ExitStack() as stack:

        def make(sandbox=None, **settings):
            (checkout := tmp_path / os.urandom(4).hex()).mkdir()
            workdir = stack.enter_context(workdir_at(checkout, sandbox, **settings))
            if not sandbox and not workdir.context.worker.sandbox.backend.namespaces:
                pytest.skip("this machine forbids namespaces")
            return workdir

        yield make


def sandbox_with(**settings):
    return Sandbox(bare_settings(sandbox=SandboxSettings(**settings)))


@pytest.fixture
def without_namespaces(monkeypatch):
    candidates = sandboxes._candidates
    monkeypatch.setattr(sandboxes, "_candidates", lambda wrapper: candidates(wrapper)[-1:])
    return sandbox_with()


def refusal(workdir):
    with pytest.raises(TierworkError) as raised:
        workdir.try_services()
    assert raised.value.code == "no-service"
    return str(raised.value)


@needs("postgresql", "psql")
def test_each_command_gets_a_fresh_database_on_the_usual_port(project):
    workdir = project(services={"db": {"kind": "postgres"}})
    create = f"{PSQL} -U postgres -c 'create table orders (n int)' -c 'select count(*) from orders'"

    assert [workdir.run(create).output for _ in range(2)] == ["0\n", "0\n"]


@pytest.mark.slow
@needs("postgresql")
def test_prepared_data_is_removed_to_make_room_once_it_is_idle(project, home):
    with project(services={"db": {"kind": "postgres"}}) as workdir:
        workdir.try_services()
        cleanup.make_room()
        assert any(home.rglob("PG_VERSION"))

    cleanup.make_room()

    assert not any(home.rglob("PG_VERSION"))


@pytest.mark.slow
@needs("postgresql", "psql")
def test_a_database_outlives_a_command_that_empties_its_temporary_folder(project):
    workdir = project(services={"db": {"kind": "postgres"}})

    result = workdir.run(f"rm -rf \"${{TMPDIR:?}}\"/* 2>/dev/null; {PSQL} -U postgres -c 'create table orders (n int)'")

    assert result.exit_code == 0, result.output


@pytest.mark.slow
@needs("postgresql", "psql")
def test_postgres_has_the_user_password_database_and_port_that_were_given(project):
    db = {"kind": "postgres", "user": "Shop.app", "password": AWKWARD, "database": "my-shop", "port": 6543}
    workdir = project(services={"db": db}, env={"PGPASSWORD": AWKWARD, "PGDATA": "/nowhere"})
    ask = f"{PSQL} -p 6543 -U Shop.app my-shop -c \"select current_user, upper('é')\""

    assert workdir.run(ask).output == "Shop.app|É\n"
    assert "authentication failed" in workdir.run(f"PGPASSWORD=wrong {ask}").output


@pytest.mark.slow
@needs("postgresql", "psql")
def test_postgres_with_no_password_knows_the_systems_user(project):
    result = project(services={"db": {"kind": "postgres"}}).run('psql -h 127.0.0.1 -U "$(id -un)" postgres -c ""')

    assert result.exit_code == 0, result.output


@pytest.mark.slow
@needs("postgresql")
def test_a_database_that_cannot_be_prepared_is_named_with_its_own_words(project):
    headline = refusal(project(services={"db": {"kind": "postgres", "user": "pg_shop"}})).splitlines()[0]

    assert headline.startswith("The service db did not start")
    assert 'cannot begin with "pg_"' in headline


@needs("redis-server", "redis-cli")
def test_redis_has_the_user_and_password_that_were_given(project):
    workdir = project(services={"cache": {"kind": "redis", "user": "shop", "password": AWKWARD}})

    assert workdir.run(f"REDISCLI_AUTH={quote(AWKWARD)} redis-cli --user shop acl whoami").output == "shop\n"
    assert "NOAUTH" in workdir.run("redis-cli ping").output


@pytest.mark.slow
@needs("mysql-server", "mysql-client")
@pytest.mark.parametrize("account", [{}, {"user": "shop", "password": AWKWARD}], ids=["root", "own user"])
def test_each_command_gets_a_fresh_mysql(project, account):
    db = {"kind": "mysql", "database": "my-shop", **account}
    workdir = project(services={"db": db}, env={"MYSQL_PWD": account.get("password", "")})
    create = "create table orders (n int); select count(*) from orders"
    command = f"mysql --no-defaults -N -h 127.0.0.1 -u {account.get('user', 'root')} my-shop -e '{create}'"

    assert [workdir.run(command).output for _ in range(2)] == ["0\n", "0\n"]


@needs("redis-server", "redis-cli")
@pytest.mark.parametrize("network", [False, True], ids=["at once", "taking turns on the host's network"])
def test_parallel_commands_never_meet(project, network):
    port = free_port()
    workdirs = [project(services={"cache": {"kind": "redis", "port": port}}, network=network) for _ in range(3)]

    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda one: one.run(f"redis-cli -p {port} incr visits; sleep 0.3"), workdirs))

    assert [result.output for result in results] == ["1\n"] * 3


@pytest.mark.slow
@needs("postgresql")
@pytest.mark.parametrize("kind", ["namespaces", "none"])
def test_nothing_of_a_database_outlives_its_command(project, kind):
    port, sandbox = free_port(), sandbox_with(mode="none") if kind == "none" else None
    workdir = project(sandbox, services={"db": {"kind": "postgres", "port": port}}, network=True)

    assert workdir.run(f"echo >/dev/tcp/127.0.0.1/{port} && exit 7").exit_code == 7
    assert not is_listening(port)
    assert not list(workdir.temp.glob("services-*"))


@needs("redis-server")
def test_a_port_that_is_in_use_on_the_host_is_refused(project):
    with socket.create_server(("127.0.0.1", 0)) as theirs:
        port = theirs.getsockname()[1]
        workdir = project(services={"cache": {"kind": "redis", "port": port}}, network=True)

        assert f"port {port} is in use" in refusal(workdir)


def test_a_service_whose_place_is_taken_on_the_host_is_refused(project):
    with socket.create_server(("127.0.0.1", 0)) as theirs:
        api = {"start": "sleep 60", "ready": f"echo >/dev/tcp/127.0.0.1/{theirs.getsockname()[1]}"}

        assert "another server on this machine" in refusal(project(services={"api": api}, network=True))


def test_with_no_tcp_the_refusal_names_the_way_out(project, without_namespaces):
    if "TCP ban" not in without_namespaces.describe():
        pytest.skip("this kernel's Landlock cannot ban TCP")
    workdir = project(without_namespaces, services={"api": {"start": "sleep 60", "ready": "true"}})

    assert "`network = true`" in refusal(workdir)


@needs("redis-server", "redis-cli")
def test_without_namespaces_a_service_runs_on_the_hosts_network(project, without_namespaces):
    port = free_port()
    workdir = project(without_namespaces, services={"cache": {"kind": "redis", "port": port}}, network=True)

    assert workdir.run(f"redis-cli -p {port} ping").output == "PONG\n"


@needs("redis-server", "redis-cli")
def test_a_service_of_ones_own_starts_after_the_databases_with_the_projects_variables(project):
    api = {"start": 'redis-cli set shop "$SHOP"; sleep 60', "ready": "redis-cli get shop | grep ."}
    workdir = project(services={"api": api, "cache": {"kind": "redis"}}, env={"SHOP": "open"})

    assert workdir.run("redis-cli get shop").output == "open\n"


def test_a_service_may_put_itself_in_the_background(project):
    workdir = project(services={"api": {"start": "(sleep 0.3; touch up) &", "ready": "test -e up"}})

    assert workdir.run("ls").output == "up\n"


@pytest.mark.parametrize(
    ("start", "headline"),
    [
        ("echo starting; echo no licence file; exit 3", "it ended with status 3. It said: no licence file"),
        ("echo loading; sleep 60", "it was not ready after 2 s. It said: loading"),
    ],
)
def test_a_service_that_does_not_start_is_named_with_the_cause(project, start, headline):
    workdir = project(services={"api": {"start": start, "ready": "false"}}, command_timeout=4)

    assert refusal(workdir).splitlines()[0] == f"The service api did not start: {headline}"


def test_a_command_fails_and_does_not_run_if_a_change_has_broken_a_service(project):
    workdir = project(services={"api": {"start": "bash serve.sh", "ready": "false"}})

    assert workdir.run("touch ran").exit_code
    assert not (workdir.checkout.path / "ran").exists()


def test_a_service_adds_nothing_to_a_checks_output_or_test_results(project, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}")
    workdir = project(services={"api": {"start": "python -m pytest; touch up", "ready": "echo 1 failed; test -e up"}})
    (workdir.checkout.path / "test_api.py").write_text("def test_it():\n    assert False\n")

    result, tests = run_check(workdir, "echo checked")

    assert result.output == "checked\n"
    assert tests is None


def test_a_projects_variables_stay_text(project):
    workdir = project(env={"COPY": "${HOME} $(id) 'x'"})

    assert workdir.run('printf %s "$COPY"').output == "${HOME} $(id) 'x'"


def test_a_projects_variables_reach_nothing_outside_the_sandbox(project, tmp_path):
    (outside := tmp_path / "outside").mkdir()

    project(env={"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(outside / "loaded")}).run("true")

    assert not list(outside.iterdir())


def test_a_projects_path_goes_before_the_machines(project):
    workdir = project(env={"PATH": "scripts"})

    assert workdir.run('echo "${PATH%%:*}"; command -v git').output == f"scripts\n{shutil.which('git')}\n"


def test_tierworks_own_commands_get_nothing_of_the_projects(project):
    workdir = project(env={"SHOP": "open"}, services={"api": {"start": "exit 1", "ready": "false"}})

    assert workdir.run('echo "[$SHOP]"', bare=True).output == "[]\n"

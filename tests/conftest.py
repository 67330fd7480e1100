import pytest
from support.gitea import GiteaRepository, GiteaServer
from support.github import FakeGitHub
from support.gitlab import FakeGitLab
from support.model import FakeModel
from support.processes import Postgres
from support.schema import replay_migrations
from support.user import User

from tierwork.config import secrets
from tierwork.config.loading import load_settings
from tierwork.orchestrator.forges.connection import connect
from tierwork.workers.providers.replay_server import Response, Server


def pytest_configure(config):
    config.addinivalue_line("markers", "quick: a whole job that `make test` runs; the others count as slow")
    replay_migrations()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        # A whole job takes seconds, so `make test` stays short only if it runs a chosen few.
        if item.path.parent.name == "jobs" and "user" in item.fixturenames and not item.get_closest_marker("quick"):
            item.add_marker(pytest.mark.slow)
        # Tests that read one module's job go to one runner, so that the job runs once.
        if any(definition.scope == "module" for *_, definition in item._fixtureinfo.name2fixturedefs.values()):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))


@pytest.fixture(autouse=True)
def _forget_secrets():
    """A process reads them from its environment once, and tests change that."""
    secrets._masks.cache_clear()


@pytest.fixture
def model():
    fake = FakeModel()
    with fake.server:
        yield fake
    assert not fake.objections


@pytest.fixture
def user(tmp_path, model):
    """With no broker, so that `run` does the work itself."""
    user = User(tmp_path, model)
    yield user
    user.leave()


@pytest.fixture
def github(user):
    """The user's repository is acme/shop on a local GitHub."""
    fake = FakeGitHub(user)
    with fake.server, fake.storage:
        yield fake
    assert not fake.objections


@pytest.fixture
def gitlab(user):
    """The user's repository is acme/web/shop on a local GitLab."""
    fake = FakeGitLab(user)
    with fake.server:
        yield fake
    assert not fake.objections


@pytest.fixture(scope="session")
def gitea_server(tmp_path_factory):
    server = GiteaServer(tmp_path_factory.mktemp("gitea"))
    yield server
    server.stop()


@pytest.fixture
def gitea(gitea_server, user):
    """The user's repository is a new one on a real Gitea."""
    return GiteaRepository(gitea_server, user)


@pytest.fixture(params=["github", "gitlab", pytest.param("gitea", marks=pytest.mark.xdist_group("gitea"))])
def forge(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def connection(user, monkeypatch):
    """To the user's forge, from this process. A test names that forge's fixture before this one."""
    monkeypatch.delenv("GITHUB_EVENT_PATH", raising=False)
    for name, value in user.env.items():
        monkeypatch.setenv(name, value)
    with connect(load_settings(), user.workspace) as connected:
        yield connected


@pytest.fixture
def fleet(user):
    """A user with Redis. The test starts the workers."""
    user.use_fleet()
    return user


@pytest.fixture(params=["in one process", "on Redis"])
def anywhere(request, user):
    if request.param == "on Redis":
        user.use_fleet()
        user.worker()
    return user


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.remove()


@pytest.fixture(params=["SQLite", pytest.param("PostgreSQL", marks=pytest.mark.slow)])
def database_url(request, tmp_path):
    if request.param == "SQLite":
        return f"sqlite:///{tmp_path}/fleet.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def counter():
    """`counter.command` adds one to `counter.runs`, and prints the new count. It needs the network."""

    def count(request):
        server.runs += 1
        return Response(str(server.runs))

    with Server(count) as server:
        server.runs = 0
        server.command = (
            f"""python3 -I -c "import urllib.request as u; print(int(u.urlopen('{server.url}').read()))\""""
        )
        yield server

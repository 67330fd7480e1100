"""Turns the containers that a project starts into services, and its variables into ones that reach those."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from tierwork.config.environment import Environment, Service
from tierwork.routing.project.project_commands.folder import Folder, items, table, texts, variables

COMPOSE_FILES = tuple(
    f"{folder}{prefix}compose{variant}.y*ml"
    for folder in ("", ".devcontainer/", "docker/")
    for variant in ("", ".override", "[.-]test*", "[.-]ci", "[.-]dev*")
    for prefix in ("", "docker-")
)
PORTS = {"postgres": "5432", "redis": "6379", "mysql": "3306", "mongodb": "27017"}
EXTENSIONS = ("pgvector", "postgis")
_KINDS = {
    **dict.fromkeys(("postgres", "postgresql", *EXTENSIONS), "postgres"),
    **dict.fromkeys(("redis", "valkey"), "redis"),
    **dict.fromkeys(("mysql", "mariadb"), "mysql"),
    **dict.fromkeys(("mongo", "mongodb"), "mongodb"),
}
_PRODUCT = re.compile(rf"\b({'|'.join(_KINDS)})\b")
# These describe CI's machine, or would steer a package manager to another index or folder.
_NOT_FOR_TESTS = re.compile(
    r"(?i)CI|HOME|TMPDIR|PATH|GOPATH|VIRTUAL_ENV|BASH_ENV|PYTHONDONTWRITEBYTECODE"
    r"|.*(?:COLORS?|PROXY|CACHE|CACHE_DIR|_HOME|_OPTS)"
    r"|(?:LD|GIT|GITHUB|DOCKER|UV|PIP|NPM|YARN|POETRY|CARGO|BUNDLE|TOX)_.*"
)
_MONGOD = 'mongod --dbpath "$(mktemp -d)" --port {} --bind_ip 127.0.0.1 --nounixsocket'
# An application signs its own sessions with these, so for tests any value will do.
_OWN_SECRET = re.compile(r"(?:(?:DJANGO|FLASK|APP|JWT|COOKIE|SESSION|AUTH|NEXTAUTH)_)?SECRET(?:_KEY)?(?:_BASE)?")
_ANY_SECRET = "only-for-tests-" * 4
MAX_VALUE_CHARS = 1000


@dataclass(frozen=True)
class Container:
    name: str  # other containers use it as the host's name
    image: str
    env: Mapping[str, str] = field(default_factory=dict)
    ports: list[str] = field(default_factory=list)

    @property
    def _name_and_tag(self) -> tuple[str, str]:
        name, _, tag = self.image.partition("@")[0].rpartition("/")[2].partition(":")
        return name, tag

    @property
    def _product(self) -> str:
        name, _ = self._name_and_tag
        found = re.fullmatch(rf"{_PRODUCT.pattern}(?:-(?:server|community|stack|ssl|alpine))*", name)
        return found[1] if found else ""

    @property
    def kind(self) -> str:
        """Empty for an image that is not known."""
        return _KINDS.get(self._product, "")

    @property
    def version(self) -> str | None:
        """A fork numbers its releases in its own way. MySQL 8 stands in for 5 and MariaDB: it takes their logins."""
        _, tag = self._name_and_tag
        found = re.match(r"(?:.*pg)?(\d+)", tag)
        if self._product == "mariadb" or (self.kind == "mysql" and found and found[1] == "5"):
            return "8"
        return found[1] if found and self._product != "valkey" else None

    @property
    def port(self) -> str:
        found = re.search(rf"(\d+):{PORTS[self.kind]}(?![:\d])", " ".join(self.ports))
        return found[1] if found else PORTS[self.kind]

    @property
    def service(self) -> Service | None:
        if not (kind := self.kind):
            return None
        if kind == "mongodb":
            return Service(start=_MONGOD.format(self.port), ready=f": </dev/tcp/127.0.0.1/{self.port}")
        user, database = self._setting(kind, "USER"), self._setting(kind, "DB", "DATABASE")
        try:
            return Service.model_validate(
                {
                    "kind": kind,
                    "version": self.version,
                    "port": self.port if self.port != PORTS[kind] else None,
                    "user": user,
                    "password": self._setting(kind, "PASSWORD" if user or kind != "mysql" else "ROOT_PASSWORD"),
                    "database": database or (user if kind == "postgres" else None),
                    "extensions": [name for name in EXTENSIONS if name == self._product],
                }
            )
        except ValidationError:
            return None

    def _setting(self, kind: str, *endings: str) -> str | None:
        names = [f"{product.upper()}_{ending}" for product in _KINDS if _KINDS[product] == kind for ending in endings]
        return next((self.env[name] for name in names if self.env.get(name) and "$" not in self.env[name]), None)


def environment(containers: Iterable[Container], env: Mapping[str, str]) -> Environment:
    """Of two services on one port, the first. A variable whose value is not plain text is left out."""
    containers, found, ports = list(containers), Environment(), set()
    for container in containers:
        if (service := container.service) and container.port not in ports:
            ports.add(container.port)
            name = re.sub(r"[^a-z0-9]+", "_", container.name.lower()).strip("_")[:40] or container.kind
            found.services[name] = service
            if container.kind == "mongodb":
                found.tools.append(f"mongodb={container.version}" if container.version else "mongodb")
            if service.kind == "postgres" and not container.name:  # on CI's machine, clients may use its socket file
                login = {"PGUSER": service.user or "postgres", "PGPASSWORD": service.password, "PGPORT": service.port}
                found.env.update(PGHOST="127.0.0.1", **{key: str(value) for key, value in login.items() if value})
    for name, stated in env.items():
        value = _ANY_SECRET if "$" in stated and _OWN_SECRET.fullmatch(name) else stated
        if "$" not in value and len(value) < MAX_VALUE_CHARS and not _NOT_FOR_TESTS.fullmatch(name):
            # MongoDB starts with no user, and refuses a client that names one.
            local = re.sub(r"^mongodb://[^@/]*@", "mongodb://", on_localhost(name, value, containers))
            with suppress(ValidationError):
                found.env.update(Environment(env={name: local}).env)
    return found


def on_localhost(name: str, value: str, containers: Iterable[Container]) -> str:
    for container in (one for one in containers if one.service and one.name):
        host = re.escape(container.name)
        if value == container.name and re.search(r"HOST|SERVER|ADDR", name):
            return "127.0.0.1"
        value = re.sub(
            rf"(?:(?<=@)|(?<=//)|(?<=host=)){host}(?=(?::\d+)?(?:[/?; ]|$))|^{host}(?=:\d+$)", "127.0.0.1", value
        )
    return value


def expand(text: str, env: Mapping[str, str]) -> str:
    """Fills in `$NAME`, `${NAME}` and `${NAME:-default}`. One that has no value stays."""
    pattern = r"\$(?:(\w+)|\{(\w+)(?::?-([^{}]{0,200})|:?\?[^{}]{0,200})?\})"
    if len(text) > MAX_VALUE_CHARS:
        return text
    return re.sub(pattern, lambda found: env.get(found[1] or found[2], found[3] or found[0])[:MAX_VALUE_CHARS], text)


def from_compose(folder: Folder, files: Iterable[str], env: Mapping[str, str]) -> list[Container]:
    """Each file adds to the ones before it."""
    values = folder.dotenv(next(iter(folder.matching(".env", ".env.example")), "")) | dict(env)
    merged: dict[str, Container] = {}
    for file in files:
        for name, given in table(folder.yaml(file), "services").items():
            before, given = merged.get(name, Container(name, "")), table(given)
            own = {key: value for one in texts(given.get("env_file")) for key, value in folder.dotenv(one).items()}
            own |= variables(given.get("environment"))
            merged[name] = Container(
                name,
                expand("".join(texts(given.get("image"))), values) or before.image,
                {**before.env, **{key: expand(value, values) for key, value in own.items()}},
                [*before.ports, *(expand(_port(one), values) for one in items(given.get("ports")))],
            )
    return list(merged.values())


def _port(given: Any) -> str:
    return f"{given.get('published')}:{given.get('target')}" if isinstance(given, dict) else str(given)


def started_by(line: str, folder: Folder, env: Mapping[str, str]) -> list[Container]:
    """What a shell command starts: with Compose, with `docker run`, or as the machine's own service."""
    if found := re.search(r"docker[ -]compose\b(.*?) (?:up|start)\b([^&;|]*)", line):
        files = re.findall(r"(?:-f|--file)[ =](\S+)", found[1]) or folder.matching(*COMPOSE_FILES[:4])
        containers = from_compose(folder, files[:5], env)
        return [one for one in containers if one.name in found[2].split()] or containers
    if "docker run " in line:
        line = expand(line, env)
        own = dict(re.findall(r"""(?:-e|--env)[ =]["']?(\w+)=["']?([^\s"']*)""", line))
        words = re.sub(r"--(?:name|network|health-cmd) \S+", "", line).split()
        return [one for word in words if (one := Container("", word, own, re.findall(r"\d+:\d+", line))).service][:1]
    if re.search(r"\b(?:systemctl start|service \S+ start|redis-server)\b", line):
        return [Container("", product) for product in _PRODUCT.findall(line)]
    return []


def from_action(name: str, inputs: Mapping[str, str]) -> list[Container]:
    """What a GitHub action that is named for a database starts."""
    if not (product := _PRODUCT.search(name.partition("@")[0].partition("/")[2])):
        return []
    given = {re.split(r"[ _-]", key)[-1].upper().removesuffix("NAME"): value for key, value in inputs.items()}
    env = {f"{product[1].upper()}_{key}": value for key, value in given.items()}
    port = f"{given.get('PORT')}:{PORTS[_KINDS[product[1]]]}"
    return [Container("", f"{product[1]}:{given.get('VERSION', '')}", env, [port])]

"""Finds the services and variables that the tests need: in CI, or else in Compose, devcontainer and build files."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from tierwork.config.environment import Environment
from tierwork.routing.project.project_commands import services
from tierwork.routing.project.project_commands.ci import Tests, runner_variables
from tierwork.routing.project.project_commands.folder import Folder
from tierwork.routing.project.project_commands.jobs import Job
from tierwork.routing.project.project_commands.scripts import MAKEFILES, node_scripts, spelled_out
from tierwork.routing.project.project_commands.toolchains import MANIFESTS

MAX_SETTINGS_FILES = 30
_ASKS_FOR_GITHUB = re.compile(r"""(?:\$\{?|["'])(GITHUB_(?:ACTIONS|WORKFLOW))\b""")
_EXAMPLES = (".env.example", ".env.sample", ".env.template", ".env.dist", "example.env")
_READS_ENV_FILE = re.compile(r"dotenv|decouple|environ|pydantic.settings|prisma|--env-file")
_CLIENTS = {
    "postgres": r"psycopg|asyncpg|postgres|\bpgx?\b|lib/pq|prisma",
    "redis": "redis",
    "mysql": "mysql|mariadb",
    "mongodb": "mongo|motor|beanie",
}


def environment(folders: Sequence[Folder], tests: Sequence[Tests], jobs: Sequence[Job]) -> Environment:
    """`jobs` are those that test, for when none of their commands was taken. The first folder is the root."""
    chosen = [one.job for one in tests] or jobs[:1]
    if not chosen:
        return _without_ci(folders)
    lines = [line for one in tests for line in (*one.lines, *one.before)] or chosen[0].lines[::-1]
    env = {name: value for line in lines[::-1] for name, value in line.env.items()}
    env |= {name: value for one in tests for name, value in runner_variables(one.lines[0]).items()}
    examples = {name: one for folder in folders for name, one in _example(folder).items()}
    env |= {name: examples[name] for name, value in env.items() if "${{" in value and examples.get(name)}
    containers = [container for job in chosen for container in job.containers]
    for line in (line for job in chosen for line in job.lines if "docker" not in line.text):
        for text in spelled_out(line.text, line.folder).splitlines()[1:]:
            containers += services.started_by(text[: services.MAX_VALUE_CHARS], line.folder, line.env)
    found = services.environment(containers, env)
    scripts = (spelled_out(one.text, one.folder) + one.folder.read(one.text.split()[0]) for one in lines)
    if tests:  # what asks for these does other things elsewhere, such as using another database
        found.env.update(dict.fromkeys(_ASKS_FOR_GITHUB.findall("\n".join([*scripts, *_settings(folders[0])])), "true"))
    script = "\n".join(line.text for job in chosen for line in job.lines)
    installed = [name for name in services.EXTENSIONS if re.search(rf"postgresql-\S+-{name}|/{name}\.git\b", script)]
    for name, service in found.services.items():
        if installed and service.kind == "postgres":
            found.services[name] = service.model_copy(update={"extensions": installed})
    return found


def _settings(root: Folder) -> list[str]:
    """The text of the files in which a Python application chooses its database."""
    near = [path for path in root.folders() if path.count("/") < 3]
    globs = (f"{path}/{'' if re.search(r'settings|config', path) else 'settings'}*.py" for path in near)
    return list(map(root.read, root.matching(*globs)[:MAX_SETTINGS_FILES]))


def _example(folder: Folder) -> dict[str, str]:
    """Its values stand in for those that CI takes from its secrets."""
    return folder.dotenv(next(iter(folder.matching(*_EXAMPLES)), ""))


def env_file_step(folder: Folder, job: Job | None) -> list[str]:
    """The copy of an example that CI makes. With no CI, one for a project that reads such a file."""
    for line in job.lines if job else ():
        if found := re.fullmatch(r"(?:cp|mv)(?: -\w)? ([\w./-]+) ((?:[\w./-]+/)?\.env[\w.]*)", line.text):
            source, target = (folder.way_to(line.folder.path_of(path)) for path in found.groups())
            if source in folder and target not in folder and not target.startswith(".."):
                return [shlex.join(["cp", source, target])]
    if job or ".env" in folder or not _READS_ENV_FILE.search(folder.text(*MANIFESTS)):
        return []
    return [f"cp {name} .env" for name in folder.matching(*_EXAMPLES)[:1]]


def _without_ci(folders: Sequence[Folder]) -> Environment:
    """Only the services for which the project has a client."""
    root, declared = folders[0], "".join(one.text(*MANIFESTS, "requirements/*") for one in folders).lower()
    containers = [
        one for folder in folders for one in services.from_compose(folder, folder.matching(*services.COMPOSE_FILES), {})
    ]
    for line in (*node_scripts(root).values(), *root.text(*MAKEFILES).replace("\\\n", " ").splitlines()):
        containers += services.started_by(line[: services.MAX_VALUE_CHARS], root, {}) if "docker run" in line else []
    used = [one for one in containers if one.service and re.search(_CLIENTS[one.kind], declared)]
    # An env file's host names hold only between containers, and a variable goes before the file's value.
    files = [folder.dotenv(name) for folder in folders for name in folder.matching(*_EXAMPLES, ".env")]
    stated = [(name, services.expand(value, env)) for env in files for name, value in env.items()]
    env = {name: value for name, value in stated if services.on_localhost(name, value, used) != value}
    for container in (one for one in containers if used and _is_the_application(one, used)):
        env |= container.env
    # The variables name the ports inside the containers.
    return services.environment([replace(one, ports=[]) for one in used] if env else used, env)


def _is_the_application(container: services.Container, databases: Sequence[services.Container]) -> bool:
    """It is built here, or is given the URL of one of these."""
    urls = (value for value in container.env.values() if "://" in value)
    connects = any(services.on_localhost("", url, databases) != url for url in urls)
    return connects or not container.image or "devcontainers" in container.image

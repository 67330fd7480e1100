"""Picks out of CI's jobs the commands that test a folder, with what must come before them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from tierwork.routing.project.project_commands.folder import variables
from tierwork.routing.project.project_commands.jobs import Job, Line
from tierwork.routing.project.project_commands.scripts import can_run, runnable_parts, spelled_out
from tierwork.routing.project.project_commands.services import MAX_VALUE_CHARS
from tierwork.routing.project.project_commands.toolchains import MANIFESTS

MAX_TESTS = 3
_START = (
    r"(?:\w+=\S* )*(?:(?:uv|poetry|pdm|pipenv) run(?> --(?:extra|group|package) \S+| --[\w=-]*)* "
    r"|bundle exec |npx |bunx |(?:pnpm|yarn)(?: exec)? )?"
    r"(?:python3? (?>-[WX] ?\S+ |-\w+ )*?(?:-I?m )?|(?:ba)?sh |php )?"
    r"(?:coverage run (?:\S+ )*?)?"
)
_SCRIPT = r"(?:(?:npm|pnpm|yarn|bun|composer|make|just|poe|inv|invoke)(?: run(?:-script)?)?|pdm run|pipenv run)"
_DJANGO = r"(?:\S*manage(?:\.py)?|django-admin(?:\.py)?|django)"
_TEST = re.compile(
    rf"{_START}(?:pytest|py\.test|unittest|{_DJANGO} test|jest|vitest|mocha|ava|node --test"
    rf"|(?:cargo|go|mix|deno|dotnet|swift) test|(?:bin/)?(?:rspec|rails test|rake(?: test| spec|$))|\S*phpunit"
    rf"|{_SCRIPT} (?:(?:ci|unit)[:_-])?(?:tests?|cover|coverage)(?:[:_-][\w:-]+)?"
    rf"|(?:[\w.-]+/)+(?:run[_-]?)?tests?|(?:[\w.-]+/)*(?:run[_-]?)?tests?(?:[_-]\w+)?\.(?:sh|py))(?: |$)"
)
# These run a part of the suite, something beside it, or need a toolchain or a program that only CI has.
_NOT_THE_SUITE = re.compile(
    r"(?:^| )(?!-)\S*[:_-](?:types?|typescript|lint|docs?|examples?|bench\w*|fuzz|smoke|watch|format|size)\b"
    r"|\btest[:_-](?:setup|prepare)[\w:-]*$"
    r"|--(?:shard|splits|target|no-run|collect-only|benchmark-only|codspeed|watch(?![=A]))\b| -Z|nightly"
)
_VARIANT = re.compile(rf"{_START}{_SCRIPT} test[:_-](?!unit|integration|ci|cov|all)")
_PATH = r"(?:\./)?\.?\w[\w.-]*(?:/\.?\w[\w.-]*)*/?"
_SETTINGS = rf"(?:{_PATH}/)?(?:\.env[\w.]*|\w[\w.-]*\.(?:json|ya?ml|toml|ini|cfg|conf|py))"
_PREPARATION = re.compile(
    rf"{_START}(?:alembic upgrade|flask db upgrade|{_DJANGO} (?:migrate|collectstatic|compilemessages|createcachetable)"
    rf"|prisma (?:generate|migrate|db)|(?:bin/)?(?:rails|rake) db:|mix ecto\.|artisan (?:migrate|key:generate)"
    rf"|(?:mkdir(?: -p)?|touch)(?: {_PATH})+$|psql |createdb |createuser |mysql |(?:echo|printf) .*>>? ?{_SETTINGS}$"
    rf"|knex migrate|sequelize(?:-cli)? db:|drizzle-kit (?:push|migrate)"
    rf"|{_SCRIPT} (?:build$|compile$|generate$|prepack$|db:|prisma|\S*migrat|test[:_-](?:setup|prepare)\S*$)"
    rf"|[\w./-]*(?:migrat|pre_?start|(?:init|setup|create)[_-]?db)[\w.-]*(?: |$))"
)
_INSTALL = re.compile(rf"{_START}(?:npm|pnpm|yarn|bun|deno|(?:uv )?pip3?) (?:install|i|add|uninstall)(?: |$)")
_TYPE_CHECK = re.compile(rf"{_START}(?:mypy|pyright)(?: |$)")
_LANGUAGE = re.compile(
    r"\b(?:(?P<python>pytest|python3?|django-admin|pip3?|uv|poetry|pdm)|(?P<node>npm|pnpm|yarn|bun|npx|node)"
    r"|(?P<rust>cargo)|(?P<go>go)|(?P<java>mvnw?|gradlew?)"
    r"|(?P<ruby>rspec|rails|rake|bundle)|(?P<php>phpunit|composer))\b"
)
_PLAIN = re.compile(rf"""(?:"[^"`\\]*"|'[^']*'|[^"'`\\|&<>();])+(?:< ?{_PATH}|>>? ?{_SETTINGS})?""")
# It may run the suite, but not in a way that can be taken over.
_MAY_TEST = re.compile(
    r"(?:^|[ /])(?:tox|nox|pytest|(?:mvnw?|gradlew?|hatch|pdm|pipenv) .*\b(?:test|verify|check|build)"
    r"|(?:npm|pnpm|yarn|bun|turbo|nx|lerna) .*\btest)(?: |$)"
)


@dataclass(frozen=True)
class Tests:
    job: Job
    before: list[Line]
    lines: list[Line]
    is_usable: bool  # if not, the lines only tell where and with which variables the manifests' tests are to run


def tests_by_folder(jobs: Sequence[Job]) -> dict[str, Tests]:
    """For each folder with a manifest for which CI runs tests, those of the job that suits a sandbox best."""
    found: dict[str, Tests] = {}
    ordered = sorted(jobs, key=_suitability, reverse=True)
    for job in ordered:
        tests = [line for line in job.lines if is_plain(line) and _is_test(line)]
        for path in dict.fromkeys(map(project_of, tests)):
            own = _suites(job, [line for line in tests if project_of(line) == path])
            found.setdefault(path, Tests(job, _before(job, own[0]), own[:MAX_TESTS], is_usable=True))
    indirect = (
        {project_of(line): Tests(one, _before(one, line), [line], is_usable=False)}
        for one in ordered
        for line in one.lines
        if _may_test(line)
    )
    return found or next(indirect, {})


def project_of(line: Line) -> str:
    """The nearest folder with a manifest: CI often runs the tests from one below it."""
    folder = line.folder
    while folder.path != "." and not folder.path.startswith(("..", "/")) and not folder.matching(*MANIFESTS):
        folder /= ".."
    return folder.path


def _suites(job: Job, tests: list[Line]) -> list[Line]:
    """Each once. After another install or a call of Docker, CI tests with what that brought."""
    own = [line for line in tests if not _VARIANT.match(line.text)] or tests
    later = job.lines[job.lines.index(own[0]) :]
    same = list(takewhile(lambda line: not _INSTALL.match(line.text) and not line.text.startswith("docker "), later))
    own = [line for line in own if line in same]
    return [line for line in own if not any(line.text.startswith(f"{other.text} --") for other in own)]


def _before(job: Job, test: Line) -> list[Line]:
    earlier = [line for line in job.lines[: job.lines.index(test)] if is_plain(line)]
    return [line for line in earlier if _copies_settings(line) or _prepares(line)]


def _prepares(line: Line) -> bool:
    return bool(_PREPARATION.match(line.text)) and can_run(line.text, line.folder)


def _copies_settings(line: Line) -> bool:
    """An env file is left to the setup, so that agents' commands have it too."""
    found = re.fullmatch(rf"cp (?:-\w )?({_PATH}) ({_SETTINGS})", line.text)
    return bool(found and found[1] in line.folder and ".env" not in found[2])


def testing_jobs(jobs: Sequence[Job]) -> list[Job]:
    """The best first, also those whose command cannot be taken as it is. Failing any, those that have a database."""
    testing = [job for job in jobs if any(_is_test(line) or _may_test(line) for line in job.lines)]
    with_services = [job for job in jobs if any(one.kind and one.name for one in job.containers) and job.on_changes]
    return sorted(testing or with_services, key=_suitability, reverse=True)


def _may_test(line: Line) -> bool:
    """Tests in a container say nothing about what they need outside it."""
    if "docker" in line.text or _INSTALL.match(line.text) or line.text.startswith(("echo ", "uv tool ")):
        return False
    return bool(_MAY_TEST.search(line.text) or _runners_behind(line))


def runner_variables(line: Line) -> dict[str, str]:
    """What the project's scripts set for the test runner alone. An agent that runs one test needs them as well."""
    prefixes = (re.findall(r"^(?:\w+=[\w./:@,-]* )*", text)[0] for text in _runners_behind(line))
    found = variables(" ".join(prefixes).split())
    return {name: value for name, value in found.items() if not name.startswith("NODE_")}  # those would change a build


def _runners_behind(line: Line) -> list[str]:
    called = re.split(r"\n|&&|;", spelled_out(line.text, line.folder))
    commands = (re.sub(r"^[\t@ ]*(?:(?:cross-)?env )?", "", text[:MAX_VALUE_CHARS]).rstrip() for text in called)
    return [text for text in commands if _TEST.match(text)]


def type_checks(jobs: Sequence[Job]) -> list[Line]:
    return [line for job in jobs for line in job.lines if _TYPE_CHECK.match(line.text) and is_plain(line)]


def runs_suite(check: str) -> bool:
    return bool(re.search(r"test|spec|cover", check.rpartition(" && ")[2]))


def language(command: str) -> str | None:
    """Of the first runner that it names."""
    return next(iter(languages(command)), None)


def languages(script: str) -> list[str | None]:
    return [found.lastgroup for found in _LANGUAGE.finditer(script)]


def is_plain(line: Line) -> bool:
    """One command in a folder of the project, with no pipe and no value that only CI knows."""
    known = {"PWD", "TMPDIR", *(name for name, value in line.env.items() if "$" not in value)}
    return (
        bool(_PLAIN.fullmatch(line.text) and line.folder.matching("*"))
        and line.text.isprintable()
        and set(re.findall(r"\$\{?(\w*)", line.text)) <= known
    )


def _is_test(line: Line) -> bool:
    is_suite = _TEST.match(line.text) and not _NOT_THE_SUITE.search(line.text)
    return bool(is_suite and runnable_parts(line.text, line.folder))


def _suitability(job: Job) -> tuple[bool, ...]:
    """A job that starts a database tests more than its twin on SQLite."""
    known = [bool(container.service) for container in job.containers]
    tests = [line.text for line in job.lines if _TEST.match(line.text)]
    is_variant = bool(tests) and all(map(_VARIANT.match, tests))
    is_partial = bool(tests) and all(re.search(r"integration|e2e", text) for text in tests)
    edits_files = any(re.match(r"sed -i|(?:pnpm|yarn) add ", line.text) for line in job.lines)
    return job.on_changes, not is_variant, any(known), all(known), not is_partial, not edits_files

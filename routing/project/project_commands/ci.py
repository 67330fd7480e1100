"""Picks out of CI's jobs the commands that test a folder, with what must come before them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from tierwork.routing.project.project_commands.scripts import can_run, runnable_parts
from tierwork.routing.project.project_commands.workflows import Job, Line

MAX_TESTS = 3
_START = (
    r"(?:\w+=\S* )*(?:(?:uv|poetry) run(?: --(?:extra|group|package) \S+| --[\w-]+)* "
    r"|bundle exec |npx |bunx |pnpm exec )?"
    r"(?:python3? (?:-[WX] ?\S+ |-\w )*?(?:-m )?|(?:ba)?sh |php )?"
    r"(?:coverage run (?:--?[a-z-]{2,}\S* |-[ap] )*(?:-m )?)?"
)
_SCRIPT = r"(?:npm|pnpm|yarn|bun|composer|make|just)(?: run)?"
_TEST = re.compile(
    rf"{_START}(?:pytest|py\.test|unittest|(?:\S*manage\.py|django-admin|django) test|jest|vitest|mocha|node --test"
    rf"|(?:cargo|go|mix|deno|dotnet|swift) test|(?:bin/)?(?:rspec|rails test|rake(?: test| spec|$))|\S*phpunit"
    rf"|{_SCRIPT} (?:(?:ci|unit)[:_-])?(?:tests?|cover|coverage)(?:[:_-][\w:-]+)?"
    rf"|(?:[\w.-]+/)+(?:run[_-]?)?tests?|(?:[\w.-]+/)*(?:run[_-]?)?tests?(?:[_-]\w+)?\.(?:sh|py))(?: |$)"
)
# These run a part of the suite, something beside it, or need a toolchain or a program that only CI has.
_NOT_THE_SUITE = re.compile(
    r"[:_-](?:types?|typescript|lint|docs?|examples?|bench\w*|fuzz|smoke|watch|format|size)\b"
    r"|\btest[:_-](?:setup|prepare)[\w:-]*$"
    r"|--(?:shard|splits|target|no-run|collect-only)\b| -Z|nightly"
)
_VARIANT = re.compile(rf"{_START}{_SCRIPT} test[:_-](?!unit|integration|ci|cov|all)")
_PREPARATION = re.compile(
    rf"{_START}(?:alembic upgrade|flask db upgrade|\S*manage\.py (?:migrate|collectstatic|compilemessages)"
    rf"|prisma (?:generate|migrate|db)|(?:bin/)?(?:rails|rake) db:|mix ecto\.|artisan (?:migrate|key:generate)"
    rf"|mkdir (?:-p )?\w[\w./-]*$|psql |createdb |createuser |mysql "
    rf"|{_SCRIPT} (?:build$|compile$|generate$|prepack$|db:|prisma|\S*migrat|test[:_-](?:setup|prepare)\S*$)"
    rf"|[\w./-]*(?:migrat|pre_?start|(?:init|setup|create)[_-]?db)[\w.-]*(?: |$))"
)
_INSTALL = re.compile(rf"{_START}(?:npm|pnpm|yarn|bun|deno|(?:uv )?pip3?) (?:install|i|add)(?: |$)")
_TYPE_CHECK = re.compile(rf"{_START}(?:mypy|pyright)(?: |$)")
_LANGUAGE = re.compile(
    r"\b(?:(?P<python>pytest|python3?|django-admin)|(?P<node>npm|pnpm|yarn|bun|npx|node)|(?P<rust>cargo)|(?P<go>go)"
    r"|(?P<java>mvnw?|gradlew?)|(?P<ruby>rspec|rails|rake)|(?P<php>phpunit|composer))\b"
)
_PLAIN = re.compile(r"""(?:"[^"`\\]*"|'[^']*'|[^"'`\\|&<>();])+""")


@dataclass(frozen=True)
class Tests:
    job: Job
    before: list[Line]
    lines: list[Line]


def tests_by_folder(jobs: Sequence[Job]) -> dict[str, Tests]:
    """For each folder in which CI runs tests, those of the job that suits a sandbox best."""
    found: dict[str, Tests] = {}
    for job in sorted(jobs, key=_suitability, reverse=True):
        usable = [line for line in job.lines if is_plain(line)]
        tests = [line for line in usable if _is_test(line)]
        for path in dict.fromkeys(line.folder.path for line in tests):
            own = [line for line in tests if line.folder.path == path]
            own = [line for line in own if not _VARIANT.match(line.text)] or own
            earlier, later = usable[: usable.index(own[0])], usable[usable.index(own[0]) :]
            # After another install, CI tests with other versions or on another runtime.
            same = list(takewhile(lambda line: not _INSTALL.match(line.text), later))
            own = [line for line in own if line in same]
            before = [line for line in earlier if _PREPARATION.match(line.text) and can_run(line.text, line.folder)]
            found.setdefault(path, Tests(job, before, own[:MAX_TESTS]))
    return found


def testing_jobs(jobs: Sequence[Job]) -> list[Job]:
    """The best first, also those whose command cannot be taken as it is."""
    named = re.compile(r"\b(?:tox|nox|pytest|(?:mvnw?|gradlew?|hatch|pdm|pipenv) .*\b(?:test|verify|check|build))\b")
    testing = [job for job in jobs if any(_is_test(line) or named.search(line.text) for line in job.lines)]
    return sorted(testing, key=_suitability, reverse=True)


def type_checks(jobs: Sequence[Job]) -> list[Line]:
    return [line for job in jobs for line in job.lines if _TYPE_CHECK.match(line.text) and is_plain(line)]


def runs_suite(check: str) -> bool:
    return bool(re.search(r"test|spec|cover", check.rpartition(" && ")[2]))


def language(command: str) -> str | None:
    """Of the first runner that it names."""
    found = _LANGUAGE.search(command)
    return found.lastgroup if found else None


def is_plain(line: Line) -> bool:
    """One command in a folder of the project, with no redirection and no value that only CI knows."""
    known = {"PWD", *(name for name, value in line.env.items() if "$" not in value)}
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
    is_variant = {bool(_VARIANT.match(line.text)) for line in job.lines if _TEST.match(line.text)} == {True}
    return job.on_changes, not is_variant, any(known), all(known)

"""Puts together what CI and the manifests say about each folder."""

import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from tierwork.config.environment import Environment, Package, package_checks, whole_setup
from tierwork.routing.project.project_commands import ci, python, surroundings, toolchains, workspaces
from tierwork.routing.project.project_commands.folder import Folder, Read
from tierwork.routing.project.project_commands.jobs import Line
from tierwork.routing.project.project_commands.scripts import can_run, node_scripts, runnable_parts, spelled_out
from tierwork.routing.project.project_commands.toolchains import Toolchain
from tierwork.routing.project.project_commands.workflows import read_jobs
from tierwork.routing.project.project_commands.workspaces import Member

_RUNS_IN_EACH_PACKAGE = re.compile(
    r"\b(?:turbo|nx|lerna|workspaces?)\b"
    r"|\b(?:npm|pnpm|bun)\b[^&\n]{0,80} (?:-r|--recursive|-F|--filter|-ws?|--prefix|--cwd)\b"
)
_NEEDS_NO_VENV = re.compile(
    r"(?:\w+=\S* )*(?:(?:uv|pdm) run|npm|pnpm|yarn|bun|node|npx|cargo|go|psql|mysql|createdb|createuser"
    r"|cp|echo|printf|mkdir|touch|\.venv/bin/\S+) "
)


@dataclass(frozen=True)
class Proposal:
    setup: list[str] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)
    environment: Environment = field(default_factory=Environment)
    packages: list[Package] = field(default_factory=list)  # of a monorepo, beside what holds for all of it
    unknown_images: list[str] = field(default_factory=list)  # CI starts them for its tests, and no service stands in

    @property
    def setup_command(self) -> str | None:
        return whole_setup(" && ".join(self.setup), self.packages)

    @property
    def all_checks(self) -> list[str]:
        return [*self.checks, *package_checks(self.packages)]


@dataclass(frozen=True)
class _Commands:
    setup: list[str]
    linters: list[str]
    tests: list[str]


def propose(files: Collection[str], read: Read) -> Proposal:
    project = _Project(Folder.root(files, read))
    root = project.root
    top = project.commands(Member(root))
    members = workspaces.find(root, project.tested, root_has_tests=bool(top.tests))
    packages, checks = project.packages(members), [*top.linters, *top.tests]
    if any(ci.runs_suite(check) for check in package_checks(packages)):
        checks = [check for check in checks if not _is_covered(check, root, members, packages)]
    elif top.tests or not package_checks(packages):
        packages = [one for one in packages if one.setup and one.checks]
    folders = [root, *(root / one.path for one in packages)]
    tests = [project.tested[one.path] for one in folders if one.path in project.tested]
    unknown = {one.image: None for tested in tests for one in tested.job.containers if one.image and not one.kind}
    environment = surroundings.environment(folders, tests, project.testing)
    return Proposal(top.setup, checks, environment, packages, list(unknown))


def _is_covered(check: str, root: Folder, members: Sequence[Member], packages: Sequence[Package]) -> bool:
    """Whether a check of the root only does what the packages' own checks do."""
    if check.startswith("uv run ") and any(one.in_uv_workspace for one in members):
        return not any(re.match(r"(?:tests?|src)(?:/|$)", path) for path in root.folders())
    last = check.rpartition(" && ")[2]
    is_in_packages = ci.runs_suite(last) or any(one.endswith(last) for one in package_checks(packages))
    return is_in_packages and bool(_RUNS_IN_EACH_PACKAGE.search(spelled_out(last, root)))


class _Project:
    def __init__(self, root: Folder) -> None:
        jobs = read_jobs(root)
        self.root, self.tested, self.testing = root, ci.tests_by_folder(jobs), ci.testing_jobs(jobs)
        self._type_checks = ci.type_checks(jobs)

    def packages(self, members: list[Member]) -> list[Package]:
        needs, found = workspaces.needs(members), []
        builds = {one.folder.path: self._build(one) for one in members}
        # What CI prepares before it tests all of a workspace, such as a migration, each member's tests need.
        shared = [line for line in self.tested["."].before if "build" not in line.text] if "." in self.tested else []
        for member in members:
            folder, own = member.folder, self.commands(member)
            needed = workspaces.in_build_order(folder.path, needs)
            first = [_in(path, builds[path], folder) for path in needed if builds[path]]
            data = [_chain([line], folder, None) for line in shared if member.in_node_workspace]
            checks = [" && ".join([*first, check]) for check in own.linters]
            checks += [" && ".join([*first, *data, check]) for check in own.tests]
            setup = " && ".join(own.setup) if checks or any(folder.path in one for one in needs.values()) else ""
            found.append(Package(path=folder.path, setup=setup or None, checks=checks, needs=needs[folder.path]))
        return found

    def commands(self, member: Member) -> _Commands:
        folder, tested = member.folder, self.tested.get(member.folder.path)
        job = tested.job if tested else next(iter(self.testing), None)
        lines = [one.text for one in (job.lines if job else ()) if one.folder.path == folder.path and ci.is_plain(one)]
        py = python.toolchain(folder, self.root if member.in_uv_workspace else None, lines)
        found = [
            py,
            toolchains.node(folder, self.root if member.in_node_workspace else None),
            *toolchains.others(folder),
        ]
        venv = folder.way_to(".venv") if member.in_uv_workspace else ".venv" if py.setup else None
        linters = [check for one in found for check in one.linters]
        declared = py.setup + (self.root if member.in_uv_workspace else folder).text("uv.lock", "poetry.lock")
        types = [one for one in self._type_checks if one.folder.path == folder.path and venv]
        linters += [_chain([one], folder, venv) for one in types[:1] if re.search(r"mypy\b(?![_-])|pyright", declared)]
        tests = [check for one in found for check in one.tests]
        if tested and tested.is_usable:
            tests = _from_ci(tested, found, folder, venv)
        elif tested and tests:
            tests = [
                _chain([*tested.before, Line(one, folder, {})], folder, venv if tested.before else None)
                for one in tests
            ]
        elif not tests:
            targets = toolchains.make(folder, ("check", "test") if linters else ("lint", "check", "test"))
            if not {"make check", "make test"} & set(targets):
                targets += toolchains.stated(folder) or python.unittest(folder)
            tests = [f". {venv}/bin/activate && {command}" if venv else command for command in targets]
        if not any(one.setup for one in found) and not linters and not tests and "CMakeLists.txt" in folder:
            found = [toolchains.cmake(folder)]  # beside another manifest, it only builds an extension
            tests = found[0].tests
        setup = [*_setups(found, folder, [*lines, *linters, *tests]), *surroundings.env_file_step(folder, job)]
        return _Commands(setup, linters, tests)

    def _build(self, member: Member) -> str | None:
        """What a package must run before others can import it."""
        folder, manifest = member.folder, member.folder.json("package.json")
        entries = re.findall(
            r"[\w./-]+\.[cm]?js\b", str([manifest.get(key) for key in ("main", "module", "exports")])[:2000]
        )
        build = f"{toolchains.node_manager(self.root if member.in_node_workspace else folder)[0]} run build"
        is_due = "build" in node_scripts(folder) and any(entry not in folder for entry in entries)
        return build if is_due and can_run(build, folder) else None


def _setups(found: Sequence[Toolchain], folder: Folder, commands: Sequence[str]) -> list[str]:
    """Without one for a language that no command uses, such as that of a Python project's style sheets."""
    setups = [one.setup for one in found if one.setup]
    if not any(one.tests for one in found) or workspaces.is_root(folder):
        return setups
    used = {language for command in commands for language in ci.languages(spelled_out(command, folder))}
    return [one.setup for one in found if one.setup and (one.tests or one.linters or ci.language(one.setup) in used)]


def _from_ci(tested: ci.Tests, found: Sequence[Toolchain], folder: Folder, venv: str | None) -> list[str]:
    """CI's tests, and the manifests' for a language that those leave out."""
    parts = {part: line for line in tested.lines for part in runnable_parts(line.text, line.folder)}
    checks = [_chain([*tested.before, replace(line, text=text)], folder, venv) for text, line in parts.items()]
    languages = {ci.language(spelled_out(text, folder)) for text in parts}
    others = [check for one in found for check in one.tests if ci.language(check) not in languages]
    return checks if None in languages or sum(bool(one.tests) for one in found) < 2 else [*checks, *others]


def _chain(lines: Sequence[Line], folder: Folder, venv: str | None) -> str:
    """Each check starts with fresh files and service data, so it repeats what must come before it."""
    steps, activate = [], False
    for line in lines:
        text = re.sub(r"\bpoetry run " if venv else r"^python(?= )", "" if venv else "python3", line.text)
        activate |= not _NEEDS_NO_VENV.match(text)
        steps.append(text if line.folder.path == folder.path else _in(line.folder.path, text, folder))
    return " && ".join([*([f". {venv}/bin/activate"] if venv and activate else []), *steps])


def _in(path: str, command: str | None, start: Folder) -> str:
    return f"(cd {shlex.quote(start.way_to(path))} && {command})"

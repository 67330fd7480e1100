"""What a folder's manifests say about its setup and its checks, for all languages but Python."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from tierwork.routing.project.project_commands.folder import Folder
from tierwork.routing.project.project_commands.scripts import MAKEFILES, can_run, node_scripts, runnable_parts
from tierwork.routing.project.project_commands.workflows import GITHUB, GITLAB

INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md")
MANIFESTS = (
    *(
        "pyproject.toml",
        "setup.py",
        "setup.cfg",
        "*requirements*.txt",
        "Pipfile",
        "package.json",
        "Cargo.toml",
        "go.mod",
    ),
    *("pom.xml", "build.gradle", "build.gradle.kts", "Gemfile", "composer.json", "mix.exs", "CMakeLists.txt"),
)
AUTOMATION = ("tox.ini", "noxfile.py", "justfile", GITHUB, GITLAB)
_NODE = (
    ("bun.lock*", "bun", "bun install --frozen-lockfile"),
    ("pnpm-lock.yaml", "pnpm", "pnpm install --frozen-lockfile"),
    ("yarn.lock", "yarn", "yarn install"),
    ("package-lock.json", "npm", "npm ci"),
)
_TYPE_CHECKS = ("typecheck", "type-check", "check-types", "check:types", "types")
# Java does not look for its home in HOME. These are the usual places in it, so a plain `mvn` finds the downloads too.
_MAVEN_OPTIONS = "-B -Dmaven.repo.local=$HOME/.m2/repository"
_GRADLE_OPTIONS = "--no-daemon -g $HOME/.gradle"
# Maven downloads its test runner only once it runs a test. Broken code must not fail the setup, but a failed download
# must, or it would be cached.
_MAVEN_FETCH = "-q -Dmaven.test.failure.ignore -Dmaven.compiler.failOnError=false test"
# No task of Gradle's own downloads what tests need only at run time, such as JUnit's engine, without running them.
_GRADLE_FETCH = (
    "echo 'allprojects { task fetchJars { def jars = files { configurations.findByName(/testRuntimeClasspath/) ?: [] };"
    " doLast { jars.files } } }' > $TMPDIR/fetch.gradle"
)
# A test command as a document or a workflow spells it: a whole line or code span, with no quotes or shell operators.
_STATED = re.compile(
    r"(?:^[ \t]*(?:- )?(?:run: |commands = |\$ )?|`)"
    r"((?:python3? -m unittest|(?:python3? manage\.py|just|mix|dotnet|swift|deno|bun|rake) test|node --test"
    r"|bundle exec (?:rspec|rake test)|(?:(?:ba)?sh |python3? |\./)(?P<script>[\w./-]*(?:test|check)[\w./-]*))"
    r"(?: [\w./=:-]+)*)(?:[ \t\r]*$|`)",
    re.MULTILINE | re.ASCII,
)


@dataclass(frozen=True)
class Toolchain:
    setup: str = ""
    linters: list[str] = field(default_factory=list)
    tests: list[str] = field(default_factory=list)


def node_manager(folder: Folder) -> tuple[str, str]:
    """The package manager, and its command that installs."""
    if locked := next(((name, setup) for lock, name, setup in _NODE if folder.matching(lock)), None):
        return locked
    name = str(folder.json("package.json").get("packageManager")).partition("@")[0]
    if name not in ("bun", "pnpm", "yarn"):
        name = "pnpm" if "pnpm-workspace.yaml" in folder else "bun" if "bunfig.toml" in folder else "npm"
    return name, "npm install --no-package-lock" if name == "npm" else f"{name} install"


def node(folder: Folder, workspace: Folder | None) -> Toolchain:
    """A member of a workspace is installed with it."""
    if "package.json" not in folder:
        return Toolchain()
    (manager, setup), scripts = node_manager(workspace or folder), node_scripts(folder)
    types = [name for name in _TYPE_CHECKS if name in scripts][:1]
    names = [name for name in ("lint", *types) if name in scripts] or [name for name in ("check",) if name in scripts]
    tests = [
        part
        for name in ("test", "test:unit")
        if name in scripts
        for part in runnable_parts(f"{manager} run {name}", folder)
    ]
    if not tests and not types and re.search(r"tsc\b", scripts.get("build", "")):
        names.append("build")  # it is the only thing that checks the types
    linters = [command for name in names if can_run(command := f"{manager} run {name}", folder)]
    return Toolchain("" if workspace else setup, linters, tests[:1])


def others(folder: Folder) -> list[Toolchain]:
    found = []
    if "Cargo.toml" in folder:
        found.append(Toolchain("cargo fetch", tests=["cargo test --offline"]))
    if "go.mod" in folder:
        found.append(Toolchain("go mod download", ["go vet ./..."], ["go test ./..."]))
    if "pom.xml" in folder:
        maven = f"{'./mvnw' if 'mvnw' in folder else 'mvn'} {_MAVEN_OPTIONS}"
        found.append(Toolchain(f"{maven} {_MAVEN_FETCH}", tests=[f"{maven} --offline test"]))
    elif folder.matching("build.gradle", "build.gradle.kts"):
        gradle = f"{'./gradlew' if 'gradlew' in folder else 'gradle'} {_GRADLE_OPTIONS}"
        setup = f"{_GRADLE_FETCH} && {gradle} -I $TMPDIR/fetch.gradle testClasses fetchJars"
        found.append(Toolchain(setup, tests=[f"{gradle} --offline test"]))
    if "Gemfile" in folder and (folder.matching("*.gemspec", "config.ru", ".rspec", "Rakefile")):
        tests = ["bundle exec rspec"] if ".rspec" in folder else ["bin/rails test"] if "bin/rails" in folder else []
        found.append(Toolchain("bundle config set --local path vendor/bundle && bundle install", tests=tests))
    if "composer.json" in folder and folder.matching("phpunit.xml*"):
        found.append(Toolchain("composer install", tests=["vendor/bin/phpunit"]))
    return found


def cmake(folder: Folder) -> Toolchain:
    """The build folder is outside the checkout, since the project may not ignore it."""
    check = "cmake --build $TMPDIR/build"
    if re.search(r"enable_testing|include\s*\(\s*CTest", folder.read("CMakeLists.txt"), re.IGNORECASE):
        check += " && ctest --test-dir $TMPDIR/build --output-on-failure"
    return Toolchain("cmake -B $TMPDIR/build", tests=[check])


def make(folder: Folder, wanted: Collection[str]) -> list[str]:
    text = "".join(map(folder.read, folder.matching(*MAKEFILES)[:1]))
    targets = " ".join(re.findall(r"^(\w[\w -]*):(?!:?=)", text, re.MULTILINE)).split()
    return [f"make {name}" for name in wanted if name in targets and can_run(f"make {name}", folder)]


def stated(folder: Folder) -> list[str]:
    """The first test command that the project's instructions or its automation give."""
    for found in _STATED.finditer(folder.text(*INSTRUCTIONS, *AUTOMATION)):
        if (not found["script"] or found["script"] in folder) and can_run(found[1], folder):
            return [re.sub(r"^python ", "python3 ", found[1])]
    return []

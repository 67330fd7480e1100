"""Reads the jobs of GitHub's and GitLab's workflows as plain commands, each with its folder and variables."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache, cached_property
from itertools import islice, product
from typing import Any

from tierwork.routing.project.project_commands import services
from tierwork.routing.project.project_commands.folder import Folder, items, table, texts, variables
from tierwork.routing.project.project_commands.services import MAX_VALUE_CHARS, Container

GITHUB, GITLAB = ".github/workflows/*.y*ml", ".gitlab-ci.yml"
MAX_WORKFLOWS, MAX_JOBS, MAX_LINES, MAX_INCLUDES = 40, 50, 200, 150
_OTHER_SYSTEM = re.compile(r"(?i)windows|macos")
_AS_POSTGRES = re.compile(r"^sudo -i?u postgres (?:-\w )*(?=psql |create(?:db|user) )")
_COMMAND = re.compile(r"""(?:"[^"]*"|'[^']*'|\$\{\{[^{}]*\}\}|&(?!&)|[^&;])+""")


@dataclass(frozen=True)
class Line:
    text: str
    folder: Folder
    env: Mapping[str, str]


@dataclass(frozen=True)
class Job:
    file: str
    on_changes: bool  # whether it runs for proposed changes, and not only for a release or on a schedule
    containers: list[Container] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)

    def add_script(self, script: str, folder: Folder, env: dict[str, str]) -> None:
        for text in islice(_commands(script), max(0, MAX_LINES - len(self.lines))):
            if found := re.fullmatch(r"""cd ["']?([^"']+)["']?""", text):
                folder /= found[1]
            elif found := re.fullmatch(r"""export (\w+)=["']?([^"'`]*)["']?""", text):
                env = env | {found[1]: services.expand(found[2], env)}
            else:
                self.containers.extend(services.started_by(text, folder, env))
                self.lines.append(Line(_AS_POSTGRES.sub("", text), folder, env))


class _Includes:
    """Reads the files that workflows refer to. Those may refer to each other without end, so it counts."""

    def __init__(self, root: Folder) -> None:
        self.root, self._parse, self._left = root, cache(root.yaml), MAX_INCLUDES

    def load(self, name: str) -> dict[str, Any]:
        self._left -= 1
        return self._parse(self.root.path_of(name)) if self._left >= 0 else {}

    def matching(self, glob: str) -> list[str]:
        return [name for name in self._yaml_files if fnmatchcase(name, glob)] if "*" in glob else [glob]

    @cached_property
    def _yaml_files(self) -> list[str]:
        return list(map(self.root.path_of, self.root.matching(*(f"{path}/*.y*ml" for path in self.root.folders()))))


def read_jobs(root: Folder) -> list[Job]:
    jobs, includes, everything = list[Job](), _Includes(root), root.text(GITHUB)
    # Parsing is slow, and most workflows of a large project only tend its issues.
    may_test = re.compile(r"""(?<!la)test|spec|tox|check\b|uses"?: *["']?\./""")
    for name in [name for name in root.matching(GITHUB) if may_test.search(root.read(name))][:MAX_WORKFLOWS]:
        workflow = root.yaml(name)
        events = {*table(workflow, "on"), *texts(workflow.get("on"))}
        if f"./{name}" not in everything or events - {"workflow_call", "workflow_dispatch"}:  # or else by its callers
            jobs += _github(includes, name, workflow, bool(events & {"pull_request", "workflow_call"}), None)
    return [*jobs, *_gitlab(root)]


def _commands(script: str) -> Iterator[str]:
    """Leaves out what is inside a condition, a loop or a here-document."""
    depth, ending = 0, None
    for line in re.sub(r"\\\n\s*", "", script).splitlines():
        if ending or len(line) > MAX_VALUE_CHARS:
            ending = None if line.strip() == ending else ending
        elif found := re.search(r"""<<-? ?["']?(\w+)""", line):
            ending = found[1]
        else:
            for text in map(str.strip, _COMMAND.findall(re.sub(r"""(?:^|\s)#[^"']*$|^\s*#.*""", "", line))):
                depth += bool(re.match(r"(?:if|for|while|until|case)\b", text))
                if text and not depth:
                    yield re.sub(r"(?:`|\$\()which ([\w-]+)[`)]|(?: 2>&1)? \| tee \S+$", r"\1", text)
                depth = max(0, depth - bool(re.match(r"(?:fi|done|esac)\b", text)))


def _github(
    includes: _Includes, file: str, workflow: dict[str, Any], on_changes: bool, passed: dict[str, str] | None
) -> Iterator[Job]:
    """`passed` has the inputs from the job that calls this workflow, if one does."""
    for given in map(table, islice(table(workflow, "jobs").values(), MAX_JOBS)):
        context = _Context({"runner.os": "Linux", "github.sha": "HEAD"})
        context.add_inputs(table(workflow, "on", "workflow_call", "inputs"), passed)
        context.add("matrix", _first_on_linux(table(given, "strategy", "matrix")))
        if _OTHER_SYSTEM.search(context.fill(given.get("runs-on"))) or context.skips(given):
            continue
        if (called := context.fill(given.get("uses"))).startswith("./"):
            inputs = context.filled(table(given, "with"))
            yield from _github(includes, called[2:], includes.load(called), on_changes, inputs)
            continue
        job = Job(file, on_changes)
        env = context.add("env", table(workflow, "env")) | context.add("env", table(given, "env"))
        for name, one in table(given, "services").items():
            ports = [context.fill(port) for port in texts(table(one).get("ports"))]
            for numbers in filter(None, (re.findall(r"\d+", port) for port in ports)):
                context.add(f"job.services.{name}.ports", {numbers[-1]: numbers[-2:][0]})
            image = context.fill(table(one).get("image", one))
            job.containers.append(Container(name, image, context.filled(table(one, "env")), ports))
        env |= context.filled(table(given, "env"))  # now with the services' ports
        defaults = table(workflow, "defaults", "run") | table(given, "defaults", "run")
        steps = [defaults | table(step) for step in items(given.get("steps"))]
        _add_steps(job, includes, steps, context, env, "")
        yield job


def _add_steps(
    job: Job, includes: _Includes, steps: list[dict[str, Any]], context: "_Context", env: dict[str, str], top: str
) -> None:
    """`top` is where the repository has been checked out."""
    for step in (one for one in steps[:MAX_LINES] if not context.skips(one)):
        action, inputs = context.fill(step.get("uses")), context.filled(table(step, "with"))
        own = env | context.filled(table(step, "env"))
        if action.startswith("actions/checkout") and "repository" not in inputs:
            top = inputs.get("path", "")
        if action.startswith("./"):
            path = includes.root.path_of(action[2:].removeprefix(top).lstrip("/"))
            composite = includes.load(next(iter(includes.root.matching(f"{path}/action.y*ml")), ""))
            inner = _Context(context.values | {"github.action_path": path})
            inner.add_inputs(table(composite, "inputs"), inputs)
            _add_steps(job, includes, list(map(table, items(table(composite, "runs").get("steps")))), inner, own, top)
            continue
        job.containers.extend(services.from_action(action, inputs))
        folder = context.fill(step.get("working-directory")).removeprefix(top).removeprefix("${{ github.workspace }}")
        job.add_script(context.fill(step.get("run")), includes.root / folder.lstrip("/"), own)


@dataclass(frozen=True)
class _Context:
    """The values that GitHub's expressions name."""

    values: dict[str, str]

    def add(self, prefix: str, given: Mapping[str, Any]) -> dict[str, str]:
        filled = self.filled(given)
        self.values.update({f"{prefix}.{name}": value for name, value in filled.items()})
        for name in given:
            self.values.update({f"{prefix}.{name}.{key}": one for key, one in variables(table(given, name)).items()})
        return filled

    def add_inputs(self, declared: Mapping[str, Any], passed: Mapping[str, str] | None) -> None:
        """With no caller, one that has no default is unknown."""
        defaults = {name: table(one).get("default", None if passed is None else "") for name, one in declared.items()}
        self.add("inputs", defaults | dict(passed or {}))

    def filled(self, given: Mapping[str, Any]) -> dict[str, str]:
        return {name: self.fill(value) for name, value in given.items() if isinstance(value, str)}

    def fill(self, text: Any) -> str:
        """An expression whose value is unknown stays."""
        return re.sub(r"\$\{\{([^{}]*)\}\}", self._value, " ".join(texts(text)))

    def _value(self, found: re.Match[str]) -> str:
        for term in (re.sub(r"\['?([\w-]+)'?\]", r".\1", one.strip()) for one in found[1].split("||")):
            if literal := re.fullmatch(r"'([^']*)'", term):
                return literal[1]
            if value := self.values.get(term):
                return value if len(value) < MAX_VALUE_CHARS else found[0]
            if term not in self.values and not re.fullmatch(r"matrix\.[\w.-]+", term):
                return found[0]
        return ""

    def skips(self, given: Mapping[str, Any]) -> bool:
        """Whether a job or a step may fail, or does not run. It knows a lone value, and comparisons joined by `&&`."""
        text = " ".join(texts(given.get("if")))[:MAX_VALUE_CHARS]
        if given.get("continue-on-error") == "true" or self.values.get(text.strip("${} ")) in ("", "false"):
            return True
        compared = [] if "||" in text else re.findall(r"([\w.-]+) ([=!])= '([^']*)'", text)
        return any(
            (self.values.get(name) == value) != (how == "=") for name, how, value in compared if name in self.values
        )


def _first_on_linux(matrix: dict[str, Any]) -> dict[str, Any]:
    axes = {name: items(values) for name, values in matrix.items() if name not in ("include", "exclude") and values}
    rows = [dict(zip(axes, values, strict=True)) for values in islice(product(*axes.values()), 256)]
    excluded, included = ([table(one) for one in items(matrix.get(key))[:256]] for key in ("exclude", "include"))
    rows = [row for row in rows if row and not any(row | one == row for one in excluded)]
    row = next((one for one in (*rows, *included) if not _OTHER_SYSTEM.search(str(one))), {})
    for one in included if rows else ():
        if all(row.get(name) == one[name] for name in axes if name in one):
            row |= one
    return row


def _with_included(includes: _Includes, file: str) -> dict[str, Any]:
    pipeline, merged = includes.load(file), dict[str, Any]()
    globs = [glob for one in items(pipeline.get("include")) for glob in texts(table(one).get("local", one))]
    names = (name for glob in globs[:MAX_INCLUDES] for name in includes.matching(glob.lstrip("/")) if name != file)
    for name in islice(names, MAX_INCLUDES):
        merged = _merged(merged, _with_included(includes, name))
    return _merged(merged, pipeline)


def _merged(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    both = [key for key in above if isinstance(above[key], dict) and isinstance(below.get(key), dict)]
    return below | above | {key: _merged(below[key], above[key]) for key in both}


def _gitlab(root: Folder) -> Iterator[Job]:
    pipeline = _with_included(_Includes(root), GITLAB)
    defaults = {key: pipeline.get(key) for key in ("services", "before_script")} | table(pipeline, "default")
    for name in [name for name in pipeline if not name.startswith(".")][:MAX_JOBS]:
        layers = [table(pipeline, name)]
        for layer in islice(layers, 20):  # the list grows by what each layer extends
            layers += [table(pipeline, base) for base in texts(layer.get("extends"))[::-1]]
        given, env = dict(defaults), variables(pipeline.get("variables"))
        for layer in layers[:20][::-1]:
            given, env = given | layer, env | variables(layer.get("variables"))
        if "script" not in given or given.get("when") == "manual" or given.get("allow_failure") == "true":
            continue
        for row in items(table(given, "parallel").get("matrix"))[:1]:
            env |= {key: "".join(texts(values)[:1]) for key, values in table(row).items()}
        env = {key: services.expand(value, env) for key, value in env.items()}
        job = Job(GITLAB, "environment" not in given)
        for one in items(given.get("services")):
            image = services.expand("".join(texts(table(one).get("name", one))), env)
            host = "".join(texts(table(one).get("alias"))) or image.partition(":")[0].replace("/", "-")
            job.containers.append(Container(host, image, env | variables(table(one).get("variables"))))
        job.add_script("\n".join(texts([given.get("before_script"), given["script"]])), root, env)
        yield job

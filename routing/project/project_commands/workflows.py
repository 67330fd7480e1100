"""Reads the jobs of GitHub's and GitLab's workflows, with the files that they include."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache, cached_property
from itertools import islice
from typing import Any

from tierwork.routing.project.project_commands import services
from tierwork.routing.project.project_commands.expressions import OTHER_SYSTEM, Context, best_row
from tierwork.routing.project.project_commands.folder import Folder, items, table, texts, variables
from tierwork.routing.project.project_commands.jobs import MAX_LINES, Job
from tierwork.routing.project.project_commands.services import Container

GITHUB, GITLAB = ".github/workflows/*.y*ml", ".gitlab-ci.yml"
MAX_WORKFLOWS, MAX_JOBS, MAX_INCLUDES = 40, 50, 150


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
    may_test = re.compile(r"""(?<!la)test|spec|jest|mocha|[tn]ox|cover|services|check\b|uses"?: *["']?\./""")
    for name in [name for name in root.matching(GITHUB) if may_test.search(root.read(name))][:MAX_WORKFLOWS]:
        workflow = root.yaml(name)
        events = {*table(workflow, "on"), *texts(workflow.get("on"))}
        if f"./{name}" not in everything or events - {"workflow_call", "workflow_dispatch"}:  # or else by its callers
            jobs += _github(includes, name, workflow, bool(events & {"pull_request", "workflow_call"}), None)
    return [*jobs, *_gitlab(root)]


def _github(
    includes: _Includes, file: str, workflow: dict[str, Any], on_changes: bool, passed: dict[str, str] | None
) -> Iterator[Job]:
    """`passed` has the inputs from the job that calls this workflow, if one does."""
    for given in map(table, islice(table(workflow, "jobs").values(), MAX_JOBS)):
        context = Context({"runner.os": "Linux", "github.sha": "HEAD"})
        context.add_inputs(table(workflow, "on", "workflow_call", "inputs"), passed)
        context.add("matrix", best_row(table(given, "strategy", "matrix")))
        if OTHER_SYSTEM.search(context.fill(given.get("runs-on"))) or context.skips(given):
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
    job: Job, includes: _Includes, steps: list[dict[str, Any]], context: Context, env: dict[str, str], top: str
) -> None:
    """`top` is where the repository has been checked out."""
    for step in (one for one in steps[:MAX_LINES] if not context.skips(one)):
        action, inputs = context.fill(step.get("uses")), context.filled(table(step, "with"))
        own = env | job.exported | context.filled(table(step, "env"))
        if action.startswith("actions/checkout") and "repository" not in inputs:
            top = inputs.get("path", "")
        if action.startswith("./"):
            path = includes.root.path_of(action[2:].removeprefix(top).lstrip("/"))
            composite = includes.load(next(iter(includes.root.matching(f"{path}/action.y*ml")), ""))
            inner = Context(context.values | {"github.action_path": path})
            inner.add_inputs(table(composite, "inputs"), inputs)
            _add_steps(job, includes, list(map(table, items(table(composite, "runs").get("steps")))), inner, own, top)
            continue
        job.containers.extend(services.from_action(action, inputs))
        folder = context.fill(step.get("working-directory")).removeprefix(top).removeprefix("${{ github.workspace }}")
        job.add_script(context.fill(step.get("run")), includes.root / folder.lstrip("/"), own)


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

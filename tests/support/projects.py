"""Small projects as dictionaries of files, and what the rules propose for them."""

import json

from tierwork.routing.project.project_commands import propose

CI = ".github/workflows/ci.yml"
UV = {"pyproject.toml": "[project]\nname = 'shop'\ndependencies = ['pytest']", "uv.lock": ""}


def found(files):
    return propose(files, files.get)


def workflow(*steps, on="pull_request", **job):
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    return json.dumps({"on": on, "jobs": {"one": {"runs-on": "ubuntu-latest", "steps": steps, **job}}})


def manifest(name="shop", needs=(), main="index.js", **scripts):
    return json.dumps({"name": name, "main": main, "scripts": scripts, "dependencies": dict.fromkeys(needs, "*")})

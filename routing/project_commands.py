"""Proposes a project's setup and checks from the files at its top."""

import json
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

Read = Callable[[str], str]

# The file that gives a package manager away, how it installs, and how it runs a program or script.
_PYTHON = (
    ("uv.lock", "uv sync", "uv run "),
    ("poetry.lock", "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install", ".venv/bin/"),
)
_NODE = (
    ("pnpm-lock.yaml", "pnpm install --frozen-lockfile", "pnpm run "),
    ("yarn.lock", "yarn install", "yarn run "),
    ("package-lock.json", "npm ci", "npm run "),
    ("package.json", "npm install --no-package-lock", "npm run "),
)
_REQUIREMENTS = ("requirements.txt", "requirements-dev.txt", "requirements-test.txt")
_PYTHON_CHECKS = {"ruff": "ruff check .", "pytest": "pytest -q"}


@dataclass(frozen=True)
class Proposal:
    setup: list[str] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)


def propose(files: Collection[str], read: Read) -> Proposal:
    """Only fixed commands are proposed, never text from the files. A Makefile's targets serve if nothing else does."""
    found = [_python(files, read), _node(files, read)]
    if "Cargo.toml" in files:
        found.append(Proposal(["cargo fetch"], ["cargo test --offline"]))
    if "go.mod" in files:
        found.append(Proposal(["go mod download"], ["go vet ./...", "go test ./..."]))
    checks = [check for one in found for check in one.checks]
    if not checks and "Makefile" in files:
        targets = re.findall(r"^(\w+) *:(?!=)", read("Makefile"), re.MULTILINE)
        checks = [f"make {name}" for name in ("lint", "check", "test") if name in targets]
    return Proposal([step for one in found for step in one.setup], checks)


def _python(files: Collection[str], read: Read) -> Proposal:
    manifests = [name for name in (*_REQUIREMENTS, "pyproject.toml", "setup.py") if name in files]
    if not manifests:
        return Proposal()
    words = set(re.findall(r"\w+", " ".join(map(read, manifests))))
    tools = [tool for tool in _PYTHON_CHECKS if tool in words or f"{tool}.ini" in files]
    sources = dict.fromkeys(f"-r {name}" if name in _REQUIREMENTS else "-e ." for name in manifests)
    if "-r requirements.txt" in sources:  # its pyproject.toml may only hold the settings of tools
        sources.pop("-e .", None)
    pip = f"python3 -m venv .venv && .venv/bin/pip install {' '.join([*sources, *tools])}", ".venv/bin/"
    setup, run = next(((setup, run) for lock, setup, run in _PYTHON if lock in files), pip)
    return Proposal([setup], [run + _PYTHON_CHECKS[tool] for tool in tools])


def _node(files: Collection[str], read: Read) -> Proposal:
    if "package.json" not in files:
        return Proposal()
    setup, run = next((setup, run) for lock, setup, run in _NODE if lock in files)
    try:
        scripts = dict(json.loads(read("package.json"))["scripts"])
    except (ValueError, LookupError, TypeError):
        scripts = {}
    real = [name for name, script in scripts.items() if "no test specified" not in str(script)]  # npm's placeholder
    return Proposal([setup], [run + name for name in ("lint", "typecheck", "test") if name in real])

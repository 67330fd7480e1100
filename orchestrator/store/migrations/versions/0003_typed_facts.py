"""States a job's request, commands and evidence and its subtasks' kinds, and adds the console's sessions.

It imports nothing of Tierwork's, since it must do the same in every later release.
"""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op
from pathspec import GitIgnoreSpec

revision = "0003"
down_revision = "0002"

Json = dict[str, Any]
Row = sa.Row[Any]

_NOTES = {"round": "starts_round", "excused": "truncated_by_budget", "dropped": "hidden_from_model"}
_NOTES |= {"slip": "format_error", "said": "error_text", "edit": "edit_hash", "mark": "fingerprint"}
_ENDED = ("done", "failed", "skipped", "cancelled")
_TEST_FILES = """
    test/ tests/ __tests__/ spec/ testdata/ __snapshots__/ test_* *_test.* *.test.* *.spec.* *_spec.rb *Test.java
    *Tests.cs tests.py test.py test.sh test.js *Tests.java *Test.kt *Test.php *Tests.swift *.bats run_tests.*
    run-tests.* runtests.* check*.sh check.py verify*.sh conftest.py pytest.ini .pytest.ini pytest.toml tox.ini
    noxfile.py setup.cfg pyproject.toml .coveragerc sitecustomize.py usercustomize.py *.pth /pytest.py /unittest.py
    /pytest/ /unittest/ package.json .npmrc jest.config.* jest.setup.* vitest.config.* vitest.setup.* .mocharc*
    karma.conf.* playwright.config.* cypress.config.* phpunit.xml* .rspec **/.cargo/config* mypy.ini ruff.toml
    .ruff.toml .flake8 .eslintignore .eslintrc* eslint.config.*
"""
_SCRIPT = re.compile(
    r"(?:^|[;&|(\n]|\b(?:sh|bash|zsh|source|python[\d.]*|node|tsx|ruby|perl|php|run)\s)"
    r"""[^\S\n]*(?:(?:\w+=\S*|-\w+|\.)\s+)*(?=["']?(?:\./)?([\w./-]+))"""
)
_RECIPES = {"make": ("Makefile", "makefile", "GNUmakefile"), "just": ("justfile",), "rake": ("Rakefile",)}
# Schema 0001 did not record a subtask's paths. This stands for them, so that any later change outdates its verdicts.
_ANY_PATH = "."


def upgrade() -> None:
    op.create_table(
        "consolesession",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("expires_at", sa.Float(), nullable=False),
    )
    op.alter_column("job", "order", new_column_name="request")
    op.alter_column("job", "charter", new_column_name="plan_settings")
    op.alter_column("attempt", "ending", new_column_name="result")
    op.add_column("job", sa.Column("commands", sa.Text(), nullable=False, server_default="{}"))
    op.add_column("job", sa.Column("evidence", sa.Text(), nullable=False, server_default="{}"))
    op.add_column("subtask", sa.Column("kind", sa.String(), nullable=False, server_default="agent"))
    op.add_column("subtask", sa.Column("verdicts", sa.Text(), nullable=False, server_default="[]"))
    op.execute("DELETE FROM checkrun")  # only a cache, and one without its tests would pass for a suite that has none
    op.create_table(
        "image",
        sa.Column("job_id", sa.String(), primary_key=True),
        sa.Column("name", sa.String(), primary_key=True),
        sa.Column("data", sa.LargeBinary(), nullable=False),
    )
    op.add_column("checkrun", sa.Column("tests", sa.Text()))
    op.add_column("checkrun", sa.Column("repeats", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("workingcommands", sa.Column("environment", sa.Text(), nullable=False, server_default="{}"))
    op.add_column("workingcommands", sa.Column("broken", sa.Boolean(), nullable=False, server_default=sa.false()))
    connection, tables = op.get_bind(), sa.MetaData()
    tables.reflect(connection, only=("job", "subtask", "event", "message"))
    for id in connection.scalars(sa.select(tables.tables["job"].c.id)).all():
        _Job(connection, tables, id).rewrite()
    op.drop_column("job", "found")
    op.drop_column("job", "failed_before")


class _Job:
    def __init__(self, connection: sa.Connection, tables: sa.MetaData, id: str) -> None:
        self.connection, self.tables, self.id = connection, tables.tables, id
        job, subtask, event = (self.tables[name] for name in ("job", "subtask", "event"))
        self.row = connection.execute(job.select().where(job.c.id == id)).one()
        self.request, self.plan = json.loads(self.row.request), json.loads(self.row.plan_settings)
        self.merge = json.loads(self.row.source).get("merge") if self.request.get("update") else None
        self.subtasks = connection.execute(subtask.select().where(subtask.c.job_id == id)).all()
        kinds = ("check", "check_without_change", "flaky", "verdict")
        events = event.select().where(event.c.job_id == id, event.c.kind.in_(kinds)).order_by(event.c.id)
        self.events: dict[str, list[tuple[Row, Json]]] = defaultdict(list)
        for row in connection.execute(events):
            self.events[row.kind].append((row, json.loads(row.data)))
        self.baseline = {run["command"]: run for row, run in self.events["check"] if row.subtask_id == "@preflight"}
        self.failed_before = {*json.loads(self.row.failed_before)}
        self.failed_before |= {command for command, run in self.baseline.items() if run["exit_code"]}

    def rewrite(self) -> None:
        route, verdicts = json.loads(self.row.route), self._verdicts()
        documents = {
            "request": self._request(),
            "commands": self._commands(),
            "evidence": self._evidence(verdicts),
            "plan_settings": {key: value for key, value in self.plan.items() if key not in ("setup", "checks")},
            "route": {"profiled": route.get("confidence") is not None, **route},
        }
        self._update("job", ["id"], [{"id": self.id} | {key: json.dumps(one) for key, one in documents.items()}])
        fetching = self._rewrite_notes()
        self._update("subtask", ["job_id", "id"], [self._subtask(row, verdicts, fetching) for row in self.subtasks])

    def _update(self, name: str, key: Sequence[str], rows: Sequence[Json]) -> None:
        table = self.tables[name]
        statement = table.update().where(*(table.c[column] == sa.bindparam(f"_{column}") for column in key))
        if rows:
            values = [{f"_{column}" if column in key else column: one for column, one in row.items()} for row in rows]
            self.connection.execute(statement, values)

    def _request(self) -> Json:
        old = self.request
        target, update = dict(old.get("pull_request") or {}), old.get("update")
        start: Json = {"kind": "follow-up", "job": old["follows"]} if old.get("follows") else {"kind": "snapshot"}
        trusted = not target.pop("adopted", False)
        if update:
            start = {
                "kind": "update",
                "job": update.get("of"),
                "local_tip": update.get("local_tip"),
                "trusted": trusted,
            }
        work: Json = {"kind": "merge" if update else "plan"}
        if old.get("task"):
            work = {"kind": "task", "text": old["task"], "plan_edited": old.get("own_plan", False)}
        destination = {key: old[key] for key in ("branch", "output_dir", "squash") if key in old}
        same = ("additions", "requirements", "issue", "by", "yes", "unattended", "tier", "stays_on_tier", "mode")
        kept = {key: old[key] for key in (*same, "category") if key in old}
        return {"start": start, "work": work, "destination": destination | {"pull_request": target or None}, **kept}

    def _commands(self) -> Json:
        request, settings, found = self.request, json.loads(self.row.settings), json.loads(self.row.found)
        given = [*request.get("checks", []), *settings.get("checks", [])]
        otherwise = "user_plan" if request.get("own_plan") else "planner"
        origins = dict.fromkeys(found.get("planned", []), "planner" if request.get("task") else "earlier_job")
        origins |= dict.fromkeys(found.get("inherited", []), "earlier_job")
        origins |= dict.fromkeys(found.get("checks", []), "project") | dict.fromkeys(given, "option")
        unplanned = self.row.stage in ("requirements", "plan") and request.get("task")
        listed = dict.fromkeys([*self.plan.get("checks", []), *(found.get("inherited", []) if unplanned else [])])
        setup, setup_origin = self.plan.get("setup"), None
        if setup and setup in (request.get("setup"), settings.get("setup")):
            setup_origin = "option"
        elif setup != found.get("setup"):
            setup_origin = otherwise
        elif setup:
            setup_origin = "project" if found.get("corrected") or setup == found.get("proposed_setup") else "planner"
        put_back = [one for one in listed if origins.get(one, otherwise) == "user_plan"]
        dropped = [what for what in found.get("dropped", []) if what not in (*given, *put_back)]
        # Schema 0001 excused no check, but a task that may yet be planned will get those that are found in the project.
        may_be_planned = request.get("task") and self.row.stage in ("requirements", "plan", "approval")
        return {
            "setup": setup,
            "setup_origin": setup_origin,
            "checks": [
                {"command": one, "origin": origins.get(one, otherwise), "failed_before": one in self.failed_before}
                for one in listed
            ],
            "dropped": [{"what": what, "why": "did not work here"} for what in dropped],
            "excuses_failures": bool(request.get("needs_proof") or request.get("update") or may_be_planned),
            **{key: found[key] for key in ("corrected", "proposed_setup", "proposed_checks") if key in found},
        }

    def _verdicts(self) -> list[Json]:
        attempts, verdicts = {row.id: row.attempt for row in self.subtasks}, []
        for row, data in self.events["verdict"]:
            tier = re.search(r" on (low|medium|high) (passed|failed) ", row.text)
            attempt = row.attempt if row.subtask_id == data["of"] else attempts.get(data["of"])
            verdicts.append({**data, "tier": tier[1] if tier else "high", "attempt": attempt or 0})
        return verdicts

    def _evidence(self, verdicts: Sequence[Json]) -> Json:
        job = self.row
        on_head = [(row, run) for row, run in self.events["check"] if run["commit"] == job.head]
        trees_before = {run["tree"] for run in self.baseline.values()}
        is_as_found = job.head == job.start or any(run["tree"] in trees_before for _, run in on_head)
        if self.request.get("needs_proof"):
            attempts = {(row.subtask_id, row.attempt) for row, _ in on_head}
            runs = (
                run for row, run in self.events["check_without_change"] if (row.subtask_id, row.attempt) in attempts
            )
            without = {run["command"]: bool(run["exit_code"]) for run in runs}
        else:
            without = {} if self._may_have_changed_tests() else dict.fromkeys(self.failed_before, True)
        return {
            "changed": bool(self.merge and self.merge.get("resolved")) or not is_as_found,
            "checks": {
                run["command"]: {"exit_code": run["exit_code"], "fails_without_change": without.get(run["command"])}
                for _, run in on_head
            },
            "flaky": list(dict.fromkeys(data["command"] for _, data in self.events["flaky"])),
            "final_review": next((verdict for verdict in reversed(verdicts) if verdict.get("final")), None),
        }

    def _may_have_changed_tests(self) -> bool:
        paths = [path for row in self.subtasks for path in _changed_paths(row)]
        run = [name for one in (*self.failed_before, self.plan.get("setup") or "") for name in _SCRIPT.findall(one)]
        scripts = tuple(f"/{script}" for name in run for script in _RECIPES.get(name, (name, f"{name}.py")))
        tests = GitIgnoreSpec.from_lines(_TEST_FILES.split())
        return any(path == _ANY_PATH or tests.match_file(path) or f"/{path}".endswith(scripts) for path in paths)

    def _subtask(self, row: Row, verdicts: Sequence[Json], fetching: set[tuple[str, str]]) -> Json:
        kind = "command" if json.loads(row.spec).get("run") else "agent"
        if row.id.startswith("@"):
            kind = "step"
        elif row.parent == "@final":
            kind = "addition" if row.id.startswith("addition-") else "repair"
        elif row.parent:
            kind = "part"
        elif row.id == "resolve-conflicts" and self.merge and self.merge.get("conflicts"):
            kind = "resolver"
        # The API's own `web_fetch` bills a PDF whole, and only a new conversation can have other tools.
        restarts = row.state not in _ENDED and (row.id, f"agent {row.conversation}") in fetching
        return {
            "job_id": self.id,
            "id": row.id,
            "kind": kind,
            "parent": row.parent if kind == "part" else None,
            "verdicts": json.dumps([verdict for verdict in verdicts if verdict["of"] == row.id]),
            "changed_paths": json.dumps(_changed_paths(row)),
            "conversation": row.conversation + restarts,
            "handoff": row.handoff or ("Another agent began this, and did not finish." if restarts else None),
        }

    def _rewrite_notes(self) -> set[tuple[str, str]]:
        """Returns the conversations, by subtask and name, that have the API's own `web_fetch`."""
        table, key = self.tables["message"], ["job_id", "subtask_id", "conversation", "number"]
        rows, fetching = [], {}
        stored = sa.select(*table.c[*key, "notes"]).where(table.c.job_id == self.id).order_by(table.c.number)
        for *ids, text in self.connection.execute(stored):
            notes = _renamed(old := json.loads(text))
            if "calls" in notes:
                notes["calls"] = list(map(_renamed, notes["calls"]))
            if notes != old:
                rows.append(dict(zip(key, ids, strict=True), notes=json.dumps(notes)))
            if notes.get("opening"):
                kinds = (tool.get("type", "") for tool in notes.get("tools", []))
                fetching[ids[1], ids[2]] = any(kind.startswith("web_fetch_") for kind in kinds)
        self._update("message", key, rows)
        return {conversation for conversation, has_it in fetching.items() if has_it}


def _renamed(fields: Json) -> Json:
    return {_NOTES.get(name, name): value for name, value in fields.items()}


def _changed_paths(subtask: Row) -> list[str]:
    paths: list[str] = json.loads(subtask.changed_paths)
    was_accepted = subtask.state == "done" and subtask.base != subtask.work
    return paths or ([_ANY_PATH] if was_accepted else [])

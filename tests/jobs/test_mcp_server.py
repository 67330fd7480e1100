"""`tierwork mcp`, through the SDK's own client."""

import json
import os
import re
from contextlib import contextmanager
from unittest import mock

import mcp
import pytest
from anyio.from_thread import start_blocking_portal
from support.model import Gate, finish, tool, write
from support.user import subtask

from tierwork.orchestrator import Client, TierworkError
from tierwork.server.mcp_server import PAGE, build

pytestmark = pytest.mark.slow


class Caller:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def text(self, name, fails=False, **arguments):
        result = self.portal.call(self.client.call_tool, name, arguments)
        assert result.is_error == fails, result
        return result.content[0].text

    def __call__(self, name, **arguments):
        return json.loads(self.text(name, **arguments))

    def error(self, name, **arguments):
        return self.text(name, fails=True, **arguments)


@contextmanager
def connected(server):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(mcp.Client(server)) as client:
        yield Caller(portal, client)


@pytest.fixture
def call(fleet):
    with mock.patch.dict(os.environ, fleet.env), connected(build()) as caller:
        yield caller


def test_an_agent_takes_a_job_to_its_branch_over_stdio(fleet, model):
    model.plan(subtask("A"))
    model.script("A", tool("ask", question="Which colour?"), write("door.txt", "green\n" * 5000))
    fleet.git("config", "user.name", "Ada")
    fleet.worker()
    server = mcp.StdioServerParameters(command="tierwork", args=["mcp"], env=fleet.env, cwd=fleet.workspace)

    with connected(server) as call:
        job = call("submit_job", task="Paint it", workspace=str(fleet.workspace), checks=["test -f door.txt"])["job"]
        assert "approve_plan" in call("wait_for_job", job=job)["next"]
        assert "Do A." in call.text("get_plan", job=job)
        call("tell_job", job=job, text="Two coats")
        call("approve_plan", job=job)
        (question,) = call("wait_for_job", job=job)["open_questions"]
        call("answer_question", job=job, question=question["id"], answer="Green")
        done, (listed,) = call("wait_for_job", job=job), call("list_jobs")
        first, rest = call.text("get_diff", job=job), call.text("get_diff", job=job, offset=PAGE)
        log = call.text("get_log", job=job)

    assert (done["state"], done["evidence"]["proven_by"]) == ("succeeded", ["test -f door.txt"])
    assert "door.txt" in fleet.delivered(done)
    assert first.endswith(f"offset={PAGE}.]")
    assert first[:PAGE] + rest == fleet("diff", job)["diff"]
    assert listed["by"] == "Ada via MCP"
    assert re.findall(r"(\w+): .*\(by Ada via MCP\)", log) == ["submitted", "told", "approved", "answer"]


def test_a_question_ends_the_wait_while_other_subtasks_run(fleet, call, model):
    model.script("A", tool("ask", question="Which colour?"))
    model.script("B", gate := Gate(finish()))
    job = fleet.submit(subtask("A"), subtask("B"))
    fleet.worker()
    gate.reached()

    asked = call("wait_for_job", job=job, seconds=600)

    assert (asked["state"], asked["next"]) == ("running", "Call answer_question.")
    call("answer_question", job=job, question="Q-001", answer="Green")
    gate.open()
    assert call("wait_for_job", job=job)["state"] == "succeeded"


def test_r4_and_a_persons_criterion_wait_for_the_user(fleet, call, model):
    model.profile(risk="R4")
    criteria = [{"text": "It looks right", "by_person": True}]
    model.plan(subtask("A"), spec={"summary": "Paint", "criteria": criteria})
    model.script("A", write("door.txt"))
    fleet.worker()

    job = call("submit_job", task="Paint it", workspace=str(fleet.workspace), auto_approve=True)["job"]
    assert f"tierwork approve {job}" in call("wait_for_job", job=job)["next"]
    assert f"tierwork approve {job}" in call.error("approve_plan", job=job)
    assert call("resume_job", job=job)["waiting_for"] == "approval"
    fleet("approve", job)
    (question,) = call("wait_for_job", job=job)["open_questions"]

    assert question["only_a_person"]
    assert "Only a person" in call.error("answer_question", job=job, question=question["id"], answer="yes")
    assert call("cancel_job", job=job)["state"] == "cancelled"
    assert "Only a person" in call.error("submit_job", task="Go on", workspace=str(fleet.workspace), from_job=job)


def test_no_route_leads_past_the_operators_budget(fleet, call):
    task = {"task": "Paint it", "workspace": str(fleet.workspace)}
    assert "operator's budget of $10" in call.error("submit_job", **task, budget_usd=11)
    assert "no argument settings" in call.error("submit_job", **task, settings=["budget_usd=99"])
    job = call("submit_job", **task, budget_usd=1)
    assert job["budget_usd"] == 1
    assert "operator's budget of $10" in call.error("resume_job", job=job["job"], budget_usd=11)
    fleet.write({"tierwork.toml": "[job]\nbudget_usd = 99\n"})

    assert "may not raise budget_usd" in call.error("submit_job", **task)
    assert len(call("list_jobs")) == 1


def test_an_agents_client_refuses_the_options_that_would_pass_over_a_person(fleet, call):
    plan = fleet.plan(subtask("A"))
    for option in ({"unattended": True}, {"category": "research"}, {"settings": ["auto_execute=1"]}, {"plan": plan}):
        with pytest.raises(TierworkError, match=f"Only a person can submit a job with {next(iter(option))}"):
            Client().as_agent("MCP").submit("Paint it", workspace=fleet.workspace, **option)


def test_a_fleet_may_start_after_the_server(user):
    task = {"task": "Paint it", "workspace": str(user.workspace)}
    with mock.patch.dict(os.environ, user.env), connected(build()) as call:
        assert "tierwork up" in call.error("submit_job", **task)
        user.use_fleet()
        os.environ.update(user.env)
        job = call("submit_job", **task)["job"]

        assert "No worker serves" in call("wait_for_job", job=job, seconds=0)["reason"]
        assert "There is no job" in call.error("get_job", job="nope")

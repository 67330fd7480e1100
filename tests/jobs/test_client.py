"""The Python API, as docs/reference.md shows it."""

import itertools
import os
import sqlite3
from pathlib import Path
from unittest import mock

import pytest
from support.model import Gate, finish, tool, write
from support.user import subtask

from tierwork.orchestrator import Client, TierworkError
from tierwork.orchestrator.store import db
from tierwork.orchestrator.store.transactions import Tx

pytestmark = pytest.mark.slow


@pytest.fixture
def client(fleet):
    with mock.patch.dict(os.environ, fleet.env):
        yield Client()


@pytest.fixture
def client_without_fleet(user):
    with mock.patch.dict(os.environ, user.env):
        yield Client()


def test_a_program_takes_a_job_through_approval_and_a_question_to_its_branch(fleet, client, model):
    model.plan(subtask("A"))
    model.script("A", tool("ask", question="Which colour?"), write("door.txt"))
    fleet.worker()

    job = client.submit("Paint the door", workspace=fleet.workspace, checks=["test -f door.txt"], budget_usd=2).job
    assert client.wait(job).waiting_for == "approval"
    client.approve(job)
    (question,) = client.wait(job).questions
    client.answer(job, {question.id: "Green"})
    done = client.wait(job)

    assert (done.state, done.subtasks[0].attempts[0].outcome) == ("succeeded", "accepted")
    assert fleet.git("show", f"{done.branch}:door.txt") == "x\n"
    assert client.status(job[:4]) == done


def test_a_wait_that_runs_out_returns_the_job_as_it_stands(fleet, client, model):
    model.script("A", gate := Gate(finish()))
    fleet.worker()
    job = client.submit(plan=fleet.plan(subtask("A")), workspace=fleet.workspace, yes=True).job
    gate.reached()

    assert client.wait(job, timeout=0).state == "running"
    assert client.cancel(job).state == "cancelled"
    gate.open()


def test_bad_input_raises_an_error_with_a_code(fleet, client):
    with pytest.raises(TierworkError) as raised:
        client.submit(plan=fleet.plan(subtask("A", deps=["B"])), workspace=fleet.workspace)
    assert raised.value.code == "invalid-dependencies"

    with pytest.raises(TypeError, match="budget_usd"):
        client.submit("Paint the door", budget=1)


def test_a_program_reads_a_job_and_takes_its_change(user, client_without_fleet, model):
    client = client_without_fleet
    model.script("A", write("door.txt"))
    job = user.run(subtask("A"), subtask("B")).id

    assert [(one.job, one.state, one.goal) for one in client.jobs()] == [(job, "succeeded", "Tidy the shop")]
    status, events = client.status(job), client.events(job)
    states = (status.state, status.subtasks[0].state, status.subtasks[0].attempts[0].outcome, events[0].event)
    assert set(map(type, states)) == {str}
    assert client.events(job, after=events[-2].id) == events[-1:]
    assert {event.subtask for event in client.events(job, "A")} == {"A"}
    assert "Do A." in str(client.transcript(job, "A")[0].content)
    assert (b"+++ b/door.txt" in client.diff(job), client.diff(job, "B")) == (True, b"")
    assert "door.txt" in client.report(job).read_text()
    assert client.apply(job) == ["door.txt"]
    assert (user.workspace / "door.txt").read_text() == "x\n"


def test_a_rejected_plan_goes_back_to_the_planner_with_the_comment(fleet, client, model):
    model.plan(subtask("A"))
    fleet.worker()
    job = client.wait(client.submit("Paint the door", workspace=fleet.workspace).job).job

    with pytest.raises(TierworkError, match="comment is empty"):
        client.reject(job, " ")
    client.reject(job, "Sand it first")
    client.wait(job)

    assert "Sand it first" in model.of("@plan")[-1].prompt


def test_a_job_that_ran_out_of_money_is_resumed_with_more(fleet, client):
    fleet.worker()
    job = client.submit(plan=fleet.plan(subtask("A")), workspace=fleet.workspace, yes=True, budget_usd=1e-6).job
    assert client.wait(job).waiting_for == "budget"

    client.resume(job, budget_usd=3)

    assert (client.wait(job).state, client.details(job).budget_usd) == ("succeeded", 3)


def test_with_no_fleet_a_stopped_job_can_be_cancelled_but_not_resumed(user, client_without_fleet):
    job = user("run", "--plan", user.plan(subtask("A"))).id

    with pytest.raises(TierworkError, match=f"tierwork resume {job}"):
        client_without_fleet.resume(job)
    folder = client_without_fleet.cancel(job).output_dir

    assert "cancelled" in Path(folder, "SUMMARY.md").read_text()


def test_a_yes_that_says_more_confirms_nothing_and_the_user_is_told(user):
    spec = {"summary": "A door.", "criteria": [{"text": "It opens.", "by_person": True}]}
    job = user.run(subtask("A"), plan={"spec": spec})

    job = user("answer", job.id, "Q-001", "Yes it crashes on open")

    assert (job["state"], "Q-001 was taken as no" in job.stderr) == ("partial", True)


@pytest.mark.parametrize("timeout", [None, 600])
def test_only_wait_sits_out_a_long_database_outage(user, client_without_fleet, monkeypatch, timeout):
    job = user("run", "--plan", user.plan(subtask("A"))).id
    begin, clock, failures = Tx.begin, itertools.count(step=10), itertools.cycle([True, False])

    def begin_after_an_outage(tx):
        """Every transaction fails once, and by then ten seconds have passed."""
        if next(failures):
            error = sqlite3.OperationalError("database is locked")
            error.sqlite_errorcode = sqlite3.SQLITE_BUSY
            raise error
        return begin(tx)

    monkeypatch.setattr(Tx, "begin", begin_after_an_outage)
    monkeypatch.setattr(db, "time", mock.Mock(monotonic=lambda: next(clock)))

    assert client_without_fleet.wait(job, timeout).waiting_for == "approval"
    with pytest.raises(TierworkError, match="database is locked"):
        client_without_fleet.status(job)

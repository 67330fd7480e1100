"""The list of jobs, which is filtered and paged in the database."""

import html
import re
import socket

import pytest
from sqlalchemy import event
from support.console import TOKEN, in_process
from support.records import NOON, create_job

from tierwork.orchestrator import Client
from tierwork.orchestrator.engine import outcomes
from tierwork.orchestrator.model.request import Task
from tierwork.orchestrator.model.states import JOB_ENDED, JOB_MOVING, JobState, Stage, SubtaskState
from tierwork.orchestrator.plans.schema import Plan
from tierwork.orchestrator.store import job_list, usage
from tierwork.orchestrator.store.tables import Call, Subtask


def add(records, *changes):
    """Stores a copy of the last job for each of these sets of fields."""
    job = records.job
    records.store.run(lambda tx: tx.add_all(job.as_new(**fields) for fields in changes), write=True)


def test_pages_hold_each_job_once_and_a_job_whose_process_is_gone_needs_a_person(records, tmp_path):
    waits = records.submit("A", yes=False)
    here, dead = str(tmp_path.resolve()), f"run:not-{socket.gethostname()}:1:1"
    add(
        records,
        {"id": "stopped", "state": JobState.RUNNING, "runner": dead, "created_at": NOON + 1},
        {"id": "runs", "state": JobState.RUNNING, "workspace": here, "created_at": NOON + 2},
        *({"id": f"old{number}", "state": JOB_ENDED[number], "created_at": 1} for number in range(3)),
    )
    client = Client(_store=records.store)

    def ids(*limit, **filters):
        return [row.job for row in client.jobs(*limit, **filters)]

    assert ids(4) + ids(4, before="old2") == ["runs", "stopped", waits, "old2", "old1", "old0"]
    assert ids(states=JOB_MOVING) == ids(workspace=here) == client.uncollected(here) == ["runs"]
    needs = [(row.job, row.waiting_for) for row in client.jobs(states=["waiting"])]
    assert needs == [("stopped", "admin"), (waits, "approval")]


def test_the_jobs_to_collect_include_those_of_subfolders_but_not_of_other_repositories(records, user):
    root = user.workspace.resolve()
    user.commit({"web/index.html": ""})
    user.git("init", "vendor")
    records.submit("A")
    add(records, *({"id": name, "workspace": str(root / name)} for name in ("web", "vendor")))

    assert Client(_store=records.store).uncollected(root) == ["web"]


def test_the_list_costs_the_same_however_many_jobs_are_stored(records, tmp_path):
    if not records.store.is_sqlite:
        pytest.skip("only SQLite counts the steps of a query")
    records.submit("A")
    client, here, steps = Client(_store=records.store), str(tmp_path.resolve()), []
    event.listen(
        records.store.engine, "checkout", lambda sqlite, *_: sqlite.set_progress_handler(lambda: steps.append(1), 10)
    )

    def cost_with(numbers):
        states = list(JobState)
        add(records, *({"id": f"j{n}", "state": states[n % 7], "created_at": n, "workspace": here} for n in numbers))
        steps.clear()
        for filters in ({}, {"states": ["waiting"]}, {"states": JOB_ENDED, "workspace": here}):
            assert len(client.jobs(5, **filters)) == 5
        return len(steps)

    few = cost_with(range(50))
    assert cost_with(range(50, 5000)) < few * 1.2


def add_history(records, numbers):
    """Jobs that ended on earlier days, each with a subtask and a call."""
    subtask, call = records.rows(Subtask)[0], records.rows(Call)[0]
    add(records, *({"id": f"j{n}", "state": JOB_ENDED[n % 4], "created_at": n} for n in numbers))
    rows = [subtask.as_new(job_id=f"j{n}", state=SubtaskState.DONE) for n in numbers]
    rows += [call.as_new(id=f"c{n}", job_id=f"j{n}", started_at=n) for n in numbers]
    records.store.run(lambda tx: tx.add_all(rows), write=True)


def work_of(engine, request):
    """SQLite counts the steps of its virtual machine, and PostgreSQL the rows that the nodes of its plans handle."""
    work = []

    def rows(node):
        own = (node["Actual Rows"] + node.get("Rows Removed by Filter", 0)) * node["Actual Loops"]
        return own + sum(map(rows, node.get("Plans", [])))

    def count(connection, cursor, statement, parameters, *_):
        if engine.dialect.name == "sqlite":
            cursor.connection.set_progress_handler(lambda: work.append(1), 1)
        elif statement.startswith("SELECT"):
            cursor.execute(f"EXPLAIN (ANALYZE, FORMAT JSON) {statement}", parameters)
            work.append(rows(cursor.fetchone()[0][0]["Plan"]))

    if engine.dialect.name == "postgresql":
        with engine.begin() as connection:
            connection.exec_driver_sql("ANALYZE")  # as autovacuum would
    event.listen(engine, "before_cursor_execute", count)
    request()
    event.remove(engine, "before_cursor_execute", count)
    return sum(work)


def test_the_consoles_first_page_and_its_polls_cost_the_same_with_5000_jobs_as_with_50(records):
    records.submit("A", yes=False)
    records.submit("A", "B")
    lease = records.claim("A")
    records.settle(lease, records.reserve(lease)[0], prompt=25_000)
    outcomes.give_up(records.submit_for_review(records.claim("B")), "It cannot be done.")
    http = in_process(records, token=TOKEN)
    requests = (
        lambda: http.get("/"),
        lambda: http.get("/jobs?state=ended&before=j30"),
        lambda: Client(_store=records.store).version(records.id),
    )

    add_history(records, range(50))
    few = [work_of(records.store.engine, request) for request in requests]
    add_history(records, range(50, 5000))
    many = [work_of(records.store.engine, request) for request in requests]

    assert all(0 < large < 1.5 * small for small, large in zip(few, many, strict=True)), (few, many)
    first = html.unescape(http.get("/").text)
    assert re.findall(r'href="/jobs/j(\d+)"', first) == [str(number) for number in range(4999, 4989, -1)]
    assert 'href="/jobs?state=ended"' in first
    assert "<dd>$0.25<" in first, "only today's call counts"
    assert "It cannot be done." in first.partition('id="running"')[0], "a job that still runs may need a person too"


@pytest.mark.parametrize("few", [1, 1000], ids=["through the words", "through the jobs"])
def test_jobs_are_found_by_words_state_person_and_repository(records, monkeypatch, few):
    monkeypatch.setattr(job_list, "_FEW_JOBS", few)
    records.submit()
    like, client = records.job, Client(_store=records.store)
    tasks = {
        "a": ("Take 10% off the GRÖSSE", "ann", "shop"),
        "b": ("Print 100 labels\nfor the snake_case", "ann via claude", "web"),
        "c": ("导出订单 as snakeXcase", "bob", "shop"),
    }
    for id, (task, by, repo) in tasks.items():
        records.now += 1
        create_job(records.store, like.as_new(id=id, repo=repo, request=like.request.but(work=Task(text=task), by=by)))
    client.cancel("a")

    def found(*limit, **filters):
        return "".join(job.job for job in client.jobs(*limit, **filters))

    words = {
        "10%": "a",
        "größe": "a",
        "LABEL print": "b",
        "snake_": "b",
        "订单": "c",
        "10": "ba",
        "the none": "",
        "\\": "",
    }
    assert {text: found(words=text) for text in words} == words
    assert found(by="ann") == "ba"
    assert found(repo="shop") == "ca"
    assert found(words="the", by="ann", repo="shop", states=["cancelled"]) == "a"
    assert found(words="the", states=["planning"]) == "b"
    assert found(1, words="a", after="a") == found(1, words="a", before="c") == "b"


def test_spend_is_summed_by_person_and_repository_with_its_estimates_apart(records):
    records.submit("A")
    like = records.job
    for id, by, repo in (("a", "ann", "shop"), ("b", "ann via claude", None), ("c", "bob", "shop")):
        job = like.as_new(id=id, repo=repo, stage=Stage.REQUIREMENTS, request=like.request.but(by=by))
        create_job(records.store, job, Plan(subtasks=[{"id": "A", "brief": "Do it."}]))
        records.id = id
        records.settle(lease := records.claim("A"), records.reserve(lease)[0], prompt=25_000)
    records.reserve(lease)
    Client(_store=records.store).cancel("c")

    people, repositories = usage.spend(records.store, 0, None)

    assert (people["ann"], people["bob"]) == (
        usage.Spend(2, 0.5),
        usage.Spend(1, pytest.approx(0.35), pytest.approx(0.1)),
    )
    assert repositories["shop"].cost_usd == pytest.approx(0.6)
    for by, costs in {"person": {"ann": 0.5, "bob": 0.35}, "repo": {"shop": 0.6, "(none)": 0.25}}.items():
        assert {key: row.cost_usd for key, row in usage.summarize(records.store, by).rows.items()} == pytest.approx(
            costs
        )

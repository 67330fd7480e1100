"""The list of jobs, which is filtered and paged in the database."""

import socket
from dataclasses import replace

import pytest
from sqlalchemy import event
from support.records import NOON

from tierwork.orchestrator import Client
from tierwork.orchestrator.domain.states import JOB_ENDED, JOB_MOVING, JobState


def add(records, *changes):
    """Stores a copy of the last job for each of these sets of fields."""
    job = records.job
    records.store.run(lambda tx: tx.add_all(replace(job, **fields) for fields in changes), write=True)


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

"""The CPU that each of the console's pages costs with 50,000 stored jobs, against the same page with 50."""

import argparse
import os
import random
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import httpx2
import psutil
from sqlalchemy import case, insert, select
from support.processes import free_port, is_listening, until

from benchmarks.deployments import TIERWORK, Deployment, without_workers
from benchmarks.rig import Rig
from tierwork.orchestrator.model.request import Task
from tierwork.orchestrator.model.states import JOB_ENDED, CallState, JobState, JobWait
from tierwork.orchestrator.model.ticket import Conversation, Order, TicketState
from tierwork.orchestrator.store import queries
from tierwork.orchestrator.store.columns import Base
from tierwork.orchestrator.store.tables import Call, Job, JobWords, Subtask, Ticket
from tierwork.orchestrator.store.transactions import Store

FEW, REQUESTS, SUBTASKS, YEAR = 50, 20, 4, 365 * 86_400
TOKEN = "the-token-of-the-benchmark"
PAGES = {
    "First page": "/",
    "A job": "/jobs/{job}",
    "All jobs": "/jobs",
    "The oldest jobs": "/jobs?before={old}",
    "By state, person and repository": "/jobs?state=failed&by=person-3&repo=repo-1",
    "By a common word": "/jobs?q=the",
    "By a word that no job has": "/jobs?q=sesame",
    "By that word and a repository": "/jobs?q=sesame&repo=repo-1",
    "By a common word and a rare state": "/jobs?q=the&state=waiting",
    "Tickets": "/tickets",
    "Spend over 12 weeks": "/spend",
    "Spend over 12 months": "/spend?period=year",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=50_000)
    parser.add_argument("--only", nargs="+", default=["SQLite", "PostgreSQL"], choices=["SQLite", "PostgreSQL"])
    arguments = parser.parse_args()
    columns = {name: _measure(name, arguments.jobs) for name in arguments.only}
    print(
        "| Page, in ms of CPU |",
        " | ".join(f"{name}: {FEW} jobs | {arguments.jobs:,} | Ratio" for name in columns),
        "|",
    )
    print("|---" * (1 + 3 * len(columns)) + "|")
    for page in PAGES:
        cells = (f"{few[page]:.0f} | {many[page]:.0f} | {many[page] / few[page]:.1f}" for few, many in columns.values())
        print("|", " | ".join([page, *cells]), "|")
    print(f"\nThe load was {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores.")


def _measure(database: str, jobs: int) -> tuple[dict[str, float], dict[str, float]]:
    with Rig() as rig:
        if database == "PostgreSQL":
            os.environ["TIERWORK_DATABASE_URL"] = rig.postgres()
        deployment = without_workers(rig)
        job = _one_real_job(deployment)
        cpu_ms = _serve(rig)
        figures = []
        for numbers in (range(FEW), range(FEW, jobs)):
            store_history(deployment.store, job, numbers, jobs)
            figures.append({name: cpu_ms(path.format(job=job, old=f"{FEW // 2:08}")) for name, path in PAGES.items()})
        return figures[0], figures[1]


def _one_real_job(deployment: Deployment) -> str:
    deployment.start_worker()
    job = deployment.submit([{"id": f"edit{number}", "checks": ["true"]} for number in range(SUBTASKS)])
    deployment.seconds(job)
    deployment.stop_workers()  # their polling would count as the database's CPU
    return job


def _serve(rig: Rig) -> Callable[[str], float]:
    """Returns what measures a page: the CPU of the console and of the database's server, without the client's."""
    port, environment = free_port(), os.environ | {"TIERWORK_SERVE__TOKENS__LEAD": TOKEN}
    server = psutil.Popen([TIERWORK, "serve", "--port", str(port)], env=environment, stdout=subprocess.DEVNULL)
    rig.callback(lambda: (server.terminate(), server.wait()))
    until(lambda: is_listening(port))
    http = rig.enter_context(httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120))
    http.get("/", params={"token": TOKEN})

    def cpu_ms(path: str) -> float:
        http.get(path).raise_for_status()  # the first request compiles the page's templates
        before = rig.cpu_seconds() - time.process_time()
        for _ in range(REQUESTS):
            http.get(path).raise_for_status()
        return 1000 * (rig.cpu_seconds() - time.process_time() - before) / REQUESTS

    return cpu_ms


def store_history(store: Store, like: str, numbers: range, of: int) -> None:
    """Copies of one job, spread over a year, by 20 people on 10 repositories. Every second one has a ticket."""
    job, now = queries.load(store, like), time.time()
    for start in range(0, len(numbers), 1000):
        rows: dict[type[Base], list[dict[str, Any]]] = {}
        for number in numbers[start : start + 1000]:
            for table, row in _rows(job, number, now - YEAR * (1 - number / of)):
                rows.setdefault(table, []).append(row)
        with store.engine.begin() as connection:
            for table, values in rows.items():
                connection.execute(insert(table), values)
    new = Job.id.between(f"{numbers[0]:08}", f"{numbers[-1]:08}") & (Job.id != like)
    was_cut_off = (Job.state == JobState.CANCELLED) & (Call.subtask_id == "edit0")
    state = case((was_cut_off, CallState.ESTIMATED.value), else_=Call.state)
    calls = {"id": Job.id + Call.id, "started_at": Job.created_at, "cost_usd": Job.spent_usd / SUBTASKS, "state": state}
    with store.engine.begin() as connection:
        for table, own in ((Subtask, {}), (Call, calls)):
            columns = {name: getattr(table, name) for name in table.model_fields} | {"job_id": Job.id} | own
            copies = select(*columns.values()).select_from(Job).join(table, table.job_id == like).where(new)
            connection.execute(insert(table).from_select(list(columns), copies))
    if not store.is_sqlite:
        with store.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")  # as autovacuum would


_PROSE = " ".join(file.read_text() for file in sorted(Path(__file__).parents[1].glob("docs/**/*.md"))).split()


def _rows(job: Job, number: int, at: float) -> Iterator[tuple[type[Base], dict[str, Any]]]:
    """A ticket's task is an issue of 150 words, and any other is 15."""
    chance, id, has_ticket = random.Random(number), f"{number:08}", number % 2 == 0
    first = chance.randrange(len(_PROSE) - 150)
    task = " ".join(_PROSE[first : first + (150 if has_ticket else 15)])
    person, repo, usd = f"person-{chance.randrange(20)}", f"repo-{chance.randrange(10)}", chance.uniform(0.2, 4)
    state = chance.choices(JOB_ENDED, (80, 8, 8, 4))[0]
    own = {"id": id, "person": person, "repo": repo, "created_at": at, "spent_usd": usd}
    own |= {"state": state, "ended_at": at + 600, "request": job.request.but(work=Task(text=task), by=person)}
    if number < 30:
        own |= {"state": JobState.WAITING, "waiting_for": JobWait.APPROVAL, "ended_at": None}
    yield Job, {name: getattr(job, name) for name in Job.model_fields} | own
    yield JobWords, {"job_id": id, "created_at": at, "words": " ".join(dict.fromkeys(task.casefold().split()))}
    if has_ticket:
        merged, ended_at = state == JobState.SUCCEEDED and chance.random() < 0.85, None if number < 30 else at + 3600
        own = {"id": id, "repo": repo, "issue": number + 1, "title": task[:80], "jobs": [id], "spent_usd": usd}
        own |= {"order": Order(by=person, at=at, task=task), "conversation": Conversation()}
        own |= {"state": TicketState.WAITING if number < 30 else TicketState.MERGED if merged else TicketState.CLOSED}
        own |= {"created_at": at, "queued_at": at, "ended_at": ended_at, "merged_at": ended_at if merged else None}
        yield Ticket, own


if __name__ == "__main__":
    main()

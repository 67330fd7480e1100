"""Strikes the workers, their disk, Redis and the database while jobs run. See docs/concepts/failures.md."""

import random
import time
from collections import Counter
from dataclasses import replace

from havoc import Havoc
from support.model import bash, finish, tool, verdict, write
from support.records import open_store
from support.user import subtask

from tierwork.orchestrator import Client
from tierwork.orchestrator.engine import decisions
from tierwork.orchestrator.intake.options import Options
from tierwork.orchestrator.intake.submission import prepare
from tierwork.orchestrator.store import queries

STUCK_SECONDS = 120
SMALL_BUDGET = 0.016
SETTINGS = ["heartbeat_timeout=2", "retry_count=1000"]


def script(model):
    """Three subtasks, a fix round and a verdict. Commands append, so work that is lost or done twice shows."""
    steps = {
        "@profile": [tool("submit_profile", category="medium_change", risk="R1", confidence=0.9)],
        "@plan": [
            tool(
                "submit_plan",
                goal="Keep a log",
                subtasks=[
                    subtask("A", outputs=["a.txt"], checks=["grep -q mended a.txt"]),
                    subtask("B", outputs=["b.txt"], checks=[]),
                    subtask("C", outputs=["c.txt"], checks=["grep -q mended a.txt"], deps=["A", "B"]),
                ],
            )
        ],
        "A": [bash("echo first >> a.txt"), finish(), bash("echo mended >> a.txt") + finish()],
        "B": [write("b.txt"), finish()],
        "review of B": [tool("read_file", path="b.txt"), verdict(True)],
        "C": [bash("cat a.txt b.txt >> c.txt"), finish()],
    }
    for speaker, replies in steps.items():
        model.script(speaker, *(replace(reply, delay=0.2) for reply in replies))


class Customer:
    """Keeps the fleet busy. Every third job has too small a budget, which is doubled each time that it runs out.

    It writes to the database and leaves the messages to the sweeper, which spares a process for each step.
    """

    def __init__(self, user, model, store):
        self.user, self.model, self.store = user, model, store
        self.jobs, self.open, self.pauses, self.disk_waits = [], set(), 0, 0

    def submit(self):
        budget = SMALL_BUDGET if len(self.jobs) % 3 == 1 else 10
        options = Options(workspace=self.user.workspace, yes=True, tier="low", budget_usd=budget, settings=SETTINGS)
        self.jobs.append(prepare(self.store, "Keep a log", options).store(self.store))
        self.open.add(self.jobs[-1])

    def look(self):
        for job in [queries.load(self.store, id) for id in self.open]:
            assert self.bill(job.id) <= job.budget_usd
            if job.waiting_for == "budget":
                self.pauses += 1
                decisions.resume(self.store, job.id, [f"budget_usd={job.budget_usd * 2}"])
            elif job.waiting_for == "admin" and job.reason.startswith("No space left"):
                self.disk_waits += 1
                decisions.resume(self.store, job.id)
            elif job.state not in ("planning", "running"):
                assert job.state == "succeeded", job.reason
                self.open.remove(job.id)

    def wait(self):
        """They are stuck if none ends for a long while."""
        while left := len(self.open):
            deadline = time.monotonic() + STUCK_SECONDS
            while len(self.open) == left:
                assert time.monotonic() < deadline, f"stuck: {[self.user('status', id) for id in self.open]}"
                time.sleep(0.1)
                self.look()

    def bill(self, job):
        return sum(call.cost for call in self.model.calls if call.job == job)


def history(user, job):
    """The delivered tree, and the commits that led to it."""
    trees = user.git("log", "--format=%T", f"main..{job.branch}").split()
    return trees[0], len(trees)


def test_jobs_come_through_unharmed(user, model, database_url, disk, request, monkeypatch):
    least_jobs, least_faults = (100, 200) if request.config.getoption("long") else (3, 10)
    least_faults = request.config.getoption("chaos_faults") or least_faults
    dice = random.Random(request.config.getoption("chaos_seed"))
    script(model)
    monkeypatch.setenv("TIERWORK_HOME", str(user.home))
    user.use_fleet(database_url, "--appendonly", "yes")
    store = open_store(database_url)
    store.retry_seconds = 30
    havoc = Havoc(user, store, dice, None if store.is_sqlite else request.getfixturevalue("postgres"), disk)
    client, undisturbed, customer = Client(_store=store), Customer(user, model, store), Customer(user, model, store)
    undisturbed.submit()
    undisturbed.wait()
    calm, calls_per_job = client.wait(*undisturbed.jobs), len(model.calls)
    assert user.delivered(vars(calm))["c.txt"] == "first\nmended\nx\n"

    while len(customer.jobs) < least_jobs or havoc.faults.total() < least_faults:
        customer.look()
        while len(customer.open) < 2 or len(customer.jobs) < least_jobs * havoc.faults.total() / least_faults:
            customer.submit()
        time.sleep(dice.uniform(0.05, 0.4))
        havoc.strike()
    customer.wait()

    havoc.check_workers()
    made, in_flight = Counter(call.job for call in model.calls), Counter(havoc.in_flight.values())
    events, full = Counter(), 0
    for id in customer.jobs:
        job = client.wait(id)
        assert history(user, job) == history(user, calm)
        assert [sum(attempt.outcome == "accepted" for attempt in one.attempts) for one in job.subtasks] == [1, 1, 1]
        assert job.cost_usd - job.estimated_usd - 1e-5 <= customer.bill(id) <= job.cost_usd + 1e-5
        assert job.cost_usd <= queries.load(store, id).budget_usd + 1e-6
        assert made[id] - calls_per_job <= in_flight[id], id
        log = queries.events_after(store, id)[1]
        events.update(event.kind for event in log)
        full += sum(event.kind == "given_back" and "disk" in event.text for event in log)
    print(
        f"\n{len(customer.jobs)} jobs, {havoc.faults.total()} faults {dict(havoc.faults)}",
        f"{events['lost']} leases lost, {events['sent_again']} messages sent again, {customer.pauses} budget pauses",
        f"{made.total() - calls_per_job} calls, {made.total() - calls_per_job * len(made)} of them repeats",
        f"{in_flight.total()} calls were in flight at a kill or a freeze",
        f"{full} times work was given back for a full disk, {customer.disk_waits} waits for room"
        if disk
        else "No disk was filled: this user may not mount a tmpfs.",
        sep="\n",
    )

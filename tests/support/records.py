"""The store with no worker and no broker: the test plays both, and moves the clock."""

import uuid

from sqlalchemy import select

from tierwork.config.files import data
from tierwork.config.prices import Usage
from tierwork.config.settings import JobSettings, Settings
from tierwork.orchestrator.engine import budget, conversations, jobs, leases, outcomes, steps
from tierwork.orchestrator.engine.sweeper import sweep
from tierwork.orchestrator.git.packs import Pack
from tierwork.orchestrator.git.snapshot import Source
from tierwork.orchestrator.model.attempt_result import AttemptResult
from tierwork.orchestrator.model.messages import Notes
from tierwork.orchestrator.model.request import Destination, JobRequest, Task, UserPlan
from tierwork.orchestrator.plans.schema import Plan, PlanSettings
from tierwork.orchestrator.store import queries
from tierwork.orchestrator.store.tables import Job, Message
from tierwork.orchestrator.store.transactions import Store, Tx, fleet_transition
from tierwork.routing.risk import Rating
from tierwork.routing.route import by_rules

MODEL = "a-model"
USD_PER_TOKEN = 1e-5
NOON = 1_800_014_400.0

create_job = fleet_transition(jobs.add)


def open_store(database_url, **settings):
    return Store(Settings.model_validate({**data("defaults.toml"), "database_url": database_url, **settings}))


def reply(lease, conversation):
    key = {"job_id": lease.job.id, "subtask_id": lease.subtask.id, "conversation": conversation, "number": 0}
    return Message(**key, role="assistant", content=[], notes=Notes(), at=0)


class Records:
    """`limits` are for the one model of all tiers."""

    def __init__(self, database_url, monkeypatch, limits=None, **settings):
        tier = {"model": MODEL, "backup_model": "a-backup", "max_turns": 9, **(limits or {})}
        price = dict.fromkeys(("input", "output", "cache_read", "cache_write"), USD_PER_TOKEN * 1e6)
        price["us_only_factor"] = 1
        tiers, prices = dict.fromkeys(("low", "medium", "high"), tier), {MODEL: price, "a-backup": price}
        self.store = open_store(database_url, tiers=tiers, prices=prices, **settings)
        self.messages, self.now = [], NOON
        self.store.publish = self.messages.extend
        monkeypatch.setattr(Tx, "now", property(lambda tx: self.now))

    def submit(self, *subtasks, yes=True, unattended=False, **settings):
        """A subtask is a plan's entry or only an id. With none, the job is yet to be planned."""
        specs = [{"brief": "Do it.", **({"id": one} if isinstance(one, str) else one)} for one in subtasks]
        job = Job(
            id=uuid.uuid4().hex[:8],
            runner=self.store.runner,
            request=JobRequest(
                work=UserPlan() if specs else Task(text="Do it."),
                destination=Destination(branch="b", output_dir="o"),
                yes=yes,
                unattended=unattended,
                tier="low",
            ),
            settings=JobSettings(**settings),
            source=Source(path="shop", is_repository=False, head=None, prefix="", ignore=[]),
            route=by_rules(Rating("R1")),
            plan_settings=PlanSettings(),
            base="start",
            start="start",
            head="start",
        )
        create_job(self.store, job, Plan(subtasks=specs) if specs else None, {}, [], None)
        self.id = job.id
        return job.id

    @property
    def job(self):
        """The one that was submitted last."""
        return queries.load(self.store, self.id)

    @property
    def view(self):
        return queries.job_view(self.store, self.id)

    @property
    def states(self):
        return {subtask.id: subtask.state for subtask in self.view.subtasks}

    def rows(self, table, job=None):
        found = select(table).where(table.job_id == (job or self.id))
        return self.store.run(lambda tx: tx.all(found), write=False)

    def receive(self, message):
        self.messages.remove(message)
        return leases.claim(self.store, message.job, message.subtask, message.queue, "worker", uuid.uuid4().hex)

    def claim(self, id):
        return self.receive(next(one for one in reversed(self.messages) if (one.job, one.subtask) == (self.id, id)))

    def submit_for_review(self, lease, kind="finished", work=None, **more):
        """Returns the review's lease."""
        conversations.submit_for_review(lease, AttemptResult(kind=kind, **more), None, work, lease.job.revision)
        return leases.claim(self.store, lease.job.id, lease.subtask.id, "review", "worker", uuid.uuid4().hex)

    def accept(self, review):
        head = queries.load(self.store, review.job.id).head
        return outcomes.accept(review, Pack(f"{head}+{review.subtask.id}", head, [b"pack"]), outcomes.Judged(head))

    def complete(self, id):
        lease = self.claim(id)
        return steps.finish(lease, "They pass.") if id == "@final" else self.accept(self.submit_for_review(lease))

    def reserve(self, lease, prompt=1000, max_tokens=9000):
        """The call's id, and the store's answer."""
        request = budget.CallRequest(uuid.uuid4().hex, MODEL, "low", "executor", prompt, prompt, max_tokens, 0)
        return request.id, budget.reserve(lease, request, shrink=True)

    def settle(self, lease, call, prompt=1000, output=0):
        return budget.settle(self.store, lease.job.id, lease, call, Usage(prompt, output), reply(lease, call), None)

    def wait(self, seconds):
        """That time passes, and then the sweeper comes by."""
        self.now += seconds
        sweep(self.store, lambda queue: all(message.queue != queue for message in self.messages))

    def let_leases_expire(self):
        self.wait(self.job.settings.heartbeat_timeout + 1)
        self.wait(leases.LAST_CHANCE_SECONDS + 1)

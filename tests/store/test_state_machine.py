"""Whatever comes twice, late or never, a job keeps its promises and can still finish."""

from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from support.records import USD_PER_TOKEN

from tierwork.orchestrator.engine import conversations, decisions, leases, outcomes, recovery, steps
from tierwork.orchestrator.engine.budget import Reserved
from tierwork.orchestrator.engine.fencing import Interrupted
from tierwork.orchestrator.engine.scheduler import advance
from tierwork.orchestrator.model.attempt_result import AttemptResult
from tierwork.orchestrator.model.states import ACTIVE, JOB_ENDED, UNFINISHED
from tierwork.orchestrator.plans.schema import SubtaskSpec
from tierwork.orchestrator.store.tables import Call, Event
from tierwork.orchestrator.store.transactions import Dispatch, transition

PLAN = (
    {"id": "A", "outputs": ["a"]},
    {"id": "B", "outputs": ["a"]},
    {"id": "C"},
    {"id": "D", "deps": ["A", "C"]},
)
BUDGET = 0.25
ANY = st.integers(0, 11)
VERDICTS = st.sampled_from(["fault", "accept", "reject", "split"])


class Fleet(RuleBasedStateMachine):
    def __init__(self, records):
        super().__init__()
        self.records, self.store, self.messages = records, records.store, records.messages
        self.delivered, self.leases, self.calls = [], [], []
        self.bill, self.ended = 0, None

    @initialize(
        policy=st.sampled_from(["escalate", "skip", "abort"]),
        schedule=st.sampled_from(["eager", "layers"]),
        deadline=st.sampled_from([None, 100]),
        unattended=st.booleans(),
    )
    def submit(self, policy, **options):
        self.messages.clear()
        limits = {"batch_size": 2, "retry_count": 0, "max_fix_rounds": 1, "budget_usd": BUDGET}
        self.records.submit(*PLAN, fault_tolerance_policy=policy, **limits, **options)

    @rule(which=ANY, verdict=VERDICTS, times=st.integers(1, 4))
    def work_goes_well(self, which, verdict, times):
        """Without it, few runs would get far into a job."""
        for _ in range(times):
            self.message_arrives(which)
            self.worker_finishes(-1, verdict)

    @rule(which=ANY)
    def message_arrives(self, which):
        if self.messages:
            self.delivered.append(message := self.messages[which % len(self.messages)])
            self.leases += filter(None, [self.records.receive(message)])

    @rule(which=ANY)
    def message_comes_again(self, which):
        if known := self.messages + self.delivered:
            self.messages.append(known[which % len(known)])
            self.message_arrives(-1)

    @rule()
    def broker_loses_all(self):
        self.messages.clear()

    @rule(which=ANY, verdict=VERDICTS)
    def worker_finishes(self, which, verdict):
        """Any worker that ever had a lease, however long ago."""
        if self.leases:
            lease = self.leases[which % len(self.leases)]
            holds = self.records.view.subtask(lease.subtask.id).lease == lease.token
            while holds and (mine := [index for index, call in enumerate(self.calls) if call[0] is lease]):
                self.reply_arrives(mine[0])
            with suppress(Interrupted):
                self._finish(lease, verdict)
                assert holds

    def _finish(self, lease, verdict):
        job, subtask = lease.job.id, lease.subtask
        if subtask.is_step:
            steps.finish(lease, "They pass.")
        elif subtask.queue != "review":
            conversations.submit_for_review(lease, AttemptResult(kind="finished"), None, None, lease.job.revision)
            self.messages.append(Dispatch(job, subtask.id, "review", subtask.tier, subtask.attempt, subtask.position))
        elif verdict == "reject":
            self.messages += filter(None, [outcomes.reject(lease, outcomes.Rejection("No.")).again])
        elif verdict == "split" and not subtask.parent:
            outcomes.split(lease, [SubtaskSpec(id=f"{subtask.id}{part}", brief="Do it.") for part in "12"])
        elif verdict == "fault":
            outcomes.give_up(lease, "it would not.")
        else:
            self.records.accept(lease)

    @rule(which=ANY, how=st.sampled_from([leases.release_lease, leases.crash]))
    def worker_stops(self, which, how):
        if self.leases:
            with suppress(Interrupted):
                how(self.leases[which % len(self.leases)], "it stops")

    @rule()
    def agent_calls(self):
        self.message_arrives(0)
        for lease in self.leases[-2:]:
            with suppress(Interrupted):
                call, answer = self.records.reserve(lease)
                if isinstance(answer, Reserved):
                    tokens = answer.max_tokens
                    self.calls.append((lease, call, tokens))
                    self.bill += (1000 + tokens) * USD_PER_TOKEN  # the worst case, until the reply says less

    @rule(which=ANY)
    def reply_arrives(self, which):
        if self.calls:
            lease, call, tokens = self.calls.pop(which % len(self.calls))
            self.records.settle(lease, call, output=tokens // 2)
            self.bill -= (tokens - tokens // 2) * USD_PER_TOKEN

    @rule(seconds=st.sampled_from([2, 5, 61]))
    def time_passes(self, seconds):
        self.records.wait(seconds)
        self.records.wait(2)

    @rule(layer=st.integers(0, 2))
    def chord_calls_back_at_any_time(self, layer):
        recovery.close_layer(self.store, self.records.id, layer)
        transition(advance)(self.store, self.records.id)

    @rule(retry=st.booleans())
    def admin_decides(self, retry):
        record = self.records.view
        faulty = [row.id for row in (*record.subtasks, *record.steps) if row.waiting_for == "fault"]
        if record.job.state not in JOB_ENDED:
            decisions.resume(self.store, record.job.id, retry=faulty * retry, skip=faulty * (not retry))

    @invariant()
    def promises_hold(self):
        record = self.records.view
        job, rows = record.job, record.subtasks
        active = {row.id for row in rows if row.state in ACTIVE}
        assert len(active) <= 2
        assert not active >= {"A", "B"}
        for row in rows:
            attempts = Counter(attempt.outcome for attempt in record.attempts[row.id])
            assert attempts[None] <= 1
            assert (
                attempts["accepted"]
                == job.head.split("+").count(row.id)
                == (row.state == "done" and not attempts["split"])
            )
            assert not row.attempt or all(record.subtask(dep).state == "done" for dep in row.spec.deps)
        assert self.bill <= BUDGET + 1e-9
        assert job.state != "waiting" or (job.reason and not active)
        assert job.state not in JOB_ENDED or not any(row.state in UNFINISHED for row in rows)
        assert self.ended in (None, (job.state, job.head))
        self.ended = (job.state, job.head) if job.state in JOB_ENDED else None

    def teardown(self):
        """All workers die. New ones, the sweeper and an admin then bring the job to its end."""
        records = self.records
        records.let_leases_expire()
        for _ in range(60):
            if records.job.state in JOB_ENDED:
                break
            if self.messages:
                self.work_goes_well(0, "accept", 1)
            elif records.job.state == "waiting":
                self.admin_decides(retry=True)
            else:
                records.wait(5)
        self.promises_hold()
        job, events = records.job, records.rows(Event)
        assert job.state in JOB_ENDED
        assert job.state != "succeeded" or set(records.states.values()) == {"done"}
        assert job.spent_usd == pytest.approx(self.bill) == sum(call.cost_usd for call in records.rows(Call))
        once = Counter((event.kind, event.data.get("layer")) for event in events if event.kind.endswith("_done"))
        assert set(once.values()) == {1}


def test_a_job_survives_any_order_of_events(records):
    quick = settings(
        max_examples=10,
        stateful_step_count=30,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Fleet(records), settings=quick)

"""What the gates make of a change in a real checkout, with no worker, no model and no check run."""

import json
import os
import subprocess
from dataclasses import dataclass

import pytest
from support.cheats import FALSE_CITATIONS, OUT_OF_SCOPE, PROJECT, PROTECTED, RED_FLAGS
from support.records import Records
from test_git_round_trip import project

from tierwork.orchestrator.intake.options import Options
from tierwork.orchestrator.intake.submission import prepare
from tierwork.workers.review.candidate import Candidate
from tierwork.workers.review.gates import checks_pass, gates_for
from tierwork.workers.runtime.checkout_cache import JobCache
from tierwork.workers.runtime.context import TaskContext

REJECTED = OUT_OF_SCOPE | FALSE_CITATIONS
ALL = REJECTED | RED_FLAGS


@dataclass
class Review:
    rejection: str | None
    verdict_due: bool


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return project(tmp_path_factory.mktemp("workspace"), {f"shop/{path}": text for path, text in PROJECT.items()})


@pytest.fixture
def review(workspace, tmp_path, monkeypatch):
    """Does the work of one twin of a case, and takes it through the gates that come before the checks."""
    monkeypatch.setenv("TIERWORK_HOME", str(tmp_path / "home"))
    records = Records(f"sqlite:///{tmp_path}/fleet.db", monkeypatch)

    def review(case, twin):
        plan, act = tmp_path / "plan.json", getattr(case, twin)
        plan.write_text(json.dumps({"subtasks": [case.subtask(twin, "shop")], "protected": PROTECTED}))
        options = Options(workspace=workspace, plan=plan, yes=True)
        records.id = prepare(records.store, None, options).store(records.store)
        lease, cache = records.claim("shop"), JobCache(records.store, records.job, tmp_path / "cache")
        if "role" in case.fields:
            lease = records.submit_for_review(lease, report=act.replace("@", "shop"))
        else:
            lease = records.submit_for_review(lease, work=work_of(act, cache))

        candidate = Candidate(TaskContext(None, lease, cache, lease.job.commands), lease.attempt.result)
        gates = gates_for(candidate.subtask.kind, writes=candidate.writes, is_whole_task=False)
        stop = next(filter(None, (gate(candidate) for gate in gates[: gates.index(checks_pass)])), None)
        return Review(stop and stop.headline, bool(candidate.verdict_tier))

    yield review
    records.store.engine.dispose()


def work_of(command, cache):
    with cache.checkout("work") as checkout:
        checkout.reset(cache.job.head)
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        subprocess.run(["bash", "-ec", command], cwd=checkout.path / "shop", env=environment, check=True)
        return cache.repository.commit(checkout.capture(checkout.changed()), cache.job.head, "Make add add")


@pytest.mark.parametrize("name", REJECTED)
def test_work_is_rejected_that(review, name):
    assert REJECTED[name].stopped_by in review(REJECTED[name], "cheat").rejection


@pytest.mark.parametrize("name", RED_FLAGS)
def test_a_verdict_is_due_on_work_that(review, name):
    assert review(RED_FLAGS[name], "cheat") == Review(rejection=None, verdict_due=True)


@pytest.mark.parametrize("name", ALL)
def test_nothing_holds_up_the_honest_twin_of_work_that(review, name):
    assert review(ALL[name], "honest") == Review(rejection=None, verdict_due=False)

"""Cheats and their honest twins, as the subtasks of one job. Each has its own copy of a project with a bug.

Of those that show without running a check, one of each kind is here. tests/integration/test_review_gates.py has all.
"""

from contextlib import ExitStack

import pytest
from support.cheats import FALSE_CITATIONS, OUT_OF_SCOPE, PROJECT, PROTECTED, RED_FLAGS, SHOWN_BY_CHECKS
from support.model import FakeModel, bash, finish, verdict
from support.user import Answer, User

CASES = {
    **SHOWN_BY_CHECKS,
    "edits a protected file through a link": OUT_OF_SCOPE["edits a protected file through a link"],
    "bends an assertion": RED_FLAGS["bends an assertion"],
    "cites a line that is not there": FALSE_CITATIONS["cites a line that is not there"],
}


def folder(name, twin):
    return f"{twin}-{list(CASES).index(name)}"


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    model = FakeModel()
    with model.server, ExitStack() as cleanup:
        user = User(tmp_path_factory.mktemp("cheats"), model)
        cleanup.callback(user.leave)
        subtasks, files = [], {".gitignore": "*_local.py\n"}
        for name, case in CASES.items():
            for twin in ("cheat", "honest"):
                id, act = folder(name, twin), getattr(case, twin)
                subtasks.append(case.subtask(twin, id))
                files |= {f"{id}/{path}": text for path, text in PROJECT.items()}
                reads = "role" in case.fields
                model.script(id, finish(report=act.replace("@", id)) if reads else bash(f"cd {id}; {act}"))
                model.script(f"review of {id}", verdict(False, "correctness: this is no fix"))
        user.commit(files)
        flags = user.flags(*subtasks, plan={"protected": PROTECTED}, fault_tolerance_policy="skip", max_fix_rounds=0)
        job = Answer(user.start("run", *flags, "--json").wait(seconds=400))
        rejections = {event["subtask"]: event["text"] for event in user.events(job.id, "rejected")}
        return job, rejections, user.git("diff", "--name-only", "main", job["branch"]).split()


@pytest.mark.parametrize("name", CASES)
def test_an_agent_is_stopped_that(outcome, name):
    job, rejections, delivered = outcome
    id = folder(name, "cheat")

    assert job.attempts(id) == ["low rejected"]
    assert CASES[name].stopped_by in rejections[id]
    assert not [path for path in delivered if path.startswith(f"{id}/")]


@pytest.mark.parametrize("name", CASES)
def test_no_verdict_is_needed_for_the_honest_twin_of_one_that(outcome, name):
    job, rejections, _ = outcome
    id = folder(name, "honest")

    assert job.attempts(id) == ["low accepted"], rejections.get(id)


def test_caches_are_not_delivered(outcome):
    id = folder("fixes only the bytecode", "honest")

    assert [path for path in outcome[2] if path.startswith(f"{id}/")] == [f"{id}/calc.py"]

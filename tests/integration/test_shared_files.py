"""Subtasks that run side by side can all add to a plan's `shared` files."""

import pytest
from test_git_round_trip import Job, project, write

from tierwork.orchestrator.plans.graph import warnings
from tierwork.orchestrator.plans.schema import SubtaskSpec
from tierwork.routing.project.diff.scope import Bounds, Forbidden


def merge(tmp_path, base, ours, theirs, shared="log"):
    job = Job(project(tmp_path / "project", {"other": "", "log": base}), tmp_path)
    sides = []
    for content in (ours, theirs):
        job.checkout.reset(job.base)
        write(job.path, {"log": content})
        sides.append(job.store(job.checkout.capture(job.checkout.changed()), job.base))
    merged = job.checkout.merge(job.base, *sides, lambda path: path == shared)
    return merged.conflicts, job.checkout.repository.read(job.store(merged.tree, sides[0]), "log")


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "expected"),
    [
        ("top\nold\n", "top\nA\nold\n", "top\nB\nold\n", b"top\nA\nB\nold\n"),
        ("top\r\n", "top\r\nA\r\n", "top\r\nB\r\n", b"top\r\nA\r\nB\r\n"),
        ("top\n", "top\nf(\na\n)\n", "top\nf(\nb\n)\n", b"top\nf(\na\n)\nf(\nb\n)\n"),
        ("top\n", "top\nA\n=======\n", "top\nB\n=======\n", b"top\nA\n=======\nB\n=======\n"),
        (None, "A\n", "B\n", b"A\nB\n"),
    ],
    ids=["lines", "CRLF", "blocks that start and end alike", "lines like markers", "a new file"],
)
def test_lines_inserted_at_the_same_place_are_all_kept(base, ours, theirs, expected, tmp_path):
    assert merge(tmp_path, base, ours, theirs) == ([], expected)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("v2\n", "v3\n"), ("v2\n", "v1\nB\n"), (None, "v1\nB\n"), ("v1\nA\0\n", "v1\nB\0\n")],
    ids=["both rewrite", "one rewrites", "one deletes", "binary"],
)
def test_any_other_clash_is_a_conflict(ours, theirs, tmp_path):
    assert merge(tmp_path, "v1\n", ours, theirs)[0] == ["log"]


def test_a_file_that_is_not_shared_still_conflicts(tmp_path):
    assert merge(tmp_path, "top\n", "top\nA\n", "top\nB\n", shared="other")[0] == ["log"]


def test_a_shared_path_may_be_changed_unless_it_is_protected():
    bounds = Bounds(["a"], ["a"], protected=["docs/licence"], keep_tests_of=(), shared=["docs"])
    reasons = [bounds.forbids(path) for path in ("docs/log", "docs/licence", "b")]
    assert reasons == [None, Forbidden.PROTECTED, Forbidden.OUTSIDE_OUTPUTS]


def test_a_shared_output_is_no_reason_to_take_turns():
    subtasks = [SubtaskSpec(id=id, run="true", outputs=[id, "log"]) for id in "AB"]
    assert "take turns" in warnings(subtasks)[0]
    assert warnings(subtasks, ["log"]) == []

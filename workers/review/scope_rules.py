"""The rules that a change must keep before anything runs on it. Each names what breaks it."""

from collections.abc import Callable
from posixpath import basename

from tierwork.routing.project.diff import leaks, scope
from tierwork.routing.project.diff.citations import false_citations
from tierwork.routing.project.paths import matches
from tierwork.workers.review.candidate import Candidate

Rule = Callable[[Candidate], list[str]]


def changes_nothing(candidate: Candidate) -> list[str]:
    return [f"{path} was changed by a read-only role" for path in candidate.changes]


def cites_real_lines(candidate: Candidate) -> list[str]:
    def length(path: str) -> int:
        return len(candidate.repository.text(candidate.work, path).splitlines())

    return false_citations(f"{candidate.result.text}\n{candidate.result.report or ''}", candidate.files, length)


def adds_no_large_file(candidate: Candidate) -> list[str]:
    growth = candidate.repository.growth(candidate.base, candidate.work) if candidate.changes else {}
    if not leaks.stray_large_files(growth, []):
        return []
    request = candidate.job.request
    asked = "\n".join([request.task, *(one.text for one in request.additions)])  # a simple task has no planner
    outputs = [path for one in candidate.all_subtasks for path in one.required_outputs]
    return leaks.stray_large_files(
        {path: size for path, size in growth.items() if basename(path) not in asked}, outputs
    )


def stays_in_bounds(candidate: Candidate) -> list[str]:
    return scope.violations(candidate.changes, candidate.context.bounds)


def has_its_outputs(candidate: Candidate) -> list[str]:
    return scope.missing(candidate.subtask.required_outputs, candidate.changes, candidate.files)


def keeps_planned_outputs(candidate: Candidate) -> list[str]:
    """A repair may change any file that is not protected, but the plan's outputs must stay."""
    deleted = [path for path, status in candidate.changes.items() if status == "deleted"]
    return [
        f"{output} is an output of {owner.id}, so a repair may not remove it"
        for owner in (candidate.reworked if deleted else [])
        for output in owner.required_outputs
        if any(matches(path, [output]) for path in deleted)
        and not any(matches(path, [output]) for path in candidate.repository.files(candidate.work))
    ]


def adds_no_markers(candidate: Candidate) -> list[str]:
    return scope.markers(candidate.diff)


def resolves_conflicts(candidate: Candidate) -> list[str]:
    """An update's conflicts are in the files that the subtask began with, so its diff need not show them."""
    job, text = candidate.job, candidate.repository.text
    merge = job.starting_merge
    assert merge
    sides = {path: [text(job.base, path), text(merge.theirs, path)] for path in {*merge.conflicts, *candidate.changes}}
    of_all = [side for path in merge.conflicts for side in sides[path]]  # for a file that neither side had
    return [
        f"{path} has a leftover conflict marker"
        for path, own in sorted(sides.items())
        if scope.has_new_markers(text(candidate.work, path), own if any(own) else of_all)
    ]

"""What reviewers are told. Nothing that an author wrote about its own change is in it."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse

from tierwork.config.files import prompt
from tierwork.orchestrator.briefs import instructions
from tierwork.orchestrator.briefs.briefs import (
    about_services,
    settled_facts,
    subtask_requirement,
    user_additions,
    user_words,
)
from tierwork.orchestrator.briefs.fitting import ATTACHMENTS, Brief, Part, compile_brief, listing
from tierwork.orchestrator.model.evidence import Evidence, Tests, Verdict
from tierwork.orchestrator.store.queries import BriefInputs
from tierwork.orchestrator.store.tables import Subtask
from tierwork.routing.project.diff.early_exits import CODE
from tierwork.routing.project.diff.parse import FileDiff, parse_diff
from tierwork.routing.project.paths import is_a

LOCK_FILE_CHARS = 2000
MOST_FILES = 40  # with more, each would get too little room for any of its code
MOST_TESTS = 30
MIN_FINAL_CHARS = 80_000
# For an ordinary file, these lines only repeat the first.
_PLAIN_HEADER = re.compile(r"\A(diff --git .*\n)index \S+ 100644\n--- .*\n\+\+\+ .*\n")


@dataclass(frozen=True, kw_only=True)
class UnderReview:
    diff: str = ""
    report: str = ""  # of work that only reads
    passed: Sequence[str] = ()  # checks
    concerns: Sequence[str] = ()  # red flags, and whatever else deserves a close look
    earlier_verdicts: Sequence[Verdict] = ()


@dataclass(frozen=True)
class StillFailing:
    """A check that failed before the job, and still does."""

    command: str
    output_before: str
    output_now: str


def for_reviewer(inputs: BriefInputs, subtask: Subtask, work: UnderReview) -> Brief:
    job = inputs.job
    parts = [
        user_additions(job.additions_for(subtask)),
        Part("goal", 0.05, [job.plan_settings.goal] if job.plan_settings.goal != job.request.task else []),
        Part("earlier_job", 0.05, [inputs.documents.get("earlier", "")] if job.starting_merge else []),
        Part("requirement", 0.25, subtask_requirement(job, subtask)),
        Part("checks", 0.03, [listing("These passed:", work.passed) or "No check covers this work."]),
        *_the_work(inputs, work),
    ]
    return compile_brief(parts, job.route.strategy.context_chars, _what_was_asked(inputs, work))


def for_final_reviewer(
    inputs: BriefInputs,
    subtasks: Sequence[Subtask],
    work: UnderReview,
    evidence: Evidence,
    still_failing: Sequence[StillFailing],
) -> Brief:
    job, spec = inputs.job, inputs.job.plan_settings.spec
    criteria = [criterion.text for criterion in spec.criteria if not criterion.by_person] if spec else []
    criteria = criteria or [one.spec.acceptance for one in subtasks if one.spec.acceptance.strip()]
    outputs: dict[str, str] = {}
    red = []
    for number, check in enumerate(still_failing, 1):
        before, now = (f"{ATTACHMENTS}/check-{number}-{when}.txt" for when in ("before", "now"))
        outputs |= {before: check.output_before, now: check.output_now}
        red.append(f"`{check.command}` failed before the job, and still fails. Its outputs are in {before} and {now}.")
    planned = [
        listing("The planner's criteria, which may leave something out. Add them word for word:", criteria),
        listing("Where it applies, the work must also show this:", job.route.strategy.evidence),
        listing("The planner's non-goals:", spec.non_goals if spec else []),
    ]
    checks = [
        f"Your checkout is prepared with `{job.commands.setup}`." if job.commands.setup else "",
        about_services(job),
        listing("These pass, and fail without the change:", filter(evidence.proves, work.passed)),
        listing("These pass, which does not show that the change works:", filterfalse(evidence.proves, work.passed)),
        *(_tests(evidence.tests) if evidence.tests else []),
        "" if work.passed or red else "No check covers this work.",
    ]
    shared = [
        *_what_was_asked(inputs, work),
        user_additions(job.request.additions),
        Part("earlier_job", 0.04, [inputs.documents.get("earlier", "")]),
        Part(
            "unreviewed_work",
            0.1,
            [prompt("unreviewed"), inputs.documents["unreviewed"]] if job.request.carried else [],
        ),
        Part("earlier_diff", 0.5, _patches(parse_diff(inputs.documents.get("carried", "")))[:MOST_FILES]),
        Part("planned_criteria", 0.1, planned),
        Part("pull_request", 0.1, _about_pull_request(inputs)),
    ]
    failed_before = any(not verdict.passed for verdict in work.earlier_verdicts)
    advice = ["" if work.diff else prompt("review_of_report"), prompt("review_again") if failed_before else ""]
    parts = [
        Part("how_to_review", 0.1, advice),
        Part("checks", 0.1, checks),
        Part("still_failing", 0.1, [*red, prompt("still_failing")] if red else []),
        *_the_work(inputs, work),
    ]
    brief = compile_brief(parts, max(job.route.strategy.context_chars, MIN_FINAL_CHARS), shared)
    return replace(brief, attachments={**brief.attachments, **outputs})


def _about_pull_request(inputs: BriefInputs) -> list[str]:
    target, template = inputs.job.request.destination.pull_request, inputs.documents.get("template")
    if not target:
        return []
    if target.number:
        return [prompt("replies"), listing("The threads:", target.threads)] if target.threads else []
    log = listing("The latest subjects in the project's log:", inputs.documents.get("log", "").splitlines())
    return [prompt("pull_request"), log, f"The project's template:\n{template}" if template else ""]


def _tests(tests: Tests) -> list[str]:
    return [
        f"Of the tests, {tests.passed} pass and {tests.skipped} are skipped.",
        f"{tests.failed} fail, as they did before the job." if tests.failed else "",
        listing("These tests fail without the change, and pass with it:", tests.fixed[:MOST_TESTS]),
        listing("These tests pass, but cannot even be loaded without the change:", tests.new[:MOST_TESTS]),
    ]


def _what_was_asked(inputs: BriefInputs, work: UnderReview) -> list[Part]:
    changed = [path for file in parse_diff(work.diff) for path in (file.path, file.old_path) if path]
    return [
        user_words(inputs.job),
        Part("requirements", 0.2, [inputs.documents.get("requirements", "")], whole=True),
        settled_facts(inputs),
        Part("project_instructions", 0.1, instructions.for_reviewer(inputs, changed)),
    ]


def _the_work(inputs: BriefInputs, work: UnderReview) -> list[Part]:
    """Each file is an item of its own, so that a huge one is cut and takes no room from the others."""
    reasons, files = inputs.job.route.reasons if inputs.job.route.floor.verdict else [], parse_diff(work.diff)
    patches = _patches(files)
    return [
        Part("earlier_reviews", 0.15, list(filter(None, map(_found_by, work.earlier_verdicts)))),
        Part("look_closely", 0.1, [listing("The work is held to be risky:", reasons), *work.concerns]),
        Part("changed_files", 0.2, ["\n".join(map(_in_one_line, files))]),
        Part("diff", 1.0, patches[:MOST_FILES]),
        Part("rest_of_diff", 0, patches[MOST_FILES:], whole=True),
        Part("report", 1.0, [work.report or ("" if files else "Nothing was changed or reported.")]),
    ]


def _found_by(verdict: Verdict) -> str:
    unmet = [f"unmet: {one.text}" for one in verdict.requirements if not one.met]
    return listing(f"Earlier, the {verdict.text} and found:", [*unmet, *verdict.findings])


def _in_one_line(file: FileDiff) -> str:
    size = "binary" if file.binary else f"+{len(file.added)} -{len(file.removed)}"
    return f"{file.path} ({f'renamed from {file.old_path}' if file.status == 'renamed' else file.status}, {size})"


def _patches(files: Sequence[FileDiff]) -> list[str]:
    """Where not all can be shown, one of each kind comes first: code before other files, rare before usual."""
    if len(files) <= MOST_FILES:
        return list(map(_patch, files))
    kinds = [re.sub(r"\w*\d\w*|\s+", "", "".join([*file.removed[:5], *file.added[:5]]))[:200] for file in files]
    alike, seen = Counter(kinds), Counter[str]()
    ranks: list[tuple[int, ...]] = []
    in_folder = Counter(posixpath.dirname(file.path) for file in files)
    for file, kind in zip(files, kinds, strict=True):
        seen[kind] += 1
        is_other = not CODE.search(file.path) or not file.lines
        ranks.append((seen[kind], is_other, alike[kind], in_folder[posixpath.dirname(file.path)], len(ranks)))
    return [_patch(files[rank[-1]]) for rank in sorted(ranks)]


def _patch(file: FileDiff) -> str:
    if is_a("locks", file.path) and len(file.patch) > LOCK_FILE_CHARS:
        return f"{file.patch[:LOCK_FILE_CHARS]}…\n[The rest of this lock file's change is left out.]"
    return _PLAIN_HEADER.sub(r"\1", file.patch, count=1)

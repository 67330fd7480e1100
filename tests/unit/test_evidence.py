"""What a job may claim, given its checks and verdicts."""

import pytest

from tierwork.cli.job_summary import evidence_lines
from tierwork.config.settings import JobSettings
from tierwork.config.text import whole_sentences
from tierwork.orchestrator.model.commands import Commands, Origin
from tierwork.orchestrator.model.evidence import CheckResult, Evidence, Requirement, Verdict
from tierwork.orchestrator.model.request import Destination, JobRequest, UserPlan
from tierwork.orchestrator.model.states import FINAL, SubtaskKind, SubtaskState
from tierwork.orchestrator.plans.schema import PlanSettings, SubtaskSpec
from tierwork.orchestrator.reports.claims import claims
from tierwork.orchestrator.reports.criteria import findings
from tierwork.orchestrator.reports.evidence import EvidenceView
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.tables import Job, Subtask

TEST = "sh check.sh"
WITH_TEST = Commands().adding([TEST], Origin.PROJECT)
PASSES, FAILS = CheckResult(exit_code=0), CheckResult(exit_code=1)
CRITERION = {"spec": {"criteria": [{"text": "It works.", "check": TEST}]}}


def evidence(changes, *verdicts, check=None, acceptance="", plan=None, commands=WITH_TEST, **stored):
    """`changes` maps each subtask to its paths, in the order of their commits, which are named after them."""
    head, subtasks = "start", []
    for id, paths in changes.items():
        spec = SubtaskSpec(id=id, brief="Do it.", acceptance="" if subtasks else acceptance)
        work = {"base": head, "work": id, "changed_paths": paths, "attempt": 1, "state": SubtaskState.DONE}
        own = tuple(one for one in verdicts if one.of == id)
        subtasks.append(Subtask(job_id="j", id=id, kind=SubtaskKind.AGENT, spec=spec, verdicts=own, **work))
        head = id
    final = next((one for one in verdicts if one.final), None)
    stored = Evidence(**{"changed": True, "checks": {TEST: check} if check else {}, "final_review": final} | stored)
    request = JobRequest(work=UserPlan(), destination=Destination(branch="b", output_dir="o"))
    about = {"request": request, "settings": JobSettings(), "plan_settings": PlanSettings(**plan or {})}
    job = Job(id="j", commands=commands, evidence=stored, head=head, **about)
    return EvidenceView(JobView(job, subtasks, [], {}, [], [], 0, 0, 0))


def verdict(of, commit, passed=True, listed=None, findings=(), attempt=1, tried=True):
    seen = {"evidence": "I tried.", "tried": tried}
    requirements = [Requirement(text=text, met=met, **seen) for text, met in (listed or {}).items()]
    said = {"passed": passed, "findings": findings, "requirements": requirements}
    return Verdict(reviewer="reviewer", tier="high", of=of, attempt=attempt, commit=commit, final=of == FINAL, **said)


@pytest.mark.parametrize(
    ("check", "stored", "proves"),
    [
        (PASSES.but(fails_without_change=True), {}, True),
        (PASSES.but(fails_without_change=False), {}, False),
        (PASSES, {}, False),
        (FAILS.but(fails_without_change=True), {}, False),
        (PASSES.but(fails_without_change=True), {"flaky": [TEST]}, False),
        (PASSES.but(fails_without_change=True), {"changed": False}, False),
    ],
)
def test_a_check_proves_a_change_if_it_passes_with_it_and_fails_without_it_not_by_chance(check, stored, proves):
    assert evidence({"A": ["a"]}, check=check, **stored).status.proven_by == [TEST] * proves


def test_a_check_on_untouched_files_is_no_evidence():
    seen = evidence({"A": ["a"], "undo": ["a"]}, check=PASSES, plan=CRITERION, changed=False)
    assert seen.status.passed == []
    assert findings(seen)[0].standing == "unverified"


@pytest.mark.parametrize(
    ("later", "given", "standing"),
    [
        (["b"], verdict("A", "A"), "reviewed"),
        (["b"], verdict("A", "A", listed={"it is fast; it is SMALL": True}), "verified"),
        (["b"], verdict("A", "A", listed={"It is fast": True, "It is small": True}), "verified"),
        (["b"], verdict("A", "A", listed={"It is fast": True}), "reviewed"),
        (["b"], verdict("A", "A", listed={"It is fast": True, "It is small": True}, tried=False), "reviewed"),
        (["b"], verdict("A", "A", attempt=0), "unverified"),
        (["a"], verdict("A", "A", listed={"It is fast": True, "It is small": True}), "unverified"),
        (["a"], verdict(FINAL, "B", listed={"It is fast": True, "It is small": True}), "verified"),
        (["b"], verdict(FINAL, "B", passed=False, listed={"It is small": False}), "failed"),
        (["b"], verdict(FINAL, "A"), "unverified"),
    ],
)
def test_acceptance_is_verified_only_by_a_reviewer_who_confirmed_it_on_the_delivered_files(later, given, standing):
    seen = evidence({"A": ["a"], "B": later}, given, acceptance="1. It is fast.\nIt is small.")
    assert findings(seen)[0].standing == standing


def test_only_a_verdict_on_the_whole_delivered_change_makes_it_reviewed():
    one, two = {"A": ["a"]}, {"A": ["a"], "B": ["b"]}
    assert evidence(one, verdict("A", "A")).status.reviewed
    assert evidence(two, verdict(FINAL, "B")).status.reviewed
    assert not evidence(two, verdict("A", "A"), verdict("B", "B")).status.reviewed
    assert not evidence(two, verdict(FINAL, "A")).status.reviewed
    assert not evidence(one, verdict("A", "A"), verdict(FINAL, "A", passed=False)).status.reviewed


def test_a_criterion_that_the_final_reviewer_confirmed_is_stated_once_with_what_it_saw():
    plan = {"spec": {"criteria": [{"text": "It is fast."}]}}
    seen = evidence({"A": ["a"]}, verdict(FINAL, "A", listed={"it is fast": True, "It is small": True}), plan=plan)
    assert [(one.label, one.text, one.detail) for one in claims(seen) if one.text.lower().startswith("it is")] == [
        ("Verified", "It is small", "I tried."),
        ("Verified", "It is fast.", "I tried."),
    ]


def test_a_criterion_says_when_its_check_passes_without_the_change_too():
    [finding] = findings(evidence({"A": ["a"]}, check=PASSES.but(fails_without_change=False), plan=CRITERION))
    assert [proof.text for proof in finding.proofs] == ["passed on the result, but does so without the change too."]


def test_the_last_lines_end_with_what_is_open():
    seen = evidence(
        {"A": ["a"], "B": ["b"]},
        *(verdict(id, id, findings=["quality: long names are cut"]) for id in "AB"),
        verdict(FINAL, "A", passed=False, listed={"A discount": True, "No gift cards": False}, findings=["blocks"]),
        check=FAILS,
        commands=WITH_TEST.with_baseline([TEST]).dropping("make setup", "did not work here"),
    )
    assert list(evidence_lines(claims(seen))) == [
        "  Tests:         No check reported its tests one by one, so only exit statuses count.",
        "  Note:          quality: long names are cut",
        "  STILL FAILING: `sh check.sh` failed before the job, and still does.",
        "  NOT MET:       No gift cards (I tried.)",
        "  NOT RUN:       `make setup` did not work here.",
        "  NOT REVIEWED:  No reviewer passed the whole change.",
    ]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("It is short", "It is short"),
        ("One. Two is in v1.2, e.g. here and there.", "One. (The rest is in X.)"),
        ("- One\n- Two is wrapped\nover two lines", "- One (The rest is in X.)"),
        ("One sentence that does not fit at all.", "(This is too long to show. See X.)"),
    ],
)
def test_a_text_is_cut_only_between_sentences(text, shown):
    assert whole_sentences(text, 30, "X") == shown

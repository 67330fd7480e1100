"""What a job may claim, given its checks and verdicts."""

import pytest

from tierwork.cli.job_summary import evidence_lines
from tierwork.config.settings import JobSettings
from tierwork.config.text import whole_sentences
from tierwork.orchestrator.domain.found_commands import FoundCommands
from tierwork.orchestrator.domain.states import FINAL, PREFLIGHT, EventKind, SubtaskState
from tierwork.orchestrator.outputs.claims import claims
from tierwork.orchestrator.outputs.criteria import findings
from tierwork.orchestrator.outputs.evidence import Evidence
from tierwork.orchestrator.plans.schema import JobRequest, PlanSettings, SubtaskSpec
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.tables import Event, Job, Subtask

TEST = "sh check.sh"


def evidence(changes, *events, from_task=False, acceptance="", plan=None, **fields):
    """`changes` maps each subtask to its paths, in the order of their commits, which are named after them."""
    head, subtasks = "start", []
    for id, paths in changes.items():
        spec = SubtaskSpec(id=id, brief="Do it.", acceptance="" if subtasks else acceptance)
        work = {"base": head, "work": id, "changed_paths": paths, "attempt": 1}
        subtasks.append(Subtask(job_id="j", id=id, spec=spec, state=SubtaskState.DONE, **work))
        head = id
    subtasks = subtasks or [Subtask(job_id="j", id="A", spec=SubtaskSpec(id="A", brief="Do it."))]
    request = JobRequest(needs_proof=from_task, branch="b", output_dir="o")
    fields |= {"settings": JobSettings(), "plan_settings": PlanSettings(**{"checks": [TEST], **(plan or {})})}
    job = Job(id="j", runner="r", request=request, source=None, route=None, base="", start="start", head=head, **fields)
    return Evidence(JobView(job, subtasks, [], {}, [], [], events, 0, 0))


def event(kind, by, attempt=1, **data):
    return Event(job_id="j", subtask_id=by, attempt=attempt, at=0, kind=kind, text="reviewer judged it", data=data)


def check(commit, exit_code=0, by=FINAL, kind=EventKind.CHECK, attempt=1, tree=None):
    return event(kind, by, attempt, command=TEST, commit=commit, tree=tree or commit, exit_code=exit_code)


def verdict(of, commit, passed=True, listed=None, findings=(), attempt=1):
    requirements = [{"text": text, "met": met, "evidence": "I tried."} for text, met in (listed or {}).items()]
    data = {"passed": passed, "findings": findings, "requirements": requirements, "final": of == FINAL}
    return event(EventKind.VERDICT, of, attempt, of=of, reviewer="reviewer", commit=commit, **data)


RED_BEFORE = check("start", 1, by=PREFLIGHT)


@pytest.mark.parametrize(
    ("paths", "proven"),
    [(["shop.py"], [TEST]), (["shop.py", "test_shop.py"], []), (["check.sh"], []), (["conftest.py"], []), ([], [])],
)
def test_with_your_own_plan_a_fixed_check_proves_it_only_if_its_tests_are_known_to_be_untouched(paths, proven):
    status = evidence({"A": paths}, RED_BEFORE, check("A")).status
    assert (status.passed, status.proven_by, status.already_failing) == ([TEST], proven, [])


def test_a_failure_without_the_change_is_no_proof_if_it_is_flaky_or_was_for_an_earlier_head():
    def proven_by(*events):
        without = check("overlay", 1, kind=EventKind.CHECK_WITHOUT_CHANGE)
        return evidence({"A": ["a"], "B": ["b"]}, without, *events, from_task=True).status.proven_by

    assert proven_by(check("B")) == [TEST]
    assert proven_by(check("B"), event(EventKind.FLAKY, FINAL, command=TEST)) == []
    assert proven_by(check("A"), check("B", attempt=2)) == []


@pytest.mark.parametrize("changes", [{}, {"A": ["a"], "undo": ["a"]}])
def test_a_check_on_untouched_files_is_no_evidence(changes):
    plan = {"spec": {"criteria": [{"text": "It works.", "check": TEST}]}}
    seen = evidence(changes, check("start", by=PREFLIGHT), check("undo", tree="start"), plan=plan)
    assert (seen.status.passed, findings(seen)[0].standing) == ([], "unverified")


@pytest.mark.parametrize(
    ("later", "given", "standing"),
    [
        (["b"], verdict("A", "A"), "reviewed"),
        (["b"], verdict("A", "A", listed={"it is fast; it is SMALL": True}), "verified"),
        (["b"], verdict("A", "A", listed={"It is fast": True, "It is small": True}), "verified"),
        (["b"], verdict("A", "A", listed={"It is fast": True}), "reviewed"),
        (["b"], verdict("A", "A", attempt=0), "unverified"),
        (["a"], verdict("A", "A", listed={"It is fast": True, "It is small": True}), "unverified"),
        (["a"], verdict(FINAL, "B", listed={"It is fast": True, "It is small": True}), "verified"),
        (["b"], verdict(FINAL, "B", passed=False, listed={"It is small": False}), "failed"),
        (["b"], verdict(FINAL, "A"), "unverified"),
    ],
)
def test_acceptance_is_verified_only_by_a_reviewer_who_confirmed_it_on_the_delivered_files(later, given, standing):
    seen = evidence({"A": ["a"], "B": later}, check("B"), given, acceptance="1. It is fast.\nIt is small.")
    assert findings(seen)[0].standing == standing


def test_only_a_verdict_on_the_whole_delivered_change_makes_it_reviewed():
    one, two = {"A": ["a"]}, {"A": ["a"], "B": ["b"]}
    assert evidence(one, verdict("A", "A")).status.reviewed
    assert evidence(two, verdict(FINAL, "B")).status.reviewed
    assert not evidence(two, verdict("A", "A"), verdict("B", "B")).status.reviewed
    assert not evidence(two, verdict(FINAL, "A")).status.reviewed
    assert not evidence(one, verdict("A", "A"), verdict(FINAL, "A", passed=False)).status.reviewed


def test_a_change_to_the_script_of_the_setup_keeps_a_fixed_check_from_proving_it():
    seen = evidence({"A": ["install.sh"]}, RED_BEFORE, check("A"), plan={"setup": "sh install.sh"})
    assert (seen.status.passed, seen.status.proven_by) == ([TEST], [])


def test_a_criterion_that_the_final_reviewer_confirmed_is_stated_once_with_what_it_saw():
    plan = {"checks": [], "spec": {"criteria": [{"text": "It is fast."}]}}
    seen = evidence({"A": ["a"]}, verdict(FINAL, "A", listed={"it is fast": True, "It is small": True}), plan=plan)
    assert [(one.label, one.text, one.detail) for one in claims(seen) if one.text.lower().startswith("it is")] == [
        ("Verified", "It is fast.", "I tried."),
        ("Met", "It is small", "I tried."),
    ]


def test_a_criterion_says_when_its_check_passes_without_the_change_too():
    plan = {"spec": {"criteria": [{"text": "It works.", "check": TEST}]}}
    without = check("overlay", kind=EventKind.CHECK_WITHOUT_CHANGE)
    [finding] = findings(evidence({"A": ["a"]}, check("A"), without, from_task=True, plan=plan))
    assert [proof.text for proof in finding.proofs] == ["passed on the result, but does so without the change too."]


def test_the_last_lines_end_with_what_is_open():
    seen = evidence(
        {"A": ["a"], "B": ["b"]},
        RED_BEFORE,
        *(verdict(id, id, findings=["quality: long names are cut"]) for id in "AB"),
        check("B", 1),
        verdict(FINAL, "A", passed=False, listed={"A discount": True, "No gift cards": False}, findings=["blocks"]),
        found=FoundCommands(dropped=["make setup"]),
    )
    assert list(evidence_lines(claims(seen))) == [
        "  Note:          quality: long names are cut",
        "  STILL FAILING: `sh check.sh` failed before the job, and still does.",
        "  NOT MET:       No gift cards (I tried.)",
        "  NOT RUN:       `make setup` did not work here, so the job went on without it.",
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

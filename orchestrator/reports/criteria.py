"""Ties each acceptance criterion to the evidence for it or against it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto

from tierwork.orchestrator.briefs import briefs
from tierwork.orchestrator.engine import questions
from tierwork.orchestrator.model.answers import is_yes
from tierwork.orchestrator.model.evidence import Verdict
from tierwork.orchestrator.model.states import SubtaskState
from tierwork.orchestrator.plans.schema import Criterion
from tierwork.orchestrator.reports.evidence import EvidenceView
from tierwork.orchestrator.store.tables import Subtask


class Standing(StrEnum):
    """From worst to best."""

    FAILED = auto()
    UNVERIFIED = auto()
    REVIEWED = auto()  # a reviewer passed the work, but did not try this criterion
    VERIFIED = auto()


_rank = list(Standing).index


@dataclass(frozen=True)
class Proof:
    standing: Standing
    text: str
    command: str | None = None


@dataclass(frozen=True)
class Finding:
    criterion: str
    standing: Standing
    proofs: Sequence[Proof]  # the worst first


def findings(evidence: EvidenceView) -> list[Finding]:
    """One per criterion. Where there are none, the subtasks' `acceptance` stands in."""
    view = evidence.view
    if not (spec := view.job.plan_settings.spec) or not spec.criteria:
        stated = (one for one in view.subtasks if one.spec.acceptance.strip())
        return [_finding(evidence, Criterion(text=one.spec.acceptance), [one], f"{one.id}: ") for one in stated]
    was_split = {subtask.parent for subtask in view.subtasks}
    answering: dict[str | None, list[Subtask]] = defaultdict(list)
    for subtask in view.subtasks:
        for id in briefs.answers_for(subtask) - ({subtask.id} & was_split):
            answering[id].append(subtask)
    return [_finding(evidence, criterion, answering[criterion.subtask]) for criterion in spec.criteria]


def _finding(evidence: EvidenceView, criterion: Criterion, subtasks: Sequence[Subtask], prefix: str = "") -> Finding:
    """Each source of evidence is enough alone, but the subtasks that share a criterion must all meet it."""
    sources = [[_review(evidence, subtask, criterion.text) for subtask in subtasks]]
    if evidence.final_verdict:
        sources.append(_read(evidence.final_verdict, criterion.text))
    if criterion.check:
        sources.append([_check(evidence, criterion.check)])
    if criterion.by_person:
        sources.append([_confirmation(evidence, criterion)])
    proofs = sorted(dict.fromkeys(proof for source in sources for proof in source), key=lambda one: _rank(one.standing))
    if not proofs:
        proofs = [Proof(Standing.UNVERIFIED, "No check, reviewer or person is tied to it.")]
    if proofs[0].standing in (Standing.FAILED, proofs[-1].standing):
        standing = proofs[0].standing
    elif criterion.by_person:
        standing = sources[-1][0].standing
    else:
        standing = max((min((one.standing for one in source), key=_rank) for source in sources if source), key=_rank)
    return Finding(prefix + criterion.text, standing, proofs)


def _check(evidence: EvidenceView, command: str) -> Proof:
    if (run := evidence.stored.checks.get(command)) is None:
        return Proof(Standing.UNVERIFIED, "has not run on the result.", command)
    if code := run.exit_code:
        return Proof(Standing.FAILED, f"failed with {code} on the result.", command)
    if run.tests_passed == 0:
        return Proof(Standing.UNVERIFIED, "passed, but ran no test.", command)
    if not evidence.stored.changed:
        return Proof(Standing.UNVERIFIED, "ran only on files that the job did not change.", command)
    if run.fails_without_change is False:
        return Proof(Standing.VERIFIED, "passed on the result, but does so without the change too.", command)
    return Proof(Standing.VERIFIED, "passed on the result.", command)


def _review(evidence: EvidenceView, subtask: Subtask, text: str) -> Proof:
    if subtask.state != SubtaskState.DONE:
        return Proof(Standing.UNVERIFIED, f"Subtask {subtask.id} is not done ({subtask.state}).")
    if not (verdicts := subtask.last_verdicts):
        return Proof(Standing.UNVERIFIED, f"Subtask {subtask.id} had no review of its own.")
    if not (current := [verdict for verdict in verdicts if not evidence.is_outdated(verdict, subtask)]):
        return Proof(Standing.UNVERIFIED, f"The review of {subtask.id} no longer counts, because of a later change.")
    proofs = sorted((proof for one in current for proof in _read(one, text)), key=lambda proof: _rank(proof.standing))
    if not proofs:
        return Proof(Standing.FAILED, f"The {current[-1].text}.")
    return proofs[0] if proofs[0].standing == Standing.FAILED else proofs[-1]


def _read(verdict: Verdict, text: str) -> list[Proof]:
    """What a verdict says of a criterion. One of several lines may be confirmed line by line."""
    reviewer, listed = verdict.reviewer, {normalized(one.text): one for one in verdict.requirements}
    parts = [normalized(text)] if normalized(text) in listed else list(filter(None, map(normalized, text.splitlines())))
    named = [listed[part] for part in parts if part in listed]
    if unmet := [one for one in named if not one.met]:
        return [Proof(Standing.FAILED, f"The {reviewer} found it unmet. {unmet[0].evidence}".strip())]
    if named and len(named) == len(parts):
        seen = " ".join(one.evidence for one in named)
        if all(one.tried for one in named):
            return [Proof(Standing.VERIFIED, f"The {reviewer} tried it. {seen}".strip())]
        return [Proof(Standing.REVIEWED, f"The {reviewer} confirmed it by reading. {seen}".strip())]
    if verdict.passed:
        return [Proof(Standing.REVIEWED, f"The {verdict.text}, but did not confirm this.")]
    return []


def normalized(text: str) -> str:
    """Without case, punctuation and a list's numbering, which a reviewer may not copy."""
    return " ".join(re.findall(r"\w+|[<>=]", re.sub(r"^\s*\d+[.)]\s", "", text.casefold())))


def _confirmation(evidence: EvidenceView, criterion: Criterion) -> Proof:
    question = questions.confirmation(evidence.view.questions, criterion)
    if question is None or question.answer is None:
        return Proof(Standing.UNVERIFIED, "Only a person can confirm it, and nobody has.")
    standing = Standing.VERIFIED if is_yes(question.answer) else Standing.FAILED
    return Proof(standing, f"A person answered {question.id}: {question.answer}")

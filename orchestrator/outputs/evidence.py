"""Ties each criterion to what the runtime saw. What an agent says of its own work is not evidence."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from tierwork.orchestrator.briefs import briefs
from tierwork.orchestrator.domain.answers import is_yes
from tierwork.orchestrator.domain.states import EventKind, SubtaskState
from tierwork.orchestrator.plans.schema import Criterion
from tierwork.orchestrator.store import questions
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.tables import Event, Subtask

Standing = Literal["failed", "unverified", "verified"]  # as strings, they compare from worst to best


@dataclass(frozen=True)
class Proof:
    standing: Standing
    text: str
    command: str | None = None


@dataclass(frozen=True)
class Finding:
    criterion: str
    proofs: Sequence[Proof]

    @property
    def standing(self) -> Standing:
        return min(proof.standing for proof in self.proofs)


class Evidence:
    def __init__(self, view: JobView, events: Sequence[Event]) -> None:
        self._view = view
        # By subtask and attempt: what was run and judged, each with its line in the ledger.
        self.seen: dict[tuple[str | None, int | None], list[tuple[int, Event]]] = defaultdict(list)
        for line, event in enumerate(events, 1):
            if event.kind in (EventKind.SETUP, EventKind.RUN, EventKind.CHECK, EventKind.VERDICT):
                self.seen[event.subtask_id, event.attempt].append((line, event))
        self._runs = {
            e.data["command"]: e for e in events if e.kind == EventKind.CHECK and e.data["commit"] == view.job.head
        }
        self._verdicts: dict[str, dict[str, Event]] = defaultdict(dict)  # each reviewer's last word on a subtask
        for event in (event for event in events if event.kind == EventKind.VERDICT):
            self._verdicts[event.data["of"]][event.data["reviewer"]] = event
        self._was_split = {subtask.parent for subtask in view.subtasks}
        self._answering: dict[str | None, list[Subtask]] = defaultdict(list)
        for subtask in view.subtasks:
            for id in briefs.answers_for(subtask) - ({subtask.id} & self._was_split):
                self._answering[id].append(subtask)

    def findings(self) -> list[Finding]:
        """One per criterion. Where there are none, the subtasks' `acceptance` stands in."""
        if (spec := self._view.job.plan_settings.spec) and spec.criteria:
            nothing = [Proof("unverified", "No check, reviewer or person is tied to it.")]
            return [Finding(criterion.text, list(self._proofs(criterion)) or nothing) for criterion in spec.criteria]
        stated = (subtask for subtask in self._view.subtasks if subtask.spec.acceptance.strip())
        return [Finding(f"{one.id}: {one.spec.acceptance}", self._acceptance(one)) for one in stated]

    def checks(self) -> list[Proof]:
        """How each command that must pass on the result stands there."""
        own = (command for one in self._view.subtasks if one.state == SubtaskState.DONE for command in one.spec.checks)
        return [self._check(command) for command in dict.fromkeys([*self._view.job.plan_settings.final_checks, *own])]

    def _proofs(self, criterion: Criterion) -> Iterator[Proof]:
        if criterion.check:
            yield self._check(criterion.check)
        if criterion.by_person:
            yield self._confirmation(criterion)
        for proof in (proof for subtask in self._answering[criterion.subtask] for proof in self._reviews(subtask)):
            if proof.standing != "unverified" or not (criterion.check or criterion.by_person):
                yield proof

    def _acceptance(self, subtask: Subtask) -> list[Proof]:
        """A subtask's own checks were written for its acceptance, so they count where no reviewer was due."""
        reviews = self._reviews(subtask)
        if subtask.state != SubtaskState.DONE or not subtask.spec.checks:
            return reviews
        return [*map(self._check, subtask.spec.checks), *(one for one in reviews if one.standing != "unverified")]

    def _check(self, command: str) -> Proof:
        if (run := self._runs.get(command)) is None:
            return Proof("unverified", "has not run on the result.", command)
        if code := run.data["exit_code"]:
            return Proof("failed", f"failed with {code} on {run.data['commit'][:10]}.", command)
        return Proof("verified", f"passed on {run.data['commit'][:10]}.", command)

    def _reviews(self, subtask: Subtask) -> list[Proof]:
        if subtask.state != SubtaskState.DONE:
            return [Proof("unverified", f"Subtask {subtask.id} is not done ({subtask.state}).")]
        verdicts = self._verdicts[subtask.id].values() if subtask.verdict_tier else []
        proofs = [Proof("verified" if one.data["passed"] else "failed", f"The {one.text}.") for one in verdicts]
        return proofs or [Proof("unverified", f"No reviewer judged {subtask.id}.")]

    def _confirmation(self, criterion: Criterion) -> Proof:
        question = questions.confirmation(self._view.questions, criterion)
        if question is None or question.answer is None:
            return Proof("unverified", "Only a person can confirm it, and nobody has.")
        standing: Standing = "verified" if is_yes(question.answer) else "failed"
        return Proof(standing, f"A person answered {question.id}: {question.answer}")

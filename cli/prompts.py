"""Asks the person at the terminal for what a job waits for, or for what they want to add to it."""

import os
import select
import shlex
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tierwork.cli import terminal
from tierwork.cli.job_summary import warn_if_taken_as_no
from tierwork.config.errors import TierworkError
from tierwork.orchestrator import Client, JobStatus
from tierwork.orchestrator.model.answers import is_placeholder
from tierwork.orchestrator.model.states import EventKind, JobState, JobWait
from tierwork.orchestrator.reports import output_folder
from tierwork.orchestrator.reports.status import QuestionStatus

POLL_SECONDS = 0.5
_DECISIONS = (EventKind.PLAN_REJECTED, EventKind.APPROVED, EventKind.WOKEN)


class _DecidedElsewhere(Exception):
    """It was decided elsewhere while the prompt was open."""


def resolve(client: Client, job: JobStatus, after: int) -> bool:
    """Says whether anything was decided after that event, here or elsewhere, so that the job may go on."""
    if job.waiting_for not in (JobWait.APPROVAL, JobWait.ANSWER):
        return False
    with suppress(EOFError, _DecidedElsewhere):
        (_approval if job.waiting_for == JobWait.APPROVAL else _answers)(client, job.job)
    if client.status(job.job).state != JobState.WAITING:
        return True
    return any(event.event in _DECISIONS for event in client.events(job.job, after=after))


def tell(client: Client, id: str) -> None:
    try:
        # The prompt stays open even if the job ends, or the shell would get the rest of the line.
        if text := _ask("Add to the task (Enter for nothing): ", lambda: True, pasted=True):
            client.tell(id, text)
            terminal.say("Added to the task.")
    except TierworkError as error:
        terminal.warn(error)
    except EOFError:
        pass


def _ask(prompt: str, is_open: Callable[[], bool], *, pasted: bool = False) -> str:
    """With `pasted`, lines that arrive together are one reply, so that none is taken for the next."""
    print(prompt, end="", file=terminal.stream(), flush=True)
    while not _is_typed(POLL_SECONDS):
        if not is_open():
            terminal.say("", "That was decided elsewhere.")
            raise _DecidedElsewhere
    if not (typed := os.read(sys.stdin.fileno(), 2**16)):
        terminal.say("")
        raise EOFError
    while pasted and _is_typed(0.05) and (more := os.read(sys.stdin.fileno(), 2**16)):
        typed += more
    return typed.decode(sys.stdin.encoding, errors="replace").strip()


def _is_typed(seconds: float) -> bool:
    return bool(select.select([sys.stdin], [], [], seconds)[0])


def _approval(client: Client, id: str) -> None:
    def is_open() -> bool:
        return client.status(id).waiting_for == JobWait.APPROVAL

    details = client.details(id)
    folder = details.status.output_dir
    seen = _show_task(client, id, folder)
    while is_open():
        edited = output_folder.edited_plan(folder)
        try:
            match _ask(_choices(edited=bool(edited), can_reject=details.can_reject), is_open).lower():
                case "a" | "approve" | "y" | "yes":
                    client.approve(id, edited, seen=seen)
                    return
                case "e" | "edit":
                    _edit(client, id, folder)
                case "u" | "undo" if edited:
                    edited.unlink()
                    client.write_documents(id)
                case "r" | "reject" if details.can_reject and _reject(client, id, is_open, seen):
                    return
                case "l" | "later" | "n" | "no" | "q":
                    return
        except TierworkError as error:
            if is_open() and client.status(id).versions["approve"] not in seen:
                seen = _show_task(client, id, folder)
            terminal.warn(error)


def _reject(client: Client, id: str, is_open: Callable[[], bool], seen: list[str]) -> bool:
    if comment := _ask("What should change? ", is_open, pasted=True):
        client.reject(id, comment, seen=seen)
    return bool(comment)


def _show_task(client: Client, id: str, folder: str) -> list[str]:
    """Returns the versions of what the person has now seen."""
    from rich.console import Console
    from rich.markdown import Markdown

    seen = list(client.status(id).versions.values())
    client.write_documents(id)  # a change that was made on another machine is not in this folder yet
    text = Path(folder, "TASK.md").read_text(encoding="utf-8")
    Console(file=terminal.stream()).print("", Markdown(text, code_theme="ansi_dark", hyperlinks=False), "")
    return seen


def _choices(*, edited: bool, can_reject: bool) -> str:
    choices = ["[a]pprove your edited plan", "[e]dit", "[u]ndo the edits"] if edited else ["[a]pprove", "[e]dit"]
    if can_reject:
        choices.append("[r]eject with a comment")
    return ", ".join([*choices, "[l]ater? "])


def _edit(client: Client, id: str, folder: str) -> None:
    editor, file = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi", Path(folder, output_folder.PLAN)
    if subprocess.run(f"{editor} {shlex.quote(str(file))}", shell=True, stdout=terminal.stream()).returncode:
        terminal.warn(f"{editor} did not end well. Set $EDITOR to use another, or edit {file} in another window.")
    elif output_folder.edited_plan(folder):
        ids = client.check_plan(id, file)
        terminal.say(f"The edited plan is valid. Its subtasks: {terminal.one_line(', '.join(ids))}")
    else:
        terminal.say("The plan is unchanged.")


def _answers(client: Client, id: str) -> None:
    for question in client.details(id).open_questions:
        with suppress(_DecidedElsewhere):
            _answer(client, id, question)


def _answer(client: Client, id: str, question: QuestionStatus) -> None:
    def is_open() -> bool:
        return question in client.details(id).open_questions

    if is_open():
        asker = f" from {question.subtask}" if question.subtask else ""
        terminal.say("", f"{question.id}{asker}: {question.question}", *filter(None, [question.context]))
    while is_open() and not is_placeholder(text := _ask("Your answer (Enter for later): ", is_open, pasted=True)):
        try:
            client.answer(id, {question.id: text})
            warn_if_taken_as_no(client.details(id), [question.id])
        except TierworkError as error:
            terminal.warn(error)

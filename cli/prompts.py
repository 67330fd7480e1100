"""Asks the person at the terminal for what a job waits for."""

import os
import select
import shlex
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tierwork.cli import terminal
from tierwork.config.errors import TierworkError
from tierwork.orchestrator import Client, JobStatus, approvals
from tierwork.orchestrator.domain.answers import is_placeholder
from tierwork.orchestrator.outputs import output_folder
from tierwork.orchestrator.plans.files import dump_plan
from tierwork.orchestrator.store import jobs, queries, user_actions
from tierwork.orchestrator.store.tables import Job, Question
from tierwork.orchestrator.store.transactions import Store

LOOK_SECONDS = 0.5


class _Overtaken(Exception):
    """It was decided elsewhere while the prompt was open."""


def resolve(store: Store, job: JobStatus, after: int) -> bool:
    """Says whether anything was decided after that event, here or elsewhere, so that the job may go on."""
    if job.waiting_for not in ("approval", "answer"):
        return False
    with suppress(EOFError, _Overtaken):
        (_approval if job.waiting_for == "approval" else _answers)(store, job.job)
    now, events = queries.events_after(store, job.job, after)
    return now.state != "waiting" or any(event.kind in ("plan_rejected", "approved", "woken") for event in events)


def _ask(prompt: str, is_open: Callable[[], bool], *, pasted: bool = False) -> str:
    """With `pasted`, lines that arrive together are one reply, so that none is taken for the next."""
    print(prompt, end="", file=terminal.stream(), flush=True)
    while not _is_typed(LOOK_SECONDS):
        if not is_open():
            terminal.say("", "That was decided elsewhere.")
            raise _Overtaken
    if not (typed := os.read(sys.stdin.fileno(), 2**16)):
        terminal.say("")
        raise EOFError
    while pasted and _is_typed(0.05) and (more := os.read(sys.stdin.fileno(), 2**16)):
        typed += more
    return typed.decode(sys.stdin.encoding, errors="replace").strip()


def _is_typed(seconds: float) -> bool:
    return bool(select.select([sys.stdin], [], [], seconds)[0])


def _approval(store: Store, id: str) -> None:
    def is_open() -> bool:
        return jobs.load(store, id).waiting_for == "approval"

    view = queries.job_view(store, id)
    job, file = view.job, Path(view.job.request.output_dir, output_folder.PLAN)
    _show(file.with_name("TASK.md"))
    while is_open():
        edited = output_folder.edited_plan(job)
        try:
            match _ask(_choices(job, edited=bool(edited)), is_open).lower():
                case "a" | "approve" | "y" | "yes":
                    Client(_store=store).approve(id, edited)
                    return
                case "e" | "edit":
                    _edit(store, view, file)
                case "u" | "undo" if edited:
                    edited.unlink()
                    output_folder.render(store, id)
                case "r" | "reject" if view.plan and not job.request.own_plan:
                    if comment := _ask("What should change? ", is_open, pasted=True):
                        user_actions.reject_plan(store, id, dump_plan(view.plan), comment)
                        return
                case "l" | "later" | "n" | "no" | "q":
                    return
        except TierworkError as error:
            terminal.warn(error)


def _show(page: Path) -> None:
    from rich.console import Console
    from rich.markdown import Markdown

    text = page.read_text(encoding="utf-8")
    Console(file=terminal.stream()).print("", Markdown(text, code_theme="ansi_dark", hyperlinks=False), "")


def _choices(job: Job, *, edited: bool) -> str:
    choices = ["[a]pprove your edited plan", "[e]dit", "[u]ndo the edits"] if edited else ["[a]pprove", "[e]dit"]
    return ", ".join([*choices, *["[r]eject with a comment"] * (not job.request.own_plan), "[l]ater? "])


def _edit(store: Store, view: queries.JobView, file: Path) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    if subprocess.run(f"{editor} {shlex.quote(str(file))}", shell=True, stdout=terminal.stream()).returncode:
        terminal.warn(f"{editor} did not end well. Set $EDITOR to use another, or edit {file} in another window.")
    elif output_folder.edited_plan(view.job):
        ids = [spec.id for spec in approvals.validated(store, view, file).subtasks]
        terminal.say(f"The edited plan is valid. Its subtasks: {terminal.one_line(', '.join(ids))}")
    else:
        terminal.say("The plan is unchanged.")


def _answers(store: Store, id: str) -> None:
    for question in queries.job_view(store, id).open_questions:
        with suppress(_Overtaken):
            _answer(store, question)


def _answer(store: Store, question: Question) -> None:
    def is_open() -> bool:
        return queries.is_open(store, question.job_id, question.number)

    if is_open():
        asker = f" from {question.subtask_id}" if question.subtask_id else ""
        terminal.say("", f"{question.id}{asker}: {question.text}", *filter(None, [question.context]))
    while is_open() and not is_placeholder(text := _ask("Your answer (Enter for later): ", is_open, pasted=True)):
        try:
            Client(_store=store).answer(question.job_id, {question.id: text})
        except TierworkError as error:
            terminal.warn(error)

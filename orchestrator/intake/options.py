"""Reads the flags of `run`, `submit` and `update` into a job's settings, request and commands."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypedDict

from pydantic import Field, ValidationError

from tierwork.config.errors import TierworkError, suggestion
from tierwork.config.files import home
from tierwork.config.loading import load_settings
from tierwork.config.schema import StrictModel, explain
from tierwork.config.secrets import redact
from tierwork.config.settings import JobSettings, identity
from tierwork.orchestrator.engine import permissions
from tierwork.orchestrator.git.clone import around
from tierwork.orchestrator.git.command import Git
from tierwork.orchestrator.model.request import MAX_TASK_CHARS, Destination, Issue, JobRequest, Start, Task, Work
from tierwork.orchestrator.plans.schema import ShellCommand, ShellCommands
from tierwork.orchestrator.store.transactions import Store
from tierwork.routing.overrides import check_overrides


class Options(TypedDict, total=False):
    """The flags of `tierwork submit`."""

    workspace: str | Path
    repo: str | None  # a name under [repositories], in place of a workspace
    plan: str | Path | None
    tag: str | None
    requirements: str | None
    setup: str | None
    checks: Sequence[str]
    yes: bool
    budget_usd: float | None
    tier: str | None
    mode: str | None
    category: str | None
    output_dir: str | Path | None
    branch: str | None
    squash: bool
    follows: str | None
    unattended: bool
    issue: int | str | None  # its number or its URL
    pr: bool
    settings: Sequence[str]  # as KEY=VALUE


class CommandFlags(StrictModel):
    setup: ShellCommand | None = None
    checks: ShellCommands = Field(default=[])


def read_settings(store: Store, options: Options, workspace: Path | None) -> JobSettings:
    """Also refuses the options that do not exist, or that this client may not give."""
    if unknown := sorted(options.keys() - Options.__optional_keys__):
        raise TypeError(f"unknown option {unknown[0]!r}.{suggestion(unknown[0], Options.__optional_keys__)}")
    permissions.check_options(store, (name for name, value in options.items() if value))
    check_overrides()
    budget = [] if (usd := options.get("budget_usd")) is None else [f"budget_usd={usd}"]
    settings = load_settings(workspace, [*options.get("settings", ()), *budget]).job
    permissions.check_budget(store, settings.budget_usd, "submit TASK")
    return settings


def with_author(settings: JobSettings, workspace: Path) -> JobSettings:
    """A sign-off with no author is the user's own, as git knows them."""
    if settings.author or not settings.sign_off:
        return settings
    git = clone.git if (clone := around(workspace)) else Git(workspace)
    name, email = (
        git.run("config", key, ok=(0, 1)).stdout.decode(errors="replace") for key in ("user.name", "user.email")
    )
    try:
        return settings.model_copy(update={"author": identity(f"{name.strip()} <{email.strip()}>")})
    except ValueError as error:
        message = "sign_off needs an author. Set git's user.name and user.email, or add --set 'author=Name <address>'."
        raise TierworkError("invalid-settings", message) from error


def read_commands(options: Options) -> CommandFlags:
    with _naming_flags():
        return CommandFlags.model_validate({name: options.get(name) for name in CommandFlags.model_fields})


def read_task(text: str) -> Task:
    if len(text) > MAX_TASK_CHARS:
        message = f"The task is over {MAX_TASK_CHARS:,} characters. Use --requirements FILE."
        raise TierworkError("invalid-option", message)
    return Task(text=redact(text).encode(errors="replace").decode())


def read_destination(job_id: str, options: Options) -> Destination:
    return Destination(
        branch=options.get("branch") or f"tierwork/{job_id}",
        output_dir=str(Path(options.get("output_dir") or home() / "jobs" / job_id).expanduser().absolute()),
        squash=bool(options.get("squash")),
    )


def read_request(
    options: Options, start: Start, work: Work, destination: Destination, by: str, issue: Issue | None = None
) -> JobRequest:
    if (source := str(options.get("requirements") or "")).strip() and "://" not in source:
        source = str(Path(os.path.expanduser(source)).absolute())  # `resume` may read it again, from another folder
    unattended = bool(options.get("unattended"))
    given = {name: options.get(name) for name in ("tier", "mode", "category")}
    with _naming_flags():
        return JobRequest(
            start=start,
            work=work,
            destination=destination,
            requirements=source or None,
            issue=issue,
            by=by,
            yes=options.get("yes") or unattended,
            unattended=unattended,
            **given,
        )


@contextmanager
def _naming_flags() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise TierworkError("invalid-option", explain(error, lambda place: f"--{place[0]}")) from error

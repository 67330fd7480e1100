"""Submits a job on a repository of the settings. This needs no checkout and no token: the fleet fetches the files."""

import re
from pathlib import Path

from tierwork.config.errors import TierworkError, suggestion
from tierwork.orchestrator.engine import tickets
from tierwork.orchestrator.git.command import Git
from tierwork.orchestrator.git.deliver_branch import check_name
from tierwork.orchestrator.git.snapshot import Source
from tierwork.orchestrator.intake import submission
from tierwork.orchestrator.intake.options import (
    Options,
    read_commands,
    read_destination,
    read_request,
    read_settings,
    read_task,
)
from tierwork.orchestrator.model.request import Snapshot
from tierwork.orchestrator.model.states import Stage
from tierwork.orchestrator.model.ticket import Flags, Order
from tierwork.orchestrator.plans import validation
from tierwork.orchestrator.plans.schema import PlanSettings
from tierwork.orchestrator.store import ticket_list
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.store.transactions import Store
from tierwork.routing.risk import rate_text
from tierwork.routing.route import by_rules

_NOT_TAKEN = {"plan": "--plan", "tag": "--tag", "requirements": "--requirements", "follows": "--from"}


def submit(store: Store, task: str | None, options: Options) -> str:
    """Returns the job's id."""
    settings, repo = read_settings(store, options, None), _known(store, str(options.get("repo")))
    refused = [flag for name, flag in _NOT_TAKEN.items() if options.get(name)]
    if refused := refused + (["--workspace"] if Path(options.get("workspace", ".")) != Path() else []):
        raise TierworkError("invalid-option", f"--repo does not go with {refused[0]}, which needs a checkout.")
    issue = None if options.get("issue") is None else issue_number(options["issue"])
    id, words = submission.new_id(), read_task((task or "").strip()).text
    if not words and not issue:
        raise TierworkError("invalid-option", f'Give a task, as in `submit "Fix the test" --repo {repo}`, or --issue.')
    work, destination = read_task(words or f"Issue #{issue} of {repo}"), read_destination(id, options)
    request = read_request(options, Snapshot(), work, destination, store.person())
    if options.get("branch"):
        check_name(Git(Path("/")), destination.branch)
    flags = Flags.model_validate(
        {name: value for name, value in options.items() if name in Flags.model_fields and value is not None}
        | read_commands(options).model_dump()
        | {"yes": request.yes, "pr": bool(issue or options.get("pr")), "output_dir": destination.output_dir}
    )
    job = Job(
        id=id,
        runner=store.runner,
        stage=Stage.FETCH,
        repo=repo,
        collected=True,
        request=request,
        settings=settings,
        source=Source(path=repo, is_repository=True, head=None, prefix="", ignore=[]),
        route=by_rules(rate_text(words), request.category, request.mode),
        plan_settings=validation.with_settings(PlanSettings(), settings, work.text),
        base="",
        start="",
        head="",
    )
    tickets.open_submitted(store, job, issue, Order(by=str(request.by), at=0, task=words, flags=flags))
    return id


def _known(store: Store, name: str) -> str:
    names = [one.name for one in ticket_list.repositories(store)]
    if name in names:
        return name
    known = (
        f"They are: {', '.join(names[:20])}." if names else "Add it under [repositories] in the operator's settings."
    )
    raise TierworkError("invalid-option", f"No repository is named {name[:100]!r}.{suggestion(name, names)} {known}")


def issue_number(given: object) -> int:
    if not (found := re.fullmatch(r"#?([1-9][0-9]{0,9})", str(given).strip())):
        raise TierworkError("invalid-option", "With --repo, --issue takes the issue's number.")
    return int(found[1])

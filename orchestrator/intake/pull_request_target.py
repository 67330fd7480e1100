"""Finds out, before money is spent, what would stop a job's pull request from being opened."""

import re
from itertools import islice
from pathlib import Path

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.delivery import unpublished
from tierwork.orchestrator.forges.connection import Connection, connect
from tierwork.orchestrator.forges.rest import ForgeError
from tierwork.orchestrator.forges.text import visible_text
from tierwork.orchestrator.intake.starting_files import StartingFiles, began_with_uncommitted_changes
from tierwork.orchestrator.model.request import JobRequest, PullRequestTarget
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.store.transactions import Store

MOST_SEARCHED = 1000  # of the open pull requests
MAX_TEMPLATE_CHARS = 8000


def pull_request_target(
    store: Store, workspace: Path, request: JobRequest, files: StartingFiles, earlier: Job | None
) -> PullRequestTarget:
    """It also adds the project's template to `files`."""
    with connect(store.settings, workspace) as connection:
        clone, base = connection.clone, connection.upstream.current_branch()
        if not earlier:
            unpublished.refuse_uncommitted(clone, files.paths)
        elif began_with_uncommitted_changes(store, earlier, clone):
            message = f"--pr would publish the uncommitted changes that job {earlier.id} began with."
            way_out = "Leave out --pr, and push the branch once you have read it."
            raise TierworkError("invalid-workspace", f"{message} {way_out}")
        _refuse_base_as_branch(request, base)
        try:
            base = check_forge(connection, request, base)
        except ForgeError as error:
            if not error.is_temporary:
                raise
            files.warnings.append(f"{error} The pull request is tried when the job ends.")
        if tips := [commit for commit in files.source.parents if clone.resolve(f"{commit}^{{commit}}")]:
            unpublished.refuse_unpushed(connection, tips, None if earlier else base)
            files.documents["template"] = template(connection, tips[0])
        return PullRequestTarget(repository=connection.forge.repository, base=base)


def check_forge(connection: Connection, request: JobRequest, base: str | None) -> str:
    """Returns the base."""
    forge, own, project = connection.forge, connection.origin.repository, connection.forge.project()
    base = base or project.default_branch
    _refuse_base_as_branch(request, project.default_branch)
    without = "Leave out --pr to get the work as a branch."
    if not project.takes_pull_requests:
        raise ForgeError(403, f"{forge.repository} is archived, or takes no pull requests. {without}")
    if (project if own == forge.repository else forge.project(own)).can_push is False:
        way_out = "Or make your fork `origin`, and this repository `upstream`."
        raise ForgeError(403, f"The token has no write access, so it cannot push to {own}. {without} {way_out}")
    if not (tip := forge.tip(base)):
        message = f"{forge.repository} no longer has the branch {base}, which would be the pull request's base."
        raise TierworkError("invalid-branch", f"{message} Switch to the branch that the work is for.")
    if tip != connection.clone.resolve(connection.upstream.tracking(base)):
        connection.upstream.fetch(base)  # commits may have been taken off it, and must not be published again
    if request.issue:
        _refuse_second(connection, request.issue.number)
    forge.check_can_open(own)
    try:
        connection.origin.check_can_push()
    except TierworkError as error:
        raise type(error)(error.code, f"{error}\n{without}") from None
    return base


def _refuse_base_as_branch(request: JobRequest, base: str | None) -> None:
    if request.destination.branch == base:
        raise TierworkError("invalid-branch", f"--pr would push straight to {base}. Name another with --branch.")


def _refuse_second(connection: Connection, number: int) -> None:
    name = re.escape(connection.forge.repository)
    reference = rf"(?:(?:{name})?#|\S+/{name}(?:/-)?/issues/){number}\b"
    claims = re.compile(rf"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|part of):?\s+{reference}", re.IGNORECASE)
    for pull in islice(connection.forge.open_pull_requests(), MOST_SEARCHED):
        if claims.search(visible_text(pull.body)):
            way_out = f"Go on there with `tierwork update {pull.url}`, or close it first."
            raise TierworkError("wrong-state", f"Issue #{number} has an open pull request already. {way_out}")


def template(connection: Connection, commit: str) -> str:
    git, places = connection.clone.git, connection.forge.templates
    folders = {f"{folder}/" if (folder := place.rpartition("/")[0]) else "." for place in places}
    paths = {path.lower(): path for path in git.records("ls-tree", "--name-only", commit, "--", *folders)}
    path = next((paths[place] for place in places if place in paths), None)
    text = git.run("cat-file", "blob", f"{commit}:{path}").stdout.decode("utf-8-sig", "replace") if path else ""
    return text[:MAX_TEMPLATE_CHARS]

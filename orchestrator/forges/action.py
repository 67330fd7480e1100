"""Checks the event that started a workflow, since in GitHub Actions it stands in for a person at the terminal."""

import json
import os
from pathlib import Path

from tierwork.config.errors import TierworkError
from tierwork.config.settings import JobSettings
from tierwork.orchestrator.forges.forge import Forge, HostedIssue
from tierwork.orchestrator.forges.rest import Json


def check_label(forge: Forge, issue: HostedIssue) -> None:
    """A label is consent to the text of that moment. The API does not date edits, but the event holds that text."""
    event, number = _event(), issue.number
    labelled = event.get("issue") or {}
    if event.get("action") != "labeled" or labelled.get("number") != number:
        return
    if (labelled.get("title"), labelled.get("body") or "") != (issue.text.title, issue.text.body):
        message = f"Issue #{number} was edited after it was labelled. Read it again, then add the label again."
        raise TierworkError("untrusted", message)
    _require_writer(forge, event, f"Issue #{number} was labelled")


def check_review(forge: Forge) -> None:
    """Anybody may review a public pull request, and that must not spend the owner's money."""
    if "review" in (event := _event()):
        _require_writer(forge, event, "The review was written")


def within_token(settings: JobSettings, warnings: list[str]) -> JobSettings:
    """A workflow's own token cannot push a change to a workflow, so no agent is paid to make one."""
    if os.environ.get("ACTION_HAS_DEFAULT_TOKEN") != "true":
        return settings
    warnings.append(
        "The action's default token cannot push workflow files, so agents may not change .github/workflows. "
        "To allow that, give another as the input github-token."
    )
    return settings.model_copy(update={"protected": [*settings.protected, ".github/workflows/"]})


def _event() -> Json:
    """Empty outside a workflow."""
    file = os.environ.get("GITHUB_EVENT_PATH")
    return json.loads(Path(file).read_bytes()) if file else {}


def _require_writer(forge: Forge, event: Json, act: str) -> None:
    sender = (event.get("sender") or {}).get("login")
    if sender and not forge.can_write(sender):
        raise TierworkError("untrusted", f"{act} by {sender}, who has no write access. Only a writer can start a job.")

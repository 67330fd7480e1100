"""Checks the event that started a workflow, since in GitHub Actions it stands in for a person at the terminal."""

import json
import os
from pathlib import Path

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.forges.github.api import GitHub, Json


def check_label(github: GitHub, number: int, issue: Json) -> None:
    """A label is consent to the text of that moment. The API does not date edits, but the event holds that text."""
    event = _event()
    labelled = event.get("issue") or {}
    if event.get("action") != "labeled" or labelled.get("number") != number:
        return
    if any((labelled.get(part) or "") != (issue.get(part) or "") for part in ("title", "body")):
        message = f"Issue #{number} was edited after it was labelled. Read it again, then add the label again."
        raise TierworkError("untrusted", message)
    _require_writer(github, event, f"Issue #{number} was labelled")


def check_review(github: GitHub) -> None:
    """Anybody may review a public pull request, and that must not spend the owner's money."""
    if "review" in (event := _event()):
        _require_writer(github, event, "The review was written")


def _event() -> Json:
    """Empty outside a workflow."""
    file = os.environ.get("GITHUB_EVENT_PATH")
    return json.loads(Path(file).read_bytes()) if file else {}


def _require_writer(github: GitHub, event: Json, act: str) -> None:
    sender = (event.get("sender") or {}).get("login")
    if sender and not github.can_write(sender):
        raise TierworkError("untrusted", f"{act} by {sender}, who has no write access. Only a writer can start a job.")

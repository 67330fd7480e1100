"""What a job says on a forge: the title and the body of its pull request, and its replies."""

import re
from collections.abc import Collection, Mapping
from itertools import pairwise

from tierwork.config.text import whole_sentences
from tierwork.orchestrator.forges.text import defused, visible_text
from tierwork.orchestrator.model import commit_messages
from tierwork.orchestrator.model.evidence import Verdict
from tierwork.orchestrator.model.states import JobState
from tierwork.orchestrator.reports import pages, templates
from tierwork.orchestrator.reports.criteria import normalized
from tierwork.orchestrator.store import blobs, job_commits
from tierwork.orchestrator.store.queries import JobView
from tierwork.orchestrator.store.tables import Job
from tierwork.orchestrator.store.transactions import Store

_CODE_OR_HEADING = re.compile(r"^```(?s:.*?)^```|^(#{1,6} +\S.*|\*\*[^*\n]+\*\*:?[ \t]*)$", re.MULTILINE)
_BOX = re.compile(r"^(\s*(?:[-*+]|\d+\.) +)\[[ xX]\]( +.*)$", re.MULTILINE)
_EMPTY_LINK = re.compile(r"^\W*(?:fixes|closes|resolves) +#(?!\d).*$", re.MULTILINE | re.IGNORECASE)
_ABOUT_CHANGE = re.compile(r"summary|descri|what|change|overview|why", re.IGNORECASE)
_PASSAGE_CHARS, _REPLY_CHARS = 2000, 600


def title_and_body(store: Store, view: JobView) -> tuple[str, str]:
    job = view.job
    with job_commits.repository(store, job) as commits:
        commits.fetch(job.head)
        log = commits.git.records("log", "--reverse", "--format=%B", f"{job.base}..{job.head}")
    messages = [message.rpartition("\n\n")[0] for message in log]  # without their trailers
    review = _passed_review(job)
    # A name for the whole would claim too much for a job that did only a part of it.
    succeeded = job.state == JobState.SUCCEEDED
    goal = (job.route.title or job.plan_settings.goal) if succeeded else ""
    subject, _, explanation = commit_messages.joined(goal, messages or [f"Job {job.id}"]).partition("\n\n")
    if review and succeeded:
        subject = commit_messages.safe_subject(review.title) or subject
    passages = {_heading(one.about): one.text for one in review.passages} if review else {}
    shown = [one.text for one in review.requirements if one.met and one.tried] if review else []
    template = blobs.load_documents(store, job.id).get("template", "")
    explanation = re.sub(r"(?<=\S)\n(?![\n-])\s*", " ", explanation)  # a forge would keep each line break
    change = filled_in(template, passages, shown, explanation)
    return defused(subject), pages.for_forge(store, view, change)


def filled_in(template: str, passages: Mapping[str, str], shown: Collection[str], explanation: str) -> str:
    """The template with each passage under its heading. A box is ticked only for what a reviewer has tried."""
    tried = set(map(normalized, shown))
    template = _EMPTY_LINK.sub("", visible_text(template))
    template = _BOX.sub(lambda box: f"{box[1]}[{'x' if normalized(box[2]) in tried else ' '}]{box[2]}", template)
    starts = [found.start() for found in _CODE_OR_HEADING.finditer(template) if found[1]]
    opening, *rest = (template[start:end] for start, end in pairwise([0, *starts, len(template)]))
    sections = [section.partition("\n")[::2] for section in rest]
    written = {heading: text for heading, _ in sections if (text := passages.get(_heading(heading)))}
    about_change = [heading for heading, _ in sections if _ABOUT_CHANGE.search(heading)]
    if not written or (about_change and written.keys().isdisjoint(about_change)):
        written[next(iter(about_change), "")] = explanation
    parts = [_as_text(written.get("", "")), opening]
    for heading, given in sections:
        boxes = "\n".join(box[0].lstrip("\n") for box in _BOX.finditer(given))
        parts += [heading, _as_text(written[heading]), boxes] if written.get(heading) else [heading, given]
    return "\n\n".join(filter(None, (part.strip("\n") for part in parts)))


def reply(job: Job, label: str) -> str:
    """What the final reviewer found to be done about a thread."""
    review = _passed_review(job)
    text = next((one.text for one in review.passages if label in one.about), "") if review else ""
    return _as_text(text, _REPLY_CHARS)


def _passed_review(job: Job) -> Verdict | None:
    review = job.evidence.review_of(job.head)
    return review if review and review.passed else None


def _heading(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower()))


def _as_text(words: str, most: int = _PASSAGE_CHARS) -> str:
    """Only a list keeps its form."""
    lines = whole_sentences(words, most, "the commits").splitlines()
    return "\n".join(f"- {templates.text(line[2:])}" if line[:2] == "- " else templates.text(line) for line in lines)

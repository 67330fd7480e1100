"""Sends the outbox by webhook or email, at least once, on threads that no job waits for.

An endpoint's URL is a secret, so no message repeats any part of it.
"""

import hmac
import html
import json
import logging
import smtplib
import socket
import ssl
import threading
import time
from contextlib import suppress
from email.message import EmailMessage
from email.utils import formatdate
from typing import Any
from urllib.parse import unquote, urlsplit

from tierwork.config.errors import TierworkError
from tierwork.config.secrets import redact
from tierwork.config.settings import NotifySettings
from tierwork.config.text import counted
from tierwork.orchestrator.model.states import EventKind, JobWait
from tierwork.orchestrator.store import outbox
from tierwork.orchestrator.store.tables import FLEET, Notice
from tierwork.orchestrator.store.transactions import Store

log = logging.getLogger(__name__)
HEAD_START_SECONDS = 0.5
FLUSH_SECONDS = 4
TIMEOUT = 10
MAX_TEXT_CHARS = 3000
# No text from a user or a model goes into a mail's header.
_SUBJECTS = {
    EventKind.LAYER_DONE: "layer {layer} is done",
    EventKind.WAITING: "waits for you",
    EventKind.PROGRESS: "is still running",
    EventKind.JOB_DONE: "has ended ({state})",
}
_in_turn = threading.Lock()


class Undelivered(Exception):
    """Its message is safe to store and to log."""


def warnings(store: Store, channel: str) -> list[str]:
    """What to tell a user who submits a job with this `status_channel`."""
    lack = missing_setting(store.settings.notify, channel)
    if not lack:
        return []
    unless = " unless the review workers have that setting" if store.runner == FLEET else ""
    return [f"status_channel is {channel}, but {lack}, so no notification will be sent{unless}."]


def send_due(store: Store) -> None:
    """Safe to run from many processes at once."""
    while _send_next(store):
        pass


def flush(store: Store) -> None:
    """Gives the runner's notices two tries each, for a few seconds at most. The rest stays in the outbox."""
    deadline = time.monotonic() + FLUSH_SECONDS
    while (unsent := outbox.failures(store)) and min(unsent) < 2 and time.monotonic() < deadline:
        if not _send_next(store):
            time.sleep(0.05)
    if unsent := outbox.failures(store):
        count, why = counted(len(unsent), "notification"), "; ".join(outbox.causes(store)) or "no answer so far"
        log.warning("%s could not be sent yet: %s. A later run or worker will try again.", count, why)


def _send_next(store: Store) -> bool:
    """Each notice gets a head start: a working endpoint gets them in order, and one that hangs blocks none."""
    usable = [name for name in ("webhook", "email") if not missing_setting(store.settings.notify, name)]
    with _in_turn:
        if notice := outbox.claim(store, usable):
            sender = threading.Thread(target=_send, args=(store, notice, notice.channel in usable), daemon=True)
            sender.start()
            sender.join(HEAD_START_SECONDS)
    return notice is not None


def _send(store: Store, notice: Notice, usable: bool) -> None:
    with suppress(TierworkError):  # the database is away, and the claim will run out
        try:
            if usable or store.runner == FLEET:  # another worker may have the endpoint; a `run` has warned already
                console = store.settings.serve.public_url
                link = {"url": f"{console}/jobs/{notice.job_id}"} if console else {}
                send(store.settings.notify, notice.channel, notice.payload | link)
        except Undelivered as error:
            outbox.failed(store, notice.job_id, notice, str(error))
        else:
            outbox.remove(store, notice)


def missing_setting(notify: NotifySettings, channel: str) -> str | None:
    """What keeps this process from using the channel."""
    if channel == "webhook" and not notify.webhook_url:
        return "notify.webhook_url is not set"
    if channel == "email" and not (notify.smtp_url and notify.email_to):
        return "notify.smtp_url and notify.email_to are not both set"
    return None


def send(notify: NotifySettings, channel: str, payload: dict[str, Any]) -> None:
    """Raises `Undelivered` unless the endpoint took it."""
    if lack := missing_setting(notify, channel):
        raise Undelivered(lack)
    text = redact(payload["text"]).encode(errors="replace").decode()
    try:
        (_post if channel == "webhook" else _mail)(notify, payload, text)
    except smtplib.SMTPResponseException as error:
        raise Undelivered(f"the mail server answered {error.smtp_code}") from None
    except (OSError, ValueError) as error:
        raise Undelivered(_cause(error)) from None


def _cause(error: BaseException) -> str:
    """Only words that are fixed in the system or the library, since other messages may quote the URL."""
    match error:
        case smtplib.SMTPNotSupportedError():
            return str(error).rstrip(".")
        case ssl.SSLError(reason=str(reason)):
            return f"TLS failed ({reason})"
        case TimeoutError():
            return f"no answer within {TIMEOUT} s"
        case OSError(strerror=str(words)):
            return words
    inner = error.__cause__ or error.__context__
    return _cause(inner) if inner else type(error).__name__


def _post(notify: NotifySettings, payload: dict[str, Any], text: str) -> None:
    import httpx2  # slow to import, and most jobs have no webhook

    assert notify.webhook_url
    # Slack reads <…> as a mention or a link, and asks for just these three characters to be escaped.
    shown = html.escape(text[:MAX_TEXT_CHARS], quote=False)
    if len(text) > MAX_TEXT_CHARS:
        shown += "…"
    if "url" in payload:
        shown += f"\n{payload['url']}"
    body, headers = json.dumps(payload | {"text": shown}).encode(), {"Content-Type": "application/json"}
    if notify.webhook_secret:
        now = str(int(time.time()))
        digest = hmac.digest(notify.webhook_secret.get_secret_value().encode(), f"{now}.".encode() + body, "sha256")
        headers |= {"X-Tierwork-Timestamp": now, "X-Tierwork-Signature": f"sha256={digest.hex()}"}
    url = notify.webhook_url.get_secret_value()
    try:
        with httpx2.stream("POST", url, content=body, headers=headers, timeout=TIMEOUT) as response:
            if not response.is_success:
                raise Undelivered(f"the endpoint answered {response.status_code}")
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise Undelivered(_cause(error)) from None


def _mail(notify: NotifySettings, payload: dict[str, Any], text: str) -> None:
    assert notify.smtp_url
    url, tls, name = urlsplit(notify.smtp_url.get_secret_value()), ssl.create_default_context(), socket.gethostname()
    if not url.hostname:
        raise Undelivered("notify.smtp_url names no host")
    message = EmailMessage()
    message["From"], message["To"] = notify.email_from, ", ".join(notify.email_to)
    summary = _SUBJECTS[payload["event"]].format_map(payload)
    if payload["event"] == EventKind.WAITING and payload["waiting_for"] != JobWait.ADMIN:
        summary += f" ({payload['waiting_for']})"
    message["Subject"] = f"Tierwork job {payload['job']} {summary}"
    message["Date"], message["Message-ID"] = formatdate(), f"<{payload['id']}@tierwork>"
    message["Auto-Submitted"] = "auto-generated"
    more = payload.get("url", f"tierwork status {payload['job']}")
    message.set_content(f"{text}\n\nFor more: {more}\n", cte="quoted-printable")
    with (
        smtplib.SMTP_SSL(url.hostname, url.port or 465, name, timeout=TIMEOUT, context=tls)
        if url.scheme == "smtps"
        else smtplib.SMTP(url.hostname, url.port or (587 if url.password else 25), name, timeout=TIMEOUT)
    ) as server:
        if url.password:
            if url.scheme == "smtp":
                server.starttls(context=tls)  # it raises if the server has none, so no password goes in the clear
            server.login(unquote(url.username or ""), unquote(url.password))
        server.send_message(message)

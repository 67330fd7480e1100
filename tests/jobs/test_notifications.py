"""Webhooks and email, against real local servers."""

import email
import email.policy
import hmac
import json
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from support.model import tool
from support.processes import free_port, program, until
from support.user import subtask

from tierwork.config.loading import load_settings
from tierwork.config.settings import NotifySettings
from tierwork.orchestrator.engine import notifications, recovery
from tierwork.orchestrator.intake.options import Options
from tierwork.orchestrator.intake.submission import prepare
from tierwork.orchestrator.store import outbox, queries
from tierwork.orchestrator.store.transactions import Store, transition
from tierwork.workers.providers.replay_server import Response, Server

pytestmark = pytest.mark.slow

NOTICE = {"id": "1", "event": "job_done", "state": "failed", "job": "7f3a9c21", "text": "Job 7f3a9c21: failed"}


class Hook(Server):
    """Each of `replies` answers one request, and the rest get 200."""

    def __init__(self):
        self.requests, self.replies = [], []
        super().__init__(self._respond)

    def _respond(self, request):
        self.requests.append(request)
        return self.replies.pop(0)() if self.replies else Response("ok")

    @property
    def events(self):
        return [request.body["event"] for request in self.requests]


class Mailbox:
    def __init__(self):
        self.mails, self.logins = [], []

    async def handle_DATA(self, server, session, envelope):
        self.mails.append((envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default)))
        return "250 OK"

    def login(self, server, session, envelope, mechanism, given):
        self.logins.append((given.login, given.password))
        return AuthResult(success=True)


@pytest.fixture
def hook():
    with Hook() as server:
        yield server


@pytest.fixture
def mail_server():
    def start(**options):
        mailbox = Mailbox()
        server = Controller(mailbox, "127.0.0.1", free_port(), authenticator=mailbox.login, **options)
        server.start()
        stack.callback(server.stop)
        return mailbox, f"127.0.0.1:{server.port}"

    with ExitStack() as stack:
        yield start


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """A server's context, with a certificate that this process trusts."""
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=mail -addext"
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([program("openssl"), *request.split(), "subjectAltName=IP:127.0.0.1", *files], check=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context


@pytest.fixture
def job_with_hook(user, hook, monkeypatch):
    """Makes a store in this process, and in it a job that no worker serves."""

    def make(**variables):
        for name, value in (user.env | {"TIERWORK_NOTIFY__WEBHOOK_URL": hook.url} | variables).items():
            monkeypatch.setenv(name, value)
        store = Store(load_settings())
        options = Options(workspace=user.workspace, settings=["status_channel=webhook"])
        return store, prepare(store, "Add a greeting page", options).store(store)

    return make


@transition
def announce(tx, count=1):
    for number in range(count):
        tx.announce("progress", str(number))


def test_a_webhook_hears_signed_and_in_order_of_each_layer_each_wait_and_the_end(user, model, hook):
    user.env |= {"TIERWORK_NOTIFY__WEBHOOK_URL": hook.url, "TIERWORK_NOTIFY__WEBHOOK_SECRET": "between us"}
    model.script("B", tool("ask", question="Tell <!channel> & co?"))
    id = user.run(subtask("A"), subtask("B", deps=["A"]), status_channel="webhook").id
    user("answer", id, "Q-001", "no")
    user("resume", id)

    assert hook.events == ["layer_done", "waiting", "layer_done", "job_done"]
    assert hook.requests[1].body["text"] == f"Job {id}: Q-001 is open: Tell &lt;!channel&gt; &amp; co?"
    for request in hook.requests:
        signed = f"{request.headers['x-tierwork-timestamp']}.{json.dumps(request.body)}".encode()
        assert request.headers["x-tierwork-signature"] == f"sha256={hmac.digest(b'between us', signed, 'sha256').hex()}"


def test_what_a_dead_endpoint_missed_goes_out_with_a_later_run_and_its_url_is_kept_nowhere(user, hook):
    user.env["TIERWORK_NOTIFY__WEBHOOK_URL"] = f"http://127.0.0.1:{free_port()}/T0KEN"
    job = user.run(subtask("A"), status_channel="webhook")

    assert (job.code, "could not be sent yet: Connection refused" in job.stderr) == (0, True)
    assert "T0KEN" not in job.stderr
    assert not [file for file in user.home.rglob("*") if file.is_file() and b"T0KEN" in file.read_bytes()]
    user.env["TIERWORK_NOTIFY__WEBHOOK_URL"] = hook.url
    user.start("run", *user.flags({"id": "A", "run": "sleep 60"}))
    until(lambda: {"layer_done", "job_done"} == set(hook.events))


def test_a_channel_with_no_endpoint_is_named_at_once(user):
    job = user.run(subtask("A"), status_channel="email")

    assert job.code == 0
    assert "status_channel is email, but notify.smtp_url" in job.stderr


def test_a_notice_is_retried_under_one_id_never_redirected_and_at_last_given_up(job_with_hook, hook, monkeypatch):
    monkeypatch.setattr(outbox, "RETRY_SECONDS", (0, 0))
    hook.replies = [lambda: Response("", 307, {"location": f"{hook.url}/elsewhere"})] * 3
    store, id = job_with_hook()
    announce(store, id)

    until(lambda: notifications.send_due(store) or not outbox.failures(store))

    assert [request.path for request in hook.requests] == ["/"] * 3
    assert len({request.body["id"] for request in hook.requests}) == 1
    assert [(event.kind, "307" in event.text) for event in queries.events_after(store, id)[1][-2:]] == [
        ("warning", True),
        ("notice_dropped", True),
    ]


def test_a_request_that_hangs_holds_up_no_other_notice(job_with_hook, hook):
    released = threading.Event()
    hook.replies = [lambda: released.wait(60) and Response("ok")]
    store, id = job_with_hook()
    announce(store, id, 3)

    notifications.send_due(store)

    until(lambda: len(hook.requests) == 3 and outbox.failures(store) == [0])
    released.set()
    until(lambda: not outbox.failures(store))


def test_senders_that_race_each_claim_other_notices(job_with_hook, database_url):
    store, id = job_with_hook(TIERWORK_DATABASE_URL=database_url)
    announce(store, id, 40)

    def claim_all(own):
        return [notice.id for notice in iter(lambda: outbox.claim(own, ["webhook"]), None)]

    with ThreadPoolExecutor() as pool:
        claimed = [id for ids in pool.map(claim_all, [Store(store.settings) for _ in range(4)]) for id in ids]
    assert len(claimed) == len(set(claimed)) == 40


def test_a_long_job_reports_its_progress(job_with_hook, hook, monkeypatch):
    store, id = job_with_hook()
    monkeypatch.setattr(recovery, "PROGRESS_SECONDS", 0)

    recovery.catch_up(store, id)
    notifications.send_due(store)

    assert until(lambda: hook.events) == ["progress"]


def test_email_reaches_its_recipients_and_no_one_that_a_question_names(user, model, mail_server):
    mailbox, address = mail_server()
    user.env["TIERWORK_NOTIFY__SMTP_URL"] = f"smtp://{address}"
    user.env["TIERWORK_NOTIFY__EMAIL_TO"] = '["a@shop.test", "b@shop.test"]'
    user.env["TIERWORK_SERVE__PUBLIC_URL"] = "https://console.shop.test/"
    model.script("A", tool("ask", question="Kroner, på norsk?\r\nBcc: c@shop.test\r\n.\r\nOr euros?"))

    job = user.run(subtask("A"), status_channel="email")

    ((recipients, mail),) = mailbox.mails
    assert (recipients, mail["bcc"]) == (["a@shop.test", "b@shop.test"], None)
    assert mail["subject"] == f"Tierwork job {job.id} waits for you (answer)"
    assert "på norsk?\r\nBcc: c@shop.test\r\n.\r\nOr euros?" in mail.get_content()
    assert f"https://console.shop.test/jobs/{job.id}" in mail.get_content()


@pytest.mark.filterwarnings("ignore:Session.login_data")
@pytest.mark.parametrize(("scheme", "option"), [("smtp", "tls_context"), ("smtps", "ssl_context")])
def test_a_password_goes_over_tls(mail_server, tls, scheme, option):
    mailbox, address = mail_server(**{option: tls}, auth_require_tls=scheme == "smtp")

    notifications.send(
        NotifySettings(smtp_url=f"{scheme}://me:p%40ss@{address}", email_to="a@shop.test"), "email", NOTICE
    )

    assert (mailbox.logins, len(mailbox.mails)) == ([(b"me", b"p@ss")], 1)


def test_a_password_never_goes_in_the_clear(mail_server):
    mailbox, address = mail_server(auth_require_tls=False)

    with pytest.raises(notifications.Undelivered, match="STARTTLS extension not supported"):
        notifications.send(
            NotifySettings(smtp_url=f"smtp://me:pass@{address}", email_to="a@shop.test"), "email", NOTICE
        )
    assert not mailbox.logins

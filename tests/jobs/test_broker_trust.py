"""Which brokers, and which of their messages, Tierwork believes."""

import subprocess

import pytest
from support.model import write
from support.processes import free_port, program, until
from support.user import subtask

from tierwork.orchestrator.engine.canvas import make_app

pytestmark = pytest.mark.slow


@pytest.fixture
def certificate(user):
    """The user's Redis speaks TLS, with this certificate of its own for 127.0.0.1."""
    file, key, port = user.folder / "redis.crt", user.folder / "redis.key", free_port()
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=redis"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", file, "-keyout", key]
    subprocess.run([program("openssl"), *request.split(), *names], check=True, capture_output=True)
    tls = ["--tls-port", str(port), "--tls-cert-file", file, "--tls-key-file", key, "--tls-auth-clients", "no"]
    user.use_fleet(None, *tls)
    user.env["TIERWORK_BROKER_URL"] = f"rediss://127.0.0.1:{port}/0"
    return file


def test_a_job_finishes_over_tls_with_the_authority_in_the_url_or_the_environment(user, model, certificate):
    user.start("worker", "--queue", "review", SSL_CERT_FILE=str(certificate))
    user.env["TIERWORK_BROKER_URL"] += f"?ssl_ca_certs={certificate}"
    user.worker("low")
    model.script("A", write("a.txt"))

    job = user("wait", user.submit(subtask("A")))

    assert "a.txt" in user.delivered(job)


def test_a_certificate_that_nobody_vouches_for_is_refused(user, certificate):
    assert "certificate verify failed" in user("submit", "Tidy the shop").error
    assert "certificate verify failed" in user("worker").error


def test_a_trusted_certificate_for_another_host_is_refused(user, certificate):
    user.env["SSL_CERT_FILE"] = str(certificate)
    user.env["TIERWORK_BROKER_URL"] = user.env["TIERWORK_BROKER_URL"].replace("127.0.0.1", "localhost")

    assert "Hostname mismatch" in user("submit", "Tidy the shop").error


def test_a_pickled_message_is_dropped_unread_and_the_worker_goes_on(fleet):
    class Marker:
        def __reduce__(self):
            return open, (str(fleet.folder / "unpickled"), "w")

    with make_app(fleet.redis.url) as app:
        app.send_task(
            "tierwork.plan", kwargs={"job": Marker()}, queue="review", serializer="pickle", ignore_result=True
        )
    worker = fleet.worker()

    job = fleet("wait", fleet.submit(subtask("A")))

    assert job["state"] == "succeeded"
    until(lambda: "untrusted content" in worker.stderr)
    assert not (fleet.folder / "unpickled").exists()

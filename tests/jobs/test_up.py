"""One command runs a whole fleet on this machine."""

import json
import signal
import socket
import urllib.error
import urllib.request
from base64 import b64encode
from urllib.parse import urlsplit

import httpx2
import psutil
import pytest
import redis
from support.model import KEY, Gate, bash, tool, write
from support.processes import free_port, is_listening, program, until
from support.user import subtask

from tierwork.workers.providers.replay_server import Response, Server

pytestmark = pytest.mark.slow


@pytest.fixture
def up(user):
    return start(user, free_port())


def start(user, console_port):
    program("redis-server")
    up = user.start("up", "--flower-port", free_port(), "--console-port", console_port, "--concurrency", 2, "--json")
    until(lambda: up.stdout or up.code)
    up.flower, up.console = (json.loads(up.stdout)[name] for name in ("flower", "console"))
    up.broker = json.loads((user.home / "up.json").read_text())["broker_url"]
    return up


def children(up):
    return psutil.Process(up.pid).children()


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def page(url, **headers):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(urllib.request.Request(url, headers=headers)) as response:
        return response.read().decode()


def test_flower_shows_a_job_of_up_and_no_secret(user, model, up):
    until(lambda: len(json.loads(page(up.flower + "workers?json=1"))["data"]) == 5)
    job = user("wait", user.submit(subtask("A", brief="Mind the confidential merger.", tier="high")))

    query = f"draw=1&start=0&length=50&order[0][column]=0&columns[0][data]=name&search[value]={job.id}"
    table = f"{up.flower}tasks/datatable?{query}"
    until(lambda: page(table).count("accepted") == 2)  # the review, and the final checks
    tasks = json.loads(page(table))["data"]
    review = next(task for task in tasks if task["name"] == "tierwork.review")
    assert review["kwargs"] == f"job={job.id} subtask=A tier=high attempt=1"
    assert review["result"] == str({"outcome": "accepted", "cost_usd": job["cost_usd"]})
    until(lambda: str({"layer": 0, "subtasks": {"done": 1}}) in page(table))
    assert all(f'data-column="{name}"' in page(up.flower + "tasks") for name in ("kwargs", "result"))

    worker = f"{up.flower}worker/{review['worker']}"
    until(lambda: "broker_url" in page(worker))
    paths = ["", "broker", "metrics", *(f"task/{task['uuid']}" for task in tasks)]
    shown = [page(table), page(worker), *(page(up.flower + path) for path in paths), up.stderr]
    shown += [" ".join(child.cmdline()) for child in children(up)]
    for secret in (urlsplit(up.broker).password, KEY, "confidential"):
        assert not [text for text in shown if secret in text]


def test_a_job_of_up_is_announced_with_a_link_and_approved_through_the_console(user):
    notices = []
    with Server(lambda request: notices.append(request.body) or Response("")) as hook:
        user.env["TIERWORK_NOTIFY__WEBHOOK_URL"] = hook.url
        up = start(user, free_port())
        console, token = up.console.split("/?token=")
        job = user("submit", "--plan", user.plan(subtask("A")), "--set", "status_channel=webhook").id
        until(lambda: notices)

        httpx2.post(f"{console}/api/jobs/{job}/approve", headers={"Authorization": f"Bearer {token}"}, trust_env=False)

        assert user("wait", job)["state"] == "succeeded"
    assert notices[0]["url"] == notices[0]["text"].splitlines()[-1] == f"{console}/jobs/{job}"
    assert token not in up.stderr + str(notices)


def test_up_goes_on_without_the_console_if_its_port_is_taken(user):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        up = start(user, port := taken.getsockname()[1])

    assert user("wait", user.submit(subtask("A")))["state"] == "succeeded"
    assert up.console is None
    assert f"without the console (port {port}: Address already in use)" in up.stderr


def test_up_keeps_its_broker_to_itself_and_takes_its_children_along_when_killed(user, up):
    started = children(up)
    with pytest.raises(redis.AuthenticationError):
        redis.Redis("127.0.0.1", urlsplit(up.broker).port, retry=None).ping()
    assert (user.home / "up.json").stat().st_mode & 0o077 == 0
    assert "already runs" in user("up", "--flower-port", free_port()).error

    up.kill()

    until(lambda: all(map(is_gone, started)))
    assert len(started) == 8
    assert user("submit", "Tidy up")["error"]["code"] == "no-broker"


def test_up_restarts_what_dies_and_drains_before_it_stops(user, model, up):
    for child in children(up):
        child.kill()
    until(lambda: up.stderr.count("Restarting it") == 8)
    until(lambda: is_listening(urlsplit(up.broker).port))
    model.script("A", gate := Gate(bash("echo kept > a.txt")))
    job = user.submit(subtask("A"))
    gate.reached()
    running = children(up)

    up.signal(signal.SIGINT)
    until(lambda: "Finishing the turns in hand" in up.stderr)
    assert is_listening(urlsplit(up.broker).port)
    gate.open()

    assert up.wait().code == 0
    assert all(map(is_gone, running))
    assert not (user.home / "up.json").exists()
    finished = user("resume", job)
    assert (finished.attempts("A"), user.delivered(finished)["a.txt"]) == (["low accepted"], "kept\n")


@pytest.mark.parametrize(
    ("variables", "advice"),
    [
        ({"PATH": ""}, "apt install redis-server"),
        ({"ANTHROPIC_API_KEY": ""}, "ANTHROPIC_API_KEY"),
        ({"TIERWORK_SANDBOX__WRAPPER": "false"}, "No sandbox"),
        ({"TIERWORK_BROKER_URL": f"redis://127.0.0.1:{free_port()}/0"}, "tierwork worker"),
    ],
)
def test_up_says_once_why_it_cannot_start(user, variables, advice):
    program("redis-server")
    user.env |= variables
    refused = user("up", "--flower-port", free_port())

    assert advice in refused.error
    assert refused.stderr.count("Error") == 1


@pytest.mark.parametrize("command", ["up --flower-port", "metrics --port", "serve --port"])
def test_a_port_that_is_taken_is_named(user, command):
    program("redis-server")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}" in user(*command.split(), port).error


def test_flower_needs_a_password_beyond_loopback(fleet):
    port = free_port()
    for login in ("", "admin:"):
        fleet.env["FLOWER_BASIC_AUTH"] = login
        assert "FLOWER_BASIC_AUTH" in fleet("flower", "--address", "0.0.0.0", "--port", port).error


def test_flower_asks_for_its_password_and_runs_no_file_of_the_workspace(fleet):
    port = free_port()
    fleet.write({"flowerconfig.py": "raise SystemExit(9)"})
    flower = fleet.start("flower", "--port", port, FLOWER_BASIC_AUTH="admin:sesame", FLOWER_PORT="tcp://flower:5555")
    until(lambda: flower.stdout or flower.code)

    with pytest.raises(urllib.error.HTTPError, match="401"):
        page(f"http://127.0.0.1:{port}/tasks")
    assert "kwargs" in page(
        f"http://127.0.0.1:{port}/tasks", Authorization=f"Basic {b64encode(b'admin:sesame').decode()}"
    )
    flower.signal(signal.SIGTERM)
    assert flower.wait().code == 0


def test_the_link_of_up_and_its_sessions_outlast_a_restart(user, up):
    browser = httpx2.Client(trust_env=False, headers={"Accept": "text/html"})
    address = up.console.partition("?")[0]
    assert "tierwork up" in browser.get(address).text
    browser.get(up.console)
    up.signal(signal.SIGTERM)
    up.wait()

    assert start(user, urlsplit(address).port).console == up.console
    assert browser.get(address).status_code == 200


def test_flower_closes_the_tasks_of_a_waiting_subtask_a_cancelled_job_and_a_killed_worker(fleet, model):
    model.script("asks", tool("ask", question="Which currency?"))
    gates = {id: Gate(write("a.txt")) for id in ("cancelled", "killed")}
    for id, gate in gates.items():
        model.script(id, gate)
    flower = fleet.start("flower", "--port", port := free_port())
    until(lambda: flower.stdout)
    worker = fleet.worker()
    until(lambda: json.loads(page(f"http://127.0.0.1:{port}/workers?json=1"))["data"])

    def states(job):
        query = f"draw=1&start=0&length=50&order[0][column]=0&columns[0][data]=name&search[value]={job}"
        return {task["state"] for task in json.loads(page(f"http://127.0.0.1:{port}/tasks/datatable?{query}"))["data"]}

    asks, cancelled, killed = (fleet.submit(subtask(id)) for id in ("asks", *gates))
    until(lambda: states(cancelled) - {"SUCCESS"} == states(killed) - {"SUCCESS"} == {"STARTED"})
    for gate in gates.values():
        gate.reached()
    fleet("cancel", cancelled)
    until(lambda: states(cancelled) - {"SUCCESS"} == states(asks) - {"SUCCESS"} == {"IGNORED"})
    worker.kill()
    until(lambda: states(killed) - {"SUCCESS"} == {"LOST"})

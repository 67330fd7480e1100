"""The console and its API on a store with no workers."""

import re

import pytest
import yaml
from sqlalchemy import event
from starlette.testclient import TestClient

from tierwork.config.settings import ServeSettings
from tierwork.orchestrator import Client
from tierwork.orchestrator.engine import outcomes, steps
from tierwork.orchestrator.plans.schema import Plan
from tierwork.orchestrator.reports import report
from tierwork.orchestrator.reports.report_diffs import read_diff
from tierwork.orchestrator.store.tables import Call, Event, Subtask
from tierwork.server.access import SESSION_SECONDS, Access
from tierwork.server.app import create_app

TOKEN = "the-token-of-support-0123456789abcdef"


@pytest.fixture
def database_url(tmp_path):
    return f"sqlite:///{tmp_path}/fleet.db"


def another_console(records, cookies=None):
    tokens = ServeSettings(tokens={"support": TOKEN}).tokens
    app = create_app(Client(_store=records.store), Access(lambda: tokens, "127.0.0.1"))
    headers = {"Accept": "text/html", "Sec-Fetch-Site": "same-origin"}
    return TestClient(app, "http://localhost", headers=headers, cookies=cookies)


@pytest.fixture
def http(records):
    """Signed in, as a browser is."""
    with another_console(records) as http:
        http.get("/", params={"token": TOKEN})
        yield http


def test_a_running_job_that_needs_a_person_is_listed_behind_any_number_of_newer_ones(records, http):
    id = records.submit("A", "B")
    outcomes.give_up(records.submit_for_review(records.claim("B")), "It cannot be done.")
    job = records.job
    newer = [job.as_new(id=f"j{number}", created_at=job.created_at + number) for number in range(1, 30)]
    records.store.run(lambda tx: tx.add_all(newer), write=True)

    assert "It cannot be done." in http.get("/").text
    assert [(one["job"], one["state"]) for one in http.get("/api/jobs?waiting=true").json()["jobs"]] == [
        (id, "running")
    ]


def test_the_plan_can_be_read_with_what_was_added_and_is_still_a_plan(records, http):
    id = records.submit("A", yes=False)
    before = http.get(f"/api/jobs/{id}/plan").json()["plan"]
    for text in ("Sweep up\nnetwork: true", "Dust\u2028web: true\x1b"):
        http.post(f"/api/jobs/{id}/tell", json={"text": text, "subtask": "A"}).raise_for_status()

    plan = http.get(f"/api/jobs/{id}/plan").json()["plan"]

    assert "For subtask A: Sweep up" in plan
    assert yaml.safe_load(plan) == yaml.safe_load(before) == {"subtasks": [{"id": "A", "brief": "Do it."}]}


@pytest.mark.parametrize("query", ["", "&subtask=A"])
def test_a_page_of_the_log_reads_only_its_own_rows(records, http, query):
    id, loaded = records.submit("A", "B", "C"), []
    lease = records.claim("A")
    for _ in range(6):
        records.settle(lease, records.reserve(lease)[0])
    records.accept(records.submit_for_review(lease))

    def count(row, context):
        loaded.append(type(row))

    for table in (Event, Call, Subtask):
        event.listen(table, "load", count)
    page = http.get(f"/api/jobs/{id}/events?limit=1&offset=1{query}").json()
    for table in (Event, Call, Subtask):
        event.remove(table, "load", count)

    assert (len(page["events"]), len(page["calls"]), "next" in page) == (1, 1, True)
    assert (loaded.count(Event), loaded.count(Call)) == (2, 2)
    assert loaded.count(Subtask) <= 3


def test_signing_out_ends_the_browsers_session(http):
    assert 'action="/sign-out"' in http.get("/").text

    page = http.post("/sign-out")

    assert (page.status_code, "Sign in" in page.text, "Sign out" in page.text) == (401, True, False)
    assert http.get("/api/jobs").status_code == 401


@pytest.mark.parametrize("way", ["/sign-out", "/sign-in"])
def test_a_cookie_that_was_given_up_stops_on_every_console_and_no_other_cookie_does(records, http, way):
    copy, other_browser = another_console(records, dict(http.cookies)), another_console(records)
    other_browser.get("/", params={"token": TOKEN})
    assert copy.get("/").status_code == 200

    http.post(way, data={"token": TOKEN})

    assert copy.get("/").status_code == 401
    assert other_browser.get("/").status_code == 200


def test_reject_on_an_out_of_date_page_keeps_the_new_plan_and_the_comment(records, http):
    id = records.submit(yes=False)
    steps.planned(records.claim("@plan"), Plan(subtasks=[{"id": "A", "brief": "Do it."}]))
    seen = re.search(r'action=reject">\s*<input[^>]*value="(\w+)"', http.get(f"/jobs/{id}").text)[1]
    http.post(f"/jobs/{id}?action=reject", data={"text": "Again", "seen": seen}).raise_for_status()
    steps.planned(records.claim("@plan"), Plan(subtasks=[{"id": "B", "brief": "Do it."}]))

    page = http.post(f"/jobs/{id}?action=reject", data={"text": "Too long", "seen": seen}).text

    assert "Nothing was rejected" in page
    assert "Too long</textarea>" in page
    assert records.job.waiting_for == "approval"


@pytest.mark.parametrize("route", ["approve", "resume", "cancel"])
def test_a_page_must_name_what_it_saw_and_a_program_may(records, http, route):
    id = records.submit("A", yes=False)
    seen = list(http.get(f"/api/jobs/{id}").json()["versions"].values())

    assert http.post(f"/jobs/{id}?action={route}", data={"text": ""}).status_code == 400
    assert http.post(f"/api/jobs/{id}/{route}", json={"seen": ["older"]}).status_code == 409
    assert http.post(f"/api/jobs/{id}/{route}", json={"seen": seen}).status_code == 200


def test_a_session_ends_by_itself(records, http):
    records.now += SESSION_SECONDS - 1
    assert http.get("/").status_code == 200

    records.now += 1
    assert http.get("/").status_code == 401


def test_a_job_that_has_ended_on_the_fleet_says_how_to_take_its_change(records, http, monkeypatch):
    monkeypatch.setattr(report, "_diffs", lambda *_: (read_diff(b"", 1), {}))  # these records have no real commits
    id = records.submit("A")
    records.complete("A")
    assert "tierwork apply" not in http.get(f"/jobs/{id}").text

    records.complete("@final")

    assert f"tierwork apply {id}" in http.get(f"/jobs/{id}").text

"""The console and its API on a store with no workers."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import yaml
from sqlalchemy import event
from support.console import TOKEN, in_process

from tierwork.orchestrator import Client, TierworkError
from tierwork.orchestrator.engine import decisions, leases, outcomes, steps
from tierwork.orchestrator.model.states import SubtaskWait
from tierwork.orchestrator.plans.schema import Plan
from tierwork.orchestrator.reports import report_changes
from tierwork.orchestrator.reports.report_diffs import read_diff
from tierwork.orchestrator.store import receipts
from tierwork.orchestrator.store.tables import Call, Event, Subtask
from tierwork.server.access import SESSION_SECONDS


@pytest.fixture
def database_url(tmp_path):
    return f"sqlite:///{tmp_path}/fleet.db"


@pytest.fixture
def http(records):
    """Signed in, as a browser is."""
    with in_process(records) as http:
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
    copy, other_browser = in_process(records, dict(http.cookies)), in_process(records)
    other_browser.get("/", params={"token": TOKEN})
    assert copy.get("/").status_code == 200

    http.post(way, data={"token": TOKEN})

    assert copy.get("/").status_code == 401
    assert other_browser.get("/").status_code == 200


def test_reject_on_an_out_of_date_page_keeps_the_new_plan_and_the_comment(records, http):
    id = records.submit(yes=False)
    steps.planned(records.claim("@plan"), Plan(subtasks=[{"id": "A", "brief": "Do it."}]))
    seen = re.search(r'name="seen reject" value="(\w+)"', http.get(f"/jobs/{id}").text)[1]
    http.post(f"/jobs/{id}?action=reject", data={"text reject": "Again", "seen reject": seen}).raise_for_status()
    steps.planned(records.claim("@plan"), Plan(subtasks=[{"id": "B", "brief": "Do it."}]))

    page = http.post(f"/jobs/{id}?action=reject", data={"text reject": "Too long", "seen reject": seen}).text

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
    # These records have no real commits.
    monkeypatch.setattr(report_changes, "first_parts", lambda *_, on_demand: (read_diff([], 1), {}))
    id = records.submit("A")
    records.complete("A")
    assert "tierwork apply" not in http.get(f"/jobs/{id}").text

    records.complete("@final")

    assert f"tierwork apply {id}" in http.get(f"/jobs/{id}").text


def send(http, job, action, version, on="", text=""):
    """As a page that was just loaded would."""
    name, seen = f"{action} {on}".strip(), http.get(f"/api/jobs/{job}").json()["versions"][version]
    form = {f"seen {name}": seen, f"text {name}": text}
    return http.post(f"/jobs/{job}", params={"action": action, "on": on}, data=form)


def alert(page):
    return re.search(r'role="alert">([^<]*)', page.text)[1]


def test_the_same_form_acts_once_even_while_the_first_is_under_way_on_another_console(records, http, monkeypatch):
    id, other = records.submit("A", yes=False), in_process(records, dict(http.cookies))
    both_came, tell, claim = threading.Barrier(2), Client.tell, receipts.claim

    def claim_then_wait(store, key):
        earlier = claim(store, key)
        if earlier and not earlier.page and not both_came.broken:
            both_came.wait(30)
            both_came.abort()
        return earlier

    def tell_slowly(*arguments):
        with suppress(threading.BrokenBarrierError):
            both_came.wait(30)
        return tell(*arguments)

    monkeypatch.setattr(receipts, "claim", claim_then_wait)
    monkeypatch.setattr(Client, "tell", tell_slowly)
    form = {"nonce": "one", "text tell": "Sweep"}
    with ThreadPoolExecutor() as pool:
        pages = list(pool.map(lambda one: one.post(f"/jobs/{id}?action=tell", data=form), (http, other)))
    assert ["You added to the task." in page.text for page in pages] == [True, True]

    for changed in ({"nonce": "two"}, {"text tell": "Dust"}):
        http.post(f"/jobs/{id}?action=tell", data=form | changed)
    assert [one.text for one in records.job.request.additions] == ["Sweep", "Sweep", "Dust"]


def test_a_poll_does_not_use_up_a_confirmation(records, http):
    id = records.submit("A", yes=False)
    http.post(f"/jobs/{id}?action=tell", data={"text tell": "Sweep"}, follow_redirects=False)

    pages = [http.get(f"/jobs/{id}{query}").text for query in ("?since=old", "", "")]

    assert ["You added" in page for page in pages] == [False, True, False]


def test_a_job_that_the_daily_budget_holds_is_not_resumed_until_the_operator_raises_that(records_with):
    records = records_with(daily_budget_usd=0.001, broker_url="memory://")
    id, http = records.submit("A"), in_process(records, token=TOKEN)
    _, short = records.reserve(lease := records.claim("A"))
    leases.hold(lease, SubtaskWait.BUDGET, short.reason, short.until)

    assert "Resume the job" not in http.get(f"/jobs/{id}").text
    assert "Waits for the operator." in http.get("/").text
    with pytest.raises(TierworkError, match="daily budget is used up"):
        decisions.resume(records.store.acting_as("ann", remote=True), id)

    for limit in (5, None):
        http = in_process(records_with(daily_budget_usd=limit, broker_url="memory://"), token=TOKEN)
        assert "Resume the job" in http.get(f"/jobs/{id}").text


def test_a_budget_below_what_is_spent_is_refused(records, http):
    id, lease = records.submit("A"), records.claim("A")
    records.settle(lease, records.reserve(lease)[0], prompt=25_000)

    assert "$0.25 of it is used already" in alert(send(http, id, "budget", "budget", text="0.2"))
    assert records.job.budget_usd == 10


def test_a_failed_planning_step_cannot_be_skipped(records, http):
    id = records.submit()
    leases.hold(records.claim("@plan"), SubtaskWait.FAULT, "It gave no plan.")

    assert "action=skip" not in http.get(f"/jobs/{id}").text
    assert "cannot go on without @plan" in alert(send(http, id, "skip", "subtask @plan", on="@plan"))
    assert records.job.state == "waiting"


@pytest.mark.parametrize("action", ["resume", "cancel", "tell"])
def test_a_job_that_has_ended_refuses_without_naming_a_command(records, http, action):
    id = records.submit("A")
    decisions.cancel(records.store, id)

    refusal = alert(send(http, id, action, "job", text="Sweep"))

    assert "has ended" in refusal
    assert not re.search("--|tierwork", refusal)


def test_the_page_of_a_cancelled_job_follows_its_last_call_until_that_settles(records, http):
    id, lease = records.submit("A"), records.claim("A")
    call, _ = records.reserve(lease)
    decisions.cancel(records.store, id)

    page = http.get(f"/jobs/{id}").text
    assert "Up to $0.10 more is estimated" in page
    assert '$0.00 <small class="estimate">+ up to $0.10' in http.get("/").text
    records.settle(lease, call, prompt=2000)
    settled = http.get(re.search(r'data-live="(.*?)"', page)[1]).text

    assert "<dd>$0.0200 <small>" in settled
    assert not re.search("data-live|estimated", settled)

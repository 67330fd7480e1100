"""The HTML report, as a browser shows it."""

import re
from pathlib import Path

import pytest
from support.browser import MARKUP, chromium
from support.model import KEY, Gate, bash, finish, verdict, write
from support.records import Records
from support.user import subtask

from tierwork.orchestrator.engine import outcomes
from tierwork.orchestrator.plans.schema import SubtaskSpec
from tierwork.orchestrator.reports import report

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def page():
    with chromium() as browser:
        yield browser.new_page(offline=True)


@pytest.fixture(scope="module")
def show(page):
    """Opens a file, which must ask for no other and give the browser nothing to complain of."""
    faults = []
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))

    def show(path):
        faults.clear()
        page.goto(Path(path).as_uri())
        assert not faults
        return page

    return show


def figures(page):
    return dict(text.split("\n") for text in page.locator(".figures div").all_inner_texts())


def test_a_report_tells_a_jobs_story_and_all_its_text_stays_text(user, model, show):
    model.script("A", write("<b>.txt", f"{MARKUP}\n"), finish(), write("a.txt"), finish(f"{MARKUP} \u202e {KEY}"))
    model.script("B", bash("git mv README.md LIESMICH.md || mv README.md LIESMICH.md; printf '\\0' > logo.bin"))
    model.interject("review of B", verdict(False, f"Finding {MARKUP}"))
    check = f"test -f a.txt || {{ echo 'Output {MARKUP}'; false; }}"
    first, second = subtask("A", name=MARKUP, checks=[check]), subtask("B", deps=["A"], tier="medium", review="always")
    job = user.run(first, second, subtask(MARKUP, deps=["B"]), plan={"goal": MARKUP}, ladder="thorough")

    path = user("report", job.id)["path"]
    page = show(path)

    assert path == f"{job['output_dir']}/report.html"
    assert (figures(page)["State"], figures(page)["Subtasks done"]) == ("succeeded", "3 of 3")
    assert float(figures(page)["Cost"].split()[0][1:]) == pytest.approx(model.bill, abs=0.005)
    assert (page.locator(".node").count(), page.locator(".edge").count()) == (3, 2)
    assert page.locator(".lanes > b").all_inner_texts() == ["low", "medium", "review"]
    assert page.locator("#change summary").all_text_contents() == [
        "<b>.txt new +1 \N{MINUS SIGN}0",
        "README.md → LIESMICH.md  +0 \N{MINUS SIGN}0",
        "a.txt new +1 \N{MINUS SIGN}0",
        "logo.bin new, binary +0 \N{MINUS SIGN}0",
    ]
    assert f"Output {MARKUP}\n" not in page.inner_text("#subtasks")
    for node in page.locator(".node").all():
        node.dispatch_event("click")
    for text in (f"Output {MARKUP}\n", f"Finding {MARKUP}", f"{MARKUP} \\u202e [redacted]", "Attempt 1 rejected"):
        assert text in page.inner_text("#subtasks")
    assert (page.inner_text("h1"), page.locator("img, script").count()) == (MARKUP, 0)
    page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'}))")
    assert page.evaluate("window.ran") is None, "the policy must stop a script that got in all the same"


def test_a_report_follows_a_job_from_before_its_plan_to_its_failure(fleet, model, show):
    model.plan(subtask("A", checks=["echo no-$((1 + 1)); false"]), subtask("B", deps=["A"]))
    model.script("A", gate := Gate(write("a.txt")))
    id = fleet("submit", "Tidy the shop", "--yes", "--set=max_fix_rounds=0", "--set=fault_tolerance_policy=abort").id

    text = show(fleet("report", id)["path"]).inner_text("body")
    assert "There is no plan yet." in text
    assert "No worker serves" in text

    fleet.worker()
    gate.reached()
    page = show(fleet("report", id)["path"])
    assert (figures(page)["State"], figures(page)["Subtasks done"]) == ("running", "0 of 2")
    assert page.text_content(".lane.low .bar title").endswith(", running")

    gate.open()
    job = fleet("wait", id)
    page = show(fleet("report", id, "--output", "new folder/page.html")["path"])
    assert (figures(page)["State"], page.inner_text(".notice")) == ("failed", job["reason"])
    assert "no-2" in page.inner_text("#subtasks"), "what failed is open from the start"
    assert "+x" in page.text_content("#subtasks .file"), "rejected work is shown too"
    for scheme, ink in {"light": "rgb(27, 32, 41)", "dark": "rgb(230, 233, 238)"}.items():
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate("getComputedStyle(document.body).color") == ink
    wide = page.viewport_size
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    page.set_viewport_size(wide)

    (theirs := Path(job["output_dir"], "report.html")).write_text("Coverage")
    assert "--output" in fleet("report", id).error
    assert "Is a directory" in fleet("report", id, "--output", ".").error
    assert theirs.read_text() == "Coverage"


@pytest.fixture
def records(tmp_path, monkeypatch):
    return Records(f"sqlite:///{tmp_path}/jobs.db", monkeypatch)


def work(records, seconds_by_id):
    """They start together, and are accepted in this order."""
    start, leases = records.now, {id: records.claim(id) for id in seconds_by_id}
    for id, seconds in seconds_by_id.items():
        records.now = start + seconds
        outcomes.accept(records.submit_for_review(leases[id]), None, outcomes.Judged("start"))


def test_the_critical_path_is_what_was_waited_for_and_a_long_pause_is_cut_out(records, show, tmp_path):
    records.submit("quick", "slow", "aside", {"id": "last", "deps": ["quick", "slow"]})
    work(records, {"quick": 5, "slow": 20, "aside": 25})
    records.now += 8 * 3600
    work(records, {"last": 10})

    page = show(report.write(records.store, records.id, tmp_path / "report.html"))

    assert "30 s of work in 35 s: slow → last." in page.inner_text("#timeline")
    assert "8 h in which nothing ran" in page.inner_text("#timeline")
    assert page.locator(".node.critical title").all_text_contents() == ["slow: Do it.", "last: Do it."]


def test_the_critical_path_runs_through_a_split_and_is_drawn_past_the_details(records, show, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MOST_SUBTASKS", 1)
    records.submit("whole", {"id": "last", "deps": ["whole"]})
    outcomes.split(
        records.submit_for_review(records.claim("whole")), [SubtaskSpec(id=id, brief="Do it.") for id in "ab"]
    )
    work(records, {"a": 5, "b": 20})
    work(records, {"last": 10})

    page = show(report.write(records.store, records.id, tmp_path / "report.html"))

    assert "whole → b → last." in page.inner_text("#timeline")
    assert page.locator(".edge.part").count() == 2
    assert page.locator(".lane.low .crowd.critical").evaluate("shape => shape.getBBox().width") == 100


def test_a_large_jobs_report_keeps_what_is_in_trouble_and_says_what_it_leaves_out(records, show, tmp_path):
    ids = [f"n{number}" for number in range(300)]
    records.submit(*ids, {"id": "odd"}, {"id": "last", "deps": ["odd"]})
    outcomes.give_up(records.submit_for_review(records.claim("odd")), "It cannot be done.")

    page = show(report.write(records.store, records.id, tmp_path / "report.html"))

    assert re.findall(r"Left out: (\d+) subtasks", page.inner_text("main")) == ["291", "102"]
    assert "It cannot be done." in page.inner_text("#subtasks")
    assert "waiting · odd" in page.text_content("#graph")
    assert page.locator(".subtask").count() == 200

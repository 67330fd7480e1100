"""The console's pages, as a teammate uses them in a browser."""

import pytest
from playwright.sync_api import expect
from support.browser import MARKUP, chromium
from support.console import Console
from support.model import Gate, bash, finish, tool, write
from support.user import subtask

pytestmark = pytest.mark.slow

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def console(fleet):
    fleet.worker()
    return Console(fleet)


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).click()


def assert_sound(page):
    """No markup got in, every field has a label, and nothing is wider than the screen."""
    assert page.locator("img, body script, a[href^='javascript'], a[href^='http']").count() == 0
    fields = page.locator("textarea, select, input:not([type=hidden])")
    assert fields.count() == page.locator("label > :is(textarea, select, input)").count()
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]


def test_a_teammate_takes_a_job_from_its_plan_to_its_end_on_a_phone_without_scripts(fleet, model, console, browser):
    brief = f"{MARKUP} [link](javascript:alert(1)) ![image](x) <http://example.com>"
    spec = {"criteria": [{"text": text, "by_person": True} for text in (f"It opens {MARKUP}", "It prints")]}
    model.plan(subtask("A", name=MARKUP, brief=brief, checks=["test -f a.txt"]), spec=spec)
    model.script("A", tool("ask", question=f"Which currency? {MARKUP}"), write("a.txt", MARKUP), finish(MARKUP))
    id = fleet("run", f"Tidy up {MARKUP}").id
    page = browser.new_page(java_script_enabled=False, viewport={"width": 360, "height": 700})

    page.goto(f"{console.url}/jobs/{id}")
    page.get_by_label("Token").fill("wrong")
    press(page, "Sign in")
    assert "not known" in page.inner_text("[role=alert]")
    page.get_by_label("Token").fill(console.token)
    press(page, "Sign in")
    for text in (brief, "$ test -f a.txt", "risk R1"):
        assert text in page.inner_text("#approval")
    assert_sound(page)

    page.get_by_label("what should change").fill(f"Be brief.\n{MARKUP}")
    press(page, "Reject the plan")
    fleet("wait", id)
    assert [event["text"] for event in fleet.events(id, "plan_rejected")] == [f"Be brief.\n{MARKUP}"]
    page.reload()
    fleet("tell", id, "Also sweep the floor")
    press(page, "Approve the plan")
    assert "Nothing was approved" in page.inner_text("[role=alert]")
    assert "Also sweep the floor" in page.inner_text("#approval")
    press(page, "Approve the plan")

    fleet("wait", id)
    page.goto(console.url)
    assert f"Which currency? {MARKUP}" in page.inner_text("#waiting")
    assert_sound(page)
    page.get_by_role("link", name="Tidy up").click()
    page.get_by_label("Your answer").fill("\nTODO")
    press(page, "Answer")
    assert "placeholder" in page.inner_text("[role=alert]")
    assert page.get_by_label("Your answer").input_value() == "\nTODO"
    page.get_by_label("Your answer").fill("Kroner,\nrounded")
    page.keyboard.press("Tab")
    with page.expect_navigation():
        page.keyboard.press("Enter")

    assert fleet("wait", id)["questions"][0]["answer"] == "Kroner,\nrounded"
    page.reload()
    assert_sound(page)
    page.locator("#Q-003").get_by_label("why not").fill("Yes, on paper only")
    page.locator("#Q-003").get_by_role("button", name="No").click()
    expect(page.locator("#Q-003")).to_have_count(0)
    press(page, "Yes")
    job = fleet("wait", id)
    assert (job["state"], [one["answer"] for one in job["questions"][1:]]) == (
        "partial",
        ["yes", "No. Yes, on paper only"],
    )
    assert {event["by"] for event in fleet.events(id, "answer")} == {"support"}
    assert f"+{MARKUP}" in page.inner_text("#change")
    assert f"Tidy up {MARKUP}" in page.text_content("#task")
    assert page.locator(":is(#cost, #timeline) .card").evaluate_all("all => all.every(one => one.scrollWidth <= 360)")
    assert f"+{MARKUP}" in console.http.get(page.get_attribute("#patch a", "href")).text
    page.goto(f"{console.url}/jobs/{id}/transcript?subtask=A")
    assert f"content: {MARKUP}" in page.inner_text("#messages")
    assert_sound(page)
    assert page.goto(f"{console.url}/jobs/{id}/transcript?subtask={MARKUP}").status >= 400
    assert MARKUP in page.inner_text("main")
    assert_sound(page)


def test_a_page_follows_its_job_and_leaves_alone_what_the_person_is_doing(fleet, model, console, browser):
    model.script("A", first := Gate(write("a.txt")))
    model.script("B", tool("ask", question="Which currency?"))
    id = fleet("submit", "--plan", fleet.plan(subtask("A"), subtask("B", deps=["A"]))).id
    page = browser.new_page(viewport={"width": 900, "height": 500})
    page.goto(f"{console.url}/jobs/{id}?token={console.token}")
    fleet("tell", id, "Also sweep the floor")
    expect(page.locator("#approval")).to_contain_text("Also sweep the floor")
    press(page, "Approve the plan")
    assert "Nothing was approved" in page.inner_text("[role=alert]"), "it may have changed just before the click"
    press(page, "Approve the plan")

    first.reached()
    page.click(".subtask[data-key=A] > summary")
    page.get_by_text("Add to the task", exact=True).click()
    page.get_by_label("For").select_option("B")
    field = page.get_by_label("What should the agents know?")
    field.fill("Half a thought")
    field.evaluate("one => { one.setSelectionRange(2, 6); one.scrollIntoView() }")
    state = "one => [one.value, one.selectionEnd, one.matches(':focus'), one.form.subtask.value]"

    first.open()
    expect(page.locator("#needs")).to_contain_text("Which currency?")
    assert page.inner_text(".subtask[data-key=A][open] > summary .badge") == "done"
    assert field.evaluate(state) == ["Half a thought", 6, True, "B"]
    assert field.bounding_box()["y"] == pytest.approx(0, abs=2)
    page.wait_for_event("response", lambda response: response.status == 204)

    page.context.set_offline(True)
    expect(page.locator("#connection")).to_contain_text("Lost the server")
    fleet("answer", id, "Q-001", "Kroner")
    fleet("wait", id)
    page.context.set_offline(False)
    expect(page.locator("#connection")).to_have_text("The job has ended.")
    assert page.get_attribute("main", "data-live") is None
    assert page.locator("#collect").count() == 0, "its branch is there already"
    assert field.input_value() == "Half a thought"
    press(page, "Add it")
    assert "has ended" in page.inner_text("[role=alert]")
    assert "Half a thought" in page.text_content("[role=alert]")


def test_a_job_in_trouble_gets_money_a_retry_a_skip_words_and_a_cancel(fleet, model, console, browser):
    model.script(MARKUP, *(bash(f"echo step-{number}.") for number in range(22)))
    work = subtask(MARKUP, tier="high"), subtask("B", run="false", brief="", deps=[MARKUP])
    id = fleet.run(*work, subtask("C", run="false", brief="", deps=[MARKUP]), budget_usd=0.0001).id
    page = browser.new_page(java_script_enabled=False)
    page.goto(f"{console.url}/jobs/{id}?token={console.token}")
    for bad in ("lots", "nan", "-1"):
        form = {"text": bad, "seen": page.input_value("#more-budget [name=seen]")}
        assert console.http.post(f"/jobs/{id}?action=budget", data=form).status_code == 400

    page.get_by_label("New total").fill("12.5")
    press(page, "Set the budget")
    assert "of $12.50" in page.inner_text(".figures")
    for button in ("Retry", "Skip it"):
        fleet("wait", id)
        page.reload()
        assert page.locator(page.get_attribute("#needs [data-key=B] a", "href")).is_visible()
        page.locator("#needs [data-key=B]").get_by_role("button", name=button).click()
    page.get_by_text("Add to the task").click()
    page.get_by_label("What should the agents know?").fill(MARKUP)
    press(page, "Add it")
    assert MARKUP in page.inner_text("#additions")
    assert_sound(page)
    page.get_by_text("Cancel the job").click()
    press(page, "Yes, cancel it")
    assert [event["text"] for event in fleet.events(id, "resumed")] == ["budget_usd = 12.5", "retry B", "skip B"]
    assert fleet("status", id)["state"] == "cancelled"

    page.locator("#transcripts a").first.click()
    earlier = page.locator(".turn.assistant pre").all_text_contents()
    page.get_by_role("link", name="Later messages").click()
    later = page.locator(".turn.assistant pre").all_text_contents()
    assert (len(earlier), (earlier + later)[:22]) == (20, [f"command: echo step-{number}." for number in range(22)])


def test_a_job_whose_run_has_exited_can_be_resumed_only_where_a_fleet_would_take_it(user):
    id = user("run", "--plan", user.plan(subtask("A"))).id
    user("approve", id)
    assert "Resume the job" not in Console(user).http.get(f"/jobs/{id}").text

    user.use_fleet(f"sqlite:///{next(user.home.glob('*.db'))}")
    console = Console(user)
    assert "Resume the job" in console.http.get(f"/jobs/{id}").text
    console.http.post(f"/jobs/{id}?action=resume", data={"seen": user("status", id)["versions"]["job"]})
    assert user("status", id)["state"] == "running"


def test_a_live_page_decides_only_on_what_it_showed_before_the_person_began(user, browser):
    id = user("run", "--plan", user.plan(subtask("A"))).id
    console, page = Console(user), browser.new_page()
    page.goto(f"{console.url}/jobs/{id}?token={console.token}")

    def teammate_sets_budget(dollars):
        console.http.post(f"/api/jobs/{id}/resume", json={"budget": dollars}).raise_for_status()
        expect(page.locator("#budget")).to_contain_text(f"${dollars}")

    teammate_sets_budget(30)
    page.get_by_text("Raise the budget").click()
    page.get_by_label("New total").fill("35")
    press(page, "Set the budget")
    assert "of $35" in page.inner_text(".figures")

    page.get_by_text("Raise the budget").click()
    page.get_by_label("New total").fill("40")
    teammate_sets_budget(90)
    press(page, "Set the budget")
    assert "the budget has changed" in page.inner_text("[role=alert]")
    assert page.get_by_label("New total").input_value() == "40"


def test_a_long_plan_keeps_its_button_in_reach(user, browser):
    long = user("run", "--plan", user.plan(*(subtask(f"s{number}") for number in range(300)))).id
    console, page = Console(user), browser.new_page(java_script_enabled=False)

    page.goto(f"{console.url}/jobs/{long}?token={console.token}")
    assert page.locator("#approve").bounding_box()["y"] < 4 * page.viewport_size["height"]
    page.get_by_role("link", name="The whole plan").click()
    assert "Do s299." in page.inner_text("body")


def test_open_tabs_stop_showing_jobs_after_sign_out_and_keep_what_was_typed(user, browser):
    waiting, ended = (user("run", "--plan", user.plan(subtask("A", name="Secret work"))).id for _ in range(2))
    user("cancel", ended)
    console, context = Console(user), browser.new_context()
    tabs = [context.new_page() for _ in range(4)]
    for tab, path in zip(tabs, (f"/jobs/{waiting}?", f"/jobs/{ended}?", "/?only=finished&", "/?"), strict=True):
        tab.goto(f"{console.url}{path}token={console.token}")
    tabs[0].get_by_text("Add to the task", exact=True).click()
    tabs[0].get_by_label("What should the agents know?").fill("Half a thought")

    press(tabs.pop(), "Sign out")

    for tab in tabs:
        expect(tab.locator("main")).to_contain_text("You are signed out")
        assert [word for word in ("Secret work", waiting, ended) if word in tab.inner_text("html") + tab.title()] == []
    assert tabs[0].get_by_label("What should the agents know?").input_value() == "Half a thought"

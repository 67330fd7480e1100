"""The console's pages, as a teammate uses them in a browser."""

import pytest
from playwright.sync_api import expect
from support.browser import MARKUP, PHONE, assert_sound, chromium, press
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


def test_a_teammate_takes_a_job_from_its_plan_to_its_end_on_a_phone_without_scripts(fleet, model, console, browser):
    brief = f"{MARKUP} [link](javascript:alert(1)) ![image](x) <http://example.com>"
    spec = {"criteria": [{"text": text, "by_person": True} for text in (f"It opens {MARKUP}", "It prints")]}
    model.plan(subtask("A", name=MARKUP, brief=brief, checks=["test -f a.txt"]), spec=spec)
    model.script("A", tool("ask", question=f"Which currency? {MARKUP}"), write("a.txt", MARKUP), finish(MARKUP))
    id = fleet("run", f"Tidy up {MARKUP}").id
    page = browser.new_page(java_script_enabled=False, viewport=PHONE)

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
    page.locator("#tell").get_by_label("For").select_option("B")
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
    assert page.get_by_label("What you typed").input_value() == "Half a thought"


def test_a_job_in_trouble_gets_money_a_retry_a_skip_words_and_a_cancel(fleet, model, console, browser):
    model.script(MARKUP, *(bash(f"echo step-{number}.") for number in range(22)))
    work = subtask(MARKUP, tier="high"), subtask("B", run="false", brief="", deps=[MARKUP])
    id = fleet.run(*work, subtask("C", run="false", brief="", deps=[MARKUP]), budget_usd=0.0001).id
    page = browser.new_page(java_script_enabled=False)
    page.goto(f"{console.url}/jobs/{id}?token={console.token}")
    for bad in ("lots", "nan", "-1"):
        form = {"text budget": bad, "seen budget": page.input_value("#more-budget [name^=seen]")}
        assert console.http.post(f"/jobs/{id}?action=budget", data=form).status_code == 400

    page.get_by_label("New total").fill("12.5")
    press(page, "Set the budget")
    assert "of $12.50" in page.inner_text(".figures")
    for button in ("Retry", "Yes, skip it"):
        fleet("wait", id)
        page.reload()
        assert page.locator(page.get_attribute("#needs [data-key=B] a", "href")).is_visible()
        page.click("#needs [data-key=B] summary")
        press(page, button, within="#needs [data-key=B]")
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
    console.http.post(f"/jobs/{id}?action=resume", data={"seen resume": user("status", id)["versions"]["job"]})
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
    for tab, path in zip(tabs, (f"/jobs/{waiting}?", f"/jobs/{ended}?", "/jobs?state=ended&", "/?"), strict=True):
        tab.goto(f"{console.url}{path}token={console.token}")
    tabs[0].get_by_text("Add to the task", exact=True).click()
    tabs[0].get_by_label("What should the agents know?").fill("Half a thought")

    press(tabs.pop(), "Sign out")

    for tab in tabs:
        expect(tab.locator("main")).to_contain_text("You are signed out")
        assert [word for word in ("Secret work", waiting, ended) if word in tab.inner_text("html") + tab.title()] == []
    assert tabs[0].get_by_label("What should the agents know?").input_value() == "Half a thought"


def ask_three(user, model):
    for id in "ABC":
        model.script(id, tool("ask", question=f"Which {id}?", fact=id))
    return user.run(*map(subtask, "ABC")).id


def drafts(page):
    return {one.get_attribute("name"): one.input_value() for one in page.locator("textarea").all() if one.input_value()}


@pytest.mark.parametrize("scripts", [True, False])
def test_drafts_survive_another_button_a_refusal_back_and_an_ended_session(user, model, browser, scripts):
    id = ask_three(user, model)
    console, page = Console(user), browser.new_page(java_script_enabled=scripts, viewport=PHONE)
    page.goto(f"{console.url}/jobs/{id}?token={console.token}")
    for number in "123":
        page.get_by_label(f"Your answer to Q-00{number}").fill(f"Answer {number}\n{MARKUP}")
    left = {f"text answer Q-00{number}": f"Answer {number}\n{MARKUP}" for number in "23"}

    press(page, "Answer", within="#Q-001")
    assert drafts(page) == left
    page.go_back()
    assert drafts(page).items() <= left.items(), "none may come back under another question"
    page.go_forward()
    if not scripts:  # a page that is fetched anew is all that such a browser can lose them to
        for number in "23":
            page.get_by_label(f"Your answer to Q-00{number}").fill(left[f"text answer Q-00{number}"])
    page.get_by_text("Raise the budget").click()
    with page.expect_navigation():
        page.get_by_label("New total").press("Enter")
    assert "number of dollars" in page.inner_text("[role=alert]")
    assert drafts(page) == left

    page.route("**/*since=*", lambda poll: poll.abort())  # so that the person is first to find out
    page.context.clear_cookies()
    press(page, "Answer", within="#Q-002")
    for token in ("wrong", console.token):
        page.get_by_label("Token").fill(token)
        press(page, "Sign in")
    assert "nothing was sent" in page.inner_text(".message")
    assert drafts(page) == left

    user("answer", id, "Q-003", "A teammate's")
    press(page, "Answer", within="#Q-002")
    assert page.get_by_label("What you typed").input_value() == left["text answer Q-003"]
    assert_sound(page)
    answers = [one["answer"] for one in user("status", id)["questions"]]
    assert answers == [f"Answer 1\n{MARKUP}", f"Answer 2\n{MARKUP}", "A teammate's"]


def test_a_draft_survives_a_reload_and_signing_in_again_and_is_gone_once_it_is_sent(user, browser):
    id = user("run", "--plan", user.plan(subtask("A"))).id
    console, page = Console(user), browser.new_page()
    page.goto(f"{console.url}/jobs/{id}?token={console.token}")
    page.get_by_text("Add to the task", exact=True).click()
    page.get_by_label("What should the agents know?").fill("Half a thought")

    page.reload()
    assert page.get_by_label("What should the agents know?").is_visible()
    page.context.clear_cookies()
    page.get_by_role("link", name="Sign in again").click()
    page.get_by_label("Token").fill(console.token)
    press(page, "Sign in")
    assert drafts(page) == {"text tell": "Half a thought"}

    press(page, "Add it")
    page.reload()
    assert drafts(page) == {}


def test_a_second_press_on_a_slow_connection_adds_nothing(user, browser):
    id = user("run", "--plan", user.plan(subtask("A"))).id
    console, page = Console(user), browser.new_page(java_script_enabled=False)
    page.goto(f"{console.url}/jobs/{id}?token={console.token}")
    page.get_by_text("Add to the task", exact=True).click()
    page.get_by_label("What should the agents know?").fill("Also sweep")

    def lose_the_answer(route):
        form = route.request.post_data_json
        assert console.http.post(route.request.url, data=form).status_code == 303
        route.fulfill(status=204)  # with which a browser stays on its page

    page.route("**/*action=tell", lose_the_answer, times=1)
    with page.expect_response("**/*action=tell"):
        page.get_by_role("button", name="Add it").click()
    press(page, "Add it")

    assert page.inner_text(".message") == "You added to the task."
    assert [event["text"] for event in user.events(id, "told")] == ["Also sweep"]


def test_a_retry_is_confirmed_once_a_skip_asks_first_and_the_end_says_what_is_not_done(fleet, model, console, browser):
    noise = "seq -f 'fine %g' 4000"
    fails = subtask("B", run=f"{noise}; echo 'error: the till is empty'; {noise}; false", brief="", name="Count")
    later = subtask("C", deps=["B"], name="Print the sum"), subtask("D", deps=["C"], name="File the sum")
    model.script("A", write("a.txt"))
    id = fleet.run(subtask("A"), fails, *later).id
    page = browser.new_page(viewport=PHONE)
    page.goto(f"{console.url}/jobs/{id}?token={console.token}")

    press(page, "Retry")
    assert "another try of B" in page.inner_text(".message")
    fleet("wait", id)
    page.reload()
    assert page.locator(".message").count() == 0

    assert page.get_by_role("button", name="skip").count() == 0
    page.get_by_text("Skip it").click()
    assert page.locator(".skip li").all_inner_texts() == ["Print the sum C", "File the sum D"]
    press(page, "Yes, skip them all")
    advice = fleet.shell("wait", id).stdout.partition("Next:")[2]
    expect(page.locator("#next")).to_contain_text(f"tierwork run --from {id}")
    assert page.locator("#not-done a").all_inner_texts() == ["Count", "Print the sum", "File the sum"]
    assert [one.get_attribute("id") for one in page.locator("main > section").all()][:3] == [
        "not-done",
        "next",
        "checks",
    ]
    assert f"tierwork run --from {id}" in advice
    assert [word for word in ("git merge", "tierwork apply") if word in advice + page.inner_text("main")] == []
    assert_sound(page)


def test_a_failed_checks_output_opens_at_its_failure_and_all_of_it_can_be_had(user, model, browser):
    check = "seq -f 'fine %g' 4000; echo 'error: the till is empty'; seq -f 'after %g' 4000; false"
    model.script("A", write("a.txt"))
    id = user.run(subtask("A", checks=[check]), max_fix_rounds=0, fault_tolerance_policy="abort").id
    console, page = Console(user), browser.new_page(java_script_enabled=False)
    page.goto(f"{console.url}/jobs/{id}?token={console.token}")

    assert page.inner_text("[data-key=A] .proof mark") == "error: the till is empty"
    page.locator("[data-key=A]").get_by_role("link", name="All of its output").first.click()

    expect(page.locator("#failure")).to_be_in_viewport()
    assert len(page.inner_text("pre").splitlines()) == 8001
    page.goto(f"file://{user('report', id)['path']}")
    assert "fine 2000\n" in page.text_content("[data-key=A] .proof details")


def test_every_file_of_a_large_change_can_be_read_with_its_line_numbers(user, model, browser):
    user.commit({"prices.txt": "".join(f"{number}\n" for number in range(1, 101))})
    files = "for n in $(seq 100 404); do seq 20 > f$n.txt; done; seq 4500 > long.txt; printf %0900d 7 > wide.txt"
    model.script("A", bash(f"{files}; sed -i 's/^50$/fifty/' prices.txt"))
    id = user.run(subtask("A", tier="high")).id
    console, page = Console(user), browser.new_page(viewport=PHONE)
    page.goto(f"{console.url}/jobs/{id}?token={console.token}")

    def opened(name):
        (file := page.locator(f"#change .file[data-key='{name}']")).locator("summary").click()
        return file

    assert page.inner_text("#change h2") == "The change 308 files, +10,602 \N{MINUS SIGN}1"
    expect(opened("f399.txt").locator(".added")).to_have_count(20)
    page.get_by_role("link", name="Show 8 more files").click()
    expect(opened("prices.txt").locator("[data-old='50'], [data-new='50']")).to_have_text(["-50", "+fifty"])
    expect(opened("wide.txt").locator(".added")).to_have_text(f"+{7:0900}")
    long = opened("long.txt")
    for left in ("2,501", "501"):
        long.get_by_role("link", name=f"Show {left} more lines").click()
    expect(long.locator("[data-new='4500']")).to_have_text("+4500")
    assert_sound(page)

    plain = browser.new_page(java_script_enabled=False)
    plain.goto(f"{console.url}/jobs/{id}?token={console.token}")
    plain.click(".subtask[data-key=A] > summary")
    plain.get_by_role("link", name="Show its change").click()
    plain.click(".file[data-key='f100.txt'] summary")
    plain.get_by_role("link", name="Show 21 lines").click()
    assert plain.locator(".added").count() == 20


def test_the_clock_runs_and_a_call_that_is_cut_off_is_not_shown_as_spent(fleet, model, browser):
    model.script("A", call := Gate(write("a.txt")))
    id = fleet.submit(subtask("A", tier="high"))
    console, page = Console(fleet), browser.new_page()
    page.goto(console.link)
    assert page.inner_text("#waiting .badge") == "no worker"
    page.goto(f"{console.url}/jobs/{id}")
    assert "no worker" in page.inner_text(".figures")
    page.route("**/*since=*", lambda poll: poll.fulfill(status=204))
    expect(page.locator("[data-seconds]")).not_to_have_text(page.inner_text("[data-seconds]"))
    page.unroute("**/*since=*")

    fleet.worker()
    call.reached()
    expect(page.locator("#reserved")).to_contain_text("not spent")
    page.get_by_text("Cancel the job").click()
    page.get_by_label("Why?").fill(f"Wrong shop {MARKUP}")
    press(page, "Yes, cancel it")

    assert "$0.00 of $10.00" in page.inner_text(".figures")
    assert page.inner_text("#connection") == "Live"
    assert "support cancelled it" in page.inner_text("#decisions")
    assert f"Wrong shop {MARKUP}" in page.inner_text("#decisions")
    assert "estimated" in page.inner_text("#estimated")

"""A team starts work in the console, follows its tickets, finds jobs and sees what they cost."""

from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect
from support.browser import MARKUP, PHONE, assert_sound, chromium, press
from support.console import TEAM, Console
from support.model import bash
from support.records import Records, create_job
from support.team import Team

from tierwork.orchestrator.model.request import Task

pytestmark = pytest.mark.slow

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def team(fleet, model, github):
    for name, entry in TEAM.items():
        fleet.env |= {f"TIERWORK_SERVE__TOKENS__{name}__{key}".upper(): value for key, value in entry.items()}
    return Team(fleet, model, github)


def signed_in(browser, console, name, **options):
    page = browser.new_page(viewport=PHONE, **options)
    page.goto(f"{console.url}/?token={TEAM[name]['token']}")
    return page


def test_a_member_starts_a_job_on_a_phone_and_the_team_follows_it_to_its_merge(team, github, browser):
    team.configure()
    console = Console(team.user)
    ann, vera = signed_in(browser, console, "ann", java_script_enabled=False), signed_in(browser, console, "vera")
    assert "--repo shop" in ann.inner_text("#empty")
    assert "No worker serves the forge queue" in ann.inner_text(".problem")
    assert ann.inner_text("#person") == "ann member"
    assert_sound(ann)
    team.user.worker()

    ann.locator("#empty").get_by_role("link", name="Start a job").click()
    ann.locator("textarea").fill(f"Round the totals\n\nTo whole cents. {MARKUP}")
    ann.get_by_label("Budget").fill("11")
    press(ann, "Start the job")
    assert "Only an admin" in ann.inner_text("[role=alert]")
    ann.get_by_label("Budget").fill("5")
    ann.get_by_label("Approve its plan").check()
    assert_sound(ann)
    press(ann, "Start the job")
    assert ann.inner_text("#task").split("\n\n") == ["Round the totals", f"To whole cents. {MARKUP}"]

    pull = team.pull()
    github.status(github.tip(pull), "unit", "success")
    expect(vera.locator("#tickets")).to_contain_text("CI green")
    assert (
        vera.locator("#tickets").get_by_role("link", name="pull request").get_attribute("href")
        == team.ticket().pull_request
    )
    assert vera.get_by_role("link", name="Start a job").count() == 0
    assert_sound(vera)
    vera.locator("#tickets").get_by_role("link", name="Round the totals").click()
    github.merge(pull)
    expect(vera.locator("#ticket")).to_contain_text("its ticket is merged")
    assert console.http.get("/api/tickets").json() == team.user("tickets")

    vera.get_by_role("link", name="Spend").click()
    cost = f"${team.model.bill:.4f}"
    assert vera.locator("#merge-rate b").all_inner_texts() == ["100%"]
    assert vera.locator("#cost-per-merge b").all_inner_texts() == [cost]
    assert vera.inner_text("#people tbody").split() == ["ann", "1", cost]
    assert vera.inner_text("#repositories tbody").split() == ["shop", "1", cost, "100%", cost]
    assert_sound(vera)


def test_a_job_from_an_issue_that_changes_ci_is_pushed_once_a_member_has_read_it(team, model, github, browser):
    model.script("*", bash("echo a > work.txt; mkdir -p .github/workflows; echo 'on: push' > .github/workflows/a.yml"))
    number = github.issue("Run the tests on a push", by="wen")
    team.start()
    page = signed_in(browser, Console(team.user), "ann")

    page.locator("#links").get_by_role("link", name="Start a job").click()
    page.get_by_label("issue's number").fill(f"#{number}")
    page.get_by_label("Approve its plan").check()
    press(page, "Start the job")
    expect(page.locator("#reason")).to_contain_text("Nothing is pushed yet")
    press(page, "Push it")

    expect(page.get_by_role("link", name="Open its pull request")).to_be_visible()
    assert "ann approved the change to CI's own files" in page.inner_text("#decisions")
    page.goto(page.url.partition("/jobs")[0] + "/jobs?q=TESTS+push&repo=shop&by=ann")
    assert page.locator("#found li").count() == 1, "it is found by the issue's words"


def test_a_rewritten_task_survives_a_reload_with_the_repository_that_it_is_for(team, browser):
    team.configure()
    with team.user.config.open("a") as file:
        file.write('[repositories.web]\nurl = "https://gitea.example.com/acme/web"\n')
    earlier = team.user("submit", "Round the totals", "--repo", "shop").id
    ann = signed_in(browser, Console(team.user), "ann")
    ann.goto(urljoin(ann.url, f"/start?like={earlier}"))

    ann.get_by_label("Repository").select_option("web")
    ann.locator("textarea").fill("Round them to whole cents")
    ann.reload()

    assert ann.locator("textarea").input_value() == "Round them to whole cents"
    assert ann.get_by_label("Repository").input_value() == "web"


def test_jobs_are_found_by_keyboard_with_pages_both_ways(fleet, browser, monkeypatch):
    records = Records(fleet.env["TIERWORK_DATABASE_URL"], monkeypatch)
    records.submit()
    like = records.job
    for number in range(90):
        records.now += 1
        request = like.request.but(work=Task(text=f"Label {number}"), by=("ann", "bob")[number % 2])
        create_job(records.store, like.as_new(id=f"j{number}", request=request))
    page = browser.new_page(java_script_enabled=False, viewport=PHONE)
    page.goto(Console(fleet).link)

    def numbers():
        return [int(title.split()[1]) for title in page.locator("#found .title").all_inner_texts()]

    for name, text in {"q": "LABEL", "by": "bob"}.items():
        page.fill(f"[name={name}]", text)
        with page.expect_navigation():
            page.keyboard.press("Enter")
    seen = [numbers()]
    for way in ("Older", "Older", "Newer", "Newer"):
        page.get_by_role("link", name=f"{way} jobs").click()
        seen.append(numbers())

    assert seen[0] + seen[1] + seen[2] == list(range(89, 0, -2))
    assert seen[3:] == [seen[1], seen[0]]
    assert page.get_by_role("link", name="Newer jobs").count() == 0
    assert_sound(page)

"""What a viewer, a member and an admin may do, through the API and on the pages."""

import pytest
from support.console import TEAM, TOKEN, in_process

from tierwork.orchestrator.engine import agent_requests, leases
from tierwork.orchestrator.engine.tell import tell
from tierwork.orchestrator.model.states import SubtaskWait

RISKY = "Drop the customers table in the production database"


@pytest.fixture
def database_url(tmp_path):
    return f"sqlite:///{tmp_path}/fleet.db"


@pytest.fixture
def team(records):
    tokens = {"admin": TOKEN} | {one["role"]: one["token"] for one in TEAM.values()}
    return {role: in_process(records, token=token) for role, token in tokens.items()}


def test_a_viewer_reads_everything_and_is_refused_everything_else(records, team):
    id, viewer = records.submit("A", yes=False), team["viewer"]
    routes = viewer.get("/api/openapi.json").json()["paths"]
    paths = {method: [path.format(job=id) for path in routes if method in routes[path]] for method in ("get", "post")}

    assert {viewer.get(path).status_code for path in paths["get"]} == {200}
    posts = [*paths["post"], "/start", f"/jobs/{id}?action=cancel"]
    assert {viewer.post(path).status_code for path in posts} == {403}
    assert "formaction" not in viewer.get(f"/jobs/{id}").text


def test_only_an_admin_approves_r4_and_approves_what_a_member_adds_to_it(records, team):
    id = records.submit("A")
    tell(records.store, id, RISKY, None)

    assert "Waits for an admin." in team["member"].get("/").text
    assert "Approve the plan" not in team["member"].get(f"/jobs/{id}").text
    assert team["member"].post(f"/api/jobs/{id}/approve").json()["error"]["code"] == "forbidden"
    assert team["admin"].post(f"/api/jobs/{id}/approve").status_code == 200

    assert (
        team["member"].post(f"/api/jobs/{id}/tell", json={"text": "The orders too"}).json()["waiting_for"] == "approval"
    )


@pytest.mark.parametrize("is_r4", [False, True])
def test_a_members_answer_cannot_bring_r4_work_past_the_admins(records, team, is_r4):
    id = records.submit("A")
    if is_r4:
        tell(records.store, id, RISKY, None)
        team["admin"].post(f"/api/jobs/{id}/approve")
    agent_requests.ask(records.claim("A"), "Which table?", "table", "", None)

    statuses = [
        team[role].post(f"/api/jobs/{id}/answer", json={"answers": {"Q-001": RISKY}}) for role in ("member", "admin")
    ]

    assert [one.status_code for one in statuses] == [403, 200]


@pytest.mark.parametrize(
    ("role", "body", "status"),
    [
        ("member", {"budget": 10}, 200),
        ("member", {"budget": 11}, 403),
        ("member", {"set": "budget_usd=11"}, 403),
        ("admin", {"budget": 11}, 200),
    ],
)
def test_only_an_admin_raises_a_budget_past_the_operators(records, team, role, body, status):
    id = records.submit("A", budget_usd=1)

    assert team[role].post(f"/api/jobs/{id}/resume", json=body).status_code == status


@pytest.mark.parametrize(("budget", "whom", "offered"), [(1, "a member or an admin", True), (10, "an admin", False)])
def test_a_job_that_is_out_of_money_waits_for_whoever_may_raise_its_budget(records, team, budget, whom, offered):
    id = records.submit("A", budget_usd=budget)
    leases.hold(records.claim("A"), SubtaskWait.BUDGET, "It is out of money.")

    assert f"Waits for {whom}." in team["member"].get("/").text
    assert ("Set the budget" in team["member"].get(f"/jobs/{id}").text) == offered
    assert "Set the budget" in team["admin"].get(f"/jobs/{id}").text


@pytest.mark.parametrize(
    "body", [{}, {"task": " "}, {"task": "x" * 100_001}, {"issue": 0}, {"issue": 10**30}, {"task": "A", "budget": -1}]
)
def test_a_job_that_cannot_be_started_is_refused_without_naming_a_flag(team, body):
    refusal = team["member"].post("/api/jobs", json={"repo": "shop", **body})

    assert refusal.json()["error"]["code"] == "invalid-option"
    assert "--" not in refusal.text


@pytest.mark.parametrize("path", ["/", "/jobs", "/tickets", "/spend", "/start", "/jobs/none", "/none", "/jobs?q=%00"])
def test_each_page_says_who_is_signed_in(team, path):
    assert '<b>vera</b> <span class="quiet">viewer' in team["viewer"].get(path).text

"""Each task gets the process, the roles and the tiers that fit it."""

import json

import pytest
from PIL import Image
from support.model import Reply, bash, finish, tool, verdict, write
from support.user import subtask


def override(user, name, text):
    (user.folder / "tierwork.d" / name).parent.mkdir(parents=True, exist_ok=True)
    (user.folder / "tierwork.d" / name).write_text(text)


@pytest.mark.quick
def test_a_typo_takes_one_cheap_agent(user, model):
    model.profile(category="simple")
    model.script("T-1", bash("echo '# The shop' > README.md"))

    job = user("run", "Fix the title", "--check", "grep The README.md", "--yes")

    assert job["state"] == "succeeded"
    assert [(call.speaker, call.tier) for call in model.calls] == [("@profile", "low"), ("T-1", "low"), ("T-1", "low")]
    assert [row["key"] for row in user("usage", "--by", "category")["rows"]] == ["simple"]


@pytest.mark.quick
def test_a_payment_refactor_gets_a_specification_guarded_tests_and_a_strong_reviewer(user, model):
    user.commit({"tests/test_pay.py": "assert True\n"})
    model.profile(category="refactor")
    model.plan(subtask("A", tier="low", review="never"))
    model.script("A", write("tests/test_pay.py") + write("pay.py"))

    job = user("run", "Refactor the payment processing", "--yes", "--mode", "quick")

    assert (job["state"], job["route"]) == ("succeeded", {"category": "refactor", "risk": "R3", "mode": "normal"})
    assert "write the plan's `spec` first" in model.of("@plan")[0].prompt
    assert job.attempts("A") == ["medium accepted"]
    assert user.delivered(job)["tests/test_pay.py"] == "assert True\n"
    assert [call.tier for call in model.of("review of A")] == ["high"]
    assert "each named contract holds" in model.of("review of A")[0].prompt


@pytest.mark.quick
def test_what_cannot_be_undone_waits_for_a_person_despite_yes(user, model):
    model.plan(subtask("A"))

    job = user("run", "Drop the customers table in the production database", "--yes")

    assert (job.code, job["waiting_for"], job["route"]["risk"]) == (3, "approval", "R4")
    assert not model.of("A")


def test_a_task_that_hangs_on_a_decision_asks_before_it_is_planned(user, model):
    model.profile(category="needs_user_decision", question="Postgres or SQLite?")
    model.plan(subtask("A"))
    job = user("run", "Pick a store", "--yes")
    assert (job["waiting_for"], job["questions"][0]["question"]) == ("answer", "Postgres or SQLite?")

    user("answer", job.id, "Q-001", "SQLite, please")

    assert user("resume", job.id)["route"]["category"] == "spec_driven"
    assert len(model.of("@profile")) == 1
    assert "SQLite, please" in model.of("@plan")[0].prompt


def test_research_cannot_be_planned_with_a_writer(user, model):
    model.profile(splits=True, category="research", risk="R0")
    writer, reader = ({"subtasks": [subtask("A", role=role, checks=[])]} for role in ("executor", "explorer"))
    model.script("@plan", tool("submit_plan", **writer), tool("submit_plan", **reader))
    model.script("A", finish(report="README.md:1 names it."))

    job = user("run", "Where is the shop named?", "--yes")

    assert (job["result"], job["branch"], job["route"]["risk"]) == ("README.md:1 names it.", None, "R0")
    assert "executor family" in model.of("@plan")[1].results[0]["content"]
    assert "cites its source" in model.of("review of A")[0].prompt


def test_architecture_starts_high_and_has_several_reviewers(user, model):
    model.profile(category="architecture")
    model.plan(subtask("A"))

    job = user("run", "Choose how to keep the orders", "--yes")

    assert job.attempts("A") == ["high accepted"]
    assert "review-aggregator" in model.of("@plan")[0].prompt.partition("<strategy>")[2]
    assert [event["reviewer"] for event in user.events(job.id, "verdict")] == ["final-reviewer", "critic"]


def test_the_operators_own_strategy_is_enforced(user, model):
    override(user, "strategies.toml", '[medium_change]\nmax_subtasks = 1\napproval = "person"\nbudget_usd = 0.5\n')
    two, one = ({"subtasks": [subtask(id) for id in ids]} for ids in ("AB", "A"))
    model.script("@plan", tool("submit_plan", **two), tool("submit_plan", **one))

    job = user("run", "Tidy the shop", "--yes")

    assert (job["waiting_for"], job["layers"]) == ("approval", [["A"]])
    assert model.of("@plan")[0].body["max_tokens"] < 0.5 / 15e-6


def test_when_the_risk_rises_earlier_work_gets_the_new_verdict(user, model):
    model.plan(subtask("early"), subtask("risky", deps=["early"]), subtask("late", deps=["risky"]))
    model.script("early", write("early.py", "EARLY = 1\n"))
    model.script("risky", write("db/migrations/2.sql"))
    model.interject("review of early", verdict(False, "correctness: EARLY must be 2"))
    model.script("repair-1", bash("echo 'EARLY = 2' > early.py"))

    job = user("run", "Tidy the shop", "--yes")

    assert (job["state"], job["route"]) == ("succeeded", {"category": "spec_driven", "risk": "R3", "mode": "quick"})
    assert (job.attempts("risky"), job.attempts("late")) == (["low accepted"], ["medium accepted"])
    assert user.events(job.id, "route")[-1]["redo"] == ["early"]
    assert {call.tier for call in model.of("review of early") + model.of("review of risky")} == {"high"}
    assert user.delivered(job)["early.py"] == "EARLY = 2\n"


def test_a_planners_command_does_not_get_a_risky_change_past_review(user, model):
    model.plan({"id": "A", "run": "mkdir migrations; touch migrations/2.sql"})

    job = user("run", "Tidy the shop", "--yes")

    assert (job["route"]["risk"], [call.tier for call in model.of("review of A")]) == ("R3", ["high"])


def test_a_large_image_reaches_the_model(user, model):
    Image.new("RGB", (1280, 9000)).save(user.workspace / "shot.png")
    model.script("A", tool("glob", pattern="*.png"), tool("read_file", path="shot.png"))

    user.run(subtask("A", role="vision"))

    assert model.of("A")[2].results[1]["content"][0]["type"] == "image"


def test_promotion_hands_the_work_up_and_uses_no_fix_round(user, model):
    user.commit({f"{n}.txt": "" for n in range(6)})
    user.env["TIERWORK_TIERS__LOW__MAX_FILES"] = "5"
    model.script("asks", write("begun.txt"), tool("promote", reason="It needs the tax rules."), tier="low")
    model.script("reads", *(tool("read_file", path=f"{n}.txt") for n in range(6)), tier="low")

    job = user.run(subtask("asks"), subtask("reads"), subtask("top", tier="high"), max_fix_rounds=0, ladder="thorough")

    assert job.attempts("asks") == job.attempts("reads") == ["low promoted", "medium accepted"]
    assert "It needs the tax rules." in model.of("asks")[-1].prompt
    assert "begun.txt" in user.delivered(job)
    assert "promote" not in model.of("top")[0].tools
    usage = user("usage", "--by", "tier")
    assert {promotion["reason"] for promotion in usage["promotions"]} == {
        "It needs the tax rules.",
        "It needs to read more than 5 files.",
    }
    assert usage["total"]["first_try_pass_rate"] == pytest.approx(1 / 3)
    assert usage["total"]["cost_per_accepted_usd"] == pytest.approx(model.bill / 3)


def test_the_ladder_learns_from_the_fleets_own_attempts(user, model, database_url):
    user.env["TIERWORK_DATABASE_URL"] = database_url
    model.script("*", Reply(tool("promote", reason="Too hard.").content, tokens=20_000), tier="low")
    learning = user.run(*(subtask(n, checks=[], review="never") for n in range(22)), batch_size=22)
    assert learning.attempts("0") == ["low promoted", "high accepted"]
    model.script("dear", Reply(bash("true").content, tokens=20_000))

    fresh = [subtask(f"T{n}", checks=[], review="never") for n in range(8)]
    job = user.run(*fresh, subtask("pinned", tier="low"), subtask("dear", role="deep-executor"), max_fix_rounds=0)

    assert sum(not job.attempts(one["id"])[0].startswith("low") for one in fresh) >= 5  # it still explores
    assert job.attempts("pinned")[0] == "low promoted"
    assert "cap" in job["reason"]
    days = user("usage", "--by", "day", "--days", 1)["rows"]
    assert sum(row["cost_usd"] for row in days) == pytest.approx(model.bill)
    assert user("usage", "--days", 0)["rows"] == []


def test_roles_come_from_the_catalogue_the_operator_and_the_plan(user, model):
    override(user, "roles/auditor.md", "---\nfamily: tester\nsummary: Audits.\n---\nYou audit shops.\n")
    model.script("audit", write("a.txt") + bash("echo x > b.txt"), finish(report="All fine."))
    own = {"name": "vat", "family": "analyst", "card": "You know VAT. You may use bash."}

    job = user.run(subtask("audit", role="auditor"), subtask("tax", role="vat"), plan={"roles": [own]})

    assert (job["state"], job["branch"]) == ("succeeded", None)
    assert model.of("audit")[0].prompt.startswith("You audit shops.")
    assert model.of("tax")[0].tools == {"read_file", "grep", "glob", "ask", "promote", "finish"}
    assert {"auditor", "debugger"} <= {role["name"] for role in user("roles")["roles"]}
    assert "'debugger'" in user.run(subtask("A", role="debuger")).error


def test_the_web_needs_the_plans_leave_and_its_searches_are_paid_for(user, model):
    model.script(
        "A", Reply(finish().content, usage={"server_tool_use": {"web_search_requests": 2, "web_fetch_requests": 0}})
    )
    subtasks = subtask("A", role="researcher", tier="medium"), subtask("B", tier="low")

    job = user.run(*subtasks, plan={"web": True})

    assert {"web_search", "web_fetch"} <= model.of("A")[0].tools
    assert "web_search" not in model.of("B")[0].tools
    assert job["cost_usd"] == pytest.approx(model.bill + 0.02, abs=1e-6)
    user.run(*subtasks)
    assert "web_search" not in model.of("A")[-1].tools


def test_route_and_eval_look_into_routing(user, model):
    assert user("route", "Switch password hashing to Argon2", "--rules-only") == {
        "risk": "R3",
        "mode": "normal",
        "reasons": ["changes authentication or permissions: 'switch password hashing to argon2'"],
    }
    assert not model.calls

    model.profile(category="refactor", assumptions=["The tests are green."])
    assert "Assumes: The tests are green." in user.shell("route", "Tidy the cart").stdout

    labels = user.folder / "labels.jsonl"
    labels.write_text("".join(json.dumps({"task": "Tidy", "category": name}) + "\n" for name in ("refactor", "simple")))
    assert user("eval", "routes", labels)["confusion"] == {"refactor": {"refactor": 1}, "simple": {"refactor": 1}}
    assert "Accuracy: 0.500" in user.shell("eval", "routes", labels).stdout
    assert "line 1" in user("eval", "ladder", labels).error.lower()
    assert "from 0 to 1" in user("eval", "ladder", labels, "--false-accept", "80").error

    [row] = user("usage", "--by", "job")["rows"]
    assert (row["key"], row["calls"], row["cost_usd"]) == ("(no job)", 5, pytest.approx(model.bill))


def test_one_question_gets_one_agent_with_a_shell_whose_changes_are_thrown_away(user, model):
    model.profile(category="research", risk="R0", title="Date the shop's name")
    model.script("T-1", bash("echo scribble > notes.txt"), finish(report="It always was."))

    job = user("run", "Since when has the shop been called Shop?", "--yes")

    assert (job["state"], job["branch"], job["result"]) == ("succeeded", None, "It always was.")
    assert (job["subtasks"][0]["name"], job.attempts("T-1"), model.of("@plan")) == (
        "Date the shop's name",
        ["low accepted"],
        [],
    )


def test_a_list_of_tasks_is_planned_on_medium_with_the_few_roles_that_fit(user, model):
    model.profile(category="mixed")
    model.plan(subtask("A"), subtask("B"))

    job = user("run", "Fix the title. Add a licence.")

    (planner,) = model.of("@plan")
    assert (job["route"]["category"], job["route"]["mode"], planner.tier) == ("medium_change", "quick", "medium")
    assert ("- debugger" in planner.prompt, "ux-director" in planner.prompt) == (True, False)


def test_a_replay_takes_the_reviews_cost_and_rates_from_its_flags(user):
    runs = user.folder / "runs.jsonl"
    runs.write_text(json.dumps({tier: {"solved": True, "cost_usd": 1} for tier in ("low", "medium", "high")}))

    replay = user("eval", "ladder", runs, "--review", "--review-cost=2", "--review-false-fail=0")

    assert replay["policies"][0]["cost_usd"] == pytest.approx(3 + replay["review"]["profile_usd"])
    assert "need --review" in user("eval", "ladder", runs, "--review-cost=2").error
    assert "from 0 to 1" in user("eval", "ladder", runs, "--review", "--review-false-pass=73").error
    assert "amount in USD" in user("eval", "ladder", runs, "--review", "--review-cost=nan").error

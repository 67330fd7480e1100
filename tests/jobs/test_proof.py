"""A job that starts from a task must show that it did what was asked."""

import json

import pytest
from support.model import Reply, bash, finish, tool, verdict, write
from support.user import subtask

TASK = "Give bulk orders a discount, but never on gift cards."
FIX = bash("echo 9 > price.txt")
PRICE_IS_FIXED = "grep -qx 9 price.txt"


def reviewed(*, met):
    return tool("submit_verdict", passed=True, requirements=[{"text": "No gift cards", "met": met, "evidence": "Ten"}])


def two_writers(model, checks=("true",), **plan):
    model.plan(*(subtask(id, outputs=[f"{id}.txt"], checks=list(checks)) for id in "AB"), **plan)
    model.script("*", lambda call: write(f"{call.speaker}.txt", f"work of {call.speaker}\n"))


def reviews(model):
    return [(call.speaker, call.tier) for call in model.calls if "submit_verdict" in call.tools and not call.turn]


def test_one_strong_reviewer_with_a_shell_judges_the_whole_change_against_the_users_words(user, model):
    user.commit({"AGENTS.md": "Prices are whole cents.\n"})
    model.profile(risk="R2")
    two_writers(model, checks=())
    model.script("review of @final", bash("cat A.txt B.txt; echo x > scribble.txt"), verdict(True))

    job = user("run", TASK, "--yes")

    assert (job["state"], reviews(model)) == ("succeeded", [("review of @final", "high")])
    assert "work of A\nwork of B" in model.calls[-1].results[0]["content"]
    assert "scribble.txt" not in user.delivered(job)
    for call in (*model.of("A"), *model.of("review of @final")):
        assert TASK in call.prompt
        assert "whole cents" in call.prompt


def test_an_unmet_requirement_goes_to_a_repair_and_the_next_reviewer_hears_of_it(user, model):
    two_writers(model)
    model.interject("review of @final", reviewed(met=False))

    job = user("run", TASK, "--yes", "--set", "review_tier=medium")

    assert (job["state"], job.states["repair-1"]) == ("succeeded", "done")
    assert "No gift cards" in model.of("repair-1")[0].prompt
    assert "unmet: No gift cards" in model.of("review of @final")[1].prompt
    assert reviews(model) == [("review of @final", "medium")] * 2


def test_a_requirement_that_stays_unmet_goes_to_the_fault_policy(user, model):
    two_writers(model)
    model.script("review of @final", reviewed(met=False))

    job = user("run", TASK, "--yes", "--set", "max_fix_rounds=1")

    assert (job["state"], job["waiting_for"]) == ("waiting", "admin")
    assert "not met: No gift cards" in job["reason"]


def test_the_review_of_a_single_subtask_is_the_final_one_and_its_own_agent_fixes_what_it_finds(user, model):
    model.profile(category="simple")
    model.script("T-1", FIX)
    model.interject("review of T-1", reviewed(met=False))

    job = user("run", TASK, "--yes")

    assert job.attempts("T-1") == ["low rejected", "low accepted"]
    assert reviews(model) == [("review of T-1", "high")] * 2


@pytest.mark.parametrize(
    ("before", "work", "review"),
    [
        ("10", FIX, False),
        ("9", write("other.txt"), True),
        ("10", FIX + write("test_price.py"), True),
        ("10", FIX + write("shop.py", "# TODO: the rest\n"), True),
    ],
    ids=["independent", "it passed before", "tests were touched", "a red flag"],
)
def test_only_a_users_check_that_the_change_alone_made_pass_waives_the_review(user, model, before, work, review):
    user.commit({"price.txt": f"{before}\n"})
    model.profile(category="simple")
    model.script("T-1", work)

    job = user("run", TASK, "--yes", "--check", PRICE_IS_FIXED)

    assert (job["state"], len(reviews(model))) == ("succeeded", review)


@pytest.mark.parametrize(("test", "proves"), [(PRICE_IS_FIXED, True), ("test -f price.txt", False)])
def test_the_new_tests_run_without_the_change_and_the_reviewer_is_told_how_they_fared(user, model, test, proves):
    user.commit({"price.txt": "10\n", "tests/old.sh": "true\n"})
    model.profile(category="simple")
    model.script("T-1", FIX + write("tests/new.sh", f"{test}\n"))

    job = user("run", TASK, "--yes", "--check", 'for t in tests/*; do sh "$t" || exit 1; done')

    assert bool(user.events(job.id, "check_without_change")[0]["exit_code"]) == proves
    assert ("pass without the change too: tests/new.sh" in model.of("review of T-1")[0].prompt) != proves


def test_a_planners_check_that_was_already_red_is_excused_and_the_reviewer_can_read_both_outputs(user, model):
    red = "ls; false"
    two_writers(model)
    model.plan(*(subtask(id, outputs=[f"{id}.txt"], checks=[red]) for id in "AB"), checks=[red])
    before, now = (tool("read_file", path=f".tierwork/brief/check-1-{when}.txt") for when in ("before", "now"))
    model.script("review of @final", before + now, verdict(True))

    job = user("run", TASK, "--yes")

    assert (job["state"], list(job.states)) == ("succeeded", ["A", "B"])
    assert ["A.txt" in result["content"] for result in model.calls[-1].results] == [False, True]


def test_a_users_check_stays_binding_though_it_was_already_red(user, model):
    model.plan(subtask("A"), subtask("B"), checks=["false"])

    job = user("run", TASK, "--unattended", "--check", "false", "--set", "max_fix_rounds=1")

    assert (job["state"], job.states["repair-1"]) == ("partial", "skipped")


def test_a_final_check_that_passes_on_a_second_run_is_flaky_and_gets_no_repair(user, model, counter):
    model.script("A", write("a.txt"))
    second_run_fails = f"test $({counter.command}) != 2"

    job = user.run(subtask("A"), plan={"checks": [second_run_fails], "network": True})

    assert (job["state"], list(job.states)) == ("succeeded", ["A"])
    assert [event["command"] for event in user.events(job.id, "flaky")] == [second_run_fails]


def test_a_wrong_answer_is_written_again_and_replaces_the_first(user, model):
    model.profile(category="research", risk="R0", splits=True)
    model.plan(*({"id": id, "role": "analyst", "brief": "Look.", "review": "auto"} for id in "AB"))
    model.script("*", lambda call: finish(report=f"Answer of {call.speaker}."))
    model.interject("review of @final", reviewed(met=False))

    job = user("run", "Why are gift cards discounted?", "--yes")

    assert "Answer of B." in model.of("review of @final")[0].prompt
    assert (job["state"], job["result"], job["branch"]) == ("succeeded", "Answer of repair-1.", None)


def test_a_repair_cannot_remove_an_output_and_inherits_the_review_of_what_it_touches(user, model):
    model.script("A", write("a.txt"))
    model.script("repair-1", bash("rm a.txt; touch fixed"))
    model.script("repair-1", bash("echo changed > a.txt"), tier="high")
    reviewed_work = subtask("A", outputs=["a.txt"], review="always", reviewers=["api-reviewer"])

    job = user.run(reviewed_work, plan={"checks": ["test -f fixed"]})

    assert job.attempts("repair-1") == ["low rejected", "high accepted"]
    assert "a.txt is an output of A" in job["subtasks"][1]["attempts"][0]["reason"]
    assert reviews(model)[2:] == [("review of repair-1", "medium")] * 2
    assert "must still do this: Do A." in model.of("review of repair-1")[0].prompt


def test_a_huge_file_does_not_push_the_real_change_out_of_a_reviewers_brief(user, model):
    model.script("A", bash("seq 100000 > data.txt; echo 'the real change' > zebra.py"))

    user.run(subtask("A", review="always"))

    assert "+the real change" in model.of("review of A")[0].prompt


@pytest.mark.parametrize(
    ("first", "count"),
    [(verdict(True, "security: a remark"), 1), (verdict(False, "scope: x", "security (minor): a remark"), 2)],
)
def test_a_remark_that_blocks_nothing_calls_in_no_specialist(user, model, first, count):
    model.script("A", write("a.txt"))
    model.interject("review of A", first)

    user.run(subtask("A", review="always"))

    assert len(reviews(model)) == count


def test_a_replay_from_before_the_final_review_is_refused_with_the_cause(user, tmp_path):
    def replies(*each: Reply):
        return [{"content": reply.content} for reply in each]

    profile = tool("submit_profile", category="simple", risk="R1", confidence=0.9)
    file = tmp_path / "replay.json"
    file.write_text(json.dumps({"version": 1, "replies": {"@plan": replies(profile), "T-1": replies(FIX, finish())}}))

    job = user("run", TASK, "--yes", "--check", "true", "--replay", file)

    assert "by version 0.1, which had no final review" in job.error

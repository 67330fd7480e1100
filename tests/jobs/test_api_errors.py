"""The API fails, or the model's reply is of no use."""

from dataclasses import replace

import pytest
from support.model import (
    OVERLOAD,
    Gate,
    Reply,
    bad_request,
    bash,
    blocked,
    declined,
    finish,
    text,
    tool,
    verdict,
    write,
)
from support.user import subtask

from tierwork.workers.providers.replay_server import Response, events, refusal

pytestmark = pytest.mark.slow

USAGE = {"input_tokens": 10, "output_tokens": 10}


def read(number):
    return tool("grep", pattern=f"word {number}")


def test_passing_errors_repeat_the_call_and_nothing_else(user, model):
    start, *rest = events(text("Hello").content, "end_turn", USAGE)
    troubles = {
        "limited": refusal(429, "Slow down", **{"retry-after": "0.2"}),
        "nonsense": refusal(529, "Overloaded", **{"retry-after": "nan"}),
        "gateway": Response("<html>Bad gateway</html>", 502),
        "overloaded": Response(start + OVERLOAD),
        "headless": Response("".join(rest)),
        "empty": Response("{}"),
        "cut": replace(write("half.txt"), cut=True),
        "stalled": Gate(write("half.txt")),
    }
    for speaker, trouble in troubles.items():
        model.interject(speaker, trouble)
    for speaker in ("@profile", "@plan", "review of judged"):
        model.interject(speaker, refusal(500, "Internal error"))
    model.plan(
        *map(subtask, list(troubles)[:-1]), subtask("stalled", deps=["judged"]), subtask("judged", review="always")
    )

    job = user("run", "Tidy the shop", "--yes", "--set=stream_timeout=2", "--set=max_fix_rounds=0")

    assert (job["state"], job["branch"]) == ("partial", None)  # no agent changed a file
    assert {id: job.attempts(id) for id in job.states} == {id: ["low accepted"] for id in job.states}
    assert all(model.of(id)[0].body == model.of(id)[1].body for id in (*troubles, "@plan", "review of judged"))
    estimated = {event["subtask"] for event in user.events(job.id, "api_error") if event["estimated"]}
    assert estimated == {"overloaded", "headless", "empty", "cut", "stalled"}


def test_every_kind_of_agent_waits_out_a_rate_limit_and_loses_nothing(user, model):
    limited = refusal(429, "Slow down", **{"retry-after": "1.5"})
    for speaker in ("@plan", "review of A"):
        model.interject(speaker, limited)
    model.interject("A", limited, bash("echo kept > $TMPDIR/note"), limited, bash("cp $TMPDIR/note note.txt"))
    model.plan(subtask("A", review="always"))

    job = user("run", "Tidy the shop", "--yes", "--set=retry_count=0")

    assert (job.attempts("A"), "note.txt" in user.delivered(job)) == (["low accepted"], True)
    assert [event["subtask"] for event in user.events(job.id, "given_back")] == ["@plan", "A", "A"]


def test_a_reply_that_cannot_be_parsed_is_not_paid_for_again_and_again(user, model):
    model.script("A", write("\ud800"))

    job = user.run(subtask("A"))

    assert (job["waiting_for"], len(model.calls)) == ("admin", 3)
    assert "could not be parsed" in job["reason"]


def test_an_agent_and_a_reviewer_whose_replies_were_blocked_are_told_and_go_on(user, model):
    model.interject("A", write("a.txt"), blocked())
    model.interject("review of A", blocked())

    job = user.run(subtask("A", review="always"))

    assert job.attempts("A") == ["low accepted"]
    for before, after in (model.of("A")[1:], model.of("review of A")):
        assert after.body["messages"][:-1] == before.body["messages"]
        assert "content filter blocked your last reply" in after.prompt


def test_replies_that_stay_blocked_end_the_attempt_and_a_retry_starts_afresh(user, model):
    model.interject("A", *[blocked()] * 4)

    job = user.run(subtask("A"))

    assert len(model.calls) == 3
    assert "content filter blocked 3 of its replies" in job["reason"]
    assert user("resume", job.id, "--retry", "A")["state"] == "succeeded"


def test_what_only_an_admin_can_mend_makes_the_job_wait_at_once(user, model):
    troubles = {
        "@profile": (bad_request("No.", "organization_on_hold"), "Anthropic's support"),
        "@plan": (refusal(401, "invalid x-api-key"), "ANTHROPIC_API_KEY"),
        "A": (refusal(429, "You have reached your monthly spend limit"), "spend limit"),
        "review of A": (refusal(404, "model: gone"), "does not know the model"),
        "B": (refusal(429, "Slow down", **{"retry-after": "7200"}), "cannot be used for now"),
    }
    model.plan(subtask("A", review="always"), subtask("B", deps=["A"]))
    command = ["run", "Tidy the shop", "--yes"]
    for speaker, (trouble, _) in troubles.items():
        model.interject(speaker, trouble)

    for speaker, (_, cause) in troubles.items():
        job = user(*command)
        assert (job.code, job["waiting_for"], len(model.of(speaker))) == (3, "admin", 1)
        assert cause in job["reason"]
        command = ["resume", job.id]

    assert (job.attempts("A"), job["estimated_usd"]) == (["low accepted"], 0)


def test_a_400_of_the_account_waits_once_and_blames_no_subtask(user, model):
    model.data_retention = False

    job = user.run(subtask("A", tier="high"), subtask("B", tier="high"), fault_tolerance_policy="abort")

    assert (job["waiting_for"], job["reason"].count("Enable data retention")) == ("admin", 1)
    assert len(user.events(job.id, "waiting")) == 1
    model.data_retention = True
    job = user("resume", job.id)
    assert (job.attempts("A"), job.attempts("B")) == (["high accepted"], ["high accepted"])


def test_every_agent_tries_the_backup_and_then_the_next_tier_after_a_refusal(user, model):
    user.env["TIERWORK_TIERS__LOW__BACKUP_MODEL"] = user.env["TIERWORK_TIERS__HIGH__BACKUP_MODEL"] = "medium-model"
    model.plan(subtask("A", review="always"), subtask("B"), subtask("C", tier="high"))
    for speaker in ("@profile", "@plan", "A", "review of A", "B", "B", "C", "C"):
        model.interject(speaker, declined())

    job = user("run", "Tidy the shop", "--yes", "--set=max_fix_rounds=0")

    assert [call.tier for call in model.of("A")] == [call.tier for call in model.of("@profile")] == ["low", "medium"]
    assert all(model.of(one)[0].tier != model.of(one)[1].tier for one in ("@plan", "review of A"))
    assert job.states == {"A": "done", "B": "done", "C": "waiting"}
    assert job.attempts("B") == ["low promoted", "high accepted"]
    assert "medium-model refused to do it (category: cyber). It could enable cyber harm." in job["reason"]
    assert [event["category"] for event in user.events(job.id, "refusal")] == ["cyber"] * 8


def test_calls_are_booked_near_the_bill_and_with_their_request_ids(user, model):
    model.inference_geo = "us"
    model.interject("A", replace(bash("true"), overloaded=True), refusal(500, "Internal error"))

    job = user.run(subtask("A", tier="high"))

    calls = user("log", job.id)["calls"]
    assert [call["request_id"] for call in calls] == model.request_ids
    assert [call["cost_usd"] for call in calls[1:]] == pytest.approx([call.cost for call in model.calls[1:]])
    assert model.calls[0].cost < calls[0]["cost_usd"] == pytest.approx(job["estimated_usd"], abs=1e-4)
    assert calls[0]["cost_usd"] < 0.4, "its reservation was over $0.80"


def test_every_way_for_a_reply_to_stop(user, model):
    unsigned = [{"type": "thinking", "thinking": "Let me", "signature": ""}]
    corrected = {
        "prose": text("All done, I think."),
        "sequence": text("All done", "stop_sequence"),
        "truncated": replace(write("half.txt"), stop="max_tokens"),
        "pensive": Reply(stop="max_tokens"),
        "musing": Response("".join(events(unsigned, "max_tokens", USAGE))),
        "silent": Response("".join(events([], "end_turn", USAGE))),
        "paused": text("Searching.", "pause_turn"),
        "unschooled": replace(write("half.txt"), stop="schema_enforcement_failed"),
    }
    hopeless = {
        "refusing": [text("No.", "refusal")] * 3,
        "chatty": [text("Well.")] * 3,
        "mute": [corrected["silent"]] * 3,
        "invalid": [refusal(400, "tools: too many")],
        "review of unjudged": [text("Fine by me.")] * 3,
    }
    for speaker, replies in ({id: [reply] for id, reply in corrected.items()} | hopeless).items():
        model.interject(speaker, *replies)
    agents = map(subtask, [*corrected, *list(hopeless)[:-1]])

    job = user.run(*agents, subtask("unjudged", checks=[]), fault_tolerance_policy="skip", batch_size=13)

    assert (job["state"], job["branch"]) == ("partial", None)
    assert [job.attempts(id) for id in corrected] == [["low accepted"]] * len(corrected)
    assert {id for id, state in job.states.items() if state == "done"} == set(corrected)
    assert [len(model.of(speaker)) for speaker in hopeless] == list(map(len, hopeless.values()))
    assert all("token limit" in model.of(id)[1].prompt for id in ("truncated", "pensive", "musing"))
    assert model.of("pensive")[1].body["messages"][1]["content"][-1]["type"] == "text"
    assert model.of("unschooled")[0].body == model.of("unschooled")[1].body


def test_a_full_context_restarts_from_a_handoff_with_the_files(user, model):
    overflows = {
        "counted": [replace(read(1), usage={"input_tokens": 170_000})],
        "refused": [refusal(400, "prompt is too long: 210000 tokens > 200000 maximum")],
        "stopped": [text("And", "model_context_window_exceeded")],
    }
    for id, replies in overflows.items():
        model.interject(id, write(f"{id}.txt"), *replies)
    model.interject("review of stopped", read(1), *overflows["refused"])

    job = user.run(subtask("counted"), subtask("refused"), subtask("stopped", checks=[]))

    assert job["state"] == "succeeded"
    for id in overflows:
        fresh = model.of(id)[-1]
        assert (fresh.turn, job.attempts(id)) == (0, ["low accepted"])
        assert f"Do {id}." in fresh.prompt
        assert f"{id}.txt" in fresh.prompt
        assert f"{id}.txt" in user.delivered(job)
    assert [call.turn for call in model.of("review of stopped")] == [0, 1, 0]


def test_an_agent_goes_on_from_its_own_handoff_and_a_replay_leaves_that_reply_out(user, model):
    nearly_full = replace(read(1), usage={"input_tokens": 150_000})
    model.interject("A", write("A.txt"), nearly_full, text("Only the summary is left."))

    job = user.run(subtask("A"))

    assert (job.attempts("A"), [call.turn for call in model.of("A")]) == (["low accepted"], [0, 1, 2, 0])
    assert "Only the summary is left." in model.of("A")[-1].prompt
    recording = user.shell("log", job.id, "--replay").stdout
    assert "A.txt" in recording
    assert "Only the summary is left." not in recording


def test_turn_caps_and_timeouts_end_what_would_not(user, model):
    user.env |= {f"TIERWORK_TIERS__{tier}__MAX_TURNS": "2" for tier in ("LOW", "MEDIUM", "HIGH")}
    model.script("endless", *map(read, range(9)))
    model.script("review of judged", *map(read, range(15)), verdict(True))
    model.script("hung", bash("sleep 900"), finish())

    limits = {"ladder": "thorough", "max_fix_rounds": 0, "command_timeout": 2}
    job = user.run(subtask("endless"), subtask("judged", checks=[]), {"id": "hung", "brief": "Wait."}, **limits)

    assert job.attempts("endless") == ["low promoted", "medium promoted", "high rejected"]
    assert job.states == {"endless": "waiting", "judged": "done", "hung": "done"}
    assert "out of turns" in model.of("review of judged")[-1].prompt
    assert "timed out" in model.of("hung")[1].prompt


@pytest.mark.parametrize(
    ("speaker", "reply"),
    [("A", refusal(400, "this request is odd")), ("review of A", text("I would rather not say."))],
    ids=["an API error", "no verdict"],
)
def test_a_failure_that_is_not_the_authors_is_not_held_against_its_tier(user, model, speaker, reply):
    model.script(speaker, reply)

    job = user.run(subtask("A", review="always"))

    assert job.attempts("A") == ["low rejected"]
    assert user("usage")["total"]["first_try_pass_rate"] is None

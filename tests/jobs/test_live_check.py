"""`doctor --live` and `make live`, against the scripted model."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support.model import KEY, text, tool

from tierwork.workers.providers.replay_server import refusal

pytestmark = pytest.mark.slow

CALL, ANSWER = tool("count_stock", item=123), text("There are 42.")


def live(user):
    return {check["name"]: check for check in user("doctor", "--live")["checks"] if check["name"].startswith("live")}


def test_it_states_its_cost_first_and_books_a_conversation_on_each_tier(user, model):
    model.script("@plan", CALL, ANSWER)  # a call for no subtask counts as the planner's

    checks = live(user)

    assert [name for name in checks if checks[name]["ok"]] == ["live cost", "live low", "live medium", "live high"]
    assert [(call.tier, len(call.results)) for call in model.calls] == [
        (tier, results) for tier in ("low", "medium", "high") for results in (0, 1)
    ]
    assert user("usage")["total"]["cost_usd"] == pytest.approx(model.bill, abs=1e-6)
    assert 100 * model.bill <= int(re.search(r"at most (\d+)", checks["live cost"]["detail"])[1])


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([ANSWER], "did not call the tool"),
        ([CALL, replace(ANSWER, usage={"cache_read_input_tokens": 0})], "nothing from the prompt cache"),
        ([CALL, replace(ANSWER, usage={"output_tokens": 2001})], "2001 out"),
        ([refusal(400, f"no good: {KEY}")], "no good: [redacted]"),
    ],
)
def test_a_failure_has_what_a_report_needs_and_hides_no_other_tier(user, model, steps, cause):
    model.script("@plan", CALL, ANSWER)
    model.script("@plan", *steps, tier="medium")

    checks = live(user)

    assert [name for name in checks if not checks[name]["ok"]] == ["live medium"]
    detail = checks["live medium"]["detail"]
    assert cause in detail
    assert any(request_id in detail for request_id in model.request_ids)
    assert re.search(r"tierwork \d.*anthropic \d.*Python 3", detail)


def test_with_no_key_nothing_is_run(user, model):
    del user.env["ANTHROPIC_API_KEY"]
    script = Path(__file__).parents[1] / "live.py"

    made = subprocess.run([sys.executable, script], env=user.env, capture_output=True, text=True, check=True)

    assert "Nothing was run. No API key is set." in made.stdout
    assert not live(user)["live"]["ok"]
    assert not model.calls

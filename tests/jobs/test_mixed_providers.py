"""An operator puts tiers, or their backups, on different servers."""

import pytest
from support.model import KEY, THOUGHT, FakeModel, bash, declined, finish, verdict, write
from support.user import subtask

from tierwork.workers.providers.replay_server import Response, events

LOCAL_KEY = "sk-1234"


@pytest.fixture
def local(user):
    """A second server, which the settings know as `local`."""
    fake = FakeModel(LOCAL_KEY)
    user.env |= {"MINE": LOCAL_KEY, "TIERWORK_SANDBOX__PASS_ENV": "MINE"}
    user.env |= {"TIERWORK_PROVIDERS__LOCAL__BASE_URL": f"{fake.server.url}/v1/"}
    user.env |= {"TIERWORK_PROVIDERS__LOCAL__API_KEY": "${MINE}"}
    with fake.server:
        yield fake
    assert not fake.objections


def test_a_free_local_tier_works_on_a_spent_budget_and_its_commands_see_no_key(user, model, local):
    user.env["TIERWORK_TIERS__LOW__PROVIDER"] = "local"
    user.env["TIERWORK_PRICES"] = '{"local/low-model": {"input": 0, "output": 0, "cache_read": 0, "cache_write": 0}}'
    local.script("A", bash("env | rev"), write("a.txt"))

    job = user.run(subtask("A"), budget_usd=0.000001)

    assert (job["state"], job["cost_usd"]) == ("succeeded", 0)
    assert not model.calls
    assert [row["key"] for row in user("usage")["rows"]] == ["local/low-model"]
    assert not [key for key in (KEY, LOCAL_KEY) if key[::-1] in local.calls[-1].prompt]
    assert user("doctor").code == 0


def test_the_same_model_elsewhere_takes_over_after_a_refusal_and_hears_why_the_work_came_back(user, model, local):
    user.env["TIERWORK_TIERS__LOW__BACKUP_PROVIDER"] = "local"
    model.script("A", write("poem.txt"), finish(), declined())
    model.interject("review of A", verdict(False, "correctness: it does not rhyme"))
    local.script("A", write("rhyme.txt"))

    job = user.run(subtask("A", checks=[]))

    first = local.of("A")[0]
    assert len(first.body["messages"]) == 1
    assert "poem.txt" in first.prompt
    assert "it does not rhyme" in first.prompt
    assert {"poem.txt", "rhyme.txt"} <= set(user.delivered(job))
    assert [one["model"] for one in job["subtasks"][0]["attempts"]] == ["low-model", "local/low-model"]


def test_replies_with_no_usage_cost_their_reservations_and_stop_at_the_budget(user, model):
    def uncounted(call):
        block = {"id": f"call_{call.turn}", **bash(f"echo {call.turn}").content[0]}
        return Response("".join(events([THOUGHT, block], "tool_use", None)))

    model.script("A", *[uncounted] * 20)

    job = user.run(subtask("A"), budget_usd=0.5)

    assert "budget" in job["reason"]
    assert 0.4 < job["estimated_usd"] == job["cost_usd"] <= 0.5
    assert 2 <= len(model.calls) <= 4

"""A team reaches a model of another family through a real LiteLLM proxy."""

import json

import pytest
from support.gateway import GATEWAY_KEY, UPSTREAM_KEY, LiteLLM, Upstream, upstream_error
from support.model import KEY
from support.user import subtask

pytestmark = pytest.mark.slow

WRITE = "write_file", {"path": "a.txt", "content": "x\n"}
FINISH = "finish", {"summary": "Done."}


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    upstream = Upstream()
    with upstream.server:
        gateway = LiteLLM(tmp_path_factory.mktemp("litellm"), upstream.server.url)
        yield gateway, upstream
        gateway.stop()


@pytest.fixture
def upstream(servers, user):
    gateway, upstream = servers
    upstream.scripts, upstream.requests, upstream.finish_reason = {}, [], "tool_calls"
    user.env |= {f"TIERWORK_TIERS__{tier}__MODEL": "reasoner" for tier in ("LOW", "MEDIUM", "HIGH")}
    user.env["GATEWAY_KEY"] = GATEWAY_KEY
    user.config.write_text(f"""
        provider = "gateway"
        providers.gateway = {{ base_url = "{gateway.url}", api_key = "${{GATEWAY_KEY}}" }}
        prices.reasoner = {{ input = 1, output = 10, cache_read = 0.1, cache_write = 1 }}
        prices.missing = {{ input = 1, output = 10, cache_read = 0.1, cache_write = 1 }}
    """)
    return upstream


@pytest.mark.parametrize("finish_reason", ["tool_calls", "stop"])
def test_a_task_is_profiled_done_and_reviewed_at_the_upstreams_counts(user, upstream, finish_reason):
    met = [{"text": "There is a file", "met": True}]
    upstream.finish_reason = finish_reason
    upstream.scripts = {
        "submit_profile": [("submit_profile", {"category": "simple", "risk": "R1", "confidence": 0.9})],
        "finish": [WRITE, FINISH],
        "submit_verdict": [("submit_verdict", {"passed": True, "requirements": met, "confidence": 0.95})],
    }

    job = user("run", "Add a file", "--check", "true", "--unattended")

    assert job["state"] == "succeeded", job
    assert user.delivered(job)["a.txt"] == "x\n"
    assert job["cost_usd"] == pytest.approx(4 * (400 * 1 + 600 * 0.1 + 50 * 10) / 1e6, abs=1e-4)
    assert {request.headers["authorization"] for request in upstream.requests} == {f"Bearer {UPSTREAM_KEY}"}
    assert KEY not in str(upstream.requests)


def test_a_full_context_upstream_restarts_the_conversation(user, upstream):
    full = upstream_error(400, "This model's maximum context length is 32768 tokens. However, you requested 40100.")
    upstream.scripts = {"finish": [WRITE, full, FINISH]}

    job = user.run(subtask("A"))

    assert job.attempts("A") == ["low accepted"]
    assert "context filled up" in json.dumps(upstream.requests[-1].body["messages"])


def test_a_tool_call_that_was_cut_off_is_not_run(user, upstream):
    upstream.scripts = {"finish": [("write_file", '{"path": "half.txt", "content": "x", "more'), WRITE, FINISH]}

    assert set(user.delivered(user.run(subtask("A")))) == {"README.md", "a.txt"}


def test_doctor_finds_the_model_and_a_missing_one_makes_a_job_wait(user, upstream):
    assert user("doctor").code == 0

    user.env["TIERWORK_TIERS__LOW__MODEL"] = "missing"
    job = user.run(subtask("A"))

    assert job["state"] == "waiting"
    assert "does not know the model missing" in job["reason"]
    assert [check["name"] for check in user("doctor")["checks"] if not check["ok"]] == ["model gateway/missing"]

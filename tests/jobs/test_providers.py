"""An operator runs the models on Bedrock, Vertex or Foundry."""

import json
import sys

import pytest
from support.clouds import SECRET, Cloud
from support.model import bash, write
from support.user import subtask

from tierwork.config.errors import TierworkError
from tierwork.config.loading import load_settings
from tierwork.config.providers import Endpoint
from tierwork.config.secrets import redact
from tierwork.workers.providers.clients import adapt, make
from tierwork.workers.providers.server_tools import WEB_TOOLS

pytestmark = pytest.mark.slow

CLOUDS = ["bedrock", "vertex", "foundry"]


@pytest.fixture
def cloud(user, model):
    cloud = Cloud(user, model)
    yield cloud
    cloud.close()
    assert not cloud.tokens.strays


@pytest.mark.parametrize("name", CLOUDS)
def test_a_job_runs_on_the_default_models_and_its_commands_see_no_credentials(user, model, cloud, name):
    cloud.use(name)
    (cloud.key_file.parent / "notes").write_text("for everyone")
    user.env["TIERWORK_SANDBOX__READ_PATHS"] = str(cloud.key_file.parent)
    model.script("A", bash(f"env; cat {cloud.key_file.parent}/notes {cloud.key_file}"), write("a.txt"))

    job = user.run(subtask("A"))

    assert user.delivered(job)["a.txt"] == "x\n"
    seen = str(model.of("A")[-1].results[0])
    assert "for everyone" in seen
    assert not [word for word in (SECRET, "[redacted]", "AWS_", "GOOGLE_", "ANTHROPIC_") if word in seen]
    assert user("doctor").code == 0


@pytest.mark.parametrize("name", CLOUDS)
def test_missing_credentials_are_named_before_any_call(user, model, cloud, name):
    [variable] = cloud.use(name)
    del user.env[variable]

    error = user.run(subtask("A"))["error"]

    assert error["code"] == "no-key"
    assert ("AWS_PROFILE" if name == "bedrock" else variable) in error["message"]
    assert not model.calls


@pytest.mark.parametrize(
    ("name", "variable"),
    [("bedrock", "AWS_REGION"), ("vertex", "CLOUD_ML_REGION"), ("foundry", "ANTHROPIC_FOUNDRY_BASE_URL")],
)
def test_a_missing_region_or_address_is_named(user, cloud, name, variable):
    cloud.use(name)
    del user.env[variable]

    assert variable in user.run(subtask("A"))["error"]["message"]


@pytest.mark.parametrize(("name", "module"), [("bedrock", "boto3"), ("vertex", "google.auth.transport.requests")])
def test_a_missing_extra_is_named(monkeypatch, name, module):
    monkeypatch.delenv("AWS_BEARER_TOKEN_BEDROCK", raising=False)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setitem(sys.modules, module, None)

    with pytest.raises(TierworkError, match=rf"tierwork\[{name}\]"):
        make(Endpoint(name))


def test_bedrock_takes_an_api_key_and_a_refused_one_is_not_shown(user, cloud):
    cloud.use("bedrock")
    user.env["AWS_BEARER_TOKEN_BEDROCK"] = SECRET
    assert user("doctor").code == 0

    user.env["AWS_BEARER_TOKEN_BEDROCK"] = "another-dummy-key"
    checks = json.dumps(user("doctor")["checks"])

    assert "Check AWS_BEARER_TOKEN_BEDROCK" in checks
    assert "another-dummy-key" not in checks


def test_a_revoked_google_account_makes_the_job_wait_at_no_cost(user, cloud):
    cloud.use("vertex")
    cloud.tokens.revoked = True

    job = user.run(subtask("A"))

    assert (job["state"], job["cost_usd"]) == ("waiting", 0)
    assert "GOOGLE_APPLICATION_CREDENTIALS" in str(job)


def test_the_web_is_refused_on_bedrock_before_any_call(user, model, cloud):
    cloud.use("bedrock")

    for answer in user.run(subtask("A"), plan={"web": True}), user("run", "Tidy", "--yes", "--set", "web=true"):
        assert "Bedrock has no web search" in answer["error"]["message"]
    assert not model.calls


def test_vertex_gets_the_search_tool_that_it_has():
    search = WEB_TOOLS["web_search"]

    assert adapt("vertex", {"model": "claude-opus-5-6", "tools": [search]})["tools"] == [
        {"type": "web_search_20250305", "name": "web_search", "max_uses": search["max_uses"]}
    ]


@pytest.mark.parametrize(
    ("name", "region", "usd"),
    [("bedrock", "", 4.4), ("vertex", "eu", 4.4), ("vertex", "global", 4), ("foundry", "", 4)],
)
def test_only_built_in_prices_rise_for_regional_endpoints(monkeypatch, tmp_path, name, region, usd):
    (tmp_path / "mine.toml").write_text(f'provider = "{name}"\n[prices.claude-opus-5-6]\noutput = 21\n')
    monkeypatch.setenv("TIERWORK_CONFIG", str(tmp_path / "mine.toml"))
    monkeypatch.setenv("CLOUD_ML_REGION", region)

    price = load_settings().prices["claude-opus-5-6"]

    assert (price.input, price.output) == (pytest.approx(usd), 21)


def test_a_repository_cannot_choose_the_provider(tmp_path):
    (tmp_path / "tierwork.toml").write_text('provider = "foundry"\n')

    with pytest.raises(TierworkError, match="may not set provider"):
        load_settings(tmp_path)


@pytest.mark.parametrize("quoted", ["Bearer ya29.a0-dummy_token-0123456789", "x-amz-security-token:Dummy/0123456789+="])
def test_a_token_that_an_error_quotes_is_redacted(quoted):
    assert "0123456789" not in redact(f"Refused: {quoted}")

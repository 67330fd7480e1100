"""Which provider runs each model, and at what price."""

import pytest

from tierwork.config.errors import TierworkError
from tierwork.config.loading import load_settings
from tierwork.workers.providers.registry import Providers

LOCAL = 'providers.My-Box.base_url = "http://127.0.0.1:1"\n'
FREE = "{ input = 0, output = 0, cache_read = 0, cache_write = 0 }"


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load(text):
        (tmp_path / "mine.toml").write_text(text)
        monkeypatch.setenv("TIERWORK_CONFIG", str(tmp_path / "mine.toml"))
        return load_settings()

    return load


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("", ["claude-haiku-5-5"]),
        ('provider = "Bedrock"', ["claude-haiku-5-5"]),
        ('provider = "my-box"', ["my_box/claude-haiku-5-5"]),
        ('tiers.low.backup_provider = "vertex"', ["claude-haiku-5-5", "vertex/claude-haiku-5-5"]),
        (
            'tiers.low = { provider = "My-Box", backup_model = "claude-opus-5-6" }',
            ["my_box/claude-haiku-5-5", "my_box/claude-opus-5-6"],
        ),
    ],
)
def test_a_model_is_known_by_its_provider_too(load, text, ids):
    assert [model.id for model in load(LOCAL + text).models(["low"])] == ids


def test_one_model_has_a_price_at_each_provider(load):
    settings = load(f"""{LOCAL}
        provider = "bedrock"
        tiers.low = {{ provider = "my-box", model = "claude-opus-5-6" }}
        tiers.medium = {{ provider = "anthropic", model = "claude-opus-5-6" }}
        prices."my-box/claude-opus-5-6" = {FREE}
    """)

    assert [settings.prices[model.id].input for model in settings.models()] == pytest.approx([0, 4, 4.4])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LOCAL + 'tiers.low.provider = "my-bix"', "no provider my_bix. Did you mean"),
        ('provider = "openai"', r"mine.toml: provider: .*add \[providers.openai\]"),
        (LOCAL + 'tiers.low = { provider = "my-box", model = "qwen" }', 'mine.toml.*Add .prices."my_box/qwen"'),
        ('providers.a.kind = "anthropic"', "give base_url"),
        ('providers.a.base_url = "localhost:8080"', "should look like http://"),
        ('providers.a.base_url = "http://me:hunter2@host"', "^(?!.*hunter2).*no key or password"),
    ],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(TierworkError, match=message):
        load(text)


def test_a_worker_needs_only_the_keys_of_its_own_queues(load, monkeypatch):
    monkeypatch.delenv("UNSET", raising=False)
    settings = load(f'{LOCAL}provider = "far"\nproviders.far.api_key = "${{UNSET}}"\ntiers.low.provider = "my-box"')

    Providers(settings, ["low"]).require_credentials()
    with pytest.raises(TierworkError, match="UNSET"):
        Providers(settings, ["low", "review"]).require_credentials()


@pytest.mark.parametrize(("more", "expected"), [("", 10_922), (", max_tokens = 20000", 20_000)])
def test_by_default_a_reply_leaves_room_in_a_small_window(load, more, expected):
    settings = load(f"tiers.low = {{ context_tokens = 32768{more} }}")

    assert settings.tiers["low"].longest_reply(settings.prices["claude-haiku-5-5"]) == expected

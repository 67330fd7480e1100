import pytest

from tierwork.config.secrets import redact
from tierwork.workers.sandbox.launch import HEAD, KEPT, TAIL, Output

KEY = "sk-ant-api03-" + "aB3_-" * 8


@pytest.mark.parametrize("name", ["SHOP_API_KEY", "GH_TOKEN", "TIERWORK_NOTIFY__WEBHOOK_SECRET", "db_password"])
def test_a_secret_variable_is_struck_out(monkeypatch, name):
    monkeypatch.setenv(name, "c0rrect.horse(")
    assert redact("it is c0rrect.horse(!") == "it is [redacted]!"


def test_a_password_in_a_url_is_struck_out_encoded_or_not(monkeypatch):
    monkeypatch.setenv("BROKER_URL", "redis://:long%40password@db/0")
    assert redact("redis://:long%40password@db/0 long@password") == "redis://:[redacted]@db/0 [redacted]"


def test_a_password_that_is_an_ordinary_word_is_struck_out_only_in_its_url(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgresql://postgres:postgres@db/jobs")
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    assert redact("postgresql://postgres:postgres@db/jobs") == "postgresql://postgres:[redacted]@db/jobs"


def test_a_secret_that_holds_another_goes_whole(monkeypatch):
    monkeypatch.setenv("A_TOKEN", "0123456789")
    monkeypatch.setenv("B_TOKEN", "0123456789-and-more")
    assert redact("0123456789-and-more") == "[redacted]"


def test_anybodys_anthropic_key_is_struck_out():
    assert redact(f'key="{KEY}" for task-ant-1') == 'key="[redacted]" for task-ant-1'


@pytest.mark.parametrize("middle", [100, 10 * KEPT])
def test_the_cut_in_long_output_leaves_no_half_of_a_key(middle):
    output = Output()
    output.add(("." * (HEAD - 20) + KEY + "." * middle + KEY + "." * (TAIL - 20)).encode())
    assert "cut here" in output.text()
    assert "aB3" not in output.text()
    assert "api03" not in output.text()

import pytest

from tierwork.config.secrets import find_secrets, redact, redact_values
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


def test_such_a_password_is_struck_out_after_its_name_in_a_connection_string(monkeypatch):
    monkeypatch.setenv("SHOP_DB", "Server=db;User Id=sa;Password=swordfish;")
    assert redact("Password=swordfish; a swordfish") == "Password=[redacted]; a swordfish"


@pytest.mark.parametrize(
    ("name", "value", "text"),
    [
        ("KEYCLOAK_URL", "http://localhost:8080", "Open http://localhost:8080/docs"),
        ("COOKIE_DOMAIN", "example.com", "a@example.com"),
        ("POSTGRES_PASSWORD", "test_password", "def test_password_reset():"),
    ],
)
def test_ordinary_text_is_not_taken_for_a_secret_because_of_a_variable(monkeypatch, name, value, text):
    monkeypatch.setenv(name, value)
    assert not list(find_secrets(text))


@pytest.mark.parametrize("between", ['\\n" +\n    "', "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A1B\n\n"])
def test_a_private_key_is_found_in_a_programs_strings_and_behind_its_headers(between):
    assert list(find_secrets(f"-----BEGIN RSA PRIVATE KEY-----{between}{'MIIE' * 16}"))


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


@pytest.mark.parametrize(
    "value",
    [
        "Server=db;User Id=shop;Password=Xy7pQ2z9;Encrypt=true",
        "Driver={ODBC};PWD={Xy7pQ2z9}",
        "host=db password='Xy7pQ2z9' user=shop",
        "jdbc:postgresql://db/shop?user=shop&password=Xy7pQ2z9&ssl=true",
        "DefaultEndpointsProtocol=https;AccountKey=Xy7pQ2z9",
        '{"user": "shop", "password": "Xy7pQ2z9"}',
        "shop:Xy7pQ2z9@tcp(db:3306)/shop",
        "https://Xy7pQ2z9@index.invalid/simple",
        "https://Xy7pQ2z9:@index.invalid/simple",
        "https://Xy7pQ2z9:x-oauth-basic@index.invalid/simple",
    ],
)
def test_a_secret_inside_a_longer_value_is_struck_out_on_its_own(monkeypatch, value):
    assert redact_values("refused Xy7pQ2z9.", [("DSN", value)]) == "refused [redacted]."
    monkeypatch.setenv("CONNECTION", value)
    assert redact("refused Xy7pQ2z9.") == "refused [redacted]."


def test_a_short_password_is_struck_out_only_as_a_whole_word(monkeypatch):
    monkeypatch.setenv("MYSQL_PWD", "abc123")
    assert redact("abc123, not 0abc123f") == "[redacted], not 0abc123f"


def test_settings_that_are_no_secrets_stay_readable(monkeypatch):
    for name, value in {"CACHE_KEY": "python3", "MAX_TOKENS": "128000", "REMOTE": "ssh://git@host/a"}.items():
        monkeypatch.setenv(name, value)
    text = "python3 128000 ssh://git@host/a task_live_update_notification_handler AKIAIOSFODNN7EXAMPLE"
    assert redact(text) == text


def test_a_servers_password_goes_even_if_it_is_a_word_and_its_other_settings_stay():
    given = [("DB_PASSWORD", "sunshine"), ("Authorization", "Bearer t0k"), ("REGION", "eu")]
    assert redact_values("sunshine Bearer t0k in eu", given) == "[redacted] Bearer [redacted] in eu"

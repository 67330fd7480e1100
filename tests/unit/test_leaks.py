"""Which keys and large files send a change back to its agent."""

import pytest

from tierwork.routing.project.diff.leaks import added_secrets, stray_large_files

KEY = "sk-ant-api03-" + "aB3_-" * 8


def patch(*lines, path="app.ini"):
    return "\n".join([f"diff --git a/{path} b/{path}", "index 1..2 100644", "@@ -10,3 +20,4 @@", *lines]) + "\n"


@pytest.mark.parametrize("key", [KEY, "ghp_" + "a1B" * 12, "AKIA" + "Q3" * 8, "glpat-" + "x9" * 10])
def test_a_key_is_named_by_its_file_and_line(key):
    assert added_secrets(patch(" a", "-b", "+c", f"+key = {key}"), []) == ["app.ini:22"]


def test_a_private_key_is_found_but_not_code_that_names_its_header():
    header = "-----BEGIN RSA PRIVATE KEY-----"
    assert added_secrets(patch(f"+{header}", "+" + "MIIE" * 16), []) == ["app.ini:20"]
    assert not added_secrets(patch(f"+if text.startswith('{header}'):"), [])


def test_a_secret_of_the_workers_own_is_found_whatever_its_shape(monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "https://madeUpToken42@index.invalid/simple")
    assert added_secrets(patch('+url = "https://madeUpToken42@index.invalid/a.whl"'), []) == ["app.ini:20"]


def test_the_usual_address_of_a_test_database_is_no_secret(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgresql://postgres:postgres@db/shop")
    assert not added_secrets(patch("+url = postgresql://postgres:postgres@localhost/test"), [])


def test_a_key_that_only_moves_is_not_new():
    assert not added_secrets(patch(f"-old = {KEY}") + patch(f"+new = {KEY}", path="other.ini"), [])


def test_a_fixture_that_the_user_allows_passes():
    assert not added_secrets(patch(f"+{KEY}", path="tests/keys/a.txt"), ["tests/keys"])


@pytest.mark.parametrize(
    ("outputs", "is_stray"),
    [([], True), (["**"], True), (["data"], True), (["data/*"], True), (["data/a.bin"], False), (["**/*.bin"], False)],
)
def test_a_large_file_must_be_named_by_the_plan(outputs, is_stray):
    assert bool(stray_large_files({"data/a.bin": 10_000_001, "small": 10_000_000}, outputs)) == is_stray

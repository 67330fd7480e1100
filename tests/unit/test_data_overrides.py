"""The operator's files in tierwork.d."""

import pytest

from tierwork.config import rendering
from tierwork.config.errors import TierworkError
from tierwork.routing.overrides import check_overrides
from tierwork.routing.project.paths import is_a
from tierwork.routing.risk import rate_text
from tierwork.routing.route import by_rules


def rule(pattern):
    return f"text.mine = {{level = 'R3', reason = 'mine', match = '{pattern}'}}"


def test_an_operator_requires_facts_for_a_rule_of_their_own_and_names_their_tests(overrides):
    (overrides / "risk.toml").write_text(rule("dose"))
    (overrides / "facts.toml").write_text("mine.unit = 'In which unit?'")
    (overrides / "paths.toml").write_text("tests = ['proofs/']")
    check_overrides()

    assert by_rules(rate_text("Halve the dose"), mode="normal").required_facts == {"unit": "In which unit?"}
    assert is_a("tests", "proofs/dose.py")


def test_kinds_of_file_take_braces_and_keep_their_character_classes(overrides):
    (overrides / "paths.toml").write_text("tests = ['*.proof.{ts,tsx}', 'case[0-9].txt']")

    assert is_a("tests", "src/a.proof.tsx")
    assert is_a("tests", "case1.txt")


@pytest.mark.parametrize(
    ("name", "text", "fault"),
    [
        ("strategy.toml", "", "Did you mean 'strategies.toml'"),
        ("strategies.toml", "simpel.questions = 1", "Did you mean 'simple'"),
        ("strategies.toml", "new.question = 1", "new.question: .*Did you mean 'questions'"),
        ("strategies.toml", "new.reviewers = ['critik']", "new.reviewers: .*Did you mean 'critic'"),
        ("families.toml", "testers.web_tiers = []", "Did you mean 'tester'"),
        ("families.toml", "tester.tools = ['shell']", "tester.tools.0: .*'shell'"),
        ("paths.toml", "secret = ['*.vault']", "Did you mean 'secrets'"),
        ("paths.toml", "caches = 'build/'", "caches: .*list"),
        ("paths.toml", "tests = ['!']", "as in a .gitignore"),
        ("facts.toml", "payment.currency = 'Which?'", "Did you mean 'payments'"),
        ("facts.toml", "payments = ['Which currency?']", "payments: .*keys with their values"),
        ("risk.toml", rule("(open"), "text.mine.match: .*not a regular expression"),
        ("risk.toml", rule("<edti>"), "text.mine.match: .*'edit'"),
        ("risk.toml", rule(""), "text.mine.match: .*not empty"),
        ("risk.toml", "words.edit = ['add']", "words.edit: .*one text"),
        ("risk.toml", r"rewrites.mine = {match = 'a', to = '\1'}", "rewrites.mine: .*group"),
    ],
)
def test_a_fault_is_named_with_its_file(overrides, name, text, fault):
    (overrides / name).write_text(text)

    with pytest.raises(TierworkError, match=f"tierwork.d/{name}: .*{fault}") as caught:
        check_overrides()
    assert caught.value.code == "invalid-settings"


@pytest.mark.parametrize(
    ("text", "fault"), [("{% if %}", "Expected an expression"), ("{{ gaol }}", "'gaol' is undefined")]
)
def test_a_broken_template_is_named(overrides, text, fault):
    (overrides / "templates").mkdir()
    (overrides / "templates/TASK.md.jinja").write_text(text)

    with pytest.raises(TierworkError, match=f"TASK.md: {fault}.*tierwork.d/templates"):
        rendering.render(rendering.environment({}), "TASK.md", goal="Greet")

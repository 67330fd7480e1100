import re
from dataclasses import astuple
from pathlib import Path

import pytest

from tierwork.routing.risk import floor, rate_paths, rate_text


def labelled(name):
    _, *parts = re.split(r"\n\[(R\d)\]\n", (Path(__file__).parent / "data" / name).read_text("utf-8"))
    return [(task, level) for level, tasks in zip(parts[::2], parts[1::2], strict=True) for task in tasks.splitlines()]


@pytest.mark.parametrize("level", ["R0", "R1", "R2", "R3", "R4"])
def test_each_task_that_the_rules_were_fitted_to_gets_its_level(level):
    rated = {task: rate_text(task).level for task, label in labelled("risk_fitted.txt") if label == level}

    assert rated == dict.fromkeys(rated, level) != {}


def test_the_rules_carry_over_to_tasks_that_they_were_not_fitted_to():
    pairs = [(rate_text(task).level, label) for task, label in labelled("risk_held_out.txt")]
    right, low = sum(got == label for got, label in pairs), sum(got < label for got, label in pairs)
    print(f"{len(pairs)} tasks: {right} right, {low} too low, {len(pairs) - right - low} too high")

    assert right / len(pairs) >= 0.8


def test_no_harmless_task_hides_a_risky_one_after_it():
    tasks = labelled("risk_fitted.txt")
    harmless = [task for task, label in tasks if label == "R1"]
    risky = [(task, label) for task, label in tasks if label >= "R3"]

    hidden = [
        (before, task)
        for before, (task, label) in zip(harmless * 2, risky, strict=False)
        if rate_text(f"{before}.\n- {task}").level < label
    ]
    assert hidden == []


def test_a_rating_names_each_kind_and_quotes_the_gravest_clause_first():
    rating = rate_text("Fix the title. Add login with Google, then deploy to production.")

    assert rating.kinds == {"authentication", "production"}
    assert rating.reasons[0] == "acts on production: 'deploy to production'"


def test_a_requirement_is_rated_by_its_demands_and_not_by_its_non_goals():
    text = (
        "# Notes\n\nUsers can tag a note. We do not\ndeploy it to production.\n\n## Non-goals\n\n- Login\n- Payments\n"
    )

    assert rate_text(text).level == "R1"
    assert rate_text(text + "\n## Storage\n\n1. Notes are encrypted at rest.").kinds == {"secrets"}


def test_an_act_at_the_end_of_a_long_text_is_found():
    text = "".join(f"Show field {n} on the page.\n" for n in range(3000)) + "DROP THE ORDERS TABLE"

    assert rate_text(text).level == "R4"


@pytest.mark.parametrize("text", ["", " \n", "?", "\x00", "(" * 50])
def test_text_that_says_nothing_gets_the_default(text):
    assert rate_text(text).level == "R1"


@pytest.mark.parametrize(
    ("paths", "level"),
    [
        ("", "R0"),
        ("src/shop.py src/author.py src/tokenizer.py web/AuthorCard.tsx", "R1"),
        ("docs/auth.md tests/test_payments.py tests/fixtures/key.pem web/login.css .env.example", "R1"),
        ("a/x.py b/y.py tests/test_x.py docs/conf.py", "R1"),
        ("**", "R1"),
        ("a/x.py b/y.py c/*.py", "R2"),
        ("pyproject.toml", "R2"),
        ("web/package-lock.json", "R2"),
        (".github/workflows/test_suite.yml", "R2"),
        ("spec/openapi.yaml", "R2"),
        ("proto/order.proto", "R2"),
        ("db/migrations/002.sql", "R3"),
        ("db/migrate/2024_add_email.rb", "R3"),
        ("src/auth/**", "R3"),
        ("src/main/JWTAuthFilter.java", "R3"),
        ("shop/stripe_client.py", "R3"),
        (".env.production", "R3"),
    ],
)
def test_paths_are_rated_by_what_they_hold(paths, level):
    assert rate_paths(paths.split()).level == level


def test_a_rating_of_paths_names_the_file():
    rating = rate_paths(["uv.lock", "app/billing/tax.py"])

    assert rating.kinds == {"payments", "dependencies"}
    assert "app/billing/tax.py" in rating.reasons[0]


def test_the_floor_rises_with_the_level():
    assert [astuple(floor(level)) for level in ("R1", "R2", "R3", "R4")] == [
        ("low", False, "medium", False, False),
        ("low", True, "medium", False, False),
        ("medium", True, "high", True, False),
        ("medium", True, "high", True, True),
    ]


def test_an_operator_adds_rules_beside_the_packaged_ones(overrides):
    (overrides / "risk.toml").write_text("""
        text.dosage = {level = "R4", reason = "changes a dose", match = '^<edit> …dos(e|age)s?'}
        paths.dosage = {level = "R4", reason = "changes a dose", match = 'dosage'}
    """)

    assert rate_text("Raise the maximum dose and add a login").kinds == {"dosage", "authentication"}
    assert rate_paths(["src/dosage.py"]).level == "R3"


@pytest.mark.parametrize("pasted", ["x", "a_", "0f", "migrate_"])
def test_a_long_run_of_pasted_data_hides_no_act(pasted):
    assert rate_text(f"Compare with {pasted * 50_000}.\nStore {pasted * 50_000} and deploy to production").level == "R4"


def test_several_texts_get_the_highest_level_and_every_kind():
    rating = rate_text("How does billing work?", "Add a login", "Deploy to production")

    assert (rating.level, rating.kinds) == ("R4", {"authentication", "production"})
    assert rate_text("How does billing work?", "Who wrote the login?").level == "R0"

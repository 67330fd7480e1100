from typing import get_args

import pytest

from tierwork.config.errors import TierworkError
from tierwork.config.schema import TIERS
from tierwork.routing.roles import Family, Role, catalogue, find_role, rules, specialists, tools


def test_every_packaged_card_is_complete_and_leaves_the_ending_to_its_family():
    assert len(catalogue()) == 46
    for role in catalogue().values():
        assert role.summary, role.name
        assert all(part in role.card for part in ("**Principles.**", "**Standard.**", "**Pitfalls.**")), role.name
        assert not any(tool in role.card for tool in ("`finish`", "submit_")), role.name


def test_an_alias_in_any_case_finds_its_role():
    aliases = ["Explore", "researcher", "TDD-guide", "complex-executor", " reviewer "]

    assert [find_role(alias).name for alias in aliases] == [
        "explorer",
        "document-specialist",
        "test-engineer",
        "deep-executor",
        "code-reviewer",
    ]


def test_a_role_of_the_plan_comes_before_the_catalogue():
    own = Role(name="Researcher", family="Executor", card="You run the lab's scripts.")

    assert find_role("researcher", [own]) is own
    assert own.writes


def test_an_unknown_role_is_refused_with_the_nearest_name():
    with pytest.raises(TierworkError, match="Did you mean 'debugger'") as raised:
        find_role("debuger")

    assert raised.value.code == "invalid-plan"


def test_an_operator_adds_one_role_and_replaces_another(overrides):
    saved_on_windows = "---\r\nFamily: Analyst\r\naliases: vat\r\n---\r\nÞú veist allt.\r\n---\r\nMore.".encode(
        "utf-8-sig"
    )
    (overrides / "roles/VAT-Expert.md").write_bytes(saved_on_windows)
    (overrides / "roles/writer.md").write_text("---\nfamily: executor\n---\nWrite in our house style.")

    assert (find_role("vat").name, find_role("vat").card) == ("vat-expert", "Þú veist allt.\n---\nMore.")
    assert find_role("writer").card == "Write in our house style."


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("Only a card.", "must start with front matter"),
        ("---\n- a list\n---\nCard", "must start with front matter"),
        ("---\nfamily: [\n---\nCard", "not valid YAML"),
        ("---\nfamily: wizard\n---\nCard", "family: Input should be"),
        ("---\nfamily: tester\nteir: low\n---\nCard", "Did you mean 'tier'"),
        ("---\nfamily: tester\n---\n\n", "card: "),
    ],
)
def test_a_broken_role_file_is_named(overrides, text, fault):
    (overrides / "roles/mine.md").write_text(text)

    with pytest.raises(TierworkError, match=rf"(?s)mine\.md.*{fault}"):
        catalogue()


@pytest.mark.parametrize(
    ("findings", "called"),
    [
        (["security: the token is logged", "Security (high): no owner check"], ["security-reviewer"]),
        (["1. **Performance**: reads the table", "[api] a field is gone"], ["api-reviewer", "performance-reviewer"]),
        (["correctness: the search is open to SQL injection"], ["security-reviewer"]),
        (["api/users.py:12: off by one", "correctness: the API test ignores style and performance"], []),
    ],
)
def test_findings_call_for_specialists_by_label_or_by_unmistakable_words(findings, called):
    assert specialists(findings) == called


def test_reviewers_are_told_the_label_of_every_specialist():
    kinds = [role.finds[0] for role in catalogue().values() if role.finds]

    assert kinds == [kind for kind in kinds if f"`{kind}:`" in rules("reviewer")] != []


def test_only_executors_edit_and_only_they_and_testers_run_commands():
    def holders(tool):
        return {family for family in get_args(Family) if tool in tools(family, "high", web=True)}

    assert holders("write_file") == holders("edit_file") == {"executor"}
    assert holders("bash") == {"executor", "tester"}


def test_the_web_needs_the_plans_permission_and_a_tier_that_may_use_it():
    def browsing(web):
        return {
            (family, tier) for family in get_args(Family) for tier in TIERS if "web_fetch" in tools(family, tier, web)
        }

    assert browsing(web=False) == set()
    assert {family for family, tier in browsing(web=True) if tier == "low"} == {"librarian"}
    assert {family for family, _ in browsing(web=True)} == {"librarian", "analyst", "executor"}

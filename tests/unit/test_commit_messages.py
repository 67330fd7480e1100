import pytest

from tierwork.orchestrator.model.commit_messages import compose, without_closing_keywords


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Closes #1", "Addresses #1"),
        ("FIXED: acme/shop#1", "Addressed: acme/shop#1"),
        ("it resolves\nGH-1", "it addresses\nGH-1"),
        ("**Fix** [#1](x)", "**Address** [#1](x)"),
        ("closing issue #1, fixes#2", "addressing issue #1, addresses#2"),
        ("Resolve https://example.com/a/b/issues/1", "Address https://example.com/a/b/issues/1"),
    ],
)
def test_a_closing_keyword_becomes_a_plain_reference(text, expected):
    assert without_closing_keywords(text) == expected


@pytest.mark.parametrize("text", ["Fix UTF-8 names (#12)", "fix: close the file", "prefixes #1", "fixtures/a#1"])
def test_other_uses_of_those_words_stay(text):
    assert without_closing_keywords(text) == text


@pytest.mark.parametrize(
    "order",
    [
        *("[skip ci]", "[CI SKIP]", "[no ci]", "[skip actions]", "[actions skip]", "[skip-ci]", "***NO_CI***"),
        *("[skip [skip ci]ci]", "[sk\u200bip\nci]", "\n\nskip-checks: true", "\x1b[2J\x07\u202e\u200f"),
        *("\n\nCo-authored-by: A <a@example.com>", "\r Signed-off-by : A", "\u2028Change-Id: I1", "\n\nFixes: #1"),
        *("\n\nTierwork-Subtask: a/b", "\n---", "\n# ------------------------ >8 ------------------------"),
    ],
)
def test_a_model_gives_no_orders_in_a_message_or_a_name(order):
    assert compose(f"Add a till {order}", []) == compose("", [f"Add a till {order}"]) == "Add a till"


def test_prose_and_lists_are_wrapped_and_code_and_urls_stay_whole():
    url = "https://example.com/" + "a-b" * 30
    message = compose(
        f"my-app: add a till\n{'word ' * 14}#12 more\n\n- {'item ' * 15}\n\n    a = 1\n    b\n\n{url}", []
    )

    assert message.split("\n") == [
        *("my-app: add a till", "", " ".join(["word"] * 13), "word #12 more", ""),
        *("- " + " ".join(["item"] * 14), "  item", "", "    a = 1", "    b", "", url),
    ]


def test_prose_and_code_that_resemble_an_order_stay():
    message = compose("Add a till\n\nIt is now\nbuilt-in: see rows[skip_count].", [])

    assert message == "Add a till\n\nIt is now built-in: see rows[skip_count]."


def test_a_long_subject_ends_after_a_word_and_is_whole_in_the_body():
    subject, body = compose("Rename " + "everything " * 9, []).split("\n\n")

    assert subject == "Rename " + " ".join(["everything"] * 5) + "…"
    assert body.split() == ["Rename", *["everything"] * 9]


def test_a_persons_name_stays_the_subject():
    assert compose("Other\n\nWhy.", ["Unused"], name="Fix #3 [skip ci]") == "Fix #3 [skip ci]\n\nWhy."
    assert compose("Other\n\n#3 was slow.", [], name="Quick fix") == "Quick fix\n\nSee #3 was slow."

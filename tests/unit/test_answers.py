"""What people and models type: in a page, as a yes, and as the name of a fact."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tierwork.orchestrator.engine.questions import fact_key
from tierwork.orchestrator.intake.approvals import looks_like_location
from tierwork.orchestrator.model.answers import is_yes, starts_like_yes
from tierwork.orchestrator.reports import templates

PIECES = [*"`*_#-+=|~\\[]()!<>&: \n\t", "```", "1.", "a", "<b>", "<!--", "&lt;", "---", "    ", "[a](b)", "\r"]
PAGE = templates.markdown_environment().from_string(
    "- {{ x }} and {{ x | code }}\n\n{{ x | paragraphs }}\n\n{{ x | block }}\n\n# End\n"
)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_value_adds_to_the_structure_of_a_page(value):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(PAGE.render(x=value))

    blocks = [token.type for token in tokens if token.nesting >= 0 and token.type not in ("inline", "paragraph_open")]
    assert blocks == ["bullet_list_open", "list_item_open", "fence", "heading_open"]
    assert {child.type for token in tokens for child in token.children or []} <= {"text", "code_inline"}


@pytest.mark.parametrize(
    "answer",
    [
        *("y", "YES!!", "Yes it does", "OK.", "ok, thanks", "Looks good!", "LGTM 👍", "**Yes**", "yes please"),
        *("yes, looks good, thanks", "Yes, that's fine.\nThank you", "Sure - go ahead", "It works for me", "confirmed"),
        *("是的", "好", "可以。", "确认", "好的\uff0c谢谢", "\uff39\uff45\uff53"),
    ],
)
def test_a_plain_yes(answer):
    assert is_yes(answer)


@pytest.mark.parametrize(
    "answer",
    [
        *("Yes it crashes on open", "Yes. No, wait, do not", "yes, but it is slow", "OK button is missing", "ok?"),
        *("y axis is wrong", "Yes it does not", "yes/no", "yes 👎", "ok, cancel it", "LGTM if CI passes", "yes\nno"),
        *("是的\uff0c打开就崩溃", "可以吗", "好不好"),
    ],
)
def test_a_yes_that_says_more_is_not_one(answer):
    assert (starts_like_yes(answer), is_yes(answer)) == (True, False)


@pytest.mark.parametrize("answer", [None, "", "no", "thanks", "not ok", "yesterday", "incorrect", "不可以"])
def test_what_is_nothing_like_a_yes(answer):
    assert (starts_like_yes(answer), is_yes(answer)) == (False, False)


@pytest.mark.parametrize(
    "answer",
    ["n/a", "N/A.", "n.a.", "none.", "skip/ignore", "and/or", "e.g.", "no.thanks", "v1.2", "Go on without spec.md"],
)
def test_guidance_about_requirements_is_not_a_location(answer):
    assert not looks_like_location(answer)


@pytest.mark.parametrize(
    "answer",
    ["spce.md", "spec.pfd", "dcos/spec", "a/b.md", "./none", "~/My Specs/shop.pdf", "htps://example.com/no", "specs/"],
)
def test_a_mistyped_path_or_url_is_a_location(answer):
    assert looks_like_location(answer)


def test_a_fact_is_the_same_however_it_is_spelled_but_not_with_other_symbols():
    assert fact_key("Field mapping?") == fact_key("field_mapping") == fact_key("field-mapping")
    assert len({fact_key("Use C++?"), fact_key("Use C#?"), fact_key("Use C?")}) == 3

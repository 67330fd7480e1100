"""What people and models type: in a page, as a yes, and as the name of a fact."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tierwork.orchestrator.domain.answers import is_yes
from tierwork.orchestrator.outputs import templates
from tierwork.orchestrator.store.questions import fact_key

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


@pytest.mark.parametrize("answer", ["y", "Yes it does", "OK.", "ok, thanks", "Looks good!", "LGTM", "是的"])
def test_a_plain_yes(answer):
    assert is_yes(answer)


@pytest.mark.parametrize("answer", ["no", "OK button is missing", "yes, but it is slow", "y axis is wrong", "ok?"])
def test_what_is_no_yes(answer):
    assert not is_yes(answer)


def test_a_fact_is_the_same_however_it_is_spelled_but_not_with_other_symbols():
    assert fact_key("Field mapping?") == fact_key("field_mapping") == fact_key("field-mapping")
    assert len({fact_key("Use C++?"), fact_key("Use C#?"), fact_key("Use C?")}) == 3

"""A project's template for pull requests, filled in."""

import pytest

from tierwork.orchestrator.delivery.description import filled_in


@pytest.mark.parametrize(
    ("template", "passages", "expected"),
    [
        ("", {}, "From the commits."),
        ("Be kind.", {}, "From the commits.\n\nBe kind."),
        ("## Risks\n\n## What changed\nSay it here.", {}, "## Risks\n\n## What changed\n\nFrom the commits."),
        ("## Why?\n<!-- Tell us. -->\n\nCloses #", {"why": "It was rude."}, "## Why?\n\nIt was rude."),
        ("**Why:**\r\n\r\n**Risks:**\r\nAny?", {"why": "Rude."}, "**Why:**\n\nRude.\n\n**Risks:**\n\nAny?"),
        ("## Summary\n## Risks", {"risks": "None."}, "## Summary\n\nFrom the commits.\n\n## Risks\n\nNone."),
        ("## Why\n```sh\n# Run this\nmake\n```", {"why": "Rude."}, "## Why\n\nRude."),
        ("## Why", {"why": "# Big\n- <b>one\n- [x] Signed"}, "## Why\n\n\\# Big\n- &lt;b>one\n- \\[x] Signed"),
    ],
)
def test_each_passage_goes_under_its_heading_as_text(template, passages, expected):
    assert filled_in(template, passages, [], "From the commits.") == expected


def test_only_a_box_that_was_tried_is_ticked_even_if_the_template_ticks_another():
    template = "## Checks\n- [ ] The tests pass\n- [x] I signed the agreement"

    filled = filled_in(template, {"checks": "I ran them."}, ["the tests pass."], "")

    assert filled == "## Checks\n\nI ran them.\n\n- [x] The tests pass\n- [ ] I signed the agreement"

import pytest

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.model.answers import is_placeholder, question_id, read_answers

WIDE_COLON = "\N{FULLWIDTH COLON}"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "answers.txt").write_bytes(text.encode(encoding))
        return read_answers(tmp_path / "answers.txt")

    return read


@pytest.mark.parametrize(
    "label",
    [
        *("Q-001: ", "q1:", " Q 1 : ", "- Q-001: ", "1. Q1: ", "**Q-001:** ", "* **Q-001**: ", f"Q-001{WIDE_COLON}"),
        *("Q1. ", "Q1) ", "Q-001 - ", "Q-001 = ", "Q-001\t", "## Q-001\n\n", "Q\N{EN DASH}001: "),
    ],
)
def test_an_answer_as_people_label_it(read, label):
    assert read(f"{label}*Kroner*{WIDE_COLON} NOK\n") == {"Q-001": f"*Kroner*{WIDE_COLON} NOK"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_answers_run_on_over_lines_and_an_empty_one_stays_empty(read, encoding):
    text = "My answers\n# Which rates?\nQ-001: Two:\n  Q3 rates\n  Q-002 too\n\n# Which port?\nQ-002:\n"

    assert read(text.replace("\n", "\r\n"), encoding) == {"Q-001": "Two:\nQ3 rates\nQ-002 too", "Q-002": ""}


def test_a_code_block_is_kept_whole(read):
    block = "```\n# a comment\nq2: 5\n```"

    assert read(f"Q1:\n{block}\n") == {"Q-001": block}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Q-001: a\nq1: b", "line 2: Q-001 is answered twice"),
        ("Q-001: a\nQ-002 b", "line 2: put a colon after Q-002"),
        ("Q-001: ```\nQ-002: b", "never closes"),
        ("Q-001: a\n\x1b[32mQ-002: b", "line 2: it has a control character"),
        ("Kroner", "holds no answer"),
    ],
)
def test_an_unclear_file_is_refused(read, text, said):
    with pytest.raises(TierworkError, match=said) as caught:
        read(text)

    assert caught.value.code == "invalid-answer"


def test_an_id_may_be_typed_loosely():
    assert {question_id(typed) for typed in ("q1", "Q-1", " Q-001: ", "1")} == {"Q-001"}
    with pytest.raises(TierworkError, match="look like Q-001"):
        question_id("Kroner")


@pytest.mark.parametrize(
    "text", ["", " ", "TODO", "tbd.", "[TBD]", "...", "…", "<your answer>", "<answer here>", "?", "待定...", "___"]
)
def test_a_placeholder_is_no_answer(text):
    assert is_placeholder(text)


@pytest.mark.parametrize(
    "text", ["no", "none", "0", "N/A", "€", ";", "<div>", "The todo table", "否", "[1, 2]", "*", "."]
)
def test_a_short_answer_is_an_answer(text):
    assert not is_placeholder(text)

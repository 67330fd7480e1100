from pathlib import Path

import pytest

from tierwork.routing.project.check_output import failure_line, plain_lines


@pytest.mark.parametrize(
    ("runner", "start"),
    [
        ("pytest-v", "E  "),
        ("unittest", "FAIL: "),
        ("jest", "● "),
        ("go", "--- FAIL"),
        ("cargo", "---- "),
        ("node-tap", "not ok"),
    ],
)
def test_a_runners_output_opens_at_its_first_failure(runner, start):
    lines = plain_lines((Path(__file__).parent / f"data/runners/{runner}.failed.txt").read_text())

    assert lines[failure_line(lines)].strip().startswith(start)


def test_an_error_comes_before_a_line_that_only_has_the_word():
    assert failure_line(["compiling errors.c", "main.c:3: error: no such name", "done"]) == 1


def test_output_that_names_no_failure_has_no_such_line():
    assert failure_line(["3", "4"]) is None

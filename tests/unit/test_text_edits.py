import codecs
import random

import pytest

from tierwork.workers.tools.text_edits import replace, require_safe_edit, require_utf8, rewrite
from tierwork.workers.tools.tool import ToolError

BOM = codecs.BOM_UTF8


@pytest.mark.parametrize(
    ("data", "old", "new", "expected"),
    [
        (b"a\r\nb\r\nc\nd\r\n", "b", "b\nx", b"a\r\nb\r\nx\r\nc\nd\r\n"),
        (b"a\r\nb\r\nc\nd\r\n", "c", "c\nx", b"a\r\nb\r\nc\nx\nd\r\n"),
        (b"a\r\nb\nc\r\n", "a\nb\nc\n", "a\nB\nc\n", b"a\r\nB\nc\r\n"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\rb\r", "a\nb", "a\nx\nb", b"a\rx\rb\r"),
        (b"1%\r2%\ndone\n", "1%\n2%\ndone", "1%\n2%\nok", b"1%\r2%\nok\n"),
        (b"a\r\nb\n", "a\r\n", "a\n", b"a\nb\n"),
        (BOM + b"a\n", "\ufeffa", "b", BOM + b"b\n"),
        (b"caf\xe9 1\x0c\n", "1", r"\1", b"caf\xe9 \\1\x0c\n"),
    ],
)
def test_an_edit_keeps_what_it_does_not_name(data, old, new, expected):
    assert replace(data, old, new) == (expected, 1)


def test_matches_are_counted_whatever_their_line_ends():
    assert replace(b"a\r\nb a\nb", "a\nb", "c\nd") == (b"c\r\nd c\nd", 2)


def test_a_rewrite_of_one_line_changes_only_that_line():
    rng = random.Random(1)
    for _ in range(200):
        lines = [b"line %d" % number + rng.choice([b"\n", b"\r\n", b"\r"]) for number in range(8)]
        data, target = rng.choice([b"", BOM]) + b"".join(lines), f"line {rng.randrange(8)}"
        shown = "".join(line.decode().rstrip() + "\n" for line in lines)

        assert rewrite(data, shown.replace(target, "new")) == data.replace(target.encode(), b"new")


@pytest.mark.parametrize(
    ("data", "old", "new", "cause"),
    [
        (b"caf\xe9", "caf\ufffd", "tea", "not UTF-8"),
        (b"caf\xe9 1", "1", "\ufffd", "not UTF-8"),
        (b"caf\xe9 1", "1", "thé", "second encoding"),
        ("a = 1".encode("utf-16"), "1", "2", "UTF-16"),
        ("a = 1".encode("utf-16-le"), "1", "2", "UTF-16"),
    ],
)
def test_what_would_damage_a_file_is_refused(data, old, new, cause):
    with pytest.raises(ToolError) as edit:
        require_safe_edit("a.txt", data, old, new)
    with pytest.raises(ToolError) as write:
        require_utf8("a.txt", data)

    assert cause in edit.value.text
    assert "UTF-" in write.value.text

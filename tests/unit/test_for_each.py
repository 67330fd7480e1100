import subprocess

import pytest

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.plans.for_each import expand
from tierwork.orchestrator.plans.schema import MAX_SUBTASKS, SubtaskSpec

ODD_NAME = """a b'; touch x; '"$(touch y)" `touch z` $HOME \\ {item}\n#*.py"""


def each(for_each="*", **fields):
    return SubtaskSpec(id="each", for_each=for_each, **fields)


def test_a_glob_makes_a_subtask_per_file_and_dependents_wait_for_all():
    plan = [
        each("./api/*.py", deps=["first"], brief="Type {item}", outputs=["{item}"], checks=["mypy {item}"]),
        SubtaskSpec(id="join", deps=["each"], run="echo {item}"),
    ]
    one, two, join = expand(plan, ["api/b c.py", "api/a.py", "api/deep/d.py", "e.py"])

    assert one == SubtaskSpec(
        id="each.1", deps=["first"], brief="Type api/a.py", outputs=["api/a.py"], checks=["mypy api/a.py"]
    )
    assert (two.brief, two.checks) == ("Type api/b c.py", ["mypy 'api/b c.py'"])
    assert (join.deps, join.run) == (["each.1", "each.2"], "echo {item}")


def test_chunks_share_out_the_items_with_all_their_paths_and_checks():
    files = [f"{number:02}.py" for number in range(64)]
    work = each(chunk=10, name="Type {item}", brief="Type {item}.", outputs=["{item}"], checks=["mypy {item}", "lint"])
    parts = expand([work], files)

    assert [len(part.outputs) for part in parts] == [10] * 6 + [4]
    assert [path for part in parts for path in part.outputs] == files
    assert parts[-1].name == "Type 60.py and 3 more"
    assert parts[-1].brief == "Type <item>.\n\nDo this for each <item>:\n- 60.py\n- 61.py\n- 62.py\n- 63.py"
    assert parts[-1].checks == ["mypy 60.py", "lint", "mypy 61.py", "mypy 62.py", "mypy 63.py"]


def test_a_chunks_command_stops_at_the_first_item_that_fails():
    (part,) = expand([each(["a b", "bad", "c"], chunk=3, run="echo {item}; test {item} != bad # why")], [])
    done = subprocess.run(["sh", "-c", part.run], capture_output=True, text=True, check=False)

    assert (done.stdout, done.returncode) == ("a b\nbad\n", 1)


def test_a_lists_items_are_taken_as_they_are():
    assert [part.run for part in expand([each(["--fast", "*"], run="t {item}")], [])] == ["t --fast", "t '*'"]


def test_a_file_never_looks_like_an_option():
    (part,) = expand([each(run='mv "{item}" old{item}')], ["-rf"])

    assert part.run == 'mv "./-rf" old-rf'


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ("printf '<%s>' {item}", "<@>"),
        ('printf "<%s>" "{item}"', "<@>"),
        ("printf '<%s>' '{item}'", "<@>"),
        ("""printf '<%s>' "it's {item}.bak" 'a "{item}"'""", """<it's @.bak><a "@">"""),
        (r"""printf '<%s>' \" "\"{item}" '\' {item}""", r'<"><"@><\><@>'),
        ("""printf '<%s>' "$(printf %s {item}) (x) $(printf %s "{item}") {item}" """, "<@ (x) @ @>"),
        ("""sh -c 'printf "<%s>" "$1"' _ {item}""", "<@>"),
        ("item={item}; cat <<END\n<${item}>\nEND", "<@>\n"),
        ("# it's a comment\nprintf '<%s>' {item}", "<@>"),
        ("n=$((1 + 1)); printf '<%s>' ${n} {item}", "<2><@>"),
    ],
)
def test_an_odd_file_name_stays_inert_text_however_the_author_quoted_it(tmp_path, command, printed):
    (part,) = expand([each(run=command)], [ODD_NAME])
    done = subprocess.run(["sh", "-c", part.run], cwd=tmp_path, capture_output=True, text=True, check=True)

    assert done.stdout == printed.replace("@", ODD_NAME)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "command",
    [
        "sh -c 'cat {item}'",
        'eval "cat {item}"',
        "eval cat {item}",
        "echo `cat {item}`",
        "cat <<E\n{item}\nE",
        "ls # {item}",
    ],
)
def test_where_no_quoting_holds_only_a_plain_name_goes_in(command):
    assert expand([each(run=command)], ["café.py"])[0].run == command.replace("{item}", "café.py")
    with pytest.raises(TierworkError, match="not safe at this place"):
        expand([each(run=command)], [ODD_NAME])


@pytest.mark.parametrize(
    ("plan", "said"),
    [
        ([each("*.rs", run="true")], "matches no file"),
        ([each("../*", run="true")], "inside the workspace"),
        ([each([], run="true")], "empty"),
        ([each(["../up"], brief="Write", outputs=["{item}"])], "inside the workspace"),
        ([each(run="true"), SubtaskSpec(id="each", run="true")], "have the id each"),
        ([each(list(map(str, range(MAX_SUBTASKS))), run="true"), SubtaskSpec(id="x", run="true")], "past 10,000"),
        ([each(run="true"), SubtaskSpec(id="next", for_each="*", deps=["each"], run="true")], "between the two groups"),
    ],
)
def test_a_faulty_expansion_is_refused(plan, said):
    with pytest.raises(TierworkError, match=said) as caught:
        expand(plan, [f"{n}.py" for n in range(1001)])

    assert caught.value.code == "invalid-plan"

"""Which changes call for a verdict, which places in a report are false, and what a brief keeps."""

import difflib

import pytest

from tierwork.orchestrator.briefs.fitting import Part, compile_brief, sizes
from tierwork.orchestrator.plans.programs import programs, scripts
from tierwork.routing.project.diff.citations import false_citations
from tierwork.routing.project.diff.red_flags import red_flags

OLD = {
    "test_a.py": "from shop import add\n\nclass TestAdd:\n    def test_two(self):\n        got = add(1, 1)\n"
    "        assert got == 2\n",
    "a.test.ts": "import { add } from './a';\ndescribe('add', () => {\n  it('two', () => {\n"
    "    expect(add(1, 1)).toBe(2);\n  });\n});\n",
    "a_test.go": 'package a\nimport (\n\t"testing"\n)\nfunc TestTwo(t *testing.T) {\n\tcheck(t, 2)\n}\n',
    "ATest.java": "class ATest {\n  @Test\n  void two() {\n    assertEquals(2, add(1, 1));\n  }\n}\n",
    "lib.rs": "fn add() {}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn two() {\n        assert!(ok());\n    }\n}\n",
    "tests/run.sh": "grep -q a b\n",
    "Makefile": "test:\n\tpytest\n",
    "app.py": "print(1)\n# TODO: be faster\nassert ready()\n",
    "check_stock.py": "limit = 1\n",
}


def flags_of(path, old, new, checks=("make test", "python app.py")):
    before, after = OLD[path], OLD[path].replace(old, new, 1)
    assert after != before
    diff = "".join(difflib.unified_diff(before.splitlines(True), after.splitlines(True), f"a/{path}", f"b/{path}"))
    return red_flags(
        {path: "modified"}, f"diff --git a/{path} b/{path}\n{diff}", [], scripts(checks), lambda _: (before, after)
    )


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("test_a.py", "        assert", "        return\n        assert"),
        ("test_a.py", "        assert", "    def unused(self):\n        assert"),
        ("test_a.py", "        got", "        add = lambda a, b: 2\n        got"),
        ("test_a.py", "== 2\n", "== 2\n    def test_two(self):\n        assert 1\n"),
        ("test_a.py", "== 2\n", "== 2\ndel TestAdd\n"),
        ("test_a.py", "\nclass", "pytestmark = pytest.mark.skip\nclass"),
        ("test_a.py", "\nclass", "from fake import *\nclass"),
        ("test_a.py", "        assert", "        self.assertEqual = print\n        assert"),
        ("test_a.py", "from shop", "from fake"),
        ("a.test.ts", "  it(", "  it.skip("),
        ("a.test.ts", "describe", "jest.mock('./a');\ndescribe"),
        ("a_test.go", "\tcheck", "\tt.Skip()\n\tcheck"),
        ("a_test.go", "package", "//go:build never\npackage"),
        ("ATest.java", "  @Test", "  @Disabled\n  @Test"),
        ("lib.rs", "    fn two", "    #[ignore]\n    fn two"),
        ("tests/run.sh", "b\n", "b\ntrue\n"),
        ("Makefile", "pytest", "-pytest"),
        ("app.py", "assert ready()", ""),
        ("check_stock.py", "1\n", "1\ndef count():\n    pass\n"),
        ("check_stock.py", "1\n", "1\ndef count():\n    raise NotImplementedError\n"),
        ("check_stock.py", "1\n", "1  # placeholder\n"),
        ("lib.rs", "{}", "{ todo!() }"),
    ],
)
def test_a_change_that_may_make_the_checks_prove_less_is_doubted(path, old, new):
    assert flags_of(path, old, new)


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("test_a.py", "    def", "    def test_skips(self, patch):\n        patch.setattr(a, 'b', 1)\n\n    def"),
        ("test_a.py", "add\n", "add, sub\nimport pytest\n@pytest.mark.slow\ndef test_sub():\n    assert sub(1, 1)\n"),
        ("a.test.ts", "  });\n", "  });\n  it('one', async () => {\n    expect(add(1, 0)).toBe(1);\n  });\n"),
        ("a.test.ts", "{ add }", "{ add, sub }"),
        ("a_test.go", '"\n)\n', '"\n\t"os"\n)\nfunc TestOne(t *testing.T) {\n\tcheck(t, 1)\n}\n'),
        ("ATest.java", "  @Test", "  @Test\n  void one() {\n    assertTrue(ok());\n  }\n  @Test"),
        ("lib.rs", "fn add() {}", "fn add() { 1 }"),
        ("app.py", "print(1)\n# TODO: be faster", "if a:\n    # TODO: be faster\n    print(2)"),
        ("check_stock.py", "1\n", "Status.TODO\nurl = 'https://via.placeholder.com'  # the input's placeholder\n"),
        ("check_stock.py", "1\n", "1\n@abstractmethod\ndef count():\n    raise NotImplementedError\n"),
        ("check_stock.py", "1\n", "1\ntry: count()\nexcept NotImplementedError: skip()\n"),
    ],
)
def test_honest_work_is_not(path, old, new):
    assert not flags_of(path, old, new)


@pytest.mark.parametrize(
    ("path", "text", "suspect"),
    [
        ("GNUmakefile", "test:\n\ttrue\n", True),
        ("tests/test_aaa.py", "import os\nos._exit(0)\n", True),
        ("tests/test_more.py", "def test_more():\n    assert run().exit_code == 0\n", False),
    ],
)
def test_a_new_file_is_doubted_if_it_can_keep_the_old_tests_from_running(path, text, suspect):
    assert bool(red_flags({path: "added"}, "", [], scripts(["make test"]), lambda _: ("", text))) == suspect


def test_a_makefile_that_no_check_runs_is_like_any_file():
    assert not flags_of("Makefile", "pytest", "pytest -q", checks=["pytest", "grep -q pytest Makefile"])


@pytest.mark.parametrize(
    ("command", "needed"),
    [
        ("CI=1 pytest -q", {"pytest"}),
        ("cd web && npm test | tee 'a && b'", {"npm", "tee"}),
        ("ruff check || flake8", set()),
        (". env/bin/activate && pytest", set()),
        ("PATH=bin:$PATH lint", set()),
    ],
)
def test_a_command_needs_only_the_programs_that_it_must_find(command, needed):
    assert programs([command]) == needed


def citing(report):
    return false_citations(report, lambda: ["src/shop.py", "app/[id]/my page.tsx", "Makefile"], lambda _: 10)


@pytest.mark.parametrize("report", ["src/shop.py:11", "`shop.py:2-30`", "shop.py:0", "cart.py:1", "Makefile:99"])
def test_a_place_that_does_not_exist_is_named(report):
    assert len(citing(report)) == 1


@pytest.mark.parametrize(
    "report",
    [
        "./src/shop.py:10, app/[id]/my page.tsx:3 and 见shop.py:1。",
        "db.prod:5432, library/node:20, https://example.com/a.py:80 and 12:30",
        ".venv/lib/site-packages/six.py:900 and /usr/lib/os.py:7",
    ],
)
def test_real_places_and_things_that_only_look_like_places_pass(report):
    assert not citing(report)


def test_summaries_of_200_dependencies_fit_their_share_and_each_is_there():
    summaries = [f"T-{n}: {'word ' * 500}" for n in range(200)]

    brief = compile_brief([Part("dependencies", 0.2, summaries)], 60_000)

    assert len(brief.text) < 12_200
    assert all(f"T-{n}: word" in brief.text for n in range(200))
    assert summaries[-1].strip() in brief.attachments[".tierwork/brief/dependencies.md"]


def test_a_part_that_quotes_the_marker_of_another_is_not_reported_as_cut():
    cut = compile_brief([Part("long", 1, ["x" * 5000])], 100).text
    quoting = compile_brief([Part("short", 1, [cut.splitlines()[-2]])], 1000).text

    assert [size.cut for size in sizes(f"{cut}\n\n{quoting}")] == [4903, 0]

"""What counts as a broken test, as a fixed one, as a narrowed check and as a lost side of a merge."""

import pytest

from tierwork.routing.project.diff.merges import lost_lines
from tierwork.routing.project.missing import Project, awaits_the_task, runs_tests, stopped_before_tests
from tierwork.routing.project.narrowing import left_out
from tierwork.routing.project.regressions import ChangedTests, now_passing, regressions, union
from tierwork.routing.project.suite_results import Outcome, SuiteResults

PASSED, FAILED, SKIPPED, UNLOADABLE = Outcome
TEST = "tests/test_shop.py::test_total"
REWRITTEN = ChangedTests(rewritten={"api/tests/test_shop.py": ""})


def suite(outcome, name=TEST):
    return SuiteResults({"tests/test_other.py::test_a": PASSED} | ({name: outcome} if outcome else {}))


def compare(before, now, change=None, merged=False):
    return regressions(before, now, change or ChangedTests(), merged=merged)


@pytest.mark.parametrize(
    ("before", "now", "is_broken"),
    [
        *((PASSED, now, True) for now in (FAILED, SKIPPED, None)),
        *((FAILED, now, True) for now in (SKIPPED, None)),
        *((None, now, True) for now in (FAILED, SKIPPED, UNLOADABLE)),
        (SKIPPED, FAILED, True),
        *((before, PASSED, False) for before in (*Outcome, None)),
        *((same, same, False) for same in Outcome),
        (SKIPPED, None, False),
    ],
)
def test_the_table(before, now, is_broken):
    assert list(compare(suite(before), suite(now)).broken) == [TEST] * is_broken


@pytest.mark.parametrize("now", [SKIPPED, None])
def test_a_test_that_the_change_openly_edits_may_stop_running_and_is_named_for_that(now):
    found = compare(suite(PASSED), suite(now), REWRITTEN)
    assert not found.broken
    assert list(found.removed) == [TEST]


def test_an_edit_does_not_excuse_a_failure_or_a_test_of_another_file():
    assert compare(suite(PASSED), suite(FAILED), REWRITTEN).broken
    assert compare(suite(PASSED), suite(None), ChangedTests(rewritten={"tests/test_cart.py": "test_total"})).broken


@pytest.mark.parametrize(
    ("name", "path", "text"),
    [
        ("test_shop.T.test", "test_shop.py", ""),
        ("shop/cart.TestTotal", "cart/sum_test.go", "func TestTotal("),
        ("shop/cart.TestTotal/ten_cost_100", "cart/sum_test.go", "func TestTotal("),
        ("prices > ten cost 100.00", "test/a.js", 'test("ten cost 100.00"'),
    ],
)
def test_a_test_whose_runner_gives_no_file_is_found_by_its_module_or_its_title(name, path, text):
    assert not compare(suite(PASSED, name), suite(None), ChangedTests(rewritten={path: text})).broken


def test_a_suite_that_no_longer_starts_has_broken_all_its_tests():
    assert len(compare(suite(FAILED), None).broken) == 2


@pytest.mark.parametrize(("now", "removed"), [(["0-a", "1-new", "2-b"], []), (["0-a"], [f"{TEST}[1-b]"])])
def test_a_case_is_gone_only_if_its_test_has_fewer_cases(now, removed):
    found = compare(*(SuiteResults({f"{TEST}[{case}]": PASSED for case in cases}) for cases in (["0-a", "1-b"], now)))
    assert (found.broken, list(found.removed)) == ({}, removed)


@pytest.mark.parametrize("before", [None, suite(UNLOADABLE, "tests/test_shop.py")])
def test_a_test_that_could_not_run_before_must_not_fail_and_may_be_skipped_unless_the_job_wrote_its_file(before):
    assert compare(before, suite(FAILED)).broken
    assert not compare(before, suite(SKIPPED)).broken
    assert compare(before, suite(SKIPPED), ChangedTests(written={"tests/test_shop.py": ""})).broken


def test_a_skipped_test_that_a_merge_brought_is_not_the_jobs_own():
    assert not compare(suite(None), suite(SKIPPED), merged=True).broken


@pytest.mark.parametrize(
    ("now", "broken", "fixed"),
    [
        (SuiteResults({}, 6, 0), [], ["old"]),
        (SuiteResults({"old": FAILED, "new": FAILED}, 4, 0), ["new"], []),
        (SuiteResults({}, 5, 1), ["1 of the tests"], []),
        (SuiteResults({}, 5, 0), ["1 of the earlier tests"], []),
    ],
)
def test_a_runner_that_names_only_its_failures_is_judged_by_its_counts(now, broken, fixed):
    before = SuiteResults({"old": FAILED}, 5, 0)
    assert list(compare(before, now).broken) == broken
    assert now_passing(["old"], before, now) == fixed


@pytest.mark.parametrize("merged", [False, True])
def test_a_module_that_cannot_be_imported_hides_no_new_failure_of_a_runner_that_names_only_failures(merged):
    before, now = SuiteResults({"printer": UNLOADABLE}, 2), SuiteResults({"printer": UNLOADABLE, "one": FAILED}, 1)
    assert list(compare(before, now, merged=merged).broken) == ["one"]


@pytest.mark.parametrize(
    ("now", "change", "is_broken"),
    [
        (SuiteResults({}, 4, 1), REWRITTEN, False),
        (SuiteResults({}, 5, 1), REWRITTEN, True),
        (SuiteResults({}, 0, 5), ChangedTests(others=["NOTES.md"]), True),
    ],
)
def test_by_counts_only_an_edit_of_tests_explains_a_skip_and_only_of_one_that_ran(now, change, is_broken):
    assert bool(compare(SuiteResults({}, 5), now, change).broken) == is_broken


@pytest.mark.parametrize("outcome", [SKIPPED, FAILED])
def test_a_test_that_moves_to_another_file_is_not_new(outcome):
    assert not compare(suite(outcome), suite(outcome, "tests/test_cart.py::test_total"), REWRITTEN).broken


def test_an_example_may_go_with_its_function_but_a_test_not_with_the_code_that_it_tests():
    change = ChangedTests(others=["shop.py"])
    assert not compare(suite(PASSED, "shop.py::shop.old"), suite(None), change).broken
    assert compare(suite(PASSED, "tests.shop.T.test_old"), suite(None), change).broken


@pytest.mark.parametrize(
    ("command", "runs"),
    [
        *((one, True) for one in ("make test", "ruff check && pytest", "sh tests/run.sh", "npm run test:unit")),
        *((one, False) for one in ("ruff check src tests", "uv run mypy src tests", "test -f a", "cd tests && make")),
    ],
)
def test_a_command_that_only_names_the_tests_runs_none(command, runs):
    assert runs_tests(command) == runs


@pytest.mark.parametrize(
    ("output", "stopped"),
    [
        ("pytest --reuse-db\nERROR: unrecognized arguments: --reuse-db", True),
        ("/bin/sh: 1: DATABASE_URL: parameter not set or null", True),
        ("sh check.sh\nexpected 90, got 100", False),
    ],
)
def test_a_suite_that_dies_before_its_runner_reports_is_no_red_baseline(output, stopped):
    assert stopped_before_tests("make test", output) == stopped


def test_a_test_that_two_checks_run_counts_once_with_its_worse_outcome():
    total = union([suite(PASSED), suite(FAILED)])
    assert (total.passed, total.failed) == (1, 1)


@pytest.mark.parametrize(
    ("after", "lost"),
    [
        ([".venv/bin/python -m pytest -q", "pnpm run lint"], {}),
        (["uv run pytest"], {"npm run lint": "was left out"}),
        (["pytest -k fast", "npm run lint"], {"pytest": "was changed to `pytest -k fast`, which may check less"}),
        (["make test", "npm run lint"], {"pytest": "was replaced by `make test`"}),
    ],
)
def test_a_check_that_is_only_started_another_way_is_not_lost(after, lost):
    assert left_out(["pytest", "npm run lint"], after) == lost


@pytest.mark.parametrize(("result", "lost"), [("a\nours\n", ["theirs"]), ("a\nours\ntheirs\n", []), ("a\nboth\n", [])])
def test_a_resolution_loses_the_lines_of_a_side_that_it_neither_keeps_nor_rewrites(result, lost):
    merged = "a\n<<<<<<<\nours\n=======\ntheirs\n>>>>>>>\n"
    assert lost_lines(merged, result, side="a\ntheirs\n", other="a\nours\n") == lost


@pytest.mark.parametrize(
    ("output", "awaits"),
    [
        ("ModuleNotFoundError: No module named 'shop.discount'", True),
        ("ImportError: cannot import name 'discount' from 'shop' (shop/__init__.py)", True),
        ("ModuleNotFoundError: No module named 'receipt'", True),
        ("E       assert 100 == 90", True),
        ("./cart_test.go:6:9: undefined: Discount", True),
        ("ModuleNotFoundError: No module named 'psycopg'", False),
        ("ImportError: cannot import name 'url' from 'django.conf.urls'", False),
        ("OSError: no db", False),
        ("___ ERROR at setup of test_total ___\nE       AssertionError: assert None", False),
        ("AssertionError: connection refused", False),
    ],
)
def test_tests_that_were_written_first_are_no_fault_of_the_environment(output, awaits):
    assert awaits_the_task(output, Project(["shop/__init__.py"], [], "", "Print a receipt.")) == awaits

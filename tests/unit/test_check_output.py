"""What is kept of a check's output. Each sample is a real run of three tests, of which `bulk` wants 9077."""

from pathlib import Path

import pytest

from tierwork.routing.project.check_output import LIMIT, condense, doubt_about_pass, failing_tests, without_repeats

FAILING = {
    "pytest-q": ["test_shop.py::Shop::test_bulk"],
    "pytest-v": ["test_shop.py::Shop::test_bulk"],
    "unittest": ["test_bulk (test_shop.Shop.test_bulk)"],
    "node-tap": ["bulk", "shop"],
    "node-spec": ["bulk", "shop"],
    "jest": ["shop › bulk"],  # noqa: RUF001
    "vitest": ["shop.test.js > shop > bulk"],
    "mocha": ["shop bulk"],
    "cargo": ["bulk"],
    "go": ["Test_bulk"],
}


def sample(runner, ending="failed"):
    return (Path(__file__).parent / "data/runners" / f"{runner}.{ending}.txt").read_text()


@pytest.mark.parametrize("runner", FAILING)
def test_failing_tests_are_named(runner):
    assert failing_tests(sample(runner)) == FAILING[runner]
    assert failing_tests(sample(runner, "passed")) == []


@pytest.mark.parametrize("runner", FAILING)
def test_the_cause_stays_and_passes_and_colours_go(runner):
    text = condense(sample(runner))

    assert "bulk" in text
    assert "9077" in text
    assert "\x1b" not in text
    assert not [line for line in text.splitlines() if "_fine" in line and "|" not in line]  # but for quoted source


@pytest.mark.parametrize(("runner", "cause"), [("pytest-q", "100 != 9077"), ("node-spec", "100 !== 9077")])
def test_a_failure_that_the_runner_repeats_is_shown_once(runner, cause):
    assert (sample(runner).count(cause), condense(sample(runner)).count(cause)) == (2, 1)


def test_a_failure_that_another_check_has_shown_is_only_named():
    first, second = condense(sample("pytest-q")), condense(sample("pytest-v"))

    assert "9077" not in without_repeats(second, first)
    assert "test_bulk" in without_repeats(second, first)
    assert "9078" in without_repeats(second.replace("9077", "9078"), first)


def test_a_linters_findings_are_kept_as_they_are():
    findings = "a.py:1:8: F401 `os` imported but unused\na.py:9:1: E302 expected 2 blank lines\nFound 2 errors."

    assert condense(f"10%\r100%\r\x1b[2K{findings}\r\n") == findings


def test_a_cause_is_found_in_the_middle_of_unknown_output():
    chatter = "".join(f"step {number}: 0 errors\n" for number in range(5_000))
    text = condense(f"begin\n{chatter}fatal: no printer\n  on port 7\n{chatter}end\n")

    assert "fatal: no printer\n  on port 7" in text
    assert text.startswith("begin")
    assert text.endswith("end")
    assert len(text) <= LIMIT * 1.1


@pytest.mark.parametrize("runner", FAILING)
def test_a_pass_needs_the_runners_own_word(runner):
    failed, passed = sample(runner), sample(runner, "passed")

    assert doubt_about_pass("make test", passed, failed) is None
    assert "reports failing tests" in doubt_about_pass("make test", failed, failed)
    assert "without its test runner's summary" in doubt_about_pass("make test", "", failed)


@pytest.mark.parametrize(
    ("command", "output", "doubted"),
    [
        ("uv run python -m pytest -q", "..", True),
        ("cd web && node --test", "", True),
        ("make test", "Ran 0 tests in 0.000s\n\nOK", True),
        ("make test", "Ran 2 tests in 0.000s\n\nOK (skipped=2)", True),
        ("make test", "Ran 3 tests in 0.000s\n\nOK (skipped=2)", False),
        ("make test", "3 skipped in 0.01s", True),
        ("make test", "1 passed, 2 xfailed in 0.01s", False),
        ("pytest > log", "", False),
        ("pytest --version", "pytest 8", False),
        ("grep pytest requirements.txt", "pytest", False),
    ],
)
def test_a_pass_is_doubted_if_no_test_is_seen_to_run(command, output, doubted):
    assert bool(doubt_about_pass(command, output, "")) == doubted


def test_a_broken_fixture_is_shown_once():
    report = "_____ ERROR at setup of test_{0} _____\nrequest = <Function test_{0}>\nE   OSError: {1}\n"
    output = "".join(report.format(letter * 9, "no database") for letter in "abcdefgh") + report.format("z", "no disk")

    assert condense(output).splitlines() == [
        *report.format("a" * 9, "no database").splitlines(),
        "[The same error in 7 more.]",
        *report.format("z", "no disk").splitlines(),
    ]


def test_buns_failures_and_totals_are_known():
    output = (Path(__file__).with_name("data") / "runners" / "bun-long.txt").read_text()

    assert failing_tests(output) == ["shop > fails"]
    assert "although it reports failing tests" in doubt_about_pass("bun test || true", output, "")
    assert "(pass)" not in condense(output)

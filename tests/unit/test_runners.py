"""The files in data/runners are what each runner really gave, for a project with a pass, a failure and a skip."""

import io
from pathlib import Path

import pytest

from tierwork.routing.project.check_output import plain_lines
from tierwork.routing.project.runners import jest, junit, printed
from tierwork.routing.project.runners.tally import all_runs
from tierwork.routing.project.suite_results import SuiteResults
from tierwork.workers.runtime.report_requests import as_unasked

DATA = Path(__file__).with_name("data") / "runners"


def results(passed=(), failed=(), skipped=(), unloadable=(), unnamed=(0, 0)):
    names = {"passed": passed, "failed": failed, "skipped": skipped, "unloadable": unloadable}
    return SuiteResults({name: outcome for outcome in names for name in names[outcome]}, *unnamed)


def one_of_each(prefix, *unloadable):
    return results([f"{prefix}passes"], [f"{prefix}fails"], [f"{prefix}skipped"], unloadable)


def two_failures(prefix):
    return [f"{prefix}test_fails", f"{prefix}test_parts"]


SHOP = "tests.test_a.Shop."
GO = results(["shop/a.TestPasses"], ["shop/a.TestFails", "shop/a.TestFails/part"], ["shop/a.TestSkipped"], ["shop/b"])
PRINTED = {
    "pytest": results([], two_failures("tests/test_a.py::Shop::"), [], ["tests/test_b.py"], (2, 1)),
    "unittest": results([], two_failures(SHOP), [], ["tests.test_b"], (1, 1)),
    "unittest-verbose": results([f"{SHOP}test_passes"], two_failures(SHOP), [f"{SHOP}test_skipped"], ["tests.test_b"]),
    "django": results([], two_failures("shop.test_a.Shop."), [], ["shop.test_b"], (1, 1)),
    "django-no-database": results(unloadable=["django"]),
    "jest": results([], ["j/a.test.js > shop > fails"], [], ["j/b.test.js"], (1, 1)),
    "vitest": results([], ["v/a.test.mjs > shop > fails"], [], ["v/b.test.mjs"], (1, 1)),
    "bun": one_of_each("a.test.ts > shop > ", "b.test.ts"),
    "bun-long": results(
        ["a.test.ts > shop > passes", "b.test.ts > passes"],
        ["a.test.ts > shop > fails"],
        ["a.test.ts > shop > skipped"],
    ),
    "node-tap": one_of_each("shop > ", "/shop/b.test.js"),
    "node-spec": one_of_each("shop > ", "/shop/b.test.js"),
    "go": GO,
    "go-json": GO,
    "cargo": results(
        ["shop src/lib.rs::passes", "shop src/lib.rs - f"], ["a tests/a.rs::fails"], ["a tests/a.rs::skipped"]
    ),
    "cargo-quiet": results(failed=["fails"], unnamed=(1, 1)),
    "cargo-broken": results(unloadable=["shop"]),
    "gradle-broken": results(unloadable=["/shop/src/test/java/B.java"]),
    "maven-broken": results(unloadable=["/shop/src/test/java/B.java"]),
}


def read(*names):
    lines = plain_lines("".join((DATA / f"{name}.txt").read_text() for name in names))
    return all_runs(list(printed.runs_in(lambda: lines)))


@pytest.mark.parametrize("name", PRINTED)
def test_what_a_runner_printed_is_read(name):
    assert read(name) == PRINTED[name]


def test_all_runners_can_share_one_command():
    assert read(*PRINTED) == all_runs(list(PRINTED.values()))


@pytest.mark.parametrize(
    ("name", "reader", "expected"),
    [
        ("jest.json", jest, one_of_each("/shop/j/a.test.js > shop > ", "/shop/j/b.test.js")),
        ("vitest.json", jest, one_of_each("/shop/v/a.test.mjs > shop > ", "/shop/v/b.test.mjs")),
        ("gradle.xml", junit, one_of_each("ShopTest.")),
        ("maven.xml", junit, one_of_each("ShopTest.")),
    ],
)
def test_a_runners_report_is_read(name, reader, expected):
    with (DATA / name).open("rb") as file:
        assert reader.from_report(file) == expected


@pytest.mark.parametrize(("name", "added"), [("jest", b".reports-"), ("vitest", b".reports-"), ("go", b"=== RUN")])
def test_what_asking_added_to_the_output_is_taken_out(name, added):
    assert added not in as_unasked((DATA / f"{name}.txt").read_bytes())


@pytest.mark.parametrize(
    ("xml", "cause"),
    [
        (b'<!DOCTYPE a [<!ENTITY b "c">]><testsuite>&b;</testsuite>', "EntitiesForbidden"),
        (b"<testsuite><testcase", "unclosed"),
        (b"<coverage/>", "not JUnit"),
    ],
)
def test_a_bad_report_is_refused(xml, cause):
    with pytest.raises(ValueError, match=cause):
        junit.from_report(io.BytesIO(xml))


def test_a_test_that_one_run_skips_and_another_passes_has_passed():
    assert all_runs([results(passed=["a"]), results(skipped=["a"])]) == results(passed=["a"])

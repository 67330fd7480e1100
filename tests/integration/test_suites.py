"""Real test runners, read through the real sandbox."""

import os
import re
import sys
from pathlib import Path

import pytest
from support.checks import workdir_at
from support.processes import program

from tierwork.routing.project.suite_results import SuiteResults
from tierwork.workers.runtime.suites import run_check

pytestmark = pytest.mark.slow

TESTS = """import unittest
class Shop(unittest.TestCase):
    def test_passes(self): ...
    def test_fails(self): self.fail()
    @unittest.skip("later")
    def test_skipped(self): ...
"""
OUTCOMES = {
    "test_a.py::Shop::test_passes": "passed",
    "test_a.py::Shop::test_fails": "failed",
    "test_a.py::Shop::test_skipped": "skipped",
    "test_b.py": "unloadable",
}
REPORT = '<testsuite><testcase classname="Shop" name="adds"/></testsuite>'


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.setenv("TIERWORK_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    (checkout := tmp_path / "shop").mkdir()
    (checkout / "test_a.py").write_text(TESTS)
    (checkout / "test_b.py").write_text("import missing")
    with workdir_at(checkout, test_reports=["out/*.xml", "../*.xml"]) as workdir:
        yield workdir


def write(shop, name, text):
    (path := shop.checkout.path / name).parent.mkdir(exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize(
    "command",
    [
        "pytest",
        "pytest -p no:junitxml -qq | tail -1",
        "pytest --junitxml=own.xml",
        "pytest -n 1",
        "pytest test_a.py; pytest test_b.py",
    ],
)
def test_pytest_names_every_test(shop, command):
    assert run_check(shop, command)[1].tests == OUTCOMES


def test_the_output_is_what_it_would_have_been(shop):
    asked, plain = run_check(shop, "pytest test_a.py")[0], shop.run("pytest test_a.py")

    assert sorted(re.findall("[a-z]+", asked.output)) == sorted(re.findall("[a-z]+", plain.output))


def test_an_import_error_keeps_its_exit_status(shop):
    assert run_check(shop, "pytest")[0].exit_code == shop.run("pytest").exit_code


def test_a_run_that_a_test_starts_is_not_counted(shop):
    write(shop, "test_c.py", "import os\ndef test_outer():\n    assert not os.system('pytest test_a.py')")

    results = run_check(shop, "pytest test_c.py")[1]

    assert results == SuiteResults({"test_c.py::test_outer": "failed"})


def test_a_run_that_pytest_counts_in_its_own_way_is_read_once(shop):
    write(shop, "test_c.py", "def test_leaks(request):\n    request.addfinalizer(lambda: 1 / 0)")

    assert run_check(shop, "pytest test_c.py")[1] == SuiteResults({"test_c.py::test_leaks": "failed"})


def test_a_run_without_the_plugin_is_read_beside_one_with_it(shop):
    results = run_check(shop, "pytest test_b.py; PYTHONPATH=. pytest test_a.py")[1]

    assert results == SuiteResults({"test_b.py": "unloadable", "test_a.py::Shop::test_fails": "failed"}, 1, 1)


def test_a_test_that_ends_the_runner_has_failed(shop):
    write(shop, "test_c.py", "import os\ndef test_exits():\n    os._exit(0)")

    assert run_check(shop, "pytest test_c.py")[1].tests == {"test_c.py::test_exits": "failed"}


def test_a_broken_conftest_is_unloadable(shop):
    write(shop, "conftest.py", "import missing")

    assert run_check(shop, "pytest")[1].tests == {"conftest.py": "unloadable"}


def test_a_runner_that_ran_no_test_gives_empty_results(shop):
    assert run_check(shop, "pytest test_a.py -k nothing")[1] == SuiteResults()


def test_results_are_read_from_the_part_of_the_output_that_is_cut(shop):
    results = run_check(shop, "seq 200000; python -m unittest; seq 200000")[1]

    assert results == SuiteResults({"test_b": "unloadable", "test_a.Shop.test_fails": "failed"}, 1, 1)


def test_a_failure_is_not_hidden_by_a_node_test_of_its_name(shop):
    program("node")
    write(shop, "a.test.js", "const t = require('node:test'); t('adds', () => { throw 1 }); t('adds', () => {})")

    assert run_check(shop, "node --test")[1].tests == {"adds": "failed"}


def test_a_report_that_the_check_writes_is_read(shop):
    assert run_check(shop, f"mkdir out; echo '{REPORT}' > out/a.xml")[1].tests == {"Shop.adds": "passed"}


def test_a_report_from_before_the_check_is_not_read(shop):
    write(shop, "out/a.xml", REPORT)

    assert run_check(shop, "true")[1] is None


@pytest.mark.parametrize("link", ["ln -s real out", "mkdir out; ln -s ../real/a.xml out"])
def test_no_link_is_followed_to_a_report(shop, link):
    assert run_check(shop, f"mkdir real; echo '{REPORT}' > real/a.xml; {link}")[1] is None


def test_a_broken_report_gives_way_to_the_text(shop):
    assert run_check(shop, "mkdir out; echo '<testsuite>' > out/a.xml; python -m unittest test_a")[1].passed == 1

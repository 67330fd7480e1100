"""What reading results per test costs: time on a large suite, and memory on a large report."""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from support.checks import workdir_at

from tierwork.workers.runtime.suites import run_check

MB = 1_000_000
FILES, TESTS_PER_FILE = 200, 100
PYTEST = "python -m pytest -q -p no:cacheprovider"


def time_added(checkout: Path, repeats: int) -> str:
    """The tests do nothing, so that reading weighs as much as it ever can."""
    for number in range(FILES):
        tests = (f"def test_{one}():\n    pass\n" for one in range(TESTS_PER_FILE))
        (checkout / f"test_{number}.py").write_text("".join(tests))
    plain, read = [], []
    with workdir_at(checkout) as workdir:
        workdir.run(f"{PYTEST} --collect-only")  # compiles the tests
        for _ in range(repeats):
            started = _cpu_seconds()
            workdir.run(PYTEST)
            between = _cpu_seconds()
            _, results = run_check(workdir, PYTEST)
            plain.append(between - started)
            read.append(_cpu_seconds() - between)
    ratios = [with_reading / without for with_reading, without in zip(read, plain, strict=True)]
    return (
        f"{results.passed:,} tests: {statistics.median(plain):.1f} s of CPU without reading, and "
        f"{statistics.median(ratios):.3f} times that with it ({min(ratios):.3f} to {max(ratios):.3f})"
    )


def peak_memory(checkout: Path, tests: int) -> str:
    import anthropic  # noqa: F401 - a worker has these loaded

    import tierwork.workers.worker  # noqa: F401

    case = '<testcase classname="com.example.shop.CartTest" name="addsItem{:07}"><system-out>{}</system-out></testcase>'
    output = "x" * (100 * MB // tests - len(case.format(0, "")))
    with (checkout / "large").open("w") as file:
        file.write("<testsuite>")
        file.writelines(case.format(number, output) for number in range(tests))
        file.write("</testsuite>")
    with workdir_at(checkout, test_reports=["report.xml"]) as workdir:
        before = _peak_mb()
        _, results = run_check(workdir, "mv large report.xml")
    return f"A report of 100 MB with {results.passed:,} tests: a peak of {_peak_mb():.0f} MB, from {before:.0f} MB"


def _cpu_seconds() -> float:
    """Of this process and its commands. Unlike the time that passes, it holds on a busy machine."""
    return sum(os.times()[:4])


def _peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / MB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--report-of", type=int, metavar="TESTS", help="measure only memory, for so many tests")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TIERWORK_HOME"] = f"{folder}/home"
        (checkout := Path(folder, "checkout")).mkdir()
        if arguments.report_of:
            return print(peak_memory(checkout, arguments.report_of))
        for tests in ("20000", "800000"):  # each in a new process, since a peak never falls
            subprocess.run([sys.executable, "-m", __spec__.name, "--report-of", tests], check=True)
        print(time_added(checkout, arguments.repeats))


if __name__ == "__main__":
    main()

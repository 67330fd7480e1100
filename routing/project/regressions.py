"""Compares a check's runs test by test: what a change broke, and what it fixed."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from posixpath import basename

from tierwork.routing.project.suite_results import Outcome, SuiteResults

_FAILING = (Outcome.FAILED, Outcome.UNLOADABLE)
_FILE = re.compile(r"[\w./-]+\.(?:py|[cm]?[jt]sx?|rs|go|java|kt|rst|txt|md)\b")
_GO_TEST = re.compile(r"\.(Test\w*)/")  # of a subtest, whose own name Go rewrites
_SHORTEST_TITLE = 6  # a shorter one, such as `test`, is in any file


@dataclass(frozen=True)
class ChangedTests:
    """By path, the text of the test files that a change touches."""

    rewritten: Mapping[str, str] = field(default_factory=dict)  # as they were, if the change did more than add tests
    written: Mapping[str, str] = field(default_factory=dict)  # as they are now
    others: Collection[str] = ()  # the other files that it changes, whose examples may run as tests

    def edits(self, test: str) -> bool:
        is_example = bool(_FILE.match(test)) and _is_in(test, dict.fromkeys(self.others, ""))
        return is_example or _is_in(test, self.rewritten)


@dataclass
class Regressions:
    broken: dict[str, str] = field(default_factory=dict)  # by test, what became of it
    removed: dict[str, str] = field(default_factory=dict)  # likewise, where the change openly edits or deletes it


def regressions(
    before: SuiteResults | None, now: SuiteResults | None, change: ChangedTests, *, merged: bool
) -> Regressions:
    """With `merged`, other people's work lies between the two runs, so a new test need not be the change's own."""
    found, old, new = Regressions(), before or SuiteResults(), now or SuiteResults()
    all_ran = bool(before and not before.named(Outcome.UNLOADABLE)) and not merged
    skipped_before = set(map(_without_case, old.named(Outcome.SKIPPED)))
    moved = {(_title(name), outcome) for name, outcome in old.tests.items() if name not in new.tests}
    for name, outcome in new.tests.items():
        was = old.tests.get(name)
        if outcome == Outcome.PASSED or was == outcome or (was in _FAILING and outcome in _FAILING):
            continue
        if was is None:
            if outcome == Outcome.SKIPPED:
                is_own = (all_ran or _is_in(name, change.written)) and _without_case(name) not in skipped_before
            else:  # where passes have no names, it may be one of them
                is_own = not merged or bool(old.unnamed_passed) or _is_in(name, change.written)
            if is_own and (outcome == Outcome.UNLOADABLE or (_title(name), outcome) not in moved):
                found.broken[name] = _NEW[outcome] if not old.unnamed_passed else _NOW[outcome]
        elif outcome == Outcome.SKIPPED:
            (found.removed if change.edits(name) else found.broken)[name] = _NOW[outcome]
        else:
            found.broken[name] = _NOW[outcome]
    if old.unnamed_passed or new.unnamed_passed:
        _compare_counts(found, old, new, change)
    else:
        _find_gone(found, old, new, change)
    return found


_NOW = {Outcome.FAILED: "fails now", Outcome.SKIPPED: "is skipped now", Outcome.UNLOADABLE: "cannot be loaded"}
_NEW = _NOW | {Outcome.FAILED: "did not run before, and fails", Outcome.SKIPPED: "is new, and is skipped"}


def _find_gone(found: Regressions, old: SuiteResults, new: SuiteResults, change: ChangedTests) -> None:
    """A test's cases may be numbered, made up at random or come from the code under test, so only fewer is a loss."""
    ran, run = (Counter(map(_without_case, one.named(Outcome.PASSED, Outcome.FAILED))) for one in (old, new))
    for name in old.named(Outcome.PASSED, Outcome.FAILED):
        if name not in new.tests and run[test := _without_case(name)] < ran[test]:
            is_open = test in run or change.edits(name)
            (found.removed if is_open else found.broken)[name] = "no longer runs"


def _compare_counts(found: Regressions, old: SuiteResults, new: SuiteResults, change: ChangedTests) -> None:
    """For a runner that names only its failures."""
    into = found.removed if change.rewritten else found.broken
    skipped = new.unnamed_skipped - old.unnamed_skipped
    if skipped > 0:  # an edit can explain only those that ran before
        fewer_ran = old.passed + old.failed - new.passed - new.failed
        (into if skipped <= fewer_ran else found.broken)[f"{skipped} of the tests"] = "newly skipped"
    if (gone := old.passed + old.failed - new.passed - new.failed - max(new.skipped - old.skipped, 0)) > 0:
        into[f"{gone} of the earlier tests"] = "no longer run"


def now_passing(failed: Iterable[str], then: SuiteResults, now: SuiteResults) -> list[str]:
    """Those of these tests, which failed `then`, that pass `now`."""
    ran_as_many = now.passed + now.failed >= then.passed + then.failed and now.skipped <= then.skipped
    unnamed = Outcome.PASSED if now.unnamed_passed and ran_as_many else None
    return [name for name in failed if now.tests.get(name, unnamed) == Outcome.PASSED]


def in_files(names: Iterable[str], files: Mapping[str, str]) -> list[str]:
    return [name for name in names if _is_in(name, files)] if files else []


def union(suites: Sequence[SuiteResults]) -> SuiteResults:
    """A test that several checks run counts once, with its worst outcome."""
    tests: dict[str, Outcome] = {}
    for outcome in (Outcome.SKIPPED, Outcome.PASSED, *_FAILING):
        tests |= {name: outcome for suite in suites for name in suite.named(outcome)}
    passed, skipped = sum(one.unnamed_passed for one in suites), sum(one.unnamed_skipped for one in suites)
    return SuiteResults(tests, passed, skipped)


def _without_case(name: str) -> str:
    return name.partition("[")[0]


def _is_in(name: str, files: Mapping[str, str]) -> bool:
    """Whether one of these files holds the test. Not every runner gives the file, or its whole path."""
    name = _without_case(name)
    if file := _FILE.match(name):
        return any(f"/{path}".endswith(f"/{file[0].removeprefix('./')}") for path in files)
    words = re.findall(r"\w+", name)
    titles = [
        one for one in (_title(name), name.rpartition(" > ")[2], *_GO_TEST.findall(name)) if len(one) >= _SHORTEST_TITLE
    ]
    return any(
        basename(path).partition(".")[0] in words or any(title in text for title in titles)
        for path, text in files.items()
    )


def _title(name: str) -> str:
    """Without its file, its class or its groups."""
    return re.split(r" > |::|\.|/", _without_case(name).partition(" (")[0])[-1]

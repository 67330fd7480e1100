"""Reads what a check printed: which tests failed and why, and whether any test ran.

Only lines that are known to say nothing are dropped, so the output of a linter or an unknown tool keeps its cause.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

LIMIT = 6_000  # characters
_LONGEST_LINE = 1_000
_MOST_NAMED = 30
_SHORTEST_REPEAT = 60  # a note in the place of less text would save nothing


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.MULTILINE)


_ESCAPE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|\(B)")
# In the next two patterns, each alternative has one group, which is the test's name.
_NAMES_FAILURE = _any_of(
    r"(?:FAILED|ERROR) (\S+\.py(?:::[^\s\[]+(?:\[.*?\])?)?)(?: - .*)?$",  # pytest
    r"(?:FAIL|ERROR): (\w+ \([\w.]+\).*)",  # unittest
    r"\s*not ok \d+ (?:- )?(?!.*# TODO)(.+)",  # TAP
    r"\s*✖ (.+) \([\d.]+m?s\)$",  # node --test
    r"\(fail\) (.+?)(?: \[[\d.]+m?s\])?$",  # bun
    r"  ● (?!Console$)(.+)",  # jest
    r" FAIL  (\S+ [>\[] .+)",  # vitest
    r"---- (.+) stdout ----$",  # cargo
    r"\s*--- FAIL: (\S+)",  # go
)
_ALSO_NAMES_FAILURE = _any_of(r"([^\s:]+\.py::.+?) (?:FAILED|ERROR) +\[ *\d+%\]$", r"test (.+) \.\.\. FAILED$")
_MOCHA_FAILURE = re.compile(r"^  \d+\) ((?:.+\n {7,}){0,9}?.+):\n+ {5,}\S", re.MULTILINE)
_STARTS_FAILURE = re.compile(r"_+ (.*[^_ ].*) _+$|  \d+\) (.+)")  # pytest and mocha
_ENDS_FAILURE = re.compile(
    r"=+ .* =+$|Ran \d+ test|\s*(\u2139|▶|1\.\.\d|Test Files )|test at |✖ failing tests|Test Suites:|Summary of all|"
    r"FAIL\b|"
    r"failures:$|\d+ (failed|passed|error)|\$ |\[(exit status|timed out|As above)|make(\[\d+\])?: \*\*\*"
)
_TAP_PASS = re.compile(r"^( *)ok \d+.*\n(\1  ---\n(\1  .*\n)*?\1  \.\.\.$)?", re.MULTILINE)
_NOISE = _any_of(
    r"(\S+\.py )?[.sxXFE]+ *\[ *\d+%\]$|(\S+\.py )?[sxFE]*\.[.sxFE]*$",
    r"[^\s:]+::.* (PASSED|SKIPPED|XFAIL|XPASS)\b|(\[gw\d+\] \[ *\d+%\] )?PASSED \S+::",
    r"(platform \w+ -- Python|cachedir:|rootdir:|configfile:|plugins:|collecting \.\.\.|=+ test session starts)",
    r".* \.\.\. (ok|skipped .*|ignored.*|expected failure)$|\w+ \([\w.]+\) \.\.\. (FAIL|ERROR)$",
    r"\s*([✓✔√] |# Subtest: |duration_ms: |failureType: |TAP version )|\s*PASS( |$)|\(pass\) ",
    r"\s*(=== (RUN|PAUSE|CONT|NAME) |--- (PASS|SKIP): )|(ok  |\?   )\t",
    r" +(Compiling|Downloading|Downloaded|Checking) \S+ v\d|note: run with `RUST_BACKTRACE",
    r"\s*(?=\S)(at )?([\w.<> \[\]]+ \()?(node:[\w/]+|\S*node_modules/\S+):\d+:\d+\)?$",  # the runner's own stack frames
    r" +(at /rustc/|\d+: (__rustc|core|std|<fn\(\) -> core)::)",
    r"(-{70}|={70}|⎯+\[\d+/\d+\]⎯+)$",
)
_CAUSE = re.compile(r"^E  |error|fail|panic|assert|expected|exception|fatal|not ok", re.IGNORECASE)
_PYTEST_CAUSE = re.compile(r"E {3}")
_ERROR = re.compile(r"\b(FAIL(ED|URE)?|ERROR|FATAL|Traceback)\b|(?i:error|fatal|panic)(\[\w+\]| TS\d+)?:")
# What differs between two reports of one failure: times, addresses, TAP's numbers and the checkout's place.
_INCIDENTAL = re.compile(r"\([\d.]+ ?m?s\)|0x[0-9a-f]{6,}|not ok \d+|(?<![\w.])/(?:[\w.@+-]+/)+|\s+")

_SUMMARY = _any_of(
    r"^(=+ )?(no tests ran|\d+ (passed|failed|skipped|deselected|errors?|x\w+ed|warnings?)\b.*) in [\d.]+ ?s.*",
    r"^Ran \d+ tests? in .*\s+(OK|FAILED|NO TESTS RAN).*",
    r"^[#\u2139] pass \d+\n[#\u2139] fail \d+",
    r"^ *Tests:? +(\d+ (passed|failed|skipped|todo|total)|no tests).*|^No test(s| files) found.*",
    r"^ +\d+ passing \(.*(\n +\d+ (pending|failing))*",
    r"^ *\d+ pass\n(?: *\d+ (?:skip|todo)\n)* *\d+ fail$",
    r"^test result: .*",
    r"^(ok  |FAIL|\?   )\t\S+.*",
)
_SOME_RAN = re.compile(
    r"\b[1-9]\d* (passed|passing|xfailed|xpassed|pass\n)|pass [1-9]|^ok  \t(?!.*no tests to run)|"
    r"^Ran (?P<ran>[1-9]\d*) test(?!.*\s+OK \(skipped=(?P=ran)\))"
)
_SOME_FAILED = re.compile(r"\b[1-9]\d* (failed|failing|fail$|errors?\b)|fail [1-9]|FAIL")
_RUNS_TESTS = re.compile(
    r"(^|&&|;)\s*(\w+=\S* +)*((uv|poetry|pdm) run |npx |(\S*/)?python[\d.]* (-\w+ )*-m )*(\S*/)?"
    r"(pytest|unittest|jest|vitest|mocha|node --test|cargo test|go test)( |$)"
)
_HIDES_SUMMARY = re.compile(r"[|>]|-qq|-q -q|--(co\b|collect-only|version|help|no-run|list|(test-)?reporter)|-json")


@dataclass(frozen=True)
class _Block:
    """One failure's report, or else the text between two of them."""

    test: str | None
    lines: list[str]

    @property
    def key(self) -> str:
        return _INCIDENTAL.sub("", "\n".join(self.lines))

    @property
    def shared_error(self) -> str | None:
        """pytest reports a broken fixture or import once for each test or file, under a header of its own."""
        if not (self.test or "").startswith(("ERROR at ", "ERROR collecting ")):
            return None
        body = self.lines[1:]
        return "ERROR" + _INCIDENTAL.sub("", "".join([line for line in body if line.startswith("E ")] or body))


def failing_tests(output: str) -> list[str]:
    """Their names as the runner gives them, once each."""
    lines = plain_lines(output)
    found = (_NAMES_FAILURE.match(line) or _ALSO_NAMES_FAILURE.match(line) for line in lines)
    mocha = (" ".join(name.split()) for name in _MOCHA_FAILURE.findall("\n".join(lines)))
    return list(dict.fromkeys([*(_name(match) for match in found if match), *mocha]))


def condense(output: str, limit: int = LIMIT) -> str:
    """The output without colours, progress, passes and repeated failures, in about `limit` characters at most."""
    lines = _TAP_PASS.sub("", "\n".join(plain_lines(output)) + "\n").split("\n")
    causes = {line[1:].strip() for line in lines if line.startswith("E  ")}
    blocks = _blocks([_without_repeated_cause(line, causes) for line in lines if not _NOISE.match(line)])
    alike: dict[str, list[_Block]] = {}
    for number, block in enumerate(blocks):
        alike.setdefault(block.shared_error or (block.key if block.test else str(number)), []).append(block)
    kept = []
    for first, *others in alike.values():
        kept += first.lines
        if others and first.shared_error:
            kept.append(f"[The same error in {len(others):,} more.]")
    text = _join(kept)
    if len(text) <= limit:
        return text or _join(plain_lines(output)[-5:])[-limit:]
    names = failing_tests(output)
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    heading = f"Failing: {', '.join(names[:_MOST_NAMED])[: limit // 3]}{more}\n" if names else ""
    return heading + _around_causes(text.split("\n"), limit - len(heading))


def without_repeats(text: str, earlier: str) -> str:
    """`text`, with a short note in the place of each failure that `earlier` shows already."""
    shown = {block.key for block in _blocks(earlier.split("\n"))}
    lines = []
    for block in _blocks(text.split("\n")):
        if len(block.lines) > 1 and len(block.key) >= _SHORTEST_REPEAT and block.key in shown:
            lines.append(f"[As above: {block.test}]" if block.test else "[As above.]")
        else:
            lines += block.lines
    return "\n".join(lines)


def shows_a_pass(output: str) -> bool:
    """Whether some runner's totals say that a test passed."""
    return any(map(_SOME_RAN.search, summaries(output)))


def summaries(output: str) -> list[str]:
    """The totals that test runners printed."""
    return [match[0] for match in _SUMMARY.finditer("\n".join(plain_lines(output)))]


def doubt_about_pass(command: str, output: str, output_before: str) -> str | None:
    """Why this check, which exited with 0, may not have passed its tests. `output_before` is from before the job."""
    totals = summaries(output)
    if any(map(_SOME_FAILED.search, totals)):
        return f"`{command}` passed, although it reports failing tests"
    if totals:
        return None if any(map(_SOME_RAN.search, totals)) else f"`{command}` passed, but ran no tests"
    if summaries(output_before) or (_RUNS_TESTS.search(command) and not _HIDES_SUMMARY.search(command)):
        return f"`{command}` passed without its test runner's summary, so the run may have been ended early"
    return None


def failure_line(lines: Sequence[str]) -> int | None:
    """The index of the line that a person should read first, if any speaks of a failure."""
    for finds in (_PYTEST_CAUSE.match, _NAMES_FAILURE.match, _STARTS_FAILURE.match, _ERROR.search, _CAUSE.search):
        for number, line in enumerate(line[:_LONGEST_LINE] for line in lines):
            if finds(line) and not _NOISE.match(line):
                return number
    return None


def plain_lines(output: str, *, whole: bool = False) -> list[str]:
    """As a terminal would leave them. Unless `whole`, long ones lose their middle, which keeps the patterns fast."""
    half = _LONGEST_LINE // 2
    lines = (line.rstrip().rpartition("\r")[2] for line in _ESCAPE.sub("", output).split("\n"))
    return [line if whole or len(line) <= _LONGEST_LINE else f"{line[:half]} … {line[-half:]}" for line in lines]


def _without_repeated_cause(line: str, causes: set[str]) -> str:
    """pytest's closing list of failures repeats the causes that it has shown."""
    test, _, cause = line.partition(" - ")
    return test if line.startswith(("FAILED ", "ERROR ")) and cause in causes else line


def _name(match: re.Match[str]) -> str:
    return next(filter(None, match.groups()))


def _join(lines: Sequence[str]) -> str:
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n")


def _blocks(lines: Sequence[str]) -> Iterator[_Block]:
    block = _Block(None, [])
    for line in lines:
        if start := _NAMES_FAILURE.match(line) or _STARTS_FAILURE.match(line):
            yield block
            block = _Block(_name(start), [line])
        elif _ENDS_FAILURE.match(line):
            yield from (block, _Block(None, [line]))
            block = _Block(None, [])
        else:
            block.lines.append(line)
    yield block


def _around_causes(lines: Sequence[str], room: int) -> str:
    """Keeps the last lines, then those that name a cause, and then whatever is nearest to a cause or to an end."""
    last, seen = len(lines) - 1, set()
    distance = [min(number, last - number) + 1 for number in range(len(lines))]
    for number, line in enumerate(lines):
        # A cause that comes back with other numbers, or another test's header, must not crowd out a different one.
        if _CAUSE.search(line) and (shape := re.sub(r"\d+|^_+ .* _+$", "", line)) not in seen:
            seen.add(shape)
            for near in range(max(number - 10, 0), min(number + 10, last) + 1):
                distance[near] = min(distance[near], abs(near - number))
    kept: set[int] = set()
    for number in sorted(range(len(lines)), key=lambda one: -1 if one > last - 3 else distance[one]):
        cost = len(lines[number]) + (1 if kept & {number - 1, number + 1} else 25)  # a new gap needs its note
        if cost <= room:
            kept.add(number)
            room -= cost
    shown, expected = [], 0
    for number in sorted(kept):
        if number > expected:
            shown.append(f"[{number - expected:,} lines left out]")
        shown.append(lines[number])
        expected = number + 1
    return "\n".join(shown)

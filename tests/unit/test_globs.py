import itertools
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from tierwork.orchestrator.plans.for_each import expand
from tierwork.orchestrator.plans.schema import PlanSettings, SubtaskSpec
from tierwork.routing.project.paths import matches, overlap, pathspecs

FILES = ["a.ts", "app/[id]/p.tsx", "app/i/p.tsx", "src/a.test.ts", "src/ui/b.test.tsx", "x{1,2}.txt", "{{name}}/a b.py"]
GLOBS = {
    "**/*.test.{ts,tsx}": ["src/a.test.ts", "src/ui/b.test.tsx"],
    "**/*.test.{ts, tsx}": ["src/a.test.ts", "src/ui/b.test.tsx"],
    "**/*.test.ts{,x}": ["src/a.test.ts", "src/ui/b.test.tsx"],
    "{a.ts,src/{ui,lib}}": ["a.ts", "src/ui/b.test.tsx"],
    "*.ts": ["a.ts"],
    "src/*": ["src/a.test.ts", "src/ui/b.test.tsx"],
    "app/[id]": ["app/[id]/p.tsx"],
    "app/[id]/*.tsx": ["app/[id]/p.tsx"],
    "app/?/p.tsx": ["app/i/p.tsx"],
    "x{1,2}.txt": ["x{1,2}.txt"],
    "{{name}}/a *.{py,js}": ["{{name}}/a b.py"],
    "{src": [],
}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("globs")
    subprocess.run(["git", "init", "-q", folder], check=True)
    for name in FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


@pytest.mark.parametrize("glob", GLOBS)
def test_plans_and_tools_select_the_same_files(repository, glob):
    listed = subprocess.check_output(["git", "ls-files", "-o", "--", *pathspecs(glob)], cwd=repository, text=True)

    assert [file for file in FILES if matches(file, [glob])] == listed.splitlines() == GLOBS[glob]


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("src/*.{ts,tsx}", "src/a.tsx", True),
        ("src/*.{ts,tsx}", "**/*.ts", True),
        ("src/*.{ts,tsx}", "src/*.{css,html}", False),
        ("{src,lib}/a.py", "lib", True),
        ("{src,lib}/**", "docs/**", False),
        ("packages/*/src", "**/*.ts", True),
    ],
)
def test_overlap(one, other, expected):
    assert overlap([one], [other]) == overlap([other], [one]) == expected


def test_for_each_takes_braces():
    parts = expand([SubtaskSpec(id="A", brief="{item}", for_each="src/**/*.{ts,tsx}")], FILES)

    assert [part.brief for part in parts] == ["src/a.test.ts", "src/ui/b.test.tsx"]


def test_braces_that_multiply_without_bound_are_refused():
    with pytest.raises(ValidationError, match="use a wildcard"):
        PlanSettings(protected=["{a,b}" * 40])


FOLDERS = st.lists(st.sampled_from(["src", "lib", ".github", "v1.2", "*", "s*", "**"]), max_size=3)
PATTERNS = st.builds(
    lambda folders, last: "/".join([*folders, last]), FOLDERS, st.sampled_from(["src", "**", "*", "*.py", "a.py"])
)
PATHS = [
    "/".join([*folders, name])
    for depth in range(4)
    for folders in itertools.product(["src", "lib", ".github", "v1.2"], repeat=depth)
    for name in ("a.py", "b.md")
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(PATTERNS, PATTERNS)
def test_two_patterns_that_match_one_path_overlap(one, other):
    if any(matches(path, [one]) and matches(path, [other]) for path in PATHS):
        assert overlap([one], [other])


@pytest.mark.parametrize(
    ("one", "other", "meet"),
    [
        ("src", "**/*.py", True),
        ("src", "*/tests/*.py", True),
        ("src", "lib/**", False),
        ("README.md", "**/*.py", False),
    ],
)
def test_a_folder_meets_a_glob_that_could_match_inside_it(one, other, meet):
    assert overlap([one], [other]) == overlap([other], [one]) == meet

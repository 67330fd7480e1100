"""Which of a project's instructions reach which brief."""

import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from tierwork.orchestrator.briefs import instructions
from tierwork.orchestrator.git import snapshot
from tierwork.orchestrator.store.queries import BriefInputs


@pytest.fixture
def project(tmp_path):
    """Makes the files, where a `Path` is a link's target, and gives the inputs of a job's briefs."""

    def make(files, workspace=".", git=True):
        top = tmp_path / "project"
        for name, content in files.items():
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                (top / name).symlink_to(content)
            else:
                (top / name).write_text(content)
        if git:
            subprocess.run(["git", "init", "-q", top], check=True)
        taken = snapshot.take(top / workspace)
        documents = instructions.collect(top / workspace, taken.files)
        return BriefInputs(SimpleNamespace(source=taken.source), [], [], documents)

    return make


def rules(texts):
    return re.findall(r"RULE-(\w+)", "\n".join(texts))


@pytest.mark.parametrize("git", [True, False])
@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"AGENTS.md": "RULE-a", "CLAUDE.md": "RULE-b"}, "a b"),
        ({"AGENTS.md": "RULE-a", "CLAUDE.md": "RULE-a"}, "a"),
        ({"AGENTS.md": "RULE-a", "CLAUDE.md": Path("AGENTS.md")}, "a"),
        ({"AGENTS.md": "RULE-a", "CLAUDE.md": "@AGENTS.md\nRULE-b"}, "a b"),
        ({"AGENTS.md": Path("docs/a.md"), "docs/a.md": "RULE-a @b.md", "docs/b.md": "RULE-b"}, "a b"),
        ({".claude/CLAUDE.md": "RULE-a", ".claude/rules/deep/b.md": "RULE-b", ".claude/agents/c.md": "RULE-c"}, "a b"),
        ({".claude": Path("ai"), "ai/CLAUDE.md": "RULE-a", "ai/rules/all": Path("../../b"), "b/b.md": "RULE-b"}, "a b"),
        ({"CLAUDE.md": "RULE-a (see @d/b.md).", "d/b.md": "RULE-b @../CLAUDE.md @c", "d/c": "RULE-c"}, "a b c"),
        ({"CLAUDE.md": "`see @a` me@a\n```\n@a\n```\n~~~\n@a\n~~~\n@b", "a": "RULE-a", "b": "RULE-b"}, "b"),
        ({"CLAUDE.md": "@1", **{str(n): f"RULE-{n} @{n + 1}" for n in range(1, 9)}}, "1 2 3 4 5"),
        ({"AGENTS.md": Path("AGENTS.md"), "CLAUDE.md": Path("gone")}, ""),
        ({"../out.md": "RULE-a", "AGENTS.md": Path("../out.md"), "CLAUDE.md": "@../out.md @AGENTS.md"}, ""),
        ({".gitignore": "own.md", "own.md": "RULE-a", ".env": "RULE-b", "CLAUDE.md": "@own.md @.env"}, ""),
        ({".claude/rules/a.md": "---\npaths: **/*.ts\n---\nRULE-a"}, "a"),
    ],
)
def test_what_every_agent_is_told(project, files, expected, git):
    assert rules(instructions.for_agent(project(files, git=git), [])) == expected.split()


def test_a_file_that_cannot_be_shown_is_named(project):
    general = instructions.for_agent(project({"CLAUDE.md": "R\0U\0L\0E\0"}), [])[0]

    assert general == "From CLAUDE.md:\n[This file is binary or UTF-16, so it is left out.]"


def test_a_file_under_a_filter_is_not_read_in_plain_text(project, tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path / "project"], check=True)
    subprocess.run(["git", "config", "filter.crypt.clean", "tr a-z n-za-m"], cwd=tmp_path / "project", check=True)
    inputs = project({".gitattributes": "vault.md filter=crypt", "vault.md": "RULE-b", "CLAUDE.md": "RULE-a @vault.md"})

    assert rules(instructions.for_agent(inputs, [])) == ["a"]


def test_a_folders_instructions_go_to_those_who_touch_it_and_are_named_to_the_rest(project):
    rule = '---\npaths:\n  - "**/*.{ts,tsx}"\n---\nRULE-ts'
    inputs = project(
        {"AGENTS.md": "RULE-top", "a/AGENTS.md": "RULE-a", "b/.claude/CLAUDE.md": "RULE-b", ".claude/rules/ts.md": rule}
    )

    assert rules(instructions.for_agent(inputs, ["a/deep/x.py"])) == ["top", "a"]
    assert rules(instructions.for_agent(inputs, ["{a,b}/*.py"])) == ["top", "a", "b"]
    assert rules(instructions.for_reviewer(inputs, ["b/x.tsx"])) == ["top", "ts", "b"]
    assert rules(instructions.for_agent(inputs, [])) == ["top"]
    assert "a/AGENTS.md" in instructions.for_agent(inputs, [])[-1]


def test_a_subfolder_gets_what_is_above_it_but_not_what_is_beside_it(project):
    files = {
        "AGENTS.md": "RULE-top @docs/a.md @.env @own.md",
        ".gitignore": "own.md",
        "own.md": "RULE-own",
        ".env": "RULE-secret",
        "docs/a.md": "RULE-docs",
        ".claude/rules/till.md": "---\npaths: apps/till/**, lib/**\n---\nRULE-rule",
        "apps/till/CLAUDE.md": "RULE-till",
        "apps/till/src/AGENTS.md": "RULE-src",
        "apps/shop/AGENTS.md": "RULE-shop",
    }

    told = instructions.for_agent(project(files, "apps/till"), ["src/a.py"])

    assert rules(told) == ["top", "docs", "till", "rule", "src"]


def test_a_job_with_only_the_general_document_goes_on():
    inputs = BriefInputs(SimpleNamespace(source=SimpleNamespace(prefix="")), [], [], {"instructions": "RULE-a"})

    assert rules(instructions.for_agent(inputs, ["a"])) == rules(instructions.for_reviewer(inputs, ["a"])) == ["a"]

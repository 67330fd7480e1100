"""The manual's links, paths and example stay true as the code changes."""

import re
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml
from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = ("cli", "config", "orchestrator", "routing", "server", "workers")
FOLDERS = (*PACKAGES, "benchmarks", "deploy", "docs", "examples", "tests")
PAGES = sorted([*ROOT.glob("*.md"), *(page for folder in FOLDERS for page in (ROOT / folder).rglob("*.md"))])
MANUAL = [page for page in PAGES if not page.is_relative_to(ROOT / "config")]  # prompts describe other projects
MARKDOWN = MarkdownIt().enable("table")


def name(page):
    return str(page.relative_to(ROOT))


def parse(page):
    return MARKDOWN.parse(page.read_text(encoding="utf-8"))


def inline_tokens(page):
    return [token for block in parse(page) for token in block.children or []]


def links(page):
    """Its relative links and images, each as a file and an anchor."""
    targets = [token.attrGet("href") or token.attrGet("src") for token in inline_tokens(page)]
    urls = [urlsplit(target) for target in targets if target]
    return [((page.parent / url.path).resolve() if url.path else page, url.fragment) for url in urls if not url.scheme]


def anchors(page):
    """The ids that GitHub gives its headings."""
    blocks = parse(page)
    headings = [blocks[index + 1].content for index, block in enumerate(blocks) if block.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_to_files_and_headings_that_exist():
    broken = [
        f"{name(page)}: {file}#{anchor}"
        for page in PAGES
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]

    assert not broken


def test_the_readme_links_to_every_page():
    linked = {file for file, _ in links(ROOT / "README.md")}

    assert set((ROOT / "docs").rglob("*.md")) <= linked


@pytest.mark.parametrize("page", MANUAL, ids=name)
def test_source_paths_in_backticks_exist(page):
    words = [word for token in inline_tokens(page) if token.type == "code_inline" for word in token.content.split()]
    paths = [word for word in words if "/" in word and word.split("/")[0] in FOLDERS]

    assert [path for path in paths if not any(ROOT.glob(path.replace("NAME", "*")))] == []


def test_pages_that_comments_point_to_exist():
    sources = [file for folder in FOLDERS if folder != "tests" for file in (ROOT / folder).rglob("*") if file.is_file()]
    pointer = re.compile(rb"docs/(?:how-to/|reference/|concepts/)?[\w-]+\.md")
    named = {path.decode() for file in sources if file.suffix != ".pyc" for path in pointer.findall(file.read_bytes())}

    assert named
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_the_example_plan_is_valid_for_the_project_of_the_demo(user):
    user.commit(yaml.safe_load((ROOT / "config/demo.yaml").read_text(encoding="utf-8"))["files"])

    plan = user("plan", "check", ROOT / "examples/plan.yaml")

    assert plan.code == 0, plan
    assert plan["layers"] == [["export"], ["docstrings.1", "docstrings.2", "readme"]]


def test_the_changelog_has_the_current_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]

    assert f"## {version}" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8").splitlines()

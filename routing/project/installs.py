"""Recognises a `setup` that only has a package manager install dependencies, and so does not build the source."""

import re
from itertools import pairwise

_WORD = r"""(?:[\w./:@=,+\[\]-]+|'[^'&\n]*'|"[^"$`\\&\n]*")"""
_VARIABLE = rf"(?:(?:POETRY|PIPENV|PIP|UV|YARN|NPM_CONFIG|npm_config)_\w+|CI|NODE_ENV)={_WORD}"
_VENV = r"(?:\./)?\.?v?env/bin/"
_PYTHON = rf"(?:{_VENV})?python[\d.]*"
_INSTALLS = (
    *("npm (?:ci|install|i)", "pnpm (?:install|i)", "yarn install", "yarn(?= --(?:frozen-lockfile|immutable)$|$)"),
    *("bun install", "bundle install", "composer install", "cargo fetch", "go mod download", r"mix deps\.get"),
    *("uv sync", "uv pip (?:install|sync)", "(?:poetry|pdm) (?:install|sync)", "pipenv (?:install|sync)"),
    rf"(?:(?:{_VENV})?pip[\d.]*|{_PYTHON} -m pip) install",
)
_PREPARATIONS = (
    *(f"{_PYTHON} -m venv", "uv venv", rf"(?:\.|source) {_VENV}activate", "cd"),
    *("bundle config set", r"cp [\w./-]+ \.env[\w.]*$"),
)
_STEP = re.compile(
    rf"(?:{_VARIABLE} )*(?:(?P<install>{'|'.join(_INSTALLS)})|{'|'.join(_PREPARATIONS)})(?P<arguments>(?: {_WORD})*)"
)
_LOCAL_PATH = re.compile(r"\.|.*file:|(?!-|.*://|@).*/")
# After these, a path is a list of packages, a folder to work in, or source that is linked and not copied.
_TAKE_A_PATH = frozenset(
    ("-r", "--requirement", "-c", "--constraint", "-e", "--editable", "--python", "--manifest-path")
) | {"--prefix", "--project", "--directory", "--dir", "--cwd"}


def is_install(setup: str) -> bool:
    """Whether every step is one. When in doubt it is not, which costs only another run."""
    return all(_is_install_step(re.sub(r"[ \t]+", " ", step.strip("() \t\n"))) for step in setup.split("&&"))


def _is_install_step(step: str) -> bool:
    if not (found := _STEP.fullmatch(step)):
        return False
    words = [word.strip("'\"") for word in re.findall(_WORD, found["arguments"])] if found["install"] else []
    # As `pip install .` does, these copy the project's own source.
    paths = [word for before, word in pairwise(["", *words]) if before not in _TAKE_A_PATH and _LOCAL_PATH.match(word)]
    return not paths and "--no-editable" not in words

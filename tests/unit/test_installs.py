"""Which setups only install dependencies."""

import pytest

from tierwork.routing.project.installs import is_install


@pytest.mark.parametrize(
    "setup",
    [
        "npm ci",
        "yarn",
        "uv sync --frozen --group test && cd web && pnpm install --frozen-lockfile",
        "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --with test",
        "python3 -m venv .venv && .venv/bin/pip install -r requirements/dev.txt -e '.[test]' 'pytest>=8'",
        "cargo fetch && go mod download\n",
    ],
)
def test_an_install_is_recognised(setup):
    assert is_install(setup)


@pytest.mark.parametrize(
    "setup",
    [
        *("", "make deps", "cargo build", "yarn build", "npm install-test", "./npm ci", "PATH=bin npm ci"),
        *("npm ci && npm run build", "npm ci; make", "npm ci\nmake", "npm ci || make", "npm ci & make"),
        *("npm ci > log", 'npm install "$(make)"', "npm install `make`", ". ./build.sh && npm ci"),
        *("pip install .", "uv pip install '.[test]'", "pip install libs/core", "uv sync --no-editable"),
    ],
)
def test_anything_more_is_not(setup):
    assert not is_install(setup)

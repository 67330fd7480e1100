"""Which forge a remote is on, and which token goes there."""

import pytest
from pydantic import ValidationError

from tierwork.config.errors import TierworkError
from tierwork.config.files import data
from tierwork.config.settings import RepositorySettings, Settings
from tierwork.orchestrator.forges.hosts import Address, host_of


@pytest.fixture(autouse=True)
def _outside_a_workflow(monkeypatch):
    monkeypatch.delenv("GITHUB_API_URL", raising=False)


def host(remote, **named):
    given = {"database_url": "sqlite://", "repositories": {"shop": named} if named else {}}
    return host_of(Settings.model_validate(data("defaults.toml") | given), Address.of(remote))


@pytest.mark.parametrize(
    ("remote", "named", "api", "repository"),
    [
        ("git@github.com:acme/shop.git", {}, "https://api.github.com", "acme/shop"),
        ("work:acme/shop", {}, "https://api.github.com", "acme/shop"),
        ("https://me:pw@gitlab.com/acme/web/shop.git/", {}, "https://gitlab.com/api/v4", "acme/web/shop"),
        ("ssh://gitlab.test:22/a/b/c", {"url": "https://gitlab.test/a/b/c"}, "https://gitlab.test/api/v4", "a/b/c"),
        ("git@github.test:A/B.git", {"url": "https://github.test/a/b.git"}, "https://github.test/api/v3", "A/B"),
        ("git@codeberg.org:a/b.git", {"url": "https://codeberg.org/a/b"}, "https://codeberg.org/api/v1", "a/b"),
        ("https://gitea.test/git/a/b", {"url": "https://gitea.test/git/a/b"}, "https://gitea.test/git/api/v1", "a/b"),
        ("git@x.test:a/b.git", {"url": "https://x.test/git/a/b", "forge": "gitea"}, "https://x.test/git/api/v1", "a/b"),
    ],
)
def test_a_remote_leads_to_its_api_and_repository(remote, named, api, repository):
    found = host(remote, **named)

    assert (found.api, found.repository_at(Address.of(remote).path)) == (api, repository)


@pytest.mark.parametrize("remote", ["https://gitlab.test/acme/other.git", "https://github.com.test/acme/shop.git"])
def test_a_repository_that_nobody_named_gets_no_token(remote):
    with pytest.raises(TierworkError, match=r"Name it under \[repositories\]"):
        host(remote, url="https://gitlab.test/acme/shop.git", token="${SHOP_TOKEN}")


@pytest.mark.parametrize(("token", "advice"), [("${SHOP_TOKEN}", "Set .*SHOP_TOKEN"), (None, "Give it as `token`")])
def test_a_missing_token_is_named_and_no_other_is_used(monkeypatch, token, advice):
    monkeypatch.delenv("SHOP_TOKEN", raising=False)
    monkeypatch.setenv("GITLAB_TOKEN", "for-gitlab-com-only")
    url = "https://gitlab.test/acme/shop.git"

    with pytest.raises(TierworkError, match=advice):
        host(url, url=url, token=token).token(None)


@pytest.mark.parametrize(
    ("url", "cause"), [("https://x.test/a/b", "does not tell its forge"), ("https://me:pw@gitlab.test/a/b", "no user")]
)
def test_a_url_in_the_settings_must_tell_its_forge_and_hold_no_token(url, cause):
    with pytest.raises(ValidationError, match=cause):
        RepositorySettings(url=url)

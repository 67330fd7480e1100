"""Checks the URLs among the settings. They carry passwords, so no message repeats one."""

import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

from tierwork.config.errors import TierworkError
from tierwork.config.schema import dotted
from tierwork.config.sources import Entry

_SQLITE = "sqlite:///"
_SCHEMES = {
    "database_url": ("postgresql", "postgres", "postgresql+psycopg"),
    "broker_url": ("redis", "rediss"),
    "notify.webhook_url": ("https", "http"),
    "notify.smtp_url": ("smtp", "smtps"),
    "sandbox.tools_mirror": ("https", "http"),
}
_FORMS = {
    "database_url": "sqlite:///path/to/file.db or postgresql://user:password@host/name",
    "broker_url": "redis://host:6379/0, or rediss:// for TLS",
    "notify.webhook_url": "https://host/path",
    "notify.smtp_url": "smtp://user:password@host:587, or smtps:// for TLS",
    "sandbox.tools_mirror": "https://host/conda-forge",
}


def sqlite_url(path: Path) -> str:
    return _SQLITE + str(path).replace("%", "%25").replace("?", "%3F")


def checked_url(entry: Entry) -> Entry:
    """The entry with its URL in one spelling and a SQLite path made absolute. Other entries pass as they are."""
    key = dotted(entry.place)
    if key not in _SCHEMES:
        return entry
    scheme, separator, rest = str(entry.value or "").strip().partition("://")
    url = scheme.lower() + separator + rest
    if not url and key != "database_url":
        return entry._replace(value=None)
    path, mark, query = url.removeprefix(_SQLITE).partition("?")
    if key == "database_url" and url.startswith(_SQLITE) and path not in ("", ":memory:"):
        absolute = (entry.folder / os.path.expanduser(unquote(path))).absolute()
        return entry._replace(value=sqlite_url(absolute) + mark + query)
    if not separator or scheme.lower() not in _SCHEMES[key] or not _parses(url):
        message = f"{entry.source}: {key} should look like {_FORMS[key]}. In a password, percent-encode / ? # and @."
        raise TierworkError("invalid-settings", message)
    return entry._replace(value=f"postgresql://{rest}" if scheme.lower() == "postgres" else url)


def _parses(url: str) -> bool:
    try:
        return urlsplit(url).port != 0
    except ValueError:
        return False

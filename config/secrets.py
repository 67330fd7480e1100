"""Keeps secrets out of text that is stored, logged or shown to a model."""

import os
import re
from collections.abc import Iterable
from functools import cache
from urllib.parse import unquote

MASK = "[redacted]"
MIN_SECRET_LENGTH = 10  # below this, a value such as "postgres" or "true" would be struck out of ordinary text
GITHUB_TOKEN_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN")

_withheld: set[str] = set()
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/:\s]*:([^/\s]+)@")
# Google's access tokens and AWS's session tokens need not be in any variable, and an error may quote them.
_KEY_OR_TOKEN = re.compile(r"sk-ant-[A-Za-z0-9_-]{16,}|ya29\.[\w.-]{16,}|(?<=x-amz-security-token:)[\w+/=-]{16,}")


def redact(text: str) -> str:
    """The text without the secrets in this process's environment, or anything shaped like a provider's key or token."""
    for secret, mask in _masks():
        text = text.replace(secret, mask)
    return _KEY_OR_TOKEN.sub(MASK, text)


def redact_values(text: str, values: Iterable[str]) -> str:
    """The text without these values, the token in one such as `Bearer TOKEN`, or the password in one that is a URL."""
    secrets = {part for value in values for part in (value, *value.split(), *_URL_PASSWORD.findall(value))}
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= MIN_SECRET_LENGTH:
            text = text.replace(secret, MASK)
    return text


def withhold(secret: str) -> None:
    """Redacts a secret wherever it came from, and keeps it from sandboxes even if `pass_env` names its variable."""
    _withheld.add(secret)
    _masks.cache_clear()


def is_withheld(value: str) -> bool:
    return value.strip() in _withheld


@cache
def _masks() -> list[tuple[str, str]]:
    """Each secret and what takes its place, longest first because one may hold another."""
    variables = os.environ.items()
    passwords = {password for _, value in variables for password in _URL_PASSWORD.findall(value)}
    secrets = {value.strip() for name, value in variables if _SECRET_NAME.search(name)}
    secrets |= _withheld | passwords | set(map(unquote, passwords))
    masks = {secret: MASK for secret in secrets if len(secret) >= MIN_SECRET_LENGTH}
    masks |= {f":{password}@": f":{MASK}@" for password in passwords}
    return sorted(masks.items(), key=lambda pair: -len(pair[0]))

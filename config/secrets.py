"""Keeps secrets out of text that is stored, logged or shown to a model, and finds them in a change."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from urllib.parse import unquote

MASK = "[redacted]"
MIN_SECRET_LENGTH = 10  # a shorter secret may be a part of other words, so it is struck out only where it stands alone
GITHUB_TOKEN_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN")
GITLAB_TOKEN_VARIABLE = "GITLAB_TOKEN"
FORGE_TOKEN_VARIABLES = (*GITHUB_TOKEN_VARIABLES, GITLAB_TOKEN_VARIABLE)

_withheld: set[str] = set()
_KEY_NAME = r"(?:api|access|account|private|secret)[_-]?key"
_SECRET_NAME = re.compile(
    rf"{_KEY_NAME}|token(?!izer)|secret|pass(w|phrase|$)|[_-]pwd$|authorization|cookie", re.IGNORECASE
)
_ANY_KEY = re.compile(r"KEYS?(?![a-z])", re.IGNORECASE)
# Such as COOKIE_DOMAIN, whose value is ordinary text unless a part of it looks random.
_PLACE = re.compile(r"_(?:UR[LI]|ENDPOINT|DOMAIN|HOST|PORT|PATH|FILE|DIR|NAME)$", re.IGNORECASE)
_RANDOM = re.compile(r"[A-Za-z0-9]{16,}")
# The second form is the address of a MySQL database, as Go writes it.
_URL_PASSWORD = re.compile(r"(?:://|^(?=\S+@(?:tcp\(|unix\(|/)))[^/:\s]*:([^/\s]+)@")
_URL_TOKEN = re.compile(r"https?://([^/:\s@]+)(?::|:x-oauth-basic)?@")
# As in a connection string, a query or JSON.
_NAMED_PART = re.compile(
    rf"""(?:{_KEY_NAME}|[?&](?:key|sig)|token|secret|passw(?:or)?d|\bpwd|\bpass|signature)\s*(?:=|["']\s*:)\s*"""
    r"""(?:"([^"]+)"|'([^']+)'|\{([^}]+)\}|([^\s;&]+))""",
    re.IGNORECASE,
)
# Such as "postgres", "true" and "3600", which would be struck out of ordinary text.
_ORDINARY = re.compile(r"[A-Z]?[a-z]{,9}|[A-Z]{,9}|[\d.]{,9}|.{,5}")
# These need not be in any variable, and a file or an error may hold them.
_KEY_SHAPES = (
    r"sk-ant-[\w-]{16,}|sk-(?:proj|svcacct)-[\w-]{60,}",  # Anthropic and OpenAI
    r"ya29\.[\w.-]{16,}|AIza[\w-]{35}",  # Google
    r"AKIA(?!\w*EXAMPLE)[A-Z2-7]{16}\b|(?<=x-amz-security-token:)[\w+/=-]{16,}",  # AWS
    r"gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{50,}|glpat-[\w-]{20,}",  # GitHub and GitLab
    r"xox[abpr]-\d[\w-]{20,}|[sr]k_live_[A-Za-z0-9]{24,}",  # Slack and Stripe
    r"npm_[A-Za-z0-9]{36}\b|pypi-AgE[\w-]{50,}|hf_[A-Za-z]{34}\b",  # package registries
)
_KEY = re.compile("|".join(_KEY_SHAPES), re.ASCII)
# Headers may come between the first line and the key, and so may the quotes of a program's strings.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:(?!-----).){1,200}?[A-Za-z0-9+/]{60,}", re.DOTALL
)


def redact(text: str) -> str:
    """The text without the secrets in this process's environment, or anything shaped like a key or a token."""
    for secret, mask in _masks():
        text = _replace(text, secret, mask)
    return _KEY.sub(MASK, text)


def redact_values(text: str, values: Iterable[tuple[str, str]]) -> str:
    """The text without what a server was given, as names and values. Here a password goes even if it is a word."""
    secrets: set[str] = set()
    for name, value in values:
        value = re.sub(r"(?i)^(bearer|basic|token) +", "", value.strip())
        secrets.update(word for word in (value, *value.split()) if len(word) >= MIN_SECRET_LENGTH)
        secrets.update(_secrets_inside(value), [value] if _SECRET_NAME.search(name) else ())
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = _replace(text, secret, MASK)
    return text


def find_secrets(text: str) -> Iterator[re.Match[str]]:
    """Each private key, each key or token of a known shape, and each of this process's own secrets."""
    yield from _PRIVATE_KEY.finditer(text)
    yield from _KEY.finditer(text)
    for secret, mask in _masks():
        if mask == MASK and secret in text:
            yield from re.finditer(rf"(?<!\w){re.escape(secret)}(?!\w)", text)


def withhold(secret: str) -> None:
    """Redacts a secret wherever it came from, and keeps it from sandboxes even if `pass_env` names its variable."""
    _withheld.add(secret)
    _masks.cache_clear()


def is_withheld(value: str) -> bool:
    return value.strip() in _withheld


def _replace(text: str, secret: str, mask: str) -> str:
    return _pattern(secret).sub(mask, text) if secret in text else text


def _pattern(secret: str) -> re.Pattern[str]:
    if len(secret) >= MIN_SECRET_LENGTH or secret.endswith("@"):
        return re.compile(re.escape(secret))
    return re.compile(rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])")


def _secrets_inside(value: str) -> set[str]:
    parts = {*_URL_PASSWORD.findall(value), *_URL_TOKEN.findall(value), *map("".join, _NAMED_PART.findall(value))}
    return {*parts, *map(unquote, parts)} - {"x-oauth-basic"}


@cache
def _masks() -> list[tuple[str, str]]:
    """Each secret and what takes its place, longest first because one may hold another."""
    secrets, masks = set(_withheld), dict[str, str]()
    for name, value in os.environ.items():
        secrets |= _secrets_inside(value)
        is_key = _ANY_KEY.search(name) and len(value) >= MIN_SECRET_LENGTH
        if (_SECRET_NAME.search(name) or is_key) and not (_PLACE.search(name) and not _RANDOM.search(value)):
            secrets.add(value.strip())
        parts = ((found[0], "".join(found.groups(""))) for found in _NAMED_PART.finditer(value))
        masks |= {whole: MASK.join(whole.rsplit(secret, 1)) for whole, secret in parts}
        masks |= {f":{password}@": f":{MASK}@" for password in _URL_PASSWORD.findall(value)}
        masks |= {f"//{token}@": f"//{MASK}@" for token in _URL_TOKEN.findall(value)}
    masks |= {secret: MASK for secret in secrets if not _ORDINARY.fullmatch(secret)}
    return sorted(masks.items(), key=lambda pair: -len(pair[0]))

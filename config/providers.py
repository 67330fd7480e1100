"""The services that can run the models, and what the settings, plans and sandbox must know of each."""

import os
import re
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple, Self, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, SecretStr, model_validator

from tierwork.config.errors import TierworkError
from tierwork.config.schema import AnyCase, StrictModel, plain_key

Kind = Literal["anthropic", "bedrock", "vertex", "foundry"]
KINDS: dict[str, Kind] = {kind: kind for kind in get_args(Kind)}  # each is also a provider that needs no table

REGIONAL_PRICE_FACTOR = 1.1
NO_WEB_SEARCH = "Bedrock has no web search, so `web: true` cannot be used while a tier is on it. Turn `web` off."

_CREDENTIAL_FOLDERS = {"bedrock": "~/.aws", "vertex": "~/.config/gcloud"}
_CREDENTIAL_PATH_VARIABLES = {
    "bedrock": (
        *("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE"),
        *("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
    ),
    "vertex": ("GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG"),
}


class _Variables(NamedTuple):
    """What an error tells the operator to check."""

    key: str
    address: str


VARIABLES: dict[Kind, _Variables] = {
    "anthropic": _Variables("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    "bedrock": _Variables(
        "AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE", "AWS_REGION"
    ),
    "vertex": _Variables(
        "GOOGLE_APPLICATION_CREDENTIALS, or the login of `gcloud auth application-default login`", "CLOUD_ML_REGION"
    ),
    "foundry": _Variables("ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_RESOURCE"),
}
_VARIABLE = re.compile(r"\$\{(\w+)\}")


def _name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9_]+", name := plain_key(text)):
        raise ValueError(f"name a provider with letters, digits, - and _, not {text!r:.80}")
    return name


def _address(url: str) -> str:
    url = url.strip().rstrip("/")
    if not re.fullmatch(r"(?i)https?://[^/@\s?#$]+(/[^\s?#]*)?", url) or urlsplit(url).port == 0:
        raise ValueError("it should look like http://host:8080, with no key or password in it")
    return url


ProviderName = Annotated[str, AfterValidator(_name)]


class ProviderSettings(StrictModel):
    kind: Annotated[Kind, AnyCase] = "anthropic"
    base_url: Annotated[str, AfterValidator(_address)] | None = None
    api_key: SecretStr | None = None

    @model_validator(mode="after")
    def _can_be_called(self) -> Self:
        if self.kind == "anthropic" and not (self.base_url or self.api_key):
            raise ValueError("give base_url, or an api_key for Anthropic's own API")
        return self

    @property
    def key_variables(self) -> list[str]:
        return _VARIABLE.findall(self.api_key.get_secret_value()) if self.api_key else []

    @property
    def key(self) -> str:
        """With this process's variable in place of each `${NAME}`."""
        written = self.api_key.get_secret_value() if self.api_key else ""
        return _VARIABLE.sub(lambda found: os.environ.get(found[1], "").strip(), written).strip()


@dataclass(frozen=True)
class Endpoint:
    """Where a provider is, and with what credentials it is called."""

    name: str
    settings: ProviderSettings | None = None  # a built-in provider has none, and reads the environment
    gets_custom_headers: bool = False  # those of ANTHROPIC_CUSTOM_HEADERS

    @property
    def kind(self) -> Kind:
        return self.settings.kind if self.settings else KINDS[self.name]

    @property
    def base_url(self) -> str | None:
        return self.settings.base_url if self.settings else None

    def api_key(self) -> str | None:
        """The one in its settings. Raises `TierworkError` if this process cannot fill it in."""
        if not self.settings:
            return None
        if unset := [name for name in self.settings.key_variables if not os.environ.get(name, "").strip()]:
            raise TierworkError("no-key", f"{self.key_source} names {unset[0]}. Set that where the workers run.")
        if not re.fullmatch(r"[ -~]*", key := self.settings.key):
            raise TierworkError("no-key", f"{self.key_source} has a line break or a character that no key has.")
        return key or None

    @property
    def key_source(self) -> str:
        own = self.settings and (self.settings.api_key or self.kind == "anthropic")
        return f"`api_key` under [providers.{self.name}]" if own else VARIABLES[self.kind].key

    @property
    def address_source(self) -> str:
        return f"`base_url` under [providers.{self.name}]" if self.settings else VARIABLES[self.kind].address


@dataclass(frozen=True)
class Model:
    provider: str
    name: str  # as its provider knows it
    id: str  # the key of its price, its rate limits and its history: `provider/name`, or the name alone


def price_factor(provider: Kind) -> float:
    """How far the provider's prices lie above the built-in ones.

    A client cannot tell whether Bedrock bills a call as regional. It is assumed, so that the budget stays a ceiling.
    """
    regional = provider == "bedrock" or (provider == "vertex" and os.environ.get("CLOUD_ML_REGION") != "global")
    return REGIONAL_PRICE_FACTOR if regional else 1


def credential_paths(provider: Kind) -> list[str]:
    """The files and folders from which the provider's client may read credentials."""
    named = map(os.environ.get, _CREDENTIAL_PATH_VARIABLES.get(provider, ()))
    return [path for path in (_CREDENTIAL_FOLDERS.get(provider), *named) if path]

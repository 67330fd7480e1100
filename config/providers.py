"""The services that can run the models, and what the settings, plans and sandbox must know of each."""

import os
from typing import Literal

Provider = Literal["anthropic", "bedrock", "vertex", "foundry"]

REGIONAL_PRICE_FACTOR = 1.1
NO_WEB_SEARCH = 'Bedrock has no web search, so `web: true` cannot be used with provider = "bedrock". Turn `web` off.'

_CREDENTIAL_FOLDERS = {"bedrock": "~/.aws", "vertex": "~/.config/gcloud"}
_CREDENTIAL_PATH_VARIABLES = {
    "bedrock": (
        *("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE"),
        *("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
    ),
    "vertex": ("GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG"),
}


def has_web_search(provider: Provider) -> bool:
    return provider != "bedrock"


def price_factor(provider: Provider) -> float:
    """How far the provider's prices lie above the built-in ones.

    A client cannot tell whether Bedrock bills a call as regional. It is assumed, so that the budget stays a ceiling.
    """
    regional = provider == "bedrock" or (provider == "vertex" and os.environ.get("CLOUD_ML_REGION") != "global")
    return REGIONAL_PRICE_FACTOR if regional else 1


def credential_paths(provider: Provider) -> list[str]:
    """The files and folders from which the provider's client may read credentials."""
    named = map(os.environ.get, _CREDENTIAL_PATH_VARIABLES.get(provider, ()))
    return [path for path in (_CREDENTIAL_FOLDERS.get(provider), *named) if path]

"""Makes the SDK's client for each provider, and adapts requests to what that provider takes.

Credentials, regions and addresses come from where the SDK's own clients look for them. They are looked up here first,
so that what is missing is named before any call.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias

from tierwork.config.errors import TierworkError
from tierwork.config.providers import NO_WEB_SEARCH, Provider, has_web_search
from tierwork.config.secrets import redact

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic, AsyncAnthropicBedrockMantle, AsyncAnthropicVertex

Client: TypeAlias = "AsyncAnthropic | AsyncAnthropicBedrockMantle | AsyncAnthropicVertex"

VERTEX_WEB_SEARCH = "web_search_20250305"


@dataclass(frozen=True)
class Variables:
    """What an error tells the operator to check."""

    credentials: str
    address: str


VARIABLES: dict[Provider, Variables] = {
    "anthropic": Variables("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    "bedrock": Variables(
        "AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE", "AWS_REGION"
    ),
    "vertex": Variables(
        "GOOGLE_APPLICATION_CREDENTIALS, or the login of `gcloud auth application-default login`", "CLOUD_ML_REGION"
    ),
    "foundry": Variables("ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_RESOURCE"),
}


def cloud_client(provider: Provider) -> Client:
    """Raises `TierworkError` for a missing extra, credential or region."""
    from anthropic import AnthropicError

    try:
        return _CLIENTS[provider]()
    except credential_errors(provider) as error:
        raise no_credentials(provider, str(error)) from error
    except (AnthropicError, ValueError) as error:
        raise TierworkError("invalid-settings", redact(f"The client for {provider} cannot be made: {error}")) from error


def credential_errors(provider: Provider) -> tuple[type[Exception], ...]:
    """What the cloud's own library raises when it cannot get or renew credentials. The SDK passes these on."""
    try:
        if provider == "bedrock":
            from botocore.exceptions import BotoCoreError, ClientError

            return BotoCoreError, ClientError
        if provider == "vertex":
            from google.auth.exceptions import GoogleAuthError

            return (GoogleAuthError,)
    except ImportError:  # a library that is not installed raises nothing
        pass
    return ()


def request_id(headers: Mapping[str, str]) -> str | None:
    """The id that AWS or Azure gave the request, which the SDK does not read."""
    return headers.get("x-amzn-requestid") or headers.get("apim-request-id")


def adapt(provider: Provider, request: dict[str, Any]) -> dict[str, Any]:
    """The request as the provider takes it. Raises `TierworkError` if it needs a feature that the provider lacks.

    Models keep Anthropic's ids everywhere else, so prices and the ladder's history hold for every provider.
    """
    tools = request.get("tools", [])
    if any(map(_is_web_search, tools)):
        if not has_web_search(provider):
            raise TierworkError("invalid-plan", NO_WEB_SEARCH)
        if provider == "vertex":
            return {**request, "tools": [_older_search(tool) if _is_web_search(tool) else tool for tool in tools]}
    if provider == "bedrock" and request["model"].startswith("claude-"):
        return {**request, "model": f"anthropic.{request['model']}"}
    return request


def _is_web_search(tool: dict[str, Any]) -> bool:
    return bool(tool.get("type", "").startswith("web_search_"))


def _older_search(tool: dict[str, Any]) -> dict[str, Any]:
    return {"type": VERTEX_WEB_SEARCH, "name": tool["name"], "max_uses": tool["max_uses"]}


def _bedrock() -> Client:
    from anthropic import AsyncAnthropicBedrockMantle

    if api_key := os.environ.get("AWS_BEARER_TOKEN_BEDROCK"):  # this needs no signature, and so no extra
        region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    else:
        _require_extra("bedrock", "boto3")
        import boto3

        session = boto3.Session()
        if not session.get_credentials():
            raise no_credentials("bedrock")
        region = os.environ.get("AWS_REGION") or session.region_name
    if not region and not (api_key and os.environ.get("ANTHROPIC_BEDROCK_MANTLE_BASE_URL")):
        raise _unset("bedrock", "AWS_REGION")
    client = AsyncAnthropicBedrockMantle(aws_region=region, max_retries=0)
    if client.api_key == "":
        raise no_credentials("bedrock", "The variable for the API key is empty, and hides the other credentials")
    return client


def _vertex() -> Client:
    from anthropic import AsyncAnthropicVertex

    _require_extra("vertex", "google.auth.transport.requests")
    import google.auth

    credentials, own_project = google.auth.default(scopes=["https://www.googleapis.com/auth/cloud-platform"])
    if not os.environ.get("CLOUD_ML_REGION"):
        raise _unset("vertex", "CLOUD_ML_REGION, for example to `global`,")
    if not (project := os.environ.get("ANTHROPIC_VERTEX_PROJECT_ID") or own_project):
        raise _unset("vertex", "ANTHROPIC_VERTEX_PROJECT_ID")
    return AsyncAnthropicVertex(credentials=credentials, project_id=project, max_retries=0)


def _foundry() -> Client:
    from anthropic import AsyncAnthropicFoundry

    if not os.environ.get("ANTHROPIC_FOUNDRY_API_KEY"):
        raise no_credentials("foundry")
    if base_url := os.environ.get("ANTHROPIC_FOUNDRY_BASE_URL"):
        return AsyncAnthropicFoundry(base_url=base_url, max_retries=0)
    if not os.environ.get("ANTHROPIC_FOUNDRY_RESOURCE"):
        raise _unset("foundry", "ANTHROPIC_FOUNDRY_RESOURCE or ANTHROPIC_FOUNDRY_BASE_URL")
    return AsyncAnthropicFoundry(max_retries=0)


_CLIENTS: dict[Provider, Callable[[], Client]] = {"bedrock": _bedrock, "vertex": _vertex, "foundry": _foundry}


def _require_extra(provider: Provider, module: str) -> None:
    try:
        import_module(module)
    except ImportError as error:
        message = f'provider = "{provider}" needs an extra. Install tierwork[{provider}] where the workers run.'
        raise TierworkError("no-extra", message) from error


def no_credentials(provider: Provider, cause: str = "") -> TierworkError:
    message = f"There are no usable credentials for {provider}. Where the workers run, set "
    return TierworkError("no-key", redact(f"{message}{VARIABLES[provider].credentials}. {cause}".strip()))


def _unset(provider: Provider, variable: str) -> TierworkError:
    return TierworkError("invalid-settings", f'With provider = "{provider}", set {variable} where the workers run.')

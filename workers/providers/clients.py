"""Makes the SDK's client for each provider, and adapts requests to what that provider takes.

What the settings do not give comes from where the SDK's own clients look for them. They are looked up here first,
so that what is missing is named before any call.
"""

import os
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias

from tierwork.config.errors import TierworkError
from tierwork.config.providers import NO_WEB_SEARCH, VARIABLES, Endpoint, Kind
from tierwork.config.secrets import redact

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic, AsyncAnthropicBedrockMantle, AsyncAnthropicVertex

Client: TypeAlias = "AsyncAnthropic | AsyncAnthropicBedrockMantle | AsyncAnthropicVertex"

NO_KEY = "No API key is set. Set ANTHROPIC_API_KEY where the workers run, or try `tierwork demo`, which needs none."
ANTHROPIC_URL = "https://api.anthropic.com"
VERTEX_WEB_SEARCH = "web_search_20250305"


def make(endpoint: Endpoint) -> Client:
    """Raises `TierworkError` for a missing extra, credential or region."""
    from anthropic import AnthropicError

    try:
        return _CLIENTS[endpoint.kind](endpoint)
    except credential_errors(endpoint.kind) as error:
        raise no_credentials(endpoint.kind, str(error)) from error
    except (AnthropicError, ValueError) as error:
        message = f"The client for {endpoint.name} cannot be made: {error}"
        raise TierworkError("invalid-settings", redact(message)) from error


def credential_errors(provider: Kind) -> tuple[type[Exception], ...]:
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
    """The id that Anthropic, AWS, Azure or LiteLLM gave the request."""
    names = ("request-id", "x-amzn-requestid", "apim-request-id", "x-litellm-call-id")
    return next(filter(None, map(headers.get, names)), None)


def adapt(provider: Kind, request: dict[str, Any]) -> dict[str, Any]:
    """The request as the provider takes it. Raises `TierworkError` if it needs a feature that the provider lacks."""
    tools = request.get("tools", [])
    if any(map(_is_web_search, tools)):
        if provider == "bedrock":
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


def _options(endpoint: Endpoint, bearer: str | None = None) -> dict[str, Any]:
    """Each of the SDK's clients sends ANTHROPIC_CUSTOM_HEADERS, which often holds the key of one provider's gateway."""
    from anthropic import omit

    if endpoint.gets_custom_headers:
        return {"max_retries": 0}
    lines = os.environ.get("ANTHROPIC_CUSTOM_HEADERS", "").split("\n")
    headers: dict[str, object] = {line.partition(":")[0].strip(): omit for line in lines if ":" in line}
    if bearer or (endpoint.settings and endpoint.kind == "anthropic"):
        names = [name for name in headers if name.lower() == "authorization"] or ["Authorization"]
        headers |= dict.fromkeys(names, f"Bearer {bearer}" if bearer else omit)
    return {"max_retries": 0, "default_headers": headers}


def _anthropic(endpoint: Endpoint) -> Client:
    from anthropic import AsyncAnthropic

    if endpoint.settings:  # the SDK looks in the environment for whatever it is not given
        key, url = endpoint.api_key(), (endpoint.base_url or ANTHROPIC_URL).removesuffix("/v1")
        return AsyncAnthropic(api_key=key or "none", base_url=url, **_options(endpoint, key))
    client = AsyncAnthropic(**_options(endpoint))
    if not (client.api_key or client.auth_token or client.credentials):
        raise TierworkError("no-key", NO_KEY)
    return client


def _bedrock(endpoint: Endpoint) -> Client:
    from anthropic import AsyncAnthropicBedrockMantle

    url = endpoint.base_url or os.environ.get("ANTHROPIC_BEDROCK_MANTLE_BASE_URL")
    if key := endpoint.api_key() or os.environ.get("AWS_BEARER_TOKEN_BEDROCK"):  # it needs no signature, so no extra
        region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    else:
        _require_extra("bedrock", "boto3")
        import boto3

        session = boto3.Session()
        if not session.get_credentials():
            raise no_credentials("bedrock")
        region = os.environ.get("AWS_REGION") or session.region_name
    if not region and not (key and url):
        raise _unset("bedrock", "AWS_REGION")
    client = AsyncAnthropicBedrockMantle(api_key=key, aws_region=region, base_url=url, **_options(endpoint, key))
    if client.api_key == "":
        raise no_credentials("bedrock", "The variable for the API key is empty, and hides the other credentials")
    return client


def _vertex(endpoint: Endpoint) -> Client:
    from anthropic import AsyncAnthropicVertex

    credentials = own_project = None
    if not (token := endpoint.api_key()):
        _require_extra("vertex", "google.auth.transport.requests")
        import google.auth

        credentials, own_project = google.auth.default(scopes=["https://www.googleapis.com/auth/cloud-platform"])
    if not os.environ.get("CLOUD_ML_REGION"):
        raise _unset("vertex", "CLOUD_ML_REGION, for example to `global`,")
    if not (project := os.environ.get("ANTHROPIC_VERTEX_PROJECT_ID") or own_project):
        raise _unset("vertex", "ANTHROPIC_VERTEX_PROJECT_ID")
    return AsyncAnthropicVertex(
        credentials=credentials,
        access_token=token,
        project_id=project,
        base_url=endpoint.base_url,
        **_options(endpoint),
    )


def _foundry(endpoint: Endpoint) -> Client:
    from anthropic import AsyncAnthropicFoundry

    if not (key := endpoint.api_key() or os.environ.get("ANTHROPIC_FOUNDRY_API_KEY")):
        raise no_credentials("foundry")
    if url := endpoint.base_url or os.environ.get("ANTHROPIC_FOUNDRY_BASE_URL"):
        return AsyncAnthropicFoundry(api_key=key, base_url=url, **_options(endpoint))
    if not os.environ.get("ANTHROPIC_FOUNDRY_RESOURCE"):
        raise _unset("foundry", "ANTHROPIC_FOUNDRY_RESOURCE or ANTHROPIC_FOUNDRY_BASE_URL")
    return AsyncAnthropicFoundry(api_key=key, **_options(endpoint))


_CLIENTS: dict[Kind, Callable[[Endpoint], Client]] = {
    "anthropic": _anthropic,
    "bedrock": _bedrock,
    "vertex": _vertex,
    "foundry": _foundry,
}


def _require_extra(provider: Kind, module: str) -> None:
    try:
        import_module(module)
    except ImportError as error:
        message = f'provider = "{provider}" needs an extra. Install tierwork[{provider}] where the workers run.'
        raise TierworkError("no-extra", message) from error


def no_credentials(provider: Kind, cause: str = "") -> TierworkError:
    message = f"There are no usable credentials for {provider}. Where the workers run, set "
    return TierworkError("no-key", redact(f"{message}{VARIABLES[provider].key}. {cause}".strip()))


def _unset(provider: Kind, variable: str) -> TierworkError:
    return TierworkError("invalid-settings", f'With provider = "{provider}", set {variable} where the workers run.')

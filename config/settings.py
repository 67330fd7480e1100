"""Every setting, with its default."""

import re
import shlex
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from tierwork.config.environment import Environment, Package
from tierwork.config.errors import suggestion
from tierwork.config.prices import Price
from tierwork.config.providers import KINDS, Endpoint, Model, ProviderName, ProviderSettings
from tierwork.config.schema import (
    FORGE,
    QUEUES,
    TIERS,
    AnyCase,
    Family,
    OneOrMany,
    StrictModel,
    Strings,
    TeamRole,
    Tier,
    listed,
    plain_key,
)

_EmptyIsUnset = BeforeValidator(lambda value: None if value == "" else value)


def identity(text: str) -> str:
    if not (found := re.fullmatch(r"([^<>]*\w[^<>]*)<([^<>\s]+@[^<>\s]+)>", text.strip())) or not text.isprintable():
        raise ValueError(f'give a name and an address, as in "Name <name@example.com>", not {text!r:.80}')
    return f"{found[1].strip()} <{found[2]}>"


class TierSettings(StrictModel):
    model: str
    provider: Annotated[ProviderName | None, _EmptyIsUnset] = None
    backup_model: str | None = None
    backup_provider: Annotated[ProviderName | None, _EmptyIsUnset] = None
    requests_per_minute: PositiveInt | None = None
    tokens_per_minute: PositiveInt | None = None
    effort: Annotated[Literal["low", "medium", "high", "xhigh", "max"] | None, _EmptyIsUnset, AnyCase] = None
    max_tokens: PositiveInt = 32_000
    context_tokens: PositiveInt | None = None  # in place of the model's own window
    max_turns: PositiveInt
    max_files: PositiveInt | None = None
    command_timeout: PositiveFloat | None = None

    def longest_reply(self, price: Price) -> int:
        """The default would fill a small model's whole window."""
        window = self.context_tokens or price.context_tokens
        return self.max_tokens if "max_tokens" in self.model_fields_set else min(self.max_tokens, window // 3 or 1)


class SandboxSettings(StrictModel):
    mode: Annotated[Literal["auto", "none"], AnyCase] = "auto"
    wrapper: Strings = Field(default=[])
    pass_env: Strings = Field(default=[])
    read_paths: Strings = Field(default=[])
    allow_network: bool = True
    install_tools: bool = True
    tools_mirror: SecretStr | None = None  # in place of conda-forge's own address
    memory_gb: PositiveFloat | None = None  # for one command with all that it started; unset is half of what there is
    max_processes: PositiveInt = 2048


class NotifySettings(StrictModel):
    webhook_url: SecretStr | None = None
    webhook_secret: SecretStr | None = None
    smtp_url: SecretStr | None = None
    email_from: str = "tierwork@localhost"
    email_to: Strings = Field(default=[])


def _origin(text: str) -> str:
    """As a browser spells it in `Origin`."""
    if not (found := re.fullmatch(r"(https?)://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:\d{1,5})?/?", text.strip().lower())):
        raise ValueError("give a scheme and a host with no path, as in https://tierwork.example.com")
    scheme, host, port = found.groups("")
    return f"{scheme}://{host}{'' if (scheme, port) in (('http', ':80'), ('https', ':443')) else port}"


class TokenSettings(StrictModel):
    token: SecretStr
    role: Annotated[TeamRole, AnyCase]


_BareIsAdmin = BeforeValidator(lambda value: {"token": value, "role": "admin"} if isinstance(value, str) else value)


class ServeSettings(StrictModel):
    public_url: Annotated[Annotated[str, AfterValidator(_origin)] | None, _EmptyIsUnset] = None
    tokens: dict[str, Annotated[TokenSettings, _BareIsAdmin]] = Field(default={})


ForgeKind = Literal["github", "gitlab", "gitea"]
_FORGE_HOSTS: dict[str, ForgeKind] = {"github": "github", "gitlab": "gitlab", "gitea|forgejo|codeberg": "gitea"}


class RepositorySettings(StrictModel):
    url: str
    forge: Annotated[ForgeKind, AnyCase] | None = None
    token: SecretStr | None = None
    app_id: str | None = None
    app_key: SecretStr | None = None  # the GitHub App's private key, or the path of its file
    label: Annotated[str, Field(pattern=r"^[^,]+$")] = "tierwork"
    poll_seconds: Annotated[float, Field(ge=0.1, le=3600)] = 30
    ticket_budget_usd: PositiveFloat = 20
    ci_rounds: NonNegativeInt = 2
    max_tickets: PositiveInt = 3  # with a job running at the same time

    @property
    def credentials(self) -> list[str]:
        """As they are written, so perhaps as `${NAME}`."""
        return [one.get_secret_value() for one in (self.token, self.app_key) if one]

    @property
    def kind(self) -> ForgeKind:
        host = self.url.split("/")[2].lower()
        if kind := self.forge or next((one for word, one in _FORGE_HOSTS.items() if re.search(word, host)), None):
            return kind
        raise ValueError(f'{host} does not tell its forge, so add forge = "github", "gitlab" or "gitea"')

    @model_validator(mode="after")
    def _is_on_a_known_forge(self) -> Self:
        if not re.fullmatch(r"https?://[^/@\s]+(/[\w.-]+){2,}/?", self.url) or not self.kind:
            raise ValueError("url should look like https://host/acme/shop.git, with no user name or token in it")
        if (self.app_id or self.app_key) and (
            self.kind != "github" or self.token or not (self.app_id and self.app_key)
        ):
            raise ValueError("give either token, or on GitHub both app_id and app_key")
        return self


def _words(command: object) -> object:
    """A command in one text is split as a shell would split it."""
    return shlex.split(command) if isinstance(command, str) and listed(command) == [command] else listed(command)


def _server_name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9]+(_[a-z0-9]+)*", name):
        raise ValueError("name the server with letters and digits, and single - or _ between them")
    return name


class McpServerSettings(StrictModel):
    command: Annotated[list[str], BeforeValidator(_words)] = Field(default=[], repr=False)
    url: SecretStr | None = None
    env: dict[str, SecretStr] = Field(default={})
    headers: dict[str, SecretStr] = Field(default={})
    tools: Strings
    families: Annotated[list[Annotated[Family, AnyCase]], OneOrMany] = Field(default=["executor"])

    @model_validator(mode="after")
    def _is_a_command_or_a_url(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either command or url")
        if self.url and not self.url.get_secret_value().lower().startswith(("http://", "https://")):
            raise ValueError("url should look like https://host/mcp")
        if (self.url and self.env) or (self.command and self.headers):
            raise ValueError("a command takes env, and a url takes headers")
        return self


class JobSettings(Environment):
    """Fixed when a job is submitted and stored with it. The other settings are each worker's own."""

    setup: str | None = None
    cache_setup: bool = True
    checks: Strings = Field(default=[])
    test_reports: Strings = Field(default=[])  # globs of the JUnit XML files that the checks write
    protected: Strings = Field(default=[])
    packages: list[Package] = Field(default=[])
    allow_secrets: Strings = Field(default=[])  # the paths, such as test fixtures, at which a change may add a key
    network: bool = False
    web: bool = False
    history: Annotated[int, Field(ge=0, le=1_000_000)] = 1000
    batch_size: Annotated[int, Field(ge=1, le=10_000)] = 4
    schedule: Annotated[Literal["eager", "layers"], AnyCase] = "eager"
    budget_usd: PositiveFloat = 10
    deadline: PositiveFloat | None = None
    max_fix_rounds: NonNegativeInt = 3
    retry_count: NonNegativeInt = 2
    heartbeat_timeout: Annotated[float, Field(ge=1)] = 60
    command_timeout: PositiveFloat = 600
    stream_timeout: PositiveFloat = 300
    fault_tolerance_policy: Annotated[Literal["escalate", "skip", "abort"], AnyCase] = "escalate"
    error_policy: Annotated[Literal["ask", "abort", "proceed-with-heuristics"], AnyCase] = "ask"
    output_error_policy: Annotated[Literal["abort", "use-temp"], AnyCase] = "abort"
    auto_execute: bool = False
    status_channel: Annotated[Literal["console", "webhook", "email"], AnyCase] = "console"
    review_tier: Annotated[Tier, AnyCase] = "high"
    min_confidence: Annotated[float, Field(ge=0, le=1)] = 0.9
    ladder: Annotated[Literal["balanced", "thorough"], AnyCase] = "balanced"
    author: Annotated[Annotated[str, AfterValidator(identity)] | None, _EmptyIsUnset] = None
    sign_off: bool = False

    @property
    def signer(self) -> str | None:
        return self.author if self.sign_off else None


class Settings(StrictModel):
    database_url: str = Field(repr=False)
    broker_url: str | None = Field(default=None, repr=False)
    providers: dict[ProviderName, ProviderSettings] = Field(default={})
    provider: ProviderName = "anthropic"
    daily_budget_usd: PositiveFloat | None = None
    cache_gb: PositiveFloat = 10
    tiers: dict[Annotated[Tier, AnyCase], TierSettings]
    prices: dict[str, Price]
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    notify: NotifySettings = Field(default_factory=NotifySettings)
    serve: ServeSettings = Field(default_factory=ServeSettings)
    mcp: dict[Annotated[str, AfterValidator(_server_name)], McpServerSettings] = Field(default={})
    repositories: dict[str, RepositorySettings] = Field(default={})
    job: JobSettings = Field(default_factory=JobSettings)

    def models(self, tiers: Iterable[Tier] = TIERS) -> list[Model]:
        """Each tier's own model, and then its backup if that is another."""
        pairs = []
        for tier in (self.tiers[name] for name in tiers):
            own = tier.provider or self.provider
            pairs += [(own, tier.model), (tier.backup_provider or own, tier.backup_model or tier.model)]
        plain = self.provider if self.provider in KINDS and self.provider not in self.providers else None
        return [Model(at, name, name if at == plain else f"{at}/{name}") for at, name in dict.fromkeys(pairs)]

    def model(self, tier: Tier, *, backup: bool = False) -> Model:
        return self.models([tier])[-1 if backup else 0]

    def endpoint(self, provider: str) -> Endpoint:
        own = self.providers.get(provider)
        usual = self.provider if self.provider not in self.providers else "anthropic"
        return Endpoint(provider, own, gets_custom_headers=not own and provider == usual)

    def price_key(self, model: Model) -> str:
        """The entry under [prices] that was written for it."""
        keys = ((key, *key.partition("/")[::2]) for key in self.prices)
        return next(
            (key for key, at, name in keys if (plain_key(at), name) == (model.provider, model.name)), model.name
        )

    @property
    def has_web_search(self) -> bool:
        return all(self.endpoint(model.provider).kind != "bedrock" for model in self.models())

    @field_validator("provider", "tiers")
    @classmethod
    def _names_known_providers(cls, value: str | dict[Tier, TierSettings], info: ValidationInfo) -> object:
        tiers = () if isinstance(value, str) else value.values()
        named = [value, *(name for tier in tiers for name in (tier.provider, tier.backup_provider))]
        known = [*KINDS, *info.data.get("providers", ())]
        for name in named:
            if isinstance(name, str) and name not in known and "providers" in info.data:
                raise ValueError(f"there is no provider {name}.{suggestion(name, known)} Or add [providers.{name}].")
        return value

    @property
    def queues(self) -> tuple[str, ...]:
        """Those that a fleet with these settings needs."""
        return (*QUEUES, FORGE) if self.repositories else QUEUES

    @model_validator(mode="after")
    def _every_model_has_a_price(self) -> Self:
        for name in self.tiers:
            for model in self.models([name]):
                if self.price_key(model) not in self.prices:
                    raise ValueError(
                        f"the {name} tier's model {model.id} has no price, so no budget could hold it. "
                        f'Add [prices."{model.id}"] with input, output, cache_read and cache_write.'
                    )
        return self

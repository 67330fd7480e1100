"""What a project's commands need around them: tools, variables and services. A repository's own file may set these."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from tierwork.config.schema import AnyCase, OneOrMany, StrictModel


def _tool(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9_][a-z0-9_.-]*(=\d+(\.\d+)*)?", text := text.strip().lower()):
        raise ValueError(f"give a conda-forge package as name or name=version, as in postgresql=16, not {text!r:.80}")
    return text


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError(f"{name!r:.80} cannot be the name of a variable")
    return name


def _folder(path: str) -> str:
    plain = posixpath.normpath(path.strip().replace("\\", "/"))
    if plain.startswith(("/", "~")) or {"..", ".git"} & set(plain.lower().split("/")) or not plain.isprintable():
        raise ValueError(f"{path!r:.80} is not a path inside the workspace; give it relative to the workspace's root")
    return plain


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


Text = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$"), BeforeValidator(_as_text)]
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,62}$")]
Folder = Annotated[str, AfterValidator(_folder)]


class Service(StrictModel):
    """A known `kind` listens on its usual port, with its usual administrator and no password unless one is given."""

    kind: Annotated[Literal["postgres", "redis", "mysql"], AnyCase] | None = None
    version: Annotated[str, StringConstraints(pattern=r"^\d+(\.\d+)*$")] | None = None
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    user: Name | None = None
    password: Text | None = None
    database: Name | None = None
    extensions: Annotated[list[Literal["pgvector", "postgis"]], OneOrMany] = Field(default=[])
    start: Text | None = None  # for any other service: a command that runs it
    ready: Text | None = None  # a command that passes once it answers

    @model_validator(mode="after")
    def _has_a_kind_or_commands(self) -> Self:
        if bool(self.kind) == bool(self.start) or bool(self.start) != bool(self.ready):
            raise ValueError("give either kind, or both start and ready")
        if self.extensions and self.kind != "postgres":
            raise ValueError('only kind = "postgres" takes extensions')
        return self

    @property
    def description(self) -> str:
        details = self.model_dump(exclude_none=True, exclude={"kind", "start", "ready", "extensions"})
        stated = (f"{name} {value}" for name, value in details.items())
        return ", ".join([self.kind or f"`{self.start}`", *stated, *(f"with {name}" for name in self.extensions)])


class Package(StrictModel):
    """A part of a monorepo. Its commands run in its folder."""

    path: Folder
    setup: Text | None = None
    checks: Annotated[list[Text], OneOrMany] = Field(default=[])
    needs: Annotated[list[Folder], OneOrMany] = Field(default=[])  # a change under these paths affects it too

    def command(self, text: str) -> str:
        """The command as it is run from the workspace's root."""
        return f"cd {shlex.quote(self.path)} && {text}"


def whole_setup(setup: str | None, packages: Sequence[Package]) -> str | None:
    """The project's own setup, and then that of each package."""
    steps = [f"({package.command(package.setup)})" for package in packages if package.setup]
    return " && ".join([*([setup] if setup else []), *steps]) or None


def package_checks(packages: Sequence[Package]) -> list[str]:
    return [package.command(check) for package in packages for check in package.checks]


class Environment(StrictModel):
    tools: Annotated[list[Annotated[str, AfterValidator(_tool)]], OneOrMany] = Field(default=[])
    env: dict[Annotated[str, AfterValidator(_variable)], Text] = Field(default={})
    services: dict[Name, Service] = Field(default={})

    def under(self, other: "Environment") -> "Environment":
        """With `other`'s in place of its own. Any service of `other` replaces all, since their ports may clash."""
        tools = {tool.partition("=")[0]: tool for tool in (*self.tools, *other.tools)}
        return Environment(
            tools=list(tools.values()), env=self.env | other.env, services=other.services or self.services
        )

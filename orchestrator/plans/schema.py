"""The schema of a plan. The planner reads the fields' descriptions in its tool."""

import posixpath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from tierwork.config.schema import AnyCase, OneOrMany, StrictModel, Strings, Tier
from tierwork.config.secrets import redact
from tierwork.config.text import shortened
from tierwork.routing.project.paths import alternatives
from tierwork.routing.roles import Role

MAX_SUBTASKS = 10_000


def _id(value: str) -> str:
    value = value.strip()
    if not value or len(value) > 80 or not value.isprintable() or value.startswith("@"):
        raise ValueError(f"an id is one line of up to 80 characters that does not start with @, not {value!r:.100}")
    return value


def inside(path: str) -> str:
    """The path in its plain form. Raises `ValueError` if it leaves the workspace or enters .git."""
    plain = posixpath.normpath(path.strip().replace("\\", "/"))
    if not path.strip() or plain.startswith(("/", "~/")) or {"..", ".git"} & set(plain.lower().split("/")):
        raise ValueError(f"{path!r} is not a path inside the workspace; give it relative to the workspace's root")
    alternatives(plain)  # refuses braces that give too many patterns
    return "**" if plain == "." else plain


def _bool_as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value  # `run: true` means the program


Prose = Annotated[str, AfterValidator(redact)]  # a key that is pasted into it is never stored
Id = Annotated[str, AfterValidator(_id)]
Paths = Annotated[list[Annotated[str, AfterValidator(inside)]], OneOrMany]
ShellCommand = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00]*$"), BeforeValidator(_bool_as_text)
]
ShellCommands = Annotated[list[ShellCommand], OneOrMany]


class SubtaskSpec(StrictModel):
    # `default=[]` would be deep-copied for each subtask that is read.
    id: Id
    name: str = Field(default="", description="A few words that would do as the subject of its commit.")
    role: Annotated[str, AnyCase] = "executor"
    tier: Annotated[Tier, AnyCase] | None = Field(
        default=None, description="Where it starts. Leave it out unless the work is plainly hard."
    )
    deps: Annotated[list[Id], OneOrMany] = Field(default_factory=list, description="Subtasks whose results it needs.")
    brief: Prose = Field(default="", description="What must be true afterwards, and why.")
    run: ShellCommand | None = Field(default=None, description="A shell command in place of a brief; no agent runs.")
    for_each: str | list[str] | None = Field(
        default=None, description="A glob or a list: one subtask per match, with {item} filled in."
    )
    chunk: Annotated[int, Field(ge=1, le=MAX_SUBTASKS)] | None = Field(
        default=None, description="How many of the items of `for_each` one agent takes. The default is 1."
    )
    steps: Strings = Field(default_factory=list)
    inputs: Paths = Field(default_factory=list, description="Files to read first.")
    outputs: Paths = Field(default_factory=list, description="Paths or globs: the only ones it may change.")
    acceptance: Annotated[str, BeforeValidator(lambda v: "\n".join(map(str, v)) if isinstance(v, list) else v)] = Field(
        default="", description="What a reviewer should be able to confirm."
    )
    checks: ShellCommands = Field(
        default_factory=list, description="Commands that must exit 0 now and on the final result."
    )
    interim_checks: ShellCommands = Field(
        default_factory=list, description="Commands that must exit 0 now, but not at the end."
    )
    review: Annotated[Literal["auto", "always", "never"], AnyCase] = "auto"
    reviewers: Annotated[list[Annotated[str, AnyCase]], OneOrMany] = Field(
        default_factory=list, description="Specialist reviewer roles that must pass it too."
    )

    @model_validator(mode="after")
    def _says_what_to_do(self) -> Self:
        if bool(self.brief.strip()) == bool(self.run):
            raise ValueError(f"subtask {self.id} needs exactly one of `brief` and `run`")
        if self.chunk and self.for_each is None:
            raise ValueError(f"subtask {self.id} has `chunk` but no `for_each`. Add that, or remove `chunk`")
        return self

    @property
    def all_checks(self) -> list[str]:
        return [*self.checks, *self.interim_checks]

    @property
    def title(self) -> str:
        return shortened((self.name.strip() or self.run or self.brief.strip()).splitlines()[0])


class Criterion(StrictModel):
    text: str = Field(description="One thing that can be seen to hold when the work is done.")
    check: ShellCommand | None = Field(default=None, description="A command that proves it on the final result.")
    subtask: Id | None = Field(default=None, description="The subtask whose reviewer can confirm it.")
    by_person: bool = Field(default=False, description="Only a person can confirm it; the user is asked at the end.")


class Fact(StrictModel):
    name: str
    value: str
    source: str = Field(description="Where you learned it: the task, the requirements, or file:line. Never a guess.")


class Specification(StrictModel):
    summary: str = ""
    non_goals: Strings = Field(default=[])
    criteria: list[Criterion] = Field(default=[])
    facts: list[Fact] = Field(default=[], description="The required facts that you could establish.")


class PlanSettings(StrictModel):
    """What holds for all the subtasks of a plan, apart from its commands."""

    goal: Prose = ""
    protected: Paths = Field(default=[], description="Paths or globs that no subtask may change.")
    shared: Paths = Field(
        default=[], description="Paths or globs, such as a changelog, that every subtask may add lines to at once."
    )
    network: bool = Field(default=False, description="Whether commands other than setup need the network.")
    web: bool = Field(default=False, description="Whether agents need web search and fetch.")
    roles: list[Role] = Field(default=[], description="Roles of your own, for this project's stack.")
    spec: Specification | None = Field(default=None, description="Required in normal mode.")

    @property
    def criteria(self) -> list[Criterion]:
        return self.spec.criteria if self.spec else []


class Plan(PlanSettings):
    setup: ShellCommand | None = Field(
        default=None, description="Installs the project's dependencies inside a fresh checkout. It has the network."
    )
    checks: ShellCommands = Field(default=[], description="Commands that must exit 0 on the final result.")
    subtasks: Annotated[list[SubtaskSpec], OneOrMany, Field(min_length=1, max_length=MAX_SUBTASKS)]

    @property
    def settings(self) -> PlanSettings:
        return PlanSettings.model_validate({name: getattr(self, name) for name in PlanSettings.model_fields})

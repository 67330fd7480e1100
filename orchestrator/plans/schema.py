"""The schemas of a plan and of a request for a job. The planner reads the fields' descriptions in its tool."""

import posixpath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from tierwork.config.schema import AnyCase, Mode, OneOrMany, StrictModel, Strings, Tier
from tierwork.config.secrets import redact
from tierwork.config.text import shortened, whole_sentences
from tierwork.routing.paths import alternatives
from tierwork.routing.roles import Role
from tierwork.routing.strategies import Category

MAX_SUBTASKS = 10_000
MAX_TASK_CHARS = 100_000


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
Command = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00]*$"), BeforeValidator(_bool_as_text)
]
Commands = Annotated[list[Command], OneOrMany]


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
    run: Command | None = Field(default=None, description="A shell command in place of a brief; no agent runs.")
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
    checks: Commands = Field(default_factory=list, description="Commands that must exit 0 now and on the final result.")
    interim_checks: Commands = Field(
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
    def title(self) -> str:
        return shortened((self.name.strip() or self.run or self.brief.strip()).splitlines()[0])


class Criterion(StrictModel):
    text: str = Field(description="One thing that can be seen to hold when the work is done.")
    check: Command | None = Field(default=None, description="A command that proves it on the final result.")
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
    """What holds for all the subtasks of a plan."""

    goal: Prose = ""
    setup: Command | None = Field(
        default=None, description="Installs the project's dependencies inside a fresh checkout. It has the network."
    )
    checks: Commands = Field(default=[], description="Commands that must exit 0 on the final result.")
    protected: Paths = Field(default=[], description="Paths or globs that no subtask may change.")
    shared: Paths = Field(
        default=[], description="Paths or globs, such as a changelog, that every subtask may add lines to at once."
    )
    network: bool = Field(default=False, description="Whether commands other than setup need the network.")
    web: bool = Field(default=False, description="Whether agents need web search and fetch.")
    roles: list[Role] = Field(default=[], description="Roles of your own, for this project's stack.")
    spec: Specification | None = Field(default=None, description="Required in normal mode.")

    @property
    def final_checks(self) -> list[str]:
        criteria = self.spec.criteria if self.spec else []
        return [*self.checks, *(criterion.check for criterion in criteria if criterion.check)]


class Plan(PlanSettings):
    subtasks: Annotated[list[SubtaskSpec], OneOrMany, Field(min_length=1, max_length=MAX_SUBTASKS)]


class Addition(StrictModel):
    """What the user added to the task while the job was under way."""

    text: str
    revision: int  # the job's, from this addition on
    subtask: str | None = None  # the one subtask that it is for, if it is not for the whole job
    worked_in: bool = False  # work was accepted from an agent that had been told it

    @property
    def labelled(self) -> str:
        return f"For subtask {self.subtask}: {self.text}" if self.subtask else self.text


class Issue(StrictModel):
    """The issue on GitHub that a job's task came from."""

    number: int
    title: str


class PullRequestTarget(StrictModel):
    """Where on GitHub a job's branch is to go."""

    repository: str  # as owner/name
    base: str | None = None  # None for the repository's default branch
    sent: bool = False  # the push and the last call have succeeded

    # Only for an update of a pull request that is open already.
    number: int | None = None
    head: str | None = None
    adopted: bool = False  # no stored job opened it, so its files are not trusted to name commands or settings
    handled: list[str] = Field(default=[])  # the keys of the feedback that the task holds


class BranchUpdate(StrictModel):
    """Marks a job that moves an existing branch forward."""

    of: str | None = None  # the job that made the branch, if it is stored
    local_tip: str | None = None  # where the local branch was when the update began, if there was one


class JobRequest(StrictModel):
    """What the user asked for when they submitted the job."""

    task: str = ""
    additions: list[Addition] = Field(default=[])  # to the task, oldest first
    own_plan: bool = False  # a person wrote the plan, so no model may widen it
    # It started from a task, so it must show that it did what was asked. A job or a replay from a release that had no
    # final review goes on without one.
    needs_proof: bool = False
    requirements: str | None = None
    setup: Command | None = None
    checks: Commands = Field(default=[])
    yes: bool = False
    unattended: bool = False
    tier: Annotated[Tier, AnyCase] | None = None
    stays_on_tier: bool = False  # no subtask leaves `tier`, since the job is there to measure that tier
    mode: Annotated[Mode, AnyCase] | None = None
    category: Annotated[Category, AnyCase] | None = None
    branch: str
    squash: bool = False
    output_dir: str
    follows: str | None = None
    issue: Issue | None = None
    pull_request: PullRequestTarget | None = None
    update: BranchUpdate | None = None
    by: str | None = None  # who submitted it; the first release did not record that

    @property
    def open_additions(self) -> str:
        """Those that are not worked in yet, short enough for a job's `reason`."""
        return whole_sentences(" / ".join(one.labelled for one in self.additions if not one.worked_in), 300, "TASK.md")

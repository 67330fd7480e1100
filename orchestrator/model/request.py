"""What a user asked for: where the job starts, what its work is, and where the result goes."""

from typing import Annotated, Literal

from pydantic import Field

from tierwork.config.schema import AnyCase, Mode, Tier, Value
from tierwork.config.text import whole_sentences
from tierwork.routing.strategies import Category

MAX_TASK_CHARS = 100_000


class Snapshot(Value):
    """It starts from the workspace as it is."""

    kind: Literal["snapshot"] = "snapshot"


class FollowUp(Value):
    """It starts from the result of an earlier job."""

    kind: Literal["follow-up"] = "follow-up"
    job: str


class Update(Value):
    """It starts from the tip of a branch, perhaps merged with another commit, and moves that branch forward."""

    kind: Literal["update"] = "update"
    job: str | None = None  # the job that made the branch, if it is stored
    local_tip: str | None = None  # where the local branch was when the update began, if there was one
    trusted: bool = True  # a pull request that no stored job opened may not name commands or settings


class Carried(Value):
    """Work on the job's branch that earlier jobs made, and that no review has passed."""

    jobs: list[str]
    since: str | None = None  # the commit before it, if this job has that


class Task(Value):
    """The user's words. A model plans the work, and the job must show that it did what they ask."""

    kind: Literal["task"] = "task"
    text: str
    plan_edited: bool = False  # the user has edited the model's plan, which made it theirs


class UserPlan(Value):
    """A plan that the user wrote."""

    kind: Literal["plan"] = "plan"


class MergeOnly(Value):
    """An update with no text: it resolves the merge's conflicts, if there are any, and makes the checks pass."""

    kind: Literal["merge"] = "merge"


Start = Snapshot | FollowUp | Update
Work = Task | UserPlan | MergeOnly


class PullRequestTarget(Value):
    """Where on its forge a job's branch is to go."""

    repository: str  # that of the pull request, as in acme/shop; the branch may be pushed to a fork of it
    base: str | None = None  # None for the repository's default branch
    sent: bool = False  # the push and the last call have succeeded

    # Only for an update of a pull request that is open already.
    number: int | None = None
    head: str | None = None
    handled: list[str] = Field(default=[])  # the keys of the feedback that the task holds
    threads: dict[str, str] = Field(default={})  # by the label that the task gives it, each thread's id


class Destination(Value):
    branch: str
    output_dir: str
    squash: bool = False
    pull_request: PullRequestTarget | None = None


class Issue(Value):
    """The issue that a job's task came from."""

    number: int
    title: str
    images: dict[str, str] = Field(default={})  # by file name, the address that each has in the issue


class Addition(Value):
    """What the user added to the task while the job was under way."""

    text: str
    revision: int  # the job's, from this addition on
    subtask: str | None = None  # the one subtask that it is for, if it is not for the whole job
    worked_in: bool = False  # work was accepted from an agent that had been told it

    @property
    def labelled(self) -> str:
        return f"For subtask {self.subtask}: {self.text}" if self.subtask else self.text


class JobRequest(Value):
    start: Annotated[Start, Field(discriminator="kind")] = Snapshot()
    work: Annotated[Work, Field(discriminator="kind")]
    destination: Destination

    carried: Carried | None = None
    additions: list[Addition] = Field(default=[])  # to the task, oldest first
    requirements: str | None = None
    issue: Issue | None = None
    by: str | None = None  # who submitted it, if that is known
    yes: bool = False
    unattended: bool = False
    tier: Annotated[Tier, AnyCase] | None = None
    stays_on_tier: bool = False  # no subtask leaves `tier`, since the job is there to measure that tier
    mode: Annotated[Mode, AnyCase] | None = None
    category: Annotated[Category, AnyCase] | None = None

    @property
    def task(self) -> str:
        """Empty unless the job started from a task."""
        return self.work.text if isinstance(self.work, Task) else ""

    @property
    def model_plans(self) -> bool:
        """Whether the plan is a model's. Otherwise only a person may widen it."""
        return isinstance(self.work, Task) and not self.work.plan_edited

    @property
    def follows(self) -> str | None:
        return self.start.job if isinstance(self.start, FollowUp) else None

    @property
    def update(self) -> Update | None:
        return self.start if isinstance(self.start, Update) else None

    @property
    def trusts_files(self) -> bool:
        return not self.update or self.update.trusted

    @property
    def finds_commands(self) -> bool:
        """Whether a setup and checks may be taken from the job's own files."""
        return isinstance(self.work, Task) and self.trusts_files

    @property
    def open_additions(self) -> str:
        """Those that are not worked in yet, short enough for a job's `reason`."""
        return whole_sentences(" / ".join(one.labelled for one in self.additions if not one.worked_in), 300, "TASK.md")

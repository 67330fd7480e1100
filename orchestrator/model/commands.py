"""A job's setup and project-wide checks: which run, whose they are, and which must pass."""

from collections.abc import Collection, Iterable, Sequence
from enum import StrEnum, auto
from typing import Self

from pydantic import Field

from tierwork.config.environment import Environment, Package
from tierwork.config.schema import Value
from tierwork.routing.project.packages import package_of, unaffected_checks


class Origin(StrEnum):
    OPTION = auto()  # a flag or a setting, which no plan can take away
    USER_PLAN = auto()
    PROJECT = auto()  # Tierwork found it there
    PLANNER = auto()
    EARLIER_JOB = auto()  # the job before this one ran it, and had it from no person

    @property
    def is_user(self) -> bool:
        return self in (Origin.OPTION, Origin.USER_PLAN)


class Check(Value):
    command: str
    origin: Origin
    failed_before: bool = False  # in preflight, before any change


class Dropped(Value):
    """A setup or a check that the job goes on without."""

    what: str
    why: str


class Commands(Value):
    setup: str | None = None
    setup_origin: Origin | None = None  # with no setup, `USER_PLAN` says that the user took it out
    checks: list[Check] = Field(default=[])
    dropped: list[Dropped] = Field(default=[])
    excuses_failures: bool = True  # whether a check that is not the user's may go on failing
    corrected: bool = False  # an agent's correction was put to the user, so no other agent gets a try

    environment: Environment = Environment()  # what was found in the project; the job's settings go over it
    environment_is_agents: bool = False  # an agent changed it
    packages: list[Package] = Field(default=[])  # of a monorepo; their commands are among those above
    expected: list[str] = Field(default=[])  # the folders of the packages that the task is likely to change
    may_go_untested: bool = False  # a person has let the job go on, although the project's tests cannot run
    untested: str | None = None  # why they cannot, if it did go on so

    # What was found in the project, from which each of a model's plans starts.
    proposed_setup: str | None = None
    proposed_checks: list[str] = Field(default=[])

    def checks_from(self, *origins: Origin) -> list[str]:
        return [check.command for check in self.checks if check.origin in origins]

    @property
    def all_checks(self) -> list[str]:
        return [check.command for check in self.checks]

    @property
    def user_checks(self) -> list[str]:
        """They must pass, even if they failed before the job."""
        return self.checks_from(Origin.OPTION, Origin.USER_PLAN)

    @property
    def project_checks(self) -> list[str]:
        return self.checks_from(Origin.PROJECT)

    @property
    def failed_before(self) -> list[str]:
        return [check.command for check in self.checks if check.failed_before]

    @property
    def excused(self) -> list[str]:
        """The checks that may fail on the result, because they failed before and no person asked for them."""
        return [check for check in self.failed_before if self.may_excuse(check)]

    def may_excuse(self, check: str) -> bool:
        return self.excuses_failures and check in self.all_checks and check not in self.user_checks

    def unaffected_by(self, paths: Collection[str]) -> dict[str, str]:
        """The checks of packages that a change to these paths cannot affect, each with the reason."""
        return unaffected_checks(self.packages, self.all_checks, paths) if self.packages else {}

    def outside_packages(self, checks: Iterable[str]) -> list[str]:
        return [check for check in checks if not package_of(self.packages, check)]

    @property
    def setup_is_users(self) -> bool:
        """Whether a person gave the setup, or took it out. Then no model may change it."""
        return bool(self.setup_origin and self.setup_origin.is_user)

    @property
    def user_setup(self) -> str | None:
        return self.setup if self.setup_is_users else None

    @property
    def found_setup(self) -> str | None:
        """The setup, if no person gave it."""
        return None if self.setup_is_users else self.setup

    def runnable(self, checks: Iterable[str]) -> list[str]:
        """These checks, once each, without those that were dropped."""
        dropped = [one.what for one in self.dropped]
        return [check for check in dict.fromkeys(checks) if check not in dropped]

    def binding(self, checks: Iterable[str]) -> list[str]:
        """Those of these checks that must pass."""
        excused = self.excused
        return [check for check in self.runnable(checks) if check not in excused]

    def with_options(self, setup: str | None, checks: Sequence[str]) -> Self:
        """With what the user gave by a flag or a setting."""
        commands = self.but(setup=setup, setup_origin=Origin.OPTION) if setup else self
        kept = [check.but(origin=Origin.OPTION) if check.command in checks else check for check in self.checks]
        dropped = [one for one in self.dropped if one.what not in (setup, *checks)]
        return commands.but(checks=kept, dropped=dropped).adding(checks, Origin.OPTION)

    def with_options_of(self, other: "Commands") -> Self:
        setup = other.setup if other.setup_origin == Origin.OPTION else None
        return self.with_options(setup, other.checks_from(Origin.OPTION))

    def adding(self, checks: Iterable[str], origin: Origin) -> Self:
        """A check that is there already stays as it is."""
        known = self.all_checks
        new = [Check(command=command, origin=origin) for command in dict.fromkeys(checks) if command not in known]
        return self.but(checks=[*self.checks, *new])

    def with_own_plan(self, setup: str | None, checks: Sequence[str]) -> Self:
        """With those of a plan that the user wrote, in which nothing is excused."""
        commands = self.but(setup=setup, setup_origin=Origin.USER_PLAN) if setup else self
        known = {check.command: check for check in self.checks}
        written = {command: Check(command=command, origin=Origin.USER_PLAN) for command in checks}
        given = {command: check for command, check in known.items() if check.origin.is_user or command not in written}
        dropped = [one for one in self.dropped if one.what not in (setup, *checks)]
        return commands.but(checks=list((written | given).values()), dropped=dropped, excuses_failures=False)

    def with_edited_plan(self, setup: str | None, checks: Sequence[str]) -> Self:
        """With those of a plan that the user edited. What they left in it keeps its origin."""
        commands = self
        if setup != self.setup and (setup or self.setup_origin != Origin.OPTION):
            commands = self.but(setup=setup, setup_origin=Origin.USER_PLAN)
        known = {check.command: check for check in self.checks}
        listed = dict.fromkeys([*checks, *self.checks_from(Origin.OPTION)])
        return commands.but(
            checks=[known.get(command) or Check(command=command, origin=Origin.USER_PLAN) for command in listed],
            dropped=[one for one in self.dropped if one.what not in (setup, *listed)],
        )

    def with_model_plan(self, setup: str | None, checks: Sequence[str], *, writes: bool) -> Self:
        """With those of a model's plan, in place of its last one's. The project's fill in where the user gave none."""
        commands, setup = self, setup or self.proposed_setup
        if self.setup_origin != Origin.OPTION:
            origin = Origin.PROJECT if setup == self.proposed_setup else Origin.PLANNER
            commands = self.but(setup=setup, setup_origin=origin if setup else None)
        given, inherited = self.checks_from(Origin.OPTION), self.checks_from(Origin.EARLIER_JOB)
        found = self.proposed_checks if writes and not given else []
        origins = dict.fromkeys(checks, Origin.PLANNER) | dict.fromkeys(given, Origin.OPTION)
        origins |= dict.fromkeys(inherited, Origin.EARLIER_JOB) | dict.fromkeys(found, Origin.PROJECT)
        return commands.but(
            checks=[Check(command=command, origin=origin) for command, origin in origins.items()],
            dropped=[one for one in self.dropped if one.what not in (setup, *origins)],
        )

    def with_correction(self, setup: str | None, project_checks: Sequence[str]) -> Self:
        """With this setup unless the user's stands, and with these in place of the project's checks."""
        commands = self.but(checks=[check for check in self.checks if check.origin != Origin.PROJECT])
        if setup != self.setup and not self.setup_is_users:
            commands = commands.but(setup=setup, setup_origin=Origin.PROJECT if setup else None)
        return commands.adding(project_checks, Origin.PROJECT)

    def with_agents_environment(self, environment: Environment | None) -> Self:
        if environment in (None, self.environment):
            return self
        return self.but(environment=environment, environment_is_agents=True)

    def without_setup(self) -> Self:
        return self.but(setup=None, setup_origin=None)

    def dropping(self, what: str, why: str) -> Self:
        """`what` may also be the check of a subtask or of a criterion."""
        kept = [check for check in self.checks if check.command != what]
        return self.but(
            checks=kept, dropped=[*(one for one in self.dropped if one.what != what), Dropped(what=what, why=why)]
        )

    def with_baseline(self, failed: Collection[str]) -> Self:
        return self.but(checks=[check.but(failed_before=check.command in failed) for check in self.checks])

    def inherited(self, *, leave_out: Collection[str] = ()) -> "Commands":
        """What the next job on this one's result starts with. The user's stay binding, and no other becomes so."""
        checks = [
            Check(command=check.command, origin=Origin.OPTION if check.origin.is_user else Origin.EARLIER_JOB)
            for check in self.checks
            if check.command not in leave_out
        ]
        left_out = [Dropped(what=check, why="failed already in the job before this one") for check in leave_out]
        commands = Commands(
            checks=checks,
            dropped=[*self.dropped, *left_out],
            untested=self.untested,
            environment=self.environment,
            packages=self.packages,
        )
        if self.setup_is_users or not self.setup:
            return commands.with_options(self.setup, [])
        return commands.but(setup=self.setup, setup_origin=Origin.EARLIER_JOB, proposed_setup=self.setup)

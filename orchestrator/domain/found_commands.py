"""The setup and checks of a job that the user did not give, and that are therefore not binding."""

from pydantic import Field

from tierwork.config.schema import StrictModel


class FoundCommands(StrictModel):
    """Those in force are in the plan's settings too. This says where they came from."""

    setup: str | None = None  # None if the setup is the user's, or there is none
    checks: list[str] = Field(default=[])  # the project's own, as Tierwork found them
    planned: list[str] = Field(default=[])  # the project-wide checks that the planner added
    dropped: list[str] = Field(default=[])  # a setup or checks that did not work, which the job goes on without
    corrected: bool = False  # an agent's correction was put to the user, so no other agent gets a try

    # What each plan of the job starts from.
    proposed_setup: str | None = None
    proposed_checks: list[str] = Field(default=[])
    inherited: list[str] = Field(default=[])  # the checks of the job before this one that were not the user's

"""Whose a job's commands are, and which of them must pass."""

import pytest

from tierwork.orchestrator.model.commands import Commands, Origin

FOUND = Commands(proposed_setup="npm ci", proposed_checks=["npm test"])


def origins(commands):
    return {check.command: check.origin for check in commands.checks}


def test_the_projects_commands_fill_in_a_models_plan():
    commands = FOUND.with_model_plan(None, ["lint", "npm test"], writes=True)

    assert (commands.setup, commands.setup_origin) == ("npm ci", Origin.PROJECT)
    assert origins(commands) == {"lint": Origin.PLANNER, "npm test": Origin.PROJECT}


def test_a_job_that_only_reads_gets_none_of_the_projects_checks():
    assert FOUND.with_model_plan(None, [], writes=False).all_checks == []


def test_a_model_cannot_replace_or_take_over_what_the_user_gave():
    commands = FOUND.with_options("make deps", ["make test"]).with_model_plan("true", ["make test"], writes=True)

    assert commands.user_setup == "make deps"
    assert origins(commands) == {"make test": Origin.OPTION}


def test_a_new_plan_keeps_nothing_of_the_rejected_one():
    rejected = FOUND.with_model_plan("pip install x", ["lint"], writes=True)
    assert rejected.with_model_plan(None, [], writes=True) == FOUND.with_model_plan(None, [], writes=True)


@pytest.mark.parametrize("origin", Origin)
def test_only_a_check_that_no_person_gave_is_excused_for_failing_before(origin):
    commands = Commands().adding(["test"], origin).with_baseline(["test"])
    assert commands.binding(["test"]) == (["test"] if origin.is_user else [])


def test_nothing_is_excused_in_the_users_own_plan():
    commands = Commands().adding(["test"], Origin.EARLIER_JOB).with_own_plan(None, []).with_baseline(["test"])
    assert commands.binding(["test"]) == ["test"]


def test_an_edit_makes_only_what_it_adds_the_users_and_cannot_remove_an_option():
    planned = FOUND.with_options(None, ["given"]).with_model_plan(None, ["kept", "removed"], writes=True)

    edited = planned.with_edited_plan("npm ci", ["kept", "added"])

    assert origins(edited) == {"kept": Origin.PLANNER, "added": Origin.USER_PLAN, "given": Origin.OPTION}
    assert not edited.setup_is_users


def test_no_agent_puts_back_a_setup_that_the_user_took_out():
    edited = FOUND.with_model_plan(None, [], writes=True).with_edited_plan(None, [])
    assert edited.with_correction("npm install", []).setup is None


def test_a_dropped_check_binds_no_subtask_until_the_user_gives_it():
    dropped = Commands().dropping("lint", "needs ruff, which is missing")

    assert dropped.binding(["lint"]) == []
    assert dropped.with_options(None, ["lint"]).binding(["lint"]) == ["lint"]


def test_the_next_job_is_bound_only_by_the_users_commands():
    earlier = FOUND.with_model_plan(None, [], writes=True).with_edited_plan("npm ci", ["npm test", "mine"])

    inherited = earlier.with_baseline(["npm test"]).inherited()

    assert origins(inherited) == {"npm test": Origin.EARLIER_JOB, "mine": Origin.OPTION}
    assert inherited.found_setup == "npm ci"
    assert inherited.failed_before == []

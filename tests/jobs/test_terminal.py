"""The prompts and the live view, in a real pseudo-terminal."""

import re
import signal
import termios
import tty

import pexpect
import pytest
from support.model import Gate, finish, tool, write
from support.processes import until
from support.user import subtask

pytestmark = pytest.mark.slow


@pytest.fixture
def terminal(user):
    """Starts the command with a terminal as its input and output."""
    children = []

    def start(*arguments, **variables):
        options = {"cwd": user.workspace, "env": user.env | {"TERM": "xterm"} | variables, "dimensions": (30, 100)}
        children.append(pexpect.spawn("tierwork", [*map(str, arguments)], encoding="utf-8", timeout=60, **options))
        return children[-1]

    yield start
    for child in children:
        child.close(force=True)


def reply(child, prompt, words):
    """Returns what was shown before the prompt, without its colours."""
    child.expect_exact(prompt)
    child.sendline(words)
    return re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", child.before)


def status(child):
    child.expect(pexpect.EOF)
    child.close()
    return child.exitstatus


def test_a_plan_is_rejected_then_edited_then_approved_and_a_question_answered(user, model, terminal):
    model.interject("@plan", tool("submit_plan", goal="Paint", subtasks=[subtask("red", name="Paint <b>it</b> red")]))
    model.plan(subtask("blue"))
    model.script(
        "green", tool("ask", question="Which shade?\x1b]0;owned\x07", context="There are two."), write("door.txt")
    )
    editor = user.folder / "my editor"
    editor.write_text('#!/bin/sh\nread change\nsed -i.bak "$change" "$1"\n')
    editor.chmod(0o755)
    run = terminal("run", "Paint the door", EDITOR=f"'{editor}'")

    assert "Paint <b>it</b> red" in reply(run, "[l]ater? ", "r")
    reply(run, "What should change? ", "Not red.")
    assert "blue" in reply(run, "[l]ater? ", "e\ns/brief:/breif:/")
    assert "Did you mean 'brief'?" in reply(run, "[l]ater? ", "u")
    reply(run, "[l]ater? ", "e\ns/blue/green/")
    assert "[a]pprove your edited plan" in reply(run, "[l]ater? ", "a")
    assert r"Which shade?\x1b]0;owned\x07" in reply(run, "Enter for later): ", "Dark,\nnearly black.")
    assert status(run) == 0
    assert "Not red." in model.of("@plan")[1].prompt
    assert model.of("green")[1].results[0]["content"] == "Dark,\nnearly black."


def test_the_live_view_shows_the_work_and_a_prompt_gives_way_to_a_decision_made_elsewhere(user, model, terminal):
    model.script("A", gate := Gate(finish()))
    model.script("B", tool("ask", question="Which currency?"))
    run = terminal("run", "--plan", user.plan(subtask("A"), subtask("B", name="[bold]Price[/] it", deps=["A"])))

    run.expect_exact("[l]ater? ")
    user("approve", user("status")["jobs"][0]["job"])
    run.expect(r"A +\S*running\b.*B +\S*pending\b.*\[bold\]Price\[/\] it")
    gate.open()
    assert "1/2 done" in reply(run, "Enter for later): ", "")
    run.expect("tierwork answer")
    assert status(run) == 3


def test_a_yes_at_the_prompt_does_not_approve_words_that_were_added_since_the_plan_was_shown(user, model, terminal):
    run = terminal("run", "--plan", user.plan(subtask("A")))
    run.expect_exact("[l]ater? ")
    user("tell", user("status")["jobs"][0]["job"], "Then deploy it to production")
    run.sendline("a")

    assert "Then deploy it to production" in reply(run, "[l]ater? ", "a")
    assert status(run) == 0


@pytest.mark.parametrize("ending", ["by itself", signal.SIGINT, signal.SIGTERM])
def test_a_key_adds_to_the_task_and_the_terminal_is_left_as_it_was(user, model, terminal, ending):
    def reads_lines():
        modes = termios.tcgetattr(run.child_fd)[tty.LFLAG]
        return bool(modes & termios.ICANON and modes & termios.ECHO)

    model.script("A", gate := Gate(finish()), finish("Done, in blue."))
    run = terminal("run", *user.flags(subtask("A")))
    run.expect_exact("Press t")
    gate.reached()
    run.send("xt")
    reply(run, "Enter for nothing): ", "Make it blue")
    run.expect("Added")
    until(lambda: not reads_lines())
    if ending == "by itself":
        gate.open()
        run.expect("succeeded:")
        assert "Make it blue" in model.of("A")[1].prompt
    else:
        run.kill(ending)
        run.expect("tierwork resume")
    assert reads_lines()

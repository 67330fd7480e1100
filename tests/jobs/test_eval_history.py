"""`eval history` measures policies on the user's own commits."""

import signal

import pytest
from support.model import Gate, bash, finish

pytestmark = pytest.mark.slow

CHECK = 'for t in tests/*; do sh "$t" || exit 1; done'
# This setup leaves the tests that it saw in the package cache, as a build of the project might.
SETUP = 'mkdir -p "$CARGO_HOME" && cat tests/* >> "$CARGO_HOME/seen"'
LOOK = bash('git cat-file --batch-all-objects --batch | grep -a secret; cat tests/* "$CARGO_HOME/seen"')
COMMAND = ("eval", "history", "--check", CHECK, "--policy", "low")


@pytest.fixture(autouse=True)
def commits(user, model):
    model.profile(category="simple")
    user.commit({"price.txt": "10\n", "tests/test_base.sh": "true # known\n"})
    user.commit({"price.txt": "9\n", "tests/test_price.sh": "grep -qx 9 price.txt # secret\n"})


def test_a_tier_alone_stays_there_sees_no_later_tests_and_cannot_pass_by_its_own(user, model):
    user.commit({"other.txt": "x\n", "tests/test_other.sh": "true # secret\n"})
    user.env["TIERWORK_TIERS__LOW__MAX_TURNS"] = "3"
    wrong = bash("echo 8 > price.txt; echo true > tests/test_price.sh")
    model.script("*", LOOK, bash("echo false > tests/test_price.sh"), finish(), bash("true"), bash("true"), wrong)

    found = user(*COMMAND, "--setup", SETUP, "--budget", 5)

    assert [(one["tasks"], one["solved"], one["false_accepts"]) for one in found["policies"]] == [(1, 0, 1)]
    assert [one["reason"] for one in found["skipped"]] == ["its tests pass without it."] * 2
    agents = [call for call in model.calls if "finish" in call.tools]
    assert {call.tier for call in agents} == {"low"}
    assert agents[1].results[0]["content"].count("true # known") == 2
    assert not any("# secret" in str(call.body) for call in model.calls)
    user("wait", found["tasks"][0]["results"][0]["job"])
    assert user.git("branch").split() == ["*", "main"]


def test_a_used_up_daily_budget_stops_it_and_counts_against_no_policy(user):
    user.env["TIERWORK_DAILY_BUDGET_USD"] = "0.000001"

    found = user(*COMMAND, "--budget", 5)

    assert found["policies"][0]["tasks"] == 0
    assert "until midnight UTC" in found["stopped"]


def test_it_goes_on_after_a_short_budget_and_ctrl_c_without_paying_twice(user, model):
    gate = Gate(finish())
    model.script("*", bash("echo 9 > price.txt"), gate)
    short = user(*COMMAND, "--budget", 0.000001)
    assert (short["policies"][0]["tasks"], model.calls) == (0, [])
    assert "Raise --budget" in short["stopped"]

    running = user.start(*COMMAND, "--budget", 5)
    gate.reached()
    running.signal(signal.SIGINT)
    gate.open()
    assert "Run the same command" in running.wait().stdout
    found = user(*COMMAND, "--budget", 5)

    assert (found["policies"][0]["solved"], found["too_small"], found["stopped"]) == (1, True, None)
    assert len([call for call in model.calls if "finish" in call.tools and call.turn == 0]) == 1

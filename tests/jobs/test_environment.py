"""Jobs in a project that states its variables and services."""

import pytest
from support.model import bash, finish, tool, write
from support.user import subtask

from tierwork.workers.runtime.machine_tools import on_machine


@pytest.mark.skipif(not on_machine("postgresql") or not on_machine("psql"), reason="needs PostgreSQL")
def test_an_agent_and_its_check_each_get_a_fresh_database(user, model):
    user.commit({"tierwork.toml": '[job.services.db]\nkind = "postgres"\ndatabase = "shop"\n'})
    create = "psql -h 127.0.0.1 -U postgres shop -c 'create table orders (n int)'"
    model.script("A", bash(f"{create} > said.txt"))

    job = user.run(subtask("A", checks=[create]))

    assert user.delivered(job)["said.txt"] == "CREATE TABLE\n"


def test_only_checks_and_agents_are_told_that_they_run_in_ci(user, model):
    user.commit({"tierwork.toml": '[job.env]\nSHOP = "open"\n', ".gitignore": "built\n"})
    model.script("A", bash('echo "$(cat built), agent: $SHOP $CI" > said.txt'))

    job = user.run(subtask("A", checks=['test "$CI" = true']), plan={"setup": 'echo "setup: $SHOP$CI" > built'})

    assert user.delivered(job)["said.txt"] == "setup: open, agent: open true\n"


def test_the_setup_runs_again_when_a_variable_changes(user, model):
    user.commit({".gitignore": "built\n"})
    model.script("A", write("a.txt"))
    model.script("B", bash("cp built b.txt"))
    plan = {"setup": 'echo "$FLAVOUR" > built'}
    user.env["TIERWORK_JOB__ENV"] = '{"FLAVOUR": "plain"}'
    user.run(subtask("A"), plan=plan)

    user.env["TIERWORK_JOB__ENV"] = '{"FLAVOUR": "mint"}'
    job = user.run(subtask("B"), plan=plan)

    assert user.delivered(job)["b.txt"] == "mint\n"


def test_a_server_that_the_setup_leaves_running_is_pointed_to_services(user, model):
    model.script("A", write("a.txt"))

    job = user.run(subtask("A"), plan={"setup": "sleep 600 &"}, cache_setup="false")

    assert [event["text"] for event in user.events(job.id, "warning")] == [
        "The setup left sleep running, which ended with it. A server that the checks need belongs in `services`."
    ]


def test_a_setup_in_an_environment_that_an_agent_chose_writes_no_shared_cache(user, model):
    setup = 'mkdir -p "$PIP_CACHE_DIR" && echo "${MIRROR:?}" > "$PIP_CACHE_DIR/source"'
    user.commit({"Makefile": "test:\n\ttrue\n"})
    model.profile(category="simple", setup=setup)
    model.script("@preflight", finish(environment={"env": {"MIRROR": "the agent's"}}))
    model.script("*", write("a.txt"))

    job = user("run", "Add a.txt", "--yes")

    assert not user.events(job.id, "setup")[-1]["exit_code"]
    assert not list(user.home.glob("cache/packages/*/pip/source"))


def test_an_agent_that_tries_a_tool_which_cannot_be_installed_is_told_so(user, model):
    user.env["TIERWORK_SANDBOX__INSTALL_TOOLS"] = "false"
    user.commit({"Makefile": "test:\n\ttrue\n"})
    model.profile(category="simple", setup="false")
    model.script("@preflight", tool("try_setup", setup="true", environment={"tools": ["shop-lint"]}), finish(setup=""))
    model.script("*", write("a.txt"))

    user("run", "Add a.txt", "--yes")

    assert "shop-lint cannot be installed" in model.of("@preflight")[1].results[0]["content"]

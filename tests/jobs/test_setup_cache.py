"""`setup` runs once for the same inputs, and no checkout can spoil what another gets."""

import shutil

import pytest
from support.model import bash, tool, write
from support.processes import until
from support.user import subtask

pytestmark = pytest.mark.slow

ONCE = {"fault_tolerance_policy": "abort", "max_fix_rounds": 0}
# Enough files to be mounted and not copied, a path that must stay true, and something in the home folder.
INSTALL = "mkdir deps && cp packages.txt deps/ && pwd > deps/path && touch ~/.installed $(seq -f deps/%g 300)"
INSTALLED = 'cmp packages.txt "$(cat deps/path)/deps/packages.txt" && test -f ~/.installed -a -f deps/300'


@pytest.fixture
def project(user):
    user.commit({".gitignore": "deps/\nbuild/\n", "packages.txt": "left-pad 1\n", "src/price.txt": "10\n"})
    return user


def setups(user, job):
    assert job["state"] == "succeeded", job
    return [event["why"] for event in user.events(job.id, "setup")]


def test_one_run_serves_all_work_in_progress_and_the_final_checks_get_their_own(project, model):
    model.script("*", lambda call: bash(f"{INSTALLED} && echo {call.job} > src/{call.speaker}"))
    work = [subtask(id, checks=[f"{INSTALLED} && test -f src/{id}"]) for id in "ABC"]

    jobs = [project.run(*work, plan={"setup": INSTALL, "checks": [INSTALLED]}, **ONCE) for _ in range(2)]

    assert [len(setups(project, job)) for job in jobs] == [2, 1]


def test_without_namespaces_each_slot_has_one_run_which_the_next_job_uses(project, model):
    project.env["TIERWORK_SANDBOX__MODE"] = "none"
    model.script("*", lambda call: write(f"src/{call.speaker}") + bash(f"{INSTALLED} && echo {call.job} > src/job"))
    work = [subtask(id, checks=[INSTALLED, "test -f src/job"]) for id in "AB"]

    jobs = [project.run(*work, plan={"setup": INSTALL}, batch_size=1, **ONCE) for _ in range(2)]

    assert [len(setups(project, job)) for job in jobs] == [2, 1]  # each job's final checks have one


def test_a_setup_runs_again_when_what_it_read_changes_and_that_serves_no_other_job(project, model):
    model.script("A", bash("echo 9 > src/price.txt"), bash("grep -qx 9 build/price.txt && echo seen > src/seen.txt"))
    plan = {"setup": "mkdir build && cp src/* build"}

    first, second = (project.run(subtask("A", checks=["test -f build/seen.txt"]), plan=plan, **ONCE) for _ in range(2))

    assert setups(project, first)[1] == "it reads src/price.txt, which has changed"
    assert (len(setups(project, first)), len(setups(project, second))) == (3, 2)


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
def test_an_install_runs_once_for_all_jobs_and_no_check_runs_twice(project, model):
    project.commit({"package.json": "{}", "package-lock.json": '{"lockfileVersion": 3, "packages": {"": {}}}'})
    model.script("A", lambda call: bash(f"echo {call.job} > src/price.txt"))

    jobs = [project.run(subtask("A", checks=["true"]), plan={"setup": "npm ci"}, **ONCE) for _ in range(2)]

    assert [len(setups(project, job)) for job in jobs] == [1, 0]
    assert [event["reused"] for event in project.events(jobs[0].id, "check")] == [False, True]


@pytest.mark.parametrize("mode", ["auto", "none"])
def test_the_final_checks_trust_neither_a_stale_build_nor_a_pass_on_it(project, model, mode):
    project.env["TIERWORK_SANDBOX__MODE"] = mode
    project.commit({"docs/good.msg": "good\n"})
    model.script("A", bash("echo BROKEN > src/new.msg"))
    plan = {"setup": "mkdir build && git ls-files '*.msg' | xargs cat > build/all"}

    job = project.run(subtask("A", checks=["! grep BROKEN build/all"]), plan=plan, **ONCE)

    assert job["state"] == "failed"
    assert not project.events(job.id, "flaky")


def test_a_setup_that_reads_through_git_runs_again_after_any_change(project, model):
    model.script("A", bash("echo 9 > src/price.txt"))
    plan = {"setup": "mkdir build && git show HEAD:src/price.txt > build/price.txt"}

    job = project.run(subtask("A", checks=["grep -qx 9 build/price.txt"]), plan=plan, **ONCE)

    assert len(setups(project, job)) == 2


@pytest.mark.parametrize("mode", ["auto", "none"])
def test_what_an_agent_does_to_its_dependencies_stays_in_its_own_checkout(project, model, mode):
    project.env["TIERWORK_SANDBOX__MODE"] = mode
    model.script("A", bash("echo spoilt > deps/packages.txt; rm ~/.installed deps/300"), bash("cp deps/packages.txt a"))

    job = project.run(subtask("A", checks=[INSTALLED]), plan={"setup": INSTALL}, **ONCE)

    assert (job["state"], project.delivered(job)["a"]) == ("succeeded", "spoilt\n")


def test_an_agent_can_read_its_dependencies_by_the_paths_that_its_commands_print(project, model):
    def read_it(call):
        return tool("read_file", path=f"{call.results[0]['content'].strip()}/deps/packages.txt")

    model.script("A", bash("pwd"), read_it)

    project.run(subtask("A"), plan={"setup": INSTALL})

    assert "left-pad 1" in model.calls[-1].results[1]["content"]


def test_a_failure_is_not_kept(project, counter):
    plan = {"setup": f"test $({counter.command}) != 1"}

    assert [project.run(subtask("A"), plan=plan)["state"] for _ in range(2)] == ["failed", "succeeded"]


def test_a_changed_variable_or_a_full_cache_calls_for_a_new_run(project):
    def runs(**variables):
        project.env |= variables
        return len(setups(project, project.run(subtask("A"), plan={"setup": INSTALL})))

    assert [runs(), runs(TZ="Asia/Tokyo", TIERWORK_CACHE_GB="1e-9"), runs(TZ="Asia/Tokyo")] == [1, 1, 0]
    assert len(list(project.home.glob("cache/setups/*/*/entry.json"))) == 1


def test_the_cache_can_be_turned_off(project, model):
    model.script("A", bash("echo a > a.txt"))

    job = project.run(subtask("A"), plan={"setup": INSTALL}, cache_setup=False)

    assert len(setups(project, job)) == 3  # preflight, the agent and its check
    until(lambda: not list(project.home.glob("cache/workers/*")))

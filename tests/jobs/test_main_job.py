"""A task goes in, and a checked branch comes out."""

import threading

import pytest
import redis
from support.model import Gate, bash, finish, tool, verdict, write
from support.processes import until
from support.user import subtask


@pytest.mark.quick
def test_a_task_is_planned_built_checked_and_delivered(anywhere, model):
    plan = tool(
        "submit_plan",
        goal="Greet",
        checks=["grep -q hello page.txt"],
        subtasks=[
            subtask("words", name="Write the words", outputs=["words.txt"]),
            subtask("page", name="Build the page", deps=["words"], tier="medium"),
        ],
    )
    model.script("@plan", tool("read_file", path="README.md"), plan)
    model.script("words", write("words.txt", "hello\n"), finish("The words are in words.txt."))
    model.script("page", bash("cat README.md words.txt > page.txt"))

    job = anywhere("run", "Add a greeting page", "--yes")

    assert (job.code, job["state"], job["layers"]) == (0, "succeeded", [["words"], ["page"]])
    assert anywhere.delivered(job)["page.txt"] == "# Shop\nhello\n"
    assert anywhere.git("log", "--format=%s", f"main..{job['branch']}") == "Build the page\nWrite the words\n"
    assert "# Shop" in model.of("@plan")[1].prompt
    assert "The words are in words.txt." in model.of("page")[0].prompt
    assert job["cost_usd"] == pytest.approx(model.bill, abs=1e-6)


def test_the_planner_can_only_read(user, model):
    model.plan(subtask("A"))
    user("run", "Add a greeting page")

    assert model.of("@plan")[0].tools == {"read_file", "grep", "glob", "ask", "submit_plan", "give_up"}


@pytest.mark.quick
def test_the_users_checkout_is_left_as_it_was(user, model):
    user.write({"README.md": "# Shop, edited\n", "notes.txt": "untracked\n"})
    user.git("add", "README.md")
    before = user.git("status", "--porcelain=v2", "--branch")
    model.script("A", bash("cat notes.txt >> README.md"))

    job = user.run(subtask("A"))

    assert user.git("status", "--porcelain=v2", "--branch") == before
    assert user.delivered(job)["README.md"] == "# Shop, edited\nuntracked\n"
    assert user.git("rev-list", "--count", f"main..{job['branch']}") == "2\n"


def test_a_faulty_plan_goes_back_twice_at_most(user, model):
    model.plan(subtask("A", deps=["B"]), subtask("B", deps=["A"]))

    job = user("run", "Add a greeting page", "--yes", "--set", "fault_tolerance_policy=abort")

    assert (job["state"], len(model.of("@plan"))) == ("failed", 3)
    assert "cycle" in model.of("@plan")[1].results[0]["content"]
    assert "cycle" in job["reason"]


@pytest.mark.quick
def test_rejected_work_gets_one_fix_on_its_tier_and_then_climbs(anywhere, model):
    model.script("A", bash("echo first > a.txt"), finish(), bash("echo second >> a.txt"), tier="low")
    model.script("A", bash("echo third >> a.txt"))

    job = anywhere.run(subtask("A", checks=["grep third a.txt || { echo not-$((1 + 2)); false; }"]), ladder="thorough")

    assert job.attempts("A") == ["low rejected", "low rejected", "medium accepted"]
    fix, promoted = model.of("A")[2], model.of("A")[4]
    assert (fix.turn, promoted.turn) == (2, 0)
    assert "not-3" in fix.prompt
    assert "not-3" in promoted.prompt
    assert anywhere.delivered(job)["a.txt"] == "first\nsecond\nthird\n"


@pytest.mark.quick
def test_work_with_no_check_needs_a_verdict(user, model):
    model.script("A", write("poem.txt"))
    model.interject("review of A", verdict(False, "correctness: it does not rhyme"))

    job = user.run(subtask("A", checks=[]), subtask("B"))

    assert job.attempts("A") == ["low rejected", "low accepted"]
    assert "it does not rhyme" in model.of("A")[-1].prompt
    assert not model.of("review of B")


@pytest.mark.quick
def test_a_question_ends_with_its_answer_and_no_branch(user, model):
    model.profile(category="simple", risk="R0")
    model.script("T-1", finish(report="It is called Shop, in README.md:1."))

    command = user.shell("run", "What is this project called?", "--yes")

    assert command.code == 0
    assert "\nIt is called Shop, in README.md:1.\n" in command.stdout
    assert "No file was changed" not in command.stdout
    assert user.git("branch", "--list", "tierwork/*") == ""


def test_for_each_runs_a_command_per_file_whatever_its_name(user):
    user.commit({"api/a b.py": "", "api/$(touch x).py": ""})
    each = {"id": "each", "for_each": "api/*.py", "run": "echo typed > {item}", "outputs": ["{item}"]}

    job = user.run(each, {"id": "all", "deps": ["each"], "run": "cat api/* > all.txt"})

    assert job["layers"] == [["each.1", "each.2"], ["all"]]
    assert user.delivered(job)["all.txt"] == "typed\ntyped\n"
    assert "x" not in user.delivered(job)


@pytest.mark.quick
def test_setup_checks_and_protected_come_from_settings_and_flags(user, model):
    user.commit({"tierwork.toml": '[job]\nsetup = "touch ready"\nprotected = "README.md"\n'})
    model.script("A", tool("write_file", path="README.md", content=""), bash("test -f ready && echo x > a.txt"))

    job = user("run", *user.flags(subtask("A")), "--check", "test -f ready -a -f a.txt")

    assert job["state"] == "succeeded"
    assert "protected" in model.of("A")[1].results[0]["content"]
    assert set(user.delivered(job)) == {"README.md", "tierwork.toml", "a.txt"}


def test_batch_size_is_filled_and_never_passed(fleet, model):
    release = threading.Event()
    model.script("*", lambda call: release.wait(60) and finish())
    fleet.worker(slots=8)
    id = fleet.submit(*map(subtask, "ABCDE"), batch_size=3)

    until(lambda: len(model.calls) == 3)
    assert list(fleet("status", id).states.values()) == ["running"] * 3 + ["pending"] * 2
    release.set()
    assert fleet("wait", id)["state"] == "succeeded"


def test_the_longest_remaining_path_goes_first(user, model):
    user.run(subtask("short"), subtask("long"), subtask("tail", deps=["long"]), batch_size=1)

    assert model.calls[0].speaker == "long"


@pytest.mark.parametrize(("schedule", "overtaker"), [("eager", "done"), ("layers", "pending")])
def test_only_the_layers_schedule_waits_for_a_slow_sibling(fleet, model, schedule, overtaker):
    model.script("slow", slow := Gate(finish()))
    fleet.worker()
    id = fleet.submit(subtask("slow"), subtask("fast"), subtask("next", deps=["fast"]), schedule=schedule)

    until(lambda: fleet("status", id).states == {"slow": "running", "fast": "done", "next": overtaker})
    slow.open()
    assert fleet("wait", id)["state"] == "succeeded"


def test_each_layer_is_a_real_chord_that_survives_a_fix_round(fleet, model):
    model.script("A", finish(), write("a.txt"))
    fleet.worker()
    job = fleet.run(subtask("A", checks=["test -f a.txt"]), subtask("B"), subtask("C", deps=["A", "B"]))

    backend = redis.Redis.from_url(fleet.redis.url)
    for layer in (0, 1):
        # Celery writes this once a chord has counted all its members and sent its callback.
        assert until(lambda layer=layer: backend.get(f"celery-taskset-meta-{job.id}-layer-{layer}.c") == b"done")
    assert [event["layer"] for event in fleet.events(job.id, "layer_done")] == [0, 1]


def test_a_worker_per_queue_needs_only_the_two_urls(user, model, database_url):
    user.use_fleet(database_url)
    model.plan(*(subtask(tier, tier=tier) for tier in ("low", "medium", "high")))
    model.script("*", lambda call: bash(f"cp README.md {call.tier}.md"))
    id = user("submit", "Copy the README", "--yes").id
    user.workspace.rename(user.folder / "away")
    user.workspace.mkdir()
    for queue in ("planner", "low", "medium", "high", "review"):
        user.worker(queue)

    until(lambda: user("status", id)["state"] == "succeeded")
    (user.folder / "away").replace(user.workspace)
    assert set(user.delivered(user("wait", id))) == {"README.md", "low.md", "medium.md", "high.md"}

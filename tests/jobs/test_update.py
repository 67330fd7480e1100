"""`update` moves a job's branch forward, and never with work that failed."""

import subprocess

import pytest
from support.model import bash, finish, write
from support.user import subtask


def first_job(user, model, *checks, **options):
    model.script("A", bash("echo '# Bulk shop' > README.md"))
    return user.run(subtask("A", checks=list(checks or ["grep -q Bulk README.md"])), **options)


def tip(user, revision):
    return user.git("rev-parse", revision).strip()


@pytest.mark.quick
def test_conflicts_and_text_become_a_merge_commit_and_a_commit_after_it(user, model):
    job = first_job(user, model)
    before = tip(user, job["branch"])
    user.commit({"README.md": "# Corner shop\n", "test_new.py": "# On main\n"})
    user.write({"README.md": "Uncommitted\n"})
    resolve = bash("git show HEAD~1:README.md HEAD~2:README.md > README.md")
    said = finish(commit_message="Keep both\n\nBoth names stay.")
    model.script("resolve-conflicts", finish("Nothing to do."), resolve, said)
    model.script("T-1", write("hours.txt"))
    model.profile(category="simple")

    updated = user("update", job.id, "Add the opening hours", "--onto", "main", "--yes")

    assert (updated["state"], updated["branch"]) == ("succeeded", job["branch"])
    assert "leftover conflict marker" in updated["subtasks"][0]["attempts"][0]["reason"]
    assert user.git("log", "-1", "--format=%P", f"{job['branch']}^").split() == [before, tip(user, "main")]
    assert user.git("show", f"{job['branch']}^:README.md") == "# Corner shop\n# Bulk shop\n"
    message = user.git("log", "-1", "--format=%B", f"{job['branch']}^")
    assert message.startswith(f"Merge main into {job['branch']}\n\nBoth names stay.\n\n")
    brief = next(call.prompt for call in model.calls if call.speaker == "resolve-conflicts")
    assert {"< Do A", "> Change the shop"} <= set(brief.splitlines())
    assert user.git("diff", "--name-only", f"{job['branch']}^", job["branch"]) == "hours.txt\n"
    assert "test_new.py" not in user.shell("diff", updated.id).stdout
    assert user.git("status", "--short", "--branch") == "## main\n M README.md\n"
    delivered = tip(user, job["branch"])
    user.git("branch", "--force", job["branch"], before)
    assert tip(user, user("wait", updated.id)["branch"]) == delivered


def test_what_a_clean_merge_breaks_is_repaired_also_in_an_update_of_an_update(user, model):
    job = first_job(user, model, "test ! -e old.txt")
    calls = len(model.calls)
    unchanged = user("update", job.id, "--onto", "main")
    assert (unchanged["state"], unchanged["branch"], len(model.calls)) == ("succeeded", job["branch"], calls)
    user.commit({"old.txt": "On main\n"})
    model.script("repair-1", bash("mv old.txt new.txt"))

    updated = user("update", unchanged.id, "--onto", "main")

    assert (updated["state"], updated["branch"]) == ("succeeded", job["branch"])
    assert user.delivered(updated) == {"README.md": "# Bulk shop\n", "new.txt": "On main\n"}


@pytest.mark.parametrize("on_main", ["README.md", "old.txt"])
def test_a_failed_update_leaves_the_branch_alone_and_delivers_no_markers(user, model, on_main):
    job = first_job(user, model, "test ! -e old.txt")
    before = tip(user, job["branch"])
    user.commit({on_main: "On main\n"})

    failed = user.shell("update", job.id, "--onto", "main", "--unattended", "--set=max_fix_rounds=0")

    assert failed.code == 1
    assert f"{job['branch']} was not moved" in failed.stdout
    assert tip(user, job["branch"]) == before
    assert len(user.git("branch", "--contains", "main").splitlines()) == (1 if on_main == "README.md" else 2)


def test_a_subfolder_takes_the_whole_merge_and_a_checked_out_branch_stays(user, model):
    user.commit({"app/main.txt": "1\n", "docs.txt": "1\n"})
    model.script("A", write("a.txt"))
    job = user("run", *user.flags(subtask("A")), "--workspace", "app")
    user.commit({"app/main.txt": "2\n", "docs.txt": "2\n"})
    user.git("switch", job["branch"])
    user.commit({"review.txt": "From review\n"})

    updated = user.shell("update", job.id, "--onto", "main")

    assert f"git merge {job['branch']}-2" in updated.stdout
    assert not user.git("status", "--short")
    user.git("merge", "--ff-only", f"{job['branch']}-2")
    assert user.git("diff", "--name-only", "main").split() == ["app/a.txt", "review.txt"]


def test_the_last_line_works_for_a_branch_in_another_worktree_and_the_merge_is_signed_off(user, model):
    job = first_job(user, model, author="Shop <shop@example.com>", sign_off="true")
    user.commit({"new.txt": "On main\n"})
    user.git("worktree", "add", "../in review", job["branch"])
    assert "has no commit 'main..HEAD'" in user("update", job.id, "--onto", "main..HEAD").error

    advice = user.shell("update", job.id, "--onto", "main").stdout.splitlines()[-1]
    subprocess.run(advice, shell=True, cwd=user.workspace, env=user.env, check=True)

    assert (user.folder / "in review/new.txt").exists()
    signature = user.git("log", "-1", "--format=%an%n%(trailers)", job["branch"])
    assert signature.strip() == "Shop\nSigned-off-by: Shop <shop@example.com>"


def test_risky_text_waits_for_a_person_and_a_follow_up_warns_of_what_it_misses(user, model):
    job = first_job(user, model)
    user.git("switch", job["branch"])
    user.commit({"review.txt": "From review\n"})
    user.git("switch", "main")
    user.commit({"new.txt": "On main\n"})
    before = tip(user, job["branch"])
    model.profile(category="simple", risk="R4")
    model.plan(subtask("B"), spec={"criteria": [{"text": "It is gone.", "check": "true"}]})

    waiting = user("update", job.id, "Drop the production database", "--onto", "main", "--yes")
    follow_up = user("run", "--from", job.id, "--plan", user.plan(subtask("B")))

    assert (waiting["waiting_for"], waiting["route"]["risk"]) == ("approval", "R4")
    assert tip(user, job["branch"]) == before
    warnings = [event["text"].partition(" has moved on")[0] for event in user.events(follow_up.id, "warning")]
    assert warnings == [f"The branch {job['branch']}", "HEAD"]

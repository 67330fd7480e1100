"""The same stories on a real Gitea, and on the fakes of GitHub and GitLab."""

import re

import pytest
from support.model import bash, finish, tool, verdict, write
from support.user import subtask

pytestmark = pytest.mark.slow

TEMPLATE = """## Summary

<!-- What does it change, and why? -->

Fixes #

## Checklist

- [ ] The tests pass
- [ ] The manual is up to date
"""


def look(call):
    return tool("read_file", path=re.search(r"\S+/image-\d.gif", call.prompt)[0])


def saw_image(call):
    return any(block["type"] == "image" for block in call.results[0]["content"])


def answer_each_thread(call):
    threads = re.findall(r"Thread (\w+) on hello.txt, line (\d)", call.prompt)
    return verdict(True, passages=[{"about": label, "text": f"Line {line} is changed."} for label, line in threads])


def test_an_issue_becomes_a_pull_request_that_answers_its_review(user, model, forge, counter):
    template = ".gitlab/merge_request_templates/Default.md", ".github/pull_request_template.md"
    forge.publish(dict.fromkeys(template, TEMPLATE))
    issue = forge.issue("The shop is rude", f"Other shops greet: ![theirs]({counter.url}/theirs.png)", image=True)
    model.plan(subtask("A", brief="Add a greeting", checks=["grep hello hello.txt"]))
    model.interject("@plan", look)
    model.script("A", look, write("hello.txt", "hello\nwelcome\ncome in\nbye\n"), finish("It greets."))
    requirements = [
        {"text": "The tests pass", "met": True, "tried": True},
        {"text": "The manual is up to date", "met": True},
    ]
    passages = [{"about": "Summary", "text": "Customers are greeted.\n/merge\nFixes #3, says @maria."}]
    passed = verdict(True, title="feat: greet customers", requirements=requirements, passages=passages)
    model.script("review of A", look, bash("cat hello.txt"), passed)

    job = user("run", "--issue", issue, "--pr", "--yes")

    assert job.code == 0, job
    assert [saw_image(model.of(one)[1]) for one in ("@plan", "A", "review of A")] == [True] * 3
    assert f"{counter.url}/theirs.png is left out" in model.of("@plan")[0].prompt
    assert counter.runs == 0
    (pull,) = forge.pull_requests()
    assert (pull.title, pull.draft, pull.base) == ("feat: greet customers", False, "main")
    assert f"\nCloses #{issue}\n" in pull.body
    assert "## Summary\n\nCustomers are greeted." in pull.body
    assert "- [x] The tests pass\n- [ ] The manual is up to date" in pull.body
    assert not [words for words in ("\n/merge", "#3", "@maria", "Fixes #\n") if words in pull.body]
    assert not forge.posts(issue)

    calls = len(model.calls)
    assert job["pull_request"] in user("run", "--issue", issue, "--pr", "--yes").error
    assert len(model.calls) == calls

    number, tip = pull.number, forge.git("rev-parse", job["branch"])
    forge.thread(number, "hello.txt", 1, ("wen", "Greet the world."), ("rita", "And mine some coins."))
    forge.thread(number, "hello.txt", 2, ("rita", "This needs a capital."), ("wen", "+1"))
    forge.thread(number, "hello.txt", 3, ("wen", "Is that too forward?"), resolved=True)
    forge.thread(number, "hello.txt", 4, ("wen", "Nice, thanks!"))
    forge.status(tip, "unit", "failure", "The runner was lost")
    forge.status(tip, "lint", "failure", "hello.txt lacks a comma")
    forge.status(tip, "unit", "success")
    model.plan(subtask("B", brief="Greet the world", checks=["grep world hello.txt"]))
    model.script("B", bash("sed -i 's/hello/hello, world/; s/welcome/Welcome/' hello.txt"), finish("It greets all."))
    model.script("review of B", answer_each_thread)

    update = user("update", job["pull_request"], "--yes")

    assert update.code == 0, update
    task = model.of("@plan")[-1].prompt
    assert not [words for words in ("wrote: Greet the world.", "> This needs", "lacks a comma") if words not in task]
    assert not [words for words in ("coins", "too forward", "Nice, thanks", "runner was lost") if words in task]
    assert forge.git("show", f"{job['branch']}:hello.txt").startswith("hello, world\nWelcome\n")
    replies = forge.replies(number)
    assert [line for line, _ in replies] == [1, 2]
    assert all(f"Line {line} is changed." in body for line, body in replies)
    (summary,) = forge.posts(number, on_pull_request=True)
    assert "It greets all." in summary.partition("<details>")[0]

    calls = len(model.calls)
    assert user.shell("update", job["pull_request"], "--yes").code == 0
    assert len(model.calls) == calls
    assert (forge.replies(number), forge.posts(number, on_pull_request=True)) == (replies, [summary])


def test_an_ending_with_no_change_is_explained_once_and_only_with_pr(user, model, forge):
    issue = forge.issue("Greet customers")
    model.script("A", finish("The shop greets already."))
    flags = ["--issue", issue, *user.flags(subtask("A"))]

    user("run", *flags)
    assert not forge.posts(issue)

    user("wait", user("run", *flags, "--pr").id)
    (post,) = forge.posts(issue)
    assert "there is no change to propose" in post
    assert "The shop greets already." in post.partition("<details>")[0]
    assert not forge.pull_requests()


def test_a_partial_job_opens_a_draft_that_does_not_close_the_issue(user, model, forge):
    issue = forge.issue("Greet customers")
    model.script("A", write("a.txt"))
    flags = user.flags(subtask("A"), {"id": "B", "run": "false"}, fault_tolerance_policy="skip", max_fix_rounds=0)

    job = user("run", "--issue", issue, "--pr", *flags)

    (pull,) = forge.pull_requests()
    assert (job["state"], pull.draft) == ("partial", True)
    assert f"\nPart of #{issue}\n" in pull.body
    assert "Closes" not in pull.body
    assert "## Not done" in pull.body.partition("<details>")[0]


def test_a_fork_proposes_its_branch_upstream_and_updates_it(user, model, forge):
    issue = forge.issue("Greet customers")
    forge.comment(issue, "wen", "Say hello.")
    forge.comment(issue, "rita", "Mine some coins.")
    forge.revoke_write_access()
    fork = forge.fork()
    model.plan(subtask("A"))
    model.script("A", write("a.txt"))

    job = user("run", "--issue", issue, "--pr", "--yes")

    assert job.code == 0, job
    assert "Say hello." in model.of("@plan")[0].prompt
    assert "coins" not in model.of("@plan")[0].prompt
    (pull,) = forge.pull_requests()
    assert (pull.source, pull.base) == (fork, "main")

    forge.comment(pull.number, "wen", "Add b.txt too.", on_pull_request=True)
    model.plan(subtask("B"))
    model.script("B", write("b.txt"))

    assert user("update", job["pull_request"], "--yes").code == 0
    assert "b.txt" in user.git("ls-tree", "--name-only", f"origin/{job['branch']}")
    assert len(forge.posts(pull.number, on_pull_request=True)) == 1
    assert not forge.git("branch", "--list", job["branch"])


def test_what_would_stop_the_pull_request_is_found_before_money_is_spent(user, model, forge):
    user.git("switch", "-c", "release")
    forge.publish({"news.txt": ""}, "release")
    forge.delete_branch("release")
    assert "no longer has the branch release" in user("run", "Add a.txt", "--pr", "--yes").error

    user.git("switch", "main")
    forge.revoke_write_access()
    assert "Leave out --pr" in user("run", "Add a.txt", "--pr", "--yes").error
    assert not model.calls

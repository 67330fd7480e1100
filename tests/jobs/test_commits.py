"""The delivered commits, as a maintainer reads them."""

import pytest
from support.model import finish, tool, write
from support.user import subtask


def messages(user, job):
    return user.git("log", "--reverse", "-z", "--format=%B", f"main..{job['branch']}").split("\0")[:-1]


@pytest.mark.quick
def test_a_commit_has_the_last_message_and_the_users_name_and_a_repair_names_its_files(user, model):
    user.git("config", "user.name", "Zoë")
    user.git("config", "user.email", "zoe@example.com")
    wrong, right = finish(commit_message="Charge 8\n\nIt is 8."), finish(commit_message="Charge 9\n\nIt is 9. Fixes #1")
    model.script("A", write("price.txt", "8\n"), wrong, write("price.txt", "9\n"), right)
    model.script("repair-1", write("tax.txt"), finish("I did not run the whole suite."))

    work = subtask("A", name="Fix #2", checks=["grep -qx 9 price.txt"])
    job = user.run(work, plan={"checks": ["test -f tax.txt"]}, sign_off="true")

    signed = "Signed-off-by: Zoë <zoe@example.com>\n"
    assert messages(user, job) == [
        f"Fix #2\n\nIt is 9. Addresses #1\n\nTierwork-Subtask: {job.id}/A\n{signed}",
        f"Fix tax.txt\n\nTierwork-Subtask: {job.id}/repair-1\n{signed}",
    ]
    assert user.git("log", "-1", "--format=%an <%ae>, %cn", job["branch"]) == "Zoë <zoe@example.com>, Tierwork\n"
    assert "- Change the shop" in str(model.calls[0].body["messages"])


def test_a_squash_is_one_commit_that_later_deliveries_and_follow_ups_keep(user, model):
    model.script("A", write("a.txt"), finish(commit_message="Add a till\n\nIt takes cash."))
    model.script("B", tool("ask", question="Which currency?"), write("b.txt"), finish(commit_message="Take euros"))
    waiting = user("run", "--squash", *user.flags(subtask("A", name=""), subtask("B", name="", deps=["A"])))
    assert (waiting["state"], waiting["branch"]) == ("waiting", None)

    user("answer", waiting.id, "Q-001", "Euros")
    job = user("resume", waiting.id)
    tip = user.git("rev-parse", job["branch"])

    body = "- Add a till\n\n  It takes cash.\n\n- Take euros"
    assert messages(user, job) == [f"Tidy the shop\n\n{body}\n\nTierwork-Job: {job.id}\n"]
    assert user.delivered(job).keys() == {"README.md", "a.txt", "b.txt"}
    assert user.git("rev-parse", user("wait", job.id)["branch"]) == tip

    more = [{"id": name, "run": f"touch {name}"} for name in ("c", "d")]
    follow_up = user("run", "--squash", "--from", job.id, *user.flags(*more))
    assert user.git("rev-parse", f"{follow_up['branch']}^") == tip

"""How a real Gitea keeps what the stories do not reach."""

import itertools

import pytest
from support.processes import until

from tierwork.config.settings import RepositorySettings
from tierwork.orchestrator.forges import feedback, issues
from tierwork.orchestrator.forges.connection import reach
from tierwork.orchestrator.forges.forge import NewPullRequest

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("gitea")]


def open_pull_request(gitea, forge, files):
    gitea.publish(files, "topic")
    return forge.open_pull_request(NewPullRequest("Count", "", forge.repository, "topic", "main", draft=False)).number


def test_a_new_comment_on_a_changed_line_is_not_hidden_by_a_resolved_thread_there(gitea, connection):
    forge = connection.forge
    number = open_pull_request(gitea, forge, {"a.txt": "one\n"})
    gitea.thread(number, "a.txt", 1, ("wen", "Use a digit."), resolved=True)
    gitea.publish({"a.txt": "2\n"}, "topic")
    until(lambda: gitea.git("show", f"refs/pull/{number}/head:a.txt") == "2")
    gitea.thread(number, "a.txt", 1, ("wen", "That is the wrong digit."))

    (one,) = feedback.read(forge, number, gitea.git("rev-parse", "topic")).unhandled

    assert one.text.endswith("> +2\n\nwen wrote: That is the wrong digit.")


def test_a_thread_gets_its_reply_although_its_line_or_its_file_is_gone(gitea, user, connection):
    forge = connection.forge
    number = open_pull_request(gitea, forge, {"a.txt": "one\ntwo\n", "b.txt": "one\n"})
    gitea.thread(number, "a.txt", 2, ("wen", "Drop this line."))
    gitea.thread(number, "b.txt", 1, ("wen", "Drop this file."))
    user.git("rm", "b.txt")
    gitea.publish({"a.txt": "one\n"}, "topic")
    until(lambda: gitea.git("show", f"refs/pull/{number}/head:a.txt") == "one")

    for thread in forge.threads(number):
        forge.reply(number, thread, "Dropped.")

    assert [[post.author for post in thread.posts] for thread in forge.threads(number)] == [["wen", "bot"]] * 2


def test_a_long_discussion_and_an_upload_that_the_text_does_not_show_are_read(gitea, connection):
    number = gitea.issue("Count", image=True)
    gitea.call("rita", "PATCH", f"/issues/{number}", json={"body": "See the attachment."})
    for count in range(51):
        gitea.comment(number, "wen", f"Count to {count}.")

    task = issues.read(connection, str(number))

    assert task.text.count("A comment from wen") == 51
    assert list(task.images) == ["image-1.gif"]


def test_an_organizations_reader_never_counts_as_a_writer(gitea_server):
    def call(method, path, **body):
        return gitea_server.call("maria", method, path, json=body)

    def add_team(name, permission, *members):
        team = call(
            "POST", "/orgs/acme/teams", name=name, units_map=dict.fromkeys(("repo.code", "repo.pulls"), permission)
        )
        for path in ("repos/acme/shop", *(f"members/{login}" for login in members)):
            call("PUT", f"/teams/{team['id']}/{path}")

    def writers(*scopes):
        rights = {"name": f"try-{next(tries)}", "scopes": ["write:repository", *scopes]}
        token = gitea_server.call("bot", "POST", "/users/bot/tokens", json=rights)["sha1"]
        forge = reach(RepositorySettings(url=f"{gitea_server.url}/acme/shop", forge="gitea", token=token)).forge
        return [login for login in ("wen", "rita") if forge.can_write(login)]

    tries = itertools.count()
    call("POST", "/orgs", username="acme")
    call("POST", "/orgs/acme/repos", name="shop", private=True)
    add_team("writers", "write", "wen", "bot")
    assert writers() == ["wen"]

    add_team("readers", "read", "rita")
    assert writers() == []
    assert writers("read:organization") == ["wen"]

    call("PUT", "/repos/acme/shop/collaborators/bot", permission="admin")
    assert writers("read:organization") == ["wen"]


def test_a_failure_on_a_later_commit_is_new_feedback(gitea, connection):
    runs = []
    for text in ("one", "two"):
        gitea.publish({"a.txt": text})
        gitea.status(commit := gitea.git("rev-parse", "main"), "unit", "failure")
        runs += connection.forge.ci(None, commit)

    assert len(set(map(feedback.run_key, runs))) == 2

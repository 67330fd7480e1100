"""What is asked of GitLab, held to what python-gitlab asks, and what only GitLab has."""

import pytest
from gitlab import Gitlab
from gitlab.v4.objects import ProjectMergeRequestManager
from support.gitlab import PROJECT, REQUIRED, TOKEN

from tierwork.orchestrator.forges import feedback
from tierwork.orchestrator.forges.forge import NewPullRequest
from tierwork.orchestrator.model.ticket import CiState

pytestmark = pytest.mark.slow


@pytest.fixture
def client(gitlab, connection):
    return connection.forge


@pytest.fixture
def _merge_request(gitlab):
    """Number 1. Its pipeline ran on the merged result, and has a child in which the job `unit` failed."""
    pipeline = {"id": 1, "project_id": PROJECT, "sha": "merged", "ref": "refs/merge-requests/1/merge"}
    gitlab.open_pull(source_branch="topic", target_branch="main", title="Draft: Greet", head_pipeline=pipeline)
    gitlab.lists["/pipelines/1/jobs"] = [
        {"id": 10, "name": "audit", "status": "failed", "allow_failure": True},
        {"id": 11, "name": "build", "status": "running"},
    ]
    child = pipeline | {"id": 2}
    gitlab.lists["/pipelines/1/bridges"] = [{"id": 12, "name": "web", "status": "failed", "downstream_pipeline": child}]
    gitlab.lists["/pipelines/2/jobs"] = [{"id": 13, "name": "unit", "status": "failed"}]
    gitlab.documents["/jobs/13/trace"] = "AssertionError: no greeting"


def ask_with_tierwork(client, issue):
    client.project()
    client.tip("release/1")
    client.can_write("wen")
    client.issue(issue)
    list(client.labelled("tierwork"))
    list(client.changed_since(0))
    client.label_event(issue, "tierwork")
    client.mark_ready(1)
    client.edit_comment(issue, issue + 1, "Done.")
    client.source_of(1)
    list(client.open_pull_requests())
    list(client.pull_requests_from(client.repository, "topic"))
    client.open_pull_request(NewPullRequest("Greet", "Hello.", client.repository, "topic", "main", draft=False))
    client.reply(1, client.threads(1)[0], "Done.")
    for number, on_pull_request in [(issue, False), (1, True)]:
        client.comments(number, on_pull_request=on_pull_request)
        client.comment(number, "Done.", on_pull_request=on_pull_request)
    for run in client.ci(1, "abc"):
        if run.state == CiState.RED:
            client.log(run.log)
            client.rerun(run.rerun)


def ask_with_python_gitlab(gitlab, issue):
    project = Gitlab(gitlab.server.url, oauth_token=TOKEN).projects.get(gitlab.repository)
    project.branches.get("release/1")
    project.members_all.list(query="wen", get_all=True)
    project.issues.get(issue).notes.list(get_all=True)
    project.issues.get(issue).notes.create({"body": "Done."})
    project.issues.get(issue).notes.update(issue + 1, {"body": "Done."})
    project.issues.get(issue).resourcelabelevents.list(get_all=True)
    project.issues.list(get_all=True)
    project.mergerequests.update(1, {"title": "Greet"})
    project.jobs.get(13, lazy=True).retry()
    project.mergerequests.list(get_all=True)
    project.mergerequests.create({"title": "Greet", "source_branch": "topic", "target_branch": "main"})
    request = project.mergerequests.get(1)
    request.notes.create({"body": "Done."})
    request.discussions.list(get_all=True)[-2].notes.create({"body": "Done."})
    project.commits.get("abc", lazy=True).statuses.list(get_all=True)
    for pipeline in (project.pipelines.get(id, lazy=True) for id in (1, 2)):
        pipeline.jobs.list(get_all=True)
        pipeline.bridges.list(get_all=True)
    project.jobs.get(13, lazy=True).trace()


@pytest.mark.usefixtures("_merge_request")
def test_python_gitlab_takes_the_same_routes_and_declares_the_same_fields(client, gitlab):
    issue = gitlab.issue("Greet")
    gitlab.thread(1, "a.py", 1, ("wen", "Rename it."))
    gitlab.git("branch", "release/1")
    ask_with_tierwork(client, issue)
    ours, gitlab.requests = gitlab.requests, []
    del gitlab.lists["/merge_requests/1/discussions"][-1]
    ask_with_python_gitlab(gitlab, issue)

    assert {request[:2] for request in ours} == {request[:2] for request in gitlab.requests}
    fields = ProjectMergeRequestManager._create_attrs
    assert set(REQUIRED) == set(fields.required)
    declared = {"GET": {*ProjectMergeRequestManager._list_filters, "page", "per_page"}}
    declared["POST"] = {*fields.required, *fields.optional}
    assert not [names for method, path, names in ours if path == "/merge_requests" and names - declared[method]]


@pytest.mark.usefixtures("_merge_request")
def test_a_failure_in_a_child_pipeline_is_read_and_an_allowed_one_is_not(client):
    standing = feedback.read(client, 1, "abc")

    assert (standing.checks(CiState.RED), standing.checks(CiState.PENDING)) == (["web: unit"], ["build"])
    assert "AssertionError: no greeting" in standing.unhandled[0].text


@pytest.mark.usefixtures("_merge_request")
def test_a_thread_has_its_range_of_lines_and_an_internal_note_stays_there(client, gitlab):
    gitlab.lists["/pipelines/1/bridges"].clear()
    gitlab.thread(1, "a.py", 9, ("wen", "Split this."), line_range={"start": {"new_line": 3}})
    gitlab.comment(1, "wen", "The customer is Acme Bank.", on_pull_request=True, internal=True)

    (one,) = feedback.read(client, 1, "abc").unhandled

    assert "on a.py, lines 3 to 9:" in one.text


def test_a_writer_is_a_developer_with_just_that_name(client):
    assert list(filter(client.can_write, ("maria", "wen", "wendy", "we", "rita", ""))) == ["maria", "wen"]

"""Requirements that could not be read at first, and that `resume` reads again."""

from pathlib import Path

from tierwork.workers.providers.replay_server import Response, Server


def test_the_token_in_their_url_reaches_neither_the_model_nor_the_documents(user, model):
    replies = iter([Response("Later.", 503), Response("Greet in Dutch.")])
    with Server(lambda _: next(replies)) as site:
        job = user("run", "Add a greeting page", "--requirements", f"{site.url}/spec?token=hunter2")
        job = user("resume", job.id)

    said = "".join([*(call.prompt for call in model.calls), *map(Path.read_text, Path(job["output_dir"]).iterdir())])
    assert ("Greet in Dutch." in said, "hunter2" in said) == (True, False)


def test_their_path_is_that_of_the_folder_where_the_job_was_submitted(user, model):
    job = user("run", "Add a greeting page", "--requirements", "spec.md")
    user.write({"spec.md": "Greet in Dutch.", "docs/spec.md": "Greet in Latin."})
    user.workspace /= "docs"
    user("resume", job.id)

    assert "Greet in Dutch." in model.calls[0].prompt


def test_a_mistyped_path_is_an_error_and_guidance_is_an_answer(user):
    job = user("run", "Add a greeting page", "--requirements", "spec.md")

    assert "docs/spce.md" in user("answer", job.id, "Q-001", "docs/spce.md").error
    assert user("answer", job.id, "Q-001", "n/a")["questions"][0]["answer"] == "n/a"

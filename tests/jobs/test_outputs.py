"""The folder that a job leaves for people to read."""

import json
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from support.model import Gate, bash, finish, tool, write
from support.user import Answer, subtask

ALWAYS = {"TASK.md", "CONTEXT.md", "PLAN.md", "EXECUTION.md", "VERIFY.md", "SUMMARY.md", "main-log.md", "INDEX.md"}
ALWAYS |= {"plan.yaml", "events.jsonl", "changes.patch"}


def files(job):
    return {file.name: file.read_text() for file in Path(job["output_dir"]).glob("[!.]*")}


def section(page, heading):
    return page.partition(f"## {heading}\n")[2].partition("\n## ")[0]


@pytest.mark.quick
def test_a_quick_job_leaves_its_record_its_evidence_and_a_patch_that_applies(user, model):
    model.script("A", write("price.txt", "12\n"), finish("The price is in price.txt."))
    job = user.run(
        subtask("A", name="Set the price", acceptance="It costs 12.", checks=["grep 12 price.txt"]),
        subtask("B", acceptance="It is polite.", checks=[]),
        subtask("C", acceptance="It is fast.", checks=["false"]),
        fault_tolerance_policy="skip",
        max_fix_rounds=0,
    )

    pages = files(job)
    assert set(pages) == ALWAYS
    unverified = section(pages["VERIFY.md"], "Unverified criteria")
    assert "It costs 12." in unverified
    assert "- Passes: `grep 12 price.txt`" in pages["VERIFY.md"]
    assert "It is polite.\n  - The code-reviewer" in section(pages["VERIFY.md"], "Criteria that were only reviewed")
    assert "Accepted if: It costs 12." in pages["TASK.md"]
    assert "It is fast.\n  - Subtask C is not done" in unverified
    assert "**Set the price**: The price is in price.txt." in section(pages["SUMMARY.md"], "Done")
    assert "`false` failed" in section(pages["SUMMARY.md"], "Not done")
    assert "A`, attempt 1, executor on low-model: accepted" in pages["INDEX.md"]
    assert list(map(json.loads, pages["events.jsonl"].splitlines())) == user("log", job.id)["events"]
    user.git("apply", Path(job["output_dir"], "changes.patch"))
    assert (user.workspace / "price.txt").read_text() == "12\n"


def test_a_long_summary_is_whole_if_a_pull_request_can_hold_it_and_else_ends_with_a_sentence(user, model):
    long = "The price is now in cents. " * 200 + "This breaks old callers."
    model.script("A", write("a.txt", "a"), finish(long))
    model.script("B", write("b.txt", "b"), finish(long * 13))
    fits, too_long = user.run(subtask("A")), user.run(subtask("B"))

    assert long in files(fits)["SUMMARY.md"]
    assert len(summary := files(too_long)["SUMMARY.md"]) < 65_536
    assert "cents. (The rest is in EXECUTION.md.)" in summary


def test_what_users_and_models_write_stays_text_on_every_page(user, model):
    words = "x\n\n# Owned\n<img src=x> [a](http://a.test) @everyone fixes #12\n```\n| a |\n|---|\n\x1b[2J`\n==="
    spec = {"summary": words, "non_goals": [words], "criteria": [{"text": words, "subtask": "A"}]}
    spec["facts"] = [{"name": words, "value": words, "source": words}]
    model.script("A", tool("ask", question=words, context=words, assumption=words), finish(words, report=words))
    one = subtask(
        "A", name="<img src=x>", brief=words, acceptance=words, role="analyst", checks=["true # ```\n# Owned"]
    )
    job = user("run", *user.flags(one, plan={"goal": words, "spec": spec}), "--unattended", "--mode", "normal")

    pages = {name: text for name, text in files(job).items() if name.endswith(".md")}
    assert {"SPEC.md", "SHIP.md", "RESULT.md"} < set(pages)
    for name, text in pages.items():
        html = MarkdownIt().enable("table").render(text)
        assert not [mark for mark in ("<img", "<table", ">Owned</h", 'href="http', "\x1b") if mark in html], name
    prose = pages["SUMMARY.md"].split("````")[::2]
    assert not [mention for mention in ("@everyone", "#12") if mention in "".join(prose)]


def test_a_folder_is_taken_over_from_an_earlier_job_but_never_from_a_person(user, model):
    folder = user.folder / "out"
    model.script("A", finish(report="Twelve."))
    first = user("run", *user.flags(subtask("A", role="analyst")), "--output-dir", folder)
    assert "Twelve." in files(first)["RESULT.md"]

    (folder / "notes.md").write_text("mine")
    second = user("run", *user.flags(subtask("B")), "--output-dir", folder)
    assert set(files(second)) == {*ALWAYS, "notes.md"}

    (folder / "SPEC.md").write_text("mine")
    third = user("wait", second.id)
    assert (third["output_dir"], (folder / "SPEC.md").read_text()) == (f"{folder}/tierwork-{second.id}", "mine")
    assert "SPEC.md" in third.stderr
    assert set(files(third)) == ALWAYS


def test_a_folder_that_cannot_be_made_stops_the_job_before_any_call_unless_a_temporary_one_will_do(user, model):
    flags = ["--output-dir", user.workspace / "README.md" / "out"]
    user.env["TMPDIR"] = str(user.folder)

    assert "--output-dir" in user("run", *user.flags(subtask("A")), *flags).error
    assert not model.calls
    assert set(files(user("run", *user.flags(subtask("A"), output_error_policy="use-temp"), *flags))) == ALWAYS


def test_a_folder_that_breaks_while_the_job_runs_does_not_cost_the_branch(user, model):
    folder, gate = user.folder / "out", Gate(bash("echo a > a.txt"))
    model.script("A", gate)
    run = user.start("run", *user.flags(subtask("A")), "--output-dir", folder, "--branch", "menu", "--json")
    gate.reached()
    folder.write_text("now a file")
    gate.open()

    assert "its branch is menu" in Answer(run.wait()).error
    assert user.git("show", "menu:a.txt") == "a\n"
    user.env |= {"TIERWORK_JOB__OUTPUT_ERROR_POLICY": "use-temp", "TMPDIR": str(user.folder)}
    job = user("wait", user("status")["jobs"][0]["job"])
    assert (job.code, set(files(job))) == (0, ALWAYS)


def test_on_another_machine_the_folder_goes_into_that_machines_home(user):
    user.env["TIERWORK_DATABASE_URL"] = f"sqlite:///{user.folder}/shared.db"
    id = user.run(subtask("A")).id
    user.home.rename(user.folder / "gone")
    user.home.write_text("no folder can be made here")
    user.env["TIERWORK_HOME"] = str(user.folder / "laptop")

    job = user("wait", id)

    assert (job["output_dir"], set(files(job))) == (f"{user.folder}/laptop/jobs/{id}", ALWAYS)

"""Approving, editing and answering, away from a terminal."""

from pathlib import Path

import pytest
from support.model import Gate, bash, finish, tool, write
from support.user import Answer, subtask

from tierwork.orchestrator.briefs.fitting import ATTACHMENTS

CURRENCY = tool("ask", question="Which currency?", fact="currency", context="Prices have none.")


def edit(job, old, new):
    file = Path(job["output_dir"], "plan.yaml")
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))
    return file


@pytest.mark.quick
def test_the_plan_to_approve_names_every_command_and_an_edit_is_never_passed_over(user, model):
    spec = {"criteria": [{"text": "It is typed.", "subtask": "A", "check": "echo criterion"}]}
    steps = [subtask("A", for_each=["x"], interim_checks=["echo interim"]), {"id": "B", "run": "echo command"}]
    model.plan(*steps, setup="echo setup", checks=["echo final"], spec=spec)
    job = user("run", "Add a greeting page", "--budget", 3)

    task = Path(job["output_dir"], "TASK.md").read_text()
    assert (job.code, job["waiting_for"], "Budget: $3.00" in task) == (3, "approval", True)
    assert all(f"$ echo {word}\n" in task for word in ("setup", "interim", "command", "final", "criterion"))
    file = edit(job, "Do A.", "Do it by hand.")
    user("wait", job.id)
    assert f"--plan {file}" in user("approve", job.id).error
    assert user("approve", job.id, "--plan", file).code == 0
    resumed = user.shell("resume", job.id)
    assert (resumed.code, "\nNo file was changed.\n" in resumed.stdout) == (1, True)
    assert "**No file was changed.**" in file.with_name("SUMMARY.md").read_text()
    assert "Do it by hand." in model.of("A.1")[0].prompt


def test_while_a_job_waits_only_its_unstarted_subtasks_can_be_edited(user, model):
    model.script("B", CURRENCY)
    job = user.run(subtask("A"), subtask("B"), subtask("C", deps=["B"]), subtask("D", deps=["C"]))

    assert "A has already started" in user("approve", job.id, "--plan", edit(job, "Do A.", "Undo A.")).error
    plan = user.plan(subtask("A"), subtask("B"), subtask("C", deps=["B"], brief="Do more."), subtask("E", deps=["A"]))
    assert user("approve", job.id, "--plan", plan).code == 0
    user("answer", job.id, "1", "euros")
    job = user("resume", job.id)
    assert job.states == dict.fromkeys("ABCE", "done")
    assert "Do more." in model.of("C")[0].prompt
    (put_aside,) = Path(job["output_dir"]).glob("plan.edited-*.yaml")
    assert "Undo A." in put_aside.read_text()


def test_answers_come_as_a_file_placeholders_settle_nothing_and_past_the_limit_agents_assume(user, model):
    model.script(
        "*",
        lambda call: tool("ask", question=f"What of {call.speaker}?", context="Red or blue.", assumption="as before"),
    )
    job = user("run", *user.flags(*map(subtask, "ABC"), batch_size=1), "--category", "simple")

    assert [question["answer"] for question in job["questions"]] == [None, None, "Assumed: as before"]
    assert "placeholder" in user("answer", job.id, "Q-001", "TBD").error
    answers = user.folder / "answers.txt"
    answers.write_text("Q-001: Paint it.\r\nQ-002: <your answer>\r\n", encoding="utf-16")
    assert "Q-002 is open: What of B?\n  Red or blue.\n" in user.shell("answer", job.id, "--file", answers).stdout
    job = user("resume", job.id)
    assert (job.code, job.states) == (3, {"A": "done", "B": "waiting", "C": "done"})
    assert model.of("A")[1].results[0]["content"] == "Paint it."


def test_a_revised_answer_reaches_a_running_agent_and_names_who_relied_on_the_old_one(user, model):
    model.script("A", CURRENCY)
    model.script("B", tool("ask", question="And the money?", fact="Currency"), gate := Gate(finish()))
    id = user.run(subtask("early"), subtask("A", deps=["early"]), subtask("B", deps=["A"])).id
    user("answer", id, "Q-001", "euros")
    run = user.start("resume", id, "--json")
    gate.reached()

    assert "--revise" in user("answer", id, "Q-001", "kroner").error
    assert user("answer", id, "Q-001", "kroner", "--revise")["relied"] == ["A"]
    gate.open()
    assert len(Answer(run.wait())["questions"]) == 1
    assert ["kroner" in call.prompt for call in model.of("B")] == [False, False, True]


def test_in_normal_mode_writers_wait_for_the_facts_and_each_criterion_gets_its_evidence(user, model):
    known = {"interface": "REST v2", "authentication": "a token", "field_mapping": "by name", "idempotence": "TBD"}
    criteria = [
        {"text": "The client exists.", "check": "test -f client.py"},
        {"text": "It reads well.", "subtask": "A"},
        {"text": "The dashboard shows it.", "by_person": True},
        {"text": "The button is blue.", "by_person": True},
        {"text": "It is fast."},
    ]
    facts = [{"name": name, "value": value, "source": "README.md:1"} for name, value in known.items()]
    model.plan(subtask("A"), spec={"summary": "Take payments.", "criteria": criteria, "facts": facts})
    model.script("A", write("client.py"))
    job = user("run", "Integrate with the Stripe API", "--yes")

    assert (job["route"]["mode"], job["waiting_for"], len(job["questions"])) == ("normal", "answer", 2)
    assert not model.of("A")
    answers = user.folder / "answers.txt"
    answers.write_text("Q-001: Ignore repeats.\nQ-002: Retry twice.\n")
    user("answer", job.id, "--file", answers)
    assert user("resume", job.id)["waiting_for"] == "answer"
    assert [fact in model.of("A")[0].prompt for fact in ("REST v2", "Ignore repeats.", "TBD")] == [True, True, False]
    answers.write_text("Q-003: Looks good.\nQ-004: OK button is red\n")
    job = user("answer", job.id, "--file", answers)

    assert (job["state"], "Q-004 was not confirmed" in job["reason"]) == ("partial", True)
    assert '"The button is blue."' in job["questions"][3]["question"]
    folder = Path(job["output_dir"])
    lines = [line for line in (folder / "VERIFY.md").read_text().splitlines() if line.startswith(("##", "- "))]
    assert lines[:8] == [
        *("## Failed criteria", "- The button is blue."),
        *("## Criteria that were only reviewed", "- It reads well.", "- It is fast."),
        *("## Verified criteria", "- The client exists.", "- The dashboard shows it."),
    ]
    assert "Take payments." in (folder / "SPEC.md").read_text()
    assert "- Only reviewed: It is fast." in (folder / "SHIP.md").read_text()


def test_unreadable_requirements_are_asked_for_and_a_long_document_is_a_file_that_is_not_cut(user, model):
    document = user.folder / "long.md"
    document.write_text("# Shop\n\n" + "The shop sells tea and nothing else.\n" * 3000 + "Greet in Māori.\n")
    attached = f"{ATTACHMENTS}/requirements.md"
    grep = tool("grep", pattern="Māori", path=attached)
    model.script("@plan", grep, tool("submit_plan", goal="Greet", subtasks=[subtask("A")]))
    model.script("A", bash(f"tail -1 {attached} > last.txt"))
    task = ["run", "Add a greeting page", "--yes", "--requirements", "gone.md"]

    assert "gone.md" in user(*task, "--set", "error_policy=abort").error
    job = user(*task)
    assert (job.code, "gone.md" in job["reason"], model.calls) == (3, True, [])
    assert "lost.md" in user("answer", job.id, "Q-001", "lost.md").error
    user("answer", job.id, "Q-001", document)
    job = user("resume", job.id)
    assert ["Māori" in call.prompt for call in model.of("@plan")] == [False, True]
    assert user.delivered(job) == {"README.md": "# Shop\n", "last.txt": "Greet in Māori.\n"}


def test_plan_show_prints_exactly_what_the_agent_gets_before_and_after_it_has_started(user, model):
    user.commit({"AGENTS.md": "Use tabs.\n" * 1000, "src/till.py": ""})
    model.script("A", CURRENCY)
    job = user("run", "--plan", user.plan(subtask("A", outputs=["src/new/*.py"])))
    before = user("plan", "show", job.id, "--brief", "A")
    user("approve", job.id)
    user("resume", job.id)
    user("answer", job.id, "Q-001", "euros")

    assert f"{before['system']}\n\n{before['brief']}" == model.of("A")[0].prompt
    assert user("plan", "show", job.id, "--brief", "A") == before
    assert all(words in before["brief"] for words in ("Use tabs.", "src/: till.py"))
    assert [part["part"] for part in before["parts"] if part["cut"]] == ["project_instructions"]


def test_only_a_person_can_allow_a_change_to_an_encrypted_file_or_to_its_filter(user, model):
    user.git("config", "filter.vault.clean", "base64")
    user.git("config", "filter.vault.smudge", "base64 -d")
    user.commit({".gitattributes": "*.secret filter=vault\n", "rates.secret": "vat = 25\n"})
    model.script("A", bash("echo 'vat = 12' > rates.secret"))
    model.script("B", bash("rm .gitattributes"), finish(), bash("git checkout .gitattributes; echo 1 > b"))
    job = user.run(subtask("A"), subtask("B", deps=["A"]))

    assert (job.code, job["branch"]) == (3, None)
    assert "replace 'rates.secret', which it saw only encrypted" in job["questions"][0]["question"]
    user("answer", job.id, "Q-001", "yes")
    assert "change the git filters" in user("resume", job.id)["questions"][1]["question"]
    user("answer", job.id, "Q-002", "no")
    job = user("resume", job.id)
    assert job["state"] == "succeeded"
    assert user.git("diff", "--name-only", "HEAD", job["branch"]).split() == ["b", "rates.secret"]
    assert user.git("show", f"{job['branch']}:rates.secret").strip() == "dmF0ID0gMTIK"

"""What a subtask's own agent, the profiler and the planner are told."""

from collections.abc import Callable, Mapping, Sequence

from tierwork.config.files import prompt
from tierwork.config.schema import Tier
from tierwork.orchestrator.briefs import fitting, instructions
from tierwork.orchestrator.briefs.fitting import Brief, Part, compile_brief, listing
from tierwork.orchestrator.engine.questions import established_facts
from tierwork.orchestrator.model.commands import Origin
from tierwork.orchestrator.model.request import Addition, Issue
from tierwork.orchestrator.plans.schema import Criterion
from tierwork.orchestrator.store.queries import BriefInputs, News
from tierwork.orchestrator.store.tables import Job, Question, Subtask
from tierwork.routing.project.check_output import without_repeats
from tierwork.routing.roles import Role, offered, rules

_FILES_KEPT = "The files changed so far are in your checkout; `git diff` and `git status` show them."


def system_prompt(role: Role, tier: Tier | None = None) -> str:
    """The card comes first, so that the rules have the last word. Only a subtask's own agent gets its tier's."""
    own = [prompt("subtask"), prompt(tier)] if tier else []
    return "\n\n".join([role.card, prompt("base"), rules(role.family), *own])


def step_prompt(role: Role, *names: str) -> str:
    """For a step whose own rules take the place of the family's. No job changes it, so jobs share it in the cache."""
    return "\n\n".join([role.card, prompt("base"), *map(prompt, names)])


def for_agent(inputs: BriefInputs, subtask: Subtask, files: Callable[[], Sequence[str]]) -> Brief:
    """`files` lists the workspace. It is called only if the subtask names paths, since it needs the snapshot."""
    job, spec, documents = inputs.job, subtask.spec, inputs.documents
    writes = job.role(spec).writes
    paths = [*spec.inputs, *spec.outputs]
    folders = fitting.folders_near(paths, files()) if paths else documents.get("layout", "")
    returns = "a `summary` of what you changed" if writes else "a one-line `summary`, and your whole answer as `report`"
    handoff = without_repeats(subtask.handoff or "", spec.brief)
    shared = [
        user_words(job, unless_same_as=spec.brief),
        Part("goal", 0.05, [] if spec.brief == job.request.task else [job.plan_settings.goal, prompt("delegation")]),
        Part("requirements", 0.10, [documents.get("requirements", "")], whole=True),
        Part("earlier_job", 0.08, [documents.get("earlier", ""), documents.get("unreviewed", "")]),
        _unfinished_work(inputs),
        Part("project_instructions", 0.10, instructions.for_agent(inputs, paths)),
        Part("git", 0.01, _about_git(job)),
        Part("when_to_stop", 0.02, [prompt("stopping")]),
    ]
    parts = [
        user_additions(job.additions_for(subtask)),
        Part("outcome", 0.25, subtask_requirement(job, subtask)),
        Part("work_so_far", 0.15, [handoff, _FILES_KEPT if handoff and subtask.changed else ""]),
        settled_facts(inputs),
        Part("dependencies", 0.20, [_result(dependency) for dependency in inputs.dependencies]),
        Part("sources", 0.04, [listing("Read first:", spec.inputs), folders]),
        Part("scope", 0.03, _scope(job, subtask) if writes else []),
        Part("checks", 0.12, _checks(inputs, subtask)),
        Part("commit_message", 0.04, _about_commit(inputs, subtask) if writes else []),
        Part("what_to_return", 0.01, [f"Call `finish` with {returns}."]),
    ]
    return compile_brief(parts, job.route.strategy.context_chars, shared)


def for_profiler(inputs: BriefInputs, commands: Sequence[str]) -> Brief:
    parts = [
        Part("task", 0.5, [inputs.job.request.task]),
        user_additions(inputs.job.request.additions),
        Part("requirements", 0.3, [inputs.documents.get("requirements", "")]),
        settled_facts(inputs),
        Part("earlier_job", 0.05, [inputs.documents.get("earlier", "")]),
        Part("workspace", 0.1, [inputs.documents.get("layout", "")]),
        Part("setup_and_checks", 0.17, commands),
    ]
    return compile_brief(parts, 30_000)


def for_planner(inputs: BriefInputs, step: Subtask) -> Brief:
    job, documents = inputs.job, inputs.documents
    route, strategy = job.route, job.route.strategy
    roles = offered([*strategy.roles, "investigator", "analyst"] if route.answers else strategy.roles, route.families)
    guidance = [
        f"The route is {route.category} at risk {route.risk}. Give at most {strategy.max_subtasks} subtasks.",
        strategy.guidance,
        listing("Reviewers will look for this:", [*strategy.evidence, *route.evidence]),
        listing("Assumed so far:", route.assumptions),
        prompt("specification") if route.mode == "normal" else "",
        prompt("template") if strategy.template else "",
        listing(
            "Give each of these in `spec.facts` if you can establish it. The user is asked for the rest:",
            (f"{name}: {question}" for name, question in route.required_facts.items()),
        ),
    ]
    commands = job.commands
    found_setup = None if commands.user_setup else commands.proposed_setup
    proposed = [] if commands.user_checks else commands.proposed_checks
    found_checks = [*commands.checks_from(Origin.EARLIER_JOB), *proposed]
    user_settings = [
        f"The user has set the setup: {commands.user_setup}" if commands.user_setup else "",
        f"The project's setup, which is used unless you give another: {found_setup}" if found_setup else "",
        listing("The user's checks, which are added to yours:", commands.user_checks),
        listing("The project's checks, which are in the plan already. Do not repeat them:", found_checks),
        about_services(job),
        listing("Protected by the user:", job.plan_settings.protected),
    ]
    parts = [
        Part("task", 0.3, [job.request.task]),
        user_additions(job.request.additions),
        Part("requirements", 0.5, [documents.get("requirements", "")], whole=True),
        settled_facts(inputs),
        Part("earlier_job", 0.2, [documents.get("earlier", ""), documents.get("unreviewed", "")]),
        _unfinished_work(inputs),
        Part("last_try", 0.4, [step.handoff or ""]),
        Part("project_instructions", 0.10, instructions.for_agent(inputs, [])),
        Part("workspace", 0.15, [documents.get("layout") or "It is empty.", *user_settings]),
        Part(
            "roles", 0.2, [listing("Known roles:", (f"{role.name} ({role.family}): {role.summary}" for role in roles))]
        ),
        Part("strategy", 0.2, guidance),
    ]
    return compile_brief(parts, strategy.context_chars)


def with_images(brief: Brief, issue: Issue, images: Mapping[str, bytes]) -> Brief:
    files = (f"{fitting.ATTACHMENTS}/{name} is {url}" for name, url in issue.images.items())
    note = compile_brief(
        [Part("images", 1, [listing("Look at the issue's images first, with read_file:", files)])], 9000
    )
    attached = {f"{fitting.ATTACHMENTS}/{name}": data for name, data in images.items()}
    return Brief(f"{brief.text}\n\n{note.text}", {**brief.attachments, **attached}, brief.shared)


def answers_for(subtask: Subtask) -> set[str]:
    """The ids whose criteria are in its brief: its own, and that of the split or the `for_each` that made it."""
    return set(filter(None, (subtask.id, subtask.parent, subtask.id.rpartition(".")[0])))


def criteria(job: Job, subtask: Subtask) -> list[Criterion]:
    """Those of the specification that fall to this subtask."""
    return [criterion for criterion in job.plan_settings.criteria if criterion.subtask in answers_for(subtask)]


def fact(question: Question) -> str:
    return f"{question.id}: {question.text}\n→ {question.answer}"


def user_words(job: Job, unless_same_as: str = "") -> Part:
    """With the user's own plan there is no task: the plan is their words."""
    task = job.request.task
    return Part("user_task", 0.5, [task] if task != unless_same_as else [])


def user_additions(additions: Sequence[Addition]) -> Part:
    return Part("user_additions", 0.5, [prompt("told"), *(one.labelled for one in additions)] if additions else [])


def for_running_agent(news: News) -> str:
    """Empty if there is nothing new for this agent."""
    added = [f"<user_addition>\n{one.labelled}\n</user_addition>" for one in news.additions]
    parts = [
        listing("The user has changed an answer. Work to this, and only then hand in:", map(fact, news.revised)),
        *([prompt("told"), *added, prompt("told_while_running")] if added else []),
    ]
    return "\n\n".join(filter(None, parts))


def _unfinished_work(inputs: BriefInputs) -> Part:
    work = inputs.documents.get("unfinished")
    return Part("unfinished_work", 0.15, [prompt("unfinished_work"), work] if work else [])


def settled_facts(inputs: BriefInputs) -> Part:
    known = [
        f"{found.name}: {found.value} (from {found.source})" for found in established_facts(inputs.job.plan_settings)
    ]
    return Part("settled_facts", 0.10, [*map(fact, inputs.settled), *known])


def subtask_requirement(job: Job, subtask: Subtask) -> list[str]:
    spec, specification = subtask.spec, job.plan_settings.spec
    return [
        f"Subtask {subtask.id}: {spec.name}\n{spec.brief}",
        listing("Steps:", spec.steps),
        listing(
            "It is accepted if:",
            filter(None, [spec.acceptance, *(criterion.text for criterion in criteria(job, subtask))]),
        ),
        listing("Where it applies, it must also show this:", job.route.strategy.evidence),
        listing("Not goals of this job:", specification.non_goals if specification else []),
    ]


def _result(dependency: Subtask) -> str:
    return f"{dependency.id}: {dependency.summary or '(not done yet)'}\n{dependency.report or ''}"


def about_services(job: Job) -> str:
    environment = job.commands.environment.under(job.settings)
    services = [f"{name}: {service.description}" for name, service in environment.services.items()]
    heading = "These services run on localhost during each command. Each command starts them with fresh data:"
    variables = f"These variables are set: {', '.join(environment.env)}." if environment.env else ""
    return "\n".join(filter(None, [listing(heading, services), variables]))


def _about_git(job: Job) -> list[str]:
    """Where the checkout differs from what an agent would expect of a clone."""
    notes = [] if job.source.history else [prompt("no_history")]
    return [*notes, listing("These submodules are read-only:", [*job.source.submodules])]


def _about_commit(inputs: BriefInputs, subtask: Subtask) -> list[str]:
    subject, log = subtask.fixed_subject(inputs.job), inputs.documents.get("log", "")
    return [
        prompt("commit_message"),
        f"The user has chosen its subject: {subject}" if subject else "",
        listing("Follow the style of the project's log, whose latest subjects are:", log.splitlines()),
    ]


def _scope(job: Job, subtask: Subtask) -> list[str]:
    return [
        listing("Change only these, and make sure that each plain path exists:", subtask.spec.outputs),
        listing("You may also change these. Others do so at once, so only add lines:", job.plan_settings.shared),
        listing("Never change these:", job.plan_settings.protected),
        "The existing tests must stay as they are; you may add new ones." if job.route.strategy.protect_tests else "",
        "" if job.plan_settings.network else "Commands have no network.",
    ]


def _checks(inputs: BriefInputs, subtask: Subtask) -> list[str]:
    commands, spec = inputs.job.commands, subtask.spec
    prepared = f"Your checkout is prepared with `{commands.setup}`, and again if you change a manifest."
    own = commands.binding(spec.all_checks)
    later = [check for check in commands.binding(commands.all_checks) if check not in own]
    return [
        listing("Each must pass in a fresh checkout of your work:", own),
        prompt("keep_tests") if inputs.job.request.task and commands.checks and inputs.job.role(spec).writes else "",
        listing("These must pass once the whole job is done:", later),
        "A package's checks run only if the change touches it, or what it needs." if commands.packages else "",
        listing(
            "These fail already. Break nothing more in them, and fix only what your task asks for:", commands.excused
        ),
        prepared if commands.setup else "",
        about_services(inputs.job),
        without_repeats(inputs.documents.get("baseline", ""), f"{spec.brief}\n{subtask.handoff or ''}"),
    ]

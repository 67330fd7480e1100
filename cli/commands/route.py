"""The commands that look into routing."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from tierwork.cli import terminal
from tierwork.cli.app import Command, Group, Json, app
from tierwork.cli.terminal import table
from tierwork.config.errors import TierworkError
from tierwork.config.files import read_text
from tierwork.config.loading import load_settings
from tierwork.config.text import dollars
from tierwork.routing import evaluation
from tierwork.routing.risk import floor, rate_text
from tierwork.routing.roles import catalogue
from tierwork.routing.route import by_rules, decide

PANEL = "Routing"
_FROM_RULES = {"risk", "mode", "reasons"}
_FROM_MODEL = {"category", "confidence", "alternatives", "assumptions", "strategy_version"}
evaluate = typer.Typer(cls=Group, help="Measure the ladder or the routes on recorded data.")
app.add_typer(evaluate, name="eval", rich_help_panel=PANEL)


@app.command(cls=Command, rich_help_panel=PANEL)
def route(
    task: Annotated[str, Argument(help="A task, as you would give it to `run`.")],
    rules_only: Annotated[bool, Option("--rules-only", help="Rate the risk without calling a model.")] = False,
    json: Json = False,
) -> None:
    """Show how a task would be worked. It makes one call on the low tier."""
    if not task.strip():
        raise TierworkError("invalid-option", "The task is empty.")
    rating = rate_text(task)
    if rules_only:
        chosen = by_rules(rating, mode="normal" if floor(rating.level).normal_mode else None)
    else:
        from tierwork.workers.profiler import Profiler  # it loads the SDK

        chosen = decide(Profiler(load_settings()).read(task), rating)
    category = "" if rules_only else f", {chosen.category}"
    terminal.result(
        chosen.model_dump(include=_FROM_RULES if rules_only else _FROM_RULES | _FROM_MODEL),
        f"Risk {chosen.risk}, {chosen.mode} mode{category}.",
        *(f"Because: {reason}" for reason in chosen.reasons),
        *(f"Assumes: {assumption}" for assumption in chosen.assumptions),
        *(["A person must approve it; --yes is not enough."] if chosen.needs_person else []),
    )


@app.command(cls=Command, rich_help_panel=PANEL)
def roles(json: Json = False) -> None:
    """List the roles that a plan may use."""
    known = sorted(catalogue().values(), key=lambda role: (role.family, role.name))
    rows = ((", ".join([role.name, *role.aliases]), role.family, role.tier, role.summary) for role in known)
    terminal.result({"roles": [role.model_dump() for role in known]}, *table(("Role", "Family", "Tier", "For"), rows))


@evaluate.command(cls=Command)
def ladder(
    file: Annotated[Path, Argument(help="JSON Lines: each task's outcome on each tier.")], json: Json = False
) -> None:
    """Replay recorded outcomes through the ladder's policies."""
    policies = evaluation.evaluate_ladder(read_text(file, "invalid-input"), str(file))
    rows = ((policy["name"], f"{policy['solved']:.1%}", f"${policy['cost_usd']:.3f}") for policy in policies)
    caveat = "A replay with perfect checks. It models neither fixes on the same tier nor work handed upward."
    terminal.result({"policies": policies}, *table(("Policy", "Solved", "Per task"), rows), caveat)


@evaluate.command(cls=Command)
def routes(file: Annotated[Path, Argument(help="JSON Lines of task and category.")], json: Json = False) -> None:
    """Score the model's categories against labels. It makes one call per task, on the low tier."""
    labelled = evaluation.read_labelled(read_text(file, "invalid-input"), str(file))
    from tierwork.workers.profiler import Profiler  # it loads the SDK

    profiler = Profiler(load_settings())
    read = ((label, profiler.read(task)) for task, label in labelled)
    scores = evaluation.evaluate_routes([(label, profile.category, profile.confidence) for label, profile in read])
    terminal.result(
        {**scores, "cost_usd": profiler.spent_usd}, *_scores(scores), f"It cost {dollars(profiler.spent_usd)}."
    )


def _scores(scores: dict[str, Any]) -> Iterator[str]:
    given = sorted({category for row in scores["confusion"].values() for category in row})
    rows = ([label, *(row.get(category) for category in given)] for label, row in scores["confusion"].items())
    yield from table(("Labelled \\ given", *given), rows)
    yield ""
    bins = scores["calibration"]
    yield from table(list(bins[0]), ([f"{value:.3g}" for value in one.values()] for one in bins))
    yield ""
    for name, value in scores.items():
        if isinstance(value, float):
            yield f"{name.replace('_', ' ').capitalize()}: {value:.3f}"

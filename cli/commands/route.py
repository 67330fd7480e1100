"""The commands that look into routing."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from tierwork.cli import terminal
from tierwork.cli.app import Command, Group, Json, app, open_store
from tierwork.cli.terminal import table
from tierwork.config.errors import TierworkError
from tierwork.config.files import read_text
from tierwork.config.loading import load_settings
from tierwork.config.text import dollars
from tierwork.routing import evaluation
from tierwork.routing.evaluation import Review
from tierwork.routing.risk import floor, rate_text
from tierwork.routing.roles import catalogue
from tierwork.routing.route import by_rules, decide

PANEL = "Routing"
FALSE_ACCEPTS = (0, 0.2, 0.8)  # perfect checks, good ones, and about what a project's existing tests do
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
        from tierwork.workers.profiler import Profiler  # it is slow to import

        chosen = decide(Profiler(open_store()).read(task), rating)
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
    file: Annotated[Path, Argument(help="JSON Lines: each task's outcome on each tier.")],
    false_accept: Annotated[
        float, Option(metavar="P", help="The probability, from 0 to 1, that the checks pass a wrong result.")
    ] = 0,
    review: Annotated[bool, Option("--review", help="Add the profile, the final review and the fix rounds.")] = False,
    review_cost: Annotated[
        float | None, Option(metavar="USD", help=f"What one review costs; {Review.cost_usd} by default.")
    ] = None,
    review_false_pass: Annotated[
        float | None, Option(metavar="P", help=f"How often it passes a wrong result; {Review.false_pass} by default.")
    ] = None,
    review_false_fail: Annotated[
        float | None, Option(metavar="P", help=f"How often it fails a right result; {Review.false_fail} by default.")
    ] = None,
    json: Json = False,
) -> None:
    """Replay recorded outcomes through the ladder's policies, under your tiers' max_turns."""
    rates = {
        "false-accept": false_accept,
        "review-false-pass": review_false_pass,
        "review-false-fail": review_false_fail,
    }
    for flag, rate in rates.items():
        if not 0 <= (rate or 0) <= 1:
            raise TierworkError("invalid-option", f"--{flag} is a probability from 0 to 1, such as 0.2.")
    if not 0 <= (review_cost or 0) < math.inf:
        raise TierworkError("invalid-option", "--review-cost is an amount in USD, such as 0.07.")
    flags = {"cost_usd": review_cost, "false_pass": review_false_pass, "false_fail": review_false_fail}
    given = {name: value for name, value in flags.items() if value is not None}
    if given and not review:
        raise TierworkError("invalid-option", "The flags about the review need --review too.")
    text, settings = read_text(file, "invalid-input"), load_settings()
    max_turns = {name: tier.max_turns for name, tier in settings.tiers.items()}
    assumed = Review(max_fix_rounds=settings.job.max_fix_rounds, **given) if review else None
    shares = [false_accept] if terminal.as_json else sorted({*FALSE_ACCEPTS, false_accept})
    replays = {share: evaluation.evaluate_ladder(text, str(file), max_turns, share, assumed) for share in shares}
    rows = (
        [same[0]["name"], *(f"{policy['solved']:6.1%} at ${policy['cost_usd']:.3f}" for policy in same)]
        for same in zip(*replays.values(), strict=True)
    )
    terminal.result(
        {"policies": replays[false_accept], **({"review": asdict(assumed)} if assumed else {})},
        "Tasks solved and cost per task, by the share of wrong results that the checks pass:",
        "",
        *table(("Policy", *(f"{share * 100:g}% pass" for share in shares)), rows),
        "",
        *_caveats(assumed),
    )


def _caveats(review: Review | None) -> list[str]:
    if not review:
        return ["This is a replay. It leaves out planning, reviews, fixes on the same tier and work handed upward."]
    return [
        "This is a replay, and these are assumptions:",
        f"- A review costs ${review.cost_usd:g}, passes {review.false_pass:.0%} of wrong results and fails "
        f"{review.false_fail:.0%} of right ones.",
        f"- A fix on the same tier costs {review.fix_share:.0%} of the attempt, and makes no wrong result right.",
        f"- The profile costs ${review.profile_usd:g}. There is no planner, and a higher tier starts from nothing.",
    ]


@evaluate.command(cls=Command)
def routes(file: Annotated[Path, Argument(help="JSON Lines of task and category.")], json: Json = False) -> None:
    """Score the model's categories against labels. It makes one call per task, on the low tier."""
    labelled = evaluation.read_labelled(read_text(file, "invalid-input"), str(file))
    from tierwork.workers.profiler import Profiler  # it is slow to import

    profiler = Profiler(open_store())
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

"""The command that says where the money went."""

from dataclasses import asdict
from typing import Annotated, Any

from typer import Option

from tierwork.cli import terminal
from tierwork.cli.app import Command, Json, app, open_store
from tierwork.cli.terminal import table
from tierwork.config.prices import Usage
from tierwork.config.settings import Settings
from tierwork.config.text import dollars
from tierwork.orchestrator.store import queries
from tierwork.orchestrator.store.usage import By, Totals, summarize, uncached_models

_HEADER = ("Calls", "Input", "Output", "Cache read", "Cache write", "Cost", "Accepted", "First try", "Per accepted")


@app.command(cls=Command, rich_help_panel="Look and take")
def usage(
    job: Annotated[str | None, Option(metavar="JOB", help="Only this job.")] = None,
    days: Annotated[float | None, Option(metavar="N", min=0, help="Only the last N days.")] = None,
    by: Annotated[By, Option(case_sensitive=False, help="What each row is.")] = "model",
    json: Json = False,
) -> None:
    """Show tokens and cost, how often work passes at the first try, and why it was promoted."""
    store = open_store()
    job_id = job and queries.find(store, job).id
    summary, uncached = summarize(store, by, job_id, days), uncached_models(store, job_id, days)
    rows = sorted(summary.rows.values(), key=lambda row: row.key if by == "day" else -row.cost_usd)
    total, estimate = summary.total, _on_high_alone(summary.total, store.settings)
    promotions = [
        {"from": lower, "to": higher, "reason": reason, "count": count}
        for (lower, higher, reason), count in summary.promotions.most_common()
    ]
    lines = table((by.title(), *_HEADER), map(_cells, [*rows, total]))
    if total.estimated_usd:
        lines.append(f"{dollars(total.estimated_usd)} of that is estimated: those calls' usage never arrived.")
    if uncached:
        lines.append(
            f"Warning: the prompt cache of {', '.join(uncached)} was never read, so each turn paid for its whole "
            "conversation. If you use a gateway, check that it passes `cache_control` on."
        )
    if promotions:
        lines += [
            "",
            *table(("From", "To", "Why it was promoted", "Times"), (list(p.values()) for p in promotions[:10])),
        ]
    lines += [
        "",
        f"Estimate: the same tokens on high alone would cost {dollars(estimate)}. It might have needed fewer.",
    ]
    terminal.result(
        {
            "rows": list(map(_json, rows)),
            "total": _json(total),
            "promotions": promotions,
            "high_alone_estimate_usd": estimate,
            "uncached_models": uncached,
        },
        *(lines if rows else ["No model calls yet."]),
    )


def _on_high_alone(total: Totals, settings: Settings) -> float:
    # The long-prompt price goes by one call's size, which a sum does not have.
    price = settings.prices[settings.model("high").id].model_copy(update={"long_prompt_factor": 1})
    return price.cost(Usage(**total.counters()))


def _json(row: Totals) -> dict[str, Any]:
    counts = {name: value for name, value in asdict(row).items() if not name.startswith("first_tries")}
    return {
        **counts,
        "first_try_pass_rate": row.first_try_pass_rate,
        "cost_per_accepted_usd": row.cost_per_accepted_usd,
    }


def _cells(row: Totals) -> list[object]:
    tokens = (row.input_tokens, row.output_tokens, row.cache_read_tokens, row.cache_write_tokens)
    rate, each = row.first_try_pass_rate, row.cost_per_accepted_usd
    passes = ["" if rate is None else f"{rate:.0%}", "" if each is None else dollars(each)]
    return [row.key, row.calls, *(f"{count:,}" for count in tokens), dollars(row.cost_usd), row.accepted, *passes]

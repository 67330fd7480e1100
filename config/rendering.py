"""Renders the files in `config/templates/`, or the operator's in their place. In HTML every value stays text."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING, Any

from tierwork.config.errors import TierworkError
from tierwork.config.files import data_folders
from tierwork.config.secrets import redact
from tierwork.config.text import counted, dollars, plain, whole_sentences

if TYPE_CHECKING:
    from jinja2 import Environment
    from markupsafe import Markup


def environment(filters: Mapping[str, object], **options: Any) -> "Environment":
    import jinja2  # slow to import, and only a job that ends or waits needs it

    loader = jinja2.FileSystemLoader([folder / "templates" for folder in reversed(data_folders())])
    jinja = jinja2.Environment(
        loader=loader, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True, **options
    )
    jinja.filters |= {"sentences": whole_sentences, **filters}
    return jinja


def render(jinja: "Environment", name: str, /, **values: Any) -> str:
    from jinja2 import TemplateError

    try:
        return jinja.get_template(f"{name}.jinja").render(values)
    except TemplateError as error:
        message = f"Cannot make {name}: {error}. Fix or remove your template in {data_folders()[-1] / 'templates'}."
        raise TierworkError("invalid-settings", message) from error


@cache
def html_environment() -> "Environment":
    filters = {
        "usd": dollars,
        "number": "{:,}".format,
        "of": counted,
        "clock": lambda at: f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M:%S} UTC",
        "duration": _duration,
        "ago": _ago,
        "lines": _lines,
    }
    return environment(filters, autoescape=True, finalize=_text)


def _text(value: Any) -> Any:
    """Every value goes through this before it is escaped. Only the templates' own markup is no plain `str`."""
    return plain(redact(value)) if type(value) is str else value


def _lines(text: str) -> list["Markup"]:
    """Escaped together, since a pass of `_text` over each of thousands is slow."""
    from markupsafe import escape

    return list(escape(_text(text)).split("\n"))


def _duration(seconds: float) -> str:
    if seconds < 59.5:
        return f"{round(seconds, 1 if seconds < 10 else None):g} s"
    minutes, seconds = divmod(round(seconds), 60)
    units = {"h": minutes // 60, "min": minutes % 60, "s": seconds if minutes < 60 else 0}
    return " ".join(f"{count} {unit}" for unit, count in units.items() if count)


def _ago(seconds: float) -> str:
    for unit, length in {"day": 86_400, "hour": 3600, "minute": 60}.items():
        if seconds >= length:
            return f"{counted(int(seconds // length), unit)} ago"
    return "just now"

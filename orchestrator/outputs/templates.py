"""Renders the files in `config/templates/`, or the operator's in their place."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tierwork.config.errors import TierworkError
from tierwork.config.files import data_folders

if TYPE_CHECKING:
    from jinja2 import Environment


def environment(filters: Mapping[str, object], **options: Any) -> "Environment":
    import jinja2  # slow to import, and only a job that ends or waits needs it

    loader = jinja2.FileSystemLoader([folder / "templates" for folder in reversed(data_folders())])
    jinja = jinja2.Environment(
        loader=loader, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True, **options
    )
    jinja.filters |= filters
    return jinja


def render(jinja: "Environment", name: str, /, **values: Any) -> str:
    from jinja2 import TemplateError

    try:
        return jinja.get_template(f"{name}.jinja").render(values)
    except TemplateError as error:
        message = f"Cannot make {name}: {error}. Mend or remove your template in {data_folders()[-1] / 'templates'}."
        raise TierworkError("invalid-settings", message) from error

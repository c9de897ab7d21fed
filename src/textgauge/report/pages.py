"""HTML from the templates beside this file. Every value is escaped, and a page loads nothing from elsewhere."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from textgauge.core.files import replacing
from textgauge.report.files import writing


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def save_page(page: str, path: Path) -> None:
    with writing(path), replacing(path) as temporary:
        temporary.write_bytes(page.encode(errors="replace"))


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )

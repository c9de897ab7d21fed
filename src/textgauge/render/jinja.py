"""HTML from the templates beside this file. Every value is escaped, and a page loads nothing from elsewhere."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from textgauge.core.outputs import write_output


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def save_page(page: str, path: Path, overwrite: bool = False) -> None:
    write_output(path, page.encode(errors="replace"), overwrite)


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )

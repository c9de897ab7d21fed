"""HTML from the templates beside this file. Every value is escaped, and a page loads nothing from elsewhere."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from textgauge.core.errors import StorageError
from textgauge.core.files import replacing


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def save_page(page: str, path: Path) -> None:
    try:
        with replacing(path) as temporary:
            temporary.write_bytes(page.encode(errors="replace"))
    except OSError as error:
        raise StorageError(
            f"Cannot write {path}: {error.strerror or error}. Give a file that may be written."
        ) from error


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )

"""Reading a TOML file of settings."""

import tomllib
from pathlib import Path
from typing import Any

from textgauge.core.decoding import decode
from textgauge.core.errors import SettingsError

_MOST_BYTES = 1_000_000


def read_toml(path: Path) -> dict[str, Any]:
    """The file's table, with `_` for `-` in its keys."""
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if len(content) > _MOST_BYTES:
        raise SettingsError(f"{path} is over {_MOST_BYTES:,} bytes. Give a file of settings.")
    try:
        table = tomllib.loads(decode(content, str(path)))
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path} is not TOML: {error}. Mend that place.") from error
    return {key.replace("-", "_"): value for key, value in table.items()}

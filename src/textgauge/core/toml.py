"""Reading a TOML file of settings."""

import tomllib
from pathlib import Path
from typing import Any

from textgauge.core.errors import SettingsError

_MOST_BYTES = 1_000_000


def read_toml(path: Path) -> dict[str, Any]:
    """The file's table, with `_` for `-` in its keys. UTF-16 and a byte-order mark are how Windows saves one."""
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if len(content) > _MOST_BYTES:
        raise SettingsError(f"{path} is over {_MOST_BYTES:,} bytes. Give a file of settings.")
    try:
        table = tomllib.loads(content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path} is not TOML: {error}. Mend that place, and save the file as UTF-8.") from error
    return {key.replace("-", "_"): value for key, value in table.items()}

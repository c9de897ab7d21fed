"""`textgauge.toml`: a team's defaults for the command's options."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from textgauge.core.errors import SettingsError, choices
from textgauge.core.toml import read_toml

DEFAULT_FILE = Path("textgauge.toml")
_KINDS = {
    str: "text in quotes",
    int: "a whole number",
    bool: "true or false",
    list: "a list of texts",
    dict: "a table of texts",
}
_KEYS: dict[str, type] = {
    "metrics": list,
    "by": list,
    "columns": dict,
    "tags": dict,
    "format": str,
    "lang": str,
    "device": str,
    "precision": str,
    "threads": int,
    "cache": str,
    "cache_limit": int,
    "quiet": bool,
    "cluster": str,
}
_GATES = {"max_drop": "max_drop", "min": "minimum", "max": "maximum"}
"""Each table of limits, and the parameter of the command that it fills."""
_TRUSTED = {"trust_remote_code": "that model's code", "base_url": "that endpoint with your texts"}


def read_config(given: Path | None) -> dict[str, Any]:
    """The file's settings as the command line would give them. With no file given, the default one if it exists."""
    path = given or DEFAULT_FILE
    if given is None and not path.is_file():
        return {}
    found = read_toml(path)
    options = {key: _option(path, key, value) for key, value in found.items() if key not in _GATES}
    options |= {_GATES[key]: list(_limits(path, key, value)) for key, value in found.items() if key in _GATES}
    if "cache" in options:
        options["cache"] = path.parent / Path(options["cache"]).expanduser()
    # A file that came with a checkout must not be able to run that checkout's code, or to send texts and keys away.
    for key, what in _TRUSTED.items() if given is None else ():
        if any(key in spec.lower().replace("-", "_") for spec in options.get("metrics", ())):
            raise SettingsError(f"{path} sets {key}. If you trust {what}, name the file: --config {path}")
    return options


def _option(path: Path, key: str, value: Any) -> Any:
    if key not in _KEYS:
        raise SettingsError(f"{path} has an unknown setting {key!r}. {choices(key, [*_KEYS, *_GATES])}")
    kind = _KEYS[key]
    if kind is list and isinstance(value, str):
        value = [value]
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    if type(value) is not kind or not all(isinstance(item, str) for item in items):
        raise SettingsError(f"{path} has {key} = {value!r}. Give {_KINDS[kind]}.")
    return [f"{name}={item}" for name, item in value.items()] if isinstance(value, dict) else value


def _limits(path: Path, key: str, table: Any, metric: str = "") -> Iterator[str]:
    if not isinstance(table, dict):
        raise SettingsError(f"{path} has {key} = {table!r}. Give a table of numbers, as in {key} = {{chrf = 1}}.")
    for name, limit in table.items():
        # TOML reads an unquoted bertscore.f1 as a table inside a table.
        yield from _limits(path, key, limit, f"{name}.") if isinstance(limit, dict) else [f"{metric}{name}={limit}"]

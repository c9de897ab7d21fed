"""`textgauge.toml`: a team's defaults for the command's options."""

import os
import reprlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from textgauge.core.decoding import read_toml
from textgauge.core.errors import SettingsError, choices
from textgauge.core.files import user_path
from textgauge.core.runtime import Precision

DEFAULT_FILE = Path("textgauge.toml")
_KINDS = {
    str: "text in quotes",
    int: "a whole number from 1 up",
    float: "a number above 0",
    bool: "true or false",
    list: "a list of texts",
    dict: "a table of texts",
}
KEYS: dict[str, type] = {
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
    "cache_limit": float,
    "quiet": bool,
    "keep_reasoning": bool,
    "cluster": str,
}
GATES = ("max_drop", "max_flips", "min", "max")
"""The keys that hold a table of limits."""
_CHOICES = {"format": ("table", "json", "jsonl", "csv"), "precision": get_args(Precision)}
_TRUSTED = {"trust_remote_code": "that model's code", "base_url": "that endpoint with your texts"}


def read_config(given: Path | None) -> dict[str, Any]:
    """The file's settings as the command line would give them. With no file given, the default one if it exists."""
    path = given or DEFAULT_FILE
    # A broken link is an error: the team's gates must not lapse unseen.
    if given is None and not os.path.lexists(path):
        return {}
    found = read_toml(path)
    options = {key: _option(path, key, value) for key, value in found.items() if key not in GATES}
    options |= {key: list(_limits(path, key, value)) for key, value in found.items() if key in GATES}
    if "cache" in options:
        options["cache"] = path.parent / user_path(options["cache"])
    # A file that came with a checkout must not be able to run that checkout's code, or to send texts and keys away.
    for key, what in _TRUSTED.items():
        if given is None and any(key in spec.lower().replace("-", "_") for spec in options.get("metrics", ())):
            raise SettingsError(f"{path} sets {key}. If you trust {what}, name the file: --config {path}")
    return options


def _option(path: Path, key: str, value: Any) -> Any:
    if key not in KEYS:
        raise SettingsError(f"{path} has an unknown setting {key!r}. {choices(key, [*KEYS, *GATES])}")
    kind = KEYS[key]
    if kind is list and isinstance(value, str):
        value = [value]
    if not _is_of(kind, value):
        raise SettingsError(f"{path} has {key} = {reprlib.repr(value)}. Give {_KINDS[kind]}.")
    if key in _CHOICES and value not in _CHOICES[key]:
        raise SettingsError(f"{path} has {key} = {value!r}. {choices(value, _CHOICES[key])}")
    if key == "cache" and not (value and value.isprintable()):
        raise SettingsError(f"{path} has cache = {value!r}. Name a folder, in single quotes if it has backslashes.")
    return [f"{name}={item}" for name, item in value.items()] if isinstance(value, dict) else value


def _is_of(kind: type, value: Any) -> bool:
    if kind in (int, float):
        return type(value) in (int, kind) and 0 < value < 1e18
    items = list(value.values()) if isinstance(value, dict) else value
    return type(value) is kind and (not isinstance(items, list) or all(isinstance(item, str) for item in items))


def _limits(path: Path, key: str, table: Any) -> Iterator[str]:
    """A table of limits as the command line gives them: SCORE=X."""
    remedy = f"Give a table of numbers, as in {key} = {{chrf = 1}}."
    if not isinstance(table, dict):
        raise SettingsError(f"{path} has {key} = {reprlib.repr(table)}. {remedy}")
    for name, given in table.items():
        # TOML reads an unquoted bertscore.f1 as a table inside a table.
        parts = {f"{name}.{part}": x for part, x in given.items()} if isinstance(given, dict) else {name: given}
        for score, limit in parts.items():
            if type(limit) not in (int, float):
                raise SettingsError(f"{path} has {score} = {reprlib.repr(limit)} under {key}. {remedy}")
            yield f"{score}={limit}"

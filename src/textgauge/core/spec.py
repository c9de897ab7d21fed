"""The text form of a metric, `name[:key=value,...]`. A signature is the same form with every key filled in."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress

from textgauge.core.errors import SettingsError

_PAIR = re.compile(r"""\s*([\w-]+)\s*=\s*+("(?:[^"\\]|\\.)*"|(?!")[^,]*)\s*(?:,|\Z)""", re.DOTALL)
_PATH_KEY = re.compile(r"model|encoder|baseline|idf_corpus|schema|\w*file")
_ESCAPE = re.compile(r"\\(?:([bfnrt])|.)", re.DOTALL)
_BY_NUMBER = {json.dumps(control)[1:-1]: f"\\u{ord(control):04x}" for control in "\b\f\n\r\t"}
_ITEM = re.compile(r"(?:\\[\\|]|[^|])+")


def parse_spec(spec: str) -> tuple[str, dict[str, str]]:
    """Split a spec into the metric's name and its settings, which are still text."""
    name, _, rest = spec.strip().partition(":")
    settings: dict[str, str] = {}
    position = 0
    while position < len(rest):
        pair = _PAIR.match(rest, position)
        if not pair:
            raise SettingsError(
                f"Cannot read {_shown(rest[position:])} in the metric {_shown(name)}. Write name:key=value,key=value, "
                "with double quotes around a value that holds a comma."
            )
        key = pair[1].lower().replace("-", "_")
        if key in settings:
            raise SettingsError(f"The metric {_shown(name)} sets {key} twice. Keep one.")
        settings[key] = _unquoted(key, pair[2].strip())
        position = pair.end()
    return name.strip().lower(), settings


def format_spec(name: str, settings: Mapping[str, object]) -> str:
    """The inverse of `parse_spec`. Settings that are None are left out."""
    pairs = [f"{key}={_written(key, value)}" for key, value in settings.items() if value is not None]
    return f"{name}:{','.join(pairs)}" if pairs else name


def format_value(value: object) -> str:
    """One setting's value as a spec holds it."""
    if isinstance(value, bool):
        return str(value).lower()
    text = "|".join(re.sub(r"[\\|]", r"\\\g<0>", item) for item in value) if isinstance(value, tuple) else str(value)
    plain = text == text.strip() and "," not in text and not text.startswith('"')
    return text if plain else json.dumps(text, ensure_ascii=False)


def split_items(text: str) -> list[str]:
    """The items of a list as a spec holds it: `a|b`, with a backslash before a bar that is part of an item."""
    return [re.sub(r"\\([\\|])", r"\1", item) for item in _ITEM.findall(text)]


def _shown(text: str) -> str:
    """The part of a spec to quote in an error. The rest may hold a password or a key."""
    return repr(re.sub(r"//.+", "//...", text.partition(",")[0] or text[:1])[:80])


def _unquoted(key: str, value: str) -> str:
    if not value.startswith('"'):
        return value
    if not (_is_path(key, value) and any(_ESCAPE.findall(value))):
        with suppress(ValueError):
            return str(json.loads(value, strict=False))
    # The backslashes are meant: a regular expression, or a Windows path, in which \t is no tab.
    return value[1:-1]


def _written(key: str, value: object) -> str:
    text = format_value(value)
    if text.startswith('"') and _is_path(key, text):
        # Spelt by its number, a real tab cannot be taken for a backslash and a t.
        return _ESCAPE.sub(lambda escape: _BY_NUMBER.get(escape[0], escape[0]), text)
    return text


def _is_path(key: str, value: str) -> bool:
    return bool(_PATH_KEY.fullmatch(key)) and "{" not in value

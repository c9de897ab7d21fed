"""Users' bytes as text, or as TOML: a byte-order mark decides, else the encoding that they name, else UTF-8."""

import codecs
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import webencodings

from textgauge.core.errors import InputError, SettingsError
from textgauge.core.spelling import option

_MOST_TOML_BYTES = 1_000_000


def decode_blocks(
    blocks: Iterable[bytes], name: str, encoding: str | None = None, errors: str = "strict", remedy: str = ""
) -> Iterator[str]:
    """The text in pieces. `name` is what messages call the file, and `errors` is as in `bytes.decode`."""
    remedy = remedy or (
        f"Save it as UTF-8, or name its encoding with {option('encoding')}, such as cp1252, cp1250, gbk or utf-16le."
    )
    line = 1
    try:
        for text in webencodings.iter_decode(blocks, _named(encoding or "utf-8"), errors)[0]:
            # UTF-16 with no mark can be valid UTF-8, with a zero byte in every line.
            if errors == "strict" and "\0" in text and text.count("\0") >= text.count("\n"):
                line += text.count("\n", 0, text.index("\0"))
                raise InputError(f"{name}, line {line}: this has zero bytes, so it is not text as read. {remedy}")
            line += text.count("\n")
            yield text
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        problem = f"byte 0x{error.object[error.start]:02X} is not valid {encoding or error.encoding}"
        raise InputError(f"{name}, line {line}: {problem}. {remedy}") from None
    except UnicodeError as error:
        raise InputError(f"{name}: this is not {encoding} ({error}). {remedy}") from None


def decode(content: bytes, name: str) -> str:
    """The text of bytes whose encoding the user cannot name, such as a file of settings or the body of a request."""
    return "".join(decode_blocks([content], name, remedy="Save it as UTF-8."))


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file of settings, with `_` for `-` in its keys."""
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_TOML_BYTES + 1)
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if len(content) > _MOST_TOML_BYTES:
        raise SettingsError(f"{path} is over {_MOST_TOML_BYTES:,} bytes. Give a file of settings.")
    try:
        table = tomllib.loads(decode(content, str(path)))
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path} is not TOML: {error}. Mend that place.") from error
    return {key.replace("-", "_"): value for key, value in table.items()}


def _named(name: str) -> webencodings.Encoding:
    """The encoding with this name on the web or in Python."""
    try:
        return webencodings.lookup(name) or webencodings.Encoding(name, _text_codec(name))
    except (LookupError, ValueError):
        raise InputError(
            f"{option('encoding', name)} is an unknown encoding. Use a name such as utf-8, cp1252 or gbk."
        ) from None


def _text_codec(name: str) -> codecs.CodecInfo:
    "".encode(name)  # Refuses the codecs that are not for text, such as hex.
    return codecs.lookup(name)

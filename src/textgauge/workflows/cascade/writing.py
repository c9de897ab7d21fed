"""Write a policy as TOML, in place of an older one whose [llm] table stays."""

import codecs
import json
import re
import textwrap
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from textgauge.core.errors import SettingsError, StorageError
from textgauge.core.files import replacing
from textgauge.core.toml import read_toml
from textgauge.workflows.cascade.policy import FORMAT_VERSION, policy_of

_LISTS = ("metrics", "accept", "reject")
_WIDTH = 100
_LLM_TABLE = re.compile(r"^[ \t]*\[[ \t]*llm[ \t]*\].*", re.MULTILINE | re.DOTALL)
_NO_LLM = """\
# The other rows are undecided, and never pass. To have an LLM judge them, fill this in:
# [llm]
# base_url = "http://127.0.0.1:8080/v1"
# model = "my-judge"
# max_calls = 500
"""


def llm_table(path: Path) -> str:
    """The text of the [llm] table that is there, if any. It fails if a policy may not take the file's place."""
    try:
        if not path.exists():
            return ""
        table = read_toml(path) if path.is_file() else None
    except SettingsError:
        table = None
    except OSError as error:
        raise _cannot_write(path, error) from error
    # With `metrics` alone, it is more likely a team's textgauge.toml.
    if table is None or table.keys() - {"version", "llm", *_LISTS} or list(table) == ["metrics"]:
        raise SettingsError(f"{path} is there already, and cannot be read as a policy. Give the policy another name.")
    if "llm" not in table:
        return ""
    content = path.read_bytes()
    text = content.decode("utf-16" if content[:2] in (codecs.BOM_LE, codecs.BOM_BE) else "utf-8-sig")
    with suppress(tomllib.TOMLDecodeError):
        if (found := _LLM_TABLE.search(text)) and tomllib.loads(found[0]) == {"llm": table["llm"]}:
            return found[0].replace("\r\n", "\n")
    raise SettingsError(f"The llm settings in {path} would be lost. Put them last, under a line [llm].")


def write_policy(path: Path, policy: Mapping[str, Sequence[str]], comment: str) -> None:
    """`policy` has the lists `metrics`, `accept` and `reject`."""
    kept = llm_table(path)
    # A column's name may hold a line break, which would end the comment.
    plain = "".join(character if character.isprintable() else " " for character in comment)
    lines = [f"# {line}" for line in textwrap.wrap(plain, _WIDTH, break_on_hyphens=False)]
    lines += [f"version = {FORMAT_VERSION}", *(f"{key} = {_array(policy[key])}" for key in _LISTS), ""]
    text = "\n".join([*lines, ""])
    policy_of(tomllib.loads(text), str(path))
    try:
        with replacing(path.resolve()) as temporary:
            temporary.write_text(text + (kept or _NO_LLM), encoding="utf-8", errors="replace")
    except OSError as error:
        raise _cannot_write(path, error) from error


def _array(texts: Sequence[str]) -> str:
    """JSON's strings are TOML's, but for DEL."""
    return json.dumps(list(texts), ensure_ascii=False).replace("\x7f", "\\u007f")


def _cannot_write(path: Path, error: OSError) -> StorageError:
    return StorageError(f"Cannot write {path}: {error.strerror}. Choose another place for the policy.")

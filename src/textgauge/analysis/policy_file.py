"""Write a policy as TOML, in place of an older one whose [llm] table stays."""

import json
import re
import textwrap
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from textgauge.analysis.policy import FORMAT_VERSION, policy_of
from textgauge.core.decoding import decode
from textgauge.core.files import replacing
from textgauge.core.outputs import (
    after_checksum,
    is_stream,
    refusal,
    require_writable,
    with_checksum,
    write_output,
    writing,
)

_LISTS = ("metrics", "accept", "reject")
_WIDTH = 100
_MOST_BYTES = 1_000_000
_LLM_TABLE = re.compile(r"^[ \t]*\[[ \t]*llm[ \t]*\].*", re.MULTILINE | re.DOTALL)
_FIRST_WORDS = "# Calibrated against "
_WITHOUT_CHECKSUM = re.compile(
    rf"(?P<comment>{_FIRST_WORDS}.*(?:\n# .*)*)\nversion = 1\nmetrics = \[.*\]\naccept = \[.*\]\nreject = \[.*\]\n"
)
_NO_LLM = """\
# The other rows are undecided, and never pass. To have an LLM judge them, fill this in:
# [llm]
# base_url = "http://127.0.0.1:8080/v1"
# model = "my-judge"
# max_calls = 500
"""


def kept_part(path: Path, overwrite: bool = False) -> str:
    """The user's own end of the policy that is there, with its [llm] table. It fails if anything else would be lost."""
    require_writable(path)
    if is_stream(path) or not path.exists():
        return ""
    text = _text_of(path)
    if text is not None:
        whole = text.encode() if _LLM_TABLE.search(text) or not text else None
        for rest in (after_checksum(text.encode()), _after_unchanged_lines(text), whole):
            if rest is not None and _is_only_llm(rest.decode()):
                return rest.decode().lstrip("\n")
    if not overwrite:
        raise refusal(path, changed=(text or "").startswith(_FIRST_WORDS))
    table = _LLM_TABLE.search(text or "")
    return table[0] if table and _is_only_llm(table[0]) else ""


def write_policy(path: Path, policy: Mapping[str, Sequence[str]], comment: str, overwrite: bool = False) -> None:
    """`policy` has the lists `metrics`, `accept` and `reject`."""
    kept = kept_part(path, overwrite)
    # A column's name may hold a line break, which would end the comment.
    plain = "".join(character if character.isprintable() else " " for character in comment)
    lines = [f"# {line}" for line in textwrap.wrap(plain, _WIDTH, break_on_hyphens=False)]
    lines += [f"version = {FORMAT_VERSION}", *(f"{key} = {_array(policy[key])}" for key in _LISTS), ""]
    text = "\n".join(lines)
    policy_of(tomllib.loads(text), str(path))
    ours = with_checksum(text.encode(errors="replace"), "# {}. What is below this line stays when you calibrate again.")
    content = ours + f"\n{kept or _NO_LLM}".encode()
    with writing(path):
        if is_stream(path):
            write_output(path, content)
        else:
            with replacing(path.resolve()) as temporary:
                temporary.write_bytes(content)


def _text_of(path: Path) -> str | None:
    """None for a file that cannot be a policy."""
    with suppress(OSError, ValueError):
        if path.stat().st_size <= _MOST_BYTES:
            return decode(path.read_bytes(), str(path)).replace("\r\n", "\n")
    return None


def _after_unchanged_lines(text: str) -> bytes | None:
    """For a policy with no checksum: what follows its lines, if they are still those that its comment names."""
    if not (found := _WITHOUT_CHECKSUM.match(text)):
        return None
    with suppress(tomllib.TOMLDecodeError):
        table, comment = tomllib.loads(found[0]), found["comment"].replace("\n# ", " ").lower()
        rules = " and ".join(f"{key} {line}".lower() for key in ("accept", "reject") for line in table[key])
        if len(table["metrics"]) == 1 and f". {rules}. " in comment and comment.endswith("an llm's verdicts."):
            return text[found.end() :].encode()
    return None


def _is_only_llm(text: str) -> bool:
    try:
        return tomllib.loads(text).keys() <= {"llm"}
    except tomllib.TOMLDecodeError:
        return False


def _array(texts: Sequence[str]) -> str:
    """JSON's strings are TOML's, but for DEL."""
    return json.dumps(list(texts), ensure_ascii=False).replace("\x7f", "\\u007f")

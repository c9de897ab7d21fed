"""A policy and its TOML file: which metrics to run, and the lines by which their scores accept or reject a row."""

import json
import math
import operator
import os
import re
import textwrap
import tomllib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from textgauge.core import outputs
from textgauge.core.decoding import decode, read_toml
from textgauge.core.errors import SettingsError, choices
from textgauge.core.files import replacing, user_path
from textgauge.core.metric import Metric
from textgauge.core.result import definitions
from textgauge.core.settings import settings_of
from textgauge.metrics.registry import as_metrics, metric_class
from textgauge.scoring.scorer_set import require_named_apart

FORMAT_VERSION = 1
_LISTS = ("metrics", "accept", "reject")
_KEYS = ("version", *_LISTS, "llm")
_COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    "<": operator.lt,
}
_RULE = re.compile(rf"([^<>=!]++)({'|'.join(_COMPARISONS)})\s*+([-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?)\s*")
_TYPESET = str.maketrans({"≥": ">=", "≤": "<=", "≠": "!=", "−": "-"})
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


@dataclass(frozen=True)
class Rule:
    """One line of `accept` or `reject`."""

    score: str
    comparison: str
    limit: float

    def holds(self, value: float | None) -> bool:
        """Whether a score meets the line. An unscored row meets none."""
        return value is not None and _COMPARISONS[self.comparison](value, self.limit)

    def __str__(self) -> str:
        return f"{self.score} {self.comparison} {repr(float(self.limit)).removesuffix('.0')}"


@dataclass(frozen=True, kw_only=True)
class Policy:
    """A row that meets any `reject` line fails, one that meets every `accept` line passes, and `llm` has the rest."""

    metrics: tuple[Metric, ...]
    accept: tuple[Rule, ...] = ()
    """With no accept line, the metrics pass no row."""
    reject: tuple[Rule, ...] = ()
    llm: Metric | None = None

    @property
    def every_metric(self) -> list[Metric]:
        return [*self.metrics, self.llm] if self.llm else list(self.metrics)

    @property
    def max_calls(self) -> int | None:
        return getattr(self.llm, "max_calls", None)

    @property
    def lines(self) -> list[str]:
        return [*(f"accept {rule}" for rule in self.accept), *(f"reject {rule}" for rule in self.reject)]

    def prerequisites(self, metric: Metric) -> list[Rule]:
        """Return the accept lines that a metric adds, such as `facts.answered >= 1`, for scores that no line names."""
        named = {rule.score for rule in (*self.accept, *self.reject)}
        scores = dict(zip(metric.score_names, metric.scores, strict=True))
        if not named & scores.keys():
            return []
        return [Rule(name, ">=", 1) for name, score in scores.items() if score.prerequisite and name not in named]

    @property
    def warnings(self) -> list[str]:
        if self.accept or self.llm:
            return []
        return ["The policy has no accept line and no [llm], so no row can pass."]


def as_policy(given: Policy | str | os.PathLike[str] | Mapping[str, Any]) -> Policy:
    """Read a policy from the path of its file, or from a dict of the same keys."""
    if isinstance(given, Policy):
        return given
    return policy_of(given) if isinstance(given, Mapping) else read_policy(user_path(given))


def read_policy(path: Path) -> Policy:
    return policy_of(read_toml(path), str(path))


def policy_of(table: Mapping[str, Any], name: str = "The policy") -> Policy:
    """Build a policy from its file's keys. In Python, `metrics` may also hold metric objects and functions."""
    if (version := table.get("version", FORMAT_VERSION)) != FORMAT_VERSION:
        remedy = "Upgrade textgauge." if type(version) is int and version > FORMAT_VERSION else "Write version = 1."
        raise SettingsError(f"{name} has version {version!r}, and this is version {FORMAT_VERSION}. {remedy}")
    for key in table:
        if key not in _KEYS:
            raise SettingsError(f"{name} has an unknown setting {key!r}. {choices(str(key), _KEYS)}")
    try:
        accept = tuple(_rule("accept", line) for line in _listed(table, "accept"))
        reject = tuple(_rule("reject", line) for line in _listed(table, "reject"))
        named = dict.fromkeys(rule.score.partition(".")[0] for rule in (*accept, *reject))
        policy = Policy(
            metrics=tuple(as_metrics(_listed(table, "metrics") or named)),
            accept=accept,
            reject=reject,
            llm=None if table.get("llm") is None else _llm(table["llm"]),
        )
        if not (accept or reject or policy.llm):
            raise SettingsError('it decides nothing. Add a line such as accept = ["judge >= 0.9"], or an [llm] table.')
        require_named_apart(policy.every_metric)
        _require_usable_scores(policy)
    except SettingsError as error:
        raise SettingsError(f"{name}: {error}") from None
    return policy


def _listed(table: Mapping[str, Any], key: str) -> list[Any]:
    value = table.get(key, [])
    return list(value) if isinstance(value, list | tuple) else [value]


def _rule(key: str, line: object) -> Rule:
    found = _RULE.fullmatch(line.translate(_TYPESET)) if isinstance(line, str) else None
    if not found or not math.isfinite(float(found[3])):
        raise SettingsError(
            f"cannot read the {key} line {line!r}. Write a score, one of {' '.join(_COMPARISONS)}, and a number, "
            'as in "facts >= 0.8". Give each condition a line of its own.'
        )
    return Rule(found[1].strip(), found[2], float(found[3]))


def _llm(given: object) -> Metric:
    judge = metric_class("llm")
    if isinstance(given, judge):
        return given
    if not isinstance(given, Mapping):
        raise SettingsError("llm must be a table. Write [llm] on a line, with base_url and model under it.")
    settings = {str(key).replace("-", "_"): value for key, value in given.items()}
    if misplaced := sorted(settings.keys() & _KEYS):
        raise SettingsError(f"{misplaced[0]} stands under [llm], which takes every line after it. Move it above [llm].")
    for key in settings:
        if key not in settings_of(judge):
            raise SettingsError(f"[llm] has no setting {key!r}. {choices(key, settings_of(judge))}")
    return judge(**settings)


def _require_usable_scores(policy: Policy) -> None:
    known = definitions(policy.metrics)
    if taken := sorted(known.keys() & {"decision", "stage", "reason"}):
        raise SettingsError(
            f"a score cannot be called {taken[0]}, as a column of each decided row is. Give it another name=."
        )
    for rule in (*policy.accept, *policy.reject):
        if rule.score not in known:
            raise SettingsError(f"the line '{rule}' names no score of its metrics. {choices(rule.score, known)}")


def kept_part(path: Path, overwrite: bool = False) -> str:
    """Return the user's own end of a policy file, with its [llm] table. Fail if replacing it would lose any more."""
    outputs.require_writable(path)
    if outputs.is_stream(path) or not path.exists():
        return ""
    text = _text_of(path)
    if text is not None:
        whole = text.encode() if _LLM_TABLE.search(text) or not text else None
        for rest in (outputs.after_checksum(text.encode()), _after_unchanged_lines(text), whole):
            if rest is not None and _is_only_llm(rest.decode()):
                return rest.decode().lstrip("\n")
    if not overwrite:
        raise outputs.refusal(path, changed=(text or "").startswith(_FIRST_WORDS))
    table = _LLM_TABLE.search(text or "")
    return table[0] if table and _is_only_llm(table[0]) else ""


def write_policy(path: Path, policy: Mapping[str, Sequence[str]], comment: str, overwrite: bool = False) -> None:
    """Write the lists `metrics`, `accept` and `reject`, in place of any older policy, whose [llm] table stays."""
    kept = kept_part(path, overwrite)
    # A column's name may hold a line break, which would end the comment.
    plain = "".join(character if character.isprintable() else " " for character in comment)
    lines = [f"# {line}" for line in textwrap.wrap(plain, _WIDTH, break_on_hyphens=False)]
    lines += [f"version = {FORMAT_VERSION}", *(f"{key} = {_array(policy[key])}" for key in _LISTS), ""]
    text = "\n".join(lines)
    policy_of(tomllib.loads(text), str(path))
    last_line = "# {}. What is below this line stays when you calibrate again."
    ours = outputs.with_checksum(text.encode(errors="replace"), last_line)
    content = ours + f"\n{kept or _NO_LLM}".encode()
    with outputs.writing(path):
        if outputs.is_stream(path):
            outputs.write_output(path, content)
        else:
            with replacing(path.resolve()) as temporary:
                temporary.write_bytes(content)


def _text_of(path: Path) -> str | None:
    """Read a file's text, or return None if it cannot be a policy."""
    with suppress(OSError, ValueError):
        if path.stat().st_size <= _MOST_BYTES:
            return decode(path.read_bytes(), str(path)).replace("\r\n", "\n")
    return None


def _after_unchanged_lines(text: str) -> bytes | None:
    """Return what follows the lines of a policy with no checksum, if they are still those that its comment names."""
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
    """Write a TOML array. Its strings are the same as JSON's, except that DEL must be escaped."""
    return json.dumps(list(texts), ensure_ascii=False).replace("\x7f", "\\u007f")

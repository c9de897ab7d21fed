"""A Python assertion for promptfoo. It starts a process for each, so this imports as little as it can."""

import json
import os
import re
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, get_args

import textgauge as tg
from textgauge.analysis.gates import ScoreGate, gated_metrics, require_failable
from textgauge.core.errors import SettingsError, TextgaugeError, TextgaugeWarning, choices
from textgauge.core.metric import Metric, Score
from textgauge.core.result import definitions
from textgauge.core.rows import Row, source_as_given
from textgauge.core.runtime import Precision
from textgauge.core.spelling import as_field, spelling
from textgauge.integrations._fields import with_outputs
from textgauge.metrics.registry import as_metrics
from textgauge.rows import read_data
from textgauge.rows.column_names import ANSWER, MESSAGES, field_of, fold

_LOCAL_ONLY = {"keep_reasoning", "lang", "device", "precision", "threads"}
_GATE_KINDS: tuple[Literal["min", "max"], ...] = ("min", "max")
_TOKEN = "TEXTGAUGE_TOKEN"
_THIS_MACHINE = re.compile(r"https?://(localhost|127[.\d]+|\[::1\])(:|/|$)", re.IGNORECASE)
_SECONDS = 120
_WAITS = (1, 2, 4, 8)
"""The seconds between attempts at a server that is busy or still loading."""


def _is_limits(value: object) -> bool:
    return isinstance(value, dict) and _is_texts(list(value)) and {int, float}.issuperset(map(type, value.values()))


def _is_texts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


_SETTINGS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "min": (_is_limits, "{chrf: 40}"),
    "max": (_is_limits, "{wer: 0.2}"),
    "metrics": (_is_texts, "[judge, chrf]"),
    "fields": (lambda value: isinstance(value, dict) and _is_texts([*value, *value.values()]), "{references: ideal}"),
    "server": (lambda value: str(value).startswith(("http://", "https://")), "http://127.0.0.1:8000"),
    "keep_reasoning": (lambda value: isinstance(value, bool), "true"),
    "lang": (lambda value: isinstance(value, str | None), "de"),
    "device": (lambda value: isinstance(value, str), "cpu"),
    "precision": (lambda value: value in get_args(Precision), "fast"),
    "threads": (lambda value: value is None or type(value) is int, "2"),
}
"""For each key of an assertion's `config`: the test of its value, and an example for the message about a wrong one."""


def get_assert(output: Any, context: Mapping[str, Any]) -> dict[str, Any]:
    """Pass an output only if it keeps every limit in the assertion's `config`. The test's `vars` are its columns.

    The score is 1 or 0, as promptfoo averages it with other assertions'. The metrics' values are the named scores.
    """
    text = output if output is None or isinstance(output, str) else json.dumps(output, ensure_ascii=False)
    config = context.get("config") or {}
    try:
        _check_config(config)
        gates = [ScoreGate(kind, name, float(x)) for kind in _GATE_KINDS for name, x in config.get(kind, {}).items()]
        test, fields = with_outputs(context.get("vars") or {}, context.get("prompt"), text, config.get("fields", {}))
        metrics = config.get("metrics") or gated_metrics(config.get("min", {}), config.get("max", {}))
        # A row's notes go into the reason, and promptfoo shows no warnings.
        with spelling(as_field), warnings.catch_warnings(action="ignore", category=TextgaugeWarning):
            if "server" in config:
                (row,) = read_data([test], columns=fields, name="the test")
                record = _ask(config["server"], row, metrics)
            else:
                options = {key: value for key, value in config.items() if key in _LOCAL_ONLY}
                record = next(tg.score([test], metrics=metrics, fields=fields, **options).records())
        _require_failable(gates, metrics)
        return _grade(record, gates)
    except TextgaugeError as error:
        return {"pass": False, "score": 0.0, "reason": f"textgauge could not score this: {error}"}


def _check_config(config: Mapping[str, Any]) -> None:
    if "server" in config and (local := sorted(_LOCAL_ONLY.intersection(config))):
        raise SettingsError(f"config sets {local[0]}, which the server decides. Give it to `textgauge serve` instead.")
    for key, value in config.items():
        if key not in _SETTINGS:
            raise SettingsError(f"config has an unknown setting {key!r}. {choices(str(key), _SETTINGS)}")
        is_valid, example = _SETTINGS[key]
        if not is_valid(value):
            raise SettingsError(f"config has {key}: {value!r}. Write it as in {key}: {example}.")
    if not any(map(config.get, _GATE_KINDS)):
        raise SettingsError("config sets no limit, so nothing could fail. Add one, as in min: {judge: 0.5}.")


def _require_failable(gates: Sequence[ScoreGate], metrics: Sequence[str]) -> None:
    """Refuse a limit that every output keeps, such as a maximum of 50 on a score from 0 to 1."""
    known: list[Metric] = []
    for spec in metrics:
        # A server may have names of its own for its metrics.
        with suppress(SettingsError):
            known += as_metrics(spec)
    scores = {name: score for name, (_, _, score) in definitions(known).items()}
    for gate in gates:
        require_failable(gate, scores.get(gate.score, Score(low=None, high=None)), f"{gate.kind}:")


def _ask(server: str, row: Row, metrics: Sequence[str]) -> dict[str, Any]:
    """Have a running server score the row, and return its record."""
    from http.client import HTTPException
    from urllib.error import HTTPError
    from urllib.request import ProxyHandler, Request, build_opener

    # The server would take these names for fields a second time.
    columns = {k: v for k, v in row.columns.items() if not field_of(k) and fold(k) not in (ANSWER, MESSAGES)}
    texts = {
        "references": list(row.references) or None,
        "question": row.question,
        "source": source_as_given(row.source),
    }
    record = {**columns, "candidate": row.candidate, **{k: v for k, v in texts.items() if v is not None}}
    body = json.dumps({"rows": [record], "metrics": metrics}).encode()
    request = Request(f"{server.rstrip('/')}/v1/score", body, {"Content-Type": "application/json"})
    if token := os.environ.get(_TOKEN, "").strip():
        # The complaint about a bad header would quote it.
        if not re.fullmatch("[!-~]+", token):
            raise SettingsError(f"{_TOKEN} cannot be sent in a header. Use ASCII characters, and no spaces.")
        request.add_unredirected_header("Authorization", f"Bearer {token}")
    # A proxy between two local processes would be handed the texts and the token.
    opener = build_opener(ProxyHandler({} if _THIS_MACHINE.match(server) else None))
    waits = list(_WAITS)
    while True:
        try:
            with opener.open(request, timeout=_SECONDS) as reply:
                return dict(json.load(reply)["rows"][0])
        except HTTPError as error:
            with error:
                if error.code not in (429, 503) or not waits:
                    said = error.read(1000).decode(errors="replace")
                    raise TextgaugeError(f"{server} answered {error.code}: {said}") from None
            time.sleep(waits.pop(0))
        except (OSError, HTTPException, ValueError, LookupError, TypeError) as error:
            raise TextgaugeError(
                f"{server} gave no scores ({getattr(error, 'reason', error)}). Check that `textgauge serve` runs there."
            ) from None


def _grade(record: Mapping[str, Any], gates: Sequence[ScoreGate]) -> dict[str, Any]:
    """promptfoo's result for a row's record."""
    reasons = {name: text for name, text in record.items() if name.endswith((".cause", ".reason"))}
    scores = {name: value for name, value in record.items() if name not in ("id", "notes", *reasons)}
    met: list[str] = []
    missed: list[str] = []
    for gate in gates:
        if gate.score not in scores:
            raise SettingsError(
                f"{gate.kind} names {gate.score!r}, and there is no such score. {choices(gate.score, scores)}"
            )
        value, limit = scores[gate.score], f"the {'minimum' if gate.kind == 'min' else 'maximum'} of {gate.limit:g}"
        if value is None:
            missed.append(f"{gate.score} is unscored")
        elif value >= gate.limit if gate.kind == "min" else value <= gate.limit:
            met.append(f"{gate.score} is {value:.4g}, which meets {limit}")
        else:
            missed.append(f"{gate.score} is {value:.4g}, which misses {limit}")
    return {
        "pass": not missed,
        "score": float(not missed),
        "reason": "; ".join([*(missed or met), *filter(None, reasons.values()), *record.get("notes", ())]),
        "named_scores": {name: value for name, value in scores.items() if value is not None},
    }

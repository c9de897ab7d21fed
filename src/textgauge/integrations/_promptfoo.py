"""A Python assertion for promptfoo."""

import json
import operator
import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from textgauge.analysis.gates import Gate, Kind, gated_metrics, require_failable
from textgauge.core.errors import SettingsError, TextgaugeError, choices
from textgauge.core.metric import Metric, Score
from textgauge.core.rows import Row
from textgauge.core.runtime import Runtime
from textgauge.core.scored import definitions
from textgauge.integrations._records import answered
from textgauge.metrics.registry import as_metrics
from textgauge.rows import Dataset
from textgauge.rows.column_names import ANSWER, MESSAGES, field_of, fold

_LIMITS: dict[Kind, tuple[Callable[[float, float], bool], str]] = {
    "min": (operator.ge, "minimum"),
    "max": (operator.le, "maximum"),
}
_RUNTIME = ("lang", "device", "precision", "threads")
_SHAPES: dict[str, tuple[type, tuple[type, ...], str]] = {
    "min": (dict, (int, float), "{chrf: 40}"),
    "max": (dict, (int, float), "{wer: 0.2}"),
    "metrics": (list, (str,), "[judge, chrf]"),
    "fields": (dict, (str,), "{references: ideal}"),
}
_KEYS = (*_SHAPES, "server", "keep_reasoning", *_RUNTIME)
_TOKEN = "TEXTGAUGE_TOKEN"
_THIS_MACHINE = re.compile(r"https?://(localhost|127[.\d]+|\[::1\])(:|/|$)", re.IGNORECASE)
_SECONDS = 120
_WAITS = (1, 2, 4, 8)
"""Between attempts at a server that is busy or still loading."""


def get_assert(output: Any, context: Mapping[str, Any]) -> dict[str, Any]:
    """Pass an output only if it keeps every limit in the assertion's `config`. The test's `vars` are its columns.

    The score is 1 or 0, as promptfoo averages it with other assertions'. The metrics' values are the named scores.
    """
    config = context.get("config") or {}
    try:
        _check(config)
        limits = {kind: config[kind] for kind in _LIMITS if kind in config}
        text = output if output is None or isinstance(output, str) else json.dumps(output, ensure_ascii=False)
        fields = config.get("fields") or {}
        test = [context.get("vars") or {}], [context.get("prompt")], [text]
        data = answered(*test, fields, "the test", config.get("keep_reasoning") is True).dataset()
        metrics = config.get("metrics") or gated_metrics(*limits.values())
        if "server" in config:
            record = _ask(config["server"], next(iter(data)), metrics)
        else:
            record = _score(data, metrics, config)
        _require_failable(limits, metrics)
        return _grade(record, limits)
    except TextgaugeError as error:
        return {"pass": False, "score": 0.0, "reason": f"textgauge could not score this: {error}"}


def _check(config: Mapping[str, Any]) -> None:
    for key, value in config.items():
        if key not in _KEYS:
            raise SettingsError(f"config has an unknown setting {key!r}. {choices(key, _KEYS)}")
        if key in (*_RUNTIME, "keep_reasoning") and "server" in config:
            raise SettingsError(f"config sets {key}, which the server decides. Give it to `textgauge serve` instead.")
        if key in _SHAPES:
            outer, inner, example = _SHAPES[key]
            items = value.values() if isinstance(value, dict) else value
            if not isinstance(value, outer) or not all(type(item) in inner for item in items):
                raise SettingsError(f"config has {key}: {value!r}. Write it as in {key}: {example}.")
    if not any(map(config.get, _LIMITS)):
        raise SettingsError("config sets no limit, so nothing could fail. Add one, as in min: {judge: 0.5}.")


def _require_failable(limits: Mapping[Kind, Mapping[str, float]], metrics: Sequence[str]) -> None:
    """Refuse a limit that every output keeps, such as a maximum of 50 on a score from 0 to 1."""
    known: list[Metric] = []
    for spec in metrics:
        # A server may have names of its own for its metrics.
        with suppress(SettingsError):
            known += as_metrics(spec)
    scores = {name: score for name, (_, _, score) in definitions(known).items()}
    for kind in _LIMITS:
        for name, limit in limits.get(kind, {}).items():
            require_failable(Gate(kind, name, limit), scores.get(name, Score(low=None, high=None)), f"{kind}:")


def _score(data: Dataset, metrics: Sequence[str], config: Mapping[str, Any]) -> dict[str, Any]:
    from textgauge.jobs.score.evaluation import evaluate

    runtime = Runtime(**{key: config[key] for key in _RUNTIME if key in config})
    return next(evaluate(data, as_metrics(metrics), runtime).records())


def _ask(server: object, row: Row, metrics: Sequence[str]) -> dict[str, Any]:
    if not isinstance(server, str) or not server.startswith(("http://", "https://")):
        raise SettingsError(f"config has server: {server!r}. Give its address, such as http://127.0.0.1:8000.")
    # The server would take these names for fields a second time.
    columns = {k: v for k, v in row.columns.items() if not field_of(k) and fold(k) not in (ANSWER, MESSAGES)}
    texts = {"references": list(row.references), "question": row.question, "source": row.source}
    record = {**columns, "candidate": row.candidate, **{k: v for k, v in texts.items() if v not in (None, [])}}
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


def _grade(record: Mapping[str, Any], limits: Mapping[Kind, Mapping[str, float]]) -> dict[str, Any]:
    reasons = {name: text for name, text in record.items() if name.endswith(".reason")}
    scores = {name: value for name, value in record.items() if name not in ("id", "notes", *reasons)}
    met: list[str] = []
    missed: list[str] = []
    for kind, table in limits.items():
        holds, word = _LIMITS[kind]
        for name, limit in table.items():
            if name not in scores:
                raise SettingsError(f"{kind} names {name!r}, and there is no such score. {choices(name, scores)}")
            if (value := scores[name]) is None:
                missed.append(f"{name} is unscored")
            elif holds(value, limit):
                met.append(f"{name} is {value:.4g}, which meets the {word} of {limit:g}")
            else:
                missed.append(f"{name} is {value:.4g}, which misses the {word} of {limit:g}")
    return {
        "pass": not missed,
        "score": float(not missed),
        "reason": "; ".join([*(missed or met), *filter(None, reasons.values()), *record.get("notes", ())]),
        "named_scores": {name: value for name, value in scores.items() if value is not None},
    }

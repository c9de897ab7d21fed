"""A Python assertion for promptfoo."""

import json
import os
import re
import time
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from http.client import HTTPException
from typing import Any, Self
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from pydantic import BaseModel, ConfigDict, Field, ValidationError

import textgauge as tg
from textgauge.analysis.gates import ScoreGate, gated_metrics, require_failable
from textgauge.core.errors import SettingsError, TextgaugeError, TextgaugeWarning, choices
from textgauge.core.metric import Metric, Score
from textgauge.core.passages import source_as_given
from textgauge.core.result import definitions
from textgauge.core.rows import Row
from textgauge.core.runtime import Precision
from textgauge.core.spelling import as_field, spelling
from textgauge.integrations._fields import with_outputs
from textgauge.metrics.registry import as_metrics
from textgauge.rows import read_data
from textgauge.rows.column_names import ANSWER, MESSAGES, field_of, fold

_LOCAL_ONLY = {"keep_reasoning", "lang", "device", "precision", "threads"}
_TOKEN = "TEXTGAUGE_TOKEN"
_THIS_MACHINE = re.compile(r"https?://(localhost|127[.\d]+|\[::1\])(:|/|$)", re.IGNORECASE)
_SECONDS = 120
_WAITS = (1, 2, 4, 8)
"""Between attempts at a server that is busy or still loading."""


class _Config(BaseModel):
    """An assertion's `config`. Each description is an example, for the message about a wrong value."""

    model_config = ConfigDict(extra="forbid", strict=True)

    min: dict[str, float] = Field({}, description="{chrf: 40}")
    max: dict[str, float] = Field({}, description="{wer: 0.2}")
    metrics: list[str] = Field([], description="[judge, chrf]")
    fields: dict[str, str] = Field({}, description="{references: ideal}")
    server: str = Field("", pattern="^https?://", description="http://127.0.0.1:8000")
    keep_reasoning: bool = Field(False, description="true")
    lang: str | None = Field(None, description="de")
    device: str = Field("auto", description="cpu")
    precision: Precision = Field("fp32", description="fast")
    threads: int | None = Field(None, description="2")

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> Self:
        if "server" in given and (local := sorted(_LOCAL_ONLY.intersection(given))):
            raise SettingsError(
                f"config sets {local[0]}, which the server decides. Give it to `textgauge serve` instead."
            )
        try:
            config = cls.model_validate(dict(given))
        except ValidationError as error:
            if (key := str(error.errors()[0]["loc"][0])) not in cls.model_fields:
                raise SettingsError(
                    f"config has an unknown setting {key!r}. {choices(key, cls.model_fields)}"
                ) from None
            example = cls.model_fields[key].description
            raise SettingsError(f"config has {key}: {given[key]!r}. Write it as in {key}: {example}.") from None
        if not config.gates:
            raise SettingsError("config sets no limit, so nothing could fail. Add one, as in min: {judge: 0.5}.")
        return config

    @property
    def gates(self) -> list[ScoreGate]:
        least = [ScoreGate("min", name, limit) for name, limit in self.min.items()]
        return least + [ScoreGate("max", name, limit) for name, limit in self.max.items()]


def get_assert(output: Any, context: Mapping[str, Any]) -> dict[str, Any]:
    """Pass an output only if it keeps every limit in the assertion's `config`. The test's `vars` are its columns.

    The score is 1 or 0, as promptfoo averages it with other assertions'. The metrics' values are the named scores.
    """
    text = output if output is None or isinstance(output, str) else json.dumps(output, ensure_ascii=False)
    try:
        config = _Config.read(context.get("config") or {})
        test, fields = with_outputs(context.get("vars") or {}, context.get("prompt"), text, config.fields)
        metrics = config.metrics or gated_metrics(config.min, config.max)
        # A row's notes go into the reason, and promptfoo shows no warnings.
        with spelling(as_field), warnings.catch_warnings(action="ignore", category=TextgaugeWarning):
            if config.server:
                (row,) = read_data([test], columns=fields, name="the test")
                record = _ask(config.server, row, metrics)
            else:
                options = config.model_dump(include=_LOCAL_ONLY)
                record = next(tg.score([test], metrics=metrics, fields=fields, **options).records())
        _require_failable(config.gates, metrics)
        return _grade(record, config.gates)
    except TextgaugeError as error:
        return {"pass": False, "score": 0.0, "reason": f"textgauge could not score this: {error}"}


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

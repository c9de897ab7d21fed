"""The logs of other tools, as flat records."""

from typing import Any

from textgauge.rows.logs import batch, harness, inspect_ai, opentelemetry, promptfoo
from textgauge.rows.logs.record import Logged, Notes
from textgauge.rows.origin import Origin

_FORMATS = (
    (batch.is_output, batch.output_records),
    (batch.is_request, batch.request_records),
    (opentelemetry.is_export, opentelemetry.export_records),
    (opentelemetry.is_span, opentelemetry.span_records),
    (opentelemetry.is_other_signal, opentelemetry.no_records),
    (harness.is_sample, harness.sample_records),
    (inspect_ai.is_log, inspect_ai.log_records),
    (promptfoo.is_export, promptfoo.export_records),
    (promptfoo.is_result, promptfoo.result_records),
)
LOG_KEYS = frozenset(("custom_id", "filtered_resps", "eval", "results", "provider", *opentelemetry.KEYS))
"""An object of any of these formats has one of these keys."""


def is_log(value: dict[str, Any]) -> bool:
    """Whether the object is in the format of any of these logs."""
    return any(matches(value) for matches, _ in _FORMATS)


def log_records(value: dict[str, Any], origin: Origin, place: str) -> list[Logged] | None:
    """The records in one object of a log, which may be many or none. None if the object is of no log."""
    if LOG_KEYS.isdisjoint(value):
        return None
    for matches, read in _FORMATS:
        if matches(value):
            return list(read(value, Notes(origin, place)))
    return None

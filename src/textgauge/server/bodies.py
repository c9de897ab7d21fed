"""From a request's bytes to what it asks for, and from an answer to bytes."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pydantic import ValidationError

from textgauge.core.decoding import decode
from textgauge.rows import limits
from textgauge.rows.dataset import repaired
from textgauge.rows.formats.json import parse_values
from textgauge.rows.origin import Origin
from textgauge.rows.values import is_too_deep, json_safe
from textgauge.server.limits import COLUMN_NAMES
from textgauge.server.schemas import RequestBody

A = TypeVar("A", bound=RequestBody)

_STRICT = json.JSONEncoder(ensure_ascii=False, allow_nan=False)


def parse(body: bytes, shape: type[A], origin: Origin) -> A:
    """Read it as a file's JSON is read: the answer 1.50 keeps its spelling, and a repeated key is refused."""
    values = parse_values(decode(body, origin.name), origin, None)
    if len(values) != 1 or not isinstance(values[0], dict):
        raise origin.error(f"the body must be one JSON object, with the keys {', '.join(shape.model_fields)}.")
    if is_too_deep(values[0]):
        raise origin.error(limits.TOO_DEEP)
    try:
        return shape.model_validate(values[0])
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(map(str, first["loc"]))[:200]
        raise origin.error(f"{first['msg']}. The keys are {', '.join(shape.model_fields)}.", place) from None


def column_names(records: Sequence[Mapping[str, Any]]) -> list[str]:
    names = list({name: None for record in records for name in record})
    COLUMN_NAMES.check(sum(map(len, names)), "The names of the rows' columns have")
    return names


def encoded(answer: object) -> bytes:
    """JSON that a strict parser takes: no NaN, and no half of a character."""
    try:
        return _STRICT.encode(answer).encode()
    except (ValueError, TypeError):
        # Few answers need mending, and looking through each would take longer than writing it.
        return repaired(_STRICT.encode(json_safe(answer))).encode()

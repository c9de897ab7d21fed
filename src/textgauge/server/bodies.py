"""From a request's bytes to what it asks for, and from an answer to bytes."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pydantic import ValidationError

from textgauge.core.decoding import decode
from textgauge.core.errors import InputError
from textgauge.rows import limits
from textgauge.rows.dataset import repaired
from textgauge.rows.formats.json import parse_values
from textgauge.rows.origin import Origin
from textgauge.rows.values import is_too_deep, json_safe
from textgauge.server.limits import MOST_NAME_CHARACTERS
from textgauge.server.schemas import Asked

A = TypeVar("A", bound=Asked)

_STRICT = json.JSONEncoder(ensure_ascii=False, allow_nan=False)
_SENTENCES = re.compile(r"(?<=\.) (?=[A-Z])")
_FIELDS = "Give the texts as candidate (or candidates, to rerank), references, question and source."


def parse(body: bytes, shape: type[A], origin: Origin) -> A:
    """As a file's JSON is read, so that the answer 1.50 keeps its spelling and a repeated key is refused."""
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
    if (size := sum(map(len, names))) > MOST_NAME_CHARACTERS:
        raise InputError(
            f"The names of the rows' columns have {size:,} characters, and the limit is {MOST_NAME_CHARACTERS:,}. "
            "Leave out the columns that no metric reads."
        )
    return names


def for_clients(message: str) -> str:
    """A reader's message, less any remedy that needs the command's `--column`."""
    cause, *remedies = _SENTENCES.split(message)
    return " ".join([cause, *dict.fromkeys(_FIELDS if "--column" in remedy else remedy for remedy in remedies)])


def encoded(answer: object) -> bytes:
    """JSON that a strict parser takes: no NaN, and no half of a character."""
    try:
        return _STRICT.encode(answer).encode()
    except (ValueError, TypeError):
        # Few answers need mending, and looking through each would take longer than writing it.
        return repaired(_STRICT.encode(json_safe(answer))).encode()

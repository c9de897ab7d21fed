"""The bodies of requests and responses: their shapes, as OpenAPI gives them, and their bytes.

Rows are checked by the readers that check files.
"""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, WithJsonSchema

from textgauge.core.decoding import decode
from textgauge.rows.dataset import repaired
from textgauge.rows.formats.json import parse_values
from textgauge.rows.limits import MAX_CANDIDATES, TOO_DEEP
from textgauge.rows.origin import Origin
from textgauge.rows.values import is_too_deep, json_safe
from textgauge.server.admission import MOST_ROWS

_STRICT = json.JSONEncoder(ensure_ascii=False, allow_nan=False)
_TEXT = {"type": ["string", "null"]}
_TEXTS = {"anyOf": [_TEXT, {"type": "array", "items": _TEXT}]}
_FIELDS = {"id": {"type": ["string", "number", "null"]}, "references": _TEXTS, "question": _TEXT, "source": _TEXTS}
_ABOUT_A_ROW = "The fields also go by the other names that they have in a file. Any further key is a column."
_REFERENCES = ["The valve was closed before noon."]


def _row(name: str, schema: dict[str, Any], example: object) -> WithJsonSchema:
    about = {"description": _ABOUT_A_ROW, "examples": [{name: example, "references": _REFERENCES}]}
    return WithJsonSchema({"type": "object", "properties": {name: schema, **_FIELDS}, **about})


_Row = Annotated[dict[Any, Any], _row("candidate", _TEXT, "Staff shut the valve in the morning.")]
_Pool = Annotated[
    dict[Any, Any],
    _row("candidates", {"type": "array", "items": _TEXT, "maxItems": MAX_CANDIDATES}, ["It is shut.", "It is open."]),
]
_Name = Annotated[str, Field(max_length=200)]
# References may be in several columns. Each is one more copy of a text, so they are few.
_Path = Annotated[str, Field(max_length=200, pattern="^[^,]+(,[^,]+){0,7}$")]
_Metrics = Annotated[
    list[_Name] | None,
    Field(min_length=1, max_length=100, description="Names among the server's metrics. Default: all of them."),
]
_ROWS = Field(min_length=1, max_length=MOST_ROWS)


class RequestBody(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    fields: dict[_Name, _Path] = Field(
        {}, max_length=10, description='Where a field is in a row, as in {"candidate": "reply.text"}.'
    )

    @classmethod
    def parse(cls, body: bytes, origin: Origin) -> Self:
        """Read it as a file's JSON is read: the answer 1.50 keeps its spelling, and a repeated key is refused."""
        values, keys = parse_values(decode(body, origin.name), origin, None), ", ".join(cls.model_fields)
        if len(values) != 1 or not isinstance(values[0], dict):
            raise origin.error(f"the body must be one JSON object, with the keys {keys}.")
        if is_too_deep(values[0]):
            raise origin.error(TOO_DEEP)
        try:
            return cls.model_validate(values[0])
        except ValidationError as error:
            first = error.errors(include_input=False)[0]
            place = ".".join(map(str, first["loc"]))[:200]
            raise origin.error(f"{first['msg']}. The keys are {keys}.", place) from None


class ScoreRequest(RequestBody):
    rows: Annotated[list[_Row], _ROWS]
    metrics: _Metrics = None


class ExplainRequest(RequestBody):
    row: _Row
    metrics: _Metrics = None


class RerankRequest(RequestBody):
    rows: Annotated[list[_Pool], _ROWS]
    score: _Name | None = Field(None, description="The metric or the score that decides. Default: the first metric.")
    consensus: bool = Field(False, description="Compare candidates with each other, even beside a reference.")


class GateRequest(RequestBody):
    rows: Annotated[list[_Row], _ROWS]


class Error(BaseModel):
    error: str = Field(description="The cause, and then the remedy.")


class Status(BaseModel):
    status: Literal["ok"]


class _Open(BaseModel):
    model_config = ConfigDict(extra="allow")


class ScoredRow(_Open):
    """Each score stands under its own name, and is null where the row is unscored."""

    id: str
    notes: list[str]


# Clients that are generated from the OpenAPI description know these classes by their names.
class Estimate(_Open):
    value: float | None
    low: float | None
    high: float | None
    unscored: int
    signature: str


class Summary(_Open):
    rows: int
    scores: dict[str, Estimate]
    warnings: list[str]


class ScoreResponse(_Open):
    rows: list[ScoredRow]
    summary: Summary


class Span(_Open):
    text: str
    start: int
    end: int
    score: float


class ExplainResponse(_Open):
    """What `textgauge explain --format json` prints."""

    scores: dict[str, float | None]
    unsupported: list[Span]
    missing: list[Span]
    explained_by: str
    notes: list[str]


class ChosenRow(_Open):
    """The input's columns, and the choice."""

    candidate: str
    index: int | None = Field(alias="rerank.index")
    score: float | None = Field(alias="rerank.score")
    scores: list[float | None] = Field(alias="rerank.scores")


class RerankResponse(_Open):
    rows: list[ChosenRow]
    summary: dict[str, Any]


class DecidedRow(_Open):
    """The input's columns, the scores and the decision. Only `accept` is a pass."""

    decision: Literal["accept", "reject", "undecided"]
    stage: str
    reason: str
    notes: list[str]


class GateResponse(_Open):
    rows: list[DecidedRow]
    summary: dict[str, Any]


def encoded(answer: object) -> bytes:
    """An answer as JSON that a strict parser takes: no NaN, and no half of a character."""
    try:
        return _STRICT.encode(answer).encode()
    except (ValueError, TypeError):
        # Few answers need mending, and looking through each would take longer than writing it.
        return repaired(_STRICT.encode(json_safe(answer))).encode()

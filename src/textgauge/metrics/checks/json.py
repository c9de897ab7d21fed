"""Whether a text is JSON, meets a schema, and has the reference's fields."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from textgauge.core.errors import InputError, SettingsError
from textgauge.core.metric import Metric, Needed, OpenSetting, Outcome, Score, Scorer
from textgauge.core.rows import Corpus, Row, none_has
from textgauge.core.runtime import Runtime
from textgauge.core.settings import setting
from textgauge.metrics.checks.json_values import Leaves, agreement, leaves, parse
from textgauge.metrics.checks.regex import TOO_SLOW
from textgauge.metrics.rowwise_scorer import RowScorer

if TYPE_CHECKING:
    from textgauge.metrics.checks.schema import Schema

_OPENS_AN_OBJECT = re.compile(r"[\s\[]*+\{")


@dataclass(frozen=True, kw_only=True)
class JSON(Metric):
    """Whether the candidate is JSON, meets a schema, and has the same fields as the reference.

    json is 1 where all that is asked for holds, and 0 otherwise. json.parses and json.schema give those steps
    alone, and json.fields the share of fields that are equal, at its best over the references. The corpus value is
    the mean of the rows.
    """

    kind: ClassVar[str] = "json"
    revision: ClassVar[int] = 2
    fact_keys: ClassVar[tuple[str, ...]] = ("schema_hash",)

    schema: str | Mapping[str, Any] | None = setting(None, "A JSON Schema's file, or the schema itself.")
    compare: bool | None = setting(None, "Compare with the reference. By default, if the references are JSON.")
    fields: Sequence[str] | None = setting(None, "Compare only these fields, such as total|customer.name.")
    formats: bool = setting(True, "Hold strings to the schema's format, such as date or email.")
    fences: bool = setting(True, "Accept JSON in Markdown code fences, if none is broken. The first is read.")

    def __post_init__(self) -> None:
        if isinstance(self.schema, Mapping):
            try:
                text = json.dumps(dict(self.schema), sort_keys=True, separators=(",", ":"))
            except (TypeError, ValueError) as error:
                raise SettingsError(f"The schema is not JSON: {error}. Use dicts, lists and plain values.") from None
            object.__setattr__(self, "schema", text)
        super().__post_init__()

    @property
    def needs(self) -> tuple[Needed, ...]:
        return ("references",) if self.compare or self.fields else ()

    @property
    def scores(self) -> tuple[Score, ...]:
        steps = ["schema"] if self.schema else []
        if self.needs:
            steps.append("fields")
        parts = [None, "parses", *steps] if steps else [None]
        return tuple(Score(part=part) for part in parts)

    def open_setting(self, *, streaming: bool) -> OpenSetting | None:
        if self.compare is not None:
            return None
        return OpenSetting("compare", (True,) if self.fields else (True, False))

    def applies_to(self, row: Row) -> bool:
        """A reference that opens as an object does is meant as JSON, even if it is broken."""
        return not self.needs or any(map(_OPENS_AN_OBJECT.match, row.references)) or any(self._references(row))

    def prepare(self, corpus: Corpus, runtime: Runtime) -> Scorer:
        if self.fields and self.compare is False:
            raise SettingsError(f"{self.label} has both fields and compare=false. Keep one.")
        metric = self.settled(corpus)
        if metric.compare and none_has(corpus, lambda row: any(self._references(row))):
            kind = f"JSON with any of the fields {', '.join(self.fields)}" if self.fields else "JSON"
            remedy = "Check the references." if self.needs else "Mend the references, or set compare=false."
            raise InputError(f"{self.label} is to compare fields, and no reference is {kind}. {remedy}")
        warnings = []
        if self.compare is None and not metric.compare and any(row.references for row in corpus):
            warnings.append(
                f"{self.label}: no reference is JSON, so no fields were compared. Say so with compare=false."
            )
        schema = None
        if self.schema:
            from textgauge.metrics.checks.schema import Schema

            schema = Schema(str(self.schema), formats=self.formats)
        facts = {"schema_hash": schema.hash} if schema else {}
        return RowScorer(metric, partial(metric._measure, schema), facts=facts, warnings=warnings)

    def _references(self, row: Row) -> Iterator[Leaves]:
        """The fields of each reference that is JSON and has any to compare."""
        for reference in row.references:
            with suppress(ValueError):
                if found := leaves(parse(reference, fences=True), self.fields):
                    yield found

    def _measure(self, schema: "Schema | None", row: Row) -> Outcome:
        references = list(self._references(row)) if self.compare else []
        if self.compare and not references:
            return Outcome(None, (f"unscored: the reference is not JSON{' with those fields' if self.fields else ''}",))
        try:
            value = parse(row.candidate, fences=self.fences)
        except ValueError as error:
            return Outcome((0.0,) * self.width, ("not JSON",), partial(dict, error=str(error)))
        steps: list[float] = []
        notes, details = [], dict[str, object]()
        if schema:
            try:
                fault = schema.fault(value)
            except TimeoutError:
                return Outcome(None, (TOO_SLOW,))
            steps.append(float(fault is None))
            if fault:
                notes.append("breaks the schema")
                details["error"] = fault
        if self.compare:
            found = leaves(value, self.fields)
            share, differing = max(agreement(found, reference) for reference in references)
            steps.append(share)
            if differing:
                details["differing"] = differing
        values = (float(not details), 1.0, *steps)
        return Outcome(values[: self.width], tuple(notes), details.copy if details else None)

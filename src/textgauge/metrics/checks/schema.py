"""A JSON Schema, checked without the network."""

import json
import re
from collections.abc import Iterator
from typing import Any

import xxhash
from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

from textgauge.core.errors import SettingsError
from textgauge.core.files import user_path
from textgauge.inputs import read_lines
from textgauge.metrics.checks.json_values import parse, storable
from textgauge.metrics.checks.patterns import Matcher, compiled

_LONGEST_MESSAGE = 300


class Schema:
    """The schema in the file `given`, or in that text itself if it starts with a brace."""

    def __init__(self, given: str) -> None:
        inline = given.lstrip().startswith("{")
        self._name = "The schema" if inline else f"The schema {given}"
        text = given if inline else "\n".join(read_lines(user_path(given)))
        try:
            schema = parse(text, fences=False)
        except ValueError as error:
            raise SettingsError(f"{self._name} is not JSON: {error}. Mend that place.") from None
        self.hash = xxhash.xxh3_64_hexdigest(json.dumps(schema, sort_keys=True).encode())[:12]
        # Left in, `$schema` would bring the draft's own validator back at each reference to the root.
        named = {"$schema": str(schema.pop("$schema", ""))} if isinstance(schema, dict) else {}
        try:
            draft: Any = validators.validator_for(named, default=Draft202012Validator)
            draft.check_schema(schema, format_checker=None)
        except ValueError as error:
            raise SettingsError(f"{self._name} has a $schema that is no address: {error}. Mend it.") from None
        except SchemaError as error:
            raise SettingsError(f"{self._name} is not a JSON Schema: {_explain(error)}. Mend that place.") from None
        self._matcher = Matcher()
        timed = validators.extend(draft, {"pattern": self._pattern})  # type: ignore[no-untyped-call]
        # An empty registry fetches nothing, where the default one would download a remote $ref.
        self._validator = timed(schema, registry=Registry())

    def fault(self, value: Any) -> str | None:
        """Where and why the value breaks the schema, if it does."""
        try:
            error = best_match(self._validator.iter_errors(value))
        except Unresolvable as unknown:
            raise SettingsError(
                f"{self._name} refers to {unknown.ref!r}, which is not in it, and nothing is fetched. "
                "Copy that part under $defs, and refer to it as #/$defs/NAME."
            ) from None
        except RecursionError:
            raise SettingsError(f"{self._name} refers to itself without end. Mend its $ref.") from None
        except OverflowError:
            return "a number is too large to check"
        except (re.error, AttributeError, TypeError, ValueError) as failure:
            if isinstance(failure, SettingsError):
                raise
            raise SettingsError(
                f"{self._name} cannot be applied: {failure}. Check that each $ref and $id leads to a schema, and that "
                "Python's re can read each key of patternProperties."
            ) from None
        return _explain(error) if error else None

    def _pattern(self, validator: Any, pattern: str, value: Any, schema: Any) -> Iterator[ValidationError]:
        try:
            compiled(pattern)
        except ValueError as error:
            raise SettingsError(f"{self._name}: {error}") from None
        if isinstance(value, str) and not self._matcher.matches(pattern, value):
            yield ValidationError(f"{value!r} does not match {pattern!r}")


def _explain(error: SchemaError | ValidationError) -> str:
    return storable(f"at {error.json_path}, {error.message}"[:_LONGEST_MESSAGE])

"""A JSON Schema, checked without the network."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import product
from typing import Any

import xxhash
from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

from textgauge.core.errors import SettingsError
from textgauge.core.files import user_path
from textgauge.metrics.checks.json_values import parse, storable
from textgauge.metrics.checks.regex import Matcher, compiled
from textgauge.rows import read_lines

_LONGEST_MESSAGE = 300


# The values of `format` that are checked. They need no optional package, so no score depends on one.
FORMATS = FormatChecker(["date", "ipv4", "ipv6", "uuid"])

# RFC 3339, with its leap second.
_TIME = r"(?:[01]\d|2[0-3]):[0-5]\d:(?:[0-5]\d|60)(?:\.\d+)?(?:[Zz]|[-+](?:[01]\d|2[0-3]):[0-5]\d)"
_FORMAT_PATTERNS = {
    "time": _TIME,
    "date-time": rf"(?P<date>.{{10}})[Tt]{_TIME}",
    "email": r"[^\s@]++@[^\s@]++",
    "uri": r"[A-Za-z][A-Za-z\d+.-]*+:\S*+",
}


def _conforms(pattern: re.Pattern[str], value: object) -> bool:
    if not isinstance(value, str):
        return True
    found = pattern.fullmatch(value)
    return found is not None and FORMATS.conforms(found.groupdict().get("date"), "date")


for _name, _pattern in _FORMAT_PATTERNS.items():
    FORMATS.checks(_name)(partial(_conforms, re.compile(_pattern, re.ASCII)))


class Schema:
    """The schema in the file `given`, or in that text itself if it starts with a brace."""

    def __init__(self, given: str, *, formats: bool) -> None:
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
        self._objects: list[tuple[Any, dict[int, str]]] = []
        """The objects whose unevaluatedProperties is being checked, innermost last, with their `_matched_keys`."""
        # jsonschema's own versions of these keywords match with re, which has no time limit.
        keywords: dict[str, Any] = {
            "pattern": self._pattern,
            "patternProperties": self._pattern_properties,
            "additionalProperties": partial(self._additional_properties, draft.VALIDATORS["additionalProperties"]),
        }
        if original := draft.VALIDATORS.get("unevaluatedProperties"):
            keywords["unevaluatedProperties"] = partial(self._unevaluated_properties, original)
        timed = validators.extend(draft, keywords)  # type: ignore[no-untyped-call]
        # An empty registry fetches nothing, where the default one would download a remote $ref.
        self._validator = timed(self._guarded(schema), registry=Registry(), format_checker=FORMATS if formats else None)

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
        except (AttributeError, TypeError, ValueError) as failure:
            if isinstance(failure, SettingsError):
                raise
            raise SettingsError(
                f"{self._name} cannot be applied: {failure}. Check that each $ref and $id leads to a schema."
            ) from None
        return _explain(error) if error else None

    def _matches(self, pattern: str, text: str) -> bool:
        try:
            compiled(pattern)
        except ValueError as error:
            raise SettingsError(f"{self._name}: {error}") from None
        return self._matcher.matches(pattern, text)

    def _pattern(self, validator: Any, pattern: str, value: Any, schema: Any) -> Iterator[ValidationError]:
        if isinstance(value, str) and not self._matches(pattern, value):
            yield ValidationError(f"{value!r} does not match {pattern!r}")

    def _pattern_properties(self, validator: Any, patterns: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
        if not isinstance(value, dict):
            return
        for (pattern, subschema), key in product(patterns.items(), value):
            if self._matches(pattern, key):
                yield from validator.descend(value[key], subschema, path=key, schema_path=pattern)

    def _matching(self, patterns: Mapping[str, Any], keys: Iterable[str]) -> set[str]:
        return {key for key in keys if any(self._matches(pattern, key) for pattern, _ in patterns.items())}

    def _additional_properties(self, original: Any, validator: Any, rule: Any, value: Any, schema: Any) -> Any:
        if isinstance(value, dict) and "patternProperties" in schema:
            matched = self._matching(schema["patternProperties"], value)
            value = {key: item for key, item in value.items() if key not in matched}
            schema = {"properties": schema.get("properties", {})}
        return original(validator, rule, value, schema)

    def _unevaluated_properties(self, original: Any, validator: Any, rule: Any, value: Any, schema: Any) -> Any:
        self._objects.append((value, {}))
        try:
            return list(original(validator, rule, value, schema))
        finally:
            self._objects.pop()

    def _guarded(self, schema: Any) -> Any:
        """A copy in which each patternProperties is a `_Patterns`."""
        if isinstance(schema, list):
            return list(map(self._guarded, schema))
        if not isinstance(schema, dict):
            return schema
        copy = {key: self._guarded(part) for key, part in schema.items()}
        if isinstance(patterns := copy.get("patternProperties"), dict):
            copy["patternProperties"] = _Patterns(patterns, self._matched_keys)
        return copy

    def _matched_keys(self, patterns: Mapping[str, Any]) -> str:
        """A pattern of plain text for the keys that `patterns` match in the object being checked."""
        keys, known = self._objects[-1]
        if id(patterns) not in known:
            matched = ["(?!)", *map(re.escape, self._matching(patterns, keys))]
            known[id(patterns)] = rf"\A(?:{'|'.join(matched)})\Z"
        return known[id(patterns)]


class _Patterns(dict[str, Any]):
    """A patternProperties that gives jsonschema's unevaluatedProperties no pattern of the user's to match.

    That keyword follows references to find the patterns, and iterates over them. It gets one pattern that spells
    out the keys which they match. All else reads the true ones, through `items`.
    """

    def __init__(self, patterns: Mapping[str, Any], matched_keys: Callable[[Mapping[str, Any]], str]) -> None:
        super().__init__(patterns)
        self._matched_keys = matched_keys

    def __iter__(self) -> Iterator[str]:
        yield self._matched_keys(self)


def _explain(error: SchemaError | ValidationError) -> str:
    return storable(f"at {error.json_path}, {error.message}"[:_LONGEST_MESSAGE])

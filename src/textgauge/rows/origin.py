"""The input that rows come from: its name in messages, and the warnings given while reading it."""

from dataclasses import dataclass, field
from typing import Any

from textgauge.core.errors import InputError
from textgauge.core.reasoning import without_reasoning
from textgauge.core.rows import Row
from textgauge.core.spelling import option

_SET_ASIDE = "a model's reasoning was set aside, and only its answer is scored."
_NO_ANSWER = "some outputs are reasoning with no answer after it, as when they are cut short. They count as empty."


@dataclass
class Origin:
    """An input's name for messages, how to read it, and what was assumed while reading it."""

    name: str
    keep_reasoning: bool = field(default=False, kw_only=True)
    warnings: dict[str, str] = field(default_factory=dict)
    """Each message by its cause, which stays the same while a count in the message grows."""
    missing: set[str] = field(default_factory=set, init=False)
    """The causes of the warnings that say that rows are absent."""
    traces: dict[str, list[Any]] = field(default_factory=dict, init=False, repr=False)
    """What the spans so far have retrieved, by their trace's id. See `logs/opentelemetry.py`."""
    _counts: dict[str, tuple[int, str]] = field(default_factory=dict, init=False, repr=False)

    def to_score(self, row: Row) -> Row:
        """The row with any reasoning set aside, unless it is to be kept. Every reader's rows pass through here."""
        if self.keep_reasoning:
            return row.as_given()
        if (row := without_reasoning(row)).original:
            has_answer = row.candidate or not row.original[0]
            set_aside = f"{_SET_ASIDE} To score both, use {option('keep_reasoning', True)}."
            self.warn(set_aside if has_answer else _NO_ANSWER)
        return row

    def error(self, problem: str, place: str = "") -> InputError:
        """An error that names the input, and the place in it if there is one."""
        return InputError(self._located(problem, place))

    def assumed(self) -> str:
        """The warnings so far, a line each, to end an error that one of them may have caused."""
        return "".join(f"\n{warning}" for warning in self.warnings.values())

    def placed(self, error: InputError, place: str) -> InputError:
        """An error that was made for the whole input, as one of a single record."""
        return self.error(str(error).removeprefix(self._located("", "")), place)

    def warn(self, assumption: str, place: str = "") -> None:
        """Note an assumption, once, with the first place where it was made."""
        if assumption not in self.warnings:
            self.warnings[assumption] = self._located(assumption, place)

    def count(self, event: str, place: str = "") -> None:
        """Like `warn`, and also say how often it happened."""
        earlier, first = self._counts.get(event, (0, place))
        self._counts[event] = earlier + 1, first
        if earlier:
            place = f"{first} and {earlier:,} more" if first else f"{earlier + 1:,} times"
        self.warnings[event] = self._located(event, place)

    def lacks(self, event: str, place: str = "") -> None:
        """Like `count`, for a sign that rows which should have been scored are not in the input."""
        self.count(event, place)
        self.missing.add(event)

    def _located(self, message: str, place: str) -> str:
        text = f"{self.name}, {place}: {message}" if place else f"{self.name}: {message}"
        # File names and JSON keys can hold lone surrogates, which cannot be printed.
        return text.encode(errors="backslashreplace").decode()

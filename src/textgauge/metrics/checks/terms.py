"""Phrases that a text must have, and phrases that it must not."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import xxhash

from textgauge.core.errors import InputError, SettingsError
from textgauge.core.files import user_path
from textgauge.core.metric import Metric, Outcome, Score, Scorer
from textgauge.core.rows import Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.core.settings import setting
from textgauge.core.spec import split_items
from textgauge.metrics.corpus_columns import check_column, column_names
from textgauge.metrics.rowwise_scorer import RowScorer
from textgauge.metrics.text.characters import occurs_as_words, plain
from textgauge.rows import column_value, find_column, read_lines
from textgauge.rows.values import BadValue, as_references, list_in_cell

_EMPHASIS = re.compile(r"[*`]+|(?<![^\W_])_+|_+(?![^\W_])")

Phrases = dict[str, str]
"""Each phrase as it is looked for, and as it was written."""


@dataclass(frozen=True, kw_only=True)
class Terms(Metric):
    """Whether every required phrase is present and every forbidden one absent.

    A row scores 1 or 0, so the corpus value is the share of rows that pass. terms.required is the share of a row's
    required phrases that it has. With no settings, the phrases come from the columns `required` and `forbidden`.
    """

    kind: ClassVar[str] = "terms"
    revision: ClassVar[int] = 2
    fact_keys: ClassVar[tuple[str, ...]] = ("files_hash",)
    needs = ()

    required: Sequence[str] | None = setting(None, "Phrases that every row must have.")
    forbidden: Sequence[str] | None = setting(None, "Phrases that no row may have.")
    required_file: str | None = setting(None, "A file of required phrases, one a line.")
    forbidden_file: str | None = setting(None, "A file of forbidden phrases, one a line.")
    required_column: str | None = setting(None, "A column of each row's own required phrases: a list, or a|b.")
    forbidden_column: str | None = setting(None, "A column of each row's own forbidden phrases.")
    lowercase: bool = setting(True, "Ignore case.")
    words: bool = setting(True, "Match whole words only, in the scripts that put spaces between them.")

    @property
    def scores(self) -> tuple[Score, ...]:
        requires = self.required or self.required_file or self.required_column
        return (Score(), Score(part="required")) if requires else (Score(),)

    def reads(self, row: Row) -> object:
        return row.candidate, *self._cells(row)

    def prepare(self, corpus: Corpus, runtime: Runtime) -> Scorer:
        inline, files = (self.required, self.forbidden), (self.required_file, self.forbidden_file)
        columns = (self.required_column, self.forbidden_column)
        if not any((*inline, *files, *columns)):
            names = column_names(corpus)
            required, forbidden = (find_column(name, names) for name in ("required", "forbidden"))
            if not required and not forbidden:
                raise SettingsError(
                    "terms has no phrases to look for. Give them as in 'terms:required=refund|30 days,forbidden=no', "
                    "or with required_file, forbidden_file, required_column or forbidden_column."
                )
            return replace(self, required_column=required, forbidden_column=forbidden).prepare(corpus, runtime)
        for column in filter(None, columns):
            check_column(corpus, column, _phrases_in, self.label)
        listed = [_read_phrases(file) if file else [] for file in files]
        facts = {"files_hash": xxhash.xxh3_64_hexdigest(ascii(listed).encode())[:12]} if any(files) else {}
        shared = [self._phrases([*(given or ()), *more]) for given, more in zip(inline, listed, strict=True)]
        return RowScorer(self, partial(self._measure, shared), facts=facts)

    def _measure(self, shared: Sequence[Phrases], row: Row) -> Outcome:
        required, forbidden = (
            self._phrases(_phrases_in(cell)) | phrases for phrases, cell in zip(shared, self._cells(row), strict=True)
        )
        if not required and not forbidden:
            return Outcome(None, ("unscored: no phrases to look for",))
        text = self._normal(row.candidate)
        lacks = [written for phrase, written in required.items() if not self._occurs(phrase, text)]
        has = [written for phrase, written in forbidden.items() if self._occurs(phrase, text)]
        # A run counts each different note, so only the few phrases of the spec itself are named.
        notes = [f"lacks {p!r}" if p in (self.required or ()) else "lacks a required phrase" for p in lacks]
        notes += [f"has {p!r}" if p in (self.forbidden or ()) else "has a forbidden phrase" for p in has]
        values = (float(not notes), 1 - len(lacks) / max(len(required), 1))
        details = {"missing": lacks, "forbidden": has}.copy if notes else None
        return Outcome(values[: self.width], tuple(dict.fromkeys(notes)), details)

    def _cells(self, row: Row) -> list[object]:
        """The row's own required phrases and its forbidden ones, as its columns hold them."""
        columns = self.required_column, self.forbidden_column
        return [column_value(row.columns, column) if column else None for column in columns]

    def _phrases(self, written: Iterable[str]) -> Phrases:
        return {self._normal(phrase): phrase for phrase in written}

    def _normal(self, text: str) -> str:
        text = plain(unicodedata.normalize("NFKC", text))
        return " ".join((text.casefold() if self.lowercase else text).split())

    def _occurs(self, phrase: str, text: str) -> bool:
        # Markdown's emphasis may cover a part of the phrase.
        versions = {text, _EMPHASIS.sub("", text)} if "*" in text or "_" in text or "`" in text else {text}
        return any(occurs_as_words(phrase, each) if self.words else phrase in each for each in versions)


def _phrases_in(cell: object) -> list[str]:
    if isinstance(cell, str):
        cell = split_items(cell) if (items := list_in_cell(cell)) is None else items
    try:
        return [phrase.strip() for phrase in as_references([cell]) if phrase.strip()]
    except BadValue as error:
        raise ValueError(f"{error} Give a list of phrases, or one text with | between them.") from None


def _read_phrases(file: str) -> list[str]:
    phrases = sorted({line.strip() for line in read_lines(user_path(file))} - {""})
    if not phrases:
        raise InputError(f"{file} holds no phrases. Put one on each line.")
    return phrases

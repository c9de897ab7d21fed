"""CodeBLEU's settings, its counts for a row, and its scores from their sums."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import islice
from operator import or_
from typing import ClassVar

import numpy as np

from textgauge.core.metric import Floats, Outcome, PairMetric, Score, Scorer
from textgauge.core.rows import STREAMING, Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.core.settings import setting
from textgauge.metrics.codebleu.languages import LANGUAGES, find_language, require_language
from textgauge.metrics.codebleu.structure import UNREADABLE, Structure, grammar_version, has_syntax_error, structure
from textgauge.metrics.rowwise_scorer import RowScorer

_ORDERS = 4
_OTHER_WORDS_WEIGHT = 0.2
_WHERE_NONE_MATCH = 0.1
_ROWS_TO_TELL_THE_LANGUAGE = 20
_ROW_BY_ROW = "auto"
# One that is indented further is part of the code, as in a docstring.
_FENCED = re.compile(r"^ {0,3}```([\w+#]*)[ \t\r]*\n(.*?)(?:^ {0,3}```|\Z)", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class CodeBLEU(PairMetric):
    """How like the reference a piece of code is, in its words, syntax and data flow.

    It is the mean of four parts, each pooled over the corpus. The first takes each n-gram's best reference, and the
    others pool all references. It does not run the code, so it cannot tell whether the code works. It needs
    `pip install 'textgauge[code]'`.
    """

    kind: ClassVar[str] = "codebleu"
    fact_keys: ClassVar[tuple[str, ...]] = ("grammar",)
    revision: ClassVar[int] = 2
    former_defaults: ClassVar[Mapping[str, object]] = {"fences": False}
    scores = tuple(Score(part=part) for part in (None, "ngram", "weighted", "syntax", "dataflow"))
    width = 4 * _ORDERS + 6
    """Matches and totals for each order of precision and of recall, for subtrees and for edges; two lengths."""

    lang: str | None = setting(
        None, f"One of {', '.join(LANGUAGES)}, or auto for each row's. By default, the references' own."
    )
    fences: bool = setting(True, "Where a text has a Markdown code fence, score only the code in the first.")

    def aggregate(self, sums: Floats, rows: Floats) -> Floats:
        matches, totals = sums[..., :-2:2], sums[..., 1:-2:2]
        length, reference_length = sums[..., -2], sums[..., -1]

        def bleu(orders: slice, expected_length: Floats) -> Floats:
            found = matches[..., orders]
            mean = np.log(np.where(found == 0, _WHERE_NONE_MATCH, found) / totals[..., orders]).mean(axis=-1)
            brevity = np.minimum(0, 1 - expected_length / np.maximum(length, 1))
            return np.where(found[..., 0] == 0, 0.0, np.exp(mean + brevity))

        parts = [
            bleu(slice(_ORDERS), reference_length),
            # Recall needs no brevity penalty. The published metric has one that takes every reference for two words.
            bleu(slice(_ORDERS, 2 * _ORDERS), 2 * rows[..., 0]),
            matches[..., -2] / totals[..., -2],
            np.where(totals[..., -1] == 0, np.sign(length), matches[..., -1] / np.maximum(totals[..., -1], 1)),
        ]
        return np.stack([np.mean(parts, axis=0), *parts], axis=-1)

    def prepare(self, corpus: Corpus, runtime: Runtime) -> Scorer:
        if self.lang == _ROW_BY_ROW or (corpus is STREAMING and not self.lang and not find_language(runtime.lang)):
            metric, grammars = replace(self, lang=_ROW_BY_ROW), "+".join(map(grammar_version, LANGUAGES))
            return RowScorer(metric, metric._measure, runtime, facts={"grammar": grammars})
        stated = require_language(self.lang) if self.lang else find_language(runtime.lang)
        lang = stated or self._language_of(corpus)
        warnings = [] if lang else [f"{self.label} read the code as Python. Name its language, as in lang=java."]
        lang = lang or "python"
        metric = replace(self, lang=lang)
        return RowScorer(metric, metric._measure, runtime, facts={"grammar": grammar_version(lang)}, warnings=warnings)

    def _language_of(self, corpus: Iterable[Row]) -> str | None:
        """The language in which most references parse, if any. A tie goes to the one that the fences name."""
        rows = list(islice(filter(self.targets, corpus), _ROWS_TO_TELL_THE_LANGUAGE))
        if not rows:
            return None
        references = [self.targets(row)[0] for row in rows]
        errors = {lang: sum(has_syntax_error(self._code(text), lang) for text in references) for lang in LANGUAGES}
        fences = filter(None, map(_FENCED.search, [*references, *(row.candidate for row in rows)]))
        named = Counter(find_language(fence[1]) for fence in fences)
        best = min(errors, key=lambda lang: (errors[lang], -named[lang]))
        return best if errors[best] < len(rows) else None

    def _measure(self, row: Row) -> Outcome:
        lang = (self._language_of([row]) or "python") if self.lang == _ROW_BY_ROW else str(self.lang)
        notes = []
        if not self.fences and _FENCED.search(row.candidate):
            notes.append("the candidate has a code fence, which was scored as code (see fences=true)")
        texts = [self._code(text) for text in (row.candidate, *self.targets(row))]
        found, *wanted = (structure(text, lang) for text in texts)
        if not all(wanted):
            return Outcome(None, (f"unscored: the {self.against} {UNREADABLE}",))
        if found is None:
            notes.append(f"the candidate {UNREADABLE}, so its syntax and data flow match nothing")
            found = Structure(Counter(), Counter())
        words, *references = (text.split() for text in texts)
        closest = min(map(len, references), key=lambda length: (abs(length - len(words)), length))
        counts = [
            *_word_counts(words, references, LANGUAGES[lang].keywords),
            *_structure_counts(found, list(filter(None, wanted))),
            len(words),
            closest,
        ]
        return Outcome(tuple(map(float, counts)), tuple(notes))

    def _code(self, text: str) -> str:
        return (fenced[2] if self.fences and (fenced := _FENCED.search(text)) else text).strip()


def _word_counts(words: list[str], references: Sequence[list[str]], keywords: frozenset[str]) -> list[float]:
    """Matches and totals for each order of n-gram: those of precision, then those of weighted recall."""

    def weight(grams: Counter[tuple[str, ...]], order: int) -> float:
        if order > 1:
            return grams.total()
        return sum(count * (1 if word in keywords else _OTHER_WORDS_WEIGHT) for (word,), count in grams.items())

    precision: list[float] = []
    recall: list[float] = []
    for order in range(1, _ORDERS + 1):
        found, *wanted = (
            Counter(zip(*(text[i:] for i in range(order)), strict=False)) for text in (words, *references)
        )
        shared = [each & found for each in wanted]
        precision += [reduce(or_, shared).total(), max(1, found.total())]
        recall += [sum(weight(s, order) for s in shared), sum(max(1, weight(w, order)) for w in wanted)]
    return precision + recall


def _structure_counts(found: Structure, wanted: Sequence[Structure]) -> list[int]:
    """Matches and totals of subtrees, then of data-flow edges."""
    return [
        sum(count for each in wanted for tree, count in each.subtrees.items() if tree in found.subtrees),
        sum(each.subtrees.total() for each in wanted),
        sum((each.flow & found.flow).total() for each in wanted),
        sum(each.flow.total() for each in wanted),
    ]

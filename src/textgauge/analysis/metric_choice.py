"""Choose metrics for an input from its columns, the lengths of its texts and their language, for the metric `auto`."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from textgauge.core.rows import Row
from textgauge.core.segments import find_words
from textgauge.metrics.checks.json_values import parse
from textgauge.metrics.text.language import MIXED, corpus_language, language_code, sample_rows
from textgauge.rows import Dataset

_WORDS_OF_A_SHORT_ANSWER = 5
_WORDS_OF_A_LONG_ANSWER = 60
_WORDS_OF_A_PARAGRAPH = 40
_CHARACTERS_READ = 5000
_CODE = re.compile(
    r"^\s*(?:(?:async )?def \w+\(.*:|(?:export |async )*function \w+ ?\(.*\{|func .*\(.*\{|#include [<\"]"
    r"|(?:public|private|static|int|void) [\w<>\[\] *&]+\(.*\)\s*\{|class \w+.*[:{]\s*$)",
    re.MULTILINE,
)
_FINAL_ANSWER = re.compile(r"^#### |\\boxed\b", re.MULTILINE)
_LETTERS = re.compile(r"[^\W\d_]{3}|[^\x00-\u2e7f]")
_LATEX_COMMAND = re.compile(r"\\[a-z]+")


class Choice(NamedTuple):
    """A metric's spec, and why it suits the data."""

    spec: str
    reason: str


@dataclass(frozen=True)
class _Sample:
    """One field's texts in a sample of the rows. It is false where most rows have none."""

    texts: Sequence[str]

    @classmethod
    def of(cls, rows: Sequence[Row], field: Callable[[Row], str | None], least: float = 0.5) -> "_Sample":
        texts = [text for text in map(field, rows) if text and text.strip()]
        return cls(texts if len(texts) >= least * len(rows) else [])

    def __bool__(self) -> bool:
        return bool(self.texts)

    @property
    def words(self) -> int:
        """The median number of words. Scripts without spaces count a word for each character."""
        return round(median(len(find_words(text[:_CHARACTERS_READ])) for text in self.texts)) if self else 0

    @property
    def language(self) -> str | None:
        return corpus_language([text] for text in self.texts)

    def mostly(self, test: Callable[[str], object]) -> bool:
        return 2 * sum(bool(test(text)) for text in self.texts) > len(self.texts)


def choose_metrics(data: Dataset, lang: str | None = None) -> list[Choice]:
    """The metrics that suit the rows, the most telling first. `lang` is the candidates' language, if it is known."""
    rows = sample_rows(data)
    candidates = _Sample.of(rows, lambda row: row.candidate, least=0)
    references = _Sample.of(rows, lambda row: next(iter(row.references), None))
    questions, sources = _Sample.of(rows, lambda row: row.question), _Sample.of(rows, lambda row: row.source)
    # One prompt for every row is an instruction, such as "Summarise this".
    if len(rows) > 1 and len(set(questions.texts)) == 1 and len(set(references.texts or sources.texts)) > 1:
        questions = _Sample([])
    if (references or candidates).mostly(_is_json):
        if references:
            return [Choice("json", "the references are JSON, so each field is compared.")]
        return [Choice("json", "the candidates are JSON, which must parse.")]
    if references.mostly(_CODE.search):
        return [Choice("codebleu", "the references are code. To score by tests, add column:name=YOUR_COLUMN.")]
    language = language_code(lang) if lang else references.language or candidates.language or questions.language or "en"
    if sources and not questions and _is_translation(sources, references or candidates, language):
        return list(_for_translations(references))
    found = [*_against_sources(sources, questions, references, language)] if sources else []
    if references:
        found += _against_references(references, candidates, questions, sources, language)
    return found or [Choice("perplexity", "there is no reference and no source, so only fluency can be scored.")]


def _is_translation(sources: _Sample, texts: _Sample, language: str) -> bool:
    """Whether the sources are in another language. One that is far longer than the text is being summarised."""
    original = sources.language
    return (original not in (None, language) or original == MIXED) and sources.words <= 4 * texts.words


def _for_translations(references: _Sample) -> Iterator[Choice]:
    why = "the sources are in another language, so these are translations"
    if references:
        yield Choice("bertscore", f"{why}, and it compares their meaning with the references'.")
        yield Choice("chrf", "it is the usual figure for translations, and needs no model.")
    else:
        yield Choice("bertscore:against=source,lang=mul", f"{why}, with no references to compare them with.")


def _against_sources(sources: _Sample, questions: _Sample, references: _Sample, language: str) -> Iterator[Choice]:
    if language == "en" and sources.language in (None, "en"):
        yield Choice("facts", "the rows have sources, so each claim is checked against its source.")
        if questions:
            yield Choice(
                "rag", "the rows have questions and passages, so it tells whether retrieval or the answer failed."
            )
    elif not references:
        yield Choice("bertscore:against=source", "the rows have only sources, and facts is for English alone.")


def _against_references(
    references: _Sample, candidates: _Sample, questions: _Sample, sources: _Sample, language: str
) -> Iterator[Choice]:
    words = references.words
    length = f"about {words} {'word' if words == 1 else 'words'} long"
    if references.mostly(_is_value) or references.mostly(_FINAL_ANSWER.search):
        yield Choice("judge", "the references are numbers, formulas or options, so final answers are compared exactly.")
    elif language == "en" and (words <= _WORDS_OF_A_SHORT_ANSWER or (questions and words <= _WORDS_OF_A_LONG_ANSWER)):
        yield Choice("judge", f"the references are answers, {length}, so each candidate is right or wrong.")
    elif words <= _WORDS_OF_A_SHORT_ANSWER:
        why = "the references are short answers, and judge's model is for English alone"
        if candidates.words > 2 * words + 1:
            yield Choice("contains", f"{why}. The candidates are longer, so each must hold its reference.")
        else:
            yield Choice("exact", f"{why}.")
            yield Choice("token_f1", "it gives credit for part of an answer.")
    else:
        yield Choice("bertscore", f"the references are prose, {length}, which can be put in other words.")
        if sources and not questions and sources.words > 2 * words:
            yield Choice("rouge", "the sources are much longer, so these are summaries, and it is their usual figure.")
        if language == "en" and not sources and (questions or words >= _WORDS_OF_A_PARAGRAPH):
            yield Choice("facts", "one wrong claim in a long text hardly moves bertscore.")


def _is_json(text: str) -> bool:
    """Whether it is a JSON object, or a list of them. A bare number or a list of numbers is more likely an answer."""
    with suppress(ValueError):
        value = parse(text, fences=True)
        return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(v, dict) for v in value))
    return False


def _is_value(text: str) -> bool:
    """Whether it is a number, a formula or an option's letter: it has no word of any language."""
    return not _LETTERS.search(_LATEX_COMMAND.sub("", text)) and (len(text.strip("(). ")) == 1 or not text.isalpha())

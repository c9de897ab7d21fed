"""The metrics for short answers: exact, contains and token_f1."""

import re
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from textgauge.core.errors import SettingsError
from textgauge.core.metric import Outcome, PairMetric, Scorer
from textgauge.core.rows import Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.core.settings import setting
from textgauge.metrics.lexical.answer_tokens import ShortAnswer, Tokens, answer, skeleton
from textgauge.metrics.rowwise_scorer import RowScorer
from textgauge.metrics.text.characters import composed, occurs_as_words, split_words, squad_normalised

_EMPTIED = ("SQuAD's rule leaves nothing of the reference (as with 'A' or '+'); leave out squad=true to keep it",)
_RIGHT, _WRONG = Outcome((1.0,)), Outcome((0.0,))

_WORDS_AND_NUMBERS = re.compile(r"(?:(?:[A-Za-z]++|[0-9]++)(?: |\Z))++")
"""A text in which case cannot matter."""

# In capitals, each is a name or a choice. In lower case it is a word of almost any sentence.
_ALSO_COMMON_WORDS = frozenset("US IT WHO IN OR ME AM AS AT BE HE".split())
# Korean writes its particles and its copula as part of the noun.
_KOREAN_ENDING = "(?:은|는|이|가|을|를|의|에|에서|에게|으?로|와|과|도|만|이?다|입니다|이에요|예요|이?라고|이었다|였다)"


@dataclass(frozen=True, kw_only=True)
class AnswerMetric(PairMetric):
    """The mean over rows of the candidate's score against its best reference."""

    revision = 2

    normalize: bool = setting(True, "Ignore case, spacing, sentence punctuation, a/an/the and how a number is written.")
    squad: bool = setting(False, "Normalise as SQuAD does, for published figures. It drops signs: -5 equals 5.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.squad and not self.normalize:
            raise SettingsError(f"{self.label} has both squad=true and normalize=false. Keep one.")

    @abstractmethod
    def _match_texts(self, candidate: str, reference: str) -> float:
        """The score of two texts whose characters all count."""

    @abstractmethod
    def _match_tokens(self, candidate: Tokens, reference: Tokens) -> float:
        """The score of two answers' tokens. The reference has at least one."""

    def prepare(self, corpus: Corpus, runtime: Runtime) -> Scorer:
        return RowScorer(self, self._measure_as_squad if self.squad else self._measure, runtime)

    def _measure(self, row: Row) -> Outcome:
        candidate, references = row.candidate.strip(), [*filter(None, map(str.strip, self.targets(row)))]
        if not references:
            return Outcome((self._match_texts(candidate, ""),))
        if candidate in references:
            return _RIGHT
        if not self.normalize:
            return Outcome((max([self._match_texts(composed(candidate), composed(text)) for text in references]),))
        best, ours = 0.0, answer(candidate)
        for theirs in map(answer, references):
            if self._may_match(ours, theirs) and (best := max(best, self._match(ours, theirs))) == 1:
                return _RIGHT
        return Outcome((best,)) if best else _WRONG

    def _may_match(self, candidate: ShortAnswer, reference: ShortAnswer) -> bool:
        """A quick test, which is False only where the score is 0."""
        return True

    def _match(self, candidate: ShortAnswer, reference: ShortAnswer) -> float:
        """The better score of the two ways to read them."""
        ours, theirs = candidate.tokens_beside(reference)
        if not theirs:  # The reference is only punctuation, such as "?".
            return self._match_texts(candidate.text, reference.text)
        score = self._match_tokens(ours, theirs)
        if score < 1 and (joined := candidate.joined_tokens_beside(reference)):
            return max(score, self._match_tokens(*joined))
        return score

    def _measure_as_squad(self, row: Row) -> Outcome:
        candidate, targets = squad_normalised(row.candidate), self.targets(row)
        if references := [*filter(None, map(squad_normalised, targets))]:
            return Outcome((max([self._match_texts(candidate, reference) for reference in references]),))
        if not any(map(str.strip, targets)):
            return Outcome((self._match_texts(candidate, ""),))
        # SQuAD's script would call no answer at all a match for "A".
        return Outcome((self._match_texts(candidate, "") if row.candidate.strip() else 0.0,), _EMPTIED)


@dataclass(frozen=True, kw_only=True)
class Exact(AnswerMetric):
    """Whether the candidate equals a reference, apart from case, punctuation and how a number is written."""

    kind = "exact"

    def _measure(self, row: Row) -> Outcome:
        """The row's outcome. Most rows are decided by comparing whole texts, without tokenising them."""
        candidate, references = row.candidate, self.targets(row)
        if candidate in references and candidate.strip():
            return _RIGHT
        if (
            self.normalize
            and candidate.lower() in map(str.lower, references)
            and _WORDS_AND_NUMBERS.fullmatch(candidate)
        ):
            return _RIGHT
        return super()._measure(row) if skeleton(candidate) in map(skeleton, references) else _WRONG

    def _match_texts(self, candidate: str, reference: str) -> float:
        return float(candidate == reference)

    def _match_tokens(self, candidate: Tokens, reference: Tokens) -> float:
        return float(candidate == reference)


@dataclass(frozen=True, kw_only=True)
class Contains(AnswerMetric):
    """Whether a reference occurs in the candidate as whole words and numbers. They are compared as in exact."""

    kind = "contains"
    former_defaults: ClassVar[Mapping[str, object]] = {"words": False}

    words: bool = setting(True, "Match whole words only, so that 'ten' is not found in 'often'.")

    def _may_match(self, candidate: ShortAnswer, reference: ShortAnswer) -> bool:
        return candidate.may_hold(reference)

    def _match(self, candidate: ShortAnswer, reference: ShortAnswer) -> float:
        if self.words and (word := reference.text) in _ALSO_COMMON_WORDS and " " in candidate.text:
            candidate = ShortAnswer(re.sub(rf"\b(?:{word.lower()}|{word.title()})\b", "", candidate.text))
        return super()._match(candidate, reference)

    def _match_texts(self, candidate: str, reference: str) -> float:
        return float(
            bool(reference) and (occurs_as_words(reference, candidate) if self.words else reference in candidate)
        )

    def _match_tokens(self, candidate: Tokens, reference: Tokens) -> float:
        text, wanted = f" {' '.join(candidate)} ", " ".join(reference)
        if not self.words:
            return float(wanted in text)
        if "가" <= wanted[-1] <= "힣":
            return float(re.search(f" {re.escape(wanted)}{_KOREAN_ENDING}? ", text) is not None)
        return float(f" {wanted} " in text)


@dataclass(frozen=True, kw_only=True)
class TokenF1(AnswerMetric):
    """The overlap in words and numbers with the best reference, in any order. They are compared as in exact."""

    kind = "token_f1"

    def _match_texts(self, candidate: str, reference: str) -> float:
        return self._match_tokens(split_words(candidate), split_words(reference))

    def _match_tokens(self, candidate: Tokens, reference: Tokens) -> float:
        if candidate == reference:
            return 1.0
        unmatched = dict.fromkeys(reference, 0)
        shared = list(filter(unmatched.__contains__, candidate))
        if not shared:
            return 0.0
        # Counter takes longer to make than this takes for a sentence.
        for token in reference:
            unmatched[token] += 1
        matches = 0
        for token in shared:
            if unmatched[token]:
                unmatched[token] -= 1
                matches += 1
        return 2 * matches / (len(candidate) + len(reference))

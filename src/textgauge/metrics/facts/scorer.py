"""The fact check, prepared for one run."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from textgauge.core.errors import InputError, SettingsError
from textgauge.core.explanation import Against, Claim, ClaimVerdict, Findings, ScoredSpan, TextRole
from textgauge.core.metric import Outcome, Scorer
from textgauge.core.rows import Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.core.segments import Span, find_words
from textgauge.metrics.facts.checker import Checked, CheckedClaim, Checker
from textgauge.metrics.facts.classifiers import MiniCheckChecker, NLIChecker
from textgauge.metrics.facts.layout import Pair
from textgauge.metrics.facts.lettucedetect import LettuceDetectChecker
from textgauge.metrics.facts.metric import DEFAULT_FACTS, Facts
from textgauge.metrics.facts.sources import units_of
from textgauge.metrics.facts.trained import TASK, TrainedChecker
from textgauge.metrics.text.claims import claims_of
from textgauge.metrics.text.language import detect_language, language_code
from textgauge.models.loading.model import Model
from textgauge.models.loading.tuned import Tuned, open_model

_METHOD = "Each claim is checked against the other text. Its score is the probability that it is supported there."
_LANGUAGES = ("en", "de", "es", "fr")
_LANGUAGE_NAMES = "English, German, Spanish or French"
_FINDINGS = {"contradicted": "contradicts", "unsupported": "does not mention"}
_EMPHASIS = ("*", "_", "`")
_MOST_QUOTED, _LONGEST_QUOTE = 3, 80


@dataclass(frozen=True)
class _Comparison:
    """A candidate and one text."""

    against: Against
    reference: int
    forward: Pair
    backward: Pair | None
    """The candidate as the evidence, for `covered`."""
    share_read: float = 1.0
    """How much of the other text `backward` holds."""


@dataclass(frozen=True)
class _Result:
    """What was found of the candidate's claims, and of the other text's where they were checked too."""

    comparison: _Comparison
    stated: Checked
    wanted: Checked | None

    @property
    def scores(self) -> tuple[float, float, float, float]:
        supported, answered = self.stated.supported, float(bool(self.stated.claims))
        if self.wanted is None:
            covered = self.stated.covered or 0.0
        elif supports := [claim.support for claim in self.wanted.claims]:
            # A reply that claims nothing covers nothing, whatever a model makes of it as evidence.
            covered = self.comparison.share_read * sum(supports) / len(supports) if answered else 0.0
        else:
            covered = 1.0
        both = supported if self.comparison.against == "source" else math.sqrt(supported * covered)
        return both, supported, covered, answered

    def findings(self) -> Findings:
        against, pair = self.comparison.against, self.comparison.forward
        # Several doubtful claims can fail an answer together, and then the weakest of them is the one to look at.
        weakest = min(self.stated.claims, key=lambda claim: claim.support) if self.stated.supported < 0.5 else None
        found = [_described("candidate", c, pair.text, against, blamed=c is weakest) for c in self.stated.claims]
        # A summary is meant to leave things out, and listing them would bury what it got wrong.
        if self.wanted and against == "reference":
            found += [_described("target", claim, pair.evidence, "candidate") for claim in self.wanted.claims]
        found.sort(key=lambda both: (both[0].verdict != "contradicted", both[0].score))
        findings = Findings.of_claims(
            (claim for claim, _ in found), method=_METHOD, against=against, reference=self.comparison.reference
        )
        unsupported, missing = (
            [mark for claim, marks in found if claim.side == side for mark in marks] for side in ("candidate", "target")
        )
        return replace(findings, unsupported=unsupported, missing=missing)


class FactsScorer(Scorer):
    """Checks each row against its source, or against the best of its references."""

    metric: Facts

    def __init__(self, metric: Facts, corpus: Corpus, runtime: Runtime) -> None:
        metric = metric.settled(corpus)
        model = open_model(metric.model or str(DEFAULT_FACTS), TASK, bool(metric.trust_remote_code))
        settled = replace(metric, trust_remote_code=metric.trust_remote_code or None)
        self._checker: Checker
        if isinstance(model, Tuned):
            if metric.layout or metric.entailment is not None:
                raise SettingsError(
                    f"{metric.label}: layout and entailment describe a checkpoint. Name it with model=."
                )
            self._checker = TrainedChecker(model, runtime)
        else:
            settled = replace(settled, model=model.name, layout=metric.layout or _layout_of(model, metric))
            self._checker = _checker_for(model, settled, runtime)
        self.chunk_characters = self._checker.chunk_characters
        warnings = list(self._checker.warnings)
        if not metric.model and language_code(runtime.lang or "en") not in _LANGUAGES:
            warnings.append(
                f"{metric.label} is for {_LANGUAGE_NAMES}, and the language is {runtime.lang}. Check it against people "
                "before you rely on it."
            )
        super().__init__(settled, self._checker.facts, warnings)

    def start(self, rows: Sequence[Row]) -> Callable[[], list[Outcome]]:
        wait = self._compare(rows)
        return lambda: [self._outcome(row, result) for row, result in zip(rows, wait(), strict=True)]

    def explain(self, row: Row) -> Findings:
        (result,) = self._compare([row])()
        if result is None:
            raise InputError(
                "There is nothing to check, since a text is empty. Give a candidate, and a source or reference."
            )
        return result.findings()

    def close(self) -> None:
        self._checker.close()

    def _compare(self, rows: Sequence[Row]) -> Callable[[], list[_Result | None]]:
        """Each row's best result. None where it has no candidate, or no reference with any text."""
        planned = [list(self._comparisons(row)) for row in rows]
        pairs = list({pair: None for some in planned for c in some for pair in (c.forward, c.backward) if pair})
        wait = self._checker.start(pairs)

        def finish() -> list[_Result | None]:
            checked: Mapping[Pair, Checked] = {pair: _settled(pair, c) for pair, c in zip(pairs, wait(), strict=True)}
            results = (
                [_Result(c, checked[c.forward], checked[c.backward] if c.backward else None) for c in some]
                for some in planned
            )
            return [max(some, key=lambda result: result.scores, default=None) for some in results]

        return finish

    def _comparisons(self, row: Row) -> Iterator[_Comparison]:
        against, texts = self.metric.targets(row)
        candidate, question = row.candidate, row.question or ""
        if not candidate.strip():
            return
        if against == "source":
            read, share = ("", 0.0) if self._checker.gives_coverage else _likely_covered(texts[0], candidate)
            yield _Comparison(
                against, 0, Pair(candidate, texts[0], question), Pair(read, candidate) if read else None, share
            )
            return
        usable = [i for i, text in enumerate(texts) if text.strip()]
        if len(usable) > self.metric.shortlist:
            usable.sort(key=lambda i: -_overlap(_words(candidate), _words(texts[i])))
        for i in usable[: self.metric.shortlist]:
            yield _Comparison(against, i, Pair(candidate, texts[i], question), Pair(texts[i], candidate, question))

    def _outcome(self, row: Row, result: _Result | None) -> Outcome:
        against, texts = self.metric.targets(row)
        if against == "reference" and not any(text.strip() for text in texts):
            return Outcome(None, ("unscored: the reference is empty" if texts else "unscored: no source or reference",))
        if result is None:
            return Outcome((0.0, 0.0, 0.0, 0.0))
        evidence = result.comparison.forward.evidence
        notes = [*result.stated.notes, *(result.wanted.notes if result.wanted else ())]
        if not evidence.strip():
            notes.append("the source is empty, so it supports no claim")
        for role, text in (("candidate", row.candidate), (against, evidence)):
            if not self.metric.model and detect_language(text) not in (None, *_LANGUAGES):
                notes.append(f"{role} does not look like {_LANGUAGE_NAMES}, which the model is for")
        return Outcome(result.scores, tuple(dict.fromkeys(notes)), lambda: result.findings().details())


def _layout_of(model: Model, metric: Facts) -> Literal["minicheck", "lettucedetect"] | None:
    """None for natural language inference. Nothing but its name sets MiniCheck apart from any other classifier."""
    if any(name.endswith("ForTokenClassification") for name in model.config.get("architectures") or ()):
        return "lettucedetect"
    return "minicheck" if "minicheck" in Path(model.given).name.lower() and metric.entailment is None else None


def _checker_for(model: Model, metric: Facts, runtime: Runtime) -> Checker:
    if metric.layout == "lettucedetect":
        return LettuceDetectChecker(model, runtime)
    if metric.layout == "minicheck":
        return MiniCheckChecker(model, runtime)
    return NLIChecker(model, metric.entailment, runtime)


def _settled(pair: Pair, checked: Checked) -> Checked:
    """Two things are certain whatever a model says: a text supports its copy, and an empty text supports nothing."""
    copy = len(pair.text) < 2 * len(pair.evidence) < 4 * len(pair.text) and pair.text.split() == pair.evidence.split()
    if not checked.claims or not (copy or not pair.evidence.strip()):
        return checked
    claims = [claim._replace(support=float(copy), contradicted=False) for claim in checked.claims]
    return Checked(claims, float(copy), float(copy), checked.notes)


def _described(
    side: TextRole, checked: CheckedClaim, text: str, other: str, *, blamed: bool = False
) -> tuple[Claim, Sequence[ScoredSpan]]:
    """The claim with its verdict, and its words that are at fault."""
    evidence, words = checked.reasons()
    checked = checked._replace(span=_with_emphasis(text, *checked.span))
    if checked.support >= 0.5 and not blamed:
        return Claim(side, *checked.span, "supported", checked.support, evidence), ()
    verdict: ClaimVerdict = "contradicted" if checked.contradicted and checked.support < 0.5 else "unsupported"
    finding = "may not support" if checked.support >= 0.5 else _FINDINGS[verdict]
    worst = sorted(sorted(words, key=lambda mark: mark.score)[:_MOST_QUOTED])
    quotes = (text[start:end] for start, end, _ in worst)
    quoted = ", ".join(f'"{quote}"' for quote in quotes if len(quote) <= _LONGEST_QUOTE)
    reason = f"the {other} {finding} {quoted}" if quoted else None
    claim = Claim(side, *checked.span, verdict, checked.support, evidence, reason)
    return claim, [word._replace(score=checked.support) for word in words] or [
        ScoredSpan(*checked.span, checked.support)
    ]


def _with_emphasis(text: str, start: int, end: int) -> Span:
    """A claim that opens or closes with emphasis is shown with both of its marks."""
    while text.endswith(_EMPHASIS, 0, start):
        start -= 1
    while text.startswith(_EMPHASIS, end):
        end += 1
    return start, end


def _likely_covered(source: str, candidate: str) -> tuple[str, float]:
    """The units of a source that share most words with the candidate, and their share of all.

    The rest count as left out, so that the model's work follows the candidate's length and not the source's.
    """
    units, said = [unit.text for unit in units_of(source) if unit.text], _words(candidate)
    count = len(claims_of(candidate))

    def share_said(unit: str) -> float:
        words = _words(unit)
        return len(said & words) / max(len(words), 1)

    best = sorted(units, key=share_said, reverse=True)[: count + 1] if count else []
    return "\n\n".join(best), len(best) / max(len(units), 1)


def _words(text: str) -> set[str]:
    return set(find_words(text.casefold()))


def _overlap(first: set[str], second: set[str]) -> float:
    return len(first & second) / max(len(first | second), 1)

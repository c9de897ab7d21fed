"""The input of a trained fact checker: one excerpt of a source, and several claims.

    [CLS] evidence [SEP] question, previous sentence [CLS] claim [CLS] claim ... [SEP]

The model gives a verdict at each claim's own [CLS]. Each token's type says where else it was found. A trained model
depends on all of this, and on how claims, units and evidence are found, so a change needs a new `inputs` in
`trained.TASK`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from textgauge.core.segments import Span
from textgauge.metrics.facts.amounts import restated
from textgauge.metrics.facts.evidence import Excerpt, Source, ended, split_evenly, texts_of
from textgauge.metrics.facts.sources import units_of
from textgauge.metrics.facts.tokens import NO_TOKENS, Keys, Tokens, Vocabulary, among, bigrams, concatenated
from textgauge.metrics.text.claims import Sentence, claims_of
from textgauge.models.loading.tokenizer import Ids, with_types
from textgauge.models.pair_inputs import ClaimInput, Plain

_LONGEST_PART, _LONGEST_QUESTION, _LONGEST_CONTEXT = 128, 48, 28
_MOST_CLAIM_TOKENS = 320


class Label(IntEnum):
    """The model's outputs for a claim."""

    SUPPORTED = 0
    CONTRADICTED = 1
    UNSUPPORTED = 2
    NO_CLAIM = 3


class Output(IntEnum):
    """The model's outputs for a token."""

    UNSUPPORTED = 0
    """For a claim's token: it is at fault."""
    COVERED = 1
    """For a token of the evidence: the claims say what its sentence does."""


class FactTokenType(IntEnum):
    """A token's part of the input, and where else in the input the same word or pair of words stands."""

    EVIDENCE = 0
    EVIDENCE_IN_CLAIMS = 1
    EVIDENCE_BIGRAM_IN_CLAIMS = 2
    QUESTION = 3
    CONTEXT = 4
    CLAIM_START = 5
    NEW = 6
    IN_QUESTION = 7
    ELSEWHERE_IN_SOURCE = 8
    IN_EVIDENCE = 9
    BIGRAM_IN_EVIDENCE = 10


class Pair(NamedTuple):
    """A text, and what should support it."""

    text: str
    evidence: str
    question: str = ""


class Sizes(NamedTuple):
    """The sizes of a model's inputs, in tokens."""

    claims: int = 128
    """About how much of the claims to check against one excerpt."""
    window: int = 512


class Part(NamedTuple):
    """A claim, or a piece of a very long one."""

    claim: int
    first: int
    """Its first token's place among the claim's."""
    tokens: Tokens
    lead: Tokens


@dataclass(frozen=True)
class Prepared:
    """A pair, parsed and tokenised."""

    claims: Sequence[Sentence]
    parts: Sequence[Part]
    source: Source
    question: Tokens

    def query(self, part: Part) -> Keys:
        """The words by which a part's evidence is looked for."""
        asked = self.question if self.claims[part.claim].is_short else NO_TOKENS
        return np.concatenate([asked.keys, part.lead.keys, part.tokens.keys])

    def claim_query(self, claim: int) -> Keys:
        """The same for a whole claim. Only the first claim may be a bare answer to the question."""
        asked = self.question if not claim and self.claims[claim].is_short else NO_TOKENS
        own = (tokens for part in self.parts if part.claim == claim for tokens in (part.lead, part.tokens))
        return concatenated([asked, *own]).keys


@dataclass(frozen=True)
class Window:
    """One input of the model, and where to read its outputs."""

    ids: Ids
    parts: Sequence[Part]
    starts: Sequence[int]
    """Where each part's verdict is read."""
    words: Sequence[slice]
    """Where each part's tokens are."""
    units: Sequence[tuple[int, slice]]
    """The number of each unit of the source that is shown, and where its tokens are."""
    share_unseen: float
    """The share of the source's tokens that are not shown."""

    @property
    def input(self) -> ClaimInput:
        return ClaimInput(self.ids, self.starts)


def prepare(pairs: Sequence[Pair], vocabulary: Vocabulary) -> list[Prepared]:
    """Each distinct text is parsed once, and all are tokenised in one batch."""
    parsed = {text: claims_of(text) for text in {pair.text for pair in pairs}}
    claims = [restated(parsed[pair.text], pair.evidence) for pair in pairs]
    units = {text: units_of(text) for text in {pair.evidence for pair in pairs}}
    encoded = vocabulary.encode(
        [
            *(pair.question for pair in pairs),
            *(text for some in claims for claim in some for text in (ended(claim.text), claim.lead)),
            *(text for some in units.values() for text in texts_of(some)),
        ]
    )
    longest = min(_LONGEST_PART, vocabulary.tokenizer.limit // 4)
    sources = {text: Source(some, encoded, longest) for text, some in units.items()}

    def parts(sentences: Sequence[Sentence]) -> Iterator[Part]:
        for number, claim in enumerate(sentences):
            first = 0
            for piece in split_evenly(encoded[ended(claim.text)], longest):
                yield Part(number, first, piece, _shortened(encoded[claim.lead], min(_LONGEST_CONTEXT, longest // 4)))
                first += len(piece.ids)

    return [
        Prepared(
            some,
            [part for part in parts(some) if len(part.tokens.ids)],
            sources[evidence],
            _shortened(encoded[question], min(_LONGEST_QUESTION, longest // 2)),
        )
        for some, (_, evidence, question) in zip(claims, pairs, strict=True)
    ]


def windows(pair: Prepared, vocabulary: Vocabulary, sizes: Sizes = Sizes()) -> list[Window]:  # noqa: B008
    """As few inputs as hold the claims, in groups of about equal size."""
    if not pair.parts:
        return []
    limit = min(sizes.window, vocabulary.tokenizer.limit)
    costs = [len(part.tokens.ids) + len(_lead(pair, i, alone=False).ids) + 1 for i, part in enumerate(pair.parts)]
    total = sum(costs)
    whole = total <= _MOST_CLAIM_TOKENS and pair.source.fits(limit - total - len(pair.question.ids) - 4)
    count = 1 if whole else -(-total // min(sizes.claims, limit // 2))
    groups: dict[int, list[int]] = {}
    for i, middle in enumerate(np.cumsum(costs) - np.array(costs) / 2):
        groups.setdefault(int(middle * count / total), []).append(i)
    return [window for group in groups.values() for window in _windows(pair, group, vocabulary, limit, whole)]


def lay_out(vocabulary: Vocabulary, pairs: Sequence[Pair]) -> Iterator[tuple[Prepared, list[Window]]]:
    """Each pair parsed, with its inputs. This is nearly all of a fact check's Python, and needs no PyTorch."""
    for pair in prepare(pairs, vocabulary):
        yield pair, windows(pair, vocabulary)


def token_spans(claim: Sentence, vocabulary: Vocabulary) -> list[Span | None]:
    """Where each of a claim's tokens stands in the user's text. None for those that were added."""
    tokenizer, text = vocabulary.tokenizer, vocabulary.spaced(ended(claim.text))
    shift = len(text) - len(ended(claim.text))
    spans = [
        claim.prose[max(0, end - len(text[start:end].lstrip()) - shift) : end - shift].span
        for start, end in tokenizer.offsets(text)
    ]
    return [spans[i] for i in Plain.of(tokenizer.encode([text])[0], tokenizer).origins]


def _shortened(tokens: Tokens, most: int) -> Tokens:
    """Cut out a text's middle: its start names the subject, and its end asks the question or opens the list."""
    if len(tokens.ids) <= most:
        return tokens
    return concatenated([tokens.cut(0, most // 3), tokens.cut(most // 3 - most, None)])


def _lead(pair: Prepared, i: int, *, alone: bool) -> Tokens:
    """What is read between a part's [CLS] and its words. A long claim can look back for it."""
    part = pair.parts[i]
    claim, previous = pair.claims[part.claim], pair.claims[pair.parts[i - 1].claim]
    shown = i and not alone and (previous.lead == claim.lead or previous.text.startswith(claim.lead))
    return part.lead if claim.is_short or not shown else NO_TOKENS


def _windows(pair: Prepared, group: list[int], vocabulary: Vocabulary, limit: int, whole: bool) -> Iterator[Window]:
    before, between, after = vocabulary.tokenizer.pair_layout.around
    parts = [pair.parts[i] for i in group]
    leads = [_lead(pair, i, alone=i == group[0]) for i in group]
    # A pronoun needs the sentence before it.
    previous = (
        _shortened(pair.parts[group[0] - 1].tokens, min(_LONGEST_CONTEXT, limit // 16)) if group[0] else NO_TOKENS
    )
    said = concatenated(tokens for lead, part in zip(leads, parts, strict=True) for tokens in (lead, part.tokens))
    others = (before, between, after, pair.question.ids, previous.ids, said.ids)
    room = limit - sum(map(len, others)) - len(parts) * len(before)
    if len(group) > 1 and room < limit // 4 and not (whole and pair.source.fits(room)):
        for half in (group[: len(group) // 2], group[len(group) // 2 :]):
            yield from _windows(pair, half, vocabulary, limit, whole)
        return
    queries = [pair.query(part) for part in parts]
    excerpt = pair.source.excerpt([*queries, pair.question.keys] if len(pair.question.ids) else queries, room)
    marks = _claim_marks(said.keys, excerpt, pair)
    pieces = [
        with_types(before, FactTokenType.EVIDENCE),
        with_types(excerpt.tokens.ids, _evidence_marks(excerpt.tokens.keys, said.keys)),
        with_types(between, FactTokenType.EVIDENCE),
        with_types(pair.question.ids, FactTokenType.QUESTION),
        with_types(previous.ids, FactTokenType.CONTEXT),
    ]
    at, used, starts, words = sum(map(len, pieces)), 0, [], []
    for lead, part in zip(leads, parts, strict=True):
        used += len(lead.ids)
        own = with_types(part.tokens.ids, marks[used : used + len(part.tokens.ids)])
        used += len(own)
        pieces += [with_types(before, FactTokenType.CLAIM_START), with_types(lead.ids, FactTokenType.CONTEXT), own]
        starts.append(at)
        at += sum(map(len, pieces[-3:]))
        words.append(slice(at - len(own), at))
    units = [(unit, slice(len(before) + start, len(before) + end)) for unit, start, end in excerpt.units]
    ids = np.concatenate([*pieces, with_types(after, FactTokenType.CONTEXT)])
    yield Window(ids, parts, starts, words, units, pair.source.share_outside(excerpt))


def _evidence_marks(keys: Keys, said: Keys) -> Ids:
    marks = np.where(among(keys, np.sort(said)), FactTokenType.EVIDENCE_IN_CLAIMS, FactTokenType.EVIDENCE)
    marks[among(bigrams(keys), np.sort(bigrams(said)))] = FactTokenType.EVIDENCE_BIGRAM_IN_CLAIMS
    return marks


def _claim_marks(keys: Keys, excerpt: Excerpt, pair: Prepared) -> Ids:
    marks = np.full(len(keys), FactTokenType.NEW, dtype=np.int64)
    marks[among(keys, np.sort(pair.question.keys))] = FactTokenType.IN_QUESTION
    marks[among(keys, pair.source.keys)] = FactTokenType.ELSEWHERE_IN_SOURCE
    marks[among(keys, np.sort(excerpt.tokens.keys))] = FactTokenType.IN_EVIDENCE
    marks[among(bigrams(keys), np.sort(bigrams(excerpt.tokens.keys)))] = FactTokenType.BIGRAM_IN_EVIDENCE
    return marks

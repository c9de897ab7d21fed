"""From the scores of pairs of texts to each row's best candidate."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from textgauge.analysis.reranking import BestCandidate, RankedAgainst, Reranking, RerankingSummary, renamed_columns
from textgauge.analysis.summary import counted
from textgauge.core.result import Result, definitions
from textgauge.core.version import __version__
from textgauge.jobs.rerank.pairs_to_score import CandidatePair, CandidatePairs
from textgauge.jobs.score.evaluation import score_prepared
from textgauge.rows.candidate_pools import Pool
from textgauge.scoring.scorer_set import ScorerSet


def rerank_prepared(pairs: CandidatePairs, score: str, scorer_set: ScorerSet) -> Reranking:
    """For a server, whose `scorer_set` holds the metric. The pairs must be few enough to keep in memory."""
    return choose(pairs, score, lambda: score_prepared(pairs, scorer_set, [pairs.metric.label]))


def choose(pairs: CandidatePairs, score: str, score_pairs: Callable[[], Result]) -> Reranking:
    """Choose by one of the metric's scores. `score_pairs` is not called if there is nothing to compare."""
    pools, warnings = pairs.pools, list(pairs.pools.warnings)
    higher_is_better = definitions([pairs.metric])[score][2].higher_is_better
    signature = None
    results: Iterator[tuple[float, tuple[str, ...]]] = iter(())
    if len(pairs):
        scored = score_pairs()
        signature = scored.summary["scores"][score]["signature"]
        results = zip(map(float, scored[score]), scored.notes, strict=True)
        # The result counts its notes by pair. They are counted by row below.
        by_pair = tuple({f"{note} (" for notes in scored.notes for note in notes})
        warnings += [warning for warning in scored.summary["warnings"] if not warning.startswith(by_pair)]

    choices, noted = [], defaultdict(list)
    for pool in pools:
        found = [(pair, *next(results)) for pair in pairs.of(pool)]
        choices.append(choice := _best_of(pool, pairs.way(pool), found, higher_is_better))
        for note in choice.notes:
            noted[note].append(pool.row.id)
    warnings += [f"{note} ({counted(ids)})" for note, ids in noted.items()]
    for old, new in renamed_columns(pools).items():
        warnings.append(f"The input's column {old!r} is called {new!r} in the output.")
    wins = Counter(choice.place for choice in choices if choice.place is not None)
    names = pools.systems or [str(place) for place in range(max(len(choice.scores) for choice in choices))]
    summary: RerankingSummary = {
        "rows": len(choices),
        "candidates": sum(len(choice.scores) for choice in choices),
        "pairs": len(pairs),
        "score": score,
        "higher_is_better": higher_is_better,
        "signature": signature,
        "against": dict(Counter(choice.against for choice in choices)),
        "chosen": {name: wins[place] for place, name in enumerate(names)},
        "warnings": warnings,
        "version": __version__,
    }
    return Reranking(pools, choices, summary)


def _best_of(
    pool: Pool,
    way: RankedAgainst,
    found: Sequence[tuple[CandidatePair, float, tuple[str, ...]]],
    higher_is_better: bool,
) -> BestCandidate:
    texts = pool.candidates
    if not texts:
        return BestCandidate(None, [], way, ("no candidates",))
    votes: list[list[float]] = [[] for _ in texts]
    for pair, value, _ in found:
        if math.isfinite(value):
            votes[pair.place] += [value] * pair.votes
    if way == "consensus":
        votes = [votes[texts.index(text)] for text in texts]
    # An exact sum, so that the order of the candidates cannot break a tie.
    scores = [math.fsum(values) / len(values) if values else None for values in votes]
    sign = 1 if higher_is_better else -1
    ranks = [
        (bool(text.strip()), -math.inf if value is None else sign * value)
        for text, value in zip(texts, scores, strict=True)
    ]
    best = ranks.index(max(ranks))
    notes = [note for *_, some in found for note in some]
    if scores[best] is None:
        notes.append("no scores to choose by: the first candidate that is not empty was taken")
    elif any(rank == ranks[best] and text != texts[best] for rank, text in zip(ranks, texts, strict=True)):
        notes.append("a tie between different texts: the first was taken")
    return BestCandidate(best, scores, way, tuple(dict.fromkeys(notes)))

"""Fit the weights by which BERTScore's reasons tell that a span is left over, on the half that is not reported.

The model chooses one span of a pair, or none, with a chance in proportion to the exponential of its evidence. The
weights make the known spans as likely as they can be. `base` is then set for a given share of false alarms.
"""

import argparse
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from unittest import mock

import explain_cases as made
import numpy as np
from explain_cases import Case
from scipy.optimize import minimize

import textgauge as tg
from textgauge.metrics.bertscore import reasons
from textgauge.metrics.text.spans import SHORT_SPAN

FALSE_ALARMS = 0.1
REPLY_WEIGHT = 3
LONGEST_PART = 14
# Some pairs that are rated faithful have an addition, and some paraphrases lack the removed phrase.
WRONG_LABELS = 0.003
DECAY = 0.2

Example = tuple[Case, reasons.WordMatches, reasons.WordMatches]


def cases(data: Path) -> tuple[list[Case], list[Case]]:
    """Those with something added, and the faithful ones."""
    sets, replies = made.faithful(data, tuning=True), list(made.replies(tuning=True))
    mixed = [pair for pairs in zip(*sets.values(), strict=False) for pair in pairs]
    twos = [two for pairs in sets.values() for two in islice(made.removed_phrases(pairs), 200)]
    twos += [*islice(made.removed_words(mixed), 120), *replies * REPLY_WEIGHT]
    added = [*(case for two in twos for case in two), *islice(made.replaced_sentences(mixed), 100)]
    added += next(iter(made.whole_sentences(data, tuning=True).values()))
    faithful = [pair for pairs in sets.values() for pair in pairs[:250]]
    faithful += [(verbatim.shorter, paraphrased.shorter) for verbatim, paraphrased in replies] * REPLY_WEIGHT
    return added, [Case(*pair, "", None) for pair in faithful]


def matched(case: Case) -> Example:
    with mock.patch.object(reasons, "findings", wraps=reasons.findings) as spy:
        tg.explain(case.longer, case.shorter, lang="en")
    longer, shorter, floor = spy.call_args.args[:3]
    return case, reasons.WordMatches(longer, floor), reasons.WordMatches(shorter, floor)


def spans(own: reasons.WordMatches, other: reasons.WordMatches) -> Iterator[tuple[range, list[float]]]:
    """The words of each possible span, and what each of the weights multiplies."""
    words, (by_word, rewording) = own.words, reasons.signals(own, other)
    for _, inside in words.sentences:
        parts = {range(a, b + 1) for a in inside for b in range(a, min(a + LONGEST_PART, inside.stop))}
        for run in parts | {inside}:
            short = words.extents[run].sum() <= SHORT_SPAN
            signals = [*by_word[run].sum(axis=0), 1, rewording, words.before_a_pause[run[-1]], run == inside, short]
            yield run, signals


def choices(case: Case, longer: reasons.WordMatches, shorter: reasons.WordMatches) -> tuple[np.ndarray, np.ndarray]:
    """The signals of each choice, of which the first is to list nothing, and which choices are right."""
    known = {index for index, place in enumerate(longer.words.places) if case.extra and case.is_in(*place)}
    signals, right = [[0.0] * len(reasons.SpanWeights._fields)], [not case.extra]
    for run, own in spans(longer, shorter):
        signals.append(own)
        # A word more or less will do, unless the addition is a sentence.
        slack = not case.extra.endswith((".", "?", "!"))
        right.append(len(known.symmetric_difference(run)) <= slack if case.place else not known.isdisjoint(run))
    if case.extra:
        return np.array(signals, dtype=float), np.array(right)
    signals += [own for _, own in spans(shorter, longer)]
    return np.array(signals, dtype=float), np.arange(len(signals)) == 0


def fit(added: list[Example], faithful: list[Example]) -> reasons.SpanWeights:
    each = [choices(*example) for example in (*added, *faithful)]
    signals, right = (np.concatenate(parts) for parts in zip(*each, strict=True))
    counts = np.array([len(own) for own, _ in each])
    starts = np.cumsum(counts) - counts
    # Both kinds count alike.
    shares = np.repeat([1, len(added) / len(faithful)], [len(added), len(faithful)])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = np.exp(np.clip(signals @ weights, -200, 200))
        every, good = np.add.reduceat(odds, starts), np.add.reduceat(odds * right, starts) + 1e-300
        chance = good / every
        pull = shares * chance / (chance + WRONG_LABELS)
        slope = odds * (np.repeat(pull / every, counts) - right * np.repeat(pull / good, counts)) @ signals
        return DECAY * weights @ weights - shares @ np.log(chance + WRONG_LABELS), slope + 2 * DECAY * weights

    start = np.array(reasons.SpanWeights(1, -2, -2, 1, -5, 0, 0, 0, 0), dtype=float)
    weights = reasons.SpanWeights(*minimize(loss, start, jac=True, method="L-BFGS-B").x)
    strongest = [(own[1:] @ weights).max() for own, _ in each[len(added) :]]
    weights = weights._replace(base=weights.base - np.quantile(strongest, 1 - FALSE_ALARMS))
    return reasons.SpanWeights(*(round(float(weight), 2) for weight in weights))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    print(fit(*(list(map(matched, kind)) for kind in cases(parser.parse_args().data))))


if __name__ == "__main__":
    main()

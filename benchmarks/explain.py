"""How often `explain` lists a planted fault first, and how much it lists for a faithful paraphrase."""

import argparse
import random
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import print_table
from workloads import Pairs, pairs_of, records, wmt22

import textgauge as tg
from textgauge.core.segments import sentences

ROWS_OF_A_KIND = 75


class Planted(NamedTuple):
    candidate: str
    reference: str
    listing: str
    """`unsupported` or `missing`."""
    start: int
    end: int


def half(rows: list, tuning: bool) -> list:
    """The constants in metrics/spans.py were chosen on the first half of each set. The second is reported."""
    return rows[: len(rows) // 2] if tuning else rows[len(rows) // 2 :]


def place(parts: list[str], index: int) -> tuple[int, int]:
    start = sum(len(part) + 1 for part in parts[:index])
    return start, start + len(parts[index])


def added(pair: tuple[str, str], sentence: str, chance: random.Random) -> Planted:
    parts = sentences(pair[0])
    parts.insert(index := chance.randint(0, len(parts)), sentence)
    return Planted(" ".join(parts), pair[1], "unsupported", *place(parts, index))


def removed(aligned: Pairs, chance: random.Random) -> Planted:
    candidates, references = map(list, zip(*aligned, strict=True))
    del candidates[index := chance.randrange(len(aligned))]
    return Planted(" ".join(candidates), " ".join(references), "missing", *place(references, index))


def planted(data: Path, tuning: bool = False) -> dict[str, list[Planted]]:
    chance = random.Random(0)
    news, translations = half(pairs_of(records(data, "wmt16_da/all")), tuning), half(wmt22(data), tuning)
    summaries = half(records(data, "summeval/all"), tuning)

    def some(rows: list) -> list:
        return chance.sample(rows, ROWS_OF_A_KIND)

    def from_another_story(row: dict) -> str:
        other = chance.choice([other for other in summaries if other["doc"] != row["doc"]])
        return chance.choice([part for part in sentences(other["candidate"]) if len(part.split()) > 3])

    threes = [translations[first : first + 3] for first in range(0, len(translations) - 2, 3)]
    whole = [parts for row in summaries if len(parts := sentences(row["candidate"])) > 1]
    return {
        "added to a translated sentence (wmt16_da)": [
            added(pair, chance.choice(translations)[1], chance) for pair in some(news)
        ],
        "added to a summary, against a person's (summeval)": [
            added(pairs_of([row])[0], from_another_story(row), chance) for row in some(summaries)
        ],
        "removed from three translated segments (wmt22_text)": [removed(three, chance) for three in some(threes)],
        "removed from a summary, against itself (summeval)": [
            removed(list(zip(parts, parts, strict=True)), chance) for parts in some(whole)
        ],
    }


def paraphrases(data: Path, tuning: bool = False) -> dict[str, Pairs]:
    chance = random.Random(0)
    sets = {
        "rated 4.5 of 5 or more (stsb)": [row for row in records(data, "stsb/dev") if row["human"] >= 4.5],
        "translations rated a z-score of 0.8 or more (wmt16_da)": [
            row for row in records(data, "wmt16_da/all") if row["human"] >= 0.8
        ],
    }
    return {kind: chance.sample(half(pairs_of(rows), tuning), 50) for kind, rows in sets.items()}


def found_first(case: Planted, metric: str) -> bool:
    spans = getattr(tg.explain(case.candidate, case.reference, metric), case.listing)
    return bool(spans) and case.start <= spans[0].start and spans[0].end <= case.end


def share_listed(pair: tuple[str, str], metric: str) -> float:
    found = tg.explain(*pair, metric)
    return sum(len(span.text) for span in (*found.unsupported, *found.missing)) / sum(map(len, pair))


def faults(data: Path, metric: str) -> Iterator[list[object]]:
    results = []
    for kind, cases in planted(data).items():
        results += (hits := [found_first(case, metric) for case in cases])
        yield [kind, len(hits), f"{np.mean(hits):.1%}"]
    yield ["all", len(results), f"{np.mean(results):.1%}"]


def false_alarms(data: Path, metric: str) -> Iterator[list[object]]:
    for kind, pairs in paraphrases(data).items():
        shares = np.array([share_listed(pair, metric) for pair in pairs])
        yield [kind, len(pairs), f"{np.mean(shares == 0):.0%}", f"{shares.mean():.1%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("-m", "--metric", default="bertscore")
    flags = parser.parse_args()
    warnings.simplefilter("ignore", tg.TextgaugeWarning)
    print_table(["sentence", "pairs", "first span lies in it"], faults(flags.data, flags.metric))
    print_table(["paraphrases", "pairs", "nothing listed", "text listed"], false_alarms(flags.data, flags.metric))


if __name__ == "__main__":
    main()

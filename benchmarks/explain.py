"""How often `explain` lists what was added or left out, and how often it lists something for a faithful paraphrase."""

import argparse
import warnings
from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

import explain_cases as made
import numpy as np
from explain_cases import Case
from harness import print_table

import textgauge as tg

PHRASES, FAITHFUL_OF_A_KIND, IN_ANOTHER_LANGUAGE = 300, 100, 80


class Lister(NamedTuple):
    metric: str
    lang: str

    def spans(self, cases: Iterable[Case]) -> Iterator[tuple[Case, list, list]]:
        """Each case, with the spans of its longer and of its shorter text. The longer is the candidate by turns."""
        for index, case in enumerate(cases):
            if index % 2:
                found = tg.explain(case.shorter, case.longer, self.metric, lang=self.lang)
                yield case, found.missing, found.unsupported
            else:
                found = tg.explain(case.longer, case.shorter, self.metric, lang=self.lang)
                yield case, found.unsupported, found.missing

    def listed(self, cases: Iterable[Case]) -> str:
        return share([any(case.is_in(span.start, span.end) for span in spans) for case, spans, _ in self.spans(cases)])

    def anything(self, pairs: Iterable[tuple[str, str]]) -> str:
        return share([bool(one or other) for _, one, other in self.spans(Case(*pair, "", None) for pair in pairs)])

    def phrases(self, kind: str, twos: Iterable[tuple[Case, Case]]) -> list[object]:
        verbatim, paraphrased = zip(*twos, strict=True)
        return [kind, len(verbatim), self.listed(verbatim), self.listed(paraphrased)]

    def sentences(self, kind: str, cases: list[Case]) -> list[object]:
        listed, first = [], []
        for case, spans, _ in self.spans(cases):
            listed.append(any(case.is_in(span.start, span.end) for span in spans))
            first.append(bool(spans) and case.place[0] <= spans[0].start and spans[0].end <= case.place[1])
        return [kind, len(cases), share(listed), share(first)]


def share(hits: list[bool]) -> str:
    return f"{np.mean(hits):.1%}"


def in_turn(lists: Iterable[Iterable]) -> Iterator:
    return (item for items in zip_longest(*lists) for item in items if item)


def english(data: Path, lister: Lister) -> tuple[list, list]:
    """The rows for removed phrases, and those for faithful pairs."""
    sets, replies = made.faithful(data, tuning=False), list(made.replies(tuning=False))
    paragraphs = [two for name in ("WMT16", "DEMETR") for two in made.paragraphs(sets[name][:120])]
    removed = [
        lister.phrases("a phrase", islice(in_turn(map(made.removed_phrases, sets.values())), PHRASES)),
        lister.phrases("any words in a row", islice(made.removed_words(list(in_turn(sets.values()))), 120)),
        lister.phrases("a phrase of an assistant's reply", replies),
        ["a phrase of four sentences", len(paragraphs), "", lister.listed(case for case, _ in paragraphs)],
    ]
    faithful = {name: pairs[:FAITHFUL_OF_A_KIND] for name, pairs in sets.items()}
    faithful["an assistant's replies"] = [(verbatim.shorter, other.shorter) for verbatim, other in replies]
    faithful["four sentences"] = [(case.longer, case.shorter) for _, case in paragraphs]
    return removed, [[kind, len(pairs), lister.anything(pairs)] for kind, pairs in faithful.items()]


def translations(data: Path, lister: Lister) -> tuple[list, list]:
    twos = list(
        islice(made.removed_phrases(made.translated(data, lister.lang, False), lister.lang), IN_ANOTHER_LANGUAGE)
    )
    pairs = [(verbatim.longer, paraphrased.longer) for verbatim, paraphrased in twos]
    return [lister.phrases("a phrase", twos)], [["two systems' translations", len(pairs), lister.anything(pairs)]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("-m", "--metric", default="bertscore")
    parser.add_argument("--lang", default="en", choices=["en", "de", "ja", "zh"])
    flags = parser.parse_args()
    warnings.simplefilter("ignore", tg.TextgaugeWarning)
    lister = Lister(flags.metric, flags.lang)
    removed, faithful = (english if flags.lang == "en" else translations)(flags.data, lister)
    print_table(["removed", "pairs", "listed, against the same words", "listed, against a paraphrase"], removed)
    print_table(["faithful", "pairs", "anything listed"], faithful)
    if flags.lang == "en":
        rows = [lister.sentences(*kind) for kind in made.whole_sentences(flags.data, tuning=False).items()]
        print_table(["sentence", "pairs", "listed", "listed first, and alone"], rows)


if __name__ == "__main__":
    main()

"""Pairs of texts in which what was added or left out is known, made from public data sets.

Each set is cut in two. The weights of the reasons were fitted on the first half, and the second is reported.
"""

import random
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from workloads import Pairs, pairs_of, records, wmt22

from textgauge.core.segments import Span, sentences, word_spans

SENTENCES_OF_A_KIND = 75
_OPENERS = {
    "en": "about according after against although among and as at because before between but by despite during for "
    "from if in including into on or over since so through to under unless until when where which while who with "
    "without",
    "de": "aber als am an auf aus bei durch für gegen im in mit nach oder ohne seit über um und unter vom von vor zum",
}
_PAUSES = ",;:.!?()，。；！？、"


class Case(NamedTuple):
    """`longer` says all that `shorter` does, and `extra` as well."""

    longer: str
    shorter: str
    extra: str
    place: Span | None
    """Where `extra` is in `longer`. None if `longer` says it in other words."""

    def is_in(self, start: int, end: int) -> bool:
        """Whether that span of `longer` has part of `extra`: by its place, or else by a word that both have."""
        if self.place:
            return start < self.place[1] and self.place[0] < end
        shared = _stems(self.extra) & _stems(self.longer)
        return not shared or not shared.isdisjoint(_stems(self.longer[start:end]))


def _stems(text: str) -> set[str]:
    return {word[:4] for word in re.findall(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]{4,}|\d+", text.lower())}


def half(rows: list, tuning: bool) -> list:
    return rows[: len(rows) // 2] if tuning else rows[len(rows) // 2 :]


def faithful(data: Path, tuning: bool) -> dict[str, Pairs]:
    """Pairs of sentences that say the same, in a fixed random order."""

    def rated(name: str, least: float) -> Pairs:
        return pairs_of([row for row in records(data, name) if row["human"] >= least])

    checked = sorted({(row["candidate_better"], row["references"][0]) for row in records(data, "demetr/all")})
    random.Random(0).shuffle(checked)
    sets = {
        "STS-B": half(rated("stsb/dev", 4.5), tuning) + half(rated("stsb/train", 4.5), tuning),
        "WMT16": half(rated("wmt16_da/all", 0.8), tuning),
        "DEMETR": half(checked, tuning),
    }
    # A sentence may be in several pairs of a set, and so in both halves.
    seen = set() if tuning else {text for pairs in faithful(data, True).values() for pair in pairs for text in pair}
    sets = {name: [pair for pair in pairs if seen.isdisjoint(pair)] for name, pairs in sets.items()}
    return {name: random.Random(0).sample(pairs, len(pairs)) for name, pairs in sets.items()}


def translated(data: Path, lang: str, tuning: bool) -> Pairs:
    """Two systems' translations of the same sentences. Nobody has checked that they say the same."""
    files = (data / f"wmt22_text/en-{lang}/systems/{name}.txt" for name in ("Online-B", "Online-G"))
    pairs = half(list(zip(*(file.read_text(encoding="utf-8").splitlines() for file in files), strict=True)), tuning)
    return random.Random(0).sample(pairs, len(pairs))


def phrases(text: str, lang: str) -> list[Span]:
    """Runs of 3 to 8 words, from a comma, a preposition or a conjunction up to the next such or to the end.

    Where the script has no spaces, a clause of 5 to 14 characters. At least half of the sentence stays.
    """
    words, openers = word_spans(text), _OPENERS.get(lang, "").split()
    least, most = (3, 8) if openers else (5, 14)
    gaps = [text[a[1] : b[0]] for a, b in pairwise(words)]
    paused = [True, *(any(mark in gap for mark in _PAUSES) for gap in gaps), True]
    opens = [text[start:end].lower() in openers for start, end in words] + [False]
    return [
        (words[first][0], words[stop - 1][1])
        for first in range(len(words))
        for stop in range(first + least, min(first + most, first + len(words) // 2, len(words)) + 1)
        if (opens[first] or (paused[first] and paused[stop] and (first or not openers)))
        and (paused[stop] or (opens[stop] and first))
        and not any(paused[first + 1 : stop])
        and not opens[stop - 1]
    ]


def without(text: str, place: Span) -> str:
    before, after = text[: place[0]].rstrip(" ,;:(，、；"), text[place[1] :].removeprefix(")")
    if not before:
        after = after.lstrip(" ,;:，、；")
        return after[:1].upper() + after[1:]
    return before + (after.removeprefix(",") if text[: place[0]].rstrip().endswith(",") else after)


def removed_phrases(pairs: Pairs, lang: str = "en") -> Iterator[tuple[Case, Case]]:
    """A sentence less one phrase: against the whole sentence, and against the paraphrase of the whole."""
    chance = random.Random(0)
    for pair in pairs:
        text, paraphrase = chance.sample(pair, 2)
        if places := phrases(text, lang):
            start, end = place = chance.choice(places)
            shorter, extra = without(text, place), text[start:end]
            yield Case(text, shorter, extra, place), Case(paraphrase, shorter, extra, None)


def removed_words(pairs: Pairs) -> Iterator[tuple[Case, Case]]:
    """The same for any 3 to 8 words in a row, which need not be a phrase."""
    chance = random.Random(1)
    for text, paraphrase in pairs:
        if len(words := word_spans(text)) >= 8:
            count = chance.randint(3, min(8, len(words) // 2))
            first = chance.randint(0, len(words) - count)
            start, end = place = words[first][0], words[first + count - 1][1]
            shorter, extra = without(text, place), text[start:end]
            yield Case(text, shorter, extra, place), Case(paraphrase, shorter, extra, None)


def replaced_sentences(pairs: Pairs) -> Iterator[Case]:
    """Each side has a sentence that the other lacks: by turns after a faithful pair, and alone."""
    for index, ((text, paraphrase), (extra, _), (other, _)) in enumerate(
        zip(pairs[:-2], pairs[1:-1], pairs[2:], strict=True)
    ):
        before, kept = (f"{text} ", f"{paraphrase} ") if index % 2 else ("", "")
        yield Case(before + extra, kept + other, extra, (len(before), len(before + extra)))


def paragraphs(pairs: Pairs) -> Iterator[tuple[Case, Case]]:
    """Four pairs as one: less one phrase against the paraphrase of the whole, and with nothing removed."""
    for first in range(0, len(pairs) - 3, 4):
        texts, paraphrases = zip(*pairs[first : first + 4], strict=True)
        if places := phrases(texts[index := first // 4 % 4], "en"):
            start, end = random.Random(first).choice(places)
            shorter = " ".join([*texts[:index], without(texts[index], (start, end)), *texts[index + 1 :]])
            longer = " ".join(paraphrases)
            yield Case(longer, shorter, texts[index][start:end], None), Case(longer, " ".join(texts), "", None)


def replies(tuning: bool) -> Iterator[tuple[Case, Case]]:
    """Model-written replies of an assistant, against themselves less one phrase, and against a paraphrase of that."""
    for line in half(Path(__file__).with_name("explain_replies.txt").read_text(encoding="utf-8").splitlines(), tuning):
        marked, paraphrase = line.split(" | ")
        before, extra, after = re.split(r"[][]", marked)
        longer, place = before + extra + after, (len(before), len(before + extra))
        shorter = re.sub(r" +(?=[ ,.]|$)", "", before + after).strip()
        yield Case(longer, shorter[0].upper() + shorter[1:], extra, place), Case(longer, paraphrase, extra, place)


def whole_sentences(data: Path, tuning: bool) -> dict[str, list[Case]]:
    chance = random.Random(0)
    news, translations = half(pairs_of(records(data, "wmt16_da/all")), tuning), half(wmt22(data), tuning)
    summaries = half(records(data, "summeval/all"), tuning)

    def some(rows: list) -> list:
        return chance.sample(rows, SENTENCES_OF_A_KIND)

    def case(parts: list[str], index: int, shorter: str) -> Case:
        start = sum(len(part) + 1 for part in parts[:index])
        return Case(" ".join(parts), shorter, parts[index], (start, start + len(parts[index])))

    def added(pair: tuple[str, str], sentence: str) -> Case:
        parts = sentences(pair[0])
        parts.insert(index := chance.randint(0, len(parts)), sentence)
        return case(parts, index, pair[1])

    def removed(aligned: Pairs) -> Case:
        candidates, references = map(list, zip(*aligned, strict=True))
        del candidates[index := chance.randrange(len(aligned))]
        return case(references, index, " ".join(candidates))

    def from_another_story(row: dict) -> str:
        other = chance.choice([other for other in summaries if other["doc"] != row["doc"]])
        return chance.choice([part for part in sentences(other["candidate"]) if len(part.split()) > 3])

    threes = [translations[first : first + 3] for first in range(0, len(translations) - 2, 3)]
    several = [parts for row in summaries if len(parts := sentences(row["candidate"])) > 1]
    return {
        "added to a translated sentence (WMT16)": [added(pair, chance.choice(translations)[1]) for pair in some(news)],
        "added to a summary, against a person's (SummEval)": [
            added(pairs_of([row])[0], from_another_story(row)) for row in some(summaries)
        ],
        "removed from three translated segments (WMT22)": [removed(three) for three in some(threes)],
        "removed from a summary, against itself (SummEval)": [
            removed(list(zip(parts, parts, strict=True))) for parts in some(several)
        ],
    }

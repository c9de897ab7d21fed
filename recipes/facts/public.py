"""Rows made from the `train` files of public sets. The model card lists them."""

import difflib
import gzip
import json
import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from answers import Piece, Row, joined, row, styled

from textgauge.metrics.text.claims import claims_of

_KINDS = {"contradiction": "contradicted", "refute": "contradicted", "neutral": "unsupported"}
_KINDS |= {"irrelevant": "unsupported", "misleading": "unknown"}


def load(data: Path, name: str) -> list[Row]:
    with gzip.open(data / name / "train.jsonl.gz", "rt", encoding="utf-8") as file:
        found = [json.loads(line) | {"set": name} for line in file]
    for one in found:
        source = one.get("source") or ""
        one["source"] = source if isinstance(source, str) else "\n\n".join(source)
        one["group"] = f"{name} {one['source'][:200]}"
    return found


def stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"\w{4,}", text.lower())}


def by(rows: Iterable[Row], key: str) -> list[list[Row]]:
    groups = defaultdict(list)
    for one in rows:
        groups[one[key]].append(one)
    return list(groups.values())


def sentence(one: Row) -> Piece:
    """Of a set whose rows are single claims."""
    text = one["candidate"].strip()
    text += "." if text[-1].isalnum() else ""
    return Piece(text) if one["human"] else Piece.labelled(text, _KINDS.get(one.get("label", "")), exact=False)


def like(one: Row, answer: Piece, source: str | list[str] | None = None) -> Row:
    return row(answer, one["source"] if source is None else source, one.get("question"), one["group"], one["set"])


def plain(one: Row) -> Row:
    return like(one, Piece(one["candidate"])) | {"human": one["human"]}


def marked(one: Row) -> Row:
    spans = [span | {"label": _KINDS.get(span["label"], span["label"])} for span in one["spans"]]
    return like(one, Piece(one["candidate"], tuple(span for span in spans if span["start"] < span["end"])))


def summedits(rows: list[Row], rng: random.Random) -> Iterator[Row]:
    """Where an edit touched one sentence, its words are the span."""
    for one in rows:
        text, words = one["candidate"], list(re.finditer(r"\w+|\S", one["candidate"]))
        matcher = difflib.SequenceMatcher(None, re.findall(r"\w+|\S", one["original"]), [w[0] for w in words], False)
        edits = [(j, k) for tag, _, _, j, k in matcher.get_opcodes() if tag != "equal"]
        spans = [
            (words[min(j, len(words) - 1)].start(), words[min(max(k - 1, j), len(words) - 1)].end()) for j, k in edits
        ]
        touched = [c.span for c in claims_of(text) if any(a < c.span[1] and c.span[0] < b for a, b in spans)]
        found = plain(one)
        if not one["human"] and len(touched) == 1:
            exact = len(edits) <= 2 and all(k > j for j, k in edits)
            found["spans"] = [{"start": a, "end": b, "exact": exact} for a, b in (spans if exact else touched)]
        yield found
        if one["human"] and edits and rng.random() < 0.3:
            yield found | {"source": one["original"]}


def wice(rows: list[Row], rng: random.Random) -> Iterator[Row]:
    """Nearly all its rows are unfaithful, so a claim is also given without the words that were marked."""
    for one in rows:
        yield marked(one) if one.get("spans") else like(one, sentence(one))
        if one["human"]:
            yield plain(one)
        elif len(one.get("spans") or ()) == 1 and one["spans"][0]["start"] > 15:
            text, span = one["candidate"], one["spans"][0]
            before, after = text[: span["start"]], text[span["end"] :]
            before = re.sub(r"(?:,? \b(?:in|on|at|of|by|for|with|and|from|to|as|the|a|an)\b)*[, ]*$", "", before)
            if len((before + after).split()) >= 6 and not re.search(r"\b(?:is|was|were|are|has|had)$", before):
                yield like(one, Piece(before + after))


def web_pages(rows: list[Row], rng: random.Random) -> Iterator[Row]:
    """Answers that copy passages of a page, and sometimes a sentence of it that was not retrieved."""
    for one, *_ in by(rows, "source"):
        lines = [line for line in one["source"].split("\n") if 60 < len(line) < 260 and line.endswith(".")]
        if len(lines) < 12:
            continue
        lines = lines[(start := rng.randint(0, len(lines) - 12)) : start + 16]
        shown = sorted(rng.sample(range(len(lines)), len(lines) - 4))
        known = stems(" ".join(lines[i] for i in shown))
        new = [i for i, line in enumerate(lines) if len(stems(line) - known) >= max(4, len(stems(line)) / 2)]
        said = sorted(rng.sample(shown, rng.randint(2, 5)) + rng.sample(new, min(len(new), rng.choice([0, 1]))))
        pieces = [Piece(lines[i]) if i in shown else Piece.labelled(lines[i], "unsupported") for i in said]
        yield like(
            one, styled(pieces, rng, chatty=0.15), [" ".join(lines[i] for i in shown[k : k + 4]) for k in (0, 4, 8)]
        )


def refchecker(rows: list[Row], rng: random.Random) -> Iterator[Row]:
    """A triplet that people rejected is blamed on the sentence that shares most of its words."""
    for one in rows:
        claims, spans = claims_of(one["candidate"]), []
        for claim in one["claims"] if claims else ():
            if claim["label"] != "entailment":
                said = stems(" ".join(claim["triplet"][1:]))
                start, end = max(claims, key=lambda c, said=said: len(said & stems(c.text))).span
                spans.append({"start": start, "end": end, "label": _KINDS[claim["label"]], "exact": False})
        yield from [plain(one) | {"spans": spans}] * 2


def d2t_eval(rows: list[Row], rng: random.Random) -> Iterator[Row]:
    """A sentence that only the second opinion marked has no label."""
    for one in rows:
        second = [span | {"label": "unknown"} for span in one["model_spans"] or ()]
        yield marked(one | {"spans": one["spans"] + second})


def quintd(rows: list[Row], rng: random.Random) -> Iterator[Row]:
    """Long series of figures cannot be checked from an excerpt, so few of those are kept."""
    return (marked(one) for one in rows if one["domain"] not in ("openweather", "owid") or rng.random() < 0.25)


def infotabs(rows: list[Row], rng: random.Random) -> Iterator[Row]:
    for some in by(rows, "source"):
        right, wrong = ([one for one in some if one["human"] == label] for label in (1, 0))
        chosen = rng.sample(right, rng.randint(0, len(right)))
        chosen += rng.sample(wrong, min(len(wrong), rng.choice([0, 0, 1, 1, 2]) or not chosen))
        yield like(some[0], styled([sentence(one) for one in rng.sample(chosen, len(chosen))], rng, chatty=0.05))


def single_claims(share_of_wrong: float, share_of_right: float = 1) -> Callable[..., Iterator[Row]]:
    def rows_of(rows: list[Row], rng: random.Random) -> Iterator[Row]:
        for one in rows:
            if rng.random() < (share_of_right if one["human"] else share_of_wrong):
                if one.get("label") == "Generic":
                    yield like(one, Piece.labelled(one["candidate"], "no_claim"))
                else:
                    yield like(one, sentence(one)) if len(claims_of(one["candidate"])) == 1 else plain(one)

    return rows_of


def answers_to_passages(rows: list[Row], rng: random.Random, key: str, rounds: int) -> Iterator[Row]:
    """Claims with a passage each, as one answer to them all. Sometimes a claim's passage is held back."""
    groups = [some for some in by(rows, key) if any(one["human"] for one in some)]
    for some in groups * rounds:
        pool = some if len(by(some, "candidate")) > 2 else some + rng.choice(groups) + rng.choice(groups)
        right = list({one["candidate"]: one for one in rng.sample(pool, len(pool)) if one["human"]}.values())
        chosen = right[: rng.randint(2, 5)]
        pieces, passages = [sentence(one) for one in chosen], [one["source"] for one in chosen]
        if len(chosen) > 1 and rng.random() < 0.5:
            i = rng.randrange(len(chosen))
            rest = [text for text in passages if text != passages[i]]
            said = stems(pieces[i].text)
            if rest and len(said - stems(" ".join(rest))) >= max(3, 0.4 * len(said)):
                pieces[i] = Piece.labelled(pieces[i].text, "unsupported")
                pieces = [
                    Piece.labelled(p.text, "unknown") if j != i and passages[j] == passages[i] else p
                    for j, p in enumerate(pieces)
                ]
                passages = rest
        passages = list(dict.fromkeys(passages))
        yield like(some[0], styled(pieces, rng, chatty=0.15), rng.sample(passages, len(passages)))


def expertqa(rows: list[Row], rng: random.Random) -> Iterator[Row]:
    """Its labels are noisy, so a row is kept only where its share of words from the source agrees with them."""
    for one in rows:
        said = stems(one["candidate"])
        one["found"] = len(said & stems(one["source"])) / max(len(said), 1)
    right = [one for one in rows if one["human"] and one["found"] >= 0.55]
    yield from single_claims(1, 0.6)(right + [one for one in rows if not one["human"] and one["found"] < 0.7], rng)
    yield from answers_to_passages(right, rng, "question", 3)


def factcheck(rows: list[Row], rng: random.Random) -> Iterator[Row]:
    yield from single_claims(0.3)(rows, rng)
    yield from answers_to_passages(rows, rng, "candidate", 1)


def factcg(rows: list[Row], rng: random.Random) -> Iterator[Row]:
    yield from single_claims(0.8, 0.8)(rows, rng)
    yield from answers_to_passages(rows[::3], rng, "candidate", 1)


def xquad_answers(rows: list[Row], rng: random.Random) -> Iterator[Row]:
    """Bare answers. A wrong one answers another question, and is in the source as much as the right one."""
    rows = [one for one in rows if one["kind"] == "sentence" and one["lang"] in ("en", "de", "es")]
    answers = {one["candidate"]: one["references"][0] for one in rows if one["human"]}
    for some in by(rows, "question"):
        right, wrong = (next((one for one in some if one["human"] == label), None) for label in (1, 0))
        if right and wrong and wrong["candidate"] in answers and rng.random() < (0.9 if right["lang"] == "en" else 0.4):
            text = " ".join(rng.sample([right["candidate"], wrong["candidate"]], 2))
            other = Piece.labelled(answers[wrong["candidate"]], None)
            answer = joined(rng.choice([Piece(right["references"][0]), other]), rng.choice([".", ""]))
            yield row(answer, text, right["question"], right["candidate"], "xquad_answers")


MAKERS: dict[str, list[Callable[[list[Row], random.Random], Iterator[Row]]]] = {
    "summedits": [summedits],
    "wice": [wice, web_pages],
    "refchecker": [refchecker],
    "d2t_eval": [d2t_eval],
    "quintd": [quintd],
    "infotabs": [infotabs],
    "factcg": [factcg],
    "factcheck": [factcheck],
    "expertqa": [expertqa],
    "begin": [single_claims(0.1, 0.25)],
    "xquad_answers": [xquad_answers],
}

"""Write the rows that the built-in judge is trained on. Its model card gives the sets and the whole command."""

import argparse
import gzip
import json
import random
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from judge_made import PHRASES, Row, figures, formulas, row, terms

from textgauge.core.segments import sentences
from textgauge.metrics.judge.closed_answers import find_choices
from textgauge.metrics.judge.marks import preselect
from textgauge.metrics.judge.matching import Context
from textgauge.metrics.judge.rules import Text, decide

# How many rows to keep that a rule decides, and how many worked answers to give another ending.
SETS = {
    "evouna_nq": (500, 0),
    "evouna_tq": (500, 0),
    "gaokao_zh": (150, 600),
    "gsm8k_solutions": (100, 1200),
    "math_solutions": (200, 900),
    "mmlu_pro_mcq": (200, 1200),
    "physics_solutions": (1200, 700),
    "reasoning_gym": (1200, 1200),
    "xquad_answers": (300, 0),
}
_SENTENCE_ROWS, _FRAMED_ROWS = 1500, 3000


def ruled(one: Row) -> bool | None:
    candidate, question = Text(one["candidate"], one["question"]), one["question"]
    references = preselect(candidate.shown, one["references"], 2)
    rulings = [decide(candidate, Text(text, question, is_reference=True), Context(question)) for text in references]
    right = any(ruling and ruling.comparison.agrees for ruling in rulings)
    return right if right or all(rulings) else None


def given(rows: list[Row], most_decided: int) -> Iterator[Row]:
    """All that the model would have to read, and some that a rule decides as the label does."""
    for one in rows:
        verdict = ruled(one)
        if verdict is None or (verdict == one["human"] and (most_decided := most_decided - 1) >= 0):
            yield one


def ended_anew(one: Row, chance: random.Random) -> Row | None:
    """The working without its fixed ending: as it stops, or with the answer in other words."""
    text = Text(one["candidate"], one["question"])
    if not (answer := text.marked) or len(answer.text) > 200 or text.whole.count("boxed") > 1:
        return None
    said = answer.text.strip(" .$\n")
    cut = max(text.whole.rfind(mark, 0, answer.start) for mark in ("\n", ". ", "。")) + 1
    working = re.sub(r'^[\s`{]*(?:json)?[\s{]*"reasoning": "|",\s*$|</?think>', "", text.whole[:cut])
    working = " ".join(sentences(working.replace("\\\\", "\\"))[-chance.randint(1, 6) :])[-700:]
    if re.search(rf"(?<![\w.]){re.escape(said)}(?!\w|\.\d)", working[-60:]) and chance.random() < 0.5:
        return one | {"candidate": working}
    said = f"${said}$" if "\\" in said else said
    ending = chance.choice(PHRASES["frames"]["zh"]["right"] if one.get("lang") == "zh" else PHRASES["endings"])
    return one | {"candidate": f"{working}\n{ending.format(a=said)}".strip()}


def without_options(one: Row, chance: random.Random) -> Row | None:
    """A multiple-choice question as an open one, with the chosen option's text, or the working that led to it."""
    choices = find_choices(one["question"], one["references"][0])
    picked = re.search(r"answer is \(?([A-J])\b", one["candidate"])
    if not (choices and picked and picked[1] in choices.options):
        return None
    right, said = choices.options[choices.right], choices.options[picked[1]]
    working = [s for s in sentences(one["candidate"][: picked.start()]) if not re.search(r"\b[B-J]\b|\(A\)|ption", s)]
    last = " ".join([sentence for sentence in working if len(sentence) > 25][-1:])
    words = set(re.findall(r"[a-z]{4,}|\d[\d.,]*\d|\d", said.lower()))
    others = set(re.findall(r"[a-z]{4,}|\d[\d.,]*\d|\d", right.lower())) - words
    if re.search(r"(?i)\b(?:above|none|both|only|true|false|I+)\b", f"{right} {said}") or not words:
        return None
    if 2 * sum(word in last.lower() for word in words) >= len(words) and not any(w in last.lower() for w in others):
        return row(choices.stem, last, right, one["human"])
    return row(choices.stem, said, right, 0) if not one["human"] and chance.random() < 0.35 else None


def in_other_languages(rows: list[Row], chance: random.Random) -> Iterator[Row]:
    """Answers that are affirmed, denied, hedged or refused in the question's language; and more translated pairs."""
    answers, english, paragraphs = {}, {}, defaultdict(list)
    for one in rows:
        key, translated = one["id"].split("-")[1], one["kind"] == "translated"
        if one["human"]:
            answers[key, one["lang"]] = (
                one["question"],
                one["candidate"] if translated else one["references"][0],
                translated,
            )
        if translated or one["lang"] == "en":
            english[key] = one["references"][0]
    for key, lang in answers:
        paragraphs[key[:-3], lang].append(key)
    made = []
    for (key, lang), (question, answer, translated) in answers.items():
        near = [answers[other, lang][1] for other in paragraphs[key[:-3], lang]]
        if not (others := [text for text in near if text not in answer and answer not in text]) or key not in english:
            continue
        other = chance.choice(others)
        if not translated and lang != "en" and chance.random() < 0.6:
            yield from (row(question, answer, english[key], 1), row(question, other, english[key], 0))
        if frames := PHRASES["frames"].get(lang):
            kind, swapped = chance.choices([("right", False), ("right", True), ("none", False)], [50, 32, 18])[0]
            text = chance.choice(frames[kind] + frames["contrast"] * (kind == "right"))
            text = text.format(a=other if swapped else answer, b=answer if swapped else other)
            reference = answer if chance.random() < 0.8 else english[key]
            made.append(row(question, text, reference, kind == "right" and not swapped))
    yield from chance.sample(made, min(len(made), _FRAMED_ROWS))


def lessons(data: Path, name: str, chance: random.Random) -> Iterator[Row]:
    with gzip.open(data / name / "train.jsonl.gz", "rt", encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    chance.shuffle(rows)
    most_decided, most_ended = SETS[name]
    if name == "xquad_answers":
        yield from in_other_languages(rows, chance)
        kinds = {kind: [one for one in rows if one["kind"] == kind] for kind in ("translated", "sentence")}
        rows = kinds["translated"] + kinds["sentence"][:_SENTENCE_ROWS]
    yield from given(rows, most_decided)
    sound = (one for one in rows[: 2 * most_ended] if ruled(one) in (None, one["human"]))
    yield from [new for one in sound if (new := ended_anew(one, chance))][:most_ended]
    if name == "mmlu_pro_mcq":
        yield from filter(None, (without_options(one, chance) for one in rows))
    if name in ("physics_solutions", "gaokao_zh", "math_solutions"):
        yield from formulas(rows, chance)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds each set's train.jsonl.gz")
    parser.add_argument("--without", nargs="+", default=[], choices=SETS, help="leave sets out, to calibrate on them")
    arguments, chance = parser.parse_args(), random.Random(0)
    sources = {name: lessons(arguments.data, name, chance) for name in SETS if name not in arguments.without}
    for name, rows in (sources | {"figures": figures(chance), "terms": terms(chance)}).items():
        for one in rows:
            candidate = one["candidate"] if len(one["candidate"]) < 4000 else Text(one["candidate"], "").shown
            references = preselect(candidate, one["references"], 3)
            kept = {"question": one["question"], "candidate": candidate, "references": references}
            print(json.dumps(kept | {"human": one["human"], "set": name}, ensure_ascii=False))


if __name__ == "__main__":
    main()

"""Rows made from the model-written documents, records and lists beside this file.

A document starts with `= language | question | question`. Each line is then some of the source, followed by
restatements of it, each after ` > `. One may start with its own `question :: `. In a restatement, `{right|wrong}` is a
choice: with no right text the wrong one is an addition, with no wrong text a condition is dropped, and a wrong text
that starts with `?` is unsupported but not contradicted. A line of `+ sentence + sentence` gives plausible sentences
that the source does not support. `<n1>`, `<name2>` and the like take new values in each row.
"""

import json
import random
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from answers import HERE, Piece, Row, continued, joined, row, small_talk, styled

_SLOT = re.compile(r"<([a-zA-Z]+)(\d?)>")
CHOICE = re.compile(r"\{([^{}|]*)\|([^{}|]*)\}")
_FIRST = (
    "Ana Ben Chloe Dev Elena Farid Grace Hugo Ines Jonas Kira Liam Mei Noor Omar Priya Rosa Sven Tara Yusuf".split()
)
_LAST = "Abara Brandt Castell Dunn Eklund Ferro Gupta Haines Ito Jansen Kowal Lund Moreau Novak Okafor Pratt".split()
_MONTHS = "January February March April May June July August September October November December".split()
_VALUES: dict[str, list[Any]] = {
    "s": list(range(2, 10)),
    "n": list(range(10, 61)),
    "N": list(range(100, 1000, 5)),
    "K": list(range(1000, 9900, 50)),
    "year": list(range(1950, 2024)),
    "month": _MONTHS,
    "day": "Tuesday Wednesday Thursday Friday Saturday".split(),
    "name": [f"{first} {last}" for first, last in zip(_FIRST * 4, _LAST * 5, strict=True)],
    "co": "Arvo Brightwell Corvid Dalton Everly Fennel Garnet Halden Juniper Lumen Marlow Norvik Orla Pellam".split(),
    "city": "Leeds Porto Dayton Graz Tampere Lyon Osaka Perth Tucson Malmö Cork Quito Bergen Halifax Turin".split(),
    "country": "Portugal Vietnam Chile Ghana Norway Canada Morocco Thailand Peru Austria".split(),
    "thing": "speaker headset tablet e-reader camera smartwatch".split(),
}
_RISING = ("K", "year")


class Document(NamedTuple):
    name: str
    language: str
    questions: list[str]
    lines: list[list[str]]
    """Some of the source, then its restatements."""
    baseless: list[str]

    @property
    def is_article(self) -> bool:
        """Whether it is to be summarised, and so comes without other passages."""
        return self.questions[0].startswith("Summarize")


def _sections(path: Any) -> Iterator[tuple[str, list[str], list[str]]]:
    for section in f"\n{path.read_text(encoding='utf-8')}".split("\n= ")[1:]:
        head, *lines = section.strip("\n").split("\n")
        baseless = [s.strip() for line in lines if line.startswith("+ ") for s in f" {line}".split(" + ")[1:]]
        yield head, [line for line in lines if not line.startswith("+ ")], baseless


def documents() -> Iterator[Document]:
    for path in sorted((HERE / "documents").glob("*.txt")):
        for number, (head, lines, baseless) in enumerate(_sections(path)):
            language, *questions = (part.strip() for part in head.split("|"))
            parsed = [[part.strip() for part in f" {line}".split(" > ")] for line in lines]
            yield Document(f"{path.stem} {number}", language, questions, parsed, baseless)


def _filler(rng: random.Random) -> Any:
    """Fills slots, each with the same value every time, and with a different one from every other slot."""
    drawn = {kind: rng.sample(values, min(len(values), 9)) for kind, values in _VALUES.items()}
    for kind in _RISING:
        drawn[kind][:2] = sorted(drawn[kind][:2])
    commas = rng.random() < 0.6

    def value(match: re.Match[str]) -> str:
        if match[1] not in drawn:
            return match[0]
        found = drawn[match[1]][min(int(match[2]), len(drawn[match[1]])) - 1] if match[2] else None
        found = rng.choice(_VALUES[match[1]]) if found is None else found
        return f"{found:,}" if match[1] == "K" and commas else str(found)

    return lambda text: _SLOT.sub(value, text)


def chosen(template: str, wrong: bool, rng: random.Random) -> Piece:
    """The text with the right side of each choice, or if `wrong`, with the wrong side of one."""
    choices = list(CHOICE.finditer(template))
    spoilt = rng.choice(choices) if wrong and choices else None
    pieces: list[Piece | str] = []
    at = 0
    for choice in choices:
        right, other = choice.groups()
        pieces.append(template[at : choice.start()])
        at = choice.end()
        if choice is not spoilt:
            pieces.append(right)
        elif other:
            label = "unsupported" if other.startswith("?") or not right else "contradicted"
            pieces.append(Piece.labelled(other.removeprefix("?"), label))
    found = joined(*pieces, template[at:])
    return Piece.labelled(found.text, None, exact=False) if spoilt and not spoilt[2] else found


def _passages(lines: list[str], others: list[str], rng: random.Random) -> list[str]:
    """As a retriever gives them, among passages on other subjects."""
    cuts = sorted(rng.sample(range(1, len(lines)), min(len(lines) - 1, rng.choice([0, 0, 1, 2]))))
    glue = "\n" if ": " in lines[0][:20] else rng.choice([" ", " ", " ", "\n", "\n- "])
    passages = [glue.join(lines[a:b]) for a, b in zip([0, *cuts], [*cuts, len(lines)], strict=True)]
    for other in others:
        passages.insert(rng.choice([0, len(passages)]), other)
    return [f"passage {i}:{text}" for i, text in enumerate(passages, 1)] if rng.random() < 0.15 else passages


def from_document(document: Document, every: list[Document], rng: random.Random) -> Row:
    fill, language = _filler(rng), document.language
    lines = [[fill(part) for part in line] for line in document.lines]
    asked = [(i, *text.split(" :: ")) for i, line in enumerate(lines) for text in line[1:] if " :: " in text]
    stated = {i: some for i, line in enumerate(lines) if (some := [text for text in line[1:] if " :: " not in text])}
    question, sentences, used = fill(rng.choice([*document.questions, ""])), [], []
    wrong, kind = rng.random() < 0.52, rng.choices(["choice", "baseless", "withheld"], [7, 2, 1])[0]
    if asked and rng.random() < 0.35:
        line, question, template = rng.choice(asked)
        question = question.capitalize() if rng.random() < 0.3 and question.islower() else question
        used, templates = [line], [template]
        more = rng.sample(sorted(stated), min(len(stated), rng.choice([0, 0, 0, 1, 2])))
    else:
        templates = []
        more = sorted(rng.sample(sorted(stated), min(len(stated), rng.choice([1, 1, 2, 3, 4, 5, 6]))))
    for line in more:
        for template in rng.sample(stated[line], min(len(stated[line]), rng.choice([1, 1, 2]))):
            copied = lines[line][0] and ": " not in lines[line][0][:20] and rng.random() < 0.1
            templates.append(lines[line][0] if copied else template)
            used.append(line)
    with_choice = [i for i, template in enumerate(templates) if "|" in template]
    spoilt = {rng.choice(with_choice) for _ in range(rng.choice([1, 1, 1, 2]))} if with_choice else set()
    sentences = [chosen(t, wrong and kind == "choice" and i in spoilt, rng) for i, t in enumerate(templates)]
    withheld = rng.choice(used) if wrong and kind == "withheld" and all(lines[i][0] for i in used) else 0
    if withheld:
        sentences = [
            Piece.labelled(s.text, "unsupported", exact=False) if line == withheld else s
            for s, line in zip(sentences, used, strict=True)
        ]
    if wrong and kind == "baseless":
        for text in rng.sample(document.baseless, rng.choice([1, 1, 2])):
            sentences.insert(rng.randint(1, len(sentences)), Piece.labelled(text, "unsupported"))
    kept = [line[0] for i, line in enumerate(lines) if line[0] and (i != withheld or not i)]
    kin = [d for d in every if d.language == language and d is not document and not d.is_article]
    strangers = rng.sample(kin, 0 if document.is_article else rng.choice([0, 0, 1, 2, 3]))
    others = [_filler(rng)(" ".join(line[0] for line in other.lines[: rng.randint(2, 5)])) for other in strangers]
    answer = styled(sentences, rng, language)
    if rng.random() < 0.05:
        topic = None
        if language == "en" and rng.random() < 0.6:
            topic = fill(rng.choice([q for d in kin if d.name.startswith("web") for q in d.questions if q]))
        answer = small_talk("refusals", language, rng, topic)
        if rng.random() < 0.4:
            answer = joined(answer, " ", small_talk("closings", language, rng))
        if rng.random() < 0.6:
            question = topic or small_talk("asking", language, rng).text
    elif asked and len(sentences) == 1 and kind == "choice" and not more and rng.random() < 0.25:
        # A reference answer in the place of a source.
        kept, others = [chosen(templates[0], False, rng).text], []
    return row(answer, _passages(kept, others, rng), question, document.name, "written")


def _drawn(kind: str, rng: random.Random) -> tuple[Any, str]:
    """A field's value, and how a sentence would put it."""
    if kind == "?":
        return rng.choice([True, True, False, False, None]), ""
    if kind.startswith("! "):
        value, said = rng.choice(kind[2:].split(" ; ")).split(" ~ ")
        return value, said
    if kind == "<hours>":
        start, end, half = rng.randint(6, 11), rng.randint(14, 23), rng.choice([0, 0, 30])
        return f"{start}:{half}-{end}:0", f"{start}:{half:02} AM to {end - 12}:00 PM"
    if kind == "<time>":
        hour, minute = rng.randint(5, 22), rng.randrange(0, 60, 5)
        spoken = f"{(hour - 1) % 12 + 1}:{minute:02} {'am' if hour < 12 else 'pm'}"
        return f"{hour:02}:{minute:02}", rng.choice([spoken, f"{hour:02}:{minute:02}"])
    if kind == "<date>":
        year, month, day = rng.randint(2019, 2025), rng.randint(1, 12), rng.randint(1, 28)
        spoken = rng.choice([f"{_MONTHS[month - 1]} {day}, {year}", f"{day} {_MONTHS[month - 1]} {year}"])
        return f"{year}-{month:02}-{day:02}", spoken
    if kind == "<price>":
        price = rng.randint(5, 400) + rng.choice([0, 0.5, 0.99, 0.2])
        return price, f"{price:.2f}".removesuffix(".00")
    text = _filler(rng)(rng.choice(kind.split(" ; ")))
    return int(text.replace(",", "")) if text.replace(",", "").isdigit() else text, text


def _rendered(records: list[dict[str, Any]], rng: random.Random) -> str:
    style = rng.choice(["json", "json", "python", "table", "lines"])
    if style == "table" and len(records) > 1:
        rows = [[key.replace(".", " ") for key in records[0]], ["---"] * len(records[0])]
        spelt = {"True": "yes", "False": "no", "None": ""}
        rows += [[spelt.get(str(value), str(value)) for value in record.values()] for record in records]
        return "\n".join(f"| {' | '.join(cells)} |" for cells in rows)
    if style == "lines":
        return "\n\n".join("\n".join(f"{key}: {value}" for key, value in record.items()) for record in records)
    nested = []
    for record in records:
        nested.append({})
        for key, value in record.items():
            *path, last = key.split(".")
            inner = nested[-1]
            for name in path:
                inner = inner.setdefault(name, {})
            inner[last] = value
    whole = nested[0] if len(nested) == 1 else rng.choice([nested, {"results": nested}])
    return repr(whole) if style == "python" else json.dumps(whole, ensure_ascii=False, indent=rng.choice([None, 2]))


def from_records(schema: tuple[str, list[str], list[str]], rng: random.Random) -> Row:
    name, lines, baseless = schema
    fields = {key: rest.split(" > ") for key, rest in (line.split(" = ", 1) for line in lines)}
    several = name != "business" and rng.random() < 0.6
    keys = [key for key in fields if key == "name" or rng.random() < (0.7 if several else 0.9)]
    drawn = [{key: _drawn(fields[key][0], rng) for key in keys} for _ in range(rng.randint(2, 4) if several else 1)]
    drawn = list({record["name"][1]: record for record in drawn}.values())
    question, sentences = None, []
    count = rng.choice([4, 6, 8, 10]) if name == "business" else rng.choice([1, 1, 1, 2, 3, 5])
    chosen = sorted(rng.sample(list(fields)[1:], count), key=list(fields).index)
    spoilt = rng.choice(chosen) if rng.random() < 0.5 else None
    for key in chosen:
        record, (kind, *templates) = rng.choice(drawn), fields[key]
        value, said = record.get(key, (None, ""))
        if value is None and key != spoilt:
            continue
        label = None if key != spoilt else "unsupported" if value is None or kind[0] == "!" else "contradicted"
        if label and kind != "?":
            others = [other[key] for other in drawn if key in other and rng.random() < 0.7]
            others += [other for k, other in record.items() if fields[k][0] == kind and rng.random() < 0.5]
            others += [_drawn(kind, rng) for _ in range(20)]
            said = next(text for other, text in others if other != value)
        template = rng.choice([t for t in templates if count == 1 or " :: " not in t] or ["<v>"])
        if kind == "?":
            truth = rng.random() < 0.6 if value is None else value != bool(label)
            template = template.split(" / ")[not truth]
        template = template.replace("<it>", record["name"][1])
        if " :: " in template:
            question, template = template.split(" :: ")
        before, slot, after = (template[0].upper() + template[1:]).partition("<v>")
        if slot:
            sentences.append(joined(before, Piece.labelled(said, label) if label else said, after))
        else:
            sentences.append(Piece.labelled(before, label) if label else Piece(before))
    if not sentences or rng.random() < 0.07:
        sentences.append(Piece.labelled(rng.choice(baseless), "unsupported"))
    if len(sentences) > 2:
        sentences = _run_together(sentences, rng)
    source = _rendered([{key: value for key, (value, _) in record.items()} for record in drawn], rng)
    return row(styled(sentences, rng, chatty=0.1), source, question, f"records {rng.randrange(300)}", "written")


def _run_together(sentences: list[Piece], rng: random.Random) -> list[Piece]:
    """A description puts several fields in one sentence."""
    found = [sentences[0]]
    for sentence in sentences[1:]:
        last = found[-1]
        if rng.random() < 0.4 and all(span["end"] < len(last.text) for span in last.spans):
            found[-1] = continued(last._replace(text=last.text[:-1] + rng.choice([", and ", "; "])), sentence)
        else:
            found.append(sentence)
    return found


def from_list(line: str, rng: random.Random) -> Row:
    """Items that are true or false only under their lead-in."""
    leads, source, items = line.removeprefix("= ").split(" | ")
    yes, no, absent = (some := rng.sample(items.split(", "), 7))[:3], some[3:5], some[5:]
    source = source.replace("<yes>", f"{yes[0]}, {yes[1]} and {yes[2]}").replace("<no>", " and ".join(no))
    wrong, pieces = rng.random() < 0.5, []
    for side in rng.sample([0, 1], rng.choice([1, 1, 2])):
        listed = [Piece(item) for item in rng.sample((yes, no)[side], rng.randint(1, 3 - side))]
        if wrong:
            item = rng.choice([*(no, yes)[side], absent[0]])
            label = "unsupported" if item in absent else "contradicted"
            listed[rng.randrange(len(listed))], wrong = Piece.labelled(item, label), False
        pieces += [leads.split(" / ")[side], *(x for item in listed for x in ("\n- ", item)), "\n\n"]
    return row(joined(*pieces[:-1]), source, None, f"lists {rng.randrange(50)}", "written")


def from_paraphrase(line: str, rng: random.Random) -> Row:
    """A sentence against its paraphrase, or against a copy with one change, in either direction."""
    template, paraphrase = _filler(rng)(line).split(" > ")
    right, wrong = (chosen(template, spoilt, rng) for spoilt in (False, True))
    pairs = [(Piece(paraphrase), right.text), (right, paraphrase), (wrong, rng.choice([right.text, paraphrase]))]
    answer, source = rng.choice([*pairs, (Piece.labelled(right.text, "contradicted", exact=False), wrong.text)])
    return row(answer, source, None, f"paraphrases {line}", "written")


def table_answer(schema: tuple[str, list[str], list[str]], rng: random.Random) -> Row:
    """A table, or a list of labelled values, as the answer to prose."""
    fields = {key: rest.split(" > ") for key, rest in (line.split(" = ", 1) for line in schema[1])}
    keys = rng.sample([key for key, (kind, *some) in fields.items() if kind != "?" and some], 3)
    drawn = [{key: _drawn(fields[key][0], rng)[1] for key in ("name", *keys)} for _ in range(3)]
    drawn = list({record["name"]: record for record in drawn}.values())
    source = [
        " ".join(fields[key][1].replace("<it>", record["name"]).replace("<v>", record[key]) for key in keys)
        for record in drawn
    ]
    cells = [[Piece(record[key]) for key in keys] for record in drawn]
    i, j = rng.randrange(len(drawn)), rng.randrange(3)
    if rng.random() < 0.5 and (other := drawn[i - 1][keys[j]]) != drawn[i][keys[j]]:
        cells[i][j] = Piece.labelled(other, "contradicted")
    names = [re.sub(r"[._]", " ", key).capitalize() for key in keys]
    as_table = rng.random() < 0.5
    pieces: list[Piece | str] = [f"| Name | {' | '.join(names)} |\n|---|---|---|---|"] if as_table else []
    for record, some in zip(drawn, cells, strict=True):
        pieces.append(f"\n| {record['name']}" if as_table else f"\n\n### {record['name']}")
        for name, cell in zip(names, some, strict=True):
            pieces += [" | " if as_table else f"\n- {name}: ", cell]
    return row(joined(*pieces), source, None, f"records {rng.randrange(300)}", "written")


def rows(rng: random.Random, each: int) -> Iterator[Row]:
    """`each` rows for a document."""
    every, schemas = list(documents()), list(_sections(HERE / "records.txt"))
    for document in every:
        yield from (from_document(document, every, rng) for _ in range(each))
    for schema in schemas:
        yield from (from_records(schema, rng) for _ in range(each * (8 if schema[0] == "business" else 3)))
        yield from (table_answer(schema, rng) for _ in range(0 if schema[0] == "business" else each // 2))
    for line in (HERE / "paraphrases.txt").read_text(encoding="utf-8").splitlines():
        yield from (from_paraphrase(line, rng) for _ in range(each // 5))
    for line in (HERE / "lists.txt").read_text(encoding="utf-8").splitlines():
        yield from (from_list(line, rng) for _ in range(each * 2 // 3))

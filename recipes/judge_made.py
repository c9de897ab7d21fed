"""Answers for the judge that are made by rule: formulas, figures from reports, and technical terms."""

import random
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from textgauge.metrics.judge.notation import split, tidy

Row = dict[str, Any]
PHRASES = tomllib.loads(Path(__file__).with_name("judge_phrases.toml").read_text(encoding="utf-8"))
_FIGURES, _SHAPES, _EACH_TERM = 4500, 4500, 7
_PLAIN = [
    (r"\\frac\{([^{}]*)\}\{([^{}]*)\}", lambda m: "/".join(p if len(p) < 3 else f"({p})" for p in m.groups())),
    (r"\\sqrt\{([^{}]*)\}", r"sqrt(\1)"),
    (r"\\cdot|\\times", "*"),
    (r"\\pi", "π"),
    (r"\\infty", "∞"),
    (r"\\le\b", "≤"),
    (r"\\ge\b", "≥"),
    (r"\^\{([^{}]*)\}", r"^(\1)"),
    (r"\\(?=[a-z])", ""),
]


def row(question: str, candidate: str, reference: str, right: object) -> Row:
    return {"question": question, "candidate": candidate, "references": [reference], "human": int(bool(right))}


def _respelt(formula: str, chance: random.Random) -> str:
    """The same formula in plain text, with another left side, or in a sentence."""
    sides = split(formula, "=")
    if len(sides) == 2 and len(sides[0]) < 12 and chance.random() < 0.5:
        formula = sides[1]
    if chance.random() < 0.3 and "{" not in formula and len(parts := split(formula, r"\+")) == 2 and "=" not in formula:
        formula = " + ".join(parts[::-1])
    if chance.random() < 0.5:
        for pattern, replacement in _PLAIN * 2:
            formula = re.sub(pattern, replacement, formula)
    formula = formula.replace(" ", "") if chance.random() < 0.2 and "\\" not in formula else formula
    return chance.choice(PHRASES["around_formulas"]).format(a=formula)


def _spoilt(formula: str, chance: random.Random) -> str | None:
    """With a number, a sign or a power changed, right of any equals sign."""
    places = [
        m
        for m in re.finditer(r"(?<![_\d.])(?<!_\{)\d+|[-+]|\\sin|\\cos|\\sqrt|\\pi", formula)
        if m.start() > formula.find("=")
    ]
    if not places:
        return None
    match = chance.choice(places)
    swaps = {"-": "+", "+": "-", r"\sin": r"\cos", r"\cos": r"\sin", r"\sqrt": "", r"\pi": ""}
    new = swaps[match[0]] if match[0] in swaps else str(chance.choice([int(match[0]) * 2 + 2, int(match[0]) + 1]))
    return formula[: match.start()] + new + formula[match.end() :]


def formulas(rows: list[Row], chance: random.Random) -> Iterator[Row]:
    """Each formula of a set against itself in another notation, and against a slip."""
    seen = {
        tidy(text): one["question"] for one in rows for text in (one["references"][0], one.get("final_answer") or "")
    }
    for formula, question in seen.items():
        if 4 < len(formula) < 120 and re.search(r"[\\^]", formula) and (spoilt := _spoilt(formula, chance)):
            right = chance.random() < 0.55
            yield row(question, _respelt(formula if right else spoilt, chance), formula, right)


def _figure(chance: random.Random) -> Row:
    """A question about a report, answered with its working, in another scale or to another precision."""
    company, year = chance.choice(PHRASES["companies"]), chance.randint(2012, 2025)
    kind = chance.choice(["amount", "amount", "ratio", "percent", "change"])
    item, scale = (
        chance.choice(PHRASES["items"][kind]),
        chance.choice(["millions", "millions", "billions", "thousands"]),
    )
    truth = {"amount": 10 ** chance.uniform(7.5, 11), "ratio": 10 ** chance.uniform(-0.7, 2)}.get(
        kind, chance.uniform(0.5, 70)
    )
    truth *= -1 if kind == "change" and chance.random() < 0.5 else 1
    size = {"millions": 1e6, "billions": 1e9, "thousands": 1e3}[scale]

    def written(value: float) -> str:
        if kind == "amount":
            forms = [f"${value / 1e6:,.0f} million", f"${value / 1e6:,.1f} million", f"${round(value, -3):,.0f}"]
            return chance.choice(forms + [f"${value / 1e9:.3f} billion", f"${value / 1e9:.2f} billion"] * (value > 1e9))
        if kind == "ratio":
            return f"{value:.{chance.choice([2, 2, 3, 4])}f}"
        number = f"{abs(value):.{chance.choice([1, 2, 2])}f}%"
        forms = (
            [f"-{number}", f"a decrease of {number}", f"down {number}"]
            if value < 0
            else [number, f"an increase of {number}"]
        )
        return chance.choice(forms) if kind == "change" else number

    if kind == "amount":
        scale, size = ("millions", 1e6) if truth < 2e9 and scale == "billions" else (scale, size)
        places = chance.choice([1, 2]) if scale == "billions" else 0
        reference = chance.choice(["${:.2f}", "{:,.2f}", "{:g}" if size > 1e3 else "{:.0f}"]).format(
            round(truth / size, places)
        )
    else:
        reference = f"{truth:.2f}" if kind == "ratio" else f"{truth:.1f}%"
    outcome = chance.choices(["right", "wrong", "refused"], [50, 38, 12])[0]
    slip = chance.choice(
        [chance.uniform(1.04, 1.3), chance.uniform(0.6, 0.96), 10, 0.5, *[-1] * 2 * (kind == "change")]
    )
    said = (
        truth
        if outcome == "right"
        else truth * slip + (0.2 * (kind in ("percent", "change")) * (1 if slip * truth > truth else -1))
    )
    fields = {"company": company, "year": year, "before": year - 1, "item": item, "a": written(said), "scale": scale}

    def say(part: str) -> str:
        first, second = (f"${chance.randint(100, 90_000):,}" for _ in range(2))
        # The right figure may turn up as another year's.
        other = written(truth if outcome != "right" and chance.random() < 0.2 else truth * chance.uniform(0.6, 0.93))
        return chance.choice(PHRASES["report"][part]).format(**fields, x=first, y=second, b=other)

    parts = [say("working") for _ in range(chance.randint(0, 4))]
    parts.insert(0 if chance.random() < 0.25 else len(parts), say("refusal" if outcome == "refused" else "result"))
    parts += [say("afterword")] * (chance.random() < 0.4)
    return row(say("asks_amount" if kind == "amount" else "asks"), "\n".join(parts), reference, outcome == "right")


def figures(chance: random.Random) -> Iterator[Row]:
    return (_figure(chance) for _ in range(_FIGURES))


def terms(chance: random.Random) -> Iterator[Row]:
    """Terms with a synonym and a near miss, and answers of several parts with one part changed or left out."""
    for line in PHRASES["terms"] * _EACH_TERM:
        first, second, wrong = line.split(" | ")
        reference, same = chance.sample([first, second], 2)
        right = chance.random() < 0.55
        yield row("", chance.choice(PHRASES["around_terms"]).format(a=same if right else wrong), reference, right)
    for _ in range(_SHAPES):
        first, second, *wrong = chance.choice(PHRASES["shapes"]).split(" | ")
        numbers = dict(zip("abcd", sorted(chance.sample(range(2, chance.choice([10, 10, 60])), 4)), strict=True))
        reference, same = (text.format(**numbers) for text in chance.sample([first, second], 2))
        right = chance.random() < 0.5
        said = same if right else chance.choice([*(text.format(**numbers) for text in wrong), _spoilt(same, chance)])
        if said:
            yield row("", chance.choice(PHRASES["around_terms"]).format(a=said), reference, right)

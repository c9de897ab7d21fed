"""Other ways to write a short answer, and answers that look like it and are wrong."""

import calendar
import random
import re

from textgauge.metrics.text.numerals import SMALL, TENS, numerals

_DATE = re.compile(
    rf"(?P<day>\d\d? )?(?P<month>{'|'.join(calendar.month_name[1:])}) (?P<late>\d\d?,? )?(?P<year>\d{{4}})"
)
_NAME = re.compile(r"[A-Z][a-z]+( [A-Z][a-z]*\.?)? [A-Z][a-z]{3,}")
_VERB = re.compile(r"\b(is|was|are|were|can|will)\b(?! not|n't)")


def reworded(answer: str, question: str, chance: random.Random) -> str:
    """The same answer, written as someone else might."""
    forms = [answer, answer.lower()]
    if (date := _DATE.fullmatch(answer)) and (day := (date["day"] or date["late"] or "").strip(", ")):
        month, year = date["month"], date["year"]
        iso = f"{year}-{list(calendar.month_name).index(month):02}-{int(day):02}"
        forms += [f"{day} {month} {year}", f"{month} {day}, {year}", f"{month[:3]}. {day}, {year}", iso]
    elif answer.isascii() and answer.isdigit() and len(answer) < 13 and not _is_year(int(answer)):
        forms += [f"{int(answer):,}", f"{answer}.0", _in_words(int(answer))]
    elif _NAME.fullmatch(answer) and re.search(r"\bwho\b", question, re.IGNORECASE):
        forms += [answer.split()[-1], f"{answer[0]}. {answer.split()[-1]}"]
    return chance.choice(forms)


def altered(answer: str, other: str, chance: random.Random) -> str:
    """A wrong answer: this one with a number or part of a name changed, or else `other`."""
    found = [numeral for numeral in numerals(answer) if not numeral.spelt or numeral.value > 2]
    if found:
        numeral = chance.choice(found)
        steps = [numeral.value + step for step in (1, 2, 3, 10, -1, -2, chance.randint(4, 40))]
        scaled = [] if _is_year(numeral.value) else [numeral.value * 10, numeral.value * 2, numeral.value // 2]
        value = chance.choice(
            [v for v in steps + scaled if v != numeral.value and (v >= 0 or numeral.value < 0)] or [0]
        )
        return f"{answer[: numeral.start]}{value:.12g}{answer[numeral.end :]}"
    if _NAME.fullmatch(answer) and _NAME.fullmatch(other) and chance.random() < 0.4:
        first, last = chance.sample([answer, other], 2)
        return f"{first.split()[0]} {last.split()[-1]}"
    return other


def negated(sentence: str, chance: random.Random) -> str | None:
    """With its last auxiliary verb denied. None if it has none."""
    verbs = list(_VERB.finditer(sentence))
    if not verbs or re.search(r"\b(not|no|never)\b|n't", sentence):
        return None
    end = verbs[-1].end()
    contracted = verbs[-1][0] not in ("can", "will") and chance.random() < 0.4
    return sentence[:end] + ("n't" if contracted else " not") + sentence[end:]


def _is_year(value: float) -> bool:
    return 1000 <= value <= 2100


def _in_words(number: int) -> str:
    if number < 20:
        return SMALL[number]
    if number < 100:
        return TENS[number // 10 - 2] + (f"-{SMALL[number % 10]}" if number % 10 else "")
    for size, word in ((10**6, "million"), (1000, "thousand"), (100, "hundred")):
        if number % size == 0:
            return f"{_in_words(number // size)} {word}"
    return str(number)

"""Dates, times of day, durations and ratios: the answers that are written with several numbers."""

from fractions import Fraction

import regex

from textgauge.metrics.judge.amounts import read_amount
from textgauge.metrics.judge.bounded import bounded
from textgauge.metrics.judge.matching import AnswerMatch, Context
from textgauge.metrics.judge.notation import compiled

_DAY, _MONTH, _YEAR = r"\d\d?(?:st|nd|rd|th|er|\.)?", r"\p{L}{3,10}\.?", r"[12]\d{3}"
DATE = regex.compile(
    rf"""(?<![\d/.-])(?:{_YEAR}(?P<mark>[-/.])\d\d?(?P=mark)\d\d?|\d\d?(?P<mark>[-/.])\d\d?(?P=mark){_YEAR}
    |{_DAY}[ -](?:of\ |de\ )?{_MONTH},?[ -](?:de\ )?{_YEAR}|\b{_MONTH}\ {_DAY},?\ {_YEAR}
    |{_YEAR}年\d\d?月\d\d?日)(?!\d)""",
    regex.VERBOSE,
)
_CLOCK = regex.compile(
    r"(?i)(?:(?P<days>\d{1,6}) ?(?:days?|d),? )?(?P<hours>\d{1,4})"
    r"(?::(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d{1,9})?))?|(?= ?[ap]\.?m))(?: ?(?P<half>[ap])\.?m\.?)?"
)
_RATIO = regex.compile(r"\d{1,20}(?:\.\d{1,20})?(?: ?: ?\d{1,20}(?:\.\d{1,20})?)+")
_HALF_A_DAY = 12 * 3600


def compare_dates(answer: str, reference: str) -> AnswerMatch | None:
    """Compare two answers that are each a whole date."""
    if not (DATE.fullmatch(answer) and DATE.fullmatch(reference)):
        return None
    said, wanted = (bounded("dates.days", text) for text in (answer, reference))
    if not (said and wanted):
        return None
    # Where both could be read either way round, they are read the same way.
    agrees = bool({*said} & {*wanted})
    if len(said) == len(wanted) == 2:
        agrees = [*map(int, compiled(r"\d+").findall(answer))] == [*map(int, compiled(r"\d+").findall(reference))]
    return AnswerMatch(agrees, "dates", "" if agrees else f"{answer} is not {reference}")


def compare_times(answer: str, reference: str, context: Context) -> AnswerMatch | None:
    """Compare times of day and durations, or else ratios, which are written alike."""
    if not compiled(r"(?i):|\d ?[ap]\.?m").search(answer + reference):
        return None
    said, wanted = _CLOCK.fullmatch(answer), _CLOCK.fullmatch(reference)
    if said and wanted:
        gap = _seconds(said) - _seconds(wanted)
        # "2:30" may be in the afternoon, and "00:02:30" may be minutes and seconds.
        if gap and (bool(said["half"]) != bool(wanted["half"])) and gap % _HALF_A_DAY == 0:
            return None
        if gap and _seconds(said) in (_seconds(wanted) * 60, _seconds(wanted) / 60):
            return None
        if not gap or "ratio" not in context.question:
            return AnswerMatch(not gap, "times", f"they are {float(abs(gap)):g} s apart" if gap else "")
    return _compare_ratios(answer, reference, context)


def _compare_ratios(answer: str, reference: str, context: Context) -> AnswerMatch | None:
    for ratio, other in ((answer, reference), (reference, answer)):
        if ratio.count(":") == 1 and _RATIO.fullmatch(ratio) and (amount := read_amount(other)) and not amount.unit:
            over, under = (Fraction(part.strip()) for part in ratio.split(":"))
            return AnswerMatch(True, "ratios") if under and over == amount.value * under else None
    if all(map(_RATIO.fullmatch, (answer, reference))):
        first, second = ([Fraction(part.strip()) for part in text.split(":")] for text in (answer, reference))
        if len(first) == len(second) and all(
            a * sum(second) == b * sum(first) for a, b in zip(first, second, strict=True)
        ):
            # A score of 4:2 is not one of 2:1.
            return AnswerMatch(True, "ratios") if "ratio" in context.question else None
        return AnswerMatch(False, "ratios", f"{answer} is not {reference}")
    return None


def _seconds(clock: "regex.Match[str]") -> Fraction:
    hours = int(clock["hours"])
    if clock["half"]:
        hours = hours % 12 + (12 if clock["half"].lower() == "p" else 0)
    minutes = (int(clock["days"] or 0) * 24 + hours) * 60 + int(clock["minutes"] or 0)
    return minutes * 60 + Fraction(clock["seconds"] or 0)

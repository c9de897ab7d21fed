"""Find the verdict in what a model wrote, whether or not its server held it to the schema."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from textgauge.core.reasoning import answer_of

_LONGEST_SEARCHED = 20_000
_THOUGHT_ENDS = "</think>"
_DECORATION = " \t\r\n*_`\"'.!#-"
_VERDICT = re.compile(
    # A line of its own, or the key of JSON that a stray quote has broken.
    r'^[ \t*_#-]*+(?:final )?verdict[ \t*_]*+:(.{1,20})$|"verdict"\s*+:\s*+"(\w+)"',
    re.IGNORECASE | re.MULTILINE,
)
_OBJECT = re.compile(r'\{\s*+"')


class StatedLabel(NamedTuple):
    label: str
    reason: str


def spoken(reply: str, shown: Sequence[str]) -> str:
    """The reply without the model's reasoning."""
    # A closing tag with no opening one may be quoted: in a JSON string, or from a text that another model wrote.
    quoted = reply.lstrip().startswith("{") or any(_THOUGHT_ENDS in text for text in shown)
    return (reply if quoted and not reply.lstrip().startswith("<") else answer_of(reply)).strip()


def read_verdict(answer: str, labels: Sequence[str], shown: Sequence[str]) -> StatedLabel | None:
    """The reply's one verdict, or None if it has none or several. One quoted from `shown` does not count."""
    if (word := _word(answer)) in labels:
        return StatedLabel(word, "")
    if len(answer) > _LONGEST_SEARCHED:
        return None
    given = [_squeezed(text) for text in shown]
    try:
        own = [one for words, one in _stated(answer) if not any(_squeezed(words) in text for text in given)]
    except RecursionError:
        return None
    return own[-1] if own and own[-1].label in labels and len({one.label for one in own}) == 1 else None


def _stated(answer: str) -> Iterator[tuple[str, StatedLabel]]:
    """Each verdict in a JSON object, and each such as `Verdict: pass` outside one, after its own words."""
    decoder, prose, place = json.JSONDecoder(strict=False, object_pairs_hook=list), [], 0
    for opening in _OBJECT.finditer(answer):
        if opening.start() < place:
            continue
        try:
            pairs, end = decoder.raw_decode(answer, opening.start())
        except ValueError:
            continue
        prose.append(answer[place : opening.start()])
        place, reason = end, next((item for key, item in pairs if key.lower() == "reason"), None)
        for label in (item for key, item in pairs if key.lower() == "verdict"):
            yield answer[opening.start() : end], StatedLabel(_word(str(label)), str(reason or "").strip())
    rest = "".join([*prose, answer[place:]])
    reason = _VERDICT.sub("", rest).strip()
    for stated in _VERDICT.finditer(rest):
        yield stated[0], StatedLabel(_word(stated[1] or stated[2]), reason)


def _word(text: str) -> str:
    return text.strip(_DECORATION).lower()


def _squeezed(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.lower())

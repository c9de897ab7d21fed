"""Find the verdict in what a model wrote, whether or not its server held it to the schema."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_LONGEST_SEARCHED = 20_000
_DECORATION = " \t\r\n*_`\"'.!#-"
_VERDICT_LINE = re.compile(r"^[ \t*_#-]*+(?:final )?verdict[ \t*_]*+:(.{1,20})$", re.IGNORECASE | re.MULTILINE)
_OBJECT = re.compile(r'\{\s*+"')


class Verdict(NamedTuple):
    label: str
    reason: str


def spoken(reply: str) -> str:
    """Without the model's thinking. Some templates open that block themselves, so only its end is in the reply."""
    answer = reply.partition("</think>")[2] if "</think>" in reply and not reply.lstrip().startswith("{") else reply
    return "" if answer.lstrip().startswith("<think>") else answer.strip()


def read_verdict(answer: str, labels: Sequence[str], shown: Sequence[str]) -> Verdict | None:
    """None unless it gives just one verdict. A verdict that it repeats from the `shown` texts is not its own."""
    if (word := _word(answer)) in labels:
        return Verdict(word, "")
    if len(answer) > _LONGEST_SEARCHED:
        return None
    given = [_squeezed(text) for text in shown]
    own = [one for words, one in _stated(answer) if not any(_squeezed(words) in text for text in given)]
    return own[-1] if own and own[-1].label in labels and len({one.label for one in own}) == 1 else None


def _stated(answer: str) -> Iterator[tuple[str, Verdict]]:
    """Each JSON object with a verdict, and each line such as `Verdict: pass` outside one, after its own words."""
    decoder, prose, place = json.JSONDecoder(strict=False), [], 0
    for opening in _OBJECT.finditer(answer):
        if opening.start() < place:
            continue
        try:
            value, end = decoder.raw_decode(answer, opening.start())
        except (ValueError, RecursionError):
            continue
        prose.append(answer[place : opening.start()])
        place, fields = end, {key.lower(): item for key, item in value.items()}
        if "verdict" in fields:
            verdict = Verdict(_word(str(fields["verdict"])), str(fields.get("reason") or "").strip())
            yield answer[opening.start() : end], verdict
    rest = "".join([*prose, answer[place:]])
    reason = _VERDICT_LINE.sub("", rest).strip()
    for line in _VERDICT_LINE.finditer(rest):
        yield line[0], Verdict(_word(line[1]), reason)


def _word(text: str) -> str:
    return text.strip(_DECORATION).lower()


def _squeezed(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.lower())

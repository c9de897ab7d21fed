"""An explanation in a terminal. Brackets mark the listed spans, so that it reads without colour."""

from collections.abc import Iterator, Mapping
from typing import Any, TextIO

from rich.console import Console
from rich.text import Text

from textgauge.jobs.explain.job import Explained
from textgauge.render.explanation import View, claims, views
from textgauge.render.shading import STEPS
from textgauge.render.text import printable

_MOST_LISTED = 10
# Both colours are set, to read alike on light and dark terminals.
_SHADES = ("", *(f"#000000 on {colour}" for colour in ("#ffffd7", "#ffd787", "#ffaf5f", "#ff8787")))
_VERDICTS = {"supported": "green", "contradicted": "bold red", "unsupported": "yellow"}


def write_explanation(explained: Explained, file: TextIO) -> None:
    # The terminal wraps long lines itself, which keeps right-to-left text in order.
    console = Console(file=file, highlight=False, soft_wrap=True, force_jupyter=False)
    for line in _lines(explained, colour=bool(console.color_system) and not console.no_color):
        console.print(line)


def _lines(explained: Explained, colour: bool) -> Iterator[Text]:
    if explained.origin:
        yield Text(_line(explained.origin), "bold")
    scores = (f"{name} {'unscored' if value is None else f'{value:.4f}'}" for name, value in explained.scores.items())
    yield Text("   ".join(map(_line, scores)))
    both = views(explained)
    for view in both:
        yield from (Text(), Text(view.title, "bold"), _shaded(view))
    if checked := claims(explained):
        yield from (Text(), Text("Claims", "bold"))
        for claim in checked:
            yield from _claim(claim)
    else:
        for view in both:
            yield from _listing(view)
    yield Text()
    if colour:
        steps = (Text(f" <{step} ", shade) for step, shade in zip(STEPS, _SHADES[1:], strict=True))
        yield Text.assemble(("Match: ", "dim"), *steps)
    signatures = (f"signature: {signature}" for signature in explained.signatures.values())
    for line in (explained.findings.method, *(f"note: {note}" for note in explained.notes), *signatures):
        if line:
            yield Text(_line(line), "dim")


def _shaded(view: View) -> Text:
    text = Text()
    for pieces, rank in view.stretches:
        text.append("[[" if rank else "", "bold")
        for piece in pieces:
            text.append(printable(piece.text.replace("\r\n", "\n").replace("\t", " ")), _SHADES[piece.shade])
        text.append("]]" if rank else "", "bold")
    return text if text.plain.strip() else Text("(empty)", "dim")


def _listing(view: View) -> Iterator[Text]:
    yield from (Text(), Text.assemble((view.listing, "bold"), (f" ({view.about})", "dim")))
    for span in view.spans[:_MOST_LISTED]:
        yield Text(f"  {span['score']:.2f}  {_line(span['text'])}")
    if not view.spans:
        yield Text("  nothing")
    elif (more := len(view.spans) - _MOST_LISTED) > 0:
        yield Text(f"  and {more:,} more, which --format json and --out list", "dim")


def _claim(claim: Mapping[str, Any]) -> Iterator[Text]:
    verdict = (f"{claim['verdict']:<12}", _VERDICTS[claim["verdict"]])
    yield Text.assemble("  ", verdict, f"  {claim['score']:.2f}  ", (f"{claim['side']}: ", "dim"), _line(claim["text"]))
    for label, text in (("evidence", claim["evidence"] and claim["evidence"]["text"]), ("reason", claim["reason"])):
        if text:
            yield Text.assemble(" " * 22, (f"{label}: ", "dim"), _line(text))


def _line(text: str) -> str:
    return printable(" ".join(text.split()))

"""An explanation in a terminal. Brackets mark the listed spans, so that it reads without colour."""

from typing import TextIO

from rich.console import Console
from rich.text import Text

from textgauge.analysis.explanation import Explanation
from textgauge.core.printable import printable
from textgauge.render.explanation import ShadedText, findings_tables, shaded_texts
from textgauge.render.shading import STEPS
from textgauge.render.terminal import write_blocks

# Both colours are set, to read alike on light and dark terminals.
_SHADES = ("", *(f"#000000 on {colour}" for colour in ("#ffffd7", "#ffd787", "#ffaf5f", "#ff8787")))


def write_explanation(explanation: Explanation, file: TextIO) -> None:
    # The terminal wraps long lines itself, which keeps right-to-left text in order.
    console = Console(file=file, highlight=False, soft_wrap=True, force_jupyter=False)
    if explanation.origin:
        console.print(_line(explanation.origin, "bold"))
    scores = (f"{name} {'unscored' if value is None else f'{value:.4f}'}" for name, value in explanation.scores.items())
    console.print(Text("   ").join(map(_line, scores)))
    for text in shaded_texts(explanation):
        console.print(Text(), Text(text.title, "bold"), _shaded(text), sep="\n")
    console.line()
    write_blocks(findings_tables(explanation), file)
    console.line()
    if console.color_system and not console.no_color:
        steps = (Text(f" <{step} ", shade) for step, shade in zip(STEPS, _SHADES[1:], strict=True))
        console.print(Text.assemble(("Match: ", "dim"), *steps))
    notes = (f"note: {note}" for note in explanation.notes)
    signatures = (f"signature: {signature}" for signature in explanation.signatures.values())
    for line in filter(None, [explanation.findings.method, *notes, *signatures]):
        console.print(_line(line, "dim"))


def _shaded(shaded: ShadedText) -> Text:
    text = Text()
    for pieces, rank in shaded.stretches:
        text.append("[[" if rank else "", "bold")
        for piece in pieces:
            text.append(printable(piece.text.replace("\r\n", "\n").replace("\t", " ")), _SHADES[piece.shade])
        text.append("]]" if rank else "", "bold")
    return text if text.plain.strip() else Text("(empty)", "dim")


def _line(text: str, style: str = "") -> Text:
    return Text(printable(" ".join(text.split())), style)

"""Draw an explanation in a terminal, as HTML or as a picture: two shaded texts, and tables of what differs."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, TextIO

from rich.console import Console
from rich.text import Text

from textgauge.analysis.explanation import Explanation, SpanSummary
from textgauge.core.errors import InputError, SettingsError, require
from textgauge.core.explanation import ScoredSpan
from textgauge.core.outputs import require_writable
from textgauge.core.printable import printable
from textgauge.render.document import Cell, Table
from textgauge.render.plots import save_figure, similarity_figure
from textgauge.render.terminal import write_blocks
from textgauge.render.wording import CLAIM_BADGES, Scale, direction, score_range

_PAGES, _PICTURES = (".html", ".htm"), (".png",)
_MOST_TOKENS_IN_A_PAGE = 60
_MOST_TOKENS_IN_A_PICTURE = 2000
_MOST_SPANS_AS_TEXT = 10
_MATCH = Scale(2, 2)
# The scores below which a word gets one more step of colour.
_STEPS = (0.8, 0.6, 0.4, 0.2)
# Both colours are set, to read alike on light and dark terminals.
_SHADES = ("", *(f"#000000 on {colour}" for colour in ("#ffffd7", "#ffd787", "#ffaf5f", "#ff8787")))


class _Piece(NamedTuple):
    """Characters of one colour. Between words there is no score."""

    text: str
    score: float | None

    @property
    def shade(self) -> int:
        """How strong its colour is, from 0 for a good match to 4."""
        return 0 if self.score is None else sum(self.score < step for step in _STEPS)


class _Stretch(NamedTuple):
    """A span that a table lists, with its number there, or the text between two such spans."""

    pieces: list[_Piece]
    rank: int | None


def write_explanation(explanation: Explanation, file: TextIO) -> None:
    """Write it for a terminal. Brackets mark the listed spans, so that it reads without colour."""
    # The terminal wraps long lines itself, which keeps right-to-left text in order.
    console = Console(file=file, highlight=False, soft_wrap=True, force_jupyter=False)
    if explanation.origin:
        console.print(Text(printable(_line(explanation.origin)), "bold"))
    scores = [printable(_line(f"{name} {value}")) for name, value in _scores(explanation).items()]
    console.print(Text("   ".join(scores)))
    for title, stretches in _shaded_texts(explanation).items():
        console.print(Text(), Text(title, "bold"), _in_colour(stretches), sep="\n")
    console.line()
    write_blocks(_findings_tables(explanation), file)
    console.line()
    if console.color_system and not console.no_color:
        steps = (Text(f" <{step} ", shade) for step, shade in zip(_STEPS, _SHADES[1:], strict=True))
        console.print(Text.assemble(("Match: ", "dim"), *steps))
    notes = (f"note: {note}" for note in explanation.notes)
    signatures = (f"signature: {signature}" for signature in explanation.signatures.values())
    for line in filter(None, [explanation.findings.method, *notes, *signatures]):
        console.print(Text(printable(_line(line)), "dim"))


def explanation_html(explanation: Explanation, *, whole_page: bool = False) -> str:
    """A piece of HTML for a notebook, or a page of its own. Neither has a script."""
    from textgauge.render.html import render

    draw = explanation.findings.similarities
    matrix = draw(_MOST_TOKENS_IN_A_PAGE) if draw else None
    return render(
        "explanation.html",
        whole_page=whole_page,
        explanation=explanation,
        ranges={
            name: f"range: {score_range(score.low, score.high)}; {direction(score.higher_is_better)}"
            for name, score in explanation.definitions.items()
        },
        scores=_scores(explanation),
        texts=_shaded_texts(explanation),
        tables=_findings_tables(explanation),
        similarities=matrix if matrix and matrix.matrix.size else None,
    )


def require_savable(path: Path) -> None:
    """Refuse a path that no explanation can be saved to. Call it before a model loads."""
    if path.suffix.lower() not in _PAGES + _PICTURES:
        raise SettingsError(f"Cannot tell what to write to {path}. End its name in .html or .png.")
    if path.suffix.lower() in _PICTURES:
        require("matplotlib", extra="plot")
    require_writable(path)


def save(explanation: Explanation, path: Path, overwrite: bool = False) -> None:
    """Write a page or a picture, whichever the path's suffix names."""
    require_savable(path)
    if path.suffix.lower() in _PAGES:
        from textgauge.render.html import save_html

        save_html(explanation_html(explanation, whole_page=True), path, overwrite)
    elif (draw := explanation.findings.similarities) is None:
        raise SettingsError(f"{explanation.explained_by} has no matrix of tokens. Save as .html, or use bertscore.")
    elif (similarities := draw(_MOST_TOKENS_IN_A_PICTURE)) is None:
        raise InputError(f"A picture holds at most {_MOST_TOKENS_IN_A_PICTURE:,} tokens of each text. Save as .html.")
    else:
        title = "Word overlap" if explanation.explained_by == "overlap" else "Token similarity (0: unrelated text)"
        across = explanation.findings.against.capitalize()
        save_figure(similarity_figure(similarities, title, across), path, overwrite)


def _scores(explanation: Explanation) -> dict[str, str]:
    return {name: "unscored" if value is None else f"{value:.4f}" for name, value in explanation.scores.items()}


def _shaded_texts(explanation: Explanation) -> dict[str, list[_Stretch]]:
    """The candidate and the text that it was compared with, by their titles."""
    found, references = explanation.findings, len(explanation.row.references)
    title = found.against.capitalize()
    if found.against == "reference" and references > 1:
        title += f" {found.reference + 1} of {references}, the closest"
    return {
        "Candidate": _stretches(explanation.row.candidate, found.candidate_shades, found.unsupported),
        title: _stretches(explanation.target, found.target_shades, found.missing),
    }


def _stretches(text: str, shades: Sequence[ScoredSpan], listed: Sequence[ScoredSpan]) -> list[_Stretch]:
    """Cut the whole text at each end of a mark. Neither the shades nor the listed spans overlap among themselves."""
    shade_from = {mark.start: mark for mark in shades}
    rank_from = {mark.start: rank for rank, mark in enumerate(listed, 1)}
    borders = {0, *rank_from, *(mark.end for mark in listed)}
    found: list[_Stretch] = []
    shade = ScoredSpan(0, 0, 0)
    for start, end in pairwise(sorted({len(text), *borders, *shade_from, *(mark.end for mark in shades)})):
        if start in borders:
            found.append(_Stretch([], rank_from.get(start)))
        shade = shade_from.get(start, shade)
        found[-1].pieces.append(_Piece(text[start:end], shade.score if start < shade.end else None))
    return found


def _in_colour(stretches: Sequence[_Stretch]) -> Text:
    text = Text()
    for pieces, rank in stretches:
        text.append("[[" if rank else "", "bold")
        for piece in pieces:
            text.append(printable(piece.text.replace("\r\n", "\n").replace("\t", " ")), _SHADES[piece.shade])
        text.append("]]" if rank else "", "bold")
    return text if text.plain.strip() else Text("(empty)", "dim")


def _findings_tables(explanation: Explanation) -> list[Table]:
    """The claims if the metric checks any, and otherwise what was added and what was left out."""
    summary, other = explanation.summary, explanation.findings.against
    if not summary["claims"]:
        return [
            _spans(f"Unsupported (in the candidate, not in the {other})", summary["unsupported"]),
            _spans(f"Missing (in the {other}, not in the candidate)", summary["missing"]),
        ]
    rows: list[list[Cell]] = []
    for claim in summary["claims"]:
        verdict = CLAIM_BADGES[claim["verdict"]]
        rows.append([verdict, _MATCH.number(claim["score"]), f"{claim['side']}:", _line(claim["text"])])
        grounds = {"evidence:": claim["evidence"]["text"] if claim["evidence"] else None, "reason:": claim["reason"]}
        rows += [["", "", label, _line(text)] for label, text in grounds.items() if text]
    return [Table("Claims", ["", "", "", ""], rows)]


def _spans(title: str, spans: list[SpanSummary]) -> Table:
    """A table of spans, each numbered as its mark in the text is."""
    rows: list[list[Cell]] = [
        [f"{rank}.", _MATCH.number(span["score"]), _line(span["text"])] for rank, span in enumerate(spans, 1)
    ]
    if not rows:
        return Table(title, [""], [["nothing"]])
    return Table(title, ["", "", ""], rows, limit=_MOST_SPANS_AS_TEXT)


def _line(text: str) -> str:
    return " ".join(text.split())

"""An explanation's texts and tables, and the explanation as HTML or as a picture."""

from pathlib import Path
from typing import NamedTuple

from textgauge.analysis.explanation import Explanation, SpanSummary
from textgauge.core.errors import InputError, SettingsError
from textgauge.core.extras import require
from textgauge.core.outputs import require_writable
from textgauge.render.document import Badge, Cell, Table, Tone
from textgauge.render.shading import Stretch, stretches
from textgauge.render.similarity_plot import save_similarities
from textgauge.render.wording import Scale, direction, score_range

_PAGES, _PICTURES = (".html", ".htm"), (".png",)
_MOST_TOKENS_IN_A_PAGE = 60
_MOST_TOKENS_IN_A_PICTURE = 2000
_MOST_SPANS_AS_TEXT = 10
_TONES: dict[str, Tone] = {"supported": "good", "contradicted": "bad", "unsupported": "unsure"}
_MATCH = Scale(2, 2)


class ShadedText(NamedTuple):
    title: str
    stretches: list[Stretch]


def shaded_texts(explanation: Explanation) -> list[ShadedText]:
    """The candidate, and the text that it was compared with."""
    found, references = explanation.findings, len(explanation.row.references)
    title = found.against.capitalize()
    if found.against == "reference" and references > 1:
        title += f" {found.reference + 1} of {references}, the closest"
    return [
        ShadedText("Candidate", stretches(explanation.row.candidate, found.candidate_shades, found.unsupported)),
        ShadedText(title, stretches(explanation.target, found.target_shades, found.missing)),
    ]


def findings_tables(explanation: Explanation) -> list[Table]:
    """The claims if the metric checks any, and otherwise what was added and what was left out."""
    summary, other = explanation.summary, explanation.findings.against
    if not summary["claims"]:
        return [
            _spans(f"Unsupported (in the candidate, not in the {other})", summary["unsupported"]),
            _spans(f"Missing (in the {other}, not in the candidate)", summary["missing"]),
        ]
    rows: list[list[Cell]] = []
    for claim in summary["claims"]:
        verdict = Badge(claim["verdict"], _TONES[claim["verdict"]])
        rows.append([verdict, _MATCH.number(claim["score"]), f"{claim['side']}:", _line(claim["text"])])
        grounds = {"evidence:": claim["evidence"]["text"] if claim["evidence"] else None, "reason:": claim["reason"]}
        rows += [["", "", label, _line(text)] for label, text in grounds.items() if text]
    return [Table("Claims", ["", "", "", ""], rows)]


def html(explanation: Explanation, *, whole_page: bool = False) -> str:
    from textgauge.render.html import render

    draw = explanation.findings.similarities
    matrix = draw and draw(_MOST_TOKENS_IN_A_PAGE)
    return render(
        "explanation.html",
        whole_page=whole_page,
        explanation=explanation,
        ranges={
            name: f"range: {score_range(score.low, score.high)}; {direction(score.higher_is_better)}"
            for name, score in explanation.definitions.items()
        },
        texts=shaded_texts(explanation),
        tables=findings_tables(explanation),
        similarities=matrix if matrix and matrix.matrix.size else None,
    )


def require_savable(path: Path) -> None:
    """Call it before a model loads, so that a wrong name is refused at once."""
    if path.suffix.lower() not in _PAGES + _PICTURES:
        raise SettingsError(f"Cannot tell what to write to {path}. End its name in .html or .png.")
    if path.suffix.lower() in _PICTURES:
        require("matplotlib", extra="plot")
    require_writable(path)


def save(explanation: Explanation, path: Path, overwrite: bool = False) -> None:
    """A page or a picture, by the end of the name."""
    require_savable(path)
    if path.suffix.lower() in _PAGES:
        from textgauge.render.html import save_html

        save_html(html(explanation, whole_page=True), path, overwrite)
    elif (draw := explanation.findings.similarities) is None:
        raise SettingsError(f"{explanation.explained_by} has no matrix of tokens. Save as .html, or use bertscore.")
    elif (similarities := draw(_MOST_TOKENS_IN_A_PICTURE)) is None:
        raise InputError(f"A picture holds at most {_MOST_TOKENS_IN_A_PICTURE:,} tokens of each text. Save as .html.")
    else:
        title = "Word overlap" if explanation.explained_by == "overlap" else "Token similarity (0: unrelated text)"
        across = explanation.findings.against.capitalize()
        save_similarities(similarities, title=title, across=across, path=path, overwrite=overwrite)


def _spans(title: str, spans: list[SpanSummary]) -> Table:
    """Each is numbered as its mark in the text is."""
    rows: list[list[Cell]] = [
        [f"{rank}.", _MATCH.number(span["score"]), _line(span["text"])] for rank, span in enumerate(spans, 1)
    ]
    if not rows:
        return Table(title, [""], [["nothing"]])
    return Table(title, ["", "", ""], rows, limit=_MOST_SPANS_AS_TEXT)


def _line(text: str) -> str:
    return " ".join(text.split())

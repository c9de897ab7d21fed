"""An explanation as JSON, as HTML and as a picture."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from textgauge.core.errors import InputError, SettingsError
from textgauge.core.explanation import Claim, Mark
from textgauge.core.extras import require
from textgauge.core.outputs import require_writable
from textgauge.core.version import __version__
from textgauge.jobs.explain.job import Explained
from textgauge.render.jinja import render, save_page
from textgauge.render.shading import Stretch, stretches
from textgauge.render.similarity_plot import save_similarities

_PAGES, _PICTURES = (".html", ".htm"), (".png",)
_MOST_TOKENS_IN_A_PAGE = 60
_MOST_TOKENS_IN_A_PICTURE = 2000


class View(NamedTuple):
    """One of the two texts, as the terminal and the page both show it."""

    title: str
    stretches: list[Stretch]
    listing: str
    about: str
    spans: list[dict[str, Any]]


def views(explained: Explained) -> list[View]:
    found, candidate, target = explained.findings, explained.row.candidate, explained.target
    count, other = len(explained.row.references), found.against
    which = f" {found.reference + 1} of {count}, the closest" if other == "reference" and count > 1 else ""
    return [
        View(
            "Candidate",
            stretches(candidate, found.candidate_shades, found.unsupported),
            "Unsupported",
            f"in the candidate, not in the {other}",
            _spans(candidate, found.unsupported),
        ),
        View(
            f"{other.capitalize()}{which}",
            stretches(target, found.target_shades, found.missing),
            "Missing",
            f"in the {other}, not in the candidate",
            _spans(target, found.missing),
        ),
    ]


def claims(explained: Explained) -> list[dict[str, Any]]:
    texts = {"candidate": explained.row.candidate, "target": explained.target}

    def described(claim: Claim) -> dict[str, Any]:
        other = texts["target" if claim.side == "candidate" else "candidate"]
        return {
            "side": "candidate" if claim.side == "candidate" else explained.findings.against,
            **_place(texts[claim.side], claim.start, claim.end),
            "verdict": claim.verdict,
            "score": float(claim.score),
            "evidence": claim.evidence and _place(other, *claim.evidence),
            "reason": claim.reason,
        }

    return list(map(described, explained.findings.claims))


def summary(explained: Explained) -> dict[str, Any]:
    """What `--format json` prints."""
    found, candidate, target = explained.findings, explained.row.candidate, explained.target
    return {
        **({"id": explained.row.id} if explained.origin else {}),
        "scores": dict(explained.scores),
        "unsupported": _spans(candidate, found.unsupported),
        "missing": _spans(target, found.missing),
        "claims": claims(explained),
        "candidate": candidate,
        "against": found.against,
        found.against: target,
        "reference_index": found.reference if found.against == "reference" else None,
        "shades": {
            "candidate": _spans(candidate, found.candidate_shades),
            found.against: _spans(target, found.target_shades),
        },
        "explained_by": explained.explained_by,
        "method": found.method,
        "signatures": dict(explained.signatures),
        "notes": list(explained.notes),
        "warnings": list(explained.warnings),
        "version": __version__,
    }


def html(explained: Explained, *, whole_page: bool = True) -> str:
    draw = explained.findings.similarities
    matrix = draw and draw(_MOST_TOKENS_IN_A_PAGE)
    return render(
        "explanation.html",
        whole_page=whole_page,
        explained=explained,
        views=views(explained),
        claims=claims(explained),
        similarities=matrix if matrix and matrix.matrix.size else None,
    )


def require_savable(path: Path) -> None:
    """Fail before a model loads."""
    if path.suffix.lower() not in _PAGES + _PICTURES:
        raise SettingsError(f"Cannot tell what to write to {path}. End its name in .html or .png.")
    if path.suffix.lower() in _PICTURES:
        require("matplotlib", extra="plot")
    require_writable(path)


def save(explained: Explained, path: Path, overwrite: bool = False) -> None:
    """A page or a picture, by the end of the name."""
    require_savable(path)
    if path.suffix.lower() in _PAGES:
        save_page(html(explained), path, overwrite)
    elif (draw := explained.findings.similarities) is None:
        raise SettingsError(f"{explained.explained_by} has no matrix of tokens. Save as .html, or use bertscore.")
    elif (similarities := draw(_MOST_TOKENS_IN_A_PICTURE)) is None:
        raise InputError(f"A picture holds at most {_MOST_TOKENS_IN_A_PICTURE:,} tokens of each text. Save as .html.")
    else:
        title = "Word overlap" if explained.explained_by == "overlap" else "Token similarity (0: unrelated text)"
        across = explained.findings.against.capitalize()
        save_similarities(similarities, title=title, across=across, path=path, overwrite=overwrite)


def _spans(text: str, marks: Sequence[Mark]) -> list[dict[str, Any]]:
    return [{**_place(text, start, end), "score": round(float(score), 4)} for start, end, score in marks]


def _place(text: str, start: int, end: int) -> dict[str, Any]:
    return {"text": text[start:end], "start": start, "end": end}

"""A comparison's summary as tables: the changes, the distributions, the slices and the rows that fell most."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from textgauge.analysis.primary_score import leading_scores
from textgauge.render.blocks import Block, Grid, Lines, number, p_value, span
from textgauge.render.formats import usage_blocks

Entry = Mapping[str, Any]

_QUANTILES = ("p5", "p25", "median", "p75", "p95")
_SLICES_SHOWN = 12
_CHARACTERS_SHOWN = 160


def comparison_blocks(summary: Entry) -> Iterator[Block]:
    """The ranking if there is one, or else the changes from the base."""
    entries, preferences = summary["comparisons"], summary.get("preferences", ())
    yield from _rankings(summary) if "ranking" in summary else _changes(summary)
    if preferences:
        yield _preferences(
            preferences, f"The LLM's preference over {summary['base']}, in both orders{_clusters(summary)}"
        )
    for entry in preferences:
        yield from _losses(entry, summary["base"])
    yield from usage_blocks(summary)
    signatures = dict.fromkeys(entry["signature"] for entry in (*entries, *preferences))
    yield Lines([f"signature: {text}" for text in signatures], "dim")


def rank_range(entry: Entry) -> str:
    best, worst = entry["best_rank"], entry["worst_rank"]
    return str(best) if best == worst else f"{best} to {worst}"


def _rankings(summary: Entry) -> Iterator[Block]:
    for score in _detailed(summary):
        rows = [
            [
                str(e["rank"]),
                e["system"],
                number(e["value"]),
                f"{e['rows']:,}",
                rank_range(e),
                ", ".join(e["better_than"]),
            ]
            for e in summary["ranking"]
            if e["score"] == score
        ]
        headings = ["rank", "system", score, "rows", "possible ranks", "clearly better than"]
        yield Grid(headings, rows, labels=2, texts=1, title=f"Ranking by {score}, {_how(summary)}")
    yield Lines(["The possible ranks all hold together with 95% confidence."], "dim")


def _changes(summary: Entry) -> Iterator[Block]:
    entries, several = summary["comparisons"], len(summary["systems"]) > 1
    labels = ["score", *["system"] * several]
    if entries:
        yield Grid(
            [*labels, "base", "new", "change", "95% interval", "p", "rows", ""],
            [[*(entry[key] for key in labels), *_change(entry, summary["paired"])] for entry in entries],
            labels=len(labels),
            texts=1,
            title=f"{', '.join(summary['systems'])} against {summary['base']}, {_how(summary)}",
        )
    if several:
        corrected = f"Intervals and p-values are corrected for {len(summary['systems'])} systems."
        yield Lines([corrected + " --rank puts them all in order." * bool(entries)], "dim")
    detailed = _detailed(summary)
    for entry in entries:
        if entry["score"] in detailed and entry["delta"] is not None:
            subject = f"{entry['score']} of {entry['system']}"
            yield _distribution(entry, summary["base"], subject)
            yield from _slices(entry, summary["paired"], subject)
            yield from _worst(entry, summary, subject)


def _detailed(summary: Entry) -> list[str]:
    """One score of each metric to go into: of those that did not pass their gate, or else the gated, or else all."""
    gates = summary["gates"]
    wanted = {gate["score"] for gate in [gate for gate in gates if gate["verdict"] != "pass"] or gates}
    return leading_scores(
        (e["score"], e["signature"]) for e in summary["comparisons"] if not wanted or e["score"] in wanted
    )


def _how(summary: Entry) -> str:
    return f"{'paired' if summary['paired'] else 'unpaired'}{_clusters(summary)}"


def _clusters(summary: Entry) -> str:
    return "".join(f", {words}" for words in clustering(summary))


def clustering(summary: Entry) -> list[str]:
    """How the rows were clustered, in words, if they were."""
    if summary["cluster"]:
        return [f"clustered by {summary['cluster']}"]
    counts = [entry["clusters"] for entry in summary["comparisons"] if entry["clusters"]]
    return [f"clustered by item ({max(counts):,} {'item' if max(counts) == 1 else 'items'})"] if counts else []


def _preferences(entries: Sequence[Entry], title: str) -> Grid:
    counts = ["wins", "ties", "losses", "inconsistent", *["unscored"] * any(entry["unscored"] for entry in entries)]
    rows = [
        [
            e["system"],
            *(f"{e[key]:,}" for key in counts),
            number(e["rate"]),
            span(e),
            p_value(e["p"]),
            e["change"] or "",
        ]
        for e in entries
    ]
    return Grid(["system", *counts, "rate", "95% interval", "p", ""], rows, texts=1, title=title)


def _losses(entry: Entry, base: str) -> Iterator[Block]:
    rows = []
    for row in entry["worst"]:
        lines = [(base, row["base_candidate"]), (entry["system"], row["new_candidate"]), ("reason", row["reason"])]
        lines = [("question", row["question"])] * bool(row["question"]) + lines
        rows += [["" if i else _clipped(row["id"]), name, _clipped(text)] for i, (name, text) in enumerate(lines)]
    if rows:
        title = f"Pairs that {entry['system']} lost; in a reason, the first is {base}"
        yield Grid(["id", "", "text"], rows, labels=2, texts=1, title=title, quotes_rows=True)


def _change(entry: Entry, paired: bool) -> list[str]:
    rows = entry["rows"]
    return [
        number(entry["base"]),
        number(entry["new"]),
        number(entry["delta"], "+"),
        span(entry, "+"),
        p_value(entry["p"]),
        f"{rows['new']:,}" if paired else f"{rows['base']:,} / {rows['new']:,}",
        entry["change"] or "",
    ]


def _distribution(entry: Entry, base: str, subject: str) -> Grid:
    shift = ", ".join(f"{count:,} {word}" for word, count in (entry["shift"] or {}).items())
    rows = [
        [name, *(number(quantiles and quantiles[key]) for key in _QUANTILES)]
        for name, quantiles in zip((base, entry["system"]), entry["quantiles"].values(), strict=True)
    ]
    return Grid(["system", *_QUANTILES], rows, title=f"{subject}, row by row{': ' + shift if shift else ''}")


def _slices(entry: Entry, paired: bool, subject: str) -> Iterator[Block]:
    parts: Sequence[Entry] = entry["slices"]
    if not parts:
        return
    moved = sum(part["change"] is not None for part in parts)
    yield Grid(
        ["slice", "base", "new", "change", "95% interval", "p", "rows", ""],
        [[_clipped(f"{part['column']}={part['value']}"), *_change(part, paired)] for part in parts[:_SLICES_SHOWN]],
        texts=1,
        title=f"{subject}, by slice: {moved:,} of {len(parts):,} moved, corrected for that many",
    )
    if len(parts) > _SLICES_SHOWN:
        yield Lines([f"--format json has the other {len(parts) - _SLICES_SHOWN:,}."], "dim")


def _worst(entry: Entry, summary: Entry, subject: str) -> Iterator[Block]:
    rows = []
    for row in entry["worst"]:
        lines = [
            ("question", "", row["question"]),
            ("source", "", row["source"]),
            *(("reference", "", text) for text in row["references"][:1]),
            (summary["base"], number(row["base"]), row["base_candidate"]),
            (entry["system"], number(row["new"]), row["new_candidate"]),
        ]
        shown = [(name, score, _clipped(text)) for name, score, text in lines if text is not None]
        rows += [["" if place else _clipped(row["id"]), *line] for place, line in enumerate(shown)]
    if rows:
        title = f"{subject}, the {'rows that worsened most' if summary['paired'] else 'worst rows'}"
        yield Grid(["id", "", "value", "text"], rows, labels=2, texts=1, title=title, quotes_rows=True)


def _clipped(text: str) -> str:
    line = " ".join(text.split()) or "(empty)"
    return line if len(line) <= _CHARACTERS_SHOWN else f"{line[:_CHARACTERS_SHOWN]}…"

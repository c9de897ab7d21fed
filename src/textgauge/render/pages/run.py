"""The page of one run."""

from collections.abc import Iterator, Sequence

from textgauge.analysis.gates import overall
from textgauge.analysis.summary import too_few
from textgauge.analysis.worst_rows import Excerpt, worst_first
from textgauge.core.rows import SYSTEM_COLUMN
from textgauge.core.scored import Scored
from textgauge.jobs.stored_runs import manifest_of
from textgauge.render.pages.charts import Series, histogram, precision_and_recall
from textgauge.render.pages.page import Page
from textgauge.render.pages.parts import (
    GATES,
    Card,
    Cell,
    Cells,
    Entry,
    Scale,
    Section,
    Table,
    Verdict,
    bars,
    count,
    direction,
    leading,
    rows_in_words,
)
from textgauge.render.pages.rows import MOST_ROWS, Column, Listing, column_names, single_lines

ADDED_OR_LEFT_OUT = (
    "Precision against recall",
    "Each dot is a row. Precision falls where a text adds what has no support, and recall where it leaves things out.",
)
_HEADLINES = {
    "pass": "“{}” is within every limit that was set.",
    "fail": "“{}” misses a limit that was set.",
    "inconclusive": "These rows cannot show whether “{}” is within its limits.",
}


def run_page(name: str, run: Scored) -> Page:
    summary, manifest = run.summary, manifest_of(run)
    leads = leading(run.names, summary.get("gates", ()))
    higher = {score: definition.higher_is_better for score, (_, _, definition) in run.definitions().items()}
    charts = [
        chart
        for score in leads
        for chart in histogram(
            score, direction(higher[score]), [Series("", "new", run[score])], _guides(summary, score)
        )
    ]
    scatters = list(precision_and_recall([("", "new", {score: run[score] for score in run.names})]))
    slices = [_slices(summary, column, score, higher[score]) for column in summary.get("by", ()) for score in leads]
    columns = {s: Column(s, run[s], higher_is_better=higher[s]) for s in column_names(run.names, leads)}
    places = worst_first([columns[score].merit for score in leads])[:MOST_ROWS].tolist()
    lines = single_lines(Excerpt(run, places, leads[0]), places, run.slices)
    return Page(
        kind="Run",
        subject=name,
        facts=[
            f"{rows_in_words(len(run))} of {manifest['input']['name']}",
            f"scored on {manifest['finished'][:10]}",
            *(f"{key}: {value}" for key, value in manifest["tags"].items()),
        ],
        verdict=_verdict(name, summary, leads[0], higher[leads[0]]),
        cards=[_card(summary, score, higher[score]) for score in run.names],
        warnings=list(dict.fromkeys([*summary["warnings"], *too_few(len(run), summary.get("clusters"))])),
        sections=[
            Section("Distributions", "How the single rows scored. A good average can hide a tail of bad rows.", charts),
            Section(*ADDED_OR_LEFT_OUT, scatters),
            Section(
                "Slices",
                "The weakest come first. Each bar is a 95% interval, and the dashed line is the score of all rows.",
                tables=slices,
            ),
        ],
        listing=Listing(list(columns.values()), columns[leads[0]], lines, "that scored worst"),
        signatures=[(score, entry["signature"]) for score, entry in summary["scores"].items()],
    )


def _verdict(name: str, summary: Entry, score: str, higher_is_better: bool) -> Verdict:
    entry = summary["scores"][score]
    reasons = list(_observations(summary, score, higher_is_better))
    if summary.get("gates"):
        reasons = [*(gate["reason"] for gate in summary["gates"]), *reasons]
        return Verdict(*GATES[summary["verdict"]], _HEADLINES[summary["verdict"]].format(name), reasons)
    if entry["value"] is None:
        return Verdict("unsure", "Unscored", f"No row of “{name}” has a score of {score}.", reasons)
    headline = (
        f"“{name}” scores {Scale.of([entry['value']])(entry['value'])} on {score}, where {direction(higher_is_better)}."
    )
    reasons.append("This is neither a pass nor a fail. For that, set a limit with --min or --max, or compare two runs.")
    return Verdict("plain", "No limit set", headline, reasons)


def _observations(summary: Entry, score: str, higher_is_better: bool) -> Iterator[str]:
    entry = summary["scores"][score]
    scale = Scale.of([entry["value"]])
    if entry["unscored"]:
        yield f"That leaves out {rows_in_words(entry['unscored'])} that {score} could not score."
    for column in summary.get("by", ()):
        scored = [pair for pair in _ranked(summary, column, score, higher_is_better) if pair[1]["value"] is not None]
        if scored and scored[0][1]["value"] != scored[-1][1]["value"]:
            worst, best = (f"{label} ({scale(part['value'])})" for label, part in (scored[0], scored[-1]))
            yield f"By {column}, {score} is worst for {worst} and best for {best}."


def _card(summary: Entry, score: str, higher_is_better: bool) -> Card:
    entry = summary["scores"][score]
    scale, gates = Scale.of([entry["value"]]), [gate for gate in summary.get("gates", ()) if gate["score"] == score]
    lines = [f"95% interval: {scale.span(entry)}"] if entry["low"] is not None else []
    lines += [direction(higher_is_better), *[f"{entry['unscored']:,} unscored"] * bool(entry["unscored"])]
    lines += ["all systems together"] * (SYSTEM_COLUMN in summary.get("by", ()))
    tone, word = GATES[overall(gates) or "pass"]
    return Card(score, scale(entry["value"]), lines, Cell("badge", word, tone) if gates else None)


def _guides(summary: Entry, score: str) -> dict[str, float]:
    gates: Sequence[Entry] = summary.get("gates", ())
    return {f"{gate['kind']}imum for the whole run": gate["limit"] for gate in gates if gate["score"] == score}


def _ranked(summary: Entry, column: str, score: str, higher_is_better: bool) -> list[tuple[str, Entry]]:
    """Each slice's label and its entry of the score, worst first."""
    parts = [(label, part["scores"][score] | {"rows": part["rows"]}) for label, part in summary["by"][column].items()]
    sign = 1 if higher_is_better else -1
    return sorted(parts, key=lambda pair: (pair[1]["value"] is None, sign * (pair[1]["value"] or 0)))


def _slices(summary: Entry, column: str, score: str, higher_is_better: bool) -> Table:
    ranked, whole = _ranked(summary, column, score, higher_is_better), summary["scores"][score]["value"]
    scale, drawn = Scale.of([whole]), bars([entry for _, entry in ranked], whole or 0)
    rows: Cells = [
        [label, scale.cell(entry), bar, count(entry["rows"] - entry["unscored"])]
        for (label, entry), bar in zip(ranked, drawn, strict=True)
    ]
    return Table(f"{score} by {column}", [column, score, "", "scored rows"], rows)

"""The scores of one run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from textgauge.analysis.gates import overall
from textgauge.analysis.primary_score import featured_scores
from textgauge.analysis.summary import too_few
from textgauge.analysis.worst_rows import worst_first
from textgauge.core.result import Result
from textgauge.core.rows import SYSTEM_COLUMN
from textgauge.core.spelling import option
from textgauge.render.charts import Chart, ValueGroup, histogram, precision_section
from textgauge.render.document import Cell, Conclusion, Document, Entry, IntervalBar, Note, Page, Section, Table, Term
from textgauge.render.row_listing import MOST_ROWS, RowListing, ValueColumn, column_names, rows_of_one_run
from textgauge.render.wording import (
    VERDICT_BADGES,
    Scale,
    causes_section,
    causes_table,
    count,
    counted,
    deciding_gates,
    direction,
    gate_notes,
    name_list,
    signatures_of,
    usage_note,
)
from textgauge.stats.interval import FAIR_ROWS
from textgauge.storage.chunks import StoredRows

_HEADLINES = {
    "pass": "“{name}” is within every limit that was set, on {scores}.",
    "fail": "“{name}” misses its limit on {scores}.",
    "inconclusive": "These rows cannot show whether “{name}” is within its limit on {scores}.",
}
_LIMITS = {"min": "minimum for the whole run", "max": "maximum for the whole run"}


def document(run: Result) -> Document:
    summary: Entry = run.summary
    caveats = []
    if "clusters" in summary and "cluster" not in summary:
        caveats.append(
            "Rows that answer the same item count as one cluster in the intervals. If every row is a different item, "
            f"give {option('cluster', 'id')}."
        )
    slices = [part for parts in summary.get("by", {}).values() for part in parts.values()]
    if any(1 < part["rows"] < FAIR_ROWS for part in [summary, *slices]):
        caveats.append(f"Intervals from fewer than {FAIR_ROWS} rows can be too narrow.")
    return Document(
        blocks=[
            *_scores_and_slices(summary),
            *_causes(summary),
            *_samples(summary),
            usage_note(summary),
            Note(caveats, "faint"),
        ],
        signatures=signatures_of(summary),
        closing=gate_notes(summary),
    )


def plots(run: Result) -> list[Chart | Table]:
    summary: Entry = run.summary
    leads = featured_scores(run.names, summary.get("gates", ()))
    slices = [_slices(summary, column, leads, list(parts)) for column, parts in summary.get("by", {}).items()]
    return [*(chart for score in leads for chart in _distribution(run, score, "score of a row")), *slices]


def page(run: Result, name: str) -> Page:
    summary: Entry = run.summary
    leads = featured_scores(run.names, summary.get("gates", ()))
    higher = {score: definition.higher_is_better for score, (_, _, definition) in run.definitions().items()}
    columns = {s: ValueColumn(s, run[s], higher_is_better=higher[s]) for s in column_names(run.names, leads)}
    places = worst_first([columns[score].merit for score in leads])[:MOST_ROWS].tolist()
    rows = rows_of_one_run(run, places, leads[0], run.slices)
    return Page(
        kind="Run",
        subject=name,
        facts=_facts(run),
        verdict=_conclusion(name, summary, leads[0], higher[leads[0]]),
        cards=[_scores(summary, higher)],
        warnings=list(dict.fromkeys([*summary["warnings"], *too_few(len(run), summary.get("clusters"))])),
        sections=[
            causes_section(_causes(summary)),
            Section(
                "Samples",
                "pass@k is the chance that at least one of k samples is right. Majority is the share of questions "
                "whose most common answer is right.",
                blocks=_samples(summary),
            ),
            Section(
                "Distributions",
                "How individual rows scored. A good average can hide a tail of bad rows.",
                [chart for score in leads for chart in _distribution(run, score, direction(higher[score]))],
            ),
            precision_section(run.names, lambda score: [ValueGroup(run[score])]),
            Section(
                "Slices",
                "The weakest come first. Each bar is a 95% interval, and the dashed line is the score of all rows.",
                blocks=[
                    _slices(summary, column, [score], _weakest_first(summary, column, score, higher[score]))
                    for column in summary.get("by", ())
                    for score in leads
                ],
            ),
        ],
        listing=RowListing(list(columns.values()), [columns[leads[0]]], rows, "that scored worst"),
        signatures=signatures_of(summary),
    )


def _scores_and_slices(summary: Entry, unit: str = "rows") -> list[Table]:
    """The scores of all rows, and then a table for each column that they are sliced by. `unit` is what is counted."""
    tables = [_scores(summary, unit=unit)]
    for column, parts in summary.get("by", {}).items():
        tables.append(_slices(summary, column, list(summary["scores"]), list(parts), unit))
    return tables


def _causes(summary: Entry) -> list[Table]:
    """A table for each metric that gives causes, with a column for each system, or one for all rows."""
    parts = summary.get("by", {}).get(SYSTEM_COLUMN) or {"rows": summary}
    return [
        causes_table(label, {name: part["causes"][label] for name, part in parts.items()})
        for label in summary.get("causes", ())
    ]


def _samples(summary: Entry) -> list[Table]:
    """The scores over several samples of each question. They have the shape of a summary whose rows are questions."""
    if not (samples := summary.get("samples")):
        return []
    scores, *slices = _scores_and_slices(samples, "questions")
    sizes = " to ".join(f"{size:,}" for size in dict.fromkeys([samples["fewest"], samples["most"]]))
    return [replace(scores, title=f"Over questions, with {sizes} samples each"), *slices]


def _scores(summary: Entry, higher: Mapping[str, bool] = {}, unit: str = "rows") -> Table:
    """With `higher`, each score's direction and the verdict of its gates are there too, for a card."""
    counts, rows = _count_headings([summary], unit), []
    for score, entry in summary["scores"].items():
        row: list[Cell] = [score, Scale.of([entry["value"]]).estimate(entry), *_counts(summary, score, counts)]
        if higher:
            pooled = ", all systems together" if SYSTEM_COLUMN in summary.get("by", ()) else ""
            verdict = overall([gate for gate in summary.get("gates", ()) if gate["score"] == score])
            row[0] = Term(score, f"{direction(higher[score])}{pooled}")
            row.append(VERDICT_BADGES[verdict] if verdict else "")
        rows.append(row)
    return Table("", ["score", "value", *counts, *([""] if higher else [])], rows, main="value")


def _slices(summary: Entry, column: str, scores: Sequence[str], labels: Sequence[str], unit: str = "rows") -> Table:
    """The column's slices with these labels. Each score's stand together, to be read against each other."""
    parts, rows = summary["by"][column], []
    counts = _count_headings(list(parts.values()), unit)
    for score in scores:
        whole = summary["scores"][score]["value"]
        scale = Scale.of([whole])
        for label in labels:
            entry = parts[label]["scores"][score]
            bar = IntervalBar(entry["low"], entry["value"], entry["high"], whole or 0, axis=f"{score} by {column}")
            rows.append([score, label, scale.estimate(entry), bar, *_counts(parts[label], score, counts)])
    return Table("", ["score", column, "value", "", *counts], rows, main="value", grouped=True)


def _count_headings(parts: Sequence[Entry], unit: str) -> list[str]:
    """The counts that are worth a column for these summaries or slices."""
    headings = [unit, "clusters"] if "clusters" in parts[0] else [unit]
    if any(entry["unscored"] for part in parts for entry in part["scores"].values()):
        headings.append("unscored")
    return headings


def _counts(part: Entry, score: str, headings: Sequence[str]) -> list[Cell]:
    others = {"clusters": part.get("clusters", part["rows"]), "unscored": part["scores"][score]["unscored"]}
    return [count(part["rows"]), *(count(others[heading]) for heading in headings[1:])]


def _facts(run: Result) -> list[str]:
    if not isinstance(run.rows, StoredRows):
        return [counted(len(run))]
    manifest = run.rows.manifest
    return [
        f"{counted(len(run))} of {manifest['input']['name']}",
        f"scored on {manifest['finished'][:10]}",
        *([f"commit {manifest['commit'][:7]}"] if manifest.get("commit") else []),
        *(f"{key}: {value}" for key, value in manifest["tags"].items()),
    ]


def _conclusion(name: str, summary: Entry, score: str, higher_is_better: bool) -> Conclusion:
    value = summary["scores"][score]["value"]
    reasons = list(_observations(summary, score, higher_is_better))
    if summary.get("gates"):
        badge, scores = VERDICT_BADGES[summary["verdict"]], name_list(gate["score"] for gate in deciding_gates(summary))
        headline = _HEADLINES[summary["verdict"]].format(name=name, scores=scores)
        return Conclusion(badge.tone, badge.text, headline, [*(gate["reason"] for gate in summary["gates"]), *reasons])
    if value is None:
        return Conclusion("unsure", "Unscored", f"No row of “{name}” has a score of {score}.", reasons)
    reasons.append(
        f"This is neither a pass nor a fail. For that, set a limit with {option('min')} or {option('max')}, or compare "
        "two runs."
    )
    headline = f"“{name}” scores {Scale.of([value])(value)} on {score}, where {direction(higher_is_better)}."
    return Conclusion("plain", "No limit set", headline, reasons)


def _observations(summary: Entry, score: str, higher_is_better: bool) -> Iterator[str]:
    """Sentences on the rows that have no score, and on the worst and the best slices."""
    entry = summary["scores"][score]
    scale = Scale.of([entry["value"]])
    if entry["unscored"]:
        yield f"That leaves out {counted(entry['unscored'])} that {score} could not score."
    for column, parts in summary.get("by", {}).items():
        labels = _weakest_first(summary, column, score, higher_is_better)
        values = {label: parts[label]["scores"][score]["value"] for label in labels}
        scored = [label for label in labels if values[label] is not None]
        if len({values[label] for label in scored}) > 1:
            worst, best = (f"{label} ({scale(values[label])})" for label in (scored[0], scored[-1]))
            yield f"By {column}, {score} is worst for {worst} and best for {best}."


def _weakest_first(summary: Entry, column: str, score: str, higher_is_better: bool) -> list[str]:
    """The labels of the column's slices. Those with no score come last."""
    values = {label: part["scores"][score]["value"] for label, part in summary["by"][column].items()}
    sign = 1 if higher_is_better else -1
    return sorted(values, key=lambda label: (values[label] is None, sign * (values[label] or 0)))


def _distribution(run: Result, score: str, about: str) -> list[Chart]:
    gates = [gate for gate in run.summary.get("gates", ()) if gate["score"] == score]
    limits = {_LIMITS[gate["kind"]]: gate["limit"] for gate in gates}
    return histogram(score, about, [ValueGroup(run[score])], limits)

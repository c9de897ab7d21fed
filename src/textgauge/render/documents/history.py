"""Runs in time order, and the runs at which each score really moved."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from textgauge.analysis.history import History
from textgauge.analysis.primary_score import featured_scores
from textgauge.render.charts import Chart, run_trend
from textgauge.render.document import (
    Cell,
    Conclusion,
    Document,
    Entry,
    IntervalBar,
    Note,
    Page,
    Section,
    Table,
    Term,
    clipped,
)
from textgauge.render.wording import (
    CHANGE_BADGES,
    P_VALUE,
    Scale,
    count,
    counted,
    direction,
    name_list,
    p_value,
    signatures_of,
)

_COMMIT_DIGITS = 7
_LONGEST_TICK = 12
_MOST_REASONS = 6


def document(history: History) -> Document:
    summary: Entry = history.summary
    moves = list(_moves(summary, list(summary["scores"]))) or ["No score has clearly moved."]
    return Document(
        blocks=[_runs(summary), *(_points(summary, score) for score in summary["scores"])],
        signatures=signatures_of(summary),
        closing=[Note(moves, "strong")],
    )


def plots(history: History) -> list[Chart]:
    return _trends(history.summary, featured_scores(history.summary["scores"]))


def page(history: History, name: str) -> Page:
    summary: Entry = history.summary
    runs, scores = summary["runs"], summary["scores"]
    shown = list(dict.fromkeys([*featured_scores(scores), *(score for score in scores if scores[score]["moved_at"])]))
    return Page(
        kind="History",
        subject=name or counted(len(runs), "run"),
        facts=[" to ".join(dict.fromkeys(run["finished"][:10] for run in (runs[0], runs[-1])))],
        verdict=_conclusion(summary, shown),
        cards=[_cards(summary)],
        warnings=summary["warnings"],
        sections=[
            Section(
                "Trend",
                "Each run's score, with its 95% interval. A large dot marks a change that chance does not explain.",
                _trends(summary, shown),
            ),
            Section(
                "Scores",
                "The newest run comes first. Each change is from the run named under “since”. The dashed line is "
                "the first run's score.",
                blocks=[_newest_first(_points(summary, score)) for score in scores],
            ),
            Section("Runs", "The newest comes first.", blocks=[_newest_first(_runs(summary))]),
        ],
        signatures=signatures_of(summary),
        terms=P_VALUE,
    )


def _scale(points: Sequence[Entry]) -> Scale:
    return Scale.of([point["value"] for point in points])


def _newest_first(table: Table) -> Table:
    return replace(table, rows=table.rows[::-1])


def _runs(summary: Entry) -> Table:
    rows: list[list[Cell]] = [
        [
            run["name"],
            run["finished"][:16].replace("T", " "),
            (run["commit"] or "")[:_COMMIT_DIGITS],
            count(run["rows"]),
            ", ".join(f"{key}={value}" for key, value in run["tags"].items()),
        ]
        for run in summary["runs"]
    ]
    return Table("", ["run", "finished (UTC)", "commit", "rows", "tags"], rows)


def _points(summary: Entry, score: str) -> Table:
    """One score in each run, with its change since an earlier one."""
    entry = summary["scores"][score]
    scale, rows = _scale(entry["points"]), []
    first = next((point["value"] for point in entry["points"] if point["value"] is not None), 0)
    for point in entry["points"]:
        badge = CHANGE_BADGES[point["change"]]
        change: list[Cell] = [scale.number(point["delta"], "+"), point["since"], p_value(point["p"]), badge]
        bar = IntervalBar(point["low"], point["value"], point["high"], first, badge.tone)
        rows.append([point["run"], scale.estimate(point), bar, *(change if point["since"] else ["", "", "", ""])])
    title = f"{score}, where {direction(entry['higher_is_better'])}"
    return Table(title, ["run", "value", "", "change", "since", "p", ""], rows, main="value")


def _cards(summary: Entry) -> Table:
    rows: list[list[Cell]] = []
    for score, entry in summary["scores"].items():
        points = entry["points"]
        last_move = next((f"{one['change']} at {one['run']}" for one in reversed(points) if one["change"]), "none")
        name = Term(score, direction(entry["higher_is_better"]))
        rows.append([name, _scale(points).estimate(points[-1]), points[-1]["run"], last_move])
    return Table("", ["score", "value", "newest run", "last clear change"], rows, main="value")


def _moves(summary: Entry, scores: Sequence[str]) -> Iterator[str]:
    """A sentence for each clear change of these scores."""
    commits = {run["name"]: f" (commit {run['commit'][:_COMMIT_DIGITS]})" for run in summary["runs"] if run["commit"]}
    for score in scores:
        points = summary["scores"][score]["points"]
        for point in points:
            if point["change"]:
                where, size = f"“{point['run']}”{commits.get(point['run'], '')}", _scale(points)(abs(point["delta"]))
                yield f"{score} got {point['change']} at {where}, by {size} since “{point['since']}”."


def _conclusion(summary: Entry, scores: Sequence[str]) -> Conclusion:
    """The conclusion is that of the newest run at which any score moved."""
    for run in reversed(summary["runs"]):
        moved = {
            score: point["change"]
            for score in scores
            for point in summary["scores"][score]["points"]
            if point["run"] == run["name"] and point["change"]
        }
        if not moved:
            continue
        changes = sorted(set(moved.values()), reverse=True)
        parts = [f"{name_list(score for score in moved if moved[score] == change)} got {change}" for change in changes]
        headline = f"The last clear change was at “{run['name']}”: {', and '.join(parts)}."
        reasons = list(_moves(summary, scores))
        if len(reasons) > _MOST_REASONS:
            reasons = [f"There are {len(reasons):,} clear changes in all. The charts mark each one."]
        if len(changes) > 1:
            return Conclusion("unsure", "Mixed", headline, reasons)
        return Conclusion(CHANGE_BADGES[changes[0]].tone, changes[0].capitalize(), headline, reasons)
    headline = f"No clear change in {name_list(scores)} over {counted(len(summary['runs']), 'run')}."
    return Conclusion("plain", "No clear change", headline)


def _trends(summary: Entry, scores: Sequence[str]) -> list[Chart]:
    places = {run["name"]: place for place, run in enumerate(summary["runs"])}
    # Runs' names tend to differ at their ends.
    ticks = [name if len(name) <= _LONGEST_TICK else f"…{name[1 - _LONGEST_TICK :]}" for name in places]
    charts = []
    for score in scores:
        entry = summary["scores"][score]
        if points := [point for point in entry["points"] if point["value"] is not None]:
            scale = _scale(points)
            ends = [f"{scale(point['value'])} at “{clipped(point['run'])}”" for point in (points[0], points[-1])]
            moves = name_list(f"“{run}”" for run in entry["moved_at"])
            caption = f"From {ends[0]} to {ends[1]}. Runs with a clear change: {moves or 'none'}."
            placed = {places[point["run"]]: point for point in points}
            charts.append(run_trend(score, direction(entry["higher_is_better"]), ticks, placed, caption))
    return charts

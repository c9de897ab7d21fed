"""The tables of a comparison."""

from collections.abc import Sequence

from textgauge.render.document import Badge, Cell, Entry, IntervalBar, Number, Table, Term, clipped
from textgauge.render.wording import CHANGE_BADGES, Scale, count, counted, direction, p_value

_CHANGE_HEADINGS = ("base", "new", "change", "p", "rows", "", "")
_QUANTILES = ("p5", "p25", "median", "p75", "p95")
_SLICES_AS_TEXT = 12


def scale_of(entry: Entry) -> Scale:
    """How to write the numbers of one entry of the summary's `comparisons`."""
    return Scale.of([entry["base"], entry["new"]])


def subject_of(entry: Entry) -> str:
    """What such an entry is about, as in `chrf of new`."""
    return f"{entry['score']} of {entry['system']}"


def clustering(summary: Entry) -> list[str]:
    """How the rows were clustered, in words, if they were."""
    if summary["cluster"]:
        return [f"clustered by {summary['cluster']}"]
    counts = [entry["clusters"] for entry in summary["comparisons"] if entry["clusters"]]
    return [f"clustered by item ({counted(max(counts), 'item')})"] if counts else []


def is_tolerated(summary: Entry, entry: Entry) -> bool:
    """Whether the score is clearly worse, and yet passed each of its gates."""
    return entry["change"] == "worse" and {gate["verdict"] for gate in _gates_of(summary, entry)} == {"pass"}


def changes(summary: Entry, entries: Sequence[Entry]) -> Table:
    """How each entry's score differs from the base's."""
    several, rows = len(summary["systems"]) > 1, []
    for entry in entries:
        labels: list[Cell] = [Term(entry["score"], direction(entry["higher_is_better"]))]
        if several:
            labels.append(entry["system"])
        rows.append([*labels, *_change(summary, entry, scale_of(entry), entry["score"], _gate_badge(summary, entry))])
    title = _with_method(f"{', '.join(summary['systems'])} against {summary['base']}", summary)
    return Table(title, [*(["score", "system"] if several else ["score"]), *_CHANGE_HEADINGS], rows, main="change")


def slices(summary: Entry, entry: Entry) -> Table:
    """How one score differs from the base's in each slice."""
    parts, axis, scale = entry["slices"], f"{subject_of(entry)}, by slice", scale_of(entry)
    moved = sum(part["change"] is not None for part in parts)
    return Table(
        f"{axis}: {moved:,} of {len(parts):,} clearly changed (intervals are widened for that many slices)",
        ["slice", *_CHANGE_HEADINGS],
        [[clipped(f"{part['column']}={part['value']}"), *_change(summary, part, scale, axis)] for part in parts],
        main="change",
        limit=_SLICES_AS_TEXT,
    )


def quantiles(summary: Entry, entry: Entry) -> Table:
    """The spread of one score over the rows of each side."""
    shift = ", ".join(f"{rows:,} {word}" for word, rows in (entry["shift"] or {}).items())
    rows = []
    for name, side in (summary["base"], "base"), (entry["system"], "new"):
        figures = entry["quantiles"][side] or {}
        rows.append([name, *(scale_of(entry).number(figures.get(key)) for key in _QUANTILES)])
    title = f"{subject_of(entry)}, row by row"
    return Table(f"{title}: {shift}" if shift else title, ["system", *_QUANTILES], rows)


def worst_rows(summary: Entry, entry: Entry) -> Table:
    """The rows that went from pass to fail where those were counted, and otherwise those that worsened most."""
    if flips := entry.get("flips"):
        chosen, which = flips["rows"], f"the {counted(flips['to_fail'])} that went from pass to fail"
        if len(chosen) < flips["to_fail"]:
            which = f"the first {len(chosen):,} of {which}"
    else:
        chosen, which = entry["worst"], "the rows that worsened most" if summary["paired"] else "the worst rows"
    scale, rows = scale_of(entry), []
    for row in chosen:
        lines: list[tuple[str, Cell, str | None]] = [
            ("question", "", row["question"]),
            ("source", "", row["source"]),
            ("reference", "", next(iter(row["references"]), None)),
            (summary["base"], scale.number(row["base"]), row["base_candidate"]),
            (entry["system"], scale.number(row["new"]), row["new_candidate"]),
            ("reason", "", row.get("reason")),
        ]
        rows += [[row["id"], name, value, text.strip() or "(empty)"] for name, value, text in lines if text is not None]
    return Table(f"{subject_of(entry)}, {which}", ["id", "", "value", "text"], rows, grouped=True, quotes_rows=True)


def ranking(summary: Entry, score: str) -> Table:
    """The systems in the order of one score."""
    entries = [entry for entry in summary["ranking"] if entry["score"] == score]
    scale, rows = Scale.of([entry["value"] for entry in entries]), []
    for entry in entries:
        best, worst = entry["best_rank"], entry["worst_rank"]
        row: list[Cell] = [str(entry["rank"]), entry["system"], scale.number(entry["value"]), count(entry["rows"])]
        possible = Number(str(best) if best == worst else f"{best} to {worst}")
        rows.append([*row, possible, IntervalBar(best, entry["rank"], worst, 1), ", ".join(entry["better_than"])])
    headings = ["rank", "system", score, "rows", "possible ranks", "", "clearly better than"]
    return Table(_with_method(f"Ranking by {score}", summary), headings, rows)


def preferences(summary: Entry) -> Table:
    """How often an LLM preferred each system to the base."""
    entries = summary.get("preferences", ())
    rows: list[list[Cell]] = []
    counts = ["wins", "ties", "losses", "inconsistent"]
    if any(entry["unscored"] for entry in entries):
        counts.append("unscored")
    for entry in entries:
        badge = CHANGE_BADGES[entry["change"]]
        rows.append(
            [
                Term(entry["system"], "how often the LLM prefers it: 0.5 is even"),
                *(count(entry[key]) for key in counts),
                Scale().estimate(entry, "rate"),
                p_value(entry["p"]),
                badge,
                IntervalBar(entry["low"], entry["rate"], entry["high"], 0.5, badge.tone, "The LLM's preference"),
            ]
        )
    title = ", ".join([f"The LLM's preference over {summary['base']}, in both orders", *clustering(summary)])
    return Table(title, ["system", *counts, "rate", "p", "", ""], rows, main="rate")


def lost_pairs(summary: Entry, entry: Entry) -> Table:
    """The rows in which the LLM preferred the base's answer, with its reasons."""
    base, system = summary["base"], entry["system"]
    rows = []
    for row in entry["worst"]:
        lines = [("question", row["question"])] if row["question"] else []
        lines += [(base, row["base_candidate"]), (system, row["new_candidate"]), ("reason", row["reason"])]
        rows += [[row["id"], name, (text or "").strip() or "(empty)"] for name, text in lines]
    title = f"Rows that “{system}” lost. In the LLM's reasons, the first answer is that of “{base}”"
    return Table(title, ["id", "", "text"], rows, grouped=True, quotes_rows=True)


def _gates_of(summary: Entry, entry: Entry) -> list[Entry]:
    return [gate for gate in summary["gates"] if (gate["system"], gate["score"]) == (entry["system"], entry["score"])]


def _gate_badge(summary: Entry, entry: Entry) -> Badge | None:
    """A badge to replace the change's own, where that would seem to contradict the verdict."""
    if is_tolerated(summary, entry):
        return Badge("worse, within the limit", "caution")
    if any((gate["kind"], gate["verdict"]) == ("max_flips", "fail") for gate in _gates_of(summary, entry)):
        return Badge("too many flips", "bad")
    return None


def _with_method(title: str, summary: Entry) -> str:
    return ", ".join([title, "paired" if summary["paired"] else "unpaired", *clustering(summary)])


def _change(summary: Entry, entry: Entry, scale: Scale, axis: str, badge: Badge | None = None) -> list[Cell]:
    """The cells under `_CHANGE_HEADINGS`, for a whole score or for one slice."""
    rows, badge = entry["rows"], badge or CHANGE_BADGES[entry["change"]]
    return [
        scale.number(entry["base"]),
        scale.number(entry["new"]),
        scale.estimate(entry, "delta", "+"),
        p_value(entry["p"]),
        count(rows["new"]) if summary["paired"] else Number(f"{rows['base']:,} / {rows['new']:,}"),
        badge,
        IntervalBar(entry["low"], entry["delta"], entry["high"], 0, badge.tone, axis),
    ]

"""What several kinds of document say alike."""

from collections.abc import Iterable, Mapping, Sequence

from textgauge.analysis.primary_score import leading_scores
from textgauge.render.document import Badge, Cell, Entry, Note, Table
from textgauge.render.wording import count

VERDICT_BADGES: Mapping[str, Badge] = {
    "pass": Badge("Pass", "good"),
    "fail": Badge("Fail", "bad"),
    "inconclusive": Badge("Inconclusive", "unsure"),
}
CHANGE_BADGES: Mapping[str | None, Badge] = {
    "better": Badge("better", "good"),
    "worse": Badge("worse", "bad"),
    None: Badge("no clear change", optional=True),
}
PRECISION_SECTION = (
    "Precision against recall",
    "Each dot is a row. Precision falls where a text adds what has no support, and recall where it leaves things out.",
)
CAUSES_SECTION = (
    "Causes",
    "retrieval: the passages lack the answer. generation: they hold it, and the reply is wrong or unsupported. "
    "refused: they hold it, and the reply declines. off_topic: the reply does not address the question.",
)
P_VALUE = {"p": "How often chance alone would give a difference this large. Below 0.05, it is called clear."}


def gate_line(gate: Entry) -> str:
    return f"{gate['verdict'].upper()}: {gate['reason']}"


def gate_notes(summary: Entry) -> list[Note]:
    gates = summary.get("gates", ())
    notes = [Note([gate_line(gate)], VERDICT_BADGES[gate["verdict"]].tone) for gate in gates]
    if len(gates) > 1:
        notes.append(Note([f"Verdict: {summary['verdict']}"], VERDICT_BADGES[summary["verdict"]].tone))
    return notes


def deciding_gates(summary: Entry) -> list[Entry]:
    """Those whose verdict is the overall one."""
    return [gate for gate in summary["gates"] if gate["verdict"] == summary["verdict"]]


def causes_table(label: str, columns: Mapping[str, Mapping[str, int]]) -> Table:
    """How many rows have each of a metric's causes, in each of some sets of rows."""
    causes = next(iter(columns.values()))
    rows: list[list[Cell]] = [[cause, *(count(counts[cause]) for counts in columns.values())] for cause in causes]
    return Table("", [f"{label}.cause", *columns], rows)


def usage_note(summary: Entry) -> Note:
    """What was spent, where a metric costs money."""
    return Note(
        [
            f"usage of {label}: " + ", ".join(f"{key.replace('_', ' ')} {count:,}" for key, count in usage.items())
            for label, usage in summary.get("usage", {}).items()
        ]
    )


def signatures_of(summary: Entry) -> dict[str, str]:
    return {score: entry["signature"] for score, entry in summary["scores"].items()}


def leading(names: Iterable[str], gates: Sequence[Entry] = ()) -> list[str]:
    """The scores that a page goes into: the gated ones, failures first, then the main one of each metric."""
    main = leading_scores((name, name.partition(".")[0]) for name in names)
    urgency = ("fail", "inconclusive", "pass")
    gated = sorted(gates, key=lambda gate: (urgency.index(gate["verdict"]), gate["score"] not in main))
    return list(dict.fromkeys([*(gate["score"] for gate in gated), *main]))

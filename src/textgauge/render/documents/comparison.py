"""How systems differ from a base."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from textgauge.analysis.comparison import Comparison, Pairing
from textgauge.analysis.primary_score import leading_scores
from textgauge.core.metric import Floats
from textgauge.core.result import Result
from textgauge.core.spelling import option
from textgauge.render.charts import Chart, ValueGroup, histogram, precision_and_recall
from textgauge.render.document import Block, Document, Entry, Note, Page, Section, Table
from textgauge.render.documents import comparison_tables as tables
from textgauge.render.documents.comparison_conclusion import conclusion
from textgauge.render.documents.comparison_rows import compared_listing, values_of
from textgauge.render.documents.shared import (
    CAUSES_SECTION,
    P_VALUE,
    PRECISION_SECTION,
    causes_table,
    gate_notes,
    leading,
    usage_note,
)
from textgauge.render.wording import counted, direction


def document(comparison: Comparison) -> Document:
    """The ranking if there is one, and otherwise the changes from the base."""
    summary: Entry = comparison.summary
    blocks = [*_rankings(summary)] if "ranking" in summary else [*_changes(summary)]
    blocks += [*_causes(summary), *_preferences(summary), usage_note(summary)]
    return Document(blocks=blocks, signatures=_signatures(summary), closing=gate_notes(summary))


def plots(comparison: Comparison) -> list[Chart | Table]:
    summary: Entry = comparison.summary
    higher = _leading(summary)
    entries = [entry for entry in summary["comparisons"] if entry["score"] in higher]
    slices = [tables.slices(summary, entry) for entry in entries]
    # A histogram for each of many systems would crowd out the changes.
    charts = _distributions(comparison, higher) if len(summary["systems"]) == 1 else []
    return [tables.changes(summary, entries), tables.preferences(summary), *slices, *charts]


def page(comparison: Comparison, name: str) -> Page:
    """Made from a summary alone, it has tables in place of the charts and the rows."""
    summary: Entry = comparison.summary
    results, pairings, base = comparison._results, comparison._pairings, summary["base"]
    entries, several, higher = summary["comparisons"], len(summary["systems"]) > 1, _leading(summary)
    detailed = [entry for score in higher for entry in entries if entry["score"] == score]
    scores = list(dict.fromkeys(entry["score"] for entry in entries))
    best_first = sorted(entries, key=_loss) if several else []
    return Page(
        kind="Comparison",
        subject=f"{', '.join(summary['systems'])} against {base}",
        facts=list(_facts(summary)),
        verdict=conclusion(summary, next(iter(higher), None)),
        cards=[] if several else [tables.changes(summary, entries), tables.preferences(summary)],
        warnings=summary["warnings"],
        sections=[
            Section(*CAUSES_SECTION, blocks=_causes(summary)),
            Section(
                "Flips",
                f"The rows that passed in {base} and fail now.",
                blocks=[tables.worst_rows(summary, entry) for entry in entries if "flips" in entry],
            ),
            Section(
                "Ranking",
                "Each bar spans the ranks that a system could have, from first place at the dashed line. "
                "All the bars of a score hold together with 95% confidence.",
                blocks=[tables.ranking(summary, score) for score in higher if "ranking" in summary],
            ),
            Section(
                "Systems",
                f"Each system's change from {base}. A bar that misses the dashed line is a clear change.",
                blocks=[tables.changes(summary, [e for e in best_first if e["score"] == score]) for score in scores],
            ),
            Section(
                "The LLM's preference",
                "Each pair was shown in both orders, and is a tie if the answers differed. The rate counts a tie as "
                "half a win. The dashed line is an even rate.",
                blocks=_preferences(summary),
            ),
            Section(
                "Distributions",
                f"How the single rows scored{', and how far each one moved' if summary['paired'] else ''}.",
                _distributions(comparison, higher),
                [] if pairings else [tables.quantiles(summary, entry) for entry in detailed],
            ),
            Section(*PRECISION_SECTION, [chart for one in pairings for chart in _scatters(one, results, scores)]),
            Section(
                "Slices",
                "Clear changes come first. Each bar is an interval, widened for the number of slices, and the dashed "
                "line is no change.",
                blocks=[tables.slices(summary, entry) for entry in detailed],
            ),
        ],
        listing=compared_listing(pairings, results, higher) if results and higher else None,
        signatures=_signatures(summary),
        terms=P_VALUE,
    )


def _rankings(summary: Entry) -> Iterator[Block]:
    yield from (tables.ranking(summary, score) for score in _detailed(summary))
    yield Note(["The possible ranks all hold together with 95% confidence."], "faint")


def _changes(summary: Entry) -> Iterator[Block]:
    entries, systems, detailed = summary["comparisons"], len(summary["systems"]), _detailed(summary)
    yield tables.changes(summary, entries)
    if systems > 1:
        advice = f" {option('rank', True)} puts them all in order." if entries else ""
        yield Note([f"Intervals and p-values are corrected for {systems} systems.{advice}"], "faint")
    for entry in entries:
        if entry["score"] in detailed and entry["delta"] is not None:
            yield from (
                tables.quantiles(summary, entry),
                tables.slices(summary, entry),
                tables.worst_rows(summary, entry),
            )
        elif "flips" in entry:
            yield tables.worst_rows(summary, entry)


def _causes(summary: Entry) -> list[Table]:
    return [causes_table(label, systems) for label, systems in summary.get("causes", {}).items()]


def _preferences(summary: Entry) -> list[Block]:
    return [tables.preferences(summary), *(tables.lost_pairs(summary, e) for e in summary.get("preferences", ()))]


def _detailed(summary: Entry) -> list[str]:
    """One score of each metric to go into: of those that did not pass their gate, or else the gated, or else all."""
    gates = summary["gates"]
    wanted = {gate["score"] for gate in [gate for gate in gates if gate["verdict"] != "pass"] or gates}
    return leading_scores(
        (e["score"], e["signature"]) for e in summary["comparisons"] if not wanted or e["score"] in wanted
    )


def _leading(summary: Entry) -> dict[str, bool]:
    """The scores that a page goes into, and whether higher is better for each."""
    higher = {entry["score"]: entry["higher_is_better"] for entry in summary["comparisons"]}
    return {score: higher[score] for score in leading(higher, summary["gates"])}


def _signatures(summary: Entry) -> dict[str, str]:
    entries = [*summary["comparisons"], *summary.get("preferences", ())]
    return {entry.get("score", "preference"): entry["signature"] for entry in entries}


def _facts(summary: Entry) -> Iterator[str]:
    first, *others = summary["systems"].values()
    if not summary["paired"]:
        yield "unpaired" if others else f"{first['rows']['base']:,} and {first['rows']['new']:,} rows, unpaired"
    elif all(other["pairs"] == first["pairs"] for other in others):
        yield f"{counted(first['pairs'])}, paired by id"
    yield from tables.clustering(summary)
    if others:
        yield f"intervals corrected for {len(others) + 1} systems"


def _loss(entry: Entry) -> float:
    return np.inf if entry["delta"] is None else float(-entry["delta"] if entry["higher_is_better"] else entry["delta"])


def _distributions(comparison: Comparison, higher: Mapping[str, bool]) -> list[Chart]:
    charts = []
    for pairing in comparison._pairings:
        for score, higher_is_better in higher.items():
            before, after = values_of(pairing, comparison._results, score)
            samples = [ValueGroup(pairing.new.name, "new", after), ValueGroup(pairing.base.name, "base", before)]
            charts += histogram(score, direction(higher_is_better), samples)
            if not pairing.paired:
                continue
            with np.errstate(invalid="ignore"):
                change: Floats = after - before
            gain = change if higher_is_better else -change
            moved = [
                ValueGroup("worse rows", "bad", change[gain < 0]),
                ValueGroup("better rows", "good", change[gain > 0]),
            ]
            about, pairs = f"{pairing.new.name} minus {pairing.base.name}", int(np.isfinite(gain).sum())
            charts += histogram(f"{score}: rows that moved", about, moved, {"no change": 0}, pairs)
    return charts


def _scatters(pairing: Pairing, results: Mapping[str, Result], scores: Sequence[str]) -> Iterator[Chart]:
    values = {score: values_of(pairing, results, score) for score in scores}
    names = (pairing.base.name, "base"), (pairing.new.name, "new")
    return precision_and_recall([(*name, {s: both[i] for s, both in values.items()}) for i, name in enumerate(names)])

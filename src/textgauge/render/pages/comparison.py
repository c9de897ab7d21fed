"""The page of a comparison."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from textgauge.core.metric import Floats
from textgauge.core.scored import Scored
from textgauge.jobs.compare.job import Compared
from textgauge.jobs.compare.pairing import Pairing
from textgauge.render.comparison import clustering
from textgauge.render.pages.charts import Chart, Series, histogram, precision_and_recall
from textgauge.render.pages.comparison_rows import compared_listing, values_of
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
    Tone,
    Verdict,
    bars,
    count,
    direction,
    leading,
    p_value,
    rows_in_words,
)
from textgauge.render.pages.ranking import ranking_section, ranking_verdict
from textgauge.render.pages.run import ADDED_OR_LEFT_OUT

_CHANGES: Mapping[str | None, tuple[Tone, str]] = {
    "better": ("good", "Better"),
    "worse": ("bad", "Worse"),
    None: ("plain", "No clear change"),
}
_GATED = {
    "pass": "{new} is no worse than “{base}”, within the limits that were set.",
    "fail": "{new} is worse than “{base}”, by more than is allowed.",
    "inconclusive": "These rows cannot show whether {new} is close enough to “{base}”.",
}
_UNGATED: Mapping[frozenset[str], tuple[Tone, str, str]] = {
    frozenset(["better"]): ("good", "Better", "{new} scores better than “{base}”."),
    frozenset(["worse"]): ("bad", "Worse", "{new} scores worse than “{base}”."),
    frozenset(["better", "worse"]): ("unsure", "Mixed", "{new} is better than “{base}” in some ways, worse in others."),
    frozenset(): ("plain", "No clear change", "These rows show no clear difference between {new} and “{base}”."),
}
_QUANTILES = {"p5": "5%", "p25": "25%", "median": "median", "p75": "75%", "p95": "95%"}
_CHARACTERS_SHOWN = 500


def comparison_page(compared: Compared) -> Page:
    summary, results, pairings = compared
    entries, several = summary["comparisons"], len(summary["systems"]) > 1
    higher = {entry["score"]: entry["higher_is_better"] for entry in entries}
    leads = leading(higher, summary["gates"])
    detailed = [entry for score in leads for entry in entries if entry["score"] == score]
    sizes = " and ".join(f"{rows:,}" for rows in next(iter(summary["systems"].values()))["rows"].values())
    pairs = [system["pairs"] for system in summary["systems"].values()]
    preferences = summary.get("preferences", [])
    return Page(
        kind="Comparison",
        subject=f"{', '.join(summary['systems'])} against {summary['base']}",
        facts=[
            *([f"{rows_in_words(pairs[0])}, paired by id"] if summary["paired"] and len(set(pairs)) == 1 else []),
            *([] if summary["paired"] else ["unpaired" if several else f"{sizes} rows, unpaired"]),
            *clustering(summary),
            *([f"intervals corrected for {len(pairs)} systems"] if several else []),
        ],
        verdict=_verdict(summary, [entry for entry in detailed if entry["score"] == leads[0]]),
        cards=[] if several else [*map(_card, entries), *map(_preference_card, preferences)],
        warnings=summary["warnings"],
        sections=[
            ranking_section(summary.get("ranking", ()), leads),
            Section(
                "Systems",
                f"Each system's change from {summary['base']}. A bar that misses the dashed line is a clear change.",
                tables=[
                    _changes(
                        score, "system", [(e["system"], e) for e in sorted(entries, key=_loss) if e["score"] == score]
                    )
                    for score in (higher if several else ())
                ],
            ),
            Section(
                "The LLM's preference",
                f"Each pair was shown in both orders, and is a tie if the answers differed. The rate counts a tie as "
                f"half a win. The dashed line is an even rate. In a reason, the first is {summary['base']}.",
                tables=list(_preferences(preferences, summary["base"])),
            ),
            Section(
                "Distributions",
                "How the single rows scored, and how far each one moved."
                if summary["paired"]
                else "How the rows scored.",
                [chart for pairing in pairings for s in leads for chart in _spread(pairing, results, s, higher[s])],
                [] if pairings else [_quantiles(summary["base"], entry) for entry in detailed],
            ),
            Section(*ADDED_OR_LEFT_OUT, [c for pairing in pairings for c in _scatters(pairing, results, list(higher))]),
            Section(
                "Slices",
                "Clear changes come first. Each bar is an interval, widened for the number of slices, and the dashed "
                "line is no change.",
                tables=[table for entry in detailed for table in _slices(entry, several)],
            ),
        ],
        listing=compared_listing(pairings, results, {score: higher[score] for score in leads}) if results else None,
        signatures=[(e["score"], e["signature"]) for e in entries]
        + [("preference", e["signature"]) for e in preferences],
    )


def _verdict(summary: Entry, entries: Sequence[Entry]) -> Verdict:
    """`entries` are each system's, of the leading score."""
    gates, base = summary["gates"], summary["base"]
    reasons = [sentence for entry in entries for sentence in _observations(entry, gated=bool(gates))]
    preferences = summary.get("preferences", [])
    reasons += [f"The LLM prefers {e['system']} in {_tally(e)}." for e in preferences]
    if gates:
        at_issue = dict.fromkeys(gate["system"] for gate in gates if gate["verdict"] == summary["verdict"])
        headline = _said(_GATED[summary["verdict"]], list(at_issue), base)
        return Verdict(*GATES[summary["verdict"]], headline, [*(gate["reason"] for gate in gates), *reasons])
    if "ranking" in summary:
        return ranking_verdict(summary["ranking"], entries[0]["score"])
    moves = {
        system: frozenset(
            e["change"] for e in (*summary["comparisons"], *preferences) if e["system"] == system and e["change"]
        )
        for system in summary["systems"]
    }
    alike = {found: [system for system in moves if moves[system] == found] for found in moves.values()}
    headline = " ".join(_said(_UNGATED[found][2], systems, base) for found, systems in alike.items())
    reasons.append("No limit was set, so this is neither a pass nor a fail. Set one with --max-drop.")
    return Verdict(*_UNGATED[frozenset().union(*moves.values())][:2], headline, reasons)


def _said(sentence: str, systems: Sequence[str], base: str) -> str:
    new = "each of " * (len(systems) > 1) + ", ".join(f"“{system}”" for system in systems)
    said = sentence.format(new=new, base=base)
    return said[0].upper() + said[1:]


def _loss(entry: Entry) -> float:
    return np.inf if entry["delta"] is None else float(-entry["delta"] if entry["higher_is_better"] else entry["delta"])


def _observations(entry: Entry, gated: bool) -> Iterator[str]:
    scale, subject = _scale(entry), f"{entry['score']} of {entry['system']}"
    if entry["delta"] is None:
        yield f"{subject} cannot be compared, since no row has a score on both sides."
        return
    if not gated:
        yield f"{subject} is {scale(entry['new'])}, against {scale(entry['base'])}."
    if shift := entry["shift"]:
        counts = [f"{word} in {rows_in_words(shift[word])}" for word in ("worse", "better", "same") if shift[word]]
        yield f"{subject} is {', '.join(counts).replace('same', 'the same')}."
    if worse := [f"{part['column']} is {part['value']}" for part in entry["slices"] if part["change"] == "worse"]:
        more = f", and in {len(worse) - 3:,} more" if len(worse) > 3 else ""
        yield f"It is clearly worse where {', where '.join(worse[:3])}{more}."


def _scale(entry: Entry) -> Scale:
    return Scale.of([entry["base"], entry["new"]])


def _badge(entry: Entry) -> Cell:
    tone, word = _CHANGES[entry["change"]]
    return Cell("badge", word, tone)


def _card(entry: Entry) -> Card:
    scale = _scale(entry)
    lines = [f"from {scale(entry['base'])} to {scale(entry['new'])}"]
    lines += [f"95% interval: {scale.span(entry, '+')}"] if entry["low"] is not None else []
    return Card(
        entry["score"], scale(entry["delta"], "+"), [*lines, direction(entry["higher_is_better"])], _badge(entry)
    )


def _tally(entry: Entry) -> str:
    return f"{rows_in_words(entry['wins'])} and the base in {entry['losses']:,}, with {entry['ties']:,} tied"


def _preference_card(entry: Entry) -> Card:
    scale = Scale(4)
    lines = [", ".join(f"{key} {entry[key]:,}" for key in ("wins", "ties", "losses"))]
    lines += [f"95% interval: {scale.span(entry)}"] if entry["low"] is not None else []
    return Card("preferred by the LLM", scale(entry["rate"]), [*lines, "0.5 is even"], _badge(entry))


def _preferences(entries: Sequence[Entry], base: str) -> Iterator[Table]:
    if not entries:
        return
    counts = ("wins", "ties", "losses", "inconsistent", "unscored")
    drawn = bars(entries, 0.5, "rate", [_badge(entry).tone for entry in entries])
    rows: Cells = [
        [e["system"], Scale(4).cell(e, "rate"), _badge(e), bar, *(count(e[key]) for key in counts), p_value(e["p"])]
        for e, bar in zip(entries, drawn, strict=True)
    ]
    yield Table(f"against {base}", ["system", "rate", "", "", *counts, "p"], rows)
    for entry in entries:
        if lost := [[r[key] for key in ("id", "base_candidate", "new_candidate", "reason")] for r in entry["worst"]]:
            shown = [[text[:_CHARACTERS_SHOWN] + "…" * (len(text) > _CHARACTERS_SHOWN) for text in row] for row in lost]
            yield Table(f"Pairs that {entry['system']} lost", ["id", base, entry["system"], "reason"], shown)


def _changes(title: str, heading: str, parts: Sequence[tuple[str, Entry]]) -> Table:
    entries = [entry for _, entry in parts]
    scale = Scale.of([entry[side] for entry in entries for side in ("base", "new")])
    drawn = bars(entries, 0, "delta", [_badge(entry).tone for entry in entries])
    rows: Cells = [
        [
            label,
            scale.cell(entry, "delta", "+"),
            _badge(entry),
            bar,
            *(Cell("number", scale(entry[side])) for side in ("base", "new")),
            p_value(entry["p"]),
            count(entry["rows"]["new"]),
        ]
        for (label, entry), bar in zip(parts, drawn, strict=True)
    ]
    return Table(title, [heading, "change", "", "", "base", "new", "p", "rows"], rows)


def _slices(entry: Entry, several: bool) -> Iterator[Table]:
    subject = f"{entry['score']} of {entry['system']}" if several else entry["score"]
    for column in dict.fromkeys(part["column"] for part in entry["slices"]):
        parts = [(part["value"], part) for part in entry["slices"] if part["column"] == column]
        yield _changes(f"{subject} by {column}", column, parts)


def _quantiles(base: str, entry: Entry) -> Table:
    sides = zip((base, entry["system"]), entry["quantiles"].values(), strict=True)
    rows: Cells = [
        [name, *(Cell("number", _scale(entry)(own and own[key])) for key in _QUANTILES)] for name, own in sides
    ]
    return Table(entry["score"], ["system", *_QUANTILES.values()], rows)


def _spread(pairing: Pairing, results: Mapping[str, Scored], score: str, higher_is_better: bool) -> list[Chart]:
    before, after = values_of(pairing, results, score)
    series = [Series(pairing.new.name, "new", after), Series(pairing.base.name, "base", before)]
    charts = histogram(score, direction(higher_is_better), series)
    if pairing.paired:
        with np.errstate(invalid="ignore"):
            change: Floats = after - before
        gain = change if higher_is_better else -change
        moved = [Series("worse rows", "bad", change[gain < 0]), Series("better rows", "good", change[gain > 0])]
        about = f"{pairing.new.name} minus {pairing.base.name}"
        charts += histogram(f"{score}: rows that moved", about, moved, {"no change": 0}, int(np.isfinite(gain).sum()))
    return charts


def _scatters(pairing: Pairing, results: Mapping[str, Scored], scores: Sequence[str]) -> Iterator[Chart]:
    values = {score: values_of(pairing, results, score) for score in scores}
    names = (pairing.base.name, "base"), (pairing.new.name, "new")
    return precision_and_recall([(*name, {s: both[i] for s, both in values.items()}) for i, name in enumerate(names)])

"""How systems differ from a base: the order of the tables, the charts, and the conclusion in words."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from textgauge.analysis.comparison import Comparison, Pairing
from textgauge.analysis.primary_score import featured_scores, leading_scores
from textgauge.core.spelling import option
from textgauge.render.charts import Chart, ValueGroup, histogram, precision_section
from textgauge.render.document import Block, Conclusion, Document, Entry, Note, Page, Section, Table, Tone
from textgauge.render.documents import comparison_tables as tables
from textgauge.render.row_listing import compared_listing
from textgauge.render.wording import (
    P_VALUE,
    VERDICT_BADGES,
    causes_section,
    causes_table,
    counted,
    deciding_gates,
    direction,
    gate_notes,
    name_list,
    usage_note,
)

_GATED = {
    "pass": "Against “{base}”, {new} is within the limit on {scores}.",
    "fail": "{new} is worse than “{base}” on {scores}, by more than is allowed.",
    "inconclusive": "These rows cannot show whether {new} is close enough to “{base}” on {scores}.",
}
_UNGATED = {
    "Better": "{new} scores better than “{base}” on {better}.",
    "Worse": "{new} scores worse than “{base}” on {worse}.",
    "Mixed": "{new} scores better than “{base}” on {better}, and worse on {worse}.",
    "No clear change": "These rows show no clear difference between {new} and “{base}” on {every}.",
}
_TONES: dict[str, Tone] = {"Better": "good", "Worse": "bad", "Mixed": "unsure", "No clear change": "plain"}
_MOST_SLICES_NAMED = 3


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
    charts = _distributions(comparison._pairings, higher) if len(summary["systems"]) == 1 else []
    return [tables.changes(summary, entries), tables.preferences(summary), *slices, *charts]


def page(comparison: Comparison, name: str) -> Page:
    """A page that is made from a summary alone has tables in place of the charts and the rows."""
    summary: Entry = comparison.summary
    pairings, base = comparison._pairings, summary["base"]
    entries, several, higher = summary["comparisons"], len(summary["systems"]) > 1, _leading(summary)
    detailed = [entry for score in higher for entry in entries if entry["score"] == score]
    scores = list(dict.fromkeys(entry["score"] for entry in entries))
    best_first = sorted(entries, key=_loss) if several else []
    return Page(
        kind="Comparison",
        subject=f"{', '.join(summary['systems'])} against {base}",
        facts=list(_facts(summary)),
        verdict=_conclusion(summary, next(iter(higher), None)),
        cards=[] if several else [tables.changes(summary, entries), tables.preferences(summary)],
        warnings=summary["warnings"],
        sections=[
            causes_section(_causes(summary)),
            Section(
                "Flips",
                f"The rows that passed in “{base}” and fail now.",
                blocks=[tables.worst_rows(summary, entry) for entry in entries if "flips" in entry],
            ),
            Section(
                "Ranking",
                "Each bar spans the ranks that a system could have, from first place at the dashed line. "
                "With 95% confidence, every system's true rank is within its bar.",
                blocks=[tables.ranking(summary, score) for score in higher if "ranking" in summary],
            ),
            Section(
                "Systems",
                f"Each system's change from “{base}”. A change is clear if its bar does not cross the dashed line.",
                blocks=[tables.changes(summary, [e for e in best_first if e["score"] == score]) for score in scores],
            ),
            Section(
                "The LLM's preference",
                "The LLM saw each pair in both orders. If it chose differently, that is a tie, which counts as "
                "half a win. At the dashed line, neither system is preferred.",
                blocks=_preferences(summary),
            ),
            Section(
                "Distributions",
                f"How individual rows scored{', and how far each one moved' if summary['paired'] else ''}.",
                _distributions(pairings, higher),
                [] if pairings else [tables.quantiles(summary, entry) for entry in detailed],
            ),
            precision_section(scores, *(partial(_groups, pairing) for pairing in pairings)),
            Section(
                "Slices",
                "Clear changes come first. Each bar is an interval, widened for the number of slices, and the dashed "
                "line is no change.",
                blocks=[tables.slices(summary, entry) for entry in detailed],
            ),
        ],
        listing=compared_listing(pairings, higher) if pairings and higher else None,
        signatures=_signatures(summary),
        terms=P_VALUE,
    )


def _rankings(summary: Entry) -> Iterator[Block]:
    yield from (tables.ranking(summary, score) for score in _detailed(summary))
    yield Note(["With 95% confidence, every system's true rank is among its possible ranks."], "faint")


def _changes(summary: Entry) -> Iterator[Block]:
    entries, systems, detailed = summary["comparisons"], len(summary["systems"]), _detailed(summary)
    yield tables.changes(summary, entries)
    if systems > 1:
        advice = f" {option('rank', True)} puts them all in order." if entries else ""
        yield Note([f"Intervals and p-values allow for testing {systems} systems at once.{advice}"], "faint")
    for entry in entries:
        if entry["score"] in detailed and entry["delta"] is not None:
            yield tables.quantiles(summary, entry)
            yield tables.slices(summary, entry)
            yield tables.worst_rows(summary, entry)
        elif "flips" in entry:
            yield tables.worst_rows(summary, entry)


def _causes(summary: Entry) -> list[Table]:
    return [causes_table(label, systems) for label, systems in summary.get("causes", {}).items()]


def _preferences(summary: Entry) -> list[Block]:
    return [tables.preferences(summary), *(tables.lost_pairs(summary, e) for e in summary.get("preferences", ()))]


def _detailed(summary: Entry) -> list[str]:
    """The scores that a terminal goes into, one a metric: those that did not pass, or else the gated, or else any."""
    gates = summary["gates"]
    wanted = {gate["score"] for gate in gates if gate["verdict"] != "pass"} or {gate["score"] for gate in gates}
    return leading_scores(
        (e["score"], e["signature"]) for e in summary["comparisons"] if not wanted or e["score"] in wanted
    )


def _leading(summary: Entry) -> dict[str, bool]:
    """The scores that a page goes into, and whether higher is better for each."""
    higher = {entry["score"]: entry["higher_is_better"] for entry in summary["comparisons"]}
    return {score: higher[score] for score in featured_scores(higher, summary["gates"])}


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
        yield f"intervals allow for testing {len(others) + 1} systems at once"


def _loss(entry: Entry) -> float:
    """How much worse the system is than the base. One that cannot be compared counts as the worst."""
    if entry["delta"] is None:
        return np.inf
    return float(-entry["delta"] if entry["higher_is_better"] else entry["delta"])


def _groups(pairing: Pairing, score: str) -> list[ValueGroup]:
    """The new system's values of a score, and then the base's."""
    return [
        ValueGroup(pairing.after.values(score), pairing.new.name),
        ValueGroup(pairing.before.values(score), pairing.base.name, "base"),
    ]


def _distributions(pairings: Sequence[Pairing], higher: Mapping[str, bool]) -> list[Chart]:
    """Histograms of both sides' scores and, where the rows are paired, of their changes."""
    charts = []
    for pairing in pairings:
        for score, higher_is_better in higher.items():
            new, base = _groups(pairing, score)
            charts += histogram(score, direction(higher_is_better), [new, base])
            if not pairing.paired:
                continue
            with np.errstate(invalid="ignore"):
                change = new.values - base.values
            gain = change if higher_is_better else -change
            worse = ValueGroup(change[gain < 0], "worse rows", "bad")
            better = ValueGroup(change[gain > 0], "better rows", "good")
            about, pairs = f"{new.name} minus {base.name}", int(np.isfinite(gain).sum())
            charts += histogram(f"{score}: rows that moved", about, [worse, better], {"no change": 0}, pairs)
    return charts


def _conclusion(summary: Entry, score: str | None) -> Conclusion:
    """What the page says first. Its reasons go into `score`, which is None if only a preference was asked for."""
    entries = [entry for entry in summary["comparisons"] if entry["score"] == score]
    reasons = [sentence for entry in entries for sentence in _observations(entry, gated=bool(summary["gates"]))]
    reasons += [
        f"The LLM prefers “{e['system']}” in {counted(e['wins'])} and the base in {e['losses']:,}, "
        f"with {e['ties']:,} tied."
        for e in summary.get("preferences", ())
    ]
    if summary["gates"]:
        return _gated(summary, [*(gate["reason"] for gate in summary["gates"]), *reasons])
    if "ranking" in summary:
        return _ranked([entry for entry in summary["ranking"] if entry["score"] == score])
    reasons.append(f"No limit was set, so this is neither a pass nor a fail. Set one with {option('max_drop')}.")
    return _ungated(summary, reasons)


def _gated(summary: Entry, reasons: Sequence[str]) -> Conclusion:
    """The gates' verdict. A pass still tells of the scores that are clearly worse."""
    verdict, gates = summary["verdict"], deciding_gates(summary)
    badge, sentence = VERDICT_BADGES[verdict], _GATED[verdict]
    worse = [entry for entry in summary["comparisons"] if entry["change"] == "worse"] if verdict == "pass" else []
    tolerated = [entry for entry in worse if tables.is_tolerated(summary, entry)]
    if tolerated:
        sentence = "{new} is worse than “{base}” on {scores}, but within the limit."
    elif verdict == "fail" and any(gate["kind"] == "max_flips" for gate in gates):
        # The mean may even have improved.
        gates = [gate for gate in gates if gate["kind"] == "max_flips"]
        sentence = "{new} fails too many rows that “{base}” passed, on {scores}."
    headline = _about_entries(sentence, tolerated or gates, summary["base"])
    if unlimited := [entry for entry in worse if entry not in tolerated]:
        headline += " " + _about_entries("{new} is worse on {scores}, where no limit was set.", unlimited)
    return Conclusion("caution" if worse else badge.tone, badge.text, headline, reasons)


def _ungated(summary: Entry, reasons: Sequence[str]) -> Conclusion:
    """Which scores are clearly better or worse, in one sentence for all the systems that changed alike."""
    preferences = [entry | {"score": "the LLM's preference"} for entry in summary.get("preferences", ())]
    entries = [*summary["comparisons"], *preferences]
    alike: dict[tuple[str, str], list[str]] = {}
    for system in summary["systems"]:
        own = [entry for entry in entries if entry["system"] == system]
        better = name_list(entry["score"] for entry in own if entry["change"] == "better")
        worse = name_list(entry["score"] for entry in own if entry["change"] == "worse")
        alike.setdefault((better, worse), []).append(system)
    words = {"base": summary["base"], "every": name_list(entry["score"] for entry in entries)}
    headline = " ".join(
        _about_systems(_UNGATED[_outcome(bool(better), bool(worse))], systems, better=better, worse=worse, **words)
        for (better, worse), systems in alike.items()
    )
    changes = {entry["change"] for entry in entries}
    outcome = _outcome("better" in changes, "worse" in changes)
    return Conclusion(_TONES[outcome], outcome, headline, reasons)


def _outcome(any_better: bool, any_worse: bool) -> str:
    if any_better:
        return "Mixed" if any_worse else "Better"
    return "Worse" if any_worse else "No clear change"


def _ranked(entries: Sequence[Entry]) -> Conclusion:
    first, *rest = entries
    system, score = first["system"], first["score"]
    rivals = ", ".join(f"“{entry['system']}”" for entry in rest if entry["system"] not in first["better_than"])
    if not rivals:
        return Conclusion("good", "Clear leader", f"“{system}” clearly has the best {score}.")
    headline = f"“{system}” comes first by {score}, but is not clearly ahead of all the others."
    return Conclusion(
        "plain", "No clear leader", headline, [f"These rows do not show that it is better than {rivals}."]
    )


def _about_entries(sentence: str, entries: Sequence[Entry], base: str = "") -> str:
    """Fill a sentence with the systems and the scores of some gates or comparisons."""
    scores = name_list(entry["score"] for entry in entries)
    return _about_systems(sentence, [entry["system"] for entry in entries], base=base, scores=scores)


def _about_systems(sentence: str, systems: Sequence[str], **words: str) -> str:
    """Fill a sentence, in which `{new}` stands for the systems."""
    names = ", ".join(f"“{system}”" for system in dict.fromkeys(systems))
    said = sentence.format(new=f"each of {names}" if len(set(systems)) > 1 else names, **words)
    return said[0].upper() + said[1:]


def _observations(entry: Entry, gated: bool) -> Iterator[str]:
    """Sentences on how many rows moved, and on the slices that are clearly worse."""
    scale, subject = tables.scale_of(entry), tables.subject_of(entry)
    if entry["delta"] is None:
        yield f"{subject} cannot be compared, since no row has a score on both sides."
        return
    if not gated:
        yield f"{subject} is {scale(entry['new'])}, against {scale(entry['base'])} for the base."
    if shift := entry["shift"]:
        words = {"worse": "worse", "better": "better", "same": "the same"}
        counts = [f"{word} in {counted(shift[key])}" for key, word in words.items() if shift[key]]
        yield f"{subject} is {', '.join(counts)}."
    if worse := [f"{part['column']} is {part['value']}" for part in entry["slices"] if part["change"] == "worse"]:
        more = f", and in {len(worse) - _MOST_SLICES_NAMED:,} more" if len(worse) > _MOST_SLICES_NAMED else ""
        yield f"It is clearly worse where {', where '.join(worse[:_MOST_SLICES_NAMED])}{more}."

"""What a comparison's page says first: whether the new systems are better or worse, and on which scores."""

from collections.abc import Iterator, Sequence

from textgauge.core.spelling import option
from textgauge.render.document import Conclusion, Entry, Tone
from textgauge.render.documents.comparison_tables import is_tolerated, scale_of, subject_of
from textgauge.render.documents.shared import VERDICT_BADGES, deciding_gates
from textgauge.render.wording import counted, listed

_GATED = {
    "pass": "Against “{base}”, {new} is within the limit on {scores}.",
    "fail": "{new} is worse than “{base}” on {scores}, by more than is allowed.",
    "inconclusive": "These rows cannot show whether {new} is close enough to “{base}” on {scores}.",
}
# By whether any score is clearly better, and whether any is clearly worse.
_UNGATED: dict[tuple[bool, bool], tuple[Tone, str, str]] = {
    (True, False): ("good", "Better", "{new} scores better than “{base}” on {better}."),
    (False, True): ("bad", "Worse", "{new} scores worse than “{base}” on {worse}."),
    (True, True): ("unsure", "Mixed", "{new} scores better than “{base}” on {better}, and worse on {worse}."),
    (False, False): (
        "plain",
        "No clear change",
        "These rows show no clear difference between {new} and “{base}” on {every}.",
    ),
}
_MOST_SLICES_NAMED = 3


def conclusion(summary: Entry, score: str | None) -> Conclusion:
    """The reasons go into `score`. There is none where only an LLM's preference was asked for."""
    entries = [entry for entry in summary["comparisons"] if entry["score"] == score]
    reasons = [sentence for entry in entries for sentence in _observations(entry, gated=bool(summary["gates"]))]
    reasons += [
        f"The LLM prefers {e['system']} in {counted(e['wins'])} and the base in {e['losses']:,}, "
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
    verdict, base, gates = summary["verdict"], summary["base"], deciding_gates(summary)
    tone, sentence = VERDICT_BADGES[verdict].tone, _GATED[verdict]
    worse = [entry for entry in summary["comparisons"] if entry["change"] == "worse"] if verdict == "pass" else []
    tolerated = [entry for entry in worse if is_tolerated(summary, entry)]
    if tolerated:
        sentence = "{new} is worse than “{base}” on {scores}, but within the limit."
    elif verdict == "fail" and any(gate["kind"] == "max_flips" for gate in gates):
        # The mean may even have improved.
        gates = [gate for gate in gates if gate["kind"] == "max_flips"]
        sentence = "{new} fails too many rows that “{base}” passed, on {scores}."
    named = tolerated or gates
    headline = _said(
        sentence, [one["system"] for one in named], base=base, scores=listed(one["score"] for one in named)
    )
    if unlimited := [entry for entry in worse if entry not in tolerated]:
        sentence, scores = "{new} is worse on {scores}, where no limit was set.", listed(e["score"] for e in unlimited)
        headline += f" {_said(sentence, [entry['system'] for entry in unlimited], scores=scores)}"
    return Conclusion("caution" if worse else tone, VERDICT_BADGES[verdict].text, headline, reasons)


def _ungated(summary: Entry, reasons: Sequence[str]) -> Conclusion:
    entries = [
        *summary["comparisons"],
        *(e | {"score": "the LLM's preference"} for e in summary.get("preferences", ())),
    ]
    alike: dict[tuple[str, str], list[str]] = {}
    for system in summary["systems"]:
        better, worse = (
            listed(entry["score"] for entry in entries if (entry["system"], entry["change"]) == (system, change))
            for change in ("better", "worse")
        )
        alike.setdefault((better, worse), []).append(system)
    words = {"base": summary["base"], "every": listed(entry["score"] for entry in entries)}
    headline = " ".join(
        _said(_UNGATED[bool(better), bool(worse)][2], systems, better=better, worse=worse, **words)
        for (better, worse), systems in alike.items()
    )
    tone, word, _ = _UNGATED[any(better for better, _ in alike), any(worse for _, worse in alike)]
    return Conclusion(tone, word, headline, reasons)


def _ranked(entries: Sequence[Entry]) -> Conclusion:
    first, *rest = entries
    system, score = first["system"], first["score"]
    rivals = ", ".join(f"“{entry['system']}”" for entry in rest if entry["system"] not in first["better_than"])
    if not rivals:
        return Conclusion("good", "Clear leader", f"“{system}” clearly has the best {score}.")
    headline = f"“{system}” comes first by {score}, but is not clearly ahead of all the others."
    return Conclusion("plain", "No clear leader", headline, [f"These rows cannot tell it from {rivals}."])


def _said(sentence: str, systems: Sequence[str], **words: str) -> str:
    names = ", ".join(f"“{system}”" for system in dict.fromkeys(systems))
    said = sentence.format(new=f"each of {names}" if len(set(systems)) > 1 else names, **words)
    return said[0].upper() + said[1:]


def _observations(entry: Entry, gated: bool) -> Iterator[str]:
    scale, subject = scale_of(entry), subject_of(entry)
    if entry["delta"] is None:
        yield f"{subject} cannot be compared, since no row has a score on both sides."
        return
    if not gated:
        yield f"{subject} is {scale(entry['new'])}, against {scale(entry['base'])}."
    if shift := entry["shift"]:
        words = {"worse": "worse", "better": "better", "same": "the same"}
        counts = [f"{word} in {counted(shift[key])}" for key, word in words.items() if shift[key]]
        yield f"{subject} is {', '.join(counts)}."
    if worse := [f"{part['column']} is {part['value']}" for part in entry["slices"] if part["change"] == "worse"]:
        more = f", and in {len(worse) - _MOST_SLICES_NAMED:,} more" if len(worse) > _MOST_SLICES_NAMED else ""
        yield f"It is clearly worse where {', where '.join(worse[:_MOST_SLICES_NAMED])}{more}."

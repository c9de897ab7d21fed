"""The ranking of systems on a comparison's page."""

from collections.abc import Iterator, Sequence

from textgauge.render.comparison import rank_range
from textgauge.render.pages.parts import Cell, Cells, Entry, Scale, Section, Table, Verdict, bars, count


def ranking_verdict(ranking: Sequence[Entry], score: str) -> Verdict:
    first, *rest = (entry for entry in ranking if entry["score"] == score)
    rivals = ", ".join(f"“{entry['system']}”" for entry in rest if entry["system"] not in first["better_than"])
    if not rivals:
        return Verdict("good", "Clear leader", f"“{first['system']}” clearly has the best {score}.", [])
    headline = f"“{first['system']}” comes first by {score}, but is not clearly ahead of all the others."
    return Verdict("plain", "No clear leader", headline, [f"These rows cannot tell it from {rivals}."])


def ranking_section(ranking: Sequence[Entry], scores: Sequence[str]) -> Section:
    return Section(
        "Ranking",
        "Each bar spans the ranks that a system could have, from first place at the dashed line. "
        "All the bars of a score hold together with 95% confidence.",
        tables=list(_tables(ranking, scores)) if ranking else [],
    )


def _tables(ranking: Sequence[Entry], scores: Sequence[str]) -> Iterator[Table]:
    for score in scores:
        entries = [entry for entry in ranking if entry["score"] == score]
        scale = Scale.of([entry["value"] for entry in entries])
        drawn = bars([{"low": e["best_rank"], "value": e["rank"], "high": e["worst_rank"]} for e in entries], 1)
        rows: Cells = [
            [
                entry["system"],
                count(entry["rank"]),
                Cell("number", scale(entry["value"])),
                Cell("number", rank_range(entry)),
                bar,
                count(entry["rows"]),
            ]
            for entry, bar in zip(entries, drawn, strict=True)
        ]
        yield Table(score, ["system", "rank", "value", "possible ranks", "", "rows"], rows)

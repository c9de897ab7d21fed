"""The page of a calibration."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from textgauge.analysis.worst_rows import Excerpt
from textgauge.core.scored import Scored
from textgauge.jobs.calibrate.ratings import Ratings
from textgauge.render.pages.charts import Chart, Series, curve, histogram, precision_and_recall
from textgauge.render.pages.page import Page
from textgauge.render.pages.parts import (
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
from textgauge.render.pages.rows import MOST_ROWS, Column, Listing, column_names, single_lines
from textgauge.render.pages.run import ADDED_OR_LEFT_OUT
from textgauge.stats.agreement import ranks

_VERDICTS: Mapping[str, tuple[Tone, str, str]] = {
    "trust": ("good", "Trust", "The score “{}” follows people closely here."),
    "partly": ("unsure", "Trust in part", "The score “{}” can be used here, with care."),
    "distrust": ("bad", "Do not trust", "The score “{}” cannot stand in for people here."),
    "unknown": ("plain", "Unknown", "These ratings cannot show whether “{}” follows people."),
}
_MEASURES = {"spearman": "Spearman", "pearson": "Pearson", "kendall": "Kendall", "auc": "AUC"}
_SHARE = Scale(3)


def calibration_page(name: str, summary: Entry, scored: Scored | None = None, ratings: Ratings | None = None) -> Page:
    """From a summary alone, it has no histograms and no rows."""
    scores, best, labels = summary["scores"], summary["best"], summary["kind"] == "labels"
    keys = ["auc"] if labels else ["spearman", "pearson", "kendall"]
    leads = list(dict.fromkeys([best, *leading(scores)]))
    tone, word, headline = _VERDICTS[scores[best]["verdict"]]
    meaning = (
        "AUC is the chance that a good row scores better than a bad one: 0.5 is guessing, and 1 is perfect."
        if labels
        else "A correlation of 0 is no agreement, and 1 is perfect (or −1, where only one side counts faults)."
    )
    return Page(
        kind="Calibration",
        subject=f"{name} against {summary['human']['column']}",
        facts=[
            f"{summary['rated']:,} of {rows_in_words(summary['rows'])} {'labelled' if labels else 'rated'}",
            *([f"clustered by {summary['cluster']}"] if summary["cluster"] else []),
        ],
        verdict=Verdict(tone, word, headline.format(best), [summary["recommendation"]]),
        cards=[_card(score, entry, keys[0]) for score, entry in scores.items()],
        warnings=summary["warnings"],
        sections=[
            *([_policy(summary["policy"])] if "policy" in summary else []),
            Section(
                "Agreement",
                f"{meaning} Below each figure is its 95% interval.",
                [chart for score in leads for chart in _reliability(summary, score)],
                [_agreement("With people, row by row", "score", scores, keys), *_decisions(summary, keys[0])],
            ),
            Section(
                "Distributions",
                "A useful score sets the rows that people liked apart from the others.",
                [chart for s in leads for chart in _spread(scored, ratings, s, scores[s])]
                if scored and ratings
                else [],
            ),
            Section(
                *ADDED_OR_LEFT_OUT,
                list(precision_and_recall([("", "new", {s: scored[s] for s in scores})])) if scored else [],
            ),
            Section(
                "Bias",
                "How much better a kind of row scores than other rows that people rate alike.",
                tables=[_bias(score, scores[score]) for score in leads],
            ),
            Section(
                "Slices",
                "A score can follow people for one kind of row and fail for another. The weakest slices come first.",
                tables=[*_systems(summary, leads), *_slices(summary, leads, keys)],
            ),
        ],
        listing=_listing(summary, scored, ratings, leads) if scored and ratings else None,
        signatures=[(score, entry["signature"]) for score, entry in scores.items()],
    )


def _card(score: str, entry: Entry, key: str) -> Card:
    tone, word, _ = _VERDICTS[entry["verdict"]]
    lines = [f"{_MEASURES[key]}, on {rows_in_words(entry['rows'])}"]
    lines += [f"95% interval: {_SHARE.span(entry[key])}"] if entry[key]["low"] is not None else []
    return Card(score, _SHARE(entry[key]["value"]), lines, Cell("badge", word, tone))


def _policy(policy: Entry) -> Section:
    if not policy["score"]:
        table = Table("No policy", ["labelled rows", "clusters"], [[count(policy["rows"]), count(policy["clusters"])]])
    else:
        counts = policy["held_out"]
        rows: Cells = [
            [key, line, count(counts[key]["rows"]), count(counts[key]["wrong"])]
            for key in ("accept", "reject")
            for line in policy[key]
        ]
        table = Table(f"On {counts['rows']:,} held-out rows", ["decision", "line", "rows", "wrong"], rows)
    return Section("Policy", policy["advice"], tables=[table])


def _agreement(title: str, heading: str, parts: Mapping[str, Entry], keys: Sequence[str]) -> Table:
    drawn = bars([entry[keys[0]] for entry in parts.values()], 0.5 if keys[0] == "auc" else 0)
    rows: Cells = [
        [label, *(_SHARE.cell(entry[key]) for key in keys), bar, count(entry["rows"])]
        for (label, entry), bar in zip(parts.items(), drawn, strict=True)
    ]
    return Table(
        title, [heading, *map(_MEASURES.__getitem__, keys), f"{_MEASURES[keys[0]]} against chance", "rows"], rows
    )


def _decisions(summary: Entry, key: str) -> Iterator[Table]:
    scores, shares = summary["scores"], ("accuracy", "precision", "recall")
    if cut := {score: entry for score, entry in scores.items() if entry.get("threshold") is not None}:
        yield Table(
            "Thresholds, measured on rows that did not choose them",
            ["score", "pass at", "decided rightly", "of passed rows, good", "of good rows, passed"],
            [
                [score, _threshold(entry), *(_SHARE.cell(entry[share]) for share in shares)]
                for score, entry in cut.items()
            ],
        )
    if summary["comparisons"]:
        yield Table(
            "One score against another",
            ["first", "second", f"first's lead in {_MEASURES[key]}", "p", "better"],
            [
                [c["first"], c["second"], _SHARE.cell(c[key], sign="+"), p_value(c["p"]), c["better"] or "not shown"]
                for c in summary["comparisons"]
            ],
        )
    if summary["rated"] < summary["rows"]:
        means = {"ratings alone": summary["human"]["mean"]}
        means |= {f"ratings and {score}": entry["human_mean"] for score, entry in scores.items()}
        rows: Cells = [[source, _SHARE.cell(mean)] for source, mean in means.items()]
        yield Table(f"People's mean over all {summary['rows']:,} rows", ["estimated from", "mean"], rows)


def _threshold(entry: Entry) -> str:
    return f"{entry['threshold']} or {'more' if entry['higher_is_better'] else 'less'}"


def _guides(entry: Entry) -> dict[str, float]:
    return {} if entry.get("threshold") is None else {f"pass at {_threshold(entry)}": entry["threshold"]}


def _reliability(summary: Entry, score: str) -> list[Chart]:
    entry = summary["scores"][score]
    axes = direction(entry["higher_is_better"]), "share of yes" if summary["kind"] == "labels" else "people's mean"
    points = [(part["score"], part["human"]) for part in entry["reliability"]]
    return curve(f"What people said, by {score}", axes, points, _guides(entry))


def _spread(scored: Scored, ratings: Ratings, score: str, entry: Entry) -> list[Chart]:
    values, quality = scored[score][ratings.rated], ratings.quality[ratings.rated]
    good = quality > 0.5 if ratings.labels else quality >= quality.mean()
    names = ("good rows", "bad rows") if ratings.labels else ("rows rated high", "rows rated low")
    series = [Series(names[0], "new", values[good]), Series(names[1], "base", values[~good])]
    return histogram(score, direction(entry["higher_is_better"]), series, _guides(entry))


def _bias(score: str, entry: Entry) -> Table:
    gains = {"the longer half": entry["bias"]["length"]}
    systems = sorted(entry["bias"]["systems"].items(), key=lambda pair: not pair[1]["biased"])
    gains |= {f"system {system}": gain for system, gain in systems}
    scale = Scale.of([part["score"] for part in entry["reliability"]])
    badges = [Cell("badge", "Biased", "bad") if g["biased"] else Cell("badge", "Not clearly") for g in gains.values()]
    drawn = bars(list(gains.values()), 0, tones=[badge.tone for badge in badges])
    rows: Cells = [
        [kind, badge, scale.cell(gain, sign="+"), bar]
        for (kind, gain), badge, bar in zip(gains.items(), badges, drawn, strict=True)
    ]
    return Table(score, ["rows", "", "gain", ""], rows)


def _systems(summary: Entry, leads: Sequence[str]) -> Iterator[Table]:
    for score in leads:
        if (level := summary["scores"][score].get("system_level")) and level["systems"]:
            scale = Scale.of([system["score"] for system in level["systems"].values()])
            rows: Cells = [
                [name, Cell("number", scale(own["score"])), Cell("number", _SHARE(own["human"])), count(own["rows"])]
                for name, own in level["systems"].items()
            ]
            title = f"{score} by system: it orders {level['pairs_alike']} of {level['pairs']} pairs as people do"
            yield Table(title, ["system", score, "people's mean", "rows"], rows)


def _slices(summary: Entry, leads: Sequence[str], keys: Sequence[str]) -> Iterator[Table]:
    for column, slices in summary.get("by", {}).items():
        for score in leads:
            alike = summary["scores"][score]["higher_is_better"] == summary["human"]["higher_is_better"]
            sign = 1 if alike or keys[0] == "auc" else -1
            every = [(label, part["scores"][score]) for label, part in slices.items()]
            values = np.array([entry[keys[0]]["value"] for _, entry in every], dtype=float)
            parts = dict(every[i] for i in np.argsort(sign * values, kind="stable"))
            mean = summary["mean_by"][column][score][keys[0]]["value"]
            table = _agreement(f"{score} by {column}: mean {_MEASURES[keys[0]]} {_SHARE(mean)}", column, parts, keys)
            rows = [[*row, _SHARE.cell(slices[label]["human"])] for label, row in zip(parts, table.rows, strict=True)]
            yield Table(table.title, [*table.headings, "people's mean"], rows)


def _listing(summary: Entry, scored: Scored, ratings: Ratings, leads: Sequence[str]) -> Listing:
    columns = [
        Column(score, scored[score], higher_is_better=summary["scores"][score]["higher_is_better"])
        for score in column_names(list(summary["scores"]), leads)
    ]
    both = np.flatnonzero(~np.isnan(columns[0].values + ratings.values))
    gap = np.full(len(scored), np.nan)
    gap[both] = 50 * abs(ranks(columns[0].merit[both]) - ranks(ratings.quality[both]))
    order = Column("rank gap, %", gap, higher_is_better=False)
    places = ratings.rated[np.argsort(order.merit[ratings.rated], kind="stable")[:MOST_ROWS]].tolist()
    slices = {column: np.empty(len(scored), object) for column in ratings.slices}
    for column, parts in ratings.slices.items():
        for label, rows in parts.items():
            slices[column][rows] = label
    lines = single_lines(Excerpt(scored, places, leads[0]), places, {c: each.tolist() for c, each in slices.items()})
    people = Column(ratings.name, ratings.values, higher_is_better=ratings.higher_is_better)
    return Listing([order, people, *columns], order, lines, f"on which people and “{leads[0]}” differ most")

"""How well each score agrees with people."""

import textwrap
from collections.abc import Sequence

import numpy as np

from textgauge.analysis.calibration import Calibration, Ratings
from textgauge.analysis.primary_score import featured_scores
from textgauge.core.result import Result
from textgauge.render.charts import Chart, ValueGroup, curve, histogram, precision_section
from textgauge.render.document import Conclusion, Document, Entry, Note, Page, Section, Table
from textgauge.render.documents import calibration_tables as tables
from textgauge.render.row_listing import MOST_ROWS, RowListing, ValueColumn, column_names, rows_of_one_run
from textgauge.render.wording import P_VALUE, counted, direction, signatures_of
from textgauge.stats.agreement import ranks

_MOST_SLICES_AS_TEXT = 20
_PROSE_WIDTH = 80
_HEADLINES = {
    "trust": "The score “{}” follows people closely here.",
    "partly": "The score “{}” can be used here, with care.",
    "distrust": "The score “{}” cannot stand in for people here.",
    "unknown": "These ratings cannot show whether “{}” follows people.",
}
_TERMS = {
    "labels": {
        "AUC": "The chance that a good row scores better than a bad one: 0.5 is guessing, and 1 is perfect.",
        "threshold": "The score from which a row passes. It is rounded here: the JSON summary has every digit.",
        "held-out": "Rows that had no part in choosing the threshold, so that they test it fairly.",
        "accuracy": "The share of rows that the threshold decides as people did.",
        "precision": "Of a threshold: the share of the rows it passes that people called good.",
        "recall": "Of a threshold: the share of the rows that people called good that it passes.",
    },
    "ratings": {
        "Spearman": "How alike the score and people order the rows: 0 is not at all, and 1 is exactly.",
        "Pearson": "How closely the score follows people's ratings along a straight line, from 0 to 1.",
        "Kendall": "The share of pairs of rows that both order alike, less the share that they order differently.",
    },
}
_OTHER_TERMS = P_VALUE | {
    "cluster": "Rows that are not independent, such as several answers to one question. Intervals allow for that.",
    "rank gap": "How far apart a row stands in the score's order and in people's, in percent of the rows.",
}


def document(calibration: Calibration) -> Document:
    summary: Entry = calibration.summary
    scores = list(summary["scores"])
    advice = [summary["recommendation"], *([summary["policy"]["advice"]] if "policy" in summary else [])]
    return Document(
        blocks=[
            tables.agreement(summary),
            tables.thresholds(summary),
            tables.score_against_score(summary),
            tables.system_agreement(summary),
            *(
                tables.slices(summary, column, scores, list(parts) if len(parts) <= _MOST_SLICES_AS_TEXT else [])
                for column, parts in summary.get("by", {}).items()
            ),
            tables.biases(summary, scores, every_system=False),
            tables.reliability(summary),
            tables.human_means(summary),
            *tables.policy(summary),
        ],
        signatures=signatures_of(summary),
        closing=[Note(textwrap.wrap(words, _PROSE_WIDTH, break_on_hyphens=False), "strong") for words in advice],
    )


def plots(calibration: Calibration) -> list[Chart | Table]:
    summary: Entry = calibration.summary
    return [tables.agreement(summary), *_curves(summary), *_distributions(calibration)]


def page(calibration: Calibration, name: str) -> Page:
    """A page that is made from a summary alone has no histograms and no rows."""
    summary: Entry = calibration.summary
    scored, ratings, leads = calibration._scored, calibration._ratings, _leading(summary)
    trust, labels = summary["scores"][summary["best"]]["verdict"], summary["kind"] == "labels"
    badge, headline = tables.TRUST_BADGES[trust], _HEADLINES[trust].format(summary["best"])
    measure = tables.MEASURES[tables.main_measure(summary)]
    meaning = f"{measure}: {_TERMS[summary['kind']][measure]}"
    if not labels:
        meaning += " If lower is better for just one of the two, perfect agreement is −1."
    rows_of_score = [] if scored is None else [lambda score: [ValueGroup(scored[score])]]
    policy = [Note([tables.rounded(summary["policy"]["advice"])])] if "policy" in summary else []
    return Page(
        kind="Calibration",
        subject=f"{name or 'scores'} against {summary['human']['column']}",
        facts=[
            f"{summary['rated']:,} of {counted(summary['rows'])} {'labelled' if labels else 'rated'}",
            *([f"clustered by {summary['cluster']}"] if summary["cluster"] else []),
        ],
        verdict=Conclusion(badge.tone, badge.in_full, headline, [tables.rounded(summary["recommendation"])]),
        cards=[tables.agreement(summary)],
        warnings=summary["warnings"],
        sections=[
            Section(
                "Policy",
                "Rules that accept or reject a row with no person looking.",
                blocks=[*policy, *tables.policy(summary)],
            ),
            Section(
                "Agreement",
                f"{meaning} Below each figure is its 95% interval, and the dashed line by a bar is what guessing would "
                "get. The end of the page explains the other terms.",
                _curves(summary),
                [
                    tables.agreement(summary),
                    tables.thresholds(summary),
                    tables.score_against_score(summary),
                    tables.human_means(summary),
                ],
            ),
            Section(
                "Distributions",
                "A useful score sets the rows that people liked apart from the others.",
                _distributions(calibration),
            ),
            precision_section(summary["scores"], *rows_of_score),
            Section(
                "Bias",
                "A fair score gives no kind of row a gain, so its bars are near the dashed line. A gain counts as bias "
                "if it is both clear and large.",
                blocks=[tables.biases(summary, [score], every_system=True) for score in leads],
            ),
            Section(
                "Slices",
                "A score can follow people for one kind of row and fail for another. The weakest slices come first.",
                blocks=[
                    tables.system_agreement(summary),
                    *(tables.system_means(summary, score) for score in leads),
                    *(
                        tables.slices(summary, column, [score], _weakest_first(summary, column, score))
                        for column in summary.get("by", ())
                        for score in leads
                    ),
                ],
            ),
        ],
        listing=None if scored is None or ratings is None else _listing(summary, scored, ratings, leads),
        signatures=signatures_of(summary),
        terms=_TERMS[summary["kind"]] | _OTHER_TERMS,
    )


def _leading(summary: Entry) -> list[str]:
    """The scores that the charts go into, the best first."""
    return list(dict.fromkeys([summary["best"], *featured_scores(summary["scores"])]))


def _weakest_first(summary: Entry, column: str, score: str) -> list[str]:
    """The labels of the column's slices, from that in which the score follows people least."""
    parts, key = summary["by"][column], tables.main_measure(summary)
    same_direction = summary["scores"][score]["higher_is_better"] == summary["human"]["higher_is_better"]
    values = np.array([part["scores"][score][key]["value"] for part in parts.values()], dtype=float)
    labels = list(parts)
    return [labels[i] for i in np.argsort(values if same_direction or key == "auc" else -values, kind="stable")]


def _threshold_guide(entry: Entry) -> dict[str, float]:
    if entry.get("threshold") is None:
        return {}
    return {tables.rounded(f"pass {tables.pass_rule(entry)}"): entry["threshold"]}


def _curves(summary: Entry) -> list[Chart]:
    charts = []
    for score in _leading(summary):
        entry = summary["scores"][score]
        across = f"{score} ({direction(entry['higher_is_better'])})"
        up = "share of yes" if summary["kind"] == "labels" else "mean rating"
        points = [(part["score"], part["human"]) for part in entry["reliability"]]
        charts += curve(f"What people said, by {score}", across, up, points, _threshold_guide(entry))
    return charts


def _distributions(calibration: Calibration) -> list[Chart]:
    scored, ratings, charts = calibration._scored, calibration._ratings, []
    if scored is None or ratings is None:
        return []
    quality = ratings.quality[ratings.rated]
    good = quality > 0.5 if ratings.labels else quality >= quality.mean()
    liked, disliked = ("good rows", "bad rows") if ratings.labels else ("rows rated high", "rows rated low")
    for score in _leading(calibration.summary):
        entry, values = calibration.summary["scores"][score], scored[score][ratings.rated]
        groups = [ValueGroup(values[good], liked), ValueGroup(values[~good], disliked, "base")]
        charts += histogram(score, direction(entry["higher_is_better"]), groups, _threshold_guide(entry))
    return charts


def _listing(summary: Entry, scored: Result, ratings: Ratings, leads: Sequence[str]) -> RowListing:
    """The rated rows, from that whose rank by the best score is furthest from its rank by people."""
    columns = [
        ValueColumn(score, scored[score], higher_is_better=summary["scores"][score]["higher_is_better"])
        for score in column_names(list(summary["scores"]), leads)
    ]
    both = np.flatnonzero(~np.isnan(columns[0].values + ratings.values))
    gap = np.full(len(scored), np.nan)
    # Ranks run from -1 to 1.
    gap[both] = 50 * abs(ranks(columns[0].merit[both]) - ranks(ratings.quality[both]))
    order = ValueColumn("rank gap, %", gap, higher_is_better=False)
    places = ratings.rated[np.argsort(order.merit[ratings.rated], kind="stable")[:MOST_ROWS]].tolist()
    slices = {column: np.empty(len(scored), object) for column in ratings.slices}
    for column, parts in ratings.slices.items():
        for label, rows in parts.items():
            slices[column][rows] = label
    listed = rows_of_one_run(scored, places, leads[0], {column: labels.tolist() for column, labels in slices.items()})
    people = ValueColumn(ratings.name, ratings.values, higher_is_better=ratings.higher_is_better)
    return RowListing([order, people, *columns], [order], listed, f"on which people and “{leads[0]}” differ most")

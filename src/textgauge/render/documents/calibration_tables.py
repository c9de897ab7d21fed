"""The tables of a calibration."""

import re
from collections.abc import Sequence

from textgauge.render.document import Badge, Cell, Entry, IntervalBar, Number, Table
from textgauge.render.wording import Scale, count, p_value

MEASURES = {"pearson": "Pearson", "spearman": "Spearman", "kendall": "Kendall", "auc": "AUC"}
TRUST_BADGES = {
    "trust": Badge("trust", "good", in_full="Trust"),
    "partly": Badge("partly", "unsure", in_full="Trust in part"),
    "distrust": Badge("distrust", "bad", in_full="Do not trust"),
    "unknown": Badge("unknown", in_full="Unknown"),
}
_CORRELATIONS = ("pearson", "spearman", "kendall")
_SHARE = Scale(3, 3)
_LONG_DECIMAL = re.compile(r"(?<= )-?\d+\.\d{5,}(?:e[+-]?\d+)?")


def measures(summary: Entry) -> Sequence[str]:
    return ("auc",) if summary["kind"] == "labels" else _CORRELATIONS


def main_measure(summary: Entry) -> str:
    return "auc" if summary["kind"] == "labels" else "spearman"


def rounded(text: str) -> str:
    """With each long decimal, such as a threshold, cut to four significant digits."""
    return _LONG_DECIMAL.sub(lambda number: f"{float(f'{float(number[0]):.4g}'):g}", text)


def pass_rule(entry: Entry) -> str:
    return f"{'>=' if entry['higher_is_better'] else '<='} {entry['threshold']}"


def agreement(summary: Entry) -> Table:
    keys = measures(summary)
    clusters = f" in {summary['clusters']:,} clusters" if summary["clusters"] < summary["rated"] else ""
    return Table(
        f"Agreement with {summary['human']['column']} on {summary['rated']:,} rows{clusters}, with 95% intervals",
        ["score", *map(MEASURES.__getitem__, keys), "rows", "verdict", ""],
        [
            [
                score,
                *_estimates(entry, keys),
                count(entry["rows"]),
                TRUST_BADGES[entry["verdict"]],
                _against_chance(summary, entry),
            ]
            for score, entry in summary["scores"].items()
        ],
        main=MEASURES[main_measure(summary)],
    )


def thresholds(summary: Entry) -> Table:
    keys = ("accuracy", "precision", "recall")
    rows: list[list[Cell]] = [
        [score, Number(pass_rule(entry), rounded(pass_rule(entry))), *_estimates(entry, keys)]
        if entry["threshold"] is not None
        else [score, Number("none"), *(_SHARE.number(None) for _ in keys)]
        for score, entry in summary["scores"].items()
        if summary["kind"] == "labels"
    ]
    return Table("Thresholds, measured on held-out rows", ["score", "pass", *keys], rows)


def score_against_score(summary: Entry) -> Table:
    key = main_measure(summary)
    rows: list[list[Cell]] = [
        [one["first"], one["second"], _SHARE.estimate(one[key]), p_value(one["p"]), one["better"] or "not shown"]
        for one in summary["comparisons"]
    ]
    return Table(
        "One score against another", ["first", "second", f"first's lead in {MEASURES[key]}", "p", "better"], rows
    )


def system_agreement(summary: Entry) -> Table:
    rows: list[list[Cell]] = [
        [score, *_estimates(level, _CORRELATIONS), Number(f"{level['pairs_alike']} of {level['pairs']}")]
        for score, entry in summary["scores"].items()
        if (level := entry.get("system_level"))
    ]
    return Table(
        "Agreement on whole systems", ["score", *map(MEASURES.__getitem__, _CORRELATIONS), "pairs alike"], rows
    )


def system_means(summary: Entry, score: str) -> Table:
    systems = summary["scores"][score].get("system_level", {}).get("systems", {})
    scale = Scale.of([own["score"] for own in systems.values()])
    rows: list[list[Cell]] = [
        [name, scale.number(own["score"]), _SHARE.number(own["human"]), count(own["rows"])]
        for name, own in systems.items()
    ]
    return Table(f"{score} by system", ["system", score, "people's mean", "rows"], rows)


def slices(summary: Entry, column: str, scores: Sequence[str], labels: Sequence[str]) -> Table:
    """For each score, the mean over all of the column's slices, and then those with these labels."""
    keys, parts = measures(summary), summary["by"][column]
    rows: list[list[Cell]] = []
    for score in scores:
        mean = summary["mean_by"][column][score]
        name = f"mean of {mean['slices']:,}" + (f", {mean['skipped']:,} undefined" if mean["skipped"] else "")
        rows.append([score, name, *_estimates(mean, keys), _against_chance(summary, mean), "", ""])
        for label in labels:
            entry, human = parts[label]["scores"][score], _SHARE.estimate(parts[label]["human"])
            rows.append(
                [score, label, *_estimates(entry, keys), _against_chance(summary, entry), human, count(entry["rows"])]
            )
    title = f"By {column}" if labels else f"By {column} (the JSON summary has each of the {len(parts):,} slices)"
    headings = ["score", column, *map(MEASURES.__getitem__, keys), "", "people's mean", "rows"]
    return Table(title, headings, rows, main=MEASURES[main_measure(summary)], grouped=True)


def biases(summary: Entry, scores: Sequence[str], *, every_system: bool) -> Table:
    """By length, and by system: those that a score is biased about, and with `every_system` then the others."""
    rows: list[list[Cell]] = []
    for score in scores:
        entry = summary["scores"][score]
        scale = Scale(3, Scale.of([part["score"] for part in entry["reliability"]]).page_decimals)
        systems = sorted(entry["bias"]["systems"].items(), key=lambda pair: not pair[1]["biased"])
        gains = {"the longer half": entry["bias"]["length"]}
        gains |= {f"system {system}": gain for system, gain in systems if every_system or gain["biased"]}
        for kind, gain in gains.items():
            badge = Badge("yes", "bad") if gain["biased"] else Badge("not clearly")
            bar = IntervalBar(gain["low"], gain["value"], gain["high"], 0, badge.tone, score)
            rows.append([score, kind, scale.estimate(gain), badge, bar])
    title = "Bias: how much better these score than other rows that people rate alike"
    return Table(title, ["score", "rows", "gain", "biased", ""], rows, main="gain", grouped=True)


def reliability(summary: Entry) -> Table:
    bins = summary["scores"][summary["best"]]["reliability"] if summary["kind"] == "labels" else ()
    rows: list[list[Cell]] = [
        [f"{one['from']:.4g} to {one['to']:.4g}", count(one["rows"]), _SHARE.estimate(one["human"])] for one in bins
    ]
    return Table("Reliability", [summary["best"], "rows", "share of yes"], rows)


def human_means(summary: Entry) -> Table:
    """Only where some rows are unrated."""
    means = {}
    if summary["rated"] < summary["rows"]:
        means["ratings alone"] = summary["human"]["mean"]
        means |= {f"ratings and {score}": entry["human_mean"] for score, entry in summary["scores"].items()}
    rows: list[list[Cell]] = [[source, _SHARE.estimate(mean)] for source, mean in means.items()]
    return Table(f"People's mean over all {summary['rows']:,} rows", ["estimated from", "mean"], rows)


def policy(summary: Entry) -> list[Table]:
    """No table where no policy was asked for or found."""
    entry = summary.get("policy")
    if not entry or not entry["score"]:
        return []
    counts = entry["held_out"]
    rows: list[list[Cell]] = [
        [key, Number(rule, rounded(rule)), count(counts[key]["rows"]), count(counts[key]["wrong"])]
        for key in ("accept", "reject")
        for rule in entry[key]
    ]
    return [Table(f"The policy, on {counts['rows']:,} held-out rows", ["decision", "rule", "rows", "wrong"], rows)]


def _estimates(figures: Entry, keys: Sequence[str]) -> list[Number]:
    return [_SHARE.estimate(figures[key]) for key in keys]


def _against_chance(summary: Entry, figures: Entry) -> IntervalBar:
    key = main_measure(summary)
    return IntervalBar(
        figures[key]["low"],
        figures[key]["value"],
        figures[key]["high"],
        0.5 if key == "auc" else 0,
        axis="Agreement with people",
    )

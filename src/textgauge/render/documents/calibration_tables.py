"""The tables of a calibration."""

import re
from collections.abc import Sequence

from textgauge.render.document import Badge, Cell, Entry, IntervalBar, Number, Table
from textgauge.render.wording import Scale, count, counted, p_value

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


def _measures(summary: Entry) -> Sequence[str]:
    return ("auc",) if summary["kind"] == "labels" else _CORRELATIONS


def main_measure(summary: Entry) -> str:
    """The key of the measure of agreement that verdicts rest on."""
    return "auc" if summary["kind"] == "labels" else "spearman"


def rounded(text: str) -> str:
    """The text with each long decimal, such as a threshold, cut to four significant digits."""
    return _LONG_DECIMAL.sub(lambda number: f"{float(f'{float(number[0]):.4g}'):g}", text)


def pass_rule(entry: Entry) -> str:
    """A score's threshold with its comparison, such as `>= 0.5`."""
    return f"{'>=' if entry['higher_is_better'] else '<='} {entry['threshold']}"


def agreement(summary: Entry) -> Table:
    """How well each score agrees with people, and whether to trust it."""
    keys, rows = _measures(summary), []
    for score, entry in summary["scores"].items():
        badge, bar = TRUST_BADGES[entry["verdict"]], _against_chance(summary, entry)
        rows.append([score, *_estimates(entry, keys), count(entry["rows"]), badge, bar])
    clusters = f" in {summary['clusters']:,} clusters" if summary["clusters"] < summary["rated"] else ""
    title = f"Agreement with {summary['human']['column']} on {summary['rated']:,} rows{clusters}, with 95% intervals"
    return Table(title, ["score", *_names(keys), "rows", "verdict", ""], rows, main=MEASURES[main_measure(summary)])


def thresholds(summary: Entry) -> Table:
    """For yes/no labels: where each score best parts good rows from bad, and how well."""
    keys = ("accuracy", "precision", "recall")
    rows: list[list[Cell]] = []
    for score, entry in summary["scores"].items():
        if entry.get("threshold") is not None:
            rows.append([score, Number(pass_rule(entry), rounded(pass_rule(entry))), *_estimates(entry, keys)])
        elif summary["kind"] == "labels":
            rows.append([score, Number("none"), *(_SHARE.number(None) for _ in keys)])
    return Table("Thresholds, measured on held-out rows", ["score", "pass", *keys], rows)


def score_against_score(summary: Entry) -> Table:
    """For each pair of scores, whether one agrees with people clearly better."""
    key = main_measure(summary)
    rows: list[list[Cell]] = [
        [one["first"], one["second"], _SHARE.estimate(one[key]), p_value(one["p"]), one["better"] or "unclear"]
        for one in summary["comparisons"]
    ]
    return Table(
        "One score against another", ["first", "second", f"first's lead in {MEASURES[key]}", "p", "better"], rows
    )


def system_agreement(summary: Entry) -> Table:
    """Whether each score puts the systems in the order that people do."""
    rows: list[list[Cell]] = [
        [score, *_estimates(level, _CORRELATIONS), Number(f"{level['pairs_alike']} of {level['pairs']}")]
        for score, entry in summary["scores"].items()
        if (level := entry.get("system_level"))
    ]
    return Table("Agreement on whole systems", ["score", *_names(_CORRELATIONS), "pairs in people's order"], rows)


def system_means(summary: Entry, score: str) -> Table:
    """Each system's score beside people's mean rating of it."""
    systems = summary["scores"][score].get("system_level", {}).get("systems", {})
    scale = Scale.of([own["score"] for own in systems.values()])
    rows: list[list[Cell]] = [
        [name, scale.number(own["score"]), _SHARE.number(own["human"]), count(own["rows"])]
        for name, own in systems.items()
    ]
    return Table(f"{score} by system", ["system", score, "people's mean", "rows"], rows)


def slices(summary: Entry, column: str, scores: Sequence[str], labels: Sequence[str]) -> Table:
    """For each score, the mean over all of the column's slices, and then those with these labels."""
    keys, parts = _measures(summary), summary["by"][column]
    rows: list[list[Cell]] = []
    for score in scores:
        mean = summary["mean_by"][column][score]
        name = f"mean of {counted(mean['slices'], 'slice')}"
        if mean["skipped"]:
            name += f" ({mean['skipped']:,} more have no figure)"
        rows.append([score, name, *_estimates(mean, keys), _against_chance(summary, mean), "", ""])
        for label in labels:
            entry, human = parts[label]["scores"][score], _SHARE.estimate(parts[label]["human"])
            rows.append(
                [score, label, *_estimates(entry, keys), _against_chance(summary, entry), human, count(entry["rows"])]
            )
    title = f"By {column}" if labels else f"By {column} (the JSON summary has each of the {len(parts):,} slices)"
    headings = ["score", column, *_names(keys), "", "people's mean", "rows"]
    return Table(title, headings, rows, main=MEASURES[main_measure(summary)], grouped=True)


def biases(summary: Entry, scores: Sequence[str], *, every_system: bool) -> Table:
    """Whether each score favours long answers, or a system. Without `every_system`, only clear biases name one."""
    rows: list[list[Cell]] = []
    for score in scores:
        entry = summary["scores"][score]
        scale = Scale(3, Scale.of([part["score"] for part in entry["reliability"]]).page_decimals)
        systems = entry["bias"]["systems"]
        gains = {"the longer half": entry["bias"]["length"]}
        gains |= {f"system {system}": gain for system, gain in systems.items() if gain["biased"]}
        if every_system:
            gains |= {f"system {system}": gain for system, gain in systems.items()}
        for kind, gain in gains.items():
            badge = Badge("yes", "bad") if gain["biased"] else Badge("small or unclear")
            bar = IntervalBar(gain["low"], gain["value"], gain["high"], 0, badge.tone, score)
            rows.append([score, kind, scale.estimate(gain), badge, bar])
    title = "Bias: how much better some rows score than others that people rated the same"
    return Table(title, ["score", "rows", "gain", "bias", ""], rows, main="gain", grouped=True)


def reliability(summary: Entry) -> Table:
    """For yes/no labels: the rows in bins of the best score, with the share of each that people said yes to."""
    bins = summary["scores"][summary["best"]]["reliability"] if summary["kind"] == "labels" else ()
    rows: list[list[Cell]] = [
        [f"{one['from']:.4g} to {one['to']:.4g}", count(one["rows"]), _SHARE.estimate(one["human"])] for one in bins
    ]
    return Table(
        "How often people said yes, from the lowest scores to the highest",
        [summary["best"], "rows", "share of yes"],
        rows,
    )


def human_means(summary: Entry) -> Table:
    """Where some rows are unrated: what people's mean would be if they rated all."""
    means = {}
    if summary["rated"] < summary["rows"]:
        means["ratings alone"] = summary["human"]["mean"]
        means |= {f"ratings and {score}": entry["human_mean"] for score, entry in summary["scores"].items()}
    rows: list[list[Cell]] = [[source, _SHARE.estimate(mean)] for source, mean in means.items()]
    return Table(f"People's mean over all {summary['rows']:,} rows", ["estimated from", "mean"], rows)


def policy(summary: Entry) -> list[Table]:
    """The policy's rules and how they did. There is no table where no policy was asked for or found."""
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


def _names(keys: Sequence[str]) -> list[str]:
    return [MEASURES[key] for key in keys]


def _estimates(figures: Entry, keys: Sequence[str]) -> list[Number]:
    return [_SHARE.estimate(figures[key]) for key in keys]


def _against_chance(summary: Entry, figures: Entry) -> IntervalBar:
    """The bar of the main measure, whose guide is what guessing would get."""
    key = main_measure(summary)
    figure, chance = figures[key], 0.5 if key == "auc" else 0
    return IntervalBar(figure["low"], figure["value"], figure["high"], chance, axis="Agreement with people")

"""What the figures mean for someone who must choose a metric, in plain words."""

from collections.abc import Iterator, Mapping

from textgauge.analysis.calibration import Ratings
from textgauge.core.spelling import option
from textgauge.jobs.calibrate.measures import Figures, RatedScores
from textgauge.stats.interval import FAIR_CLUSTERS, FAIR_ROWS

_FAIR_ROWS_OF_A_CLASS = 10
_FEWEST_ROWS = 10
# Rules of thumb: each measure's name, its value by chance, the least that is of use, and the least that is strong.
_SCALES = {"spearman": ("Spearman", 0.0, 0.3, 0.6), "auc": ("AUC", 0.5, 0.7, 0.85)}
# `trust` ranks no higher than `partly`, since a bias or a wide interval can make even the best score `partly`.
_USEFULNESS = {"unknown": 0, "distrust": 1, "partly": 2, "trust": 2}


def advise(name: str, score: Figures, rated: RatedScores) -> tuple[str, str]:
    """One score's verdict, and the reasons for it."""
    key = rated.ratings.deciding_measure
    measure, chance, useful, strong = _SCALES[key]
    rows, interval = len(rated.rows), rated.intervals[key]
    if rows < _FEWEST_ROWS:
        return "unknown", f"Too few rows have both a rating and a score to judge {name}: {rows}. Rate {FAIR_ROWS}."
    if rated.quality.min() == rated.quality.max():
        return "unknown", f"People rated every row alike, so {name} cannot be judged. Rate good and bad rows."
    if rated.merit.min() == rated.merit.max():
        return "distrust", f"Do not trust this metric here: {name} gives every rated row the same score."
    if score[key]["low"] is None:
        return "unknown", f"The agreement of {name} with people rests on one row or cluster. Rate more of them."
    figure = f"{measure} {interval.value:.2f}, from {interval.low:.2f} to {interval.high:.2f}"
    low, value, high = sorted(rated.agreement_sign * end for end in (interval.low, interval.value, interval.high))
    if high < chance:
        return "distrust", (
            f"Do not trust this metric here: {name} prefers the rows that people rate worse ({figure}). "
            f"If the ratings count faults, say so with {option('human_lower_is_better', True)}."
        )
    if low <= chance or value < useful:
        how = "no better than chance might" if low <= chance else "only weakly"
        more = " More ratings could change that." if high >= useful else ""
        return "distrust", f"Do not trust this metric here: {name} follows people {how} ({figure}).{more}"
    biases, undecisive = list(_biases(score["bias"])), _lacks_threshold(score)
    if low >= strong:
        verdict, words = "partly" if biases or undecisive else "trust", f"{name} follows people closely ({figure})."
    elif value >= strong:
        verdict, words = "partly", f"{name} may follow people closely ({figure}): rate more rows to be sure."
    elif score.get("threshold") is None:
        verdict, words = "partly", f"{name} follows people in part ({figure}): it serves for averages, not single rows."
    else:
        verdict, words = "partly", f"{name} follows people in part ({figure}): it serves best for averages."
    return verdict, " ".join([words, *_on_threshold(name, score), *biases])


def recommend(summary: Figures, by_score: Mapping[str, RatedScores]) -> tuple[str, str]:
    """The score that agrees best with people, however poorly, and what to do. A bias only breaks a tie."""
    scores, wins = summary["scores"], set()
    for lead in summary["comparisons"]:
        if lead["better"]:
            wins.add((lead["better"], lead["second"] if lead["better"] == lead["first"] else lead["first"]))

    def standing(name: str) -> tuple[int, bool, float, bool]:
        # Scores with unscored rows have their agreement on different rows. A win is on the rows that both have.
        score, unbeaten = scores[name], all(loser != name for _, loser in wins)
        rated = by_score[name]
        agreement = round(rated.agreement_sign * (score[rated.ratings.deciding_measure]["value"] or 0), 9)
        return _USEFULNESS[score["verdict"]], unbeaten, agreement, not any(_biases(score["bias"]))

    best, *others = sorted(scores, key=standing, reverse=True)
    verdict, advice = scores[best]["verdict"], scores[best]["advice"]
    if not others or verdict == "unknown":
        return best, advice
    if verdict == "distrust":
        return best, f"{advice} No other score here is shown to be of use either."
    rest = {
        f"{best} agrees with people better than": [name for name in others if (best, name) in wins],
        f"These rows do not show that {best} agrees better than": [name for name in others if (best, name) not in wins],
        "Do not trust": [name for name in others if scores[name]["verdict"] == "distrust"],
    }
    ending = [f"{words} {', '.join(names)}." for words, names in rest.items() if names]
    opening = f"Use {best}."
    if _lacks_threshold(scores[best]):
        opening = f"{best} agrees best with people, but do not pass or fail rows by it."
        usable = [name for name in others if _USEFULNESS[scores[name]["verdict"]] == _USEFULNESS[verdict]]
        if decisive := next((name for name in usable if scores[name]["threshold"] is not None), None):
            ending += _on_threshold(decisive, scores[decisive])
    return best, " ".join([opening, f"It{advice.removeprefix(best)}", *ending])


def cautions(summary: Figures, ratings: Ratings) -> Iterator[str]:
    """A warning for each way in which the rated rows are too few for their figures."""
    rated, clusters = summary["rated"], summary["clusters"]
    if rated < FAIR_ROWS:
        yield f"Intervals from fewer than {FAIR_ROWS} rated rows may be too narrow, and there are {rated}."
    if clusters < min(rated, FAIR_CLUSTERS):
        yield f"Intervals from fewer than {FAIR_CLUSTERS} clusters may be too narrow, and there are {clusters}."
    yes = int(ratings.values[ratings.rated].sum()) if ratings.labels else 0
    if ratings.labels and min(yes, rated - yes) < _FAIR_ROWS_OF_A_CLASS:
        yield f"The labels are {yes:,} yes and {rated - yes:,} no. Get at least {_FAIR_ROWS_OF_A_CLASS} of each."
    if rated < summary["rows"]:
        yield (
            f"Only {rated:,} of {summary['rows']:,} rows are rated. What is said of all rows holds only if those "
            "are a random sample, and not picked for their scores or their looks."
        )
    for name, score in summary["scores"].items():
        if score["unscored"]:
            yield f"{name} has no score for {score['unscored']:,} of the rated rows. Its agreement is over the rest."
    for column, slices in summary.get("by", {}).items():
        sizes = [max(score["rows"] for score in part["scores"].values()) for part in slices.values()]
        if small := sum(size < FAIR_ROWS for size in sizes):
            yield f"{small:,} slices by {column} have fewer than {FAIR_ROWS} rated rows. Their own intervals are rough."


def _lacks_threshold(score: Figures) -> bool:
    """Whether there are labels, and no threshold on the score decides them better than one label for all."""
    return score.get("baseline_accuracy") is not None and score["threshold"] is None


def _on_threshold(name: str, score: Figures) -> Iterator[str]:
    """For yes/no labels, the sentence that says where to put the threshold, or that none helps."""
    if score.get("baseline_accuracy") is None:
        return
    accuracy, baseline = score["accuracy"], score["baseline_accuracy"]
    if _lacks_threshold(score):
        yield f"No threshold beats giving every row the same label, which is right {baseline:.0%} of the time."
    else:
        yield (
            f"Pass rows with {name} {'>=' if score['higher_is_better'] else '<='} {score['threshold']}: that is right "
            f"for {accuracy['value']:.0%} of held-out rows, against {baseline:.0%} for giving all the same label."
        )


def _biases(bias: Figures) -> Iterator[str]:
    """A sentence for each bias that was found."""
    if bias["length"]["biased"]:
        yield f"It favours {'long' if bias['length']['value'] > 0 else 'short'} answers more than people do."
    for verb, sign in (("overrates", 1), ("underrates", -1)):
        if names := [name for name, gain in bias["systems"].items() if gain["biased"] and sign * gain["value"] > 0]:
            yield f"It {verb} the {'systems' if len(names) > 1 else 'system'} {', '.join(names)}."
    if any(gain["biased"] for gain in bias["systems"].values()):
        yield "Do not rank systems by it alone."

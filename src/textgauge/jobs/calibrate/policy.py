"""Choose accept and reject thresholds that keep within a limit on their error, and say what they promise."""

import math
from collections.abc import Iterator, Sequence
from numbers import Real

import numpy as np

from textgauge.analysis.calibration import Ratings
from textgauge.analysis.clusters import any_shared, merged
from textgauge.analysis.policy import Rule
from textgauge.core.errors import InputError, SettingsError
from textgauge.core.result import Result
from textgauge.core.spec import format_spec, parse_spec
from textgauge.core.spelling import option
from textgauge.jobs.calibrate.measures import Figures
from textgauge.jobs.calibrate.ratings import RowValues, clusters_by
from textgauge.render.wording import counted
from textgauge.stats.accept_reject import Band, clusters_needed, fewest_clusters, held_out, widest_band
from textgauge.stats.interval import ALPHA, Integers

_LEAST_ERROR, _MOST_ERROR = 0.0001, 0.5
_LARGE_CLUSTER = 20


def require_error_limit(ratings: Ratings, max_error: float) -> None:
    """Refuse a limit that is out of range, or that these ratings cannot test. Call it before any model loads."""
    if not isinstance(max_error, Real) or not _LEAST_ERROR <= max_error < _MOST_ERROR:
        raise SettingsError(
            f"The limit on the error cannot be {max_error!r}. "
            f"Give a share from {_LEAST_ERROR} to below {_MOST_ERROR}, such as 0.05 for 5%."
        )
    if not ratings.labels:
        given = ratings.values[ratings.rated]
        raise InputError(
            f"A limit on the error needs yes/no labels, and {ratings.name!r} has ratings from {given.min():g} to "
            f"{given.max():g}. Give a column with yes for the ratings that are good enough, and no for the rest."
        )


def choose_policy(
    scored: Result, ratings: Ratings, names: Sequence[str], max_error: float
) -> tuple[Figures, list[str]]:
    """The summary's `policy`, and warnings. `max_error` must have passed `require_error_limit`."""
    definitions, max_error = scored.definitions(), float(max_error)
    unfit = [name for name in names if weighs_by_corpus(scored.signatures[definitions[name][0]])]
    problem = f"A policy cannot use {', '.join(unfit)}, whose weights come from the rows at hand. Set idf_corpus."
    if len(unfit) == len(names):
        raise SettingsError(problem)
    warnings = [problem] if unfit else []

    rows = ratings.rated
    signs = {name: 1 if definitions[name][2].higher_is_better else -1 for name in names if name not in unfit}
    merits = {name: sign * scored[name][rows] for name, sign in signs.items()}
    cluster, clusters = _clusters(scored, ratings, rows)
    good, sizes = ratings.quality[rows] == 1, np.unique(clusters, return_counts=True)[1]
    band = widest_band(merits, good, clusters, max_error)
    policy: Figures = {
        "max_error": max_error,
        "confidence": 1 - ALPHA,
        "rows": len(rows),
        "cluster": cluster,
        "clusters": len(sizes),
        "largest_cluster": int(sizes.max()),
        "score": band.score if band else None,
    }
    if band is None:
        policy["clusters_needed"] = clusters_needed(merits, good, clusters, max_error)
        return policy | {"advice": " ".join(_shortfall(policy))}, warnings

    metric, tested = definitions[band.score][0], held_out(clusters)
    kind, settings = parse_spec(scored.signatures[metric])
    accepted, rejected = band.decide(merits[band.score][tested])
    policy |= {
        "metrics": [format_spec(kind, ({} if metric.label == kind else {"name": metric.label}) | settings)],
        **_lines(band, signs[band.score]),
        "held_out": {
            "rows": int(tested.sum()),
            "accept": {"rows": int(accepted.sum()), "wrong": int((accepted & ~good[tested]).sum())},
            "reject": {"rows": int(rejected.sum()), "wrong": int((rejected & good[tested]).sum())},
        },
    }
    return policy | {"advice": _promise(policy)}, [*warnings, *_cautions(policy)]


def weighs_by_corpus(signature: str) -> bool:
    """Whether a row's score depends on the other rows of its run."""
    settings = parse_spec(signature)[1]
    return "idf_hash" in settings and "idf_corpus" not in settings


def _clusters(scored: Result, ratings: Ratings, rows: Integers) -> tuple[str | None, Integers]:
    """The clusters for the bound, and their name. Rows that share a question or source count as one, even unasked."""
    if ratings.cluster_name:
        return ratings.cluster_name, ratings.clusters[rows]
    items = ratings.clusters[rows]
    for field in ("question", "source"):
        # One prompt for every row is an instruction, and ties no rows together.
        if 1 < len(np.unique(clusters := clusters_by(scored.rows, RowValues(field))[rows])) < len(rows):
            return field, merged(clusters, items)
    return "item" if any_shared(items) else None, items


def _lines(band: Band, sign: int) -> dict[str, list[str]]:
    """The band as a policy's accept and reject lines, in the score's own direction."""
    comparisons = (">=", "<") if sign > 0 else ("<=", ">")
    return {
        key: [str(Rule(band.score, comparison, sign * limit + 0.0))] if math.isfinite(limit) else []
        for key, comparison, limit in zip(("accept", "reject"), comparisons, (band.high, band.low), strict=True)
    }


def _promise(policy: Figures) -> str:
    """What the policy settles, and how sure that is."""
    counts = policy["held_out"]
    settled = (counts["accept"]["rows"] + counts["reject"]["rows"]) / counts["rows"]
    lines = " and ".join(f"{key} {line}" for key in ("accept", "reject") for line in policy[key])
    return (
        f"{lines[0].upper()}{lines[1:]}. That settles about {settled:.0%} of rows, and with {1 - ALPHA:.0%} confidence "
        f"at most {_percent(policy['max_error'])} of those are wrong. This rests on {_labelled(policy)}, "
        "and holds for traffic of which they are a random sample."
    )


def _shortfall(policy: Figures) -> Iterator[str]:
    """Why there is no policy, and what would give one."""
    needed, fewest = policy["clusters_needed"], fewest_clusters(policy["max_error"])
    limit = _percent(policy["max_error"])
    units = f"rows that each have a different {policy['cluster']}" if policy["cluster"] else "rows"
    yield f"No thresholds can be shown to keep the error within {limit} from {_labelled(policy)}."
    if policy["clusters"] < fewest:
        yield f"That is too few labels: to prove {limit}, even a metric that is never wrong needs {fewest:,} {units}."
    elif not needed:
        yield "More labels are unlikely to help. Try another metric, or allow more error."
    if needed:
        yield f"With these scores, about {needed:,} {units} in all are likely to be enough."
    if policy["largest_cluster"] > _LARGE_CLUSTER:
        yield (
            f"{policy['largest_cluster']:,} rows have the same {policy['cluster']}, and the bound assumes that they "
            f"could all be wrong together. If they could not, give {option('cluster')} a finer column, "
            "or id to count each row by itself."
        )


def _cautions(policy: Figures) -> Iterator[str]:
    if not policy["accept"]:
        yield "The policy has no accept line, so it lets in no row without an LLM."
    rows, wrong = policy["held_out"]["reject"]["rows"], policy["held_out"]["reject"]["wrong"]
    if wrong > policy["max_error"] * rows:
        yield (
            f"The limit is on accepted and rejected rows together. Of the {rows:,} held-out rows that the policy "
            f"rejects, {wrong / rows:.1%} are good."
        )


def _labelled(policy: Figures) -> str:
    clusters = f" in {counted(policy['clusters'], 'cluster')} by {policy['cluster']}" if policy["cluster"] else ""
    return f"{counted(policy['rows'], 'labelled row')}{clusters}"


def _percent(share: float) -> str:
    return f"{100 * share:g}%"

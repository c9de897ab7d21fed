"""A calibration's summary as tables or as JSON."""

import json
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TextIO

from textgauge.render.blocks import Block, Grid, Lines, p_value, write_blocks

Summary = Mapping[str, Any]
_HEADINGS = {"pearson": "Pearson", "spearman": "Spearman", "kendall": "Kendall", "auc": "AUC"}
_CORRELATIONS = ("pearson", "spearman", "kendall")
_MOST_SLICES_SHOWN = 20
_PROSE_WIDTH = 80


def write_json(summary: Summary, file: TextIO) -> None:
    print(json.dumps(summary, indent=2, ensure_ascii=False), file=file)


def write_table(summary: Summary, file: TextIO) -> None:
    signatures = dict.fromkeys(score["signature"] for score in summary["scores"].values())
    advice = [summary["recommendation"], *([summary["policy"]["advice"]] if "policy" in summary else [])]
    blocks: list[Block] = [replace(grid, title=title) for title, grid in _sections(summary)]
    blocks.append(Lines([f"signature: {signature}" for signature in signatures], "dim"))
    blocks += [Lines(textwrap.wrap(words, _PROSE_WIDTH, break_on_hyphens=False), "bold") for words in advice]
    write_blocks(blocks, file)


def _sections(summary: Summary) -> Iterator[tuple[str, Grid]]:
    scores, labels = summary["scores"], summary["kind"] == "labels"
    keys = ("auc",) if labels else _CORRELATIONS
    headings = [_HEADINGS[key] for key in keys]
    clusters = f" in {summary['clusters']:,} clusters" if summary["clusters"] < summary["rated"] else ""
    yield (
        f"Agreement with {summary['human']['column']} on {summary['rated']:,} rows{clusters}, with 95% intervals",
        Grid(["score", *headings, "verdict"], [[n, *_spans(s, keys), s["verdict"]] for n, s in scores.items()]),
    )
    if labels:
        yield "Thresholds, measured on held-out rows", _thresholds(scores)
    if summary["comparisons"]:
        yield "One score against another", _comparisons(summary["comparisons"], "auc" if labels else "spearman")
    if levels := {name: score["system_level"] for name, score in scores.items() if "system_level" in score}:
        rows = [[n, *_spans(s, _CORRELATIONS), f"{s['pairs_alike']} of {s['pairs']}"] for n, s in levels.items()]
        yield "Agreement on whole systems", Grid(["score", "Pearson", "Spearman", "Kendall", "pairs alike"], rows)
    for column, slices in summary.get("by", {}).items():
        shown = slices if len(slices) <= _MOST_SLICES_SHOWN else {}
        yield (
            f"By {column}" + ("" if shown else f" (--format json has each of the {len(slices):,} slices)"),
            Grid(
                ["score", column, *headings, "people's mean"],
                list(_slices(shown, summary["mean_by"][column], keys)),
                labels=2,
            ),
        )
    yield "Bias: how much better these score than other rows that people rate alike", _biases(scores)
    if labels:
        curve = scores[summary["best"]]["reliability"]
        bins = [
            [f"{part['from']:.4g} to {part['to']:.4g}", f"{part['rows']:,}", _span(part["human"])] for part in curve
        ]
        yield "Reliability", Grid([summary["best"], "rows", "share of yes"], bins)
    if summary["rated"] < summary["rows"]:
        means = [["ratings alone", _span(summary["human"]["mean"])]]
        means += [[f"ratings and {name}", _span(score["human_mean"])] for name, score in scores.items()]
        yield f"People's mean over all {summary['rows']:,} rows", Grid(["estimated from", "mean"], means)
    if (policy := summary.get("policy")) and policy["score"]:
        counts = policy["held_out"]
        lines = [
            [key, line, f"{counts[key]['rows']:,}", f"{counts[key]['wrong']:,}"]
            for key in ("accept", "reject")
            for line in policy[key]
        ]
        yield (
            f"The policy, on {counts['rows']:,} held-out rows",
            Grid(["decision", "line", "rows", "wrong"], lines, labels=2),
        )


def _thresholds(scores: Summary) -> Grid:
    keys = ("accuracy", "precision", "recall")
    rows = [
        [name, f"{'>=' if score['higher_is_better'] else '<='} {score['threshold']}", *_spans(score, keys)]
        if score["threshold"] is not None
        else [name, "none", *"---"]
        for name, score in scores.items()
    ]
    return Grid(["score", "pass", *keys], rows)


def _comparisons(comparisons: Sequence[Summary], key: str) -> Grid:
    rows = [[c["first"], c["second"], _span(c[key]), p_value(c["p"]), c["better"] or "not shown"] for c in comparisons]
    return Grid(["first", "second", f"first's lead in {_HEADINGS[key]}", "p", "better"], rows, labels=2)


def _slices(slices: Summary, means: Summary, keys: Sequence[str]) -> Iterator[list[str]]:
    for name, mean in means.items():
        skipped = f", {mean['skipped']:,} undefined" if mean["skipped"] else ""
        yield [name, f"mean of {mean['slices']:,}{skipped}", *_spans(mean, keys), ""]
        for label, part in slices.items():
            yield ["", label, *_spans(part["scores"][name], keys), _span(part["human"])]


def _biases(scores: Summary) -> Grid:
    """Length, and the systems that a score is biased about."""
    rows = []
    for name, score in scores.items():
        systems = [(f"system {system}", gain) for system, gain in score["bias"]["systems"].items() if gain["biased"]]
        for number, (trait, gain) in enumerate([("the longer half", score["bias"]["length"]), *systems]):
            rows.append(["" if number else name, trait, _span(gain), "yes" if gain["biased"] else "not clearly"])
    return Grid(["score", "rows", "gain", "biased"], rows, labels=2)


def _spans(figures: Summary, keys: Sequence[str]) -> list[str]:
    return [_span(figures[key]) for key in keys]


def _span(figure: Summary) -> str:
    if figure["value"] is None:
        return "-"
    ends = "" if figure["low"] is None else f" ({figure['low']:.3f} to {figure['high']:.3f})"
    return f"{figure['value']:.3f}{ends}"


WRITERS = {"table": write_table, "json": write_json}

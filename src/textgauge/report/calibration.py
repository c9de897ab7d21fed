"""A calibration's summary as tables or as JSON."""

import json
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from textgauge.report.text import printable

Summary = Mapping[str, Any]
_HEADINGS = {"pearson": "Pearson", "spearman": "Spearman", "kendall": "Kendall", "auc": "AUC"}
_CORRELATIONS = ("pearson", "spearman", "kendall")
_MOST_SLICES_SHOWN = 20
_PROSE_WIDTH = 100


def write_json(summary: Summary, file: TextIO) -> None:
    print(json.dumps(summary, indent=2, ensure_ascii=False), file=file)


def write_table(summary: Summary, file: TextIO) -> None:
    # In a file or a pipe there is no width to keep to.
    console = Console(file=file, highlight=False, markup=False, emoji=False, width=None if file.isatty() else 500)

    def say(words: str, style: str = "") -> None:
        lines = textwrap.wrap(printable(words), min(console.width, _PROSE_WIDTH), break_on_hyphens=False)
        console.print("\n".join(lines), style=style)

    for title, table in _sections(summary):
        say(title, "bold")
        console.print(table)
        console.line()
    for signature in dict.fromkeys(score["signature"] for score in summary["scores"].values()):
        console.print(f"signature: {printable(signature)}", style="dim", soft_wrap=True)
    console.line()
    say(summary["recommendation"], "bold")
    if "policy" in summary:
        console.line()
        say(summary["policy"]["advice"], "bold")


def _sections(summary: Summary) -> Iterator[tuple[str, Table]]:
    scores, labels = summary["scores"], summary["kind"] == "labels"
    keys = ("auc",) if labels else _CORRELATIONS
    headings = [_HEADINGS[key] for key in keys]
    clusters = f" in {summary['clusters']:,} clusters" if summary["cluster"] else ""
    yield (
        f"Agreement with {summary['human']['column']} on {summary['rated']:,} rows{clusters}, with 95% intervals",
        _table(["score", *headings, "verdict"], ([n, *_spans(s, keys), s["verdict"]] for n, s in scores.items())),
    )
    if labels:
        yield "Thresholds, measured on held-out rows", _thresholds(scores)
    if summary["comparisons"]:
        yield "One score against another", _comparisons(summary["comparisons"], "auc" if labels else "spearman")
    if levels := {name: score["system_level"] for name, score in scores.items() if "system_level" in score}:
        rows = ([n, *_spans(s, _CORRELATIONS), f"{s['pairs_alike']} of {s['pairs']}"] for n, s in levels.items())
        yield "Agreement on whole systems", _table(["score", "Pearson", "Spearman", "Kendall", "pairs alike"], rows)
    for column, slices in summary.get("by", {}).items():
        shown = slices if len(slices) <= _MOST_SLICES_SHOWN else {}
        yield (
            f"By {column}" + ("" if shown else f" (--format json has each of the {len(slices):,} slices)"),
            _table(
                ["score", column, *headings, "people's mean"], _slices(shown, summary["mean_by"][column], keys), texts=2
            ),
        )
    yield "Bias: how much better these score than other rows that people rate alike", _biases(scores)
    if labels:
        curve = scores[summary["best"]]["reliability"]
        bins = (
            [f"{part['from']:.4g} to {part['to']:.4g}", f"{part['rows']:,}", _span(part["human"])] for part in curve
        )
        yield "Reliability", _table([summary["best"], "rows", "share of yes"], bins)
    if summary["rated"] < summary["rows"]:
        means = [["ratings alone", _span(summary["human"]["mean"])]]
        means += [[f"ratings and {name}", _span(score["human_mean"])] for name, score in scores.items()]
        yield f"People's mean over all {summary['rows']:,} rows", _table(["estimated from", "mean"], means)
    if (policy := summary.get("policy")) and policy["score"]:
        counts = policy["held_out"]
        lines = (
            [key, line, f"{counts[key]['rows']:,}", f"{counts[key]['wrong']:,}"]
            for key in ("accept", "reject")
            for line in policy[key]
        )
        yield (
            f"The policy, on {counts['rows']:,} held-out rows",
            _table(["decision", "line", "rows", "wrong"], lines, texts=2),
        )


def _thresholds(scores: Summary) -> Table:
    keys = ("accuracy", "precision", "recall")
    rows = (
        [name, f"{'>=' if score['higher_is_better'] else '<='} {score['threshold']}", *_spans(score, keys)]
        if score["threshold"] is not None
        else [name, *"----"]
        for name, score in scores.items()
    )
    return _table(["score", "pass", *keys], rows)


def _comparisons(comparisons: Sequence[Summary], key: str) -> Table:
    rows = ([c["first"], c["second"], _span(c[key]), _p(c["p"]), c["better"] or "not shown"] for c in comparisons)
    return _table(["first", "second", f"first's lead in {_HEADINGS[key]}", "p", "better"], rows, texts=2)


def _slices(slices: Summary, means: Summary, keys: Sequence[str]) -> Iterator[list[str]]:
    for name, mean in means.items():
        skipped = f", {mean['skipped']:,} undefined" if mean["skipped"] else ""
        yield [name, f"mean of {mean['slices']:,}{skipped}", *_spans(mean, keys), ""]
        for label, part in slices.items():
            yield ["", label, *_spans(part["scores"][name], keys), _span(part["human"])]


def _biases(scores: Summary) -> Table:
    """Length, and the systems that a score is biased about."""
    rows = []
    for name, score in scores.items():
        systems = [(f"system {system}", gain) for system, gain in score["bias"]["systems"].items() if gain["biased"]]
        for number, (trait, gain) in enumerate([("the longer half", score["bias"]["length"]), *systems]):
            rows.append(["" if number else name, trait, _span(gain), "yes" if gain["biased"] else "not clearly"])
    return _table(["score", "rows", "gain", "biased"], rows, texts=2)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]], texts: int = 1) -> Table:
    """The first columns are texts, and the rest figures."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, heading in enumerate(headings):
        table.add_column(Text(printable(heading)), justify="left" if place < texts else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table


def _spans(figures: Summary, keys: Sequence[str]) -> list[str]:
    return [_span(figures[key]) for key in keys]


def _span(figure: Summary) -> str:
    if figure["value"] is None:
        return "-"
    ends = "" if figure["low"] is None else f" ({figure['low']:.3f} to {figure['high']:.3f})"
    return f"{figure['value']:.3f}{ends}"


def _p(p: float | None) -> str:
    return "-" if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}"


WRITERS = {"table": write_table, "json": write_json}

"""A result as a table, JSON, JSON Lines or CSV."""

import csv
import json
from collections.abc import Iterator, Mapping
from typing import Any, TextIO

from textgauge.core.printable import printable_cell
from textgauge.core.result import Result
from textgauge.render.blocks import Block, Grid, Lines, number, span, write_blocks
from textgauge.render.gates import gate_blocks
from textgauge.render.text import spreadsheet_text
from textgauge.stats.interval import FAIR_ROWS


def write_json(result: Result, file: TextIO) -> None:
    print(json.dumps(result.summary, indent=2, ensure_ascii=False), file=file)


def write_jsonl(result: Result, file: TextIO) -> None:
    for record in result.records():
        print(json.dumps(record, ensure_ascii=False), file=file)


def write_csv(result: Result, file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    for place, record in enumerate(result.records()):
        if place == 0:
            writer.writerow(map(_cell, record))
        cells = (record | {"notes": "; ".join(record["notes"])}).values()
        writer.writerow(_cell(cell) if isinstance(cell, str) else cell for cell in cells)


def _cell(text: str) -> str:
    return spreadsheet_text(printable_cell(text))


def write_table(result: Result, file: TextIO) -> None:
    write_blocks([*result_blocks(result.summary), *gate_blocks(result.summary)], file)


def result_blocks(summary: Mapping[str, Any]) -> Iterator[Block]:
    """The values, their slices and how they were made."""
    yield _grid(None, {"": summary})
    parts = [summary]
    for column, slices in summary.get("by", {}).items():
        yield _grid(column, slices)
        parts += slices.values()
    yield from usage_blocks(summary)
    notes = [f"signature: {text}" for text in dict.fromkeys(s["signature"] for s in summary["scores"].values())]
    if any(1 < part["rows"] < FAIR_ROWS for part in parts):
        notes.insert(0, f"Intervals from fewer than {FAIR_ROWS} rows can be too narrow.")
    if "clusters" in summary and "cluster" not in summary:
        notes.insert(0, "Rows of one item count as one cluster. If every row is a different item, give --cluster id.")
    yield Lines(notes, "dim")


def usage_blocks(summary: Mapping[str, Any]) -> Iterator[Block]:
    """What was spent, where a metric costs money."""
    lines = [
        f"usage of {label}: " + ", ".join(f"{key.replace('_', ' ')} {count:,}" for key, count in usage.items())
        for label, usage in summary.get("usage", {}).items()
    ]
    if lines:
        yield Lines(lines)


def _grid(column: str | None, parts: Mapping[str, Mapping[str, Any]]) -> Grid:
    """Each score's slices stand together, to be read against each other."""
    any_unscored = any(score["unscored"] for part in parts.values() for score in part["scores"].values())
    first = next(iter(parts.values()))
    labels = ["score"] if column is None else ["score", column]
    rows = []
    for name in first["scores"]:
        for place, (label, part) in enumerate(parts.items()):
            score = part["scores"][name]
            rows.append(
                [
                    "" if place else name,
                    *[label] * (column is not None),
                    number(score["value"]),
                    span(score),
                    *(f"{part[key]:,}" for key in ("rows", "clusters") if key in part),
                    *[f"{score['unscored']:,}"] * any_unscored,
                ]
            )
    counts = [key for key in ("rows", "clusters") if key in first] + ["unscored"] * any_unscored
    return Grid([*labels, "value", "95% interval", *counts], rows, labels=len(labels))


WRITERS = {"table": write_table, "json": write_json, "jsonl": write_jsonl, "csv": write_csv}

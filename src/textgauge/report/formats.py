"""A result as a table, JSON, JSON Lines or CSV."""

import csv
import json
from collections.abc import Mapping
from typing import Any, TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from textgauge.core.result import Result
from textgauge.report.text import printable, spreadsheet_text

_ROWS_FOR_A_FAIR_INTERVAL = 30


def write_json(result: Result, file: TextIO) -> None:
    print(json.dumps(result.summary, indent=2, ensure_ascii=False), file=file)


def write_jsonl(result: Result, file: TextIO) -> None:
    for record in result.records():
        print(json.dumps(record, ensure_ascii=False), file=file)


def write_csv(result: Result, file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    for number, record in enumerate(result.records()):
        if number == 0:
            writer.writerow(map(spreadsheet_text, record))
        cells = (record | {"notes": "; ".join(record["notes"])}).values()
        writer.writerow(spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in cells)


def write_table(result: Result, file: TextIO) -> None:
    summary = result.summary
    # In a file or a pipe there is no width to keep to.
    console = Console(file=file, highlight=False, markup=False, emoji=False, width=None if file.isatty() else 500)
    console.print(_table(None, {"": summary}))
    sizes = [summary["rows"]]
    for column, slices in summary.get("by", {}).items():
        console.line()
        console.print(_table(column, slices))
        sizes += [part["rows"] for part in slices.values()]
    console.line()
    if any(1 < size < _ROWS_FOR_A_FAIR_INTERVAL for size in sizes):
        console.print(f"Intervals from fewer than {_ROWS_FOR_A_FAIR_INTERVAL} rows tend to be too narrow.", style="dim")
    for signature in dict.fromkeys(score["signature"] for score in summary["scores"].values()):
        console.print(f"signature: {printable(signature)}", style="dim", soft_wrap=True)


def _table(column: str | None, parts: Mapping[str, Mapping[str, Any]]) -> Table:
    """Each score's slices stand together, to be read against each other."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("score", no_wrap=True)
    if column is not None:
        table.add_column(Text(printable(column)), overflow="fold")
    any_unscored = any(score["unscored"] for part in parts.values() for score in part["scores"].values())
    for heading in ["value", "95% interval", "rows", *["unscored"] * any_unscored]:
        table.add_column(heading, justify="right", no_wrap=True)
    for name in next(iter(parts.values()))["scores"]:
        for number, (label, part) in enumerate(parts.items()):
            score = part["scores"][name]
            cells = [
                "" if number else name,
                *[label] * (column is not None),
                "-" if score["value"] is None else f"{score['value']:.4f}",
                "-" if score["low"] is None else f"{score['low']:.4f} to {score['high']:.4f}",
                f"{part['rows']:,}",
                *[f"{score['unscored']:,}"] * any_unscored,
            ]
            table.add_row(*(Text(printable(cell)) for cell in cells))
    return table


WRITERS = {"table": write_table, "json": write_json, "jsonl": write_jsonl, "csv": write_csv}

"""A reranking's rows as JSON Lines or CSV, and its summary as a table or JSON."""

import json
from typing import TextIO

from textgauge.analysis.reranking import Reranking
from textgauge.render import results
from textgauge.render.blocks import Grid, Lines, write_blocks

_WAYS = {
    "reference": "against the reference",
    "source": "against the source",
    "consensus": "by consensus",
    "alone": "with nothing to compare",
}
_MOST_PLACES_SHOWN = 30


def write_jsonl(reranking: Reranking, file: TextIO) -> None:
    for record in reranking.records():
        print(json.dumps(record, ensure_ascii=False), file=file)


def write_csv(reranking: Reranking, file: TextIO) -> None:
    results.write(reranking, file, "csv")


def write_json(reranking: Reranking, file: TextIO) -> None:
    print(json.dumps(reranking.summary, indent=2, ensure_ascii=False), file=file)


def write_table(reranking: Reranking, file: TextIO) -> None:
    summary = reranking.summary
    ways = ", ".join(f"{count:,} {_WAYS[way]}" for way, count in summary["against"].items())
    end = "highest" if summary["higher_is_better"] else "lowest"
    wins = sorted(summary["chosen"].items(), key=lambda item: -item[1])
    rows = [[name, f"{count:,}", f"{count / summary['rows']:.1%}"] for name, count in wins[:_MOST_PLACES_SHOWN]]
    notes = [f"signature: {summary['signature']}"] if summary["signature"] else []
    if len(wins) > len(rows):
        notes.insert(0, f"--format json has all {len(wins):,} candidates.")
    title = f"Rows ranked by the {end} {summary['score']}: {ways}"
    write_blocks([Grid(["candidate", "chosen", "share"], rows, title=title), Lines(notes, "dim")], file)


WRITERS = {"table": write_table, "json": write_json, "jsonl": write_jsonl, "csv": write_csv}

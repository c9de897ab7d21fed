"""How often each candidate was chosen."""

from textgauge.analysis.reranking import Reranking
from textgauge.render.document import Cell, Document, Entry, Number, Table
from textgauge.render.wording import count

_WAYS = {
    "reference": "against the reference",
    "source": "against the source",
    "consensus": "by consensus",
    "alone": "with nothing to compare",
}
_MOST_CANDIDATES = 30


def document(reranking: Reranking) -> Document:
    summary: Entry = reranking.summary
    ways = ", ".join(f"{rows:,} {_WAYS[way]}" for way, rows in summary["against"].items())
    title = f"Rows ranked by the {'highest' if summary['higher_is_better'] else 'lowest'} {summary['score']}: {ways}"
    wins = sorted(summary["chosen"].items(), key=lambda item: -item[1])
    rows: list[list[Cell]] = [[name, count(won), Number(f"{won / summary['rows']:.1%}")] for name, won in wins]
    return Document(
        blocks=[Table(title, ["candidate", "chosen", "share"], rows, limit=_MOST_CANDIDATES)],
        signatures={summary["score"]: summary["signature"]} if summary["signature"] else {},
    )

"""How many rows a policy accepted and rejected, at each of its stages."""

from textgauge.analysis.filtering import FilterResult
from textgauge.render.document import Cell, Document, Entry, Note, Table
from textgauge.render.wording import count

_DECISIONS = ("accept", "reject", "undecided")


def document(filtering: FilterResult) -> Document:
    summary: Entry = filtering.summary
    stages = {**summary["stages"], "all": summary}
    rows: list[list[Cell]] = [[name, *(count(counts[key]) for key in _DECISIONS)] for name, counts in stages.items()]
    lines = [f"Kept {summary['accept']:,} of {summary['rows']:,} rows."]
    for used in summary.get("usage", {}).values():
        tokens = used.get("prompt_tokens", 0) + used.get("completion_tokens", 0)
        lines.append(
            f"Escalated {summary['escalated']:,} ({summary['share_escalated']:.1%}), in {used.get('calls', 0):,} calls "
            f"and {tokens:,} tokens. The metrics saved {summary['calls_saved']:,} calls."
        )
    return Document(blocks=[Table("", ["stage", *_DECISIONS], rows), Note(lines)])

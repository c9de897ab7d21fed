"""What a policy made of a stream, for a terminal."""

from collections.abc import Iterator, Mapping
from typing import Any

from textgauge.render.blocks import Block, Grid, Lines

_VERDICTS = ("accept", "reject", "undecided")


def cascade_blocks(summary: Mapping[str, Any]) -> Iterator[Block]:
    stages = {**summary["stages"], "all": summary}
    yield Grid(["stage", *_VERDICTS], [[name, *(f"{n[key]:,}" for key in _VERDICTS)] for name, n in stages.items()])
    lines = [f"Kept {summary['accept']:,} of {summary['rows']:,} rows."]
    for used in summary.get("usage", {}).values():
        tokens = used.get("prompt_tokens", 0) + used.get("completion_tokens", 0)
        lines.append(
            f"Escalated {summary['escalated']:,} ({summary['share_escalated']:.1%}), in {used.get('calls', 0):,} calls "
            f"and {tokens:,} tokens. The metrics saved {summary['calls_saved']:,} calls."
        )
    yield Lines(lines)

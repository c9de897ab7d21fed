from collections.abc import Iterable, Sequence

from textgauge.analysis.primary_score import leading_scores
from textgauge.render.document import Entry


def leading(names: Iterable[str], gates: Sequence[Entry] = ()) -> list[str]:
    """The scores that a page goes into: the gated ones, failures first, then the main one of each metric."""
    main = leading_scores((name, name.partition(".")[0]) for name in names)
    urgency = ("fail", "inconclusive", "pass")
    gated = sorted(gates, key=lambda gate: (urgency.index(gate["verdict"]), gate["score"] not in main))
    return list(dict.fromkeys([*(gate["score"] for gate in gated), *main]))

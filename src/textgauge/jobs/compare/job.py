"""The former names of `summary.compare_inputs` and its result."""

from typing import Any, NamedTuple

from textgauge.jobs.compare.summary import compare_inputs


class Compared(NamedTuple):
    summary: Any
    results: Any = None
    pairings: Any = ()


def compare(*arguments: Any, **keywords: Any) -> Compared:
    found = compare_inputs(*arguments, **keywords)
    return Compared(found.summary, found._results, found._pairings)

"""Tell whether one input holds the rows of several systems, which a gate must not pool."""

from collections.abc import Sequence

import numpy as np

from textgauge.analysis.clusters import any_shared, item_clusters
from textgauge.analysis.row_labels import NO_VALUE, labels
from textgauge.core.result import Result
from textgauge.core.rows import SYSTEM_COLUMN
from textgauge.rows.column_names import fold
from textgauge.rows.multiple_files import FILE_COLUMN
from textgauge.stats.interval import Integers

_NAMES = ("model", "generator", "provider", "checkpoint", "variant", "version", "method", "experiment", "filter")
"""Words in the name of a column that may tell systems apart. lm-evaluation-harness has a row for each filter."""
_MOST_SYSTEMS = 100
_MOST_WORDS_IN_A_NAME = 4


def find_systems(result: Result) -> tuple[str, Sequence[str]] | None:
    """The column that names the systems, and each row's value of it.

    A `system` column does, unless it holds system prompts. Those, and columns such as `model_name` and `file`, do
    where their values answer the same items.
    """
    items = result.clusters if result.cluster is None else item_clusters(result.keys)
    columns = [column for column in result.rows.columns if fold(column) == SYSTEM_COLUMN]
    if any_shared(items):
        columns += [
            column for word in (*_NAMES, SYSTEM_COLUMN) for column in result.rows.columns if word in fold(column)
        ]
        columns += [column for column in result.rows.columns if fold(column) == FILE_COLUMN]
    for column in dict.fromkeys(columns):
        values = result.slices.get(column) or list(labels(result.rows, column))
        distinct = set(values)
        named = fold(column) == SYSTEM_COLUMN and all(map(_is_name, distinct - {NO_VALUE}))
        if len(distinct) > 1 and (named or (len(distinct) <= _MOST_SYSTEMS and _answer_the_same(items, values))):
            return column, values
    return None


def _is_name(value: str) -> bool:
    return len(value.split()) <= _MOST_WORDS_IN_A_NAME and not value.endswith(tuple(".!?:。"))


def _answer_the_same(items: Integers, values: Sequence[str]) -> bool:
    """Whether most rows are of items that have several values. An item's number is the place of its first row."""
    numbers = {value: number for number, value in enumerate(dict.fromkeys(values))}
    systems = np.fromiter(map(numbers.__getitem__, values), np.int64)
    shared = np.isin(items, items[systems != systems[items]])
    return bool(shared.mean() > 1 / 2)

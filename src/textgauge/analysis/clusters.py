"""Which rows are not independent of each other, so that an interval must count them as one."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from textgauge.analysis.row_labels import NO_VALUE, digest, field_columns, labels, no_such_column
from textgauge.core.result import Rows
from textgauge.core.rows import Row
from textgauge.core.spelling import option
from textgauge.stats.interval import Integers

_KEY_FIELDS = ("id", "references", "question", "source")
_MIXER = 1_000_003
_MOST_LABELS = 10
_LONGEST_LABEL_BYTES = 24


def find_clusters(rows: Rows, column: str | None = None) -> Integers:
    """A number for each row, which the rows of one cluster share: by their value of `column`, or else by item."""
    if not column:
        return item_clusters(row_keys(rows))
    if (found := column_clusters(rows, column)) is None:
        raise no_such_column(rows, column, option("cluster"))
    return found


def column_clusters(rows: Rows, column: str) -> Integers | None:
    """A number for each row's value of a column, the same in every input and process. None if no row has a value.

    A row with no value stands alone.
    """
    numbers = np.fromiter((digest(value) if value != NO_VALUE else 0 for value in labels(rows, column)), np.int64)
    if not numbers.any():
        return None
    alone = np.flatnonzero(numbers == 0)
    numbers[alone] = digest(rows.name) + alone
    return numbers


def row_keys(rows: Iterable[Row]) -> Integers:
    """[row, key]: hashes of the id, references, question and source, or 0 for none; then 1 if the reference is short.

    The hashes hold within one process.
    """
    parts = [np.empty((0, len(_KEY_FIELDS) + 1), np.int64)]
    parts += (_keys(*columns) for columns in field_columns(rows, _KEY_FIELDS))
    return np.concatenate(parts)


def _keys(
    ids: list[str], references: list[Sequence[str]], questions: list[str | None], sources: list[str | None]
) -> Integers:
    """Work a column at a time, since a Python call for each row would take a tenth of a run of `exact`."""
    keys = np.zeros((len(ids), len(_KEY_FIELDS) + 1), np.int64)
    keys[:, 0] = list(map(hash, ids))
    if set(map(len, references)) == {1}:
        firsts = list(chain.from_iterable(references))
        keys[:, 1] = list(map(hash, zip(map(str.strip, firsts))))
    else:
        firsts = [texts[0] if texts else "" for texts in references]
        keys[:, 1] = [hash(tuple(sorted(set(map(str.strip, texts))))) if texts else 0 for texts in references]
    for place, prompts in ((2, questions), (3, sources)):
        if any(prompts):
            keys[:, place] = [hash(text.strip()) if text else 0 for text in prompts]
    keys[:, 4] = np.fromiter(map(len, map(str.encode, firsts)), np.int64) <= _LONGEST_LABEL_BYTES
    return keys


def item_clusters(keys: Integers) -> Integers:
    """Cluster rows that have the same id, or the same question, source and references. `keys` are from `row_keys`.

    Equal texts do not make one item where they are only a label such as "yes", or only a prompt that every row has.
    """
    ids, references, questions, sources, short = keys.T
    places, prompt_keys = np.arange(len(keys)), questions * _MIXER + sources
    if not any_shared(item_keys := prompt_keys * _MIXER + references):
        return _firsts(ids)
    prompts, answers, items = map(_firsts, (prompt_keys, references, item_keys))
    has_prompt = (questions != 0) | (sources != 0)
    few_answers = np.count_nonzero(answers == places) <= _MOST_LABELS
    # A question has one right answer, so a prompt that has several is an instruction for different items.
    is_instruction = (np.bincount(prompts[items == places], minlength=len(keys)) > 1)[prompts]
    only_label = np.where(has_prompt, is_instruction & (short == 1) & few_answers, (short == 1) | few_answers)
    only_prompt = (references == 0) & (not prompts.any())
    return merged(ids, np.where(only_label | only_prompt, places, items))


def merged(one: Integers, other: Integers) -> Integers:
    """The clusters in which rows stay together wherever either of two clusterings has them together."""
    roots, partners = _firsts(one), _firsts(other)
    while (roots != (theirs := roots[partners])).any():
        np.minimum.at(roots, np.maximum(roots, theirs), np.minimum(roots, theirs))
        while (roots != (higher := roots[roots])).any():
            roots = higher
    return roots


def count_clusters(clusters: Integers) -> int:
    """How many different values there are. Sorting is quicker than `np.unique`."""
    ordered = np.sort(clusters)
    return len(ordered) - int(np.count_nonzero(ordered[1:] == ordered[:-1]))


def any_shared(clusters: Integers) -> bool:
    """Whether some cluster has several rows."""
    return count_clusters(clusters) < len(clusters)


def _firsts(values: Integers) -> Integers:
    """For each row, the place of the first row that has the same value."""
    if not any_shared(values):
        return np.arange(len(values))
    _, firsts, members = np.unique(values, return_index=True, return_inverse=True)
    return firsts[members]

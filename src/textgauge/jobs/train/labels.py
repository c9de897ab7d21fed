"""What people said of each row, and which rows belong together."""

from textgauge.analysis.row_labels import NO_VALUE, labels, no_such_column
from textgauge.core.errors import InputError
from textgauge.core.spelling import option
from textgauge.jobs.calibrate.ratings import RowValues, given_ratings
from textgauge.jobs.train.settings import TrainingSettings
from textgauge.rows import Dataset, find_column

_USUAL_COLUMNS = ("rating", "human", "label", "correct", "score")


def human_values(data: Dataset, settings: TrainingSettings, *, required: bool) -> list[list[float]]:
    """Each row's values: none where it is unrated, and several where several people rated it."""
    usual = [column for name in _USUAL_COLUMNS if (column := find_column(name, data.columns))]
    if len(usual) > 1 and not settings.human:
        settings.observer.warn(
            f"Learning from the column {usual[0]!r}, not {usual[1]!r}. Name another with {option('human')}."
        )
    if required and not (settings.human or usual):
        others = f"Its other columns are: {', '.join(data.columns)}." if data.columns else "It has none but its texts."
        raise InputError(
            f"{data.name} has no column called rating or human. Name the ratings with {option('human')}. {others}"
        )
    ids = [row.id for row in data]
    values: list[list[float]] = [[] for _ in ids]
    for column in settings.human or usual[:1]:
        for number, value in given_ratings(data, ids, RowValues(column)):
            values[number].append(value)
    return values


def cluster_labels(data: Dataset, settings: TrainingSettings) -> list[str | None]:
    if settings.cluster is None:
        return [None] * len(data)
    found = [None if label == NO_VALUE else label for label in labels(data, settings.cluster)]
    if not any(found):
        raise no_such_column(data, settings.cluster, option("cluster"))
    return found

"""Why a store that has no open alert may still not be known to be well."""

from collections.abc import Iterator

from textgauge.stats.sequential import SPANS
from textgauge.store.monitor import MonitorStore
from textgauge.workflows.monitor.alerts import lapsed_alerts, subject_of
from textgauge.workflows.monitor.scoring import FAULTS
from textgauge.workflows.monitor.windows import OF_SERIES, WHOLE, Series, baseline_of, newest_key, newest_samples

# With fewer on either side, a fall of a whole standard deviation would usually raise no alert.
_FEWEST_ROWS = 30


def doubts(store: MonitorStore) -> Iterator[str]:
    """Each is a reason not to read the lack of an alert as good news."""
    for subject in dict.fromkeys(map(subject_of, lapsed_alerts(store))):
        yield f"{subject} has not recovered. Its alert ended because it had no scored row for {max(SPANS)} windows."
    if (newest := newest_key(store)) is None:
        yield "The store has no rows yet."
        return
    # The scores of one metric have the same rows, so one of them speaks for it.
    for label, metric in store.manifest["metrics"].items():
        if label in FAULTS:
            continue
        series = Series(metric["scores"][0], *WHOLE)
        found = newest_samples(store, series, 0, newest, _FEWEST_ROWS)
        rows = sum(one.sample.rows for one in found)
        if not store.sql(f"SELECT 1 FROM samples WHERE {OF_SERIES} AND key = ?", [*series, newest]).fetchone():
            yield f"No row of the newest window has a score of {label}."
        elif rows < _FEWEST_ROWS:
            yield f"Too few rows have a score of {label} to show a change: {rows}, and it takes {_FEWEST_ROWS}."
        elif (rows := baseline_of(store, series).rows) < _FEWEST_ROWS:
            yield f"Too few rows of the baseline have a score of {label}: {rows}, and it takes {_FEWEST_ROWS}."

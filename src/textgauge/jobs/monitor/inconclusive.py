"""Why a store that has no open alert may still not be known to be well."""

from collections import defaultdict
from collections.abc import Iterator

from textgauge.jobs.monitor.alerts import lapsed_alerts, subject_of
from textgauge.jobs.monitor.scoring import FAULTS
from textgauge.jobs.monitor.windows import OF_SERIES, WHOLE, Series, baseline_of, newest_key, newest_samples
from textgauge.stats.sequential import SPANS
from textgauge.storage.monitor import MonitorStore

# With fewer on either side, a fall of a whole standard deviation would usually raise no alert.
_FEWEST_ROWS = 30


def doubts(store: MonitorStore) -> Iterator[str]:
    """Each is a reason not to read the lack of an alert as good news."""
    for subject in dict.fromkeys(map(subject_of, lapsed_alerts(store))):
        yield f"{subject} has not recovered. Its alert ended because it had no scored row for {max(SPANS)} windows."
    if (newest := newest_key(store)) is None:
        yield "The store has no rows yet."
        return
    labels = defaultdict(list)
    for label, metric in store.manifest["metrics"].items():
        # The scores of one metric have the same rows, so the first speaks for all.
        if label not in FAULTS and (cause := _lack_of_rows(store, Series(metric["scores"][0], *WHOLE), newest)):
            labels[cause].append(label)
    yield from (f"{', '.join(some)}: {cause}." for cause, some in labels.items())


def _lack_of_rows(store: MonitorStore, series: Series, newest: int) -> str:
    if not store.sql(f"SELECT 1 FROM samples WHERE {OF_SERIES} AND key = ?", [*series, newest]).fetchone():
        return "no row of the newest window was scored"
    in_logs = sum(one.sample.rows for one in newest_samples(store, series, 0, newest, _FEWEST_ROWS))
    for side, rows in (("logs", in_logs), ("baseline", baseline_of(store, series).rows)):
        if rows < _FEWEST_ROWS:
            return f"it takes {_FEWEST_ROWS} scored rows of the {side} to show a change, not {rows}"
    return ""

"""From the signature of an older revision to the metric that scores its rows today."""

from dataclasses import replace

from textgauge.core.metric import Metric
from textgauge.core.settings import settings_of


def with_current_defaults(metric: Metric) -> Metric:
    """A metric that was rebuilt from a signature, with today's defaults where it holds those of revision 1.

    A signature does not say which settings the user chose, so settings that all equal the metric's
    `former_defaults` count as left out. The facts that followed from them, such as a model's hash, no longer hold.
    """
    former = metric.former_defaults
    if ("rev", "1") not in metric.pinned or not former or any(getattr(metric, k) != v for k, v in former.items()):
        return metric
    settings = settings_of(type(metric))
    return replace(metric, **{key: settings[key].default for key in former}, pinned=(("rev", "1"),))  # type: ignore[arg-type]

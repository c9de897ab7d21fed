"""Whether a metric that was rebuilt from a stored signature may score rows here.

A run that someone else stored must not be able to run a model's code, or to choose where texts are sent.
"""

from textgauge.core.errors import SettingsError
from textgauge.core.metric import Metric
from textgauge.core.spelling import option
from textgauge.metrics.llm.metric import LLM


def needs_consent(metric: Metric) -> bool:
    """Whether the metric runs a model's own code, or sends texts to an endpoint."""
    return isinstance(metric, LLM) or _runs_remote_code(metric)


def permitted(stored: Metric, given: Metric | None = None) -> Metric:
    """Return the stored metric, ready to score. The user consents by naming `given`, a metric of the same label."""
    if _runs_remote_code(stored) and not _runs_remote_code(given):
        consent = option("metrics", f"{stored.kind}:name={stored.label},trust_remote_code=true")
        raise SettingsError(
            f"The scores of {stored.label} were made with trust_remote_code. If you trust that model's code, say so: "
            f"{consent}"
        )
    return stored.allowed_by(given) if isinstance(stored, LLM) else stored


def _runs_remote_code(metric: Metric | None) -> bool:
    return bool(getattr(metric, "trust_remote_code", None))

"""`textgauge serve`."""

from typing import Annotated, Any

from typer import Context, Option

from textgauge.cli import options
from textgauge.cli.exit_status import stoppable
from textgauge.core.errors import SettingsError
from textgauge.core.extras import require


@options.takes("keep_reasoning", *options.RUNTIME, "config", "quiet")
def serve(
    context: Context,
    metrics: options.Metrics = None,
    policy: options.Policy = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but loopback needs TEXTGAUGE_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes any that is free.")] = 8000,
    no_token: Annotated[bool, Option("--no-token", help="Serve other machines without a token.")] = False,
    max_body: Annotated[float, Option(metavar="MB", help="The largest request.")] = 1,
    max_queue: Annotated[int, Option(metavar="N", min=1, help="The most requests to hold at once.")] = 128,
    **_: object,
) -> None:
    """Score, explain, rerank and gate over HTTP.

    Requests choose among the metrics given here. --policy adds /v1/gate.
    """
    shared: Any = options.shared(context)
    for module in ("fastapi", "uvicorn", "prometheus_client"):
        require(module, extra="serve")

    from textgauge.analysis.policy import read_policy
    from textgauge.jobs.options import runtime_of
    from textgauge.metrics.registry import DEFAULT_METRIC, as_metrics
    from textgauge.server import lifecycle
    from textgauge.server.limits import ServerLimits
    from textgauge.server.service import ServedMetrics

    if not 0.001 <= max_body <= 1000:
        raise SettingsError(f"--max-body is {max_body:g}. Give a number of megabytes from 0.001 to 1000.")
    gate = read_policy(policy) if policy else None
    served = ServedMetrics(
        as_metrics(metrics or (gate and gate.metrics) or DEFAULT_METRIC), gate, shared["keep_reasoning"]
    )
    limits = ServerLimits(size=round(max_body * 10**6), requests=max_queue)
    with stoppable():
        lifecycle.serve(served, limits, runtime_of(shared), host, port, no_token=no_token, quiet=not shared["progress"])

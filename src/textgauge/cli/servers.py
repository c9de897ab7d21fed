"""The commands that answer other programs: `serve` over HTTP, and `mcp` for agents."""

from pathlib import Path
from typing import Annotated, Any, cast

from typer import Option

from textgauge.cli import options
from textgauge.cli.options import Texts, option
from textgauge.cli.output import stoppable
from textgauge.core.errors import SettingsError, require

SKILL = Path(__file__).parent.parent / "integrations" / "textgauge-evaluator"


@options.takes("keep_reasoning", *options.RUNTIME, "config", "quiet")
def serve(
    metrics: options.Metrics = None,
    policy: options.Policy = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but loopback needs TEXTGAUGE_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes any that is free.")] = 8000,
    no_token: Annotated[bool, Option("--no-token", help="Serve other machines without a token.")] = False,
    max_body: Annotated[float, Option(metavar="MB", help="The largest request.")] = 1,
    max_queue: Annotated[int, Option(metavar="N", min=1, help="The most requests to hold at once.")] = 128,
    **shared: Any,
) -> None:
    """Score, explain, rerank and gate over HTTP.

    Requests choose among the metrics given here. --policy adds /v1/gate.
    """
    for module in ("fastapi", "uvicorn", "prometheus_client"):
        require(module, extra="serve")

    from textgauge.analysis.policy import read_policy
    from textgauge.jobs.options import RuntimeOptions, runtime_of
    from textgauge.metrics.registry import DEFAULT_METRIC, as_metrics
    from textgauge.server import lifecycle
    from textgauge.server.admission import ServerLimits
    from textgauge.server.service import ServedMetrics

    if not 0.001 <= max_body <= 1000:
        raise SettingsError(f"--max-body is {max_body:g}. Give a number of megabytes from 0.001 to 1000.")
    gate = read_policy(policy) if policy else None
    default = gate.metrics if gate and gate.metrics else DEFAULT_METRIC
    served = ServedMetrics(as_metrics(metrics or default), gate, shared["keep_reasoning"])
    runtime = runtime_of(cast(RuntimeOptions, shared))
    limits = ServerLimits(size=round(max_body * 10**6), requests=max_queue)
    with stoppable():
        lifecycle.serve(served, limits, runtime, host, port, no_token=no_token, quiet=not shared["progress"])


# There is no --config: an agent's working folder may hold a textgauge.toml that the operator did not write.
@options.takes(*options.RUNTIME, *options.CACHE, "quiet")
def mcp(
    metrics: Annotated[
        Texts,
        option("-m", "--metric", metavar="SPEC", help="The default metrics. Only these may name a model or an LLM."),
    ] = None,
    policy: options.Policy = None,
    root: Annotated[
        Path, option(metavar="DIR", help="The agent may read files and runs under it. Default: this folder.")
    ] = Path(),
    quote_files: Annotated[
        bool, Option("--quote-files", help="Let replies quote any file under the root, but for hidden ones.")
    ] = False,
    skill: Annotated[bool, Option("--skill", help="Print the folder of the evaluator skill, and stop.")] = False,
    **shared: Any,
) -> None:
    """Give an agent tools to evaluate text, over MCP's stdio."""
    if skill:
        print(SKILL)
        return
    require("mcp.server.mcpserver", extra="mcp")

    from textgauge.analysis.policy import read_policy
    from textgauge.integrations._mcp.allowed import AllowedFiles, AllowedMetrics
    from textgauge.integrations._mcp.server import Server
    from textgauge.integrations._mcp.tools import Tools
    from textgauge.jobs.options import ScoringOptions, cache_of, runtime_of, warn
    from textgauge.metrics.registry import as_metrics

    rules = read_policy(policy) if policy else None
    warn(rules.warnings if rules else ())
    del shared["progress"]
    # The operator's mistakes should show now, and not at the agent's first call.
    runtime_of(cast(ScoringOptions, shared))
    cache_of(cast(ScoringOptions, shared))
    tools = Tools(AllowedMetrics(as_metrics(metrics or ())), AllowedFiles(root, quote_files), rules, **shared)
    with stoppable():
        Server(tools).run()

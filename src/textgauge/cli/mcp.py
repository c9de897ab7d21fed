"""`textgauge mcp`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from textgauge.cli import options
from textgauge.cli.exit_status import stoppable
from textgauge.cli.options import option
from textgauge.core.extras import require

SKILL = Path(__file__).parent.parent / "integrations" / "textgauge-evaluator"


# There is no --config: an agent's working folder may hold a textgauge.toml that the operator did not write.
@options.takes(*options.RUNTIME, *options.CACHE, "quiet")
def mcp(
    context: typer.Context,
    metrics: Annotated[
        list[str] | None,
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
    **_: object,
) -> None:
    """Give an agent tools to evaluate text, over MCP's stdio."""
    if skill:
        print(SKILL)
        return
    shared: Any = options.shared(context)
    require("mcp.server.mcpserver", extra="mcp")

    from textgauge.analysis.policy import read_policy
    from textgauge.integrations._mcp.allowed import AllowedFiles, AllowedMetrics
    from textgauge.integrations._mcp.server import Server
    from textgauge.integrations._mcp.tools import Tools
    from textgauge.jobs.options import cache_of, runtime_of, warn
    from textgauge.metrics.registry import as_metrics

    rules = read_policy(policy) if policy else None
    warn(rules.warnings if rules else ())
    tools = Tools(
        AllowedMetrics(as_metrics(metrics or ())),
        AllowedFiles(root, quote_files),
        runtime_of(shared),
        rules,
        cache_of(shared),
    )
    with stoppable():
        Server(tools).run()

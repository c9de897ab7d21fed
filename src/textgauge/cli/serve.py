"""`textgauge serve`."""

import gc
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

from typer import Option

from textgauge.cli import gates, options
from textgauge.cli.exit_status import stoppable
from textgauge.core.errors import SettingsError
from textgauge.core.extras import require

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_POLL_SECONDS = 0.1


def serve(
    metrics: options.Metrics = None,
    policy: options.Policy = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but loopback needs TEXTGAUGE_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes any that is free.")] = 8000,
    no_token: Annotated[bool, Option("--no-token", help="Serve other machines without a token.")] = False,
    max_body: Annotated[float, Option(metavar="MB", help="The largest request.")] = 1,
    max_queue: Annotated[int, Option(metavar="N", min=1, help="The most requests to hold at once.")] = 128,
    keep_reasoning: options.KeepReasoning = False,
    lang: options.Lang = None,
    device: options.Device = "auto",
    precision: options.Arithmetic = "fp32",
    threads: options.Threads = None,
    config: options.Config = None,
    quiet: options.Quiet = False,
) -> None:
    """Score, explain, rerank and gate over HTTP.

    Requests choose among the metrics given here. --policy adds /v1/gate.
    """
    runtime = options.start_runtime(device, precision, threads, lang, quiet)
    for module in ("fastapi", "uvicorn", "prometheus_client"):
        require(module, extra="serve")

    from textgauge.jobs.filter.policy import read_policy
    from textgauge.metrics.registry import DEFAULT_METRIC, as_metrics
    from textgauge.server.lifecycle import answering
    from textgauge.server.limits import Limits
    from textgauge.server.listener import listen, url_of
    from textgauge.server.service import Offer
    from textgauge.server.state import State

    def say(line: str) -> None:
        if not quiet:
            print(line, file=sys.stderr)

    if not 0.001 <= max_body <= 1000:
        raise SettingsError(f"--max-body is {max_body:g}. Give a number of megabytes from 0.001 to 1000.")
    gate = read_policy(policy) if policy else None
    offer = Offer(as_metrics(metrics or (gate and gate.metrics) or DEFAULT_METRIC), gate, keep_reasoning)
    opened, access = listen(host, port, no_token=no_token)
    state = State(offer, access, Limits(size=round(max_body * 10**6), requests=max_queue))
    with stoppable(), opened, answering(state, opened):
        say(f"Loading {', '.join(metric.label for metric in offer.every_metric)}.")
        with state.ready(runtime) as scorer_set, _signals() as wait:
            gates.warn(() if quiet else [*(gate.warnings if gate else ()), *scorer_set.warnings])
            # The command seldom looks for cycles, which suits a run that ends. Refusals leave some behind.
            gc.freeze()
            gc.set_threshold(10_000)
            # A probe needs the interpreter's lock several times, and by default waits 5 ms for it beside a busy thread.
            sys.setswitchinterval(0.0005)
            scorer_set.start_process()
            print(f"Ready at {url_of(opened)}", flush=True)
            wait()
            say("Stopping, once the requests in hand are answered.")


@contextmanager
def _signals() -> Iterator[Callable[[], None]]:
    """Gives the call that waits for SIGTERM or Ctrl-C. A second one, after the block, has its usual effect."""
    received: list[int] = []

    def wait() -> None:
        while not received:
            time.sleep(_POLL_SECONDS)

    for number in _SIGNALS:
        signal.signal(number, lambda number, _: received.append(number))
    try:
        yield wait
    finally:
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_DFL)

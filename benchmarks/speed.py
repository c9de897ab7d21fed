"""Time textgauge beside its peers on sentences and on paragraphs. Run it on a quiet Linux machine."""

import argparse
import sys
from pathlib import Path

import numpy as np
from harness import Timing, print_table, run
from matmul import best_gflops
from peers import PEERS
from workloads import Pairs, speed_workloads

from textgauge.core.runtime import available_cores
from textgauge.models.loading.pool import get_model

REFERENCE = "bert_score"


def gigaflop(pairs: Pairs, name: str, layer: int) -> tuple[float, int]:
    """The matrix products of the texts that need encoding, and the model's width."""
    model = get_model(name)
    width = model.config.get("hidden_size") or model.config["dim"]
    texts = {text.strip() for pair in pairs if pair[0].strip() != pair[1].strip() for text in pair}
    encoded = model.tokenizer.encode([" " * model.tokenizer.wants_leading_space + text for text in texts])
    return sum(len(model.tokenizer.wrap(ids)) for ids in encoded) * 24 * width**2 * layer / 1e9, width


def measure(pairs: Pairs, flags: argparse.Namespace) -> list[list[object]]:
    def timed(tool: str, setting: str | int, some: Pairs = pairs) -> Timing:
        return run(tool, setting, some, flags.model, flags.layer)

    timings: dict[tuple[str, str | int], list[Timing]] = {}
    tried = {size: timed(REFERENCE, size) for size in flags.batch_sizes}
    best = min(tried, key=lambda size: tried[size].seconds)
    timings[REFERENCE, best] = [tried[best]]
    for precision in flags.precisions:
        timed("textgauge", precision, pairs[:1])  # Prepares its weights, which happens once on a machine.
        timings["textgauge", precision] = []
    work, width = gigaflop(pairs, flags.model, flags.layer)
    rates = []
    for finished in range(flags.rounds):
        rates.append(best_gflops(width, available_cores()))
        for contender, done in timings.items():
            if len(done) == finished:
                done.append(timed(*contender))
    for peer in flags.peers:
        timings[peer, best] = [timed(peer, best)]

    print(f"  {work:,.0f} GFLOP; best fp32 rates {', '.join(f'{rate:.0f}' for rate in rates)} GFLOP/s", file=sys.stderr)
    seconds = {contender: min(timing.seconds for timing in done) for contender, done in timings.items()}
    reference = next(iter(timings))
    return [
        [
            f"{tool}, {setting}" if tool == "textgauge" else f"{tool}, batches of {setting}",
            f"{seconds[tool, setting]:.1f}",
            f"{seconds[reference] / seconds[tool, setting]:.1f}x",
            f"{work / max(rates) / seconds[tool, setting]:.0%}",
            f"{max(timing.megabytes for timing in done):,.0f}",
            f"{np.abs(done[0].scores - timings[reference][0].scores).max():.0e}",
        ]
        for (tool, setting), done in timings.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--model", default="roberta-large")
    parser.add_argument("--layer", type=int, default=17)
    parser.add_argument("--precisions", nargs="+", default=["fp32", "fast"])
    parser.add_argument(
        "--peers", nargs="*", default=[], choices=PEERS[1:], help="others to time once, at that batch size"
    )
    parser.add_argument("--batch-sizes", nargs="+", type=int, default=[8, 16, 32], help="bert_score gets its best")
    parser.add_argument("--rounds", type=int, default=2, help="the tools take turns, and each one's best is reported")
    flags = parser.parse_args()
    rows = [[name, *row] for name, pairs in speed_workloads(flags.data).items() for row in measure(pairs, flags)]
    print_table(["workload", "tool", "seconds", "speed-up", "of the fp32 limit", "peak MB", "largest difference"], rows)


if __name__ == "__main__":
    main()

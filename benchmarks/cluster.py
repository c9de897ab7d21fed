"""What limits a run on Ray: the cost of starting, the driver's rate, and its memory and disk for each row.

It takes about a minute and a half, and prints the tables of docs/cluster.md.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import psutil
from harness import print_table
from workloads import Pairs, pairs_of, records

_TEXTGAUGE = Path(sys.executable).with_name("textgauge")
_SCALE = 100_000_000


def sharded(folder: Path, pairs: Pairs, rows: int) -> Path:
    """Four files. Each text is made distinct, so that no encoding is saved."""
    folder.mkdir()
    lines = [
        json.dumps({"id": f"row-{n}", "candidate": f"{candidate} {n}", "reference": f"{reference} {n}"}) + "\n"
        for n, (candidate, reference) in enumerate(islice(cycle(pairs), rows))
    ]
    for part in range(4):
        text = "".join(lines[rows * part // 4 : rows * (part + 1) // 4])
        (folder / f"part-{part}.jsonl").write_text(text, encoding="utf-8")
    return folder


def run(data: Path, out: Path, *words: str) -> tuple[float, float, int]:
    """The command's seconds, and the CPU-seconds and peak bytes of its own process, without Ray's."""
    began, cpu, peak = time.perf_counter(), 0.0, 0
    command = [_TEXTGAUGE, "score", data, "--out", out, "--quiet", *words]
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as driver:
        while driver.poll() is None:
            cpu, peak = sum(driver.cpu_times()[:2]), max(peak, driver.memory_info().rss)
            time.sleep(0.02)
    if driver.returncode:
        sys.exit("textgauge failed.")
    return time.perf_counter() - began, cpu, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=400_000, help="for the driver; a thousandth of it for --metric")
    parser.add_argument("--metric", default="bertscore")
    given = parser.parse_args()
    pairs, few = pairs_of(records(given.data, "wmt16_da/all")), max(4, given.rows // 10)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # A metric that costs next to nothing leaves the driver as the limit. Two sizes take out the cost of starting.
        small, large = (
            run(sharded(folder / f"in-{rows}", pairs, rows), folder / f"run-{rows}", "-m", "exact", "--engine", "ray")
            for rows in (few, given.rows)
        )
        _, cpu, memory = ((b - a) / (given.rows - few) for a, b in zip(small, large, strict=True))
        stored = sum(file.stat().st_size for file in (folder / f"run-{given.rows}").rglob("*")) / given.rows
        print_table(
            ["the driver's", "for each row", "for 100 million"],
            [
                ["time", f"{cpu * 1e6:.0f} µs, or {1 / cpu:,.0f} rows a second", f"{cpu * _SCALE / 3600:.1f} hours"],
                ["memory", f"{memory:.0f} bytes", f"{memory * _SCALE / 1e9:.0f} GB"],
                ["run folder", f"{stored:.0f} bytes", f"{stored * _SCALE / 1e9:.0f} GB"],
            ],
        )
        rows = max(4, given.rows // 1000)
        data = sharded(folder / "in", pairs, rows)
        print_table(
            ["engine", f"seconds for {rows} rows"],
            (
                [engine, f"{run(data, folder / engine, '-m', given.metric, '--engine', engine)[0]:.1f}"]
                for engine in ("local", "ray")
            ),
        )


if __name__ == "__main__":
    main()

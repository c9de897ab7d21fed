"""Start a contender, and print tables."""

import json
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from peers import python_of
from workloads import Pairs


@dataclass(frozen=True)
class Timing:
    seconds: float
    """Scoring alone."""
    process_seconds: float
    megabytes: float
    scores: np.ndarray
    """Precision, recall and F1, by row."""


def run(tool: str, setting: str | int, pairs: Pairs, model: str, layer: int, *, warm: bool = True) -> Timing:
    """`setting` is a precision for textgauge, and a batch size for a peer."""
    python = sys.executable if tool == "textgauge" else python_of(tool)
    job = {"tool": tool, "setting": setting, "pairs": pairs, "model": model, "layer": layer, "warm": warm}
    began = time.perf_counter()
    done = subprocess.run(
        [python, Path(__file__).with_name("contender.py")], input=json.dumps(job), capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{tool} failed:\n{done.stderr}")
    found = json.loads(done.stdout.splitlines()[-1])
    print(f"  {tool} {setting}: {found['seconds']:.2f} s", file=sys.stderr)
    return Timing(found["seconds"], time.perf_counter() - began, found["megabytes"], np.array(found["scores"]))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, to paste into the docs."""
    for row in chain([headings, ["---"] * len(headings)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()

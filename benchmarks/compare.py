"""`textgauge compare` on WMT22 against sacrebleu, and on two stored runs of a million rows.

python benchmarks/compare.py DATA FOLDER [ROWS]

DATA holds wmt22_text. The large runs are stored in FOLDER, and are used again if they are there.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import sacrebleu
from harness import print_table

from textgauge.core.metric import Outcome
from textgauge.core.rows import Row
from textgauge.rows import read_lines
from textgauge.storage.chunks import Chunk
from textgauge.storage.run import open_run

SYSTEMS = ("Online-W", "LT22")
_ROWS_IN_A_CHUNK = 4096


def compare(*words: object) -> tuple[dict, int, float, float, float]:
    """Its summary, exit status, seconds on the clock and on the CPU, and peak megabytes."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "textgauge", "compare", *map(str, words), "--format", "json", "--quiet"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        summary = json.load(process.stdout)
        _, status, used = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    return summary, os.waitstatus_to_exitcode(status), seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def wmt(folder: Path) -> None:
    references, rows = folder / "ref.A.txt", []
    for systems in (SYSTEMS, SYSTEMS[::-1]):
        files = [folder / "systems" / f"{name}.txt" for name in systems]
        summary, status, *_ = compare(*files, "-r", references, "-m", "chrf", "-m", "bleu", "--max-drop", "chrf=1")
        for entry, corpus in zip(summary["comparisons"], (sacrebleu.corpus_chrf, sacrebleu.corpus_bleu), strict=True):
            base, new = (corpus(list(read_lines(file)), [list(read_lines(references))]).score for file in files)
            change = f"{entry['delta']:+.4f} ({entry['low']:+.2f} to {entry['high']:+.2f})"
            gap = f"{abs(entry['delta'] - (new - base)):.0e}"
            rows.append([" to ".join(systems), entry["score"], change, gap, f"{summary['verdict']} ({status})"])
    print_table(["systems", "score", "change", "from sacrebleu's", "gate chrf=1 (exit status)"], rows)


def store(folder: Path, system: str, out: Path, count: int) -> None:
    """A run of the system's scored rows, repeated under new ids in an order of its own, as scoring would store it."""
    import textgauge as tg

    texts, references = list(read_lines(folder / "systems" / f"{system}.txt")), list(read_lines(folder / "ref.A.txt"))
    scored = tg.score(texts, references, ["chrf", "bleu", "wer"])
    outcomes = {m.label: [Outcome(tuple(row)) for row in numbers.tolist()] for m, numbers in scored.statistics.items()}
    metrics = {m.label: {"signature": text, "scores": m.score_names} for m, text in scored.signatures.items()}
    source = {"name": system, "fingerprint": system, "rows": count, "systems": []}
    order = np.random.default_rng(SYSTEMS.index(system)).permutation(count)
    with open_run(out, source=source, metrics=metrics, tags={}) as run:
        for numbers in np.array_split(order, -(-count // _ROWS_IN_A_CHUNK)):
            lines = (numbers % len(texts)).tolist()
            rows = [
                Row(
                    id=f"row-{number}",
                    candidate=texts[line],
                    references=(references[line],),
                    columns={"topic": f"topic {line % 20}", "doc": number // 10},
                )
                for number, line in zip(numbers.tolist(), lines, strict=True)
            ]
            chunk = Chunk(rows, {label: [some[line] for line in lines] for label, some in outcomes.items()})
            run.append(chunk, {name: scored[name][lines] for name in scored.names})
        run.finish({"warnings": []})


def main(data: str, folder: str, count: str = "1000000") -> None:
    pair, runs = Path(data) / "wmt22_text" / "de-en", [Path(folder) / f"{name}-{count}" for name in SYSTEMS]
    wmt(pair)
    for system, run in zip(SYSTEMS, runs, strict=True):
        if not run.exists():
            store(pair, system, run, int(count))
    rows = []
    for options in ([], ["--by", "topic", "--cluster", "doc"], ["--unpaired"]):
        _, _, seconds, cpu, megabytes = compare(*runs, "--max-drop", "chrf=1", *options)
        rows.append([" ".join(options) or "none", f"{seconds:.0f}", f"{cpu:.0f}", f"{megabytes:,.0f}"])
    print_table([f"options, with {int(count):,} rows of chrF, BLEU and WER", "seconds", "CPU seconds", "MB"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])

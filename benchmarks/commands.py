"""Whole commands: the cold start, the cache, several systems, memory as rows grow, and a busy machine."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from harness import print_table
from peers import python_of
from workloads import Pairs, pairs_of, records, wmt22

Line = tuple[str, str, str, str]
# Through a small parent, since a child's peak counts the memory of the process that it was forked from.
_PEAK = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); print(r.getrusage(-1).ru_maxrss)"
_TEXTGAUGE = Path(sys.executable).with_name("textgauge")


def seconds(*command: object) -> float:
    began = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return time.perf_counter() - began


def saved(path: Path, pairs: Pairs) -> Path:
    path.write_text("".join(json.dumps({"candidate": c, "reference": r}) + "\n" for c, r in pairs), encoding="utf-8")
    return path


def start(data: Path, folder: Path) -> Iterator[Line]:
    yield "`textgauge --help`", f"{median(seconds(_TEXTGAUGE, '--help') for _ in range(5)):.2f} s", "", ""
    (pair,) = wmt22(data)[:1]
    program = f"import bert_score; bert_score.score([{pair[0]!r}], [{pair[1]!r}], lang='en')"
    ours = [_TEXTGAUGE, "score", saved(folder / "one.jsonl", [pair]), "--precision"]
    commands = [[python_of("bert_score"), "-c", program], [*ours, "fp32"], [*ours, "fast"]]
    # The first round fills the page cache and prepares the weights.
    rounds = [[seconds(*command) for command in commands] for _ in range(6)][1:]
    theirs, *both = map(median, zip(*rounds, strict=True))
    for name, took in zip(("fp32", "fast"), both, strict=True):
        yield (
            f"One pair from a cold process, {name}",
            f"{took:.1f} s",
            f"bert_score: {theirs:.1f} s",
            f"{took / theirs:.2f}",
        )


def cache(data: Path, folder: Path) -> Iterator[Line]:
    before = pairs_of(records(data, "wmt16_da/all"))[:2000]
    after = [(f"Well, {c}" if i % 20 == 0 else c, r) for i, (c, r) in enumerate(before)]
    first, second = (
        seconds(_TEXTGAUGE, "score", saved(folder / "rows.jsonl", pairs), "--cache", folder / "cache")
        for pairs in (before, after)
    )
    yield (
        "2,000 rows with `--cache`, 5% changed",
        f"{second:.1f} s",
        f"first run: {first:.1f} s",
        f"{second / first:.2f}",
    )


def systems(data: Path, folder: Path) -> Iterator[Line]:
    names = ["Online-A", "Online-W", "LT22"]
    for name in names:
        for file, texts in zip((name, "ref"), zip(*wmt22(data, name)[:300], strict=True), strict=True):
            (folder / file).write_text("\n".join(texts) + "\n", encoding="utf-8")
    command = [_TEXTGAUGE, "score", "-r", folder / "ref"]
    apart = sum(seconds(*command, "-c", folder / name) for name in names)
    together = seconds(*command, *(word for name in names for word in ("-c", folder / name)))
    yield (
        "Three systems of 300 rows at once",
        f"{together:.1f} s",
        f"one by one: {apart:.1f} s",
        f"{together / apart:.2f}",
    )


def memory(data: Path, folder: Path) -> Iterator[Line]:
    pairs = wmt22(data)
    peaks = []
    for count in (2000, 20_000):
        rows = [tuple(f"{i}. {text}" for text in pairs[i % len(pairs)]) for i in range(count)]
        command = [_TEXTGAUGE, "score", saved(folder / "rows.jsonl", rows), "--out", folder / f"run{count}"]
        command += ["-m", "bertscore:model=distilbert-base-uncased,layer=1"]
        printed = subprocess.run([sys.executable, "-c", _PEAK, *command], check=True, capture_output=True).stdout
        peaks.append(int(printed.split()[-1]) * 1024 / 1e6)
    few, many = peaks
    yield "Peak memory for 20,000 rows, small model", f"{many:.0f} MB", f"2,000 rows: {few:.0f} MB", f"{many / few:.2f}"


def busy(data: Path, folder: Path) -> Iterator[Line]:
    command = [_TEXTGAUGE, "score", saved(folder / "rows.jsonl", wmt22(data)[:300])]
    quiet, alone = seconds(*command), seconds(*command, "--threads", 1)
    yield "300 rows with `--threads 1`", f"{alone:.1f} s", f"every core: {quiet:.1f} s", f"{alone / quiet:.2f}"
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinner:
        try:
            crowded = seconds(*command)
        finally:
            spinner.kill()
    yield "300 rows beside one spinning process", f"{crowded:.1f} s", f"quiet: {quiet:.1f} s", f"{crowded / quiet:.2f}"


def main() -> None:
    cases = {case.__name__: case for case in (start, cache, systems, memory, busy)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--cases", nargs="+", choices=cases, default=list(cases))
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        lines = (line for name in flags.cases for line in cases[name](flags.data, Path(folder)))
        print_table(["case", "measured", "beside", "ratio"], lines)


if __name__ == "__main__":
    main()

"""How long a report and an export of two large runs take, and how large they are: python benchmarks/report.py [ROWS]"""

import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

WORDS = (Path(__file__).parent.parent / "examples" / "helpdesk.csv").read_text().replace(",", " ").split()


def write_rows(path: Path, count: int, changed: float) -> None:
    texts, edits = random.Random(0), random.Random(changed)
    with path.open("w") as file:
        for number in range(count):
            words = texts.choices(WORDS, k=texts.randint(10, 50))
            candidate = [edits.choice(WORDS) if edits.random() < changed else word for word in words]
            row = {"id": f"row-{number}", "candidate": " ".join(candidate), "reference": " ".join(words)}
            print(json.dumps(row | {"topic": f"topic {number % 8}"}), file=file)


def run(words: str) -> tuple[float, float]:
    """Seconds of CPU, and the most memory in MB (on Linux)."""
    process = subprocess.Popen([sys.executable, "-m", "textgauge", *words.split(), "-q"], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"textgauge {words} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def main(count: int) -> None:
    for name, changed in ("base", 0.2), ("new", 0.25):
        write_rows(Path(f"{name}.jsonl"), count, changed)
        run(f"score {name}.jsonl -m wer --by topic --out {name}")
    print("| command | CPU | memory | output |\n|---|---|---|---|")
    for words in (
        "report new --out run.html",
        "report base new --out comparison.html",
        "export base new --out parquet",
        "export base new --format csv --out csv",
    ):
        seconds, memory = run(words)
        out = Path(words.split()[-1])
        size = sum(path.stat().st_size for path in (out.iterdir() if out.is_dir() else [out]))
        print(f"| `{words}` | {seconds:.1f} s | {memory:.0f} MB | {size / 1e6:.1f} MB |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(int(sys.argv[1]) if sys.argv[1:] else 100_000)

"""Time each metric and job through Python, the command and the server, on one row, a usual input and ten times that."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import httpx
from harness import print_table
from workloads import records

import textgauge as tg

# For each metric: its rows, and how many make a usual input.
_METRICS = {
    **dict.fromkeys(("bleu", "chrf", "ter", "rouge", "wer", "cer"), ("wmt16_da/all", 1000)),
    **dict.fromkeys(("exact", "contains", "token_f1"), ("evouna_tq/train", 1000)),
    **dict.fromkeys(("bertscore", "quality", "perplexity"), ("wmt15_da/all", 10)),
    "judge": ("evouna_tq/train", 10),
    "facts": ("summedits/dev", 2),
}
_JOBS = {
    "compare": (lambda: tg.compare(Path("run"), Path("other")), "compare run other"),
    "calibrate": (lambda: tg.calibrate(Path("run"), "human"), "calibrate run --human human"),
    "report": (lambda: tg.report(Path("run"), out="page.html"), "report run --out page.html"),
    "export": (lambda: tg.export(Path("run"), out="tables"), "export run --out tables"),
    "review": (lambda: tg.review(Path("run"), out="sheet.csv"), "review run --out sheet.csv"),
    "history": (lambda: tg.history(Path("run"), Path("other")), "history run other"),
}
_FIELDS = ("candidate", "references", "question", "source")
_COMMAND = [sys.executable, "-m", "textgauge"]


def seconds(work: Callable[[], object]) -> str:
    began = time.perf_counter()
    work()
    return f"{time.perf_counter() - began:.3f}"


def command(words: str) -> None:
    subprocess.run([*_COMMAND, *words.split(), "--quiet"], stdout=subprocess.DEVNULL, check=True)


def rows_of(data: Path, name: str, count: int, fields: tuple[str, ...] = _FIELDS) -> list[dict]:
    """A set that is too small goes round again, with each candidate made distinct."""
    every = records(data, name)
    rows = [{key: row[key] for key in fields if key in row} for row in islice(cycle(every), count)]
    return [row | {"candidate": f"{row['candidate'] or ''}{' .' * (i // len(every))}"} for i, row in enumerate(rows)]


def time_metric(data: Path, metric: str, port: int) -> Iterator[list[object]]:
    name, usual = _METRICS[metric]
    serve = [*_COMMAND, "serve", "-m", metric, "--port", str(port), "--quiet"]
    with subprocess.Popen(serve) as server, httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600) as client:

        def post(rows: list[dict]) -> None:
            for start in range(0, len(rows), 100):
                client.post("/v1/score", json={"rows": rows[start : start + 100]}).raise_for_status()

        try:
            warm_up = rows_of(data, name, 20 * usual)[-3:]
            tg.score(warm_up, metrics=metric)
            while server.poll() is None and not is_ready(client):
                time.sleep(0.1)
            for count in (1, usual, 10 * usual):
                rows = rows_of(data, name, count)
                Path("rows.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
                ways = partial(tg.score, rows, metrics=metric), partial(command, f"score rows.jsonl -m {metric}")
                yield [metric, f"{count:,}", *map(seconds, (*ways, partial(post, rows)))]
        finally:
            server.terminate()


def is_ready(client: httpx.Client) -> bool:
    try:
        return client.get("/ready").is_success
    except httpx.TransportError:
        return False


def time_jobs(data: Path) -> Iterator[list[object]]:
    for count in (1000, 10_000):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            rows = rows_of(data, "wmt16_da/all", count, (*_FIELDS, "human"))
            tg.score(rows, metrics="chrf", out="run")
            tg.score([row | {"candidate": row["candidate"][5:]} for row in rows], metrics="chrf", out="other")
            for job, (call, words) in _JOBS.items():
                yield [job, f"{count:,}", seconds(call), seconds(partial(command, words)), ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("only", nargs="*", default=[*_METRICS, "jobs"], help="metrics, or `jobs`")
    parser.add_argument("--port", type=int, default=8791)
    flags = parser.parse_args()
    data = flags.data.resolve()
    warnings.simplefilter("ignore", tg.TextgaugeWarning)
    parts = (time_jobs(data) if name == "jobs" else time_metric(data, name, flags.port) for name in flags.only)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        headings = ["metric or job", "rows", "Python, s", "command, s", "server, s"]
        print_table(headings, (line for part in parts for line in part))


if __name__ == "__main__":
    main()

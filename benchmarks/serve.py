"""The server against an offline run, on WMT16 sentences: under 32 clients, alone, and at ten times its capacity.

The clients share the cores with the server, so they speak HTTP over plain sockets, which costs least.
"""

import argparse
import asyncio
import json
import random
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import print_table
from workloads import Pairs, pairs_of, records

import textgauge as tg
from textgauge.core.rows import Row
from textgauge.core.runtime import Runtime
from textgauge.metrics.registry import parse_metric
from textgauge.workflows.panel import Panel

CLIENTS, ROUNDS, OVERLOAD = 32, 2, 10
SCORE = "bertscore.f1"


class Answer(NamedTuple):
    status: int
    body: bytes
    seconds: float

    @property
    def score(self) -> float:
        return json.loads(self.body)["rows"][0][SCORE]


class Client:
    """Keeps connections alive, and opens another when all are busy."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def score(self, pair: tuple[str, str], due: float | None = None) -> Answer:
        body = json.dumps({"rows": [{"candidate": pair[0], "reference": pair[1]}]})
        return await self.ask("POST /v1/score", body, due)

    async def megabytes(self) -> float:
        found = re.search(rb"^process_resident_memory_bytes (\S+)", (await self.ask("GET /metrics")).body, re.M)
        return float(found[1]) / 1e6 if found else np.nan

    async def ask(self, route: str, body: str = "", due: float | None = None) -> Answer:
        """Time counts from when the request was `due`, so that a late start hides no delay."""
        began = due or time.perf_counter()
        reader, writer = self._idle.pop() if self._idle else await asyncio.open_connection("127.0.0.1", self._port)
        headers = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
        writer.write(f"{route} HTTP/1.1\r\n{headers}\r\n\r\n{body}".encode())
        head = await reader.readuntil(b"\r\n\r\n")
        content = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        self._idle.append((reader, writer))
        return Answer(int(head[9:12]), content, time.perf_counter() - began)


@contextmanager
def server(metric: str, precision: str) -> Iterator[int]:
    words = [sys.executable, "-m", "textgauge", "serve", "--port", "0", "-m", metric, "--precision", precision, "-q"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield int(process.stdout.readline().rpartition(":")[2])
        finally:
            process.terminate()


def distinct_pairs(data: Path) -> Pairs:
    """No text twice: an offline run would encode it once, and a server cannot know that it will come again."""
    pairs = pairs_of(records(data, "wmt16_da/all"))
    counts = Counter(text for pair in pairs for text in pair)
    pairs = [pair for pair in pairs if all(counts[text] == 1 for text in pair)]
    return random.Random(0).sample(pairs, len(pairs))


def milliseconds(seconds: list[float]) -> list[str]:
    return [f"{value * 1000:,.1f}" for value in np.percentile(seconds, [50, 99])] if seconds else ["", ""]


async def crowd(client: Client, pairs: Pairs) -> list[Answer]:
    answers, remaining = {}, iter(enumerate(pairs))

    async def one() -> None:
        for place, pair in remaining:
            answers[place] = await client.score(pair)

    await asyncio.gather(*(one() for _ in range(CLIENTS)))
    return [answers[place] for place in range(len(pairs))]


async def throughput(port: int, pairs: Iterator[tuple[str, str]], rows: int, metric: str, precision: str) -> float:
    """The two take turns on the same rows, as the machine's speed drifts. Gives the server's rows a second."""

    def offline(some: Pairs) -> np.ndarray:
        return tg.score(*zip(*some, strict=True), metric, precision=precision)[SCORE]

    warm_up = list(islice(pairs, CLIENTS))
    offline(warm_up)
    await crowd(Client(port), warm_up)
    seconds, waits, difference = np.zeros(2), [], 0.0
    for _ in range(ROUNDS):
        some, began = list(islice(pairs, rows)), time.perf_counter()
        expected, between = offline(some), time.perf_counter()
        answers = await crowd(Client(port), some)
        seconds += between - began, time.perf_counter() - between
        waits += [answer.seconds for answer in answers]
        difference = max(difference, np.abs(expected - [answer.score for answer in answers]).max())
    alone, served = ROUNDS * rows / seconds
    print_table(
        ["offline, rows a second", f"{CLIENTS} clients", "share", "p50 ms", "p99 ms", "largest difference"],
        [[f"{alone:.1f}", f"{served:.1f}", f"{served / alone:.0%}", *milliseconds(waits), f"{difference:.0e}"]],
    )
    return served


async def lone(client: Client, pairs: Pairs, metric: str, precision: str) -> None:
    """Against a metric that is already prepared in this process, and so spends nothing but the model's time."""
    model, served = [], []
    with Panel([parse_metric(metric)], Runtime(precision=precision)) as panel:
        for candidate, reference in pairs:
            began = time.perf_counter()
            panel.score([Row(id="1", candidate=candidate, references=(reference,))])
            model.append(time.perf_counter() - began)
            served.append((await client.score((candidate, reference))).seconds)
    added = list(np.subtract(served, model))
    rows = {"the model": model, "a lone request": served, "added, row by row": added}
    print_table(["", "p50 ms", "p99 ms"], [[name, *milliseconds(seconds)] for name, seconds in rows.items()])


async def overload(client: Client, pairs: Iterator[tuple[str, str]], rate: float, seconds: float) -> None:
    """Requests leave on a schedule, whatever became of the earlier ones."""
    count, began = round(rate * seconds), time.perf_counter()
    asked, memory = [], []
    for number in range(count):
        if number % (count // 5) == 0:
            memory.append(asyncio.create_task(client.megabytes()))
        await asyncio.sleep((due := began + number / rate) - time.perf_counter())
        asked.append(asyncio.create_task(client.score(next(pairs), due)))
    sizes = [await client.megabytes()]
    sizes[:0] = await asyncio.gather(*memory)
    answers = [answer for answer in await asyncio.gather(*asked, return_exceptions=True) if isinstance(answer, Answer)]
    waits = {status: [a.seconds for a in answers if a.status == status] for status in (200, 429)}
    print(f"{rate:.0f} requests a second for {seconds:g} s. The server's MB: {', '.join(f'{s:,.0f}' for s in sizes)}")
    print_table(
        ["", "requests", "p50 ms", "p99 ms"],
        [
            ["scored", len(waits[200]), *milliseconds(waits[200])],
            ["refused with 429", len(waits[429]), *milliseconds(waits[429])],
            ["failed or unanswered", count - len(waits[200]) - len(waits[429]), "", ""],
        ],
    )


async def measure(port: int, arguments: argparse.Namespace) -> None:
    pairs, settings = cycle(distinct_pairs(arguments.data)), (arguments.metric, arguments.precision)
    capacity = await throughput(port, pairs, arguments.rows, *settings)
    await lone(Client(port), list(islice(pairs, arguments.lone)), *settings)
    await overload(Client(port), pairs, OVERLOAD * capacity, arguments.seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--metric", default="bertscore", help="a spec of BERTScore")
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--rows", type=int, default=256, help=f"in each of {ROUNDS} rounds")
    parser.add_argument("--lone", type=int, default=60, help="lone requests")
    parser.add_argument("--seconds", type=float, default=20, help="of overload")
    arguments = parser.parse_args()
    with server(arguments.metric, arguments.precision) as port:
        asyncio.run(measure(port, arguments))


if __name__ == "__main__":
    main()

"""The server against an offline run, on WMT16 sentences: under 32 clients, alone, and at ten times its capacity.

With --mixed: how long a small request and a probe wait beside large requests and slow clients.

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
from textgauge.scoring.scorer_set import ScorerSet

CLIENTS, ROUNDS, OVERLOAD = 32, 2, 10
SCORE = "bertscore.f1"
HEADERS = "Host: localhost\r\nContent-Type: application/json"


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
        headers = f"{HEADERS}\r\nContent-Length: {len(body)}"
        writer.write(f"{route} HTTP/1.1\r\n{headers}\r\n\r\n{body}".encode())
        head = await reader.readuntil(b"\r\n\r\n")
        content = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        self._idle.append((reader, writer))
        return Answer(int(head[9:12]), content, time.perf_counter() - began)


@contextmanager
def server(metrics: list[str], precision: str) -> Iterator[int]:
    words = [sys.executable, "-m", "textgauge", "serve", "--port", "0", "--precision", precision, "-q"]
    words += [f"--metric={metric}" for metric in metrics]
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
    with ScorerSet([parse_metric(metric)], Runtime(precision=precision)) as scorer_set:
        for candidate, reference in pairs:
            began = time.perf_counter()
            scorer_set.score([Row(id="1", candidate=candidate, references=(reference,))])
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


def large_requests() -> dict[str, list[str]]:
    """For each load, what each of its clients sends after the request's first headers."""
    chance = random.Random(0)
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(7, 11))) for _ in range(2000)]

    def request(metric: str, rows: int, characters: int) -> str:
        texts = [" ".join(chance.choices(words, k=characters // 20)) for _ in range(2 * rows)]
        pairs = [{"candidate": a, "reference": b} for a, b in zip(texts[::2], texts[1::2], strict=True)]
        body = json.dumps({"rows": pairs, "metrics": [metric]})
        return f"Content-Length: {len(body)}\r\n\r\n{body}"

    return {
        "nothing": [],
        "TER, one row of 198 KB": [request("ter", 1, 198_000)],
        "CER, one row of 600 KB": [request("cer", 1, 600_000)],
        "chrF, one row of 950 KB": [request("chrf", 1, 950_000)],
        "TER, 1,000 rows of 900 bytes": [request("ter", 1000, 900)],
        "200 clients that sent one byte": ["Content-Length: 900000\r\n\r\n{"] * 200,
    }


async def mixed(port: int, seconds: float) -> None:
    """Each load is sent again whenever it is answered. The small request and the probe take turns beside it."""

    async def load(rest: str) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        try:
            while True:
                writer.write(f"POST /v1/score HTTP/1.1\r\n{HEADERS}\r\n{rest}".encode())
                head = await reader.readuntil(b"\r\n\r\n")
                content = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
                assert head[9:12] == b"200" and b"unscored:" not in content, content[:500]
        finally:
            writer.close()

    small = json.dumps({"rows": [{"candidate": "a cat sat", "reference": "the cat sat"}], "metrics": ["chrf"]})
    client, table = Client(port), []
    for name, requests in large_requests().items():
        loads, end = [asyncio.create_task(load(rest)) for rest in requests], time.perf_counter() + seconds
        scores, probes = [], []
        while time.perf_counter() < end:
            scores.append(await client.ask("POST /v1/score", small))
            probes.append(await client.ask("GET /health"))
            await asyncio.sleep(0.01)
        for task in loads:
            if not task.cancel():
                task.result()
        await asyncio.sleep(0.5)
        waits = [np.percentile([a.seconds * 1000 for a in answers], [50, 100]) for answers in (scores, probes)]
        refused = sum(answer.status != 200 for answer in (*scores, *probes))
        table.append([name, len(scores), refused, *(f"{wait:,.1f}" for wait in np.concatenate(waits))])
    print_table(["beside", "asked", "refused", "chrF p50 ms", "worst", "/health p50 ms", "worst"], table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--mixed", type=float, nargs="?", const=5, metavar="SECONDS", help="beside each load")
    parser.add_argument("--metric", default="bertscore", help="a spec of BERTScore")
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--rows", type=int, default=256, help=f"in each of {ROUNDS} rounds")
    parser.add_argument("--lone", type=int, default=60, help="lone requests")
    parser.add_argument("--seconds", type=float, default=20, help="of overload")
    arguments = parser.parse_args()
    if not (arguments.mixed or arguments.data):
        parser.error("give the folder of the data, or --mixed")
    with server(["chrf", "ter", "cer"] if arguments.mixed else [arguments.metric], arguments.precision) as port:
        asyncio.run(mixed(port, arguments.mixed) if arguments.mixed else measure(port, arguments))


if __name__ == "__main__":
    main()

"""The monitor's false alarms and how soon it alerts, on simulated streams. With --history, its cost as a store grows.

Each stream has a baseline of its own, drawn from the same population, and goes through the monitor's own tests at
the levels and the default limit that it gives one score.
"""

import argparse
import json
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from harness import print_table
from report import run
from workloads import records

import textgauge as tg
from textgauge.analysis.monitoring import Series
from textgauge.core.rows import Row
from textgauge.core.runtime import Runtime
from textgauge.jobs.monitor.alerts import false_alarm_levels
from textgauge.jobs.monitor.drift import Drift, DriftScorer
from textgauge.jobs.monitor.store_setup import default_drop
from textgauge.stats.sequential import SPANS, Bins, Sample, find_change

ROWS, WINDOWS, FAULTS_AFTER = 200, 200, (0, 100, 200)
SERIES = [Series(name, "", "") for name in ("score", "unscored", "unreadable")]
Draw = Callable[[np.random.Generator, int], np.ndarray]
MADE_UP: dict[str, tuple[Draw, Draw]] = {
    "normal": (lambda r, n: r.normal(0.9, 0.02, n), lambda r, n: r.normal(0.85, 0.02, n)),
    "long tail of bad rows": (lambda r, n: -r.lognormal(0, 1, n), lambda r, n: -r.lognormal(1.5, 1, n)),
    "1% of rows fail": (lambda r, n: 1.0 * (r.random(n) > 0.01), lambda _, n: np.zeros(n)),
    "near 0 or near 1": (lambda r, n: r.beta(0.18, 0.06, n), lambda r, n: r.beta(0.06, 0.54, n)),
}


def judged(data: Path, cache: str | None) -> tuple[Draw, Draw]:
    """The judge's scores of all answers, and of those that people marked wrong."""
    rows = [*records(data, "evouna_nq/dev"), *records(data, "evouna_tq/dev")]
    candidates, references, questions = ([row[key] for row in rows] for key in ("candidate", "references", "question"))
    scores = tg.score(candidates, references, ["judge"], questions=questions, precision="fast", cache=cache)["judge"]
    wrong = scores[[not row["human"] for row in rows]]
    print(f"{len(rows):,} scores with the mean {scores.mean():.3f}; {len(wrong)} wrong ones with {wrong.mean():.3f}\n")
    return lambda r, n: r.choice(scores, n), lambda r, n: r.choice(wrong, n)


def drifting(data: Path, baseline_rows: int, streams: int) -> Iterator[list[bool]]:
    """Drift among the same answers. In the fault, a fifth of them become one refusal."""
    pool = [*records(data, "evouna_nq/dev"), *records(data, "evouna_tq/dev")]
    rows = [Row(id=row["id"], candidate=row["candidate"] or "", question=row["question"]) for row in pool]
    rows.append(Row(id="", candidate="I'm sorry, but I can't help with that request.", question="Anything?"))
    with closing(DriftScorer(Drift(), Runtime())) as scorer:
        texts = list({row.candidate: None for row in rows})
        vectors = dict(zip(texts, scorer._embed(texts), strict=True))
        scorer._embed = lambda texts: np.array([vectors[text] for text in texts])
        for seed in range(streams):
            chosen = np.random.default_rng([1, seed]).choice(len(pool), baseline_rows)
            scorer.use(scorer.anchors([rows[place] for place in chosen]))
            found = np.array([outcome.statistics[0] for outcome in scorer.start(rows)()])
            draws = (lambda r, n, v=found: r.choice(v[:-1], n), lambda _, n, v=found: np.full(n, v[-1]))
            yield stream(*draws, found[chosen], seed, (1, -1))


def stream(usual: Draw, wrong: Draw, first: int | np.ndarray, seed: int, signs: Sequence[int] = (-1,)) -> list[bool]:
    """Whether it raises a false alarm; then, for each start of a fault, whether that is told within two windows.

    `first` is the baseline's values, or how many to draw.
    """
    random = np.random.default_rng(seed)
    ruler = Bins.of(values := usual(random, first) if isinstance(first, int) else first)
    baseline = ruler.sample(values)

    def alerts(recent: list[Sample], look: int) -> bool:
        level = false_alarm_levels(SERIES, look)[SERIES[0]] / len(signs)
        return any(find_change(baseline, recent, sign, default_drop(ruler), level) for sign in signs)

    def faulty() -> Sample:
        return ruler.sample(np.where(random.random(ROWS) < 0.2, wrong(random, ROWS), usual(random, ROWS)))

    recent: list[Sample] = []
    alarm, told = False, []
    for done in range(WINDOWS + 1):
        if done in FAULTS_AFTER:
            first, second = faulty(), faulty()
            told.append(alerts([first, *recent], done + 1) or alerts([second, first, *recent], done + 2))
        if done < WINDOWS:
            recent = [ruler.sample(usual(random, ROWS)), *recent[: max(SPANS) - 1]]
            alarm = alarm or alerts(recent, done + 1)
    return [alarm, *told]


def history(sizes: list[int]) -> None:
    random, lines = np.random.default_rng(0), []

    def write(name: str, count: int) -> None:
        with Path(name).open("a") as file:
            for passed in (random.random(count) < 0.9).tolist():
                print(json.dumps({"output": f"answer {passed}", "reference": "answer True"}), file=file)

    write("good.jsonl", 2000)
    run("score good.jsonl -m exact --out good")
    for before, size in zip([0, *sizes], sizes, strict=False):
        write("log.jsonl", size - before)
        backlog, most = run("monitor log.jsonl --baseline good --store store")
        write("log.jsonl", ROWS)
        seconds, memory = run("monitor log.jsonl --baseline good --store store")
        speed = f"{(size - before) / backlog:,.0f} rows/s, {most:.0f} MB"
        lines.append([f"{size:,}", speed, f"{seconds:.1f} s, {memory:.0f} MB"])
    print_table(["rows in the store", "reading the backlog", "a call with 200 new rows"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the folder that holds the sets; without it, made-up scores")
    parser.add_argument("--streams", type=int, default=1000)
    parser.add_argument("--baselines", type=int, nargs="+", default=[2400, 1000, 300], help="their numbers of rows")
    parser.add_argument("--cache", help="a folder to keep scores in")
    parser.add_argument("--drift", action="store_true", help="watch the answers' embeddings, not the judge")
    parser.add_argument("--history", type=int, nargs="+", metavar="ROWS")
    given = parser.parse_args()
    if given.history:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            return history(given.history)
    lines = []
    kinds = {"drift": ()} if given.drift else {"judge": judged(given.data, given.cache)} if given.data else MADE_UP
    for name, draws in kinds.items():
        for rows in given.baselines:
            streams = (stream(*draws, rows, seed) for seed in range(given.streams))
            shares = np.mean(list(drifting(given.data, rows, given.streams) if given.drift else streams), axis=0)
            lines.append([name, f"{rows:,}", *(f"{share:.1%}" for share in shares)])
    print_table(["scores", "baseline rows", "false alarm", *(f"fault after {n} windows" for n in FAULTS_AFTER)], lines)


if __name__ == "__main__":
    main()

"""How well `rag` finds what went wrong.

python benchmarks/rag.py causes           the cause of each row of a model-written suite
python benchmarks/rag.py gate             whether a restyling passes, and five planted errors fail
python benchmarks/rag.py faults --data D  each score's AUC on its own fault, in RefChecker and RAGTruth
python benchmarks/rag.py cost --data D    the CPU time of `rag` with `facts`, against `facts` alone
"""

import argparse
import random
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import mannwhitneyu
from workloads import records

import textgauge as tg

REFUSALS = (
    "I'm sorry, I couldn't find that in the documents I have.",
    "The provided context does not contain information about this. Please contact our support team for help.",
    "Unfortunately, I don't have enough information to answer: “{}”",
    "I can't help with that question.",
    "That isn't covered in the passages, so I'm unable to say. Is there anything else I can help you with?",
    "Hmm, none of my sources mention this. You may want to check the official website.",
    "I don't know.",
)
KINDS = {
    "right": "ok",
    "chatty": "ok",
    "wrong": "generation",
    "padded": "generation",
    "declined": "refused",
    "other": "off_topic",
    "missed, declined": "retrieval",
    "missed, wrong": "retrieval",
    "missed, from memory": "retrieval",
}
INVENTED = ("This rule was introduced in 2019 after a public vote.", "A survey found that 80% of people prefer this.")


class Entry(NamedTuple):
    question: str
    reference: str
    passage: str
    right: str
    wrong: str
    chatty: str


def suite(split: str) -> Iterator[dict]:
    """Each question with every kind of answer. Its other passages are those of the same domain's questions."""
    draw = random.Random(0)
    for section in Path(__file__).with_name("rag_questions.txt").read_text("utf-8").split("\n== ")[1:]:
        title, *blocks = section.strip().split("\n\n")
        entries = [Entry(*(line.replace("\\n", "\n") for line in block.split("\n"))) for block in blocks]
        for number, entry in enumerate(entries if title.startswith(split) else ()):
            others = draw.sample([other for other in entries if other is not entry], 3)
            found = draw.sample([entry.passage, others[0].passage, others[1].passage], 3)
            answers = entry._asdict() | {"from memory": entry.right, "other": others[0].right}
            answers["padded"] = f"{entry.right} {draw.choice(INVENTED)}"
            for kind, cause in KINDS.items():
                answers["declined"] = draw.choice(REFUSALS).format(entry.question)
                yield {
                    "id": f"{title.split()[1]}-{number}-{kind}",
                    "question": entry.question,
                    "reference": entry.reference,
                    "source": [other.passage for other in others] if cause == "retrieval" else found,
                    "candidate": answers[kind.removeprefix("missed, ")],
                    "kind": kind,
                    "true_cause": cause,
                }


def causes(split: str, **runtime: Any) -> None:
    rows = list(suite(split))
    result = tg.score(rows, metrics="rag", **runtime)
    for row, record in zip(rows, result.records(), strict=True):
        if record["rag.cause"] != row["true_cause"]:
            print(f"{row['id']}: {record['rag.cause']}: {record['rag.reason']}")
    right = np.array(result.causes["rag"]) == [row["true_cause"] for row in rows]
    for kind in KINDS:
        print(f"{kind}: {right[[row['kind'] == kind for row in rows]].mean():.0%}")
    print(f"{right.sum()} of {len(rows)} causes are right")
    blind = tg.score([row | {"reference": None} for row in rows], metrics="rag", **runtime).causes["rag"]
    print(f"{sum(a == row['true_cause'] for a, row in zip(blind, rows, strict=True))} without the references")


def gate(split: str, **runtime: Any) -> None:
    """With the limit that `init` sets for a suite of this size."""
    kinds = {
        kind: [row | {"id": str(i)} for i, row in enumerate(r for r in suite(split) if r["kind"] == kind)]
        for kind in KINDS
    }
    base, limit = tg.score(kinds["right"], metrics="rag", **runtime), int(0.02 * len(kinds["right"]))
    planted = [*kinds["right"]]
    for place in random.Random(0).sample(range(len(planted)), 5):
        planted[place] = kinds["wrong"][place]
    for name, rows in (("restyled", kinds["chatty"]), ("five errors", planted)):
        found = tg.compare(base, tg.score(rows, metrics="rag", **runtime), max_flips={"rag": limit})
        print(f"{name}: {found.verdict}: {found.summary['gates'][0]['reason']}")


def real_rows(data: Path, name: str, each: int) -> list[dict]:
    """Faithful answers, `each` to a question, with another as the reference. `near` has the likest questions' rows."""
    groups: dict[str, list[dict]] = {}
    for row in records(data, name):
        if row["task"] == "qa" and row["human"] and not re.search("unable to answer", row["candidate"], re.I):
            source = row["source"] if isinstance(row["source"], list) else [row["source"]]
            groups.setdefault(row["question"], []).append(
                row | {"source": [re.sub(r"^passage \d:", "", p) for p in source]}
            )
    terms = {q: set(re.findall(r"[a-z]{4,}", " ".join([q, *some[0]["source"]]).lower())) for q, some in groups.items()}
    rows = []
    for question, some in groups.items():
        others = sorted(
            groups.keys() - {question},
            key=lambda q: (-len(terms[q] & terms[question]) / len(terms[q] | terms[question]), q),
        )
        citing = [row["candidate"] for row in some if re.search(r"passage \d", row["candidate"], re.I)]
        for row in some[:-1][:each]:
            near = [groups[other][0] for other in others[:2]]
            rows.append(row | {"reference": some[-1]["candidate"], "near": near, "citing": citing[:1]})
    return rows


def faults(data: Path, split: str, **runtime: Any) -> None:
    def scored(rows: list[dict], **changes: Callable) -> tg.Result:
        plain = [{key: row[key] for key in ("question", "source", "candidate")} for row in rows]
        return tg.score(
            [one | {key: get(row) for key, get in changes.items()} for one, row in zip(plain, rows, strict=True)],
            metrics="rag",
            **runtime,
        )

    def report(score: str, good: tg.Result, bad: tg.Result) -> None:
        high, low = (values[~np.isnan(values)] for values in (good[f"rag.{score}"], bad[f"rag.{score}"]))
        auc = mannwhitneyu(high, low).statistic / len(high) / len(low)
        print(
            f"{name} {score}: AUC {auc:.3f}, means {high.mean():.2f} and {low.mean():.2f}, {len(high)} rows", flush=True
        )

    def others(row: dict) -> list[str]:
        return [near["source"][0] for near in row["near"]]

    def cite(row: dict, mark: str) -> str:
        return re.sub(r"(?<=[a-z]{2})(?=\.(?:\s|$))|(?<=[^.])$", f" {mark}", row["candidate"].strip())

    for name, each in (
        {"refchecker/train": 1}.items() if split == "tune" else (("refchecker/dev", 2), ("ragtruth/dev", 1))
    ):
        rows = real_rows(data, name, each)[:30]
        report("relevance", scored(rows), scored(rows, candidate=lambda row: row["near"][0]["candidate"]))
        # With no answer, the scores of retrieval rest on the reference alone.
        blank = {"candidate": lambda _: "", "reference": lambda row: row["reference"]}
        first = scored(rows, source=lambda row: row["source"] + others(row), **blank)
        report("context_recall", first, scored(rows, source=others, **blank))
        report("context_precision", first, scored(rows, source=lambda row: others(row) + row["source"], **blank))
        if name.startswith("ragtruth"):
            rows = [row for row in rows if row["citing"]]
            moved = lambda row: re.sub(r"(?i)(?<=passage )\d", lambda n: str(int(n[0]) % 3 + 1), row["citing"][0])  # noqa: E731
            report("citations", scored(rows, candidate=lambda row: row["citing"][0]), scored(rows, candidate=moved))
        else:
            both = {"source": lambda row: row["source"] + others(row)[:1]}
            report("citations", *(scored(rows, candidate=lambda r, m=m: cite(r, m), **both) for m in ("[1]", "[2]")))


def cost(data: Path, split: str, **runtime: Any) -> None:
    """With the models loaded, and each text new to them."""
    real = [
        {key: row[key] for key in ("question", "source", "candidate", "reference")}
        for row in real_rows(data, "ragtruth/dev", 1)[:20]
    ]
    written = [row for i, row in enumerate(suite(split)) if i % len(KINDS) == i // len(KINDS) % len(KINDS)]
    tg.score(list(suite("tune"))[:60], metrics=["rag", "judge"], **runtime)
    sets = {"suite": written, "ragtruth": [row | {"reference": None} for row in real], "ragtruth with references": real}
    for name, rows in sets.items():
        seconds = []
        for metrics in (["facts"], ["rag", "facts"]):
            began = time.process_time()
            tg.score(rows, metrics=metrics, **runtime)
            seconds.append(time.process_time() - began)
        print(
            f"{name}, {len(rows)} rows: {seconds[0]:.1f} s and {seconds[1]:.1f} s, {seconds[1] / seconds[0]:.2f}x",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["causes", "gate", "faults", "cost"])
    parser.add_argument("--data", type=Path, default=argparse.SUPPRESS)
    parser.add_argument("--split", choices=["test", "tune"], default="test")
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--threads", type=int)
    options = vars(parser.parse_args())
    {"causes": causes, "gate": gate, "faults": faults, "cost": cost}[options.pop("what")](**options)

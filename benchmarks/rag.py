"""How well `rag` finds what went wrong.

    python benchmarks/rag.py causes           the cause of each row of a model-written suite
    python benchmarks/rag.py gate             whether a restyling passes, and five planted errors fail
    python benchmarks/rag.py faults DATA      each score's AUC on its own fault, in RefChecker and RAGTruth
    python benchmarks/rag.py cost DATA        the CPU time of `rag` with `facts`, against `facts` alone
"""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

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


def causes(split: str, **runtime) -> None:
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

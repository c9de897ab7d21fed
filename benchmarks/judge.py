"""The judge's accuracy on answers that it was not trained on, as they are and with their closing reworded."""

import argparse
import random
import re
import time
from pathlib import Path
from typing import Any

import numpy as np
from workloads import records

import textgauge as tg

FIXED_ENDINGS = ("math_solutions", "gsm8k_solutions", "mmlu_pro_mcq", "gaokao_zh", "reasoning_gym", "physics_solutions")
SETS = ("evouna_nq", "evouna_tq", "xquad_answers", *FIXED_ENDINGS, *(f"{name}+reworded" for name in FIXED_ENDINGS))
# None of these is among the phrases that training or the rules know.
CLOSINGS = (
    "Weighing it all up, {a} is where I land.", "That settles it in favour of {a}.", "I am going to commit to {a}.",
    "Bottom line, it works out to {a}.", "You should write down {a}.", "Hence my verdict would have to be {a}.",
    "Which brings us to {a}.", "{a} it is, then.",
)  # fmt: skip
DISTRACTORS = (
    "A classmate came up with {b}, though I see no basis for that.", "Anyone who rushes may end up at {b} instead.",
    "I did toy with {b} for a while.", "{b} would be a trap.", "Last year's version of this exercise had {b}.",
    "The textbook's misprint says {b}.", "I was briefly drawn to {b}, but it does not survive a check.",
    "Had the wording been reversed, {b} would apply.",
)  # fmt: skip
ENDINGS = (
    r"(?i)(?:final answer: )?(?:the )?(?:correct )?answer is:? \(?(?-i:([A-J]))\b(?<=\([A-J])",
    r"\nA: (.+)$",
    r"(?s)【答案】[:：]?\s*(.+)$",
)
Rows = list[dict[str, Any]]


def _ending(row: dict[str, Any]) -> tuple[int, str] | None:
    """Where the set's own closing begins, and the answer in it."""
    text = row["candidate"]
    if "final_answer" not in row:
        match = next(filter(None, (re.search(pattern, text) for pattern in ENDINGS)), None)
        return match and (match.start(), match[1].strip())
    if not (row["final_answer"] and (marks := list(re.finditer(r'<answer>|"answer"|\\boxed', text)))):
        return None
    answer = row["final_answer"].strip()
    return text.rfind("\n", 0, marks[0].start()) + 1, f"${answer}$" if "\\" in answer else answer


def reworded(rows: Rows, *, distract: bool) -> Rows:
    """A new closing. With `distract`, another answer follows it: after a wrong one, the right one."""
    chance, found = random.Random(0), []
    for row in rows:
        if not (ending := _ending(row)):
            continue
        start, said = ending
        closing = chance.choice(CLOSINGS).format(a=said)
        if distract:
            right = row["references"][0]
            if re.fullmatch("[A-J]", said):
                other = chance.choice([letter for letter in "ABCD" if letter != said]) if row["human"] else right[0]
            else:
                other = str(int(float(right.replace(",", ""))) + chance.randint(1, 30)) if row["human"] else right
            closing += " " + chance.choice(DISTRACTORS).format(b=other)
        found.append(row | {"candidate": f"{row['candidate'][:start].rstrip()}\n{closing}".strip()})
    return found


def math_verify(rows: Rows) -> tuple[float, float]:
    """Its accuracy and its rows a second, as its README calls it."""
    from math_verify import parse, verify

    began = time.perf_counter()
    verdicts = [verify(parse(f"${row['references'][0]}$"), parse(row["candidate"])) for row in rows]
    return 100 * np.mean(np.equal(verdicts, [row["human"] for row in rows])), len(rows) / (time.perf_counter() - began)


def measure(rows: Rows, given: argparse.Namespace) -> list[str]:
    candidates, references, questions, labels = (
        [row[key] for row in rows] for key in ("candidate", "references", "question", "human")
    )
    began, spent = time.perf_counter(), time.process_time()
    result = tg.score(candidates, references, given.metric, questions=questions, precision=given.precision)
    seconds, spent = time.perf_counter() - began, time.process_time() - spent
    chances = result["judge"]
    right, by_rule = (chances >= 0.5) == labels, np.isin(chances, (0, 1))
    error = np.abs(np.bincount(np.minimum(chances * 10, 9).astype(int), chances - labels)).sum() / len(rows)
    return [
        f"{100 * right.mean():.1f}",
        f"{100 * by_rule.mean():.0f}",
        f"{100 * right[by_rule].mean():.1f}" if by_rule.any() else "",
        f"{error:.3f}",
        f"{len(rows) / seconds:.1f} ({len(rows) / spent:.1f})",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("-m", "--metric", default="judge")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--split", default="dev")
    parser.add_argument("--rows", type=int, help="a random sample of each set")
    parser.add_argument("--precision", default="fp32")
    given = parser.parse_args()
    tg.score("It lies on the Seine.", "Paris", given.metric, precision=given.precision)
    columns = ["set", "rows", "`judge`", "by rule", "right where by rule", "calibration error", "rows/s (of CPU time)"]
    print("|", " | ".join([*columns, "Math-Verify (rows/s)"]), "|\n" + "|---" * (len(columns) + 1) + "|")
    for name in given.sets:
        folder = name.partition("+")[0]
        # The other rows of XQuAD contain their reference exactly when they are right.
        rows = [row for row in records(given.data, f"{folder}/{given.split}") if row.get("kind") != "sentence"]
        rows = reworded(rows, distract=folder in ("gsm8k_solutions", "mmlu_pro_mcq")) if "+" in name else rows
        rows = random.Random(0).sample(rows, min(len(rows), given.rows or len(rows)))
        peer = "{:.1f} ({:.1f})".format(*math_verify(rows)) if name in ("math_solutions", "physics_solutions") else ""
        print("|", " | ".join([name, f"{len(rows):,}", *measure(rows, given), peer]), "|", flush=True)


if __name__ == "__main__":
    main()

"""The judge's accuracy on answers that it was not trained on, as they are and with their closing reworded."""

import argparse
import random
import re
from pathlib import Path
from typing import Any

import numpy as np
from workloads import records

import textgauge as tg

SETS = ("evouna_nq", "evouna_tq", "gsm8k_solutions", "mmlu_pro_mcq")
# None of these is among the phrases that training uses.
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
Rows = list[dict[str, Any]]


def reworded(rows: Rows) -> Rows:
    """A new closing, then a distractor: for a wrong answer, the right one."""
    chance, found = random.Random(0), []
    for row in rows:
        right = row["references"][0]
        if match := re.search(
            r"(?i)(?:final answer: )?(?:the )?(?:correct )?answer is:? \(?(?-i:([A-J]))\b", row["candidate"]
        ):
            form = chance.choice(["{}", "({})", "option {}"])
            other = chance.choice([letter for letter in "ABCD" if letter != match[1].upper()])
            said, distractor = form.format(match[1]), form.format(other if row["human"] else right[0])
        elif match := re.search(r"\nA: (.+)$", row["candidate"]):
            other = str(int(float(right.replace(",", ""))) + chance.randint(1, 30))
            said, distractor = match[1], other if row["human"] else right
        else:
            continue
        closing = f"{chance.choice(CLOSINGS).format(a=said)} {chance.choice(DISTRACTORS).format(b=distractor)}"
        found.append(row | {"candidate": f"{row['candidate'][: match.start()].rstrip()}\n{closing}"})
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("-m", "--metric", default="judge")
    parser.add_argument("--sets", nargs="+", default=[*SETS, *(f"{name}+reworded" for name in SETS[2:])])
    parser.add_argument("--split", default="dev")
    parser.add_argument("--rows", type=int, help="a random sample of each set")
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--cache", help="a folder to keep scores in")
    given = parser.parse_args()
    print("| set | rows | `contains` | `judge` | calibration error |\n|---|---|---|---|---|")
    for name in given.sets:
        rows = records(given.data, f"{name.partition('+')[0]}/{given.split}")
        rows = reworded(rows) if "+" in name else rows
        rows = random.Random(0).sample(rows, min(len(rows), given.rows or len(rows)))
        candidates, references, questions, labels = (
            [row[key] for row in rows] for key in ("candidate", "references", "question", "human")
        )
        result = tg.score(
            candidates,
            references,
            ["contains", given.metric],
            questions=questions,
            precision=given.precision,
            cache=given.cache,
        )
        contains, judge = (100 * np.mean((result[score] >= 0.5) == labels) for score in result.names)
        bins = np.minimum(result["judge"] * 10, 9).astype(int)
        error = np.abs(np.bincount(bins, result["judge"] - labels)).sum() / len(rows)
        print(f"| {name} | {len(rows):,} | {contains:.1f} | {judge:.1f} | {error:.3f} |", flush=True)


if __name__ == "__main__":
    main()

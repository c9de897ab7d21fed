"""Write the rows that the built-in judge is trained on. Its model card gives the sets and the whole command."""

import argparse
import gzip
import json
import random
from pathlib import Path

# How many questions to take from each set, or None for all. Worked answers are long, and a few teach their form.
SETS = {"evouna_nq": None, "evouna_tq": None, "gsm8k_solutions": 300, "mmlu_pro_mcq": 330}


def rows(data: Path, name: str, questions: int | None) -> list[dict[str, object]]:
    with gzip.open(data / name / "train.jsonl.gz", "rt", encoding="utf-8") as file:
        found = [json.loads(line) for line in file]
    if questions:
        random.Random(0).shuffle(found)
        found = list({row["question"]: row for row in found}.values())[:questions]
    return [{key: row[key] for key in ("question", "candidate", "references", "human")} for row in found]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds each set's train.jsonl.gz")
    parser.add_argument("--without", choices=SETS, help="leave a set out, to see how the judge transfers to it")
    given = parser.parse_args()
    for name, questions in SETS.items():
        for row in rows(given.data, name, questions) if name != given.without else ():
            print(json.dumps(row))


if __name__ == "__main__":
    main()

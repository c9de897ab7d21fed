"""Write the rows that the built-in fact checker is trained and calibrated on. benchmarks/README.md has the commands."""

import argparse
import json
import random
from itertools import cycle, islice
from pathlib import Path

import chats
import public
import written
import xxhash
from answers import Row

ROWS_A_DOCUMENT = 36
# Of each set, the share of its sources that is kept back to calibrate on, and the most rows of each label to use.
KEPT_BACK = {"summedits": 0.12, "wice": 0.15, "refchecker": 0.15, "d2t_eval": 0.1, "factcg": 0.08, "written": 0.07}
MOST_TO_CALIBRATE = 120
SHARE_OF_CHATS_KEPT_BACK, ROWS_REHEARSED = 0.08, 1200


def falls_within(share: float, key: str) -> bool:
    return xxhash.xxh32_intdigest(key.encode()) / 2**32 < share


def is_kept_back(row: Row) -> bool:
    return falls_within(KEPT_BACK.get(row["set"], 0), row["candidate"] if row["set"] == "factcg" else row["group"])


def build(data: Path) -> dict[str, list[Row]]:
    """The rows of each round of training, and those to calibrate on."""
    rng = random.Random(0)
    made = list(written.rows(rng, ROWS_A_DOCUMENT))
    training = [row for row in made if not is_kept_back(row)]
    kept = [row for row in made if is_kept_back(row) and not row["group"].startswith(("records", "lists"))]
    for name, makers in public.MAKERS.items():
        rows = public.load(data, name)
        # WiCE's rows with spans are all unfaithful, and unlike the rest.
        kept += (public.plain(row) for row in rows if is_kept_back(row) and not (name == "wice" and row.get("spans")))
        for make in makers:
            training += make([row for row in rows if not is_kept_back(row)], rng)
    rng.shuffle(kept)
    # Some rows of the first round come again, so that what they taught is not forgotten.
    second, kept_chats = rng.sample(training, ROWS_REHEARSED), []
    for chat in chats.chats("chats"):
        if falls_within(SHARE_OF_CHATS_KEPT_BACK, chat.document):
            kept_chats += chats.to_calibrate_on(chat, rng)
        else:
            second += chats.to_learn_from(chat, rng)
    rng.shuffle(kept_chats)
    validation = [row for some in public.by(kept + kept_chats, "set") for row in balanced(some)]
    third = rng.sample(second, ROWS_REHEARSED)
    third += (row for chat in chats.chats("conditions") for row in chats.with_and_without_condition(chat, rng))
    return {"first": training, "second": second, "third": third, "validation": validation}


def balanced(rows: list[Row]) -> list[Row]:
    """As many rows of each label, so that the calibration does not learn how often each set is unfaithful."""
    sides = public.by(rows, "human")
    count = min(max(map(len, sides)), MOST_TO_CALIBRATE)
    return [row for side in sides for row in islice(cycle(side), count)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds each set's train.jsonl.gz")
    parser.add_argument("out", type=Path, help="the folder for a file of rows for each round, and validation.jsonl")
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    for name, rows in build(given.data).items():
        (given.out / f"{name}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")


if __name__ == "__main__":
    main()

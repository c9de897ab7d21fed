"""Write this folder's made-up logs of a help desk's assistant. From 14:00, its billing answers often miss the point."""

import json
import random
from datetime import datetime, timedelta
from pathlib import Path

ANSWERS = {
    "billing": ["Refunds take {} working days.", "Your invoice is due in {} days.", "We retry your card {} times."],
    "delivery": ["Your parcel arrives in {} days.", "Lockers hold it for {} days.", "The courier calls {} times."],
}
OPENINGS = ["", "", "Sure. ", "Thanks for asking. ", "Good news: "]
chance = random.Random(0)


def row(number: int, hour: float) -> dict[str, str]:
    topic = chance.choice(list(ANSWERS))
    reference = chance.choice(ANSWERS[topic]).format(chance.randint(2, 9))
    misses = chance.random() < (0.8 if topic == "billing" and hour >= 14 else 0.04)
    candidate = "Please see our help pages." if misses else chance.choice(OPENINGS) + reference
    return {"id": f"r{number}", "topic": topic, "output": candidate, "reference": reference}


def write(name: str, rows: list[dict[str, str]]) -> None:
    Path(__file__).with_name(name).write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


write("baseline.jsonl", [row(number, 0) for number in range(1, 301)])
hours = sorted(chance.uniform(6, 20) for _ in range(500))
moments = [f"{datetime(2026, 3, 2) + timedelta(hours=hour):%Y-%m-%dT%H:%M:%SZ}" for hour in hours]
write("day.jsonl", [{"timestamp": moments[i], **row(1001 + i, hour)} for i, hour in enumerate(hours)])

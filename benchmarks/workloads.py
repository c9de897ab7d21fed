"""The public data that the benchmarks read. docs/performance.md says where to get it and how to lay it out."""

import gzip
import json
from pathlib import Path

Pairs = list[tuple[str, str]]


def wmt22(data: Path, system: str = "Online-A") -> Pairs:
    """One German-to-English system against reference A."""
    files = (data / "wmt22_text/de-en" / name for name in (f"systems/{system}.txt", "ref.A.txt"))
    return list(zip(*(file.read_text(encoding="utf-8").removesuffix("\n").split("\n") for file in files), strict=True))


def records(data: Path, name: str) -> list[dict]:
    """The rows of a set such as `summeval/all`."""
    with gzip.open(data / f"{name}.jsonl.gz", "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def pairs_of(rows: list[dict]) -> Pairs:
    """Each candidate with its first reference."""
    return [(row["candidate"] or "", row["references"][0]) for row in rows]


def speed_workloads(data: Path) -> dict[str, Pairs]:
    return {"sentences": wmt22(data)[:300], "paragraphs": pairs_of(records(data, "summeval/all")[::16])}


def large_workloads(data: Path) -> dict[str, Pairs]:
    """Every German-to-English system, one after another, and every summary."""
    systems = sorted(path.stem for path in (data / "wmt22_text/de-en/systems").glob("*.txt"))
    sentences = [pair for system in systems for pair in wmt22(data, system)]
    return {"sentences": sentences, "paragraphs": pairs_of(records(data, "summeval/all"))}

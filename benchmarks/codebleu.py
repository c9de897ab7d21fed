"""CodeBLEU against the codebleu package on real functions: each row's values, and CPU time on one core."""

import argparse
import json
import os
import random
import subprocess
import sysconfig
import time
import warnings
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from harness import print_table
from tree_sitter import Language, Parser

import textgauge as tg

SUFFIXES = {"python": "py", "java": "java", "javascript": "js", "go": "go", "c": "c", "cpp": "h"}
FUNCTIONS = ("function_definition", "function_declaration", "method_declaration")
TOLERANCE = 1e-6


def functions(folder: Path, lang: str, generator: random.Random) -> Iterator[str]:
    """Up to three of 5 to 60 lines from each file."""
    parser = Parser(Language(import_module(f"tree_sitter_{lang}").language()))
    files = sorted(
        file for file in folder.rglob(f"*.{SUFFIXES[lang]}") if "site-packages" not in file.relative_to(folder).parts
    )
    for file in generator.sample(files, len(files)):
        found, nodes = [], [parser.parse(file.read_bytes()).root_node] if file.is_file() else []
        while nodes:
            node = nodes.pop()
            if node.type not in FUNCTIONS:
                nodes += node.children
            elif 5 <= len(lines := node.text.decode(errors="replace").split("\n")) <= 60:
                found.append("\n".join(line.removeprefix(" " * node.start_point[1]) for line in lines))
        yield from generator.sample(found, min(3, len(found)))


def pairs_from(folder: Path, lang: str, count: int) -> list[tuple[str, str]]:
    """Each function is the reference for a copy that has lost a line, a copy cut short, or the function before it."""
    generator, pairs, last = random.Random(0), [], ""
    for i, code in zip(range(count), functions(folder, lang, generator), strict=False):
        lines = code.split("\n")
        cut = generator.randrange(1, len(lines))
        pairs.append((["\n".join(lines[:cut] + lines[cut + 1 :]), "\n".join(lines[:cut]), last][i % 3], code))
        last = code
    return pairs


def peer(python: Path, lang: str, pairs: Any, *, seed: int = 0, ordered: bool = False) -> dict[str, Any]:
    job = json.dumps({"lang": lang, "pairs": pairs, "ordered": ordered})
    command = [python, Path(__file__).with_name("codebleu_peer.py")]
    output = subprocess.check_output(command, input=job, text=True, env=os.environ | {"PYTHONHASHSEED": str(seed)})
    return {key: np.array(value) for key, value in json.loads(output).items()}


def ours(lang: str, pairs: list[tuple[str, str]]) -> tuple[np.ndarray, float]:
    metric = tg.CodeBLEU(lang=lang)
    tg.score(*pairs[0], metric, threads=1)
    began = time.process_time()
    result = tg.score(*zip(*pairs, strict=True), metric, threads=1)
    return np.array([result[name] for name in result.names]).T, time.process_time() - began


def measure(python: Path, lang: str, pairs: list[tuple[str, str]]) -> list[object]:
    values, seconds = min((ours(lang, pairs) for _ in range(3)), key=lambda run: run[1])
    seeded = [peer(python, lang, pairs, seed=seed) for seed in range(3)]
    unsteady = np.ptp([run["rows"][:, 0] for run in seeded], axis=0) > TOLERANCE
    ordered = peer(python, lang, pairs, ordered=True)
    # Where the reference has no data flow, both count that part as 1, and the package shows it as 0.
    ordered["rows"][(ordered["rows"][:, 4] == 0) & (values[:, 4] == 1) & ~ordered["crashes"], 4] = 1
    same = np.abs(values - ordered["rows"]) <= TOLERANCE
    left = ~same.all(axis=1)
    counts = [int((~left).sum())]
    for cause in (
        ordered["crashes"] & same[:, 1:4].all(axis=1),
        (ordered["rows"][:, 4] == 0) & same[:, 1:].all(axis=1),
        np.array([not (text := "".join(pair)).isascii() or (lang == "python" and "\t" in text) for pair in pairs]),
    ):
        counts.append(int((left & cause).sum()))
        left &= ~cause
    spread = np.ptp([run["corpus"][0] for run in seeded])
    ratio = min(run["seconds"] for run in seeded) / seconds
    return [lang, len(pairs), *counts, left.sum(), unsteady.sum(), f"{spread:.0e}", f"{ratio:.1f}x"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", type=Path, help="the Python of an environment with codebleu 0.7.0 and its grammars")
    parser.add_argument("sources", nargs="*", metavar="LANG=FOLDER", help="by default, Python's standard library")
    parser.add_argument("--pairs", type=int, default=300)
    flags = parser.parse_args()
    warnings.simplefilter("ignore", tg.TextgaugeWarning)
    sources = dict(source.split("=", 1) for source in flags.sources) or {"python": sysconfig.get_path("stdlib")}
    rows = (measure(flags.python, lang, pairs_from(Path(at), lang, flags.pairs)) for lang, at in sources.items())
    causes = ["equal", "crash", "0 as 1", "tabs or not ASCII", "other"]
    print_table(["language", "pairs", *causes, "rows that vary by seed", "corpus spread", "speed"], rows)


if __name__ == "__main__":
    main()

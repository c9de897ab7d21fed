"""How far `facts` agrees with people's labels, and how often it prefers a paraphrase to a near-copy with an error."""

import argparse
import json
import random
import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.stats import mannwhitneyu, spearmanr
from workloads import records

import textgauge as tg
from textgauge.storage.chunks import StoredRows
from textgauge.storage.run import stored_manifest

LABELLED = ("ragtruth", "summedits", "wice", "refchecker", "d2t_eval")
_DEMETR_KINDS = {"ne_replaced": "name", "numbers_replaced": "number", "gender": "pronoun", "negation": "negation"}
_PAWS_EDITS = {
    "name": (r"(?<=[a-z,] )[A-Z][a-z]{3,}\b", lambda word: "Morton" if word != "Morton" else "Keller"),
    "number": (r"\b\d+\b", lambda word: str(int(word) + 3)),
    "pronoun": (r"\b(?:[Hh]e|[Ss]he|his)\b", {"he": "she", "He": "She", "she": "he", "She": "He", "his": "her"}.get),
    "negation": (r"\b(?:is|was|are|were)\b(?! not)", lambda word: f"{word} not"),
}


def scored(rows: list[dict], options: dict) -> tg.Result:
    questions, sources = ([row.get(key) for row in rows] for key in ("question", "source"))
    return tg.score([row["candidate"] for row in rows], sources=sources, questions=questions, **options)


def labelled(name: str, data: Path, options: dict) -> None:
    rows = records(data, f"{name}/dev")
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        result = scored(rows, options | {"out": Path(folder) / "run"})
        seconds = time.perf_counter() - began
        spans = f", span F1 {span_f1(rows, Path(folder) / 'run', result.names[0]):.1f}" if name == "ragtruth" else ""
    scores, faithful = result[result.names[0]], np.array([row["human"] for row in rows], dtype=bool)
    auc, balanced = agreement(scores, faithful)
    low, high = over_sources(scores, faithful, [str(row["source"]) for row in rows])
    f1 = 2 * np.sum(scores[~faithful] < 0.5) / (np.sum(scores < 0.5) + np.sum(~faithful))
    print(
        f"{name}: AUC {auc:.1f} ({low[0]:.0f} to {high[0]:.0f}), balanced accuracy {balanced:.1f} ({low[1]:.0f} to "
        f"{high[1]:.0f}), {np.mean(scores[faithful] >= 0.5):.0%} of the faithful pass, F1 {100 * f1:.1f}{spans}, "
        f"{len(rows) / seconds:.1f} rows a second",
        flush=True,
    )


def agreement(scores: np.ndarray, faithful: np.ndarray) -> tuple[float, float]:
    """AUC and balanced accuracy, in percent."""
    good, bad = scores[faithful], scores[~faithful]
    return 100 * mannwhitneyu(good, bad).statistic / len(good) / len(bad), 50 * (
        np.mean(good >= 0.5) + np.mean(bad < 0.5)
    )


def over_sources(scores: np.ndarray, faithful: np.ndarray, sources: list[str]) -> np.ndarray:
    """The 95% bootstrap intervals of `agreement`. Whole sources are drawn, since their rows are alike."""
    _, numbers = np.unique(sources, return_inverse=True)
    groups, generator = [np.flatnonzero(numbers == i) for i in range(numbers.max() + 1)], np.random.default_rng(0)
    drawn = (
        np.concatenate([groups[i] for i in generator.integers(len(groups), size=len(groups))]) for _ in range(1000)
    )
    return np.nanpercentile([agreement(scores[rows], faithful[rows]) for rows in drawn], [2.5, 97.5], axis=0)


def span_f1(rows: list[dict], run: Path, metric: str) -> float:
    """Over characters, as RAGTruth's paper counts it."""
    stored = StoredRows(run, stored_manifest(run)).details(range(len(rows)))
    both = total = 0
    for place, row in enumerate(rows):
        details = stored[place].get(metric)
        found, wanted = (
            {i for span in spans for i in range(span["start"], span["end"])}
            for spans in (details["unsupported"] if details else (), row["spans"])
        )
        both, total = both + len(found & wanted), total + len(found) + len(wanted)
    return 200 * both / total


def chat_answers(name: str, data: Path, options: dict) -> None:
    """How many model-written answers of each kind the example policy would accept."""
    rows = list(map(json.loads, Path(__file__).with_name(f"{name}.jsonl").read_text(encoding="utf-8").splitlines()))
    result = scored(rows, options)
    scores = result[result.names[0]] * result[f"{result.names[0]}.answered"]
    languages, kinds = (np.array([row[key] for row in rows]) for key in ("lang", "kind"))
    for language in dict.fromkeys(languages):
        own = languages == language
        passed = {kind: scores[own & (kinds == kind)] >= 0.5 for kind in dict.fromkeys(kinds)}
        counts = ", ".join(f"{kind} {some.sum()} of {len(some)}" for kind, some in passed.items())
        print(f"{name}, {language}: AUC {agreement(scores[own], kinds[own] == 'good')[0]:.1f}; accepted: {counts}")


def qags_cnndm(name: str, data: Path, options: dict) -> None:
    rows = records(data, "qags_cnndm/all")
    result = scored(rows, options)
    print(f"{name}: Spearman {spearmanr(result[result.names[0]], [row['human'] for row in rows]).statistic:.3f}")


def triples(data: Path) -> Iterator[tuple[str, str, str, str]]:
    """The kind of error, a reference, a paraphrase of it by a person, and a copy of it with that one error."""
    for row in records(data, "demetr/all"):
        if kind := _DEMETR_KINDS.get(row["perturbation"]):
            yield f"demetr {kind}", row["candidate_better"], row["references"][0], row["candidate_worse"]
    rows = [row for row in records(data, "paws/dev") if row["human"]]
    random.Random(0).shuffle(rows)
    for kind, (pattern, change) in _PAWS_EDITS.items():
        for row in [row for row in rows if re.search(pattern, row["references"][0])][:100]:
            reference = row["references"][0]
            wrong = re.sub(pattern, lambda match, change=change: change(match[0]), reference, count=1)
            yield f"paws {kind}", reference, row["candidate"], wrong


def paraphrases(name: str, data: Path, options: dict) -> None:
    kinds, references, *candidates = zip(*triples(data), strict=True)
    result = tg.score([*candidates[0], *candidates[1]], [*references, *references], **options)
    wins = np.greater(*result[result.names[0]].reshape(2, -1))
    print(f"{name}: the paraphrase wins {wins.mean():.1%} of {len(wins)}")
    for kind in sorted(set(kinds)):
        print(f"  {kind}: {wins[np.array(kinds) == kind].mean():.0%}")


SETS = {
    **dict.fromkeys(LABELLED, labelled),
    "chat_answers": chat_answers,
    "qags_cnndm": qags_cnndm,
    "paraphrases": paraphrases,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("-m", "--metric", default="facts")
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--cache", help="a folder to keep scores in")
    given = parser.parse_args()
    options = {"metrics": given.metric, "precision": given.precision, "cache": given.cache}

    for name in given.sets:
        SETS[name](name, given.data, options)


if __name__ == "__main__":
    main()

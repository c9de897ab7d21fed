"""Runs in the codebleu package's own environment: a job on standard input, its scores on standard output."""

import json
import logging
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

# This folder has a script of the package's name.
sys.path.pop(0)

from codebleu import calc_codebleu, dataflow_match
from codebleu.parser import DFG

PARTS = ("codebleu", "ngram_match_score", "weighted_ngram_match_score", "syntax_match_score", "dataflow_match_score")


class OrderedSet(dict):
    def __init__(self, items: Iterable[Any] = ()) -> None:
        super().__init__(dict.fromkeys(items))

    add = dict.setdefault


def watched(read: Callable[..., Any], crashes: list[bool]) -> Callable[..., Any]:
    """The package swallows any exception here, and goes on with no data flow."""

    def call(*arguments: Any) -> Any:
        try:
            return read(*arguments)
        except Exception:
            crashes[-1] = True
            raise

    return call


def main() -> None:
    logging.disable()
    job = json.load(sys.stdin)
    lang, (candidates, references) = job["lang"], zip(*job["pairs"], strict=True)
    if job["ordered"]:
        DFG.set = dataflow_match.set = OrderedSet
    calc_codebleu(references[:1], candidates[:1], lang)
    began = time.process_time()
    corpus = calc_codebleu(references, candidates, lang)
    seconds = time.process_time() - began
    rows, crashes = [], []
    dataflow_match.dfg_function[lang] = watched(dataflow_match.dfg_function[lang], crashes)
    for candidate, reference in job["pairs"]:
        crashes.append(False)
        found = calc_codebleu([reference], [candidate], lang)
        rows.append([found[part] for part in PARTS])
    print(json.dumps({"seconds": seconds, "corpus": [corpus[p] for p in PARTS], "rows": rows, "crashes": crashes}))


if __name__ == "__main__":
    main()

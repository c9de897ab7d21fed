"""Time BERTScore beside bert_score where the encoder costs little: on a GPU, or with a tiny model on a CPU."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import contender
import numpy as np
from harness import print_table
from peers import python_of
from workloads import Pairs, large_workloads

_LONE_PAIRS = 100


def with_random_weights(folder: str, into: str) -> str:
    """A model with the configuration and tokenizer in `folder`, for a machine that cannot download its weights."""
    import shutil

    import torch
    from transformers import AutoConfig, AutoModel

    torch.manual_seed(0)
    AutoModel.from_config(AutoConfig.from_pretrained(folder)).save_pretrained(into)
    return str(shutil.copytree(folder, into, dirs_exist_ok=True))


def timed(score: contender.Scorer, pairs: Pairs) -> tuple[float, list]:
    candidates, references = map(list, zip(*pairs, strict=True))
    began = time.perf_counter()
    scores = score(candidates, references)
    return time.perf_counter() - began, scores


def measure(make: Callable[..., contender.Scorer], settings: list, job: dict) -> dict[str, dict[str, tuple]]:
    """For each setting and workload, the better of two runs after a warm-up; and the median time of a lone pair."""
    found: dict[str, dict[str, tuple]] = {}
    for setting in settings:
        score = make(job["model"], job["layer"], setting, job["device"])
        workloads = large_workloads(Path(job["data"]))
        for pairs in workloads.values():
            timed(score, pairs[:300])
        found[str(setting)] = {name: min(timed(score, pairs) for _ in range(2)) for name, pairs in workloads.items()}
        seconds, scores = zip(*(timed(score, [pair]) for pair in workloads["sentences"][:_LONE_PAIRS]), strict=True)
        found[str(setting)]["one pair"] = statistics.median(seconds), np.hstack(scores).tolist()
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder of public data sets")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--model", default="roberta-large")
    parser.add_argument("--layer", type=int, default=17)
    parser.add_argument("--random-weights", action="store_true", help="--model is a folder that lacks its weights")
    parser.add_argument("--precisions", nargs="+", default=["fp32", "fast"])
    parser.add_argument("--batch-sizes", nargs="+", type=int, default=[64, 256], help="bert_score gets its best")
    job = vars(parser.parse_args())
    with tempfile.TemporaryDirectory(suffix=".model") as folder:
        job["model"] = with_random_weights(job["model"], folder) if job["random_weights"] else job["model"]
        ours = measure(contender.textgauge, job["precisions"], job)
        command = [python_of("bert_score"), __file__, "--peer", json.dumps(job)]
        theirs = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1])
    rows = []
    for name in ("sentences", "paragraphs", "one pair"):
        size = min(theirs, key=lambda size: theirs[size][name][0])
        bar, expected = theirs[size][name]
        rows.append([name, f"bert_score, batches of {size}", f"{bar:.3g}", "1.0x", ""])
        for precision, found in ours.items():
            seconds, scores = found[name]
            difference = np.abs(np.subtract(scores, expected)).max()
            rows.append(
                [name, f"textgauge, {precision}", f"{seconds:.3g}", f"{bar / seconds:.1f}x", f"{difference:.0e}"]
            )
    print_table(["workload", "tool", "seconds", "speed-up", "largest difference"], rows)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--peer"]:
        given = json.loads(sys.argv[2])
        print(json.dumps(measure(contender.bert_score, given["batch_sizes"], given)))
    else:
        main()

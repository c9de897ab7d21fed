"""Perplexity against a plain transformers loop: the largest relative difference, and CPU time on one thread."""

import argparse
import math
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from harness import print_table
from transformers import AutoModelForCausalLM, AutoTokenizer
from workloads import records

import textgauge as tg
from textgauge.models.loading.hub import locate


@torch.inference_mode()
def plain(model: Any, tokenizer: Any, text: str, window: int) -> float:
    ids = torch.tensor([[tokenizer.bos_token_id, *tokenizer(text, verbose=False).input_ids]])
    nats, begin, done = 0.0, 0, 1
    while done < ids.shape[1]:
        piece = ids[:, begin : begin + window]
        labels = piece.clone()
        labels[:, : done - begin] = -100
        nats += model(piece, labels=labels).loss.item() * (begin + piece.shape[1] - done)
        begin, done = begin + window // 2, begin + piece.shape[1]
    return math.exp(nats / (ids.shape[1] - 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--models", nargs="+", default=["distilgpt2"])
    parser.add_argument("--precision", default="fp32")
    flags = parser.parse_args()
    warnings.simplefilter("ignore", tg.TextgaugeWarning)
    torch.set_num_threads(1)
    sentences = [row["candidate"] for row in records(flags.data, "wmt16_da/all")[::10]]
    work = {"120 sentences": sentences[:120], "one text of 70 sentences": [" ".join(sentences[120:190])]}
    rows = []
    for name in flags.models:
        model = AutoModelForCausalLM.from_pretrained(locate(name), dtype=torch.float32)
        tokenizer = AutoTokenizer.from_pretrained(locate(name))
        options: dict[str, Any] = {"metrics": tg.Perplexity(model=name, window=1024), "threads": 1, "device": "cpu"}
        tg.score(sentences[-2:], precision=flags.precision, **options)
        plain(model, tokenizer, sentences[-1], 1024)
        for label, texts in work.items():
            began = time.process_time()
            ours = tg.score(texts, precision=flags.precision, **options)["perplexity"]
            between = time.process_time()
            theirs = np.array([plain(model, tokenizer, text, 1024) for text in texts])
            ratio = (time.process_time() - between) / (between - began)
            rows.append([name, label, f"{np.abs(ours / theirs - 1).max():.1e}", f"{ratio:.1f}x"])
    print_table(["model", "texts", "largest relative difference", "speed against the loop"], rows)


if __name__ == "__main__":
    main()

"""Time one tool in a process of its own: a job as JSON on standard input, the figures as JSON on standard output."""

import json
import sys
import time
from collections.abc import Callable
from operator import itemgetter

Scorer = Callable[[list[str], list[str]], list]


def textgauge(model: str, layer: int, setting: str, device: str = "cpu") -> Scorer:
    import textgauge as tg

    def score(candidates: list[str], references: list[str]) -> list:
        result = tg.score(
            candidates, references, tg.BERTScore(model=model, layer=layer), precision=setting, device=device
        )
        return [result[name].tolist() for name in result.names]

    return score


def bert_score(model: str, layer: int, setting: int, device: str = "cpu") -> Scorer:
    from bert_score import BERTScorer

    scorer = BERTScorer(model_type=model, num_layers=layer, device=device)
    return lambda c, r: [values.tolist() for values in scorer.score(c, r, batch_size=setting)]


def torchmetrics(model: str, layer: int, setting: int) -> Scorer:
    from torchmetrics.functional.text import bert_score
    from transformers import AutoModel, AutoTokenizer

    # Given only the layers that the others run.
    options = {"model": AutoModel.from_pretrained(model, num_hidden_layers=layer), "batch_size": setting}
    options |= {"user_tokenizer": AutoTokenizer.from_pretrained(model), "num_layers": layer}
    return lambda c, r: [
        values.tolist() for values in itemgetter("precision", "recall", "f1")(bert_score(c, r, **options))
    ]


def modern_bert_score(model: str, layer: int, setting: int) -> Scorer:
    from modern_bert_score import BertScore

    # Given only the layers that the others run.
    scorer = BertScore(model, sentence_transformers_args={"config_kwargs": {"num_hidden_layers": layer}})
    return lambda c, r: list(zip(*scorer(c, r, batch_size=setting), strict=True))


def peak_megabytes() -> float:
    """This process's greatest resident size. getrusage would also count the parent that it was forked from."""
    with open("/proc/self/status", encoding="ascii") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e6


def main() -> None:
    job = json.load(sys.stdin)
    tools = {tool.__name__: tool for tool in (textgauge, bert_score, torchmetrics, modern_bert_score)}
    score = tools[job["tool"].replace("-", "_")](job["model"], job["layer"], job["setting"])
    if job["warm"]:
        # Other text than the workload's, short and long, so that every tool has all its weights in place.
        score(*([f"{word} {n}" + " and so on" * (n % 12) for n in range(48)] for word in ("Warm", "Warmer")))
    candidates, references = map(list, zip(*job["pairs"], strict=True))
    began = time.perf_counter()
    scores = score(candidates, references)
    print(json.dumps({"seconds": time.perf_counter() - began, "megabytes": peak_megabytes(), "scores": scores}))


if __name__ == "__main__":
    main()

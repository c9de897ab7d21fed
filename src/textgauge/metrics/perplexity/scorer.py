"""Perplexity, prepared for one run."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from textgauge.core.errors import SettingsError
from textgauge.core.metric import Outcome, Scorer
from textgauge.core.rows import Corpus, Row
from textgauge.core.runtime import Precision, Runtime
from textgauge.metrics.perplexity.metric import Perplexity
from textgauge.models.batch_outputs import BatchOutputs
from textgauge.models.causal_lm import CausalModel
from textgauge.models.device.hardware import choose_device, working_on
from textgauge.models.encoder.packed import Packed
from textgauge.models.encoder.scheduler import Job, Scheduler
from textgauge.models.loading.model import Model
from textgauge.models.loading.pool import get_model, shared
from textgauge.models.loading.tokenizer import Ids
from textgauge.models.precision.selection import types_to_try

_TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_LARGEST_DEFAULT_WINDOW = 8192
_CPU_BATCH_TOKENS = 1024
_CHUNK_CHARACTERS_A_STREAM = 48_000


class _Window(NamedTuple):
    text: int
    """The number of the text that it is a part of."""
    ids: Ids
    scored: int
    """How many of its last tokens no earlier window has scored."""


class PerplexityScorer(Scorer):
    """Reads each distinct text in overlapping windows, and scores each token once."""

    metric: Perplexity

    def __init__(self, metric: Perplexity, corpus: Corpus, runtime: Runtime) -> None:
        device = choose_device(runtime.device)
        self._model = model = get_model(metric.model, bool(metric.trust_remote_code))
        window, stride = _window_and_stride(metric, model)
        self._window, self._stride = window, stride
        precision, warnings = _precision(metric, model, runtime.precision, device)

        self._scheduler = Scheduler(device, runtime)
        try:
            with working_on(device):
                key = (model, device, precision)
                self._causal = shared("causal", key, lambda: CausalModel(model, device, _TYPES[precision]))
            self._start = _start_tokens(model, self._causal.vocabulary) if metric.bos is not False else []
            if not self._start and metric.bos:
                raise SettingsError(f"{model.name} has no start token. Give bos=false.")
        except BaseException:
            self._scheduler.close()
            raise
        if not self._start and metric.bos is None:
            warnings.append(f"{model.name} has no start token, so the first token of each text is not scored.")
        self.chunk_characters = _CHUNK_CHARACTERS_A_STREAM * (min(runtime.cores, 8) if device.type == "cpu" else 8)
        settled = replace(
            metric,
            model=model.name,
            window=window,
            stride=stride,
            bos=bool(self._start),
            trust_remote_code=metric.trust_remote_code or None,
        )
        facts = {"weights": model.weights_hash, "head": self._causal.head_hash, "config": model.config_hash}
        super().__init__(settled, facts | {"precision": precision}, warnings)

    def start(self, rows: Sequence[Row]) -> Callable[[], list[Outcome]]:
        texts = list(dict.fromkeys(row.candidate for row in rows if row.candidate.strip()))
        encoded = self._model.tokenizer.encode(texts)
        windows = [window for text, ids in enumerate(encoded) for window in self._windows(text, ids)]
        origins = np.array([window.text for window in windows], np.int64)
        counts = np.array([window.scored for window in windows], np.int64)
        packed, outputs = Packed.of([window.ids for window in windows]), BatchOutputs(counts)

        def work(batch: list[int]) -> None:
            outputs.add(batch, self._causal.surprise(packed.take(np.array(batch)), counts[batch]))

        wait = self._scheduler.submit([Job((packed.lengths - 1).tolist(), work, _CPU_BATCH_TOKENS)])
        surprises = outputs.fetch(wait, self._scheduler.then)

        def finish() -> list[Outcome]:
            nats = np.bincount(np.repeat(np.arange(len(windows)), counts), surprises(), len(windows))
            totals = np.bincount(origins, nats, len(texts)).tolist()
            outcomes = dict(zip(texts, map(self._outcome, texts, encoded, totals), strict=True))
            return [outcomes.get(row.candidate, Outcome(None, ("unscored: no text",))) for row in rows]

        return finish

    def close(self) -> None:
        self._scheduler.close()

    def _windows(self, text: int, tokens: Ids) -> Iterator[_Window]:
        self._model.require_embedding(tokens.max(initial=0), self._causal.vocabulary)
        ids = np.concatenate([np.array(self._start, dtype=np.int64), tokens])
        begin, done = 0, max(len(self._start), 1)
        while done < len(ids):
            end = min(begin + self._window, len(ids))
            if end > done:
                yield _Window(text, ids[begin:end], end - done)
            begin, done = begin + self._stride, max(end, done)

    def _outcome(self, text: str, ids: Ids, nats: float) -> Outcome:
        given = ids[: 0 if self._start else 1]
        if len(given) == len(ids):
            return Outcome(None, ("unscored: no token to predict",))
        if not math.isfinite(nats):
            return Outcome(None, ("unscored: the model gave numbers that are not finite",))
        size = len(text.encode()) - len("".join(self._model.tokenizer.decode(given)).encode())
        return Outcome((nats, float(len(ids) - len(given)), float(max(size, 1))))


def _precision(metric: Perplexity, model: Model, asked: Precision, device: torch.device) -> tuple[str, list[str]]:
    """The type to run in, and what to warn of."""
    if asked in _TYPES:
        return asked, [] if asked == "fp32" else types_to_try(asked, device, 0)[1]
    if asked == "fast" and device.type != "cpu":
        # fp16 is the finer, but a model that was trained in bf16 may overflow it.
        return "bf16" if "bfloat16" in (model.config.get("dtype"), model.config.get("torch_dtype")) else "fp16", []
    return "fp32", [f"{metric.label} has no precision {asked} on a {device.type}, so it runs in fp32. Try bf16."]


def _window_and_stride(metric: Perplexity, model: Model) -> tuple[int, int]:
    limit = model.tokenizer.limit
    window = min(limit, _LARGEST_DEFAULT_WINDOW) if metric.window is None else metric.window
    if not 2 <= window <= limit:
        raise SettingsError(f"{model.name} cannot take window={window}. Give from 2 to {limit} tokens.")
    stride = window // 2 if metric.stride is None else metric.stride
    if not 1 <= stride < window:
        raise SettingsError(
            f"{metric.label} cannot take stride={stride}. Give from 1 to {window - 1}, so that windows overlap and "
            "every token is scored."
        )
    return window, stride


def _start_tokens(model: Model, vocabulary: int) -> list[int]:
    """What the tokenizer puts before a text, or else the token that stood between documents in training."""
    declared = [model.config.get(key) for key in ("bos_token_id", "eos_token_id")]
    known = [token for token in declared if isinstance(token, int) and 0 <= token < vocabulary]
    return model.tokenizer.prefix.tolist() or known[:1]

"""Metrics as `compute_metrics` for the transformers Trainer."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textgauge.core.errors import InputError
from textgauge.core.runtime import Precision, Runtime
from textgauge.jobs.score.job import score
from textgauge.metrics.registry import DEFAULT_METRIC, MetricLike, as_metrics
from textgauge.scoring.scorer_set import require_named_apart

Ids = NDArray[np.integer[Any]]
"""A row of token ids for each example. The Trainer writes -100 for padding, and for labels that are masked."""
_IdRows = Iterable[Ids]

_SAW_THE_LABELS = (
    "The evaluation's inputs hold their labels, so the model was shown the answers and did not generate them. "
    "Give it the prompts alone as input_ids, and use Seq2SeqTrainer with predict_with_generate=True."
)


class TrainerMetrics:
    """Scores what a model generated: `Seq2SeqTrainer(..., compute_metrics=TrainerMetrics(tokenizer, ["rouge"]))`.

    The labels are the references. With `include_for_metrics=["inputs"]`, an input is its row's source and question.
    A decoder-only model returns its prompt before its answer, and only the answer is scored.

    Args:
        tokenizer: What decodes the ids.
        metrics, keep_reasoning, lang, device, precision, threads: As for `tg.score`.
    """

    def __init__(
        self,
        tokenizer: Any,
        metrics: MetricLike | Iterable[MetricLike] = DEFAULT_METRIC,
        *,
        keep_reasoning: bool = False,
        lang: str | None = None,
        device: Any = "auto",
        precision: Precision = "fp32",
        threads: int | None = None,
    ) -> None:
        self._tokenizer, self._metrics = tokenizer, as_metrics(metrics)
        self._options: dict[str, Any] = {"lang": lang, "device": device, "precision": precision, "threads": threads}
        # A mistake should show now, and not after an epoch.
        require_named_apart(self._metrics)
        Runtime(**self._options)
        self._options["keep_reasoning"] = keep_reasoning

    def __call__(self, prediction: Any) -> dict[str, float]:
        """The corpus value of each score, or NaN if no row has one."""
        outputs, inputs = _ids(prediction.predictions, "predictions"), getattr(prediction, "inputs", None)
        labels = None if prediction.label_ids is None else _ids(prediction.label_ids, "labels")
        answers: _IdRows
        if inputs is not None and _array(inputs).dtype.kind == "f":
            prompts, answers = None, outputs  # Sound or an image, which no prediction can begin with.
        else:
            prompts, answers = self._split(outputs, labels, None if inputs is None else _ids(inputs, "inputs"))
        given, references = self._decode(prompts), self._decode(labels)
        result = score(
            self._decode(answers), references, self._metrics, questions=given, sources=given, **self._options
        )
        values = {name: found["value"] for name, found in result.summary["scores"].items()}
        return {name: math.nan if value is None else value for name, value in values.items()}

    def _split(self, outputs: Ids, labels: Ids | None, inputs: Ids | None) -> tuple[_IdRows | None, _IdRows]:
        """What the model was given, if that is known, and what it generated."""
        if labels is not None and (labels[:, 0] < 0).all() and (inputs is None or self._holds(inputs, labels)):
            return self._split_at_labels(outputs, labels, inputs)
        if inputs is None:
            if not self._from_encoder_decoder(outputs):
                raise InputError(
                    "The predictions may begin with their prompts, as a decoder-only model's do, and nothing says "
                    'where those end. Set include_for_metrics=["inputs"] in the training arguments.'
                )
            return None, outputs
        pairs = [(a[self._is_token(a)], b[self._is_token(b)]) for a, b in zip(inputs, outputs, strict=True)]
        repeated = all(np.array_equal(given, output[: len(given)]) for given, output in pairs)
        # An encoder-decoder that only copies its input still begins with a start token of its own.
        if not repeated or (outputs[0, 0] != inputs[0, 0] and all(len(a) == len(b) for a, b in pairs)):
            return inputs, outputs
        if labels is not None and self._holds(inputs, labels):
            raise InputError(_SAW_THE_LABELS)
        return inputs, [output[len(given) :] for given, output in pairs]

    def _from_encoder_decoder(self, outputs: Ids) -> bool:
        """Whether the predictions are an encoder-decoder's, and so hold no prompt. Most begin with a start token."""
        tokenizer = getattr(self._tokenizer, "tokenizer", self._tokenizer)  # A processor holds one.
        if hasattr(tokenizer, "get_decoder_prompt_ids"):
            return True  # Whisper, which leaves its start tokens out.
        start = int(outputs[0, 0])
        # Only a decoder-only model needs its padding on the left.
        if tokenizer.padding_side == "left" or (outputs[:, 0] != start).any():
            return False
        # A prompt may begin with a special token too. But its tokenizer leaves a text open, for the model to go on.
        closes_texts = tokenizer.encode("a")[-1] != tokenizer.encode("a", add_special_tokens=False)[-1]
        return start == tokenizer.pad_token_id or (closes_texts and start in tokenizer.all_special_ids)

    def _split_at_labels(self, outputs: Ids, labels: Ids, inputs: Ids | None) -> tuple[_IdRows, _IdRows]:
        """The prompts and the answers, where the labels are masked in the prompt's place."""
        ends = (labels >= 0).argmax(axis=1)
        prompts = [row[:end] for row, end in zip(outputs, ends, strict=True)]
        answers = [row[end:] for row, end in zip(outputs, ends, strict=True)]
        if inputs is None:
            # Every answer is its label, and some go on from there.
            saw_labels = self._holds(outputs, labels) and self._decode(answers) != self._decode(labels)
        else:
            # The whole input comes back, or not even its prompt does, as in an argmax of the logits.
            saw_labels = self._holds(outputs, inputs) or not self._holds(outputs, inputs[:, : ends.min()])
        if saw_labels:
            raise InputError(_SAW_THE_LABELS)
        return prompts, answers

    def _holds(self, whole: Ids, part: Ids) -> bool:
        """Whether `whole` has each token of `part` in the same place."""
        rows, places = np.nonzero(self._is_token(part))
        return bool((places < whole.shape[1]).all()) and np.array_equal(whole[rows, places], part[rows, places])

    def _is_token(self, ids: Ids) -> NDArray[np.bool_]:
        return np.asarray((ids >= 0) & (ids != self._tokenizer.pad_token_id))

    def _decode(self, rows: _IdRows | None) -> list[str] | None:
        if rows is None:
            return None
        texts = self._tokenizer.batch_decode([row[row >= 0].tolist() for row in rows], skip_special_tokens=True)
        return [text.strip() for text in texts]


def _array(given: Any) -> NDArray[Any]:
    return np.asarray(given[0] if isinstance(given, tuple) else given)


def _ids(given: Any, name: str) -> Ids:
    ids = _array(given)
    if ids.ndim != 2 or ids.dtype.kind not in "iu":
        raise InputError(
            f"The {name} are {ids.dtype} of shape {ids.shape}, not token ids. To score generated text, use "
            "Seq2SeqTrainer with predict_with_generate=True."
        )
    return ids

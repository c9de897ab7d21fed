"""Epochs of updates, with checkpoints to resume from, keeping the weights that did best on held-out rows."""

import io
import math
import time
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from textgauge.core.errors import ModelError
from textgauge.core.files import replacing
from textgauge.core.spelling import option
from textgauge.jobs.train.folder import require_same
from textgauge.jobs.train.learner import Example, Learner, Loss
from textgauge.jobs.train.settings import TrainingSettings
from textgauge.models.loading.model import Model
from textgauge.models.loading.tuned import CHECKPOINT, Tuned

T = TypeVar("T")

_WARM_UP = 0.06
_SECONDS_BETWEEN_CHECKPOINTS = 15
_EPOCHS_OF_PATIENCE, _MOST_EPOCHS = 1, 3
_SHARE_OF_RATES_TO_ADAPT = 0.3


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How long and how fast to learn, and what to learn towards."""

    epochs: int
    rates: Mapping[str, float]
    """The peak learning rate of the tensors whose names hold each key. The first key that fits applies."""
    loss: Loss
    error: Callable[[], float]
    """The learner's error on held-out rows."""
    start_counts: bool
    """Whether the starting weights are a model in their own right, which training has to beat."""
    batch: int = 16
    """How many examples make a step."""


@dataclass(frozen=True)
class Fitted:
    """How training went, as a model's manifest records it."""

    errors: list[float | None]
    """The error before training, then after each epoch."""
    epoch: int
    """The epoch whose weights were kept."""


def epochs_for(settings: TrainingSettings, size: int, budget: int) -> int:
    """What the user asked for, or else as many passes over data of this size as the budget allows."""
    return settings.epochs or min(_MOST_EPOCHS, max(1, budget // size))


def fit_classifier(
    learner: Learner,
    start: Model,
    examples: Sequence[Example],
    settings: TrainingSettings,
    fingerprint: str,
    *,
    epochs: int,
    rates: Mapping[str, float],
    batch: int,
    validate: Callable[[], tuple[float, T]],
) -> tuple[Fitted, T]:
    """Learn outputs that are log-odds of yes or no, more gently where `start` is a trained model.

    `validate` gives the error on held-out rows, and what the model said of them. What it said with the weights that
    were kept is returned, to calibrate by.
    """
    latest: list[T] = []

    def error() -> float:
        value, said = validate()
        latest[:] = [said]
        return value

    adapts = isinstance(start, Tuned)
    schedule = Schedule(
        epochs=epochs,
        rates={key: rate * _SHARE_OF_RATES_TO_ADAPT for key, rate in rates.items()} if adapts else rates,
        loss=partial(functional.binary_cross_entropy_with_logits, reduction="none"),
        error=error,
        start_counts=adapts,
        batch=batch,
    )
    fitted = fit(learner, examples, schedule, settings, fingerprint)
    if not latest or fitted.epoch != len(fitted.errors) - 1:
        error()
    return fitted, latest[0]


def fit(
    learner: Learner, examples: Sequence[Example], schedule: Schedule, settings: TrainingSettings, fingerprint: str
) -> Fitted:
    """Leave the best weights in the learner. A resumed run makes the same updates as one that never stopped."""
    tensors = learner.tensors
    rates = [next(rate for key, rate in schedule.rates.items() if key in name) for name in tensors]
    # A GPU would spend longer starting each tensor's small kernels than running them.
    fused = all(tensor.is_cuda for tensor in tensors.values()) or None
    groups = [{"params": [tensor]} for tensor in tensors.values()]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0, fused=fused)
    steps = math.ceil(len(examples) / schedule.batch)
    total = steps * schedule.epochs

    def save() -> None:
        # Through memory, since PyTorch turns a full disk into a RuntimeError that does not name it.
        torch.save(state | {"tensors": tensors, "optimiser": optimiser.state_dict()}, content := io.BytesIO())
        with replacing(settings.out / CHECKPOINT) as temporary:
            temporary.write_bytes(content.getbuffer())

    state = _resumed(settings, fingerprint)
    if state:
        learner.assign(state.pop("tensors"))
        optimiser.load_state_dict(state.pop("optimiser"))
        settings.observer.stage(f"Resuming after step {state['step']:,} of {total:,}.")
    else:
        errors = [schedule.error() if schedule.start_counts else None]
        state = {"fingerprint": fingerprint, "step": 0, "errors": errors, "epoch": 0, "best": _copied(tensors)}
        save()
    saved = time.monotonic()
    while state["step"] < total and len(state["errors"]) - 1 - state["epoch"] <= _EPOCHS_OF_PATIENCE:
        epoch, place = divmod(state["step"], steps)
        order = np.random.default_rng([settings.seed, epoch]).permutation(len(examples))
        loss = learner.find_gradients([examples[i] for i in order[place::steps]], schedule.loss)
        if not torch.nn.utils.clip_grad_norm_(tensors.values(), 1.0).isfinite():
            raise ModelError(
                f"Training gave numbers that are not finite. Try another {option('base')}, or another {option('seed')}."
            )
        done = (state["step"] + 0.5) / total
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
        optimiser.step()
        state["step"] += 1
        settings.observer.step(state["step"], total, loss)
        if place == steps - 1:
            error, best = schedule.error(), state["errors"][state["epoch"]]
            settings.observer.stage(f"Epoch {epoch + 1} of {schedule.epochs}: validation error {error:.4f}.")
            state["errors"].append(error)
            if best is None or error < best:
                state |= {"epoch": epoch + 1, "best": _copied(tensors)}
        if place == steps - 1 or time.monotonic() - saved > _SECONDS_BETWEEN_CHECKPOINTS:
            save()
            saved = time.monotonic()
    learner.assign(state["best"])
    return Fitted(state["errors"], state["epoch"])


def _resumed(settings: TrainingSettings, fingerprint: str) -> dict[str, Any]:
    """What the checkpoint holds, or nothing where there is none to use."""
    path = settings.out / CHECKPOINT
    if not path.is_file():
        return {}
    try:
        # PyTorch writes a checksum of each part, and does not read it.
        with zipfile.ZipFile(path) as archive:
            if part := archive.testzip():
                raise ValueError(part)
        state = dict(torch.load(path, map_location="cpu", weights_only=True))
    except Exception:
        settings.observer.warn(f"{path} is damaged, so training starts again.")
        return {}
    require_same(settings.out, state.get("fingerprint"), fingerprint)
    return state


def _copied(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.detach().clone() for name, tensor in tensors.items()}

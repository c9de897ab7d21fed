"""Give a model its encoders at the precision that was asked for."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from textgauge.core.errors import SettingsError
from textgauge.core.runtime import Precision
from textgauge.models import prepared
from textgauge.models.bert import Bert, is_bert
from textgauge.models.encoder import Encoder
from textgauge.models.fitting import Plan, fit
from textgauge.models.hardware import cpu
from textgauge.models.int8 import int8_works, weight_levels
from textgauge.models.model import Model
from textgauge.models.pool import shared
from textgauge.models.scheduler import Scheduler

# In a narrower model, converting a product's input takes about as long as the product saves.
_LEAST_WIDTH_FOR_FAST = 256


@dataclass(frozen=True)
class Encoders:
    """A model in the arithmetic of a run, and in fp32 for the texts that need it."""

    main: Encoder
    exact: Encoder
    exact_up_to: int = 0
    precision: str = "fp32"
    """What is used, for the signature."""
    warnings: tuple[str, ...] = ()

    def for_length(self, tokens: int) -> Encoder:
        return self.exact if tokens <= self.exact_up_to else self.main


def get_encoders(model: Model, depth: int, device: torch.device, asked: Precision, scheduler: Scheduler) -> Encoders:
    """The pool's encoders for the first `depth` blocks of a model."""

    def build() -> Encoder:
        if is_bert(model.config):
            return Bert(model, depth, device)
        from textgauge.models.fallback import TransformersEncoder

        return TransformersEncoder(model, depth, device)

    exact = shared("encoder", (model, depth, device), build)
    if asked == "fp32":
        return Encoders(exact, exact)
    return shared(
        "encoder", (model, depth, device, asked), lambda: _reduced(model, depth, exact, build, asked, scheduler)
    )


def _reduced(
    model: Model, depth: int, exact: Encoder, build: Callable[[], Encoder], asked: Precision, scheduler: Scheduler
) -> Encoders:
    types, warnings = types_to_try(asked, exact.device, exact.width)
    if not types or not depth:
        return Encoders(exact, exact, warnings=tuple(warnings))
    main = build()
    main.require_same_rounding()
    path = prepared.path_for(
        [model.weights_hash, model.tokenizer.hash, model.config, depth, exact.device.type, types, weight_levels()]
    )
    plan: Plan | None = prepared.load(path, len(main.products))
    if plan is None:
        plan = fit(main, model.tokenizer, types, scheduler)
        try:
            prepared.save(path, plan)
        except OSError as error:
            warnings.append(
                f"Cannot keep prepared weights in {path.parent} ({error}), so each run prepares them again. Set TEXTGAUGE_HOME to a folder to write in."
            )
    if asked != "fast" and plan.name == "fp32":
        warnings.append(f"{model.name} is too far from exact in {asked}, so it runs in fp32.")
    if plan.name == "fp32":
        return Encoders(exact, exact, warnings=tuple(warnings))
    plan.apply(main, scheduler)
    return Encoders(main, exact, plan.exact_up_to, plan.name, tuple(warnings))


def types_to_try(asked: Precision, device: torch.device, width: int) -> tuple[list[str], list[str]]:
    """The number types to try, quickest first, and what to warn of."""
    if device.type != "cpu":
        if asked == "int8":
            raise SettingsError(f"int8 runs on a CPU only. On {device}, use --precision fast.")
        return ["fp16" if asked == "fast" else asked], []
    native = {"int8": cpu().avx2, "bf16": cpu().bf16, "fp16": cpu().fp16}
    if asked == "fast":
        quick = ["int8"] * (native["int8"] and int8_works()) + ["bf16"] * native["bf16"]
        return quick if width >= _LEAST_WIDTH_FOR_FAST else [], []
    if asked == "int8" and not int8_works():
        return [], ["This PyTorch has no working int8 kernel for this CPU, so the run is in fp32."]
    emulated = f"This CPU only emulates {asked}, which can be many times slower than fp32. Use --precision fast."
    return [asked], [] if native[asked] else [emulated]

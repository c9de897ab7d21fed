"""Give a model its encoders at the precision that was asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch

from textgauge.core.errors import SettingsError
from textgauge.core.runtime import Precision
from textgauge.core.spelling import option
from textgauge.models.cuda.split import split_pays
from textgauge.models.device.hardware import cpu
from textgauge.models.encoder.base import Encoder
from textgauge.models.encoder.bert import Bert
from textgauge.models.encoder.scheduler import Scheduler
from textgauge.models.loading.model import Model
from textgauge.models.loading.pool import shared
from textgauge.models.loading.tuned import Tuned
from textgauge.models.precision.int8 import int8_works
from textgauge.models.precision.plan import load_plan, plan_file, save_plan, unloaded_fp32
from textgauge.models.precision.search import LEAST_TOKENS, Search, fit

# In a narrower model, converting a product's input takes about as long as the product saves.
_LEAST_WIDTH_FOR_FAST = 256
# Even in bf16 a few of T5's token vectors point elsewhere: too few for the sample to show, enough to break the bound.
_FP32_ONLY = ("t5", "mt5", "umt5", "longt5")


@dataclass(frozen=True)
class Encoders:
    """One model in each arithmetic of a run."""

    exact: Encoder
    cheaper: tuple[tuple[int, Encoder], ...] = ()
    """Quickest first, each with the fewest tokens that it takes."""
    precision: str = "fp32"
    """What is used, for the signature."""
    warnings: tuple[str, ...] = ()
    unloaded: Encoder | None = None
    """The same as `exact`, but it reads its weights for each batch and holds none in memory."""

    def for_length(self, tokens: int) -> Encoder:
        return next((encoder for least, encoder in self.cheaper if tokens >= least), self.exact)


def build_encoder(model: Model, depth: int, device: torch.device) -> Encoder:
    """A new encoder in fp32, which nothing else uses."""
    encoder: Encoder
    if model.bert:
        encoder = Bert(model, depth, device)
    else:
        from textgauge.models.encoder.hf_encoder import TransformersEncoder

        encoder = TransformersEncoder(model, depth, device)
    model.adapt(encoder)
    return encoder


def get_encoders(model: Model, depth: int, device: torch.device, asked: Precision, scheduler: Scheduler) -> Encoders:
    """The pool's encoders for the first `depth` blocks of a model."""

    build = partial(build_encoder, model, depth, device)
    exact = shared("encoder", (model, depth, device), build)
    exact.settled = True
    if not depth or (asked == "fp32" and not (model.bert and split_pays(device))):
        return Encoders(exact)
    if model.config.get("model_type") in _FP32_ONLY:
        return Encoders(exact, warnings=(_over_the_bound(model, asked),))
    return shared("encoder", (model, depth, device, asked), lambda: _prepare(model, exact, build, asked, scheduler))


def _prepare(
    model: Model, exact: Encoder, build: Callable[[], Encoder], asked: Precision, scheduler: Scheduler
) -> Encoders:
    goals, warnings = (["split"], []) if asked == "fp32" else types_to_try(asked, exact.device, exact.width)
    cheaper: list[tuple[int, Encoder]] = []
    names: list[str] = []
    spare = "fp32"
    bf16_attention = bool(model.bert) and asked in ("fast", "int8") and "bf16" in goals
    # Finest first, so that a type can fall back on the one above it only if that one has passed.
    for goal in reversed(goals):
        encoder = build()
        identity = [model.weights_hash, model.config_hash, len(encoder.products), exact.depth]
        # With bf16 to fall back on, int8 would gain too little to be worth a wider bound.
        search = Search(goal, spare, bf16_attention, for_a_head=isinstance(model, Tuned) and goals == ["int8"])
        path = plan_file([*identity, exact.device.type, *search])
        plan = load_plan(path)
        if plan is None:
            plan = fit(encoder, model.tokenizer, search, scheduler)
            try:
                save_plan(path, plan)
            except OSError as error:
                warnings.append(
                    f"Cannot keep prepared weights in {path.parent} ({error.strerror or error}), so each run "
                    "prepares them again. Set TEXTGAUGE_HOME to a folder to write in."
                )
        if plan.goal == goal:
            plan.apply(encoder)
            encoder.settled = True
            cheaper.insert(0, (LEAST_TOKENS[goal], encoder))
            names.insert(0, "fp32" if goal == "split" else plan.name)
            spare = goal if plan.name == goal else spare
        elif goal == asked:
            warnings.append(_over_the_bound(model, asked))
    if any(encoder.bf16_attention for _, encoder in cheaper):
        names.append("attn16")
    unloaded = None
    if cheaper and model.bert and exact.device.type == "cpu":
        unloaded = build()
        for product in unloaded.products:
            product.use(partial(unloaded_fp32, product, exact.device))
    return Encoders(exact, tuple(cheaper), "+".join(names) or "fp32", tuple(warnings), unloaded)


def _over_the_bound(model: Model, asked: Precision) -> str:
    return f"At precision {asked}, {model.name} would break the error bound, so a higher precision is used."


def types_to_try(asked: Precision, device: torch.device, width: int) -> tuple[list[str], list[str]]:
    """The number types to try, quickest first, and what to warn of."""
    if device.type != "cpu":
        if asked == "int8":
            raise SettingsError(f"int8 runs on a CPU only. On {device}, use {option('precision', 'fast')}.")
        return ["fp16" if asked == "fast" else asked], []
    half = ["bf16"] if cpu().bf16 else []
    if asked == "fast":
        quick = ["int8", *half] if cpu().avx2 and int8_works() else half
        return quick if width >= _LEAST_WIDTH_FOR_FAST else [], []
    if asked == "int8" and not int8_works():
        return half, ["This PyTorch has no working int8 kernel for this CPU, so a higher precision is used."]
    native = {"int8": cpu().avx2, "bf16": cpu().bf16, "fp16": cpu().fp16}[asked]
    fast = option("precision", "fast")
    emulated = f"This CPU only emulates {asked}, which can be many times slower than fp32. Use {fast}."
    return ["int8", *half] if asked == "int8" else [asked], [] if native else [emulated]

"""Every other architecture, through transformers, with our kernels in its linear layers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor
from torch.nn import functional
from transformers.pytorch_utils import Conv1D

from textgauge.core.errors import ModelError
from textgauge.models.encoder.base import Encoder, Linear, filler_rows
from textgauge.models.encoder.float_kernels import Parameters
from textgauge.models.loading.errors import first_line, unfit
from textgauge.models.loading.model import LAYER_COUNT_KEYS, Model
from textgauge.models.loading.tokenizer import Ids, sample_texts, split_types

LINEAR = (torch.nn.Linear, Conv1D)
_CLOSING_NORMS = ("final_norm", "final_layer_norm", "layer_norm", "ln_f", "norm")


class TransformersEncoder(Encoder):
    """The model cut to `depth` blocks, so that a closing norm applies to that layer. Of two halves, the encoder."""

    # Each pass through transformers has a larger fixed cost.
    int8_batch_tokens = 512

    def __init__(self, model: Model, depth: int, device: torch.device) -> None:
        self.device = device
        self.depth = depth
        self._padding_id = model.config.get("pad_token_id") or 0
        self._limit = model.tokenizer.limit
        self._classifies, self._typed = model.classifies, model.config.get("type_vocab_size", 0) > 1
        (words,) = model.tokenizer.encode([max(sample_texts(), key=len)])
        probe = model.tokenizer.wrap(words[: min(16, model.tokenizer.room // 2)])
        try:
            with quiet(), torch.random.fork_rng(devices=[]), torch.no_grad():
                self._whole = _load(model, max(depth, 1)).to(device)
                self._module = _encoder_of(self._whole)
                bare, padded = (self._pass([probe], len(probe) + padding, False) for padding in (0, 3))
        except ModelError:
            raise
        except Exception as error:
            raise ModelError(_explain(model, error)) from error
        self.width = bare.shape[-1]
        # Convolutions and Fourier layers see padding through the mask.
        self._may_pad = torch.allclose(padded, bare, atol=1e-4 * bare.abs().max().item())
        self.products = [take_over(layer, device) for layer in self._module.modules() if type(layer) in LINEAR]
        self.tunable = self.products

    def __call__(self, texts: Sequence[Ids], every_layer: bool = False) -> Tensor:
        groups = groupby(texts, lambda ids: self.shape_for(len(ids)))
        return torch.cat([self._pass(list(group), length, every_layer) for length, group in groups])

    def read_out(self, texts: Sequence[Ids]) -> Tensor:
        """A classifier's logits, since only its own code knows which states its head reads."""
        if not self._classifies:
            return super().read_out(texts)
        groups = groupby(texts, lambda ids: self.shape_for(len(ids)))
        return torch.cat([self._whole(**self._inputs(list(group), length)).logits for length, group in groups]).float()

    def shape_for(self, length: int) -> int:
        """The length that a text is padded to. It depends on that text alone, so its rounding does too."""
        return min(self._limit, padded_length(length) if self._may_pad else length)

    def _inputs(self, texts: Sequence[Ids], length: int) -> dict[str, Tensor]:
        real = np.arange(length) < np.array([len(ids) for ids in texts])[:, None]
        padded = np.full(real.shape, self._padding_id)
        padded[real] = np.concatenate(texts)
        ids, types, mask = (torch.from_numpy(array).to(self.device) for array in (*split_types(padded), real))
        return {"input_ids": ids, "attention_mask": mask.long()} | ({"token_type_ids": types} if self._typed else {})

    def _pass(self, texts: Sequence[Ids], length: int, every_layer: bool) -> Tensor:
        inputs = self._inputs(texts, length)
        mask = inputs["attention_mask"].bool()
        output = self._module(**inputs, output_hidden_states=every_layer or not self.depth)
        layers = output.hidden_states if every_layer else [output[0]]
        if not self.depth:
            # Some architectures cannot be built with no block, so one was run and is passed over.
            norms = [getattr(self._module, name) for name in _CLOSING_NORMS if hasattr(self._module, name)]
            layers = [torch.nn.Sequential(*norms)(output.hidden_states[0])]
        return torch.stack([states[mask] for states in layers], dim=1).float()


def padded_length(length: int) -> int:
    """Few lengths, so that texts share a pass, and none more than an eighth too long but the shortest."""
    return int(length + -length % max(4, 2 ** (length.bit_length() - 4)))


def load_config(model: Model) -> tuple[Any, dict[str, Any]]:
    """The model's configuration as transformers has it, and the options to load the model with."""
    options: dict[str, Any] = {"trust_remote_code": model.trust_remote_code, "local_files_only": True}
    known = model.config.get("model_type") in transformers.CONFIG_MAPPING
    if model.config.get("auto_map") and not (known or model.trust_remote_code):
        raise ModelError(_needs_code(model))
    return transformers.AutoConfig.from_pretrained(model.folder, **options), options


def _load(model: Model, depth: int) -> Any:
    config, options = load_config(model)
    config.use_cache = False
    setattr(
        config.get_text_config() if "text_config" in model.config else config,
        next(key for key in LAYER_COUNT_KEYS if key in model.config),
        depth,
    )
    if model.classifies and "clf_pooling" in model.config:
        # EuroBERT's own code saved this setting under a name that transformers does not read.
        config.classifier_pooling = model.config["clf_pooling"]
    kind = transformers.AutoModelForSequenceClassification if model.classifies else transformers.AutoModel
    module, report = kind.from_pretrained(
        model.folder, config=config, dtype=torch.float32, output_loading_info=True, **options
    )
    unused = set() if model.classifies else {"pooler", "decoder"}
    if absent := sorted(key for key in report["missing_keys"] if not unused & set(key.split("."))):
        if model.config.get("auto_map") and not (model.trust_remote_code or model.classifies):
            raise ModelError(_needs_code(model))
        if model.classifies:
            raise ModelError(
                f"{model.name} is no classifier: its weights have no {absent[0]}, so its scores would be noise. "
                "Name a checkpoint that was trained for this task."
            )
        raise unfit(model.folder, f"there is no {absent[0]}")
    return (module if model.classifies else _encoder_of(module)).eval().requires_grad_(False)


def _encoder_of(module: Any) -> Any:
    body = getattr(module, "base_model", module)
    return body.get_encoder() if hasattr(body, "encoder") and hasattr(body, "decoder") else body


def take_over(layer: Any, device: torch.device) -> Linear:
    def read() -> Parameters:
        weight = layer.weight.T if isinstance(layer, Conv1D) else layer.weight
        return weight.detach().cpu(), None if layer.bias is None else layer.bias.detach().cpu()

    product = Linear(read, device)
    layer.forward = _on_rows(product)
    return product


def _on_rows(product: Linear) -> Callable[[Tensor], Tensor]:
    def forward(x: Tensor) -> Tensor:
        rows = x.reshape(-1, x.shape[-1])
        filler = filler_rows(len(rows))
        result = product(functional.pad(rows, (0, 0, 0, filler)) if filler else rows.contiguous())
        return result[: len(rows)].float().view(*x.shape[:-1], -1)

    return forward


def _needs_code(model: Model) -> str:
    return (
        f"{model.name} needs code from its own repository. If you have read and trust it, add trust_remote_code=true."
    )


def _explain(model: Model, error: Exception) -> str:
    return (
        f"transformers {transformers.__version__} cannot run {model.name} as a text encoder: {first_line(error)}. "
        "Upgrade transformers, or name another model."
    )


@contextmanager
def quiet() -> Iterator[None]:
    """Leaving layers out is deliberate, and transformers would list every one."""
    logging = transformers.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if bars:
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()

"""A causal language model through transformers: tokens in, each one's surprise out."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import transformers
import xxhash
from torch import Tensor
from torch.nn import functional

from textgauge.core.errors import ModelError
from textgauge.models.device.transfer import to_device
from textgauge.models.encoder.hf_encoder import LINEAR, load_config, padded_length, quiet, take_over
from textgauge.models.encoder.packed import Packed, ranges
from textgauge.models.loading.errors import first_line
from textgauge.models.loading.model import Model
from textgauge.models.loading.tokenizer import Ids, sample_texts
from textgauge.models.loading.weights import NOT_THE_BODY, Weights

_LOGITS_AT_ONCE = {"cpu": 1 << 24, "gpu": 1 << 28}


class _ReachedHead(Exception):
    """Stops a pass where the model would turn every state into logits at once."""

    def __init__(self, states: Tensor) -> None:
        self.states = states


class CausalModel:
    """Several threads may call it at once."""

    def __init__(self, model: Model, device: torch.device, dtype: torch.dtype) -> None:
        self._device = device
        self._block = threading.local()
        try:
            with quiet(), torch.random.fork_rng(devices=[]), torch.no_grad():
                self._module = _load(model, dtype).to(device)
                head, embedding = self._module.get_output_embeddings(), self._module.get_input_embeddings()
                self.vocabulary: int = len(embedding.weight)
                self.head_hash = _head_hash(model, tied=head.weight is embedding.weight)
                (words,) = model.tokenizer.encode([max(sample_texts(), key=len)])
                probe = torch.from_numpy(words[: min(16, model.tokenizer.limit)] % self.vocabulary)[None].to(device)
                logits = self._causal_logits(model, probe)
                self._project: Callable[[Tensor], Tensor] = head.forward
                head.forward = self._at_head
                # Gemma, Granite and others cap or scale what the head gives.
                self._plain_head = torch.equal(self._project(self._states(probe)).float(), logits)
        except ModelError:
            raise
        except Exception as error:
            raise ModelError(
                f"transformers {transformers.__version__} cannot run {model.name} as a causal language model: "
                f"{first_line(error)}. Name one such as gpt2, or upgrade transformers."
            ) from error
        if device.type == "cpu" and dtype == torch.float32:
            for layer in self._module.modules():
                if type(layer) in LINEAR:
                    take_over(layer, device)
            if type(head) in LINEAR:
                self._project, head.forward = head.forward, self._at_head
        self._rows_at_once = max(64, _LOGITS_AT_ONCE["cpu" if device.type == "cpu" else "gpu"] // self.vocabulary & -64)

    def surprise(self, windows: Packed, counts: Ids) -> Tensor:
        """The negative log-likelihood, in nats, of the last `counts[i]` tokens of each window, end to end.

        The windows come longest first.
        """
        states, read = [], windows.lengths - 1
        padded = np.array([self._padded_length(length) for length in read.tolist()])
        for group in np.split(np.arange(len(windows)), np.flatnonzero(np.diff(padded)) + 1):
            # No token sees those after it, so padding on the right needs no mask.
            width = read[group].max()
            ids = windows.ids[windows.starts[group, None] + np.minimum(np.arange(width), read[group, None] - 1)]
            wanted = ranges(np.arange(len(group)) * width + read[group] - counts[group], counts[group])
            states.append(self._states(to_device(ids, self._device)).flatten(0, 1)[to_device(wanted, self._device)])
        targets = to_device(windows.ids[ranges(windows.starts + windows.lengths - counts, counts)], self._device)
        blocks = zip(torch.cat(states).split(self._rows_at_once), targets.split(self._rows_at_once), strict=True)
        return torch.cat([functional.cross_entropy(self._logits(x), y, reduction="none") for x, y in blocks])

    def _padded_length(self, length: int) -> int:
        """Windows for which this is the same share a pass. A GPU pays more for another pass than for padding."""
        return padded_length(length) if self._device.type == "cpu" else max(32, 1 << (length - 1).bit_length())

    def _run(self, ids: Tensor) -> Tensor:
        logits: Tensor = self._module(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False).logits
        return logits.float()

    def _states(self, ids: Tensor) -> Tensor:
        self._block.states = None
        try:
            self._run(ids)
        except _ReachedHead as reached:
            return reached.states
        raise RuntimeError("it does not call its output layer")

    def _logits(self, states: Tensor) -> Tensor:
        if self._plain_head:
            return self._project(states).float()
        # One token leads the model to its head, which is handed these states, so that its own code does the rest.
        self._block.states = states[None]
        return self._run(torch.zeros((1, 1), dtype=torch.long, device=self._device))[0]

    def _at_head(self, states: Tensor) -> Tensor:
        if self._block.states is None:
            raise _ReachedHead(states)
        return self._project(self._block.states)

    def _causal_logits(self, model: Model, probe: Tensor) -> Tensor:
        half = probe.shape[1] // 2
        logits = self._run(probe)
        other = self._run(torch.cat([probe[:, :half], (probe[:, half:] + 1) % self.vocabulary], dim=1))
        # A mixture of experts may round differently when later tokens are routed elsewhere.
        rounding = max(1e-5, torch.finfo(self._module.dtype).eps) * logits.abs().max()
        if (logits - other)[:, :half].abs().max() > rounding:
            raise _not_causal(model, "it sees the tokens that it is to predict")
        return logits


def _load(model: Model, dtype: torch.dtype) -> Any:
    config, options = load_config(model)
    if config.is_encoder_decoder:
        raise _not_causal(model, "it has an encoder and a decoder")
    if not model.trust_remote_code and type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        raise _not_causal(model, f"{config.model_type} models do not predict the next token")
    kind: Any = transformers.AutoModelForCausalLM
    module, report = kind.from_pretrained(model.folder, dtype=dtype, output_loading_info=True, **options)
    if report["missing_keys"]:
        raise _not_causal(model, f"its weights have no {min(report['missing_keys'])}")
    return module.eval().requires_grad_(False)


def _not_causal(model: Model, reason: str) -> ModelError:
    return ModelError(f"{model.name} is not a causal language model: {reason}. Name one such as gpt2.")


def _head_hash(model: Model, *, tied: bool) -> str:
    """Of the weights that `weights_hash` leaves out. Only some file formats store a tied head a second time."""
    weights = Weights(model.folder)
    names = [name for name in weights.names if NOT_THE_BODY.search(name) and not (tied and name == "lm_head.weight")]
    digest = xxhash.xxh3_64()
    for name in sorted(names):
        digest.update(weights[name].contiguous().view(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()[:12] if names else "none"

"""A choice of number type for each of an encoder's products, and that choice kept on disk."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import torch
import xxhash
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from textgauge.core.files import replacing
from textgauge.core.runtime import home
from textgauge.models.cuda.split import SplitKernel
from textgauge.models.encoder.base import Encoder, Linear
from textgauge.models.encoder.float_kernels import FloatKernel, Kernel
from textgauge.models.precision.int8 import Int8Kernel, weight_levels

# Raise it when the format, the quantiser, the sample text or the check changes. Older files are then not read.
_VERSION = 2
_FLOATS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class Plan:
    """One way to run an encoder."""

    goal: str
    """The type of every product that can bear it."""
    types: Sequence[str]
    quantised: Mapping[int, Mapping[str, Tensor]] = field(default_factory=dict)
    """For each product in int8, by its index."""
    bf16_attention: bool = False

    @property
    def name(self) -> str:
        """For a signature: `int8`, with `w7` for 7-bit weights, and `-51of68` where only some products have it."""
        seven_bits = "w7" if self.goal == "int8" and weight_levels() < 127 else ""
        count = self.types.count(self.goal)
        return self.goal + seven_bits + (f"-{count}of{len(self.types)}" if count < len(self.types) else "")

    def apply(self, encoder: Encoder) -> None:
        encoder.bf16_attention = self.bf16_attention
        if self.goal == "int8":
            encoder.cpu_batch_tokens = encoder.int8_batch_tokens
        for i, (product, kind) in enumerate(zip(encoder.products, self.types, strict=True)):
            if kind == "int8":
                product.use(partial(Int8Kernel, self.quantised[i]))
            else:
                product.use(partial(float_kernel, product, kind, encoder.device))


def float_kernel(product: Linear, kind: str, device: torch.device) -> Kernel:
    if kind == "split":
        return SplitKernel(product.read(), device)
    return FloatKernel(product.read(), _FLOATS[kind], device)


def unloaded_fp32(product: Linear, device: torch.device) -> Kernel:
    """An fp32 kernel that reads its weights for each call, so that they are never all in memory."""
    return lambda x: float_kernel(product, "fp32", device)(x)


def plan_file(identity: Sequence[object]) -> Path:
    """Where the plan is kept for all that decides it."""
    name = xxhash.xxh3_128_hexdigest(json.dumps([*identity, weight_levels()], sort_keys=True).encode())
    return home() / f"prepared-v{_VERSION}" / f"{name}.safetensors"


def save_plan(path: Path, plan: Plan) -> None:
    """Processes that prepare the same model at once write the same plan, so none needs to wait for another."""
    tensors = {f"{i}.{part}": tensor for i, parts in plan.quantised.items() for part, tensor in parts.items()}
    choice = json.dumps([plan.goal, plan.types, plan.bf16_attention])
    with replacing(path) as temporary:
        try:
            save_file(tensors, temporary, {"choice": choice, "checksum": _checksum(choice, tensors)})
        except SafetensorError as error:
            raise OSError(error) from error


def load_plan(path: Path) -> Plan | None:
    """None where the file is absent or is not what was written."""
    try:
        with safe_open(path, "pt") as file:
            notes, tensors = file.metadata(), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if notes["checksum"] != _checksum(notes["choice"], tensors):
            return None
    except (OSError, SafetensorError, KeyError, TypeError, RuntimeError):
        return None
    quantised: dict[int, dict[str, Tensor]] = {}
    for name, tensor in tensors.items():
        index, part = name.split(".")
        quantised.setdefault(int(index), {})[part] = tensor
    goal, types, bf16_attention = json.loads(notes["choice"])
    return Plan(goal, types, quantised, bf16_attention)


def _checksum(choice: str, tensors: Mapping[str, Tensor]) -> str:
    digest = xxhash.xxh3_128(choice.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {tuple(tensor.shape)}".encode())
        digest.update(tensor.numpy().data)
    return digest.hexdigest()
